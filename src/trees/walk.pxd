# Prediction by walking from root to leaf: for a few rows, for very large trees, and without SIMD.
#
# A row descends many trees together, by one level in each pass over a list of the unfinished ones.
# So the loads of different trees overlap, and no branch depends on the way that the row takes.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from trees cimport Tile, Tree


cdef enum:
    MOST_TOGETHER = 256  # trees, for a single row: as many as a byte can tell apart
    CACHED_TOGETHER = 32  # for more rows, which should find the trees still in the cache


cdef struct Node:  # a `Split` with all else that a step needs, in a quarter of a cache line
    int32_t column
    int8_t mask, threshold
    uint8_t slot  # the lowest byte of its tree's number
    int32_t children[2]  # each is the index of a node, or ~index of a leaf


cdef inline void walk(
    const Tile *tile, const Node *nodes, const Tree *trees, int first, int last, double *sums
) noexcept nogil:
    """Add the leaf values of a span of trees to each row's sum, in order, as `add_trees` does."""
    cdef int i, end
    while first < last:
        if tile.stride == 1:  # a constant stride saves a multiplication in each step
            end = min(last, first + MOST_TOGETHER)
            sums[0] = walk_row(nodes, tile.values, trees, first, end, tile.bytes, 1, sums[0])
        else:
            end = min(last, first + CACHED_TOGETHER)
            for i in range(tile.rows):
                sums[i] = walk_row(
                    nodes, tile.values, trees, first, end, tile.bytes + i, tile.stride, sums[i]
                )
        first = end


cdef inline int32_t step(const Node *node, const int8_t *row, int64_t stride) noexcept nogil:
    return node.children[(row[node.column * stride] & node.mask) > node.threshold]


cdef inline double walk_row(
    const Node *nodes,
    const double *values,
    const Tree *trees,
    int64_t first,
    int64_t last,
    const int8_t *row,
    int64_t stride,
    double total,
) noexcept nogil:
    """Return `total` plus one row's leaf values in up to MOST_TOGETHER trees."""
    cdef int32_t reached[MOST_TOGETHER]  # by slot
    # A pass writes a second list. Writing over the first would make its loads wait for the stores.
    cdef int32_t lists[2][MOST_TOGETHER]
    cdef int32_t *unfinished = lists[0]
    cdef int32_t *remaining = lists[1]
    cdef const Node *node
    cdef int64_t i, kept, left = 0
    cdef int32_t child
    for i in range(first, last):
        child = ~trees[i].first_leaf
        if trees[i].splits:
            child = step(nodes + trees[i].first_split, row, stride)
        reached[<uint8_t>i] = unfinished[left] = child
        left += child >= 0
    while left:
        kept = 0
        for i in range(left):
            node = nodes + unfinished[i]
            reached[node.slot] = remaining[kept] = child = step(node, row, stride)
            kept += child >= 0
        unfinished, remaining, left = remaining, unfinished, kept
    for i in range(first, last):
        total += values[~reached[<uint8_t>i]]
    return total
