# Declarations from simd/trees.h, which documents them.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t


cdef extern from "simd/trees.h" nogil:
    enum:
        TREE_TILE, WIDEST_REGISTER, REPLAYED_LEAVES, SPARE_VALUES

    ctypedef struct Split:
        int32_t column
        int8_t mask, threshold
        uint8_t node, right

    ctypedef struct Tree:
        int32_t first_split, splits, first_leaf, masked

    ctypedef struct Tile:
        const Split *splits
        const double *values
        const int8_t *bytes
        int64_t stride
        int rows

    ctypedef void (*TreeKernel)(
        const Tile *tile, const Tree *trees, int count, double *sums
    ) noexcept nogil
