# Declarations from shap.h, which documents them.

from libc.stdint cimport int32_t, uint8_t


cdef extern from "shap.h" nogil:
    enum:
        SHAP_TILE, SHAP_PASS, GOES_LEFT, GOES_RIGHT, IS_ELSEWHERE, DIRECTIONS, NO_SLOT

    ctypedef struct Fork:
        double shift[DIRECTIONS]
        double fraction
        double leaf_value[2]
        int32_t child_slot[2]
        int32_t slot, feature

    ctypedef struct Point:
        double known, rate

    ctypedef struct ShapTree:
        const Fork *forks
        const Point *points
        const int32_t *steps
        int32_t step_count, point_count

    ctypedef struct ShapTile:
        uint8_t *directions
        double *weights
        double *sums
        double *slots
        int rows

    ctypedef void (*ShapKernel)(const ShapTree *tree, const ShapTile *tile) noexcept nogil
