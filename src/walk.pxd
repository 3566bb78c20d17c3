# Prediction by walking from root to leaf: for a few rows, for very large trees, and without SIMD.

from libc.stdint cimport int8_t, int32_t

from tile cimport Split, Tile, Tree


cdef enum:
    BATCH_TREES = 8  # trees that a row descends together, so that their loads overlap


cdef inline void walk(
    const Tile *tile, const int32_t *children, const Tree *trees, int count, double *sums
) noexcept nogil:
    """Add the leaf values of `count` trees to each row's sum, in order, as `add_trees` does.

    Each split has two entries in `children`: the index of a split, or ~index of a leaf.
    """
    cdef int32_t position[BATCH_TREES]
    cdef const int8_t *row
    cdef const Split *split
    cdef int32_t all_done  # the AND of all positions: negative once every tree is at a leaf
    cdef int32_t node, right, done
    cdef int batch, batch_size, i, t
    for batch in range((count + BATCH_TREES - 1) // BATCH_TREES):
        batch_size = min(count - batch * BATCH_TREES, <int>BATCH_TREES)
        for i in range(tile.rows):
            row, all_done = tile.bytes + i, -1
            for t in range(batch_size):
                position[t] = trees[t].first_split if trees[t].splits else ~trees[t].first_leaf
                all_done &= position[t]
            while all_done >= 0:
                all_done = -1
                for t in range(batch_size):
                    # All ones at a leaf. That tree then tests split 0 in vain, to save a branch.
                    done = -<int32_t>(position[t] < 0)
                    node = position[t] & ~done
                    split = tile.splits + node
                    right = (row[split.column * tile.stride] & split.mask) > split.threshold
                    position[t] = (position[t] & done) | (children[2 * node + right] & ~done)
                    all_done &= position[t]
            for t in range(batch_size):
                sums[i] += tile.values[~position[t]]
        trees += batch_size
