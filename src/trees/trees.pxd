# Declarations from trees.h, which documents them.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t


cdef extern from "trees.h" nogil:
    enum:
        TREE_TILE, SET_BYTES, REPLAYED_LEAVES, SPARE_VALUES, CONSTANT_SETS, DIGIT_SETS

    ctypedef struct Split:
        int32_t column
        int8_t mask, threshold

    ctypedef struct SetSplit:
        uint32_t high, low
        uint8_t node, right

    ctypedef struct Tree:
        int32_t first_split, splits, first_leaf

    ctypedef struct Tile:
        const Split *splits
        const SetSplit *set_splits
        const double *values
        const int8_t *bytes
        uint8_t *sets
        int64_t stride
        int rows

    ctypedef struct TreeKernels:
        void (*make_sets)(const Tile *, const uint8_t *is_numeric, int64_t columns) noexcept nogil
        void (*add_trees)(const Tile *, const Tree *, int count, double *sums) noexcept nogil
