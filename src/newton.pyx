"""The arithmetic of a Newton step for the thresholds. In NumPy it would outlast a small tree."""

from libc.math cimport fabs, isfinite

from block cimport SUM_HESS_A, SUM_HESS_B, SUM_U, SUM_UV, SUM_V, SUMS
from buffers cimport readable, writable
from classes cimport OPEN, Ends, ends_of, read_ends

import numpy as np


cdef const double *read(array, Py_ssize_t count) except? NULL:
    return <const double *>readable(array, 8 * count)


cdef double *write(array, Py_ssize_t count) except? NULL:
    return <double *>writable(array, 8 * count)


cdef Py_ssize_t reach_of(const Ends *given, Py_ssize_t classes) noexcept:
    """How far apart two thresholds of one class can be."""
    cdef Py_ssize_t k, reach = 1
    for k in range(classes if given != NULL else 0):
        if given[k].lower != OPEN:
            reach = max(reach, <Py_ssize_t>(given[k].upper - given[k].lower))
    return reach


def system(thresholds, sums, ends, push, pull, Py_ssize_t longest):
    """The gradient, the Hessian's diagonal part, that part made positive, and the springs.

    Spring [i, j] joins thresholds i and i + j + 1. The penalty on the width w between neighbours
    is `pull w - push log(w)`.

    A spring that reaches further than `longest` is spread over the widths that it spans. By
    Cauchy-Schwarz that only adds curvature, and none where they stretch alike.
    """
    cdef Py_ssize_t i, n = len(thresholds), classes = n + 1 if ends is None else len(ends)
    cdef const double *at = read(thresholds, n)
    cdef const double *own = read(sums, classes * SUMS)
    cdef const Ends *given = read_ends(ends, n)
    cdef const double *pushes = read(push, n - 1)
    cdef const double *pulls = read(pull, n - 1)
    cdef Py_ssize_t reach = min(reach_of(given, classes), max(longest, 1))
    cdef double width, force = 0, before, tension = 0
    cdef Ends pair
    result = np.zeros(n), np.zeros(n), np.empty(n), np.zeros((n, reach))
    cdef double *gradient = write(result[0], n)
    cdef double *diagonal = write(result[1], n)
    cdef double *positive = write(result[2], n)
    cdef double *spring = write(result[3], n * reach)
    tensions = np.zeros(n if given != NULL else 0)
    cdef double *change = write(tensions, len(tensions))
    for i in range(classes):
        pair = ends_of(given, i, n)
        if pair.lower != OPEN:
            gradient[pair.lower] += own[<int>SUM_U]
            diagonal[pair.lower] += own[<int>SUM_HESS_A]
        if pair.upper != OPEN:
            gradient[pair.upper] -= own[<int>SUM_V]
            diagonal[pair.upper] += own[<int>SUM_HESS_B]
        if pair.lower != OPEN and pair.upper - pair.lower > reach:
            width = at[pair.upper] - at[pair.lower]
            change[pair.lower] += own[<int>SUM_UV] * width
            change[pair.upper] -= own[<int>SUM_UV] * width
        elif pair.lower != OPEN and pair.upper != OPEN:
            spring[pair.lower * reach + pair.upper - pair.lower - 1] += own[<int>SUM_UV]
        own += <int>SUMS
    for i in range(n):
        before, force = force, 0
        if given != NULL:
            tension = max(tension + change[i], 0)
        width = at[i + 1] - at[i] if i + 1 < n else 0
        if width > 0:  # and so not the gap between two groups
            force = pushes[i] / width - pulls[i]
            spring[i * reach] += (pushes[i] / (width * width) if pushes[i] else 0) + tension / width
        gradient[i] = gradient[i] + force - before
        positive[i] = fabs(diagonal[i]) + 1e-200
    return result


def descend(diagonal, springs, gradient):
    """The step, by LDL' of the banded Hessian; None unless that is positive definite."""
    cdef Py_ssize_t i, j, k, count, n = len(diagonal), reach = springs.shape[1]
    cdef const double *own = read(diagonal, n)
    cdef const double *slope = read(gradient, n)
    result, pivots, eliminated = np.empty(n), np.empty(n), springs.copy()
    cdef double *step = write(result, n)
    cdef double *pivot = write(pivots, n)
    cdef double *spring = write(eliminated, n * reach)
    cdef double *row
    cdef double *later
    cdef double share
    for i in range(n):
        pivot[i], step[i] = own[i], -slope[i]
    for i in range(n - 1, -1, -1):
        for j in range(min(reach, n - 1 - i)):
            pivot[i] += spring[i * reach + j]
            pivot[i + j + 1] += spring[i * reach + j]
    for i in range(n if n > 1 else 0):  # outweighs rounding, where the springs dwarf the diagonal
        pivot[i] *= 1 + 1e-14
    for i in range(n):
        if not pivot[i] > 0:
            return None
        row, count = spring + i * reach, min(reach, n - 1 - i)
        for j in range(count):
            share, later = row[j] / pivot[i], row + (j + 1) * reach
            pivot[i + j + 1] -= share * row[j]
            step[i + j + 1] += step[i] * share
            for k in range(count - j - 1 if share else 0):
                later[k] += share * row[j + 1 + k]
    for i in range(n - 1, -1, -1):
        step[i] /= pivot[i]
        for j in range(min(reach, n - 1 - i)):
            step[i] += step[i + j + 1] * (spring[i * reach + j] / pivot[i])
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
