"""The arithmetic of a Newton step for the thresholds. In NumPy it would outlast a small tree."""

from libc.math cimport fabs, isfinite

from block cimport SUM_HESS_A, SUM_HESS_B, SUM_U, SUM_UV, SUM_V, SUMS
from buffers cimport readable, writable

import numpy as np


cdef const double *read(array, Py_ssize_t count) except? NULL:
    return <const double *>readable(array, 8 * count)


cdef double *write(array, Py_ssize_t count) except? NULL:
    return <double *>writable(array, 8 * count)


def system(thresholds, sums, push, pull):
    """The gradient, the Hessian's diagonal part, that part made positive, and the springs.

    Spring i joins thresholds i and i + 1. The penalty on their width w is `pull w - push log(w)`.
    """
    cdef Py_ssize_t i, n = len(thresholds)
    cdef const double *at = read(thresholds, n)
    cdef const double *below = read(sums, (n + 1) * SUMS)
    cdef const double *pushes = read(push, n - 1)
    cdef const double *pulls = read(pull, n - 1)
    cdef const double *above
    cdef double width, force = 0, before
    result = np.empty(n), np.empty(n), np.empty(n), np.empty(n - 1)
    cdef double *gradient = write(result[0], n)
    cdef double *diagonal = write(result[1], n)
    cdef double *positive = write(result[2], n)
    cdef double *spring = write(result[3], n - 1)
    for i in range(n):
        above, before, force = below + <int>SUMS, force, 0
        if i + 1 < n:
            width = at[i + 1] - at[i]
            force = pushes[i] / width - pulls[i]
            spring[i] = above[<int>SUM_UV] + pushes[i] / (width * width)
        gradient[i] = above[<int>SUM_U] - below[<int>SUM_V] + force - before
        diagonal[i] = above[<int>SUM_HESS_A] + below[<int>SUM_HESS_B]
        positive[i] = fabs(diagonal[i]) + 1e-200
        below = above
    return result


def descend(diagonal, springs, gradient):
    """The step, by LDL' of the tridiagonal Hessian; None unless that is positive definite."""
    cdef Py_ssize_t i, n = len(diagonal)
    cdef const double *own = read(diagonal, n)
    cdef const double *spring = read(springs, n - 1)
    cdef const double *slope = read(gradient, n)
    result, pivots = np.empty(n), np.empty(n)
    cdef double *step = write(result, n)
    cdef double *pivot = write(pivots, n)
    for i in range(n):
        pivot[i] = own[i] + (spring[i] if i + 1 < n else 0) + (spring[i - 1] if i else 0)
        if n > 1:  # outweighs rounding, where the springs dwarf the diagonal
            pivot[i] *= 1 + 1e-14
        step[i] = -slope[i]
        if i:
            pivot[i] -= spring[i - 1] / pivot[i - 1] * spring[i - 1]
            step[i] += step[i - 1] * (spring[i - 1] / pivot[i - 1])
        if not pivot[i] > 0:
            return None
    for i in range(n - 1, -1, -1):
        step[i] /= pivot[i]
        if i + 1 < n:
            step[i] += step[i + 1] * (spring[i] / pivot[i])
        if not isfinite(step[i]):
            return None
    return result


def bound(thresholds, steps):
    """Shorten a step in place, so that it moves a threshold by 1 at most, or more if far off."""
    cdef Py_ssize_t i, n = len(thresholds)
    cdef const double *at = read(thresholds, n)
    cdef double *step = write(steps, n)
    cdef double excess = 1
    for i in range(n):
        excess = max(excess, fabs(step[i]) / (1 + fabs(at[i] - at[n // 2]) / 4))
    for i in range(n):
        step[i] /= excess


def ordered_move(thresholds, steps, double less=0):
    """Take the step, `less` a common shift, halved until each level keeps 1/4 of its width."""
    cdef Py_ssize_t i, n = len(thresholds)
    cdef const double *at = read(thresholds, n)
    cdef const double *step = read(steps, n)
    cdef double share = 1
    cdef bint ordered
    result = np.empty(n)
    cdef double *moved = write(result, n)
    while share > 2.0**-64:
        ordered = True
        for i in range(n):
            moved[i] = at[i] + (step[i] - less) * share
            if i and not moved[i] - moved[i - 1] > (at[i] - at[i - 1]) / 4:
                ordered = False
        if ordered:
            return result
        share /= 2
    return thresholds
