# SHAP values one row at a time: the `scalar` code, and the reference for shap.cpp, which
# derives the method.

from libc.stdint cimport int32_t, int64_t

from shap_tree cimport NO_SLOT, SHAP_TILE, Fork, Point, ShapTile, ShapTree


cdef inline void explain_rows(const ShapTree *tree, const ShapTile *tile) noexcept nogil:
    """Do what a `ShapKernel` does."""
    cdef const Fork *fork
    cdef const Point *points
    cdef int64_t row, split, i, count = tree.point_count
    cdef int32_t step
    cdef double shift
    for row in range(tile.rows):
        for i in range(count):
            tile.slots[i] = tile.weights[row]
        for i in range(tree.step_count):
            step = tree.steps[i]
            split = step if step >= 0 else ~step
            fork, points = tree.forks + split, tree.points + split * count
            shift = fork.shift[tile.directions[split * SHAP_TILE + row]]
            if step >= 0:
                go_down(fork, shift, points, count, tile.slots)
            else:
                tile.sums[<int64_t>fork.feature * SHAP_TILE + row] += come_up(
                    fork, shift, points, count, tile.slots
                )


cdef inline void go_down(
    const Fork *fork, double shift, const Point *points, int64_t count, double *slots
) noexcept nogil:
    """Divide a split's reach among those of its children that are splits."""
    cdef double reach, goes_left
    cdef int64_t i
    for i in range(count):
        reach, goes_left = slots[fork.slot * count + i], fork.fraction + points[i].known * shift
        if fork.child_slot[0] != NO_SLOT:
            slots[fork.child_slot[0] * count + i] = reach * goes_left
        if fork.child_slot[1] != NO_SLOT:
            slots[fork.child_slot[1] * count + i] = reach * (1 - goes_left)


cdef inline double come_up(
    const Fork *fork, double shift, const Point *points, int64_t count, double *slots
) noexcept nogil:
    """Replace a split's reach by its value, and return its term in its feature's SHAP value."""
    cdef double *own = slots + fork.slot * count
    cdef double left = fork.leaf_value[0], right = fork.leaf_value[1], integral = 0
    cdef int64_t i
    for i in range(count):
        if fork.child_slot[0] != NO_SLOT:
            left = slots[fork.child_slot[0] * count + i]
        if fork.child_slot[1] != NO_SLOT:
            right = slots[fork.child_slot[1] * count + i]
        integral += points[i].rate * (left - right) * own[i]
        own[i] = right + (fork.fraction + points[i].known * shift) * (left - right)
    return shift * integral
