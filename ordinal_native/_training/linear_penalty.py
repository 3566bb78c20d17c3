"""Choose the ridge penalties of a linear start from the data. docs/maths.md gives the method.

A penalty is 1 over a slope's prior variance. Columns fall into families that share a variance,
which is found by maximising the evidence of a least-squares model of the loss's residuals.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from .._common.array_types import Array, Floats
from .linear_design import Design

_USUAL_PENALTY = 10.0  # a prior standard deviation of about 0.3 on each slope
_AMPLE_ROWS = 200  # for each column; fitting pure noise then costs at most 1/400 in log loss
_FEW_CATEGORIES = 10  # too few to show a variance of their own
_FALSE_DISCOVERIES = 0.05  # the chance that some column of pure noise counts as a clear effect
_SCREENINGS = 3
_LEAST_PENALTY = 0.25
_PROBES = 3  # random vectors that estimate traces
_UPDATES = 6
_LARGEST_CHANGE = 8.0  # of a variance in one update, as a factor
_SOLVER_STEPS, _SOLVER_TOLERANCE = 25, 0.02


def choose_penalties(
    design: Design, residual: Floats, weight: Array, unit: Array | None, growth: float
) -> Floats:
    """Return the penalty on each column's slope.

    `residual` is each row's negative gradient at score 0. `unit` numbers the rows, alike where
    they are copies or come from one subject. A refit will have `growth` times the rows, and must
    get a like penalty, because its number of trees is chosen with this one.
    """
    rng = np.random.default_rng(0)
    probes = rng.choice([-1.0, 1.0], (_PROBES, len(design.feature))) * design.is_used
    redundancy = _redundancy(design.times(probes) * residual, weight, unit)
    weight = weight / redundancy
    if round(growth * weight.sum()) >= _AMPLE_ROWS * design.is_used.sum():
        return np.full(len(design.feature), _USUAL_PENALTY)
    # A row's curvature is about the residuals' variance, where least squares has 1.
    curvature = np.average(residual**2, weights=weight)
    penalties = curvature * _least_squares_penalties(design, residual, weight, probes)
    return np.asarray(redundancy * np.maximum(penalties, _LEAST_PENALTY))


def _redundancy(gradients: Floats, weight: Array, unit: Array | None) -> float:
    """Return how many rows are worth one independent row of weight 1: the design effect.

    `gradients` has each row's unweighted gradient along a few directions, shape (directions, n).
    """
    weighted = gradients * weight
    by_unit = weighted if unit is None else [np.bincount(unit, one) for one in weighted]
    if_independent = np.sum(weighted * gradients)
    return max(float(np.square(by_unit).sum() / if_independent), 1) if if_independent else 1


def _clear_effects(design: Design, residual: Floats, weight: Floats) -> Array:
    """Return a mask of the columns whose correlation with the residual stands out.

    Columns that are correlated with a strong one hide it. So the test is repeated after taking out
    of the residual what the columns predict together.
    """
    critical = -special.ndtri(_FALSE_DISCOVERIES / 2 / design.is_used.sum())
    is_clear = np.zeros(len(design.feature), bool)
    for _ in range(_SCREENINGS):
        moments = design.sums_of(weight * residual)
        z_scores = np.abs(moments) / np.sqrt(weight @ residual**2 * design.variance + 1e-300)
        # Where most columns have an effect, as an embedding's do, a clear one must stand out.
        usual = max(np.median(z_scores[design.is_used]) / special.ndtri(0.75), 1)
        is_clear |= z_scores > usual * critical
        shared = design.times(moments)
        residual = residual - shared * (moments @ moments) / (weight @ shared**2 + 1e-300)
    return is_clear


def _families(design: Design, is_clear: Array) -> Array:
    """Number the columns by the variance that they share.

    A feature with many categories is a family. The other columns form two, those with a clear
    effect and the rest, so that a few strong features are not shrunk for the sake of much noise.
    """
    category_counts = np.bincount(design.feature, design.is_category)
    has_many = category_counts[design.feature] > _FEW_CATEGORIES
    return np.unique(np.where(has_many, 2 + design.feature, is_clear), return_inverse=True)[1]


def _least_squares_penalties(
    design: Design, residual: Floats, weight: Floats, probes: Floats
) -> Floats:
    """Fit a ridge model of `residual`. Return its noise variance over each slope's variance."""
    rows = weight.sum()
    total = np.sum(weight * residual**2) / rows
    moments, information = design.sums_of(weight * residual), rows * design.variance
    family = _families(design, _clear_effects(design, residual, weight))

    def by_family(values: Floats) -> Floats:
        return np.asarray(np.bincount(family, values) + 1e-300, np.float64)

    # Start as if the columns were uncorrelated, but with no more signal than there is variance.
    least = 1e-3 * total / (information.sum() + rows**2)
    excess = by_family(moments**2 - total * information) / by_family(information**2)
    most = total / by_family(design.variance)
    variance, noise = np.clip(excess, least, most).clip(most / rows), total
    solutions = np.zeros((1 + len(probes), len(family)))

    def precision_times(deviation: Floats, slopes: Floats) -> Floats:
        return slopes + deviation * design.sums_of(weight * design.times(deviation * slopes))

    for _ in range(_UPDATES):
        # In these units, the hat matrix is the identity less the inverse of the precision.
        deviation = np.sqrt(variance[family] / noise)
        solutions = _solve(
            partial(precision_times, deviation),
            np.vstack([deviation * moments, probes]),
            1 + deviation**2 * information,
            solutions,
        )
        fitted, hat_probes = solutions[0], probes - solutions[1:]
        freedom = by_family(np.mean(probes * hat_probes, axis=0))
        curvature = by_family(np.mean(hat_probes**2, axis=0))
        squares = np.sum(weight * (residual - design.times(deviation * fitted)) ** 2)
        # A step of Fisher scoring, less one standard error: in doubt, the start does nothing.
        slope = by_family(fitted**2) / noise - freedom - np.sqrt(2 * curvature)
        change = np.clip(1 + slope / curvature, 1 / _LARGEST_CHANGE, _LARGEST_CHANGE)
        variance = np.clip(variance * change, least, most)
        # The error on new rows, by generalised cross-validation. With more columns than rows, the
        # evidence alone could explain the noise away.
        noise = np.clip(squares * rows / max(rows - freedom.sum(), 1) ** 2, total / 20, total)
        if np.all((np.abs(change - 1) < 0.25) | ((change < 1) & (freedom < 0.1))):
            break
    return np.asarray(noise / variance[family])


def _solve(
    multiply: Callable[[Floats], Floats], right_sides: Floats, diagonal: Floats, start: Floats
) -> Floats:
    """Solve a positive definite system for each row of `right_sides`, by conjugate gradients."""

    def dot(a: Floats, b: Floats) -> Floats:
        return np.asarray(np.sum(a * b, axis=1, keepdims=True) + 1e-300)

    solution = start.copy()
    error = right_sides - multiply(solution)
    direction = error / diagonal
    size = dot(error, direction)
    enough = _SOLVER_TOLERANCE**2 * dot(right_sides, right_sides / diagonal)
    for _ in range(_SOLVER_STEPS):
        if np.all(size <= enough):
            break
        product = multiply(direction)
        step = size / dot(direction, product)
        solution += step * direction
        error -= step * product
        earlier_size, size = size, dot(error, error / diagonal)
        direction = error / diagonal + size / earlier_size * direction
    return solution
