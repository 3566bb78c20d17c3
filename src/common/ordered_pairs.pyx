"""Count the pairs of rows that a prediction puts in the right and the wrong order, in n log n."""

from libc.stdint cimport int64_t

import numpy as np


def pair_weights(
    const int64_t[::1] lower, const int64_t[::1] upper, rank, const double[::1] weight
):
    """Return the weight of the pairs with a known order: the right, the wrong, and all of them.

    Row i is known to lie below row j if ``upper[i] < lower[j]``. `rank` numbers the distinct
    predictions from 0. A pair's weight is the product of its rows'.
    """
    cdef const int64_t[::1] ranks = np.array(rank, np.int64)
    cdef int64_t rows = len(weight), i, j, place, passed = 0
    if not len(lower) == len(upper) == len(ranks) == rows:
        raise ValueError("every row needs its two ends, a rank and a weight")
    if rows and not 0 <= np.min(ranks) <= np.max(ranks) < rows:
        raise ValueError("a rank is out of range")
    cdef const int64_t[::1] by_lower = np.argsort(lower).astype(np.int64)
    cdef const int64_t[::1] by_upper = np.argsort(upper).astype(np.int64)
    # A Fenwick tree of the weight of the rows known to lie below row j, by their rank.
    cdef double[::1] tree = np.zeros(rows + 1)
    cdef double right = 0, wrong = 0, known = 0, below = 0
    with nogil:
        for place in range(rows):
            j = by_lower[place]
            while passed < rows and upper[by_upper[passed]] < lower[j]:
                i = by_upper[passed]
                add_weight(&tree[0], rows, ranks[i], weight[i])
                below += weight[i]
                passed += 1
            right += weight[j] * weight_of_first(&tree[0], ranks[j])
            wrong += weight[j] * (below - weight_of_first(&tree[0], ranks[j] + 1))
            known += weight[j] * below
    return right, wrong, known


cdef inline void add_weight(double *tree, int64_t size, int64_t rank, double weight) noexcept nogil:
    cdef int64_t node = rank + 1
    while node <= size:
        tree[node] += weight
        node += node & -node


cdef inline double weight_of_first(const double *tree, int64_t count) noexcept nogil:
    """Return the weight of the ranks below `count`."""
    cdef double total = 0
    while count > 0:
        total += tree[count]
        count -= count & -count
    return total
