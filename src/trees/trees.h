/* What the Cython driver and the vector kernels agree on: trees, and one tile of rows.

   By then the features have become columns of signed bytes, and every kind of split is one test:
   a row goes right if (byte & mask) > threshold. */
#ifndef ORDINAL_TREES_H
#define ORDINAL_TREES_H

#include <stddef.h>
#include <stdint.h>

enum {
    TREE_TILE = 512,           /* rows: the bits of the widest register */
    SET_BYTES = TREE_TILE / 8, /* a set of rows has a bit for each */
    REPLAYED_LEAVES = 256,     /* the most that a byte can number */
    SPARE_VALUES = 32          /* padding after the last leaf's value, which a kernel may read */
};

/* A tile's sets start with all rows and no rows. A category column then has a set for each of its
   8 bits. A numeric column has DIGIT_SETS for the high hexadecimal digit of its byte, and as many
   for the low one: set i has the rows in which that digit is at least i. */
enum { CONSTANT_SETS = 2, DIGIT_SETS = 17 };

typedef struct {
    int32_t column;
    int8_t mask, threshold;
} Split;

/* The same split on sets. A row goes right if it is in set high + 1, or in both high and low.
   A node has the number of its leftmost leaf, so a row that goes left keeps its node number, and
   one that goes right changes it from `node` to `right`. */
typedef struct {
    uint32_t high, low;
    uint8_t node, right;
} SetSplit;

typedef struct {
    int32_t first_split, splits; /* parents come before their children */
    int32_t first_leaf;
} Tree;

typedef struct {
    const Split *splits;
    const SetSplit *set_splits;
    const double *values; /* of the leaves */
    const int8_t *bytes;  /* column c starts at c * stride; TREE_TILE bytes can be read from there */
    uint8_t *sets;
    int64_t stride;
    int rows;
} Tile;

typedef struct {
    /* Fill the tile's sets from its bytes. */
    void (*make_sets)(const Tile *tile, const uint8_t *is_numeric, int64_t columns);
    /* Add the leaf values of trees[0..count) to TREE_TILE sums, in order, as LightGBM does. */
    void (*add_trees)(const Tile *tile, const Tree *trees, int count, double *sums);
} TreeKernels;

#ifdef __cplusplus
extern "C" {
#endif
extern const TreeKernels ordinal_trees_baseline[1], ordinal_trees_avx2[1], ordinal_trees_avx512[1];
#ifdef __cplusplus
}
#endif

#endif
