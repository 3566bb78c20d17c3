# Prepares one tree for the SHAP kernel: all that does not depend on the row. shap.cpp defines
# the words. Splits count from the tree's start, and an edge is 2 * split + side, with 0 for left.

from libc.stdint cimport int32_t, int64_t

from forest cimport Forest
from shap_tree cimport GOES_LEFT, GOES_RIGHT, NO_SLOT, Fork, Point, ShapTree
from trees cimport Tree


cdef struct Ancestry:  # how a split lies in its tree
    double cover, mean  # the number of training rows below it, and their mean output
    double feature_fraction  # the product of the fractions of the edges above that test its feature
    int32_t earlier_edge  # the nearest of those edges, or -1
    int32_t parent_edge
    int32_t feature_count  # distinct features on the path from the root, with its own


cdef struct Planner:
    Fork *forks  # of the tree at hand, with their features set and all else zero
    Ancestry *ancestry
    int32_t *last_edge  # for each feature, the last edge that tests it on the current path, or -1
    int32_t *pending  # a stack of steps


cdef inline int32_t child_of(const Forest *forest, Tree tree, int32_t edge) noexcept nogil:
    """Return the split at the end of an edge, or ~index of a leaf among all trees' leaves."""
    cdef int32_t child = forest.children[2 * tree.first_split + edge]
    return child - tree.first_split if child >= 0 else child


cdef inline double set_forks(
    const Planner *planner, const Forest *forest, Tree tree, const double *covers
) noexcept nogil:
    """Set the forks' fractions and leaf values, children first. Return the tree's mean output."""
    cdef double cover[2]
    cdef double mean[2]
    cdef int32_t split, side, child
    cdef Fork *fork
    for split in range(tree.splits - 1, -1, -1):
        fork = planner.forks + split
        for side in range(2):
            child = child_of(forest, tree, 2 * split + side)
            if child < 0:
                cover[side], mean[side] = covers[~child], forest.values[~child]
                fork.leaf_value[side], fork.child_slot[side] = mean[side], NO_SLOT
            else:
                cover[side] = planner.ancestry[child].cover
                mean[side] = planner.ancestry[child].mean
                planner.ancestry[child].parent_edge = 2 * split + side
        fork.fraction = cover[0] / (cover[0] + cover[1]) if cover[0] + cover[1] > 0 else 0.5
        fork.shift[<int>GOES_LEFT], fork.shift[<int>GOES_RIGHT] = 1 - fork.fraction, -fork.fraction
        planner.ancestry[split].cover = cover[0] + cover[1]
        planner.ancestry[split].mean = mean[1] + fork.fraction * (mean[0] - mean[1])
    return planner.ancestry[0].mean if tree.splits else forest.values[tree.first_leaf]


cdef inline int32_t plan_steps(
    const Planner *planner, const Forest *forest, Tree tree, int32_t *steps, ShapTree *planned
) noexcept nogil:
    """Go through a tree depth first, to list its steps and give out slots. Return how many."""
    cdef int32_t step, side, child, pending = tree.splits > 0
    cdef int32_t used_slots = 1, most_slots = 1, most_features = 0, step_count = 0
    cdef Fork *fork
    planner.pending[0] = 0
    while pending:
        pending -= 1
        step = planner.pending[pending]
        fork = planner.forks + (step if step >= 0 else ~step)
        if step < 0:
            planner.last_edge[fork.feature] = planner.ancestry[~step].earlier_edge
            used_slots -= (fork.child_slot[0] != NO_SLOT) + (fork.child_slot[1] != NO_SLOT)
        else:
            most_features = max(most_features, set_ancestry(planner, step))
            planner.pending[pending] = ~step
            pending += 1
            if fork.child_slot[0] == NO_SLOT and fork.child_slot[1] == NO_SLOT:
                continue  # leaves need no reach, so there is no step down
            for side in range(2):
                child = child_of(forest, tree, 2 * step + side)
                if child >= 0:
                    fork.child_slot[side] = planner.forks[child].slot = used_slots
                    planner.pending[pending] = child
                    used_slots, pending = used_slots + 1, pending + 1
            most_slots = max(most_slots, used_slots)
        steps[step_count] = step
        step_count += 1
    planned[0] = ShapTree(planner.forks, NULL, steps, step_count, (most_features + 1) // 2)
    return most_slots


cdef inline int32_t set_ancestry(const Planner *planner, int32_t split) noexcept nogil:
    """Extend the current path to a split. Return the number of distinct features on it."""
    cdef Ancestry *own = planner.ancestry + split
    cdef int32_t edge, parent = own.parent_edge // 2
    cdef double fraction
    if split > 0:
        planner.last_edge[planner.forks[parent].feature] = own.parent_edge
        own.feature_count = planner.ancestry[parent].feature_count
    edge = own.earlier_edge = planner.last_edge[planner.forks[split].feature]
    if edge < 0:
        own.feature_fraction = 1
        own.feature_count += 1
    else:
        fraction = planner.forks[edge // 2].fraction
        own.feature_fraction = planner.ancestry[edge // 2].feature_fraction
        own.feature_fraction *= 1 - fraction if edge % 2 else fraction
    return own.feature_count


cdef inline void fill_points(
    Point *points, const Ancestry *ancestry, int64_t splits, const double *rule, int64_t count
) noexcept nogil:
    """Fill each split's points, from a rule of `count` values of t and then their weights."""
    cdef int64_t split, i
    cdef double fraction, t, arrives
    for split in range(splits):
        fraction = ancestry[split].feature_fraction
        for i in range(count):
            t = rule[i]
            arrives = t + fraction * (1 - t)
            points[split * count + i].known = t / arrives
            points[split * count + i].rate = rule[count + i] * fraction / (arrives * arrives)
