/* What the Cython driver and the vector kernels agree on: one block of rows and its job. */
#ifndef ORDINAL_BLOCK_H
#define ORDINAL_BLOCK_H

#include <stddef.h>
#include <stdint.h>

/* The unit of work. Large enough to hide a call, small enough for its scratch to fit a stack. */
enum { BLOCK_ROWS = 4096 };

/* In the order of LINKS in ordinal_native/_loss/links.py. */
enum { PROBIT, LOGIT, CLOGLOG, LOGLOG, CAUCHIT };
enum { NLL, PROBA, LOG_PROBA, DERIVATIVES64, DERIVATIVES32, INFORMATION, FILL_TABLE, TABLE_SUMS };
enum { AS_FLOAT32, AS_FLOAT64, AS_INT32, AS_INT64 };

/* Weighted sums over the rows of one class. In its bounds a and b, the class's loss has gradient
   (u, -v) and Hessian diag(hess_a, hess_b) + uv [[1, -1], [-1, 1]]. */
enum { SUM_U, SUM_V, SUM_HESS_A, SUM_HESS_B, SUM_UV, SUMS };

/* The training objective saturates here: far from float32 overflow, even in LightGBM's sums. */
#define OBJECTIVE_LIMIT 1e30

/* A log-scale beyond this, on either side, counts as this. So scales and their squares stay finite. */
#define LOG_SCALE_LIMIT 10.0

typedef struct {
    const char *data; /* null for none */
    int type;
} Column;

/* Each class's gradient as a piecewise cubic in the score; see table.h. Cell c is centred on the
   score (first + c) / per_unit. The arrays have 4 numbers for each cell of each class, and 4 more
   for the rows that are in no cell. */
typedef struct {
    float *cubics; /* null for no table */
    double *moments;
    double first, per_unit;
    int cells;
    int stream; /* write past the caches; the outputs start on cache lines */
} Table;

/* The Fisher information, where it is written in place of the Hessian; see information.h. */
typedef struct {
    int levels;           /* 0 for the true Hessian */
    const double *bounds; /* of the levels, as in Block */
    const char *is_range; /* for each class, whether it keeps its true Hessian; null for none */
    Table table;          /* of its logarithm, for all classes alike */
} Information;

typedef struct {
    int link, task, classes;
    /* A class is any pair of bounds, lower and upper. Before the first stands a pair of NaN, so
       that a bad label, of rank -1, gives NaN. A class that holds every level is NaN too: see
       class_row in rows.pxd. For probabilities, each class starts where the one before it ends. */
    const double *bounds;
    /* The Hessian that is written is max(hess, min_hess, hess_per_grad |grad|). Set these two to
       -inf and 0 for the true one. */
    double min_hess, hess_per_grad;
    int rows;
    int64_t rows_after; /* the rows that this thread does after the block, and may prefetch */
    const double *score;
    /* The logarithm of the scale of each row's noise; null for a scale of 1. With a log-scale, the
       floors on the Hessian apply in units of that scale. */
    const double *log_scale;
    int in_log_scale; /* whether the derivatives are in the log-scale, and not in the score */
    Column label, weight;
    int first_level; /* rank = label - first_level */
    char *value;     /* loss, gradient or probabilities */
    char *hess;
    double *sums; /* classes x SUMS, added to; null for none */
    Table table;
    Information information; /* only for DERIVATIVES32 without a log-scale */
} Block;

/* Compute every row that the vector path can within tolerance. List the others, invalid ones
   included, in `declined` and return their number; they have added nothing to the sums. */
typedef int (*BlockKernel)(const Block *block, int32_t *declined);

#ifdef __cplusplus
extern "C" {
#endif
int ordinal_block_baseline(const Block *block, int32_t *declined);
int ordinal_block_avx2(const Block *block, int32_t *declined);
int ordinal_block_avx512(const Block *block, int32_t *declined);
#ifdef __cplusplus
}
#endif

#endif
