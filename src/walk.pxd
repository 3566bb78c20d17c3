# The plain way down a tree: for a few rows, for very large trees, and where there are no vectors.

from libc.stdint cimport int8_t, int32_t

from tile cimport Split, Tile, Tree


cdef enum:
    ABREAST = 8  # trees that a row descends together, so that their loads overlap


cdef inline void walk(
    const Tile *tile, const int32_t *children, const Tree *trees, int count, double *sums
) noexcept nogil:
    """As a `TreeKernel`. Each split has two `children`: a split's place, or ~place of a leaf."""
    cdef int32_t at[ABREAST]
    cdef const int8_t *row
    cdef const Split *split
    cdef int32_t leaves, node, right, done
    cdef int group, abreast, i, t
    for group in range((count + ABREAST - 1) // ABREAST):
        abreast = min(count - group * ABREAST, <int>ABREAST)
        for i in range(tile.rows):
            row, leaves = tile.bytes + i, -1
            for t in range(abreast):
                at[t] = trees[t].first_split if trees[t].splits else ~trees[t].first_leaf
                leaves &= at[t]
            while leaves >= 0:
                leaves = -1
                for t in range(abreast):
                    done = -<int32_t>(at[t] < 0)  # then it repeats split 0, which saves a branch
                    node = at[t] & ~done
                    split = tile.splits + node
                    right = (row[split.column * tile.stride] & split.mask) > split.threshold
                    at[t] = (at[t] & done) | (children[2 * node + right] & ~done)
                    leaves &= at[t]
            for t in range(abreast):
                sums[i] += tile.values[~at[t]]
        trees += abreast
