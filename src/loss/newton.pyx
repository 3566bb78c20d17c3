"""The arithmetic of a Newton step for the thresholds, which in NumPy is slower than a small tree.

The Hessian is stored as a diagonal part and couplings. Coupling [i, j], of value c, adds
c [[1, -1], [-1, 1]] to the rows and columns of thresholds i and i + j + 1.
"""

from libc.math cimport fabs, isfinite
from libc.string cimport memcpy

from block cimport SUM_HESS_A, SUM_HESS_B, SUM_U, SUM_UV, SUM_V, SUMS
from buffers cimport aligned_zeros, readable, writable
from classes cimport OPEN, Ends, ends_of, read_ends

import numpy as np


cdef const double *read_doubles(array, Py_ssize_t count) except? NULL:
    return <const double *>readable(array, 8 * count)


cdef double *write_doubles(array, Py_ssize_t count) except? NULL:
    return <double *>writable(array, 8 * count)


cdef Py_ssize_t bandwidth_of(const Ends *given_ends, Py_ssize_t classes) noexcept:
    """Return the greatest distance in index between one class's two thresholds, at least 1."""
    cdef Py_ssize_t k, bandwidth = 1
    if given_ends == NULL:  # the classes are the levels
        return 1
    for k in range(classes):
        if given_ends[k].lower != OPEN:
            bandwidth = max(bandwidth, <Py_ssize_t>(given_ends[k].upper - given_ends[k].lower))
    return bandwidth


def system(thresholds, sums, ends, barrier, width_penalty, Py_ssize_t max_bandwidth):
    """Build the gradient and Hessian of the penalised loss in the thresholds, from the class sums.

    Return the gradient, the Hessian's diagonal part, that part made positive, and the couplings.
    `sums` are as in block.h and `ends` as in classes.pxd. The width w between neighbouring
    thresholds adds `width_penalty w - barrier log(w)` to the loss.

    A coupling c across more than `max_bandwidth` levels, of total width W, is replaced by one of
    c W / w across each of them. By Cauchy-Schwarz that only adds curvature, and none for a step
    that scales those widths alike.
    """
    cdef Py_ssize_t i, n = len(thresholds), classes = n + 1 if ends is None else len(ends)
    cdef const double *threshold = read_doubles(thresholds, n)
    cdef const double *class_sums = read_doubles(sums, classes * SUMS)
    cdef const Ends *given_ends = read_ends(ends, n)
    cdef const double *barriers = read_doubles(barrier, n - 1)
    cdef const double *width_penalties = read_doubles(width_penalty, n - 1)
    cdef Py_ssize_t bandwidth = min(bandwidth_of(given_ends, classes), max(max_bandwidth, 1))
    cdef double width, barrier_curvature
    # The penalty's gradient in a threshold, from the level above it; and that of the one before.
    cdef double penalty_gradient = 0, previous_gradient
    cdef double spanning = 0  # the sum of c W over the replaced couplings that span a level
    cdef Py_ssize_t distance
    cdef Ends pair
    result = np.zeros(n), np.zeros(n), np.empty(n), np.zeros((n, bandwidth))
    cdef double *gradient = write_doubles(result[0], n)
    cdef double *diagonal = write_doubles(result[1], n)
    cdef double *positive = write_doubles(result[2], n)
    cdef double *coupling = write_doubles(result[3], n * bandwidth)
    temporary = []
    cdef double *spanning_change = <double *>aligned_zeros(8 * n, temporary)
    for i in range(classes):
        pair = ends_of(given_ends, i, n)
        if pair.lower != OPEN:
            gradient[pair.lower] += class_sums[<int>SUM_U]
            diagonal[pair.lower] += class_sums[<int>SUM_HESS_A]
        if pair.upper != OPEN:
            gradient[pair.upper] -= class_sums[<int>SUM_V]
            diagonal[pair.upper] += class_sums[<int>SUM_HESS_B]
        if pair.lower != OPEN and pair.upper - pair.lower > bandwidth:
            width = threshold[pair.upper] - threshold[pair.lower]
            spanning_change[pair.lower] += class_sums[<int>SUM_UV] * width
            spanning_change[pair.upper] -= class_sums[<int>SUM_UV] * width
        elif pair.lower != OPEN and pair.upper != OPEN:
            distance = pair.upper - pair.lower
            coupling[pair.lower * bandwidth + distance - 1] += class_sums[<int>SUM_UV]
        class_sums += <int>SUMS
    for i in range(n):
        previous_gradient, penalty_gradient = penalty_gradient, 0
        if given_ends != NULL:
            spanning = max(spanning + spanning_change[i], 0)
        width = threshold[i + 1] - threshold[i] if i + 1 < n else 0
        if width > 0:  # and so not the gap between two groups
            penalty_gradient = barriers[i] / width - width_penalties[i]
            barrier_curvature = barriers[i] / (width * width) if barriers[i] else 0
            coupling[i * bandwidth] += barrier_curvature + spanning / width
        gradient[i] = gradient[i] + penalty_gradient - previous_gradient
        positive[i] = fabs(diagonal[i]) + 1e-200
    return result


def descend(diagonal, couplings, gradient):
    """Solve for the Newton step by an LDL' factorisation of the banded Hessian.

    Return None unless the Hessian is positive definite and the step is finite.
    """
    cdef Py_ssize_t i, j, k, count, n = len(diagonal), bandwidth = couplings.shape[1]
    cdef const double *diagonal_part = read_doubles(diagonal, n)
    cdef const double *grad = read_doubles(gradient, n)
    result, temporary = np.empty(n), []
    cdef double *step = write_doubles(result, n)
    cdef double *pivot = <double *>aligned_zeros(8 * n * (1 + bandwidth), temporary)
    cdef double *coupling = pivot + n
    memcpy(coupling, read_doubles(couplings, n * bandwidth), 8 * n * bandwidth)
    cdef double *row
    cdef double *later_row
    cdef double multiplier
    for i in range(n):
        pivot[i], step[i] = diagonal_part[i], -grad[i]
    for i in range(n - 1, -1, -1):
        for j in range(min(bandwidth, n - 1 - i)):
            pivot[i] += coupling[i * bandwidth + j]
            pivot[i + j + 1] += coupling[i * bandwidth + j]
    if n > 1:
        for i in range(n):
            pivot[i] *= 1 + 1e-14  # outweighs rounding, where the couplings dwarf the diagonal part
    for i in range(n):  # forward elimination
        if not pivot[i] > 0:
            return None
        row, count = coupling + i * bandwidth, min(bandwidth, n - 1 - i)
        for j in range(count):
            multiplier, later_row = row[j] / pivot[i], row + (j + 1) * bandwidth
            pivot[i + j + 1] -= multiplier * row[j]
            step[i + j + 1] += step[i] * multiplier
            if multiplier != 0:
                for k in range(count - j - 1):
                    later_row[k] += multiplier * row[j + 1 + k]
    for i in range(n - 1, -1, -1):  # back substitution
        step[i] /= pivot[i]
        for j in range(min(bandwidth, n - 1 - i)):
            step[i] += step[i + j + 1] * (coupling[i * bandwidth + j] / pivot[i])
        if not isfinite(step[i]):
            return None
    return result


def damped_move(thresholds, steps, curvatures):
    """Return the thresholds after a step that no line search checks, made beside a tree.

    No threshold moves by more than 1 plus a quarter of its distance from the middle one. The tree
    also removes `learning_rate` of the common shift, in which each threshold counts by its
    curvature. Taking half of that shift here converges at any rate up to 1.5; taking all of it
    would oscillate at 1.
    """
    cdef Py_ssize_t i, n = len(thresholds)
    cdef const double *threshold = read_doubles(thresholds, n)
    cdef const double *curvature = read_doubles(curvatures, n)
    cdef double *step = write_doubles(steps, n)
    cdef double limit, excess = 1, shift = 0, total_curvature = 0
    for i in range(n):
        limit = 1 + fabs(threshold[i] - threshold[n // 2]) / 4
        excess = max(excess, fabs(step[i]) / limit)
    for i in range(n):
        step[i] /= excess
        shift += curvature[i] * step[i]
        total_curvature += curvature[i]
    for i in range(n):
        step[i] -= shift / total_curvature / 2
    return ordered_move(thresholds, steps)


cpdef ordered_move(thresholds, steps):
    """Return the thresholds moved by `steps`, halved until levels keep 1/4 of their width.

    If 64 halvings are not enough, return the thresholds unchanged.
    """
    cdef Py_ssize_t i, n = len(thresholds)
    cdef const double *threshold = read_doubles(thresholds, n)
    cdef const double *step = read_doubles(steps, n)
    cdef double fraction = 1
    cdef bint ordered
    result = np.empty(n)
    cdef double *moved = write_doubles(result, n)
    while fraction > 2.0**-64:
        ordered = True
        for i in range(n):
            moved[i] = threshold[i] + step[i] * fraction
            if i > 0 and not moved[i] - moved[i - 1] > (threshold[i] - threshold[i - 1]) / 4:
                ordered = False
        if ordered:
            return result
        fraction /= 2
    return thresholds
