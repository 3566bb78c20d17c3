/* What the Cython driver and the vector kernels agree on: a regressor's model as a list of
   terms, and one row's cumulative probabilities under it. */
#ifndef ORDINAL_CUMULATIVE_H
#define ORDINAL_CUMULATIVE_H

#include <stdint.h>

enum {
    MOST_LEVELS = 1024,
    PADDING = 16, /* a kernel may use this many numbers past the end of any array */
    ODDS_LIMIT = 300, /* a product of two exponentials of up to this size is a normal number */
    NO_SCORE = -1
};

/* The event that a score's noise puts a row between two of that score's thresholds. */
typedef struct {
    const double *bounds; /* the lower and the upper one, padded with NaN */
    int32_t link, score;
} Gate;

/* Some neighbouring thresholds of one score. With F the link's CDF, threshold j adds
       weight F((thresholds[j] - score) / exp(log_scale))
   to the probability of the first `first + j` levels. Behind gates, that F only divides the
   probability of passing them all, and each gate divides that of the one before it. */
typedef struct {
    const double *thresholds; /* padded with NaN */
    /* For the logit link without a log-scale, exp(-thresholds), padded likewise; else null. It is
       also null if a threshold lies beyond ODDS_LIMIT. */
    const double *odds;
    const Gate *gates;
    double weight;
    int32_t first, count, gate_count, link;
    int32_t score, log_scale; /* positions among the model's scores, or NO_SCORE */
} CdfTerm;

/* One row's probability of the first k levels, and of all the others, for k from 0 to the number of
   levels. Each keeps its relative accuracy where it is small. */
typedef struct {
    double below[MOST_LEVELS + 2 * PADDING], above[MOST_LEVELS + 2 * PADDING];
} Cumulative;

typedef struct {
    /* Add a term for the row whose score number i is scores[i * stride]. */
    void (*add_term)(const CdfTerm *term, const double *scores, int64_t stride, Cumulative *row);
    /* Return the sum over the levels of probability times value, with the values clipped. The
       padding of `row` must repeat its last entries. */
    double (*expectation)(const Cumulative *row, const double *values, int levels, double low,
                          double high);
} CumulativeKernels;

#ifdef __cplusplus
extern "C" {
#endif
extern const CumulativeKernels ordinal_cumulative_baseline[1], ordinal_cumulative_avx2[1],
    ordinal_cumulative_avx512[1];
#ifdef __cplusplus
}
#endif

#endif
