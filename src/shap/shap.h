/* What the Cython driver and the vector kernels agree on: one tree that is ready to be explained,
   and the rows to explain. shap.cpp derives the method, and defines these words. */
#ifndef ORDINAL_SHAP_H
#define ORDINAL_SHAP_H

#include <stddef.h>
#include <stdint.h>

enum {
    SHAP_TILE = 256, /* rows that go through all trees together */
    SHAP_PASS = 64   /* rows that go through one tree's steps together */
};

/* Where a row goes at a split. It is elsewhere if a split above, on the same feature, sends it
   away from this one. */
enum { GOES_LEFT, GOES_RIGHT, IS_ELSEWHERE, DIRECTIONS = 4 };

enum { NO_SLOT = -1 };

/* A split. Each slot holds one number for each row and point: first a split's reach, and then its
   value. A slot is used again once the split's parent has read it. */
typedef struct {
    double shift[DIRECTIONS]; /* by direction; the last is padding */
    double fraction;
    double leaf_value[2];  /* of the left and the right child, if it is a leaf */
    int32_t child_slot[2]; /* NO_SLOT for a leaf */
    int32_t slot;
    int32_t feature; /* its position among the features that the trees use */
} Fork;

/* One point of the quadrature, at one split. */
typedef struct {
    double known;
    double rate; /* the derivative of `known`, times the point's weight */
} Point;

typedef struct {
    const Fork *forks;
    const Point *points;  /* point_count for each split */
    const int32_t *steps; /* depth first: i goes down through split i, and ~i comes back up */
    int32_t step_count, point_count;
} ShapTree;

/* Each array of rows has room for SHAP_TILE. A kernel may compute up to the next multiple of
   SHAP_PASS, so the padding must hold valid directions too. */
typedef struct {
    uint8_t *directions; /* an array of rows for each split of the tree */
    double *weights;     /* an array of rows */
    double *sums;        /* an array of rows for each feature */
    double *slots;       /* room for SHAP_PASS rows in each of the tree's slots */
    int rows;
} ShapTile;

/* Add each row's SHAP values in one tree, times the row's weight, to the tile's sums. */
typedef void (*ShapKernel)(const ShapTree *tree, const ShapTile *tile);

#ifdef __cplusplus
extern "C" {
#endif
void ordinal_shap_baseline(const ShapTree *tree, const ShapTile *tile);
void ordinal_shap_avx2(const ShapTree *tree, const ShapTile *tile);
void ordinal_shap_avx512(const ShapTree *tree, const ShapTile *tile);
#ifdef __cplusplus
}
#endif

#endif
