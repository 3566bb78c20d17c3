/* What the Cython driver and the vector kernels agree on: trees, and one tile of rows.

   By then the features have become columns of signed bytes, and every kind of split is one test:
   a row goes right if (byte & mask) > threshold. */
#ifndef ORDINAL_TREES_H
#define ORDINAL_TREES_H

#include <stdint.h>

enum {
    TREE_TILE = 512,       /* rows: 8 of the widest registers */
    WIDEST_REGISTER = 64,  /* bytes; a kernel may compute up to the next multiple of rows */
    REPLAYED_LEAVES = 256, /* the most that a byte can number */
    SPARE_VALUES = 32      /* padding after the last leaf's value, which a kernel may read */
};

/* A node has the number of its leftmost leaf, so a row that goes left keeps its node number, and
   one that goes right changes it from `node` to `right`. */
typedef struct {
    int32_t column;
    int8_t mask, threshold;
    uint8_t node, right;
} Split;

typedef struct {
    int32_t first_split, splits; /* parents come before their children */
    int32_t first_leaf;
    int32_t masked; /* whether any mask is not all ones */
} Tree;

typedef struct {
    const Split *splits;
    const double *values; /* of the leaves */
    const int8_t *bytes;  /* column c starts at c * stride */
    int64_t stride;
    int rows;
} Tile;

/* Add the leaf values of trees[0..count) to sums, in order, as LightGBM does. */
typedef void (*TreeKernel)(const Tile *tile, const Tree *trees, int count, double *sums);

#ifdef __cplusplus
extern "C" {
#endif
void ordinal_trees_baseline(const Tile *tile, const Tree *trees, int count, double *sums);
void ordinal_trees_avx2(const Tile *tile, const Tree *trees, int count, double *sums);
void ordinal_trees_avx512(const Tile *tile, const Tree *trees, int count, double *sums);
#ifdef __cplusplus
}
#endif

#endif
