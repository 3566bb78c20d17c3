"""The cost of using one score: the log loss that is saved if thresholds may vary with a feature.

Two corrections of a fitted score are compared. The first moves the score, and changes its slope,
by a smooth function of the feature, so it still is one score. The second also stretches each gap
between thresholds by such a function. Both are ridge fits by Newton's method, and are judged by
each row's loss when that row is left out of the fit, to first order.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from .._common.array_types import Array, Floats
from .._loss.links import LinkName
from .._native.runtime import one_blas_thread
from .summaries import effective_size

_MAX_LEVELS = 6  # more gaps would add noise faster than they add power
_MIN_ROWS_PER_LEVEL = 5
_MAX_CATEGORIES = 30  # of one feature that get an indicator column
_KNOT_QUANTILES = 0.01, 0.25, 0.5, 0.75, 0.99
_MAX_JOINT_COLUMNS = 60  # in the fit of several features at once, whose time is quadratic in them
_MAX_PAIRED_FEATURES = 200  # only the first features are searched for interactions
_MAX_INTERACTIONS = 8
_MIN_INTERACTION_Z = 3.5  # the z statistic above which an interaction is kept
# Ridge penalties, each 1 / the prior variance of a coefficient.
_WEAK_PENALTY = 0.01  # on the intercepts and the score's own slope
_SHIFT_PENALTY = 1.0  # on the corrections of the score
_STRETCH_PENALTY = 8.0  # on the corrections of a gap's logarithm
_FLOOR = 1e-9  # added to a row's probability, so that one outlying label cannot dominate the fit
_MAX_BOUND = 40.0  # stands for infinity: every CDF is 0 or 1 this far out
_MIN_GAIN = 0.05  # Newton's method stops when a step promises less gain in the summed loss


class _NoiseValues(NamedTuple):
    """A noise distribution's CDF, density and derivative of the log density at some points."""

    cdf: Floats
    density: Floats
    log_density_slope: Floats


_Noise = Callable[[Floats], _NoiseValues]


def _logistic(z: Floats) -> _NoiseValues:
    cdf = special.expit(z)
    return _NoiseValues(cdf, cdf * (1 - cdf), 1 - 2 * cdf)


def _normal(z: Floats) -> _NoiseValues:
    return _NoiseValues(special.ndtr(z), np.exp(-z * z / 2) / np.sqrt(2 * np.pi), -z)


def _gumbel_minimum(z: Floats) -> _NoiseValues:
    hazard = np.exp(z)
    return _NoiseValues(-np.expm1(-hazard), np.exp(z - hazard), 1 - hazard)


def _gumbel_maximum(z: Floats) -> _NoiseValues:
    cdf, density, slope = _gumbel_minimum(-z)
    return _NoiseValues(1 - cdf, density, -slope)


_SKEWED: dict[LinkName, _Noise] = {"cloglog": _gumbel_minimum, "loglog": _gumbel_maximum}


def merged_cuts(rank: Array) -> Array:
    """Merge small levels, and return the indices of the thresholds that remain.

    The smallest level joins its smaller neighbour until the levels are few and large enough.
    """
    ranks, counts = np.unique(rank, return_counts=True)
    highest_ranks, sizes = ranks.tolist(), counts.tolist()
    while len(sizes) > 1 and (len(sizes) > _MAX_LEVELS or min(sizes) < _MIN_ROWS_PER_LEVEL):
        smallest = sizes.index(min(sizes))
        is_last = smallest == len(sizes) - 1
        joins_lower = is_last or (smallest > 0 and sizes[smallest - 1] < sizes[smallest + 1])
        lower = smallest - 1 if joins_lower else smallest
        sizes[lower] += sizes[lower + 1]
        del sizes[lower + 1], highest_ranks[lower]
    return np.array(highest_ranks[:-1], int)


def _basis(values: Floats, is_category: bool) -> Floats:
    """Expand a feature into a few centred columns, none of them constant.

    They are an indicator of missing values, and either indicators of the commonest categories or a
    linear spline with knots at quantiles.
    """
    missing = np.isnan(values)
    finite = values[np.isfinite(values)]
    distinct, sizes = np.unique(finite, return_counts=True)
    columns: list[Array] = [missing]
    if is_category:
        commonest = distinct[np.argsort(-sizes, kind="stable")[:_MAX_CATEGORIES]]
        columns += [values == category for category in commonest]
    elif len(distinct) > 1:
        knots = np.unique(np.quantile(finite, _KNOT_QUANTILES, method="nearest"))
        if len(knots) < 3:  # nearly all rows have one value
            knots = np.unique(np.quantile(distinct, _KNOT_QUANTILES, method="nearest"))
        for heights in np.eye(len(knots)):  # 1 at one knot, and 0 at the others
            columns.append(np.where(missing, 0, np.interp(values, knots, heights)))
    table = np.column_stack(columns).astype(np.float64)
    varies = np.ptp(table, axis=0) > 0
    return np.asarray((table - table.mean(axis=0))[:, varies])


def _standardised(values: Floats) -> Floats:
    """Clip the outliers, standardise, and fill missing values with 0."""
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return np.zeros(len(values))
    clipped = values.clip(*np.quantile(finite, [0.002, 0.998]))
    clipped /= np.nanmax(np.abs(clipped)) or 1  # so that no square overflows
    return np.where(
        np.isnan(clipped), 0, (clipped - np.nanmean(clipped)) / (np.nanstd(clipped) or 1)
    )


def _missed_interactions(features: list[Floats], score_gradient: Floats) -> Floats:
    """Return as columns the features, and products of two, that clearly explain the gradients.

    Trees learn a product only in part, and what they leave of it would pass for a change of spread.
    """
    # A product with the column of ones is a feature alone.
    table = np.column_stack([np.ones(len(score_gradient)), *map(_standardised, features)])
    weighted = table * score_gradient[:, None]
    standard_error = np.sqrt((table**2).T @ weighted**2 + _FLOOR)
    z = np.triu(np.abs(table.T @ weighted) / standard_error, 1)  # each pair once
    kept_count = min(_MAX_INTERACTIONS, (z > _MIN_INTERACTION_Z).sum())
    strongest = np.argsort(-z, axis=None, kind="stable")[:kept_count]
    first, second = np.unravel_index(strongest, z.shape)
    return np.asarray(table[:, first] * table[:, second])


class _Terms(NamedTuple):
    """A linear predictor: its columns, and each column's ridge penalty and coefficients."""

    columns: Floats
    penalty: Floats
    coefficients: Floats  # shape (columns, 1) for the score, or (columns, gaps) for the log gaps

    def plus(self, columns: Floats, penalty: float) -> "_Terms":
        """Return these terms with more columns, whose coefficients start at 0."""
        count = columns.shape[1]
        return _Terms(
            np.hstack([self.columns, columns]),
            np.r_[self.penalty, np.full(count, penalty)],
            np.pad(self.coefficients, ((0, count), (0, 0))),
        )


class _Fit(NamedTuple):
    """A fitted correction of the score and of the gaps between thresholds."""

    noise: _Noise
    shift: _Terms  # gives the corrected score
    stretch: _Terms  # is added to the logarithms of the gaps
    losses: Floats  # each row's leave-one-out loss
    score_gradient: Floats  # the derivative of each row's loss in its score


class _Evaluation(NamedTuple):
    """The penalised loss at one set of coefficients, and the values that its derivatives need."""

    loss: float
    proba: Floats  # each row's probability of its own level
    gaps: Floats
    at_lower: _NoiseValues  # the noise distribution at each row's lower bound
    at_upper: _NoiseValues


class Cost(NamedTuple):
    """The mean log loss that varying gaps save on a row, and its standard error."""

    mean: float
    error: float


def one_score_costs(
    rank: Array,
    weight: Floats,
    score: Floats,
    gaps: Floats | None,
    link: LinkName,
    column: Callable[[int], tuple[Floats, bool]],
    count: int,
) -> tuple[float, dict[int, Cost]]:
    """Return the total cost of one score, and the cost for each of `count` features, largest first.

    ``column(i)`` returns the values of feature i, and whether they are categories. `rank` and
    `gaps` are as in `_Corrector`.
    """
    weight = weight * (effective_size(weight) / weight.sum())
    corrector = _Corrector(rank, weight, score, gaps)

    def costs_from(start: _Fit) -> dict[int, Cost]:
        found = [(i, corrector.cost(start, _basis(*column(i)))) for i in range(count)]
        return dict(sorted(found, key=lambda pair: -pair[1].mean))

    with one_blas_thread():
        columns = map(column, range(min(count, _MAX_PAIRED_FEATURES)))
        numeric_features = [values for values, is_category in columns if not is_category]
        baseline = corrector.fit_baseline(numeric_features)
        start = corrector.fit_best_noise(baseline, [_logistic, _normal, _SKEWED.get(link, _normal)])
        costs = costs_from(start)
        # Skewed noise looks like gaps that vary with every strong feature, and the other way
        # round. It is adopted only if it clearly explains more than any one feature does.
        skewed = corrector.fit_best_noise(baseline, list(_SKEWED.values()))
        largest = next(iter(costs.values()))
        if np.average(start.losses - skewed.losses, weights=weight) > largest.mean + largest.error:
            start, costs = skewed, costs_from(skewed)
        # The total comes from one fit of the significant features, as many as there is room for.
        significant = [i for i, cost in costs.items() if cost.mean > 2 * cost.error]
        joint = np.zeros((len(rank), 0))
        for i in significant:
            wider = np.hstack([joint, _basis(*column(i))])
            if wider.shape[1] > _MAX_JOINT_COLUMNS:
                break
            joint = wider
        total = max([corrector.cost(start, joint).mean, *(costs[i].mean for i in significant)])
        return total, costs


class _Corrector:
    """A fitter of corrections to the score and to the gaps between thresholds, on fixed rows.

    `rank` runs over at least three levels, which all occur. `gaps` holds each row's distances
    between neighbouring thresholds, or is None if all rows have the same.
    """

    def __init__(self, rank: Array, weight: Floats, score: Floats, gaps: Floats | None) -> None:
        self._weight = weight
        highest_rank = int(rank.max())
        gap_count = highest_rank - 1
        self._is_lowest, self._is_highest = rank == 0, rank == highest_rank
        self._score = ((score - score.mean()) / (score.std() or 1))[:, None]
        log_gaps = np.zeros((1, gap_count)) if gaps is None else np.log(gaps.clip(_FLOOR))
        self._log_gaps = log_gaps - log_gaps.mean(axis=0)
        # Each threshold, measured from the thresholds' mean, is a weighted sum of the gaps. The
        # padding stands in for the infinite thresholds at both ends.
        gap_weights = np.tri(gap_count + 1, gap_count, -1)
        gap_weights = np.pad(gap_weights - gap_weights.mean(axis=0), ((1, 1), (0, 0)))
        self._lower_gap_weights, self._upper_gap_weights = gap_weights[rank], gap_weights[rank + 1]
        below = np.bincount(rank, weight).cumsum()[:-1] / weight.sum()
        self._start_thresholds = special.ndtri(below.clip(_FLOOR, 1 - _FLOOR))

    def fit_baseline(self, numeric_features: list[Floats]) -> _Fit:
        """Fit the best one-score model: a spline of the score, and interactions that it missed."""
        ones, weak_penalty = np.ones_like(self._score), np.array([_WEAK_PENALTY])
        shift = _Terms(ones, weak_penalty, np.array([[-self._start_thresholds.mean()]]))
        shift = shift.plus(self._score, _WEAK_PENALTY)
        shift = shift.plus(_basis(self._score[:, 0], is_category=False), _SHIFT_PENALTY)
        stretch = _Terms(
            ones, weak_penalty, np.log(np.diff(self._start_thresholds).clip(_FLOOR))[None]
        )
        fit = self._fit(_normal, shift, stretch)
        missed = _missed_interactions(numeric_features, fit.score_gradient)
        return self._fit(_normal, fit.shift.plus(missed, _SHIFT_PENALTY), fit.stretch)

    def fit_best_noise(self, start: _Fit, noises: list[_Noise]) -> _Fit:
        """Refit the terms of `start` with each noise distribution, and return the best fit."""
        fits = [self._fit(noise, start.shift, start.stretch) for noise in noises]
        return min(fits, key=lambda fit: self._weight @ fit.losses)

    def cost(self, start: _Fit, columns: Floats) -> Cost:
        """Return the loss saved if the gaps, and not only the score, may vary with `columns`."""
        if columns.shape[1] == 0:
            return Cost(0.0, 0.0)
        shift = start.shift.plus(np.hstack([columns, columns * self._score]), _SHIFT_PENALTY)
        fixed_gaps = self._fit(start.noise, shift, start.stretch)
        stretch = fixed_gaps.stretch.plus(columns, _STRETCH_PENALTY)
        varying_gaps = self._fit(start.noise, fixed_gaps.shift, stretch)
        saved = fixed_gaps.losses - varying_gaps.losses
        fraction = self._weight / self._weight.sum()
        mean = float(fraction @ saved)
        return Cost(max(mean, 0.0), float(np.linalg.norm(fraction * (saved - mean))))

    def _fit(self, noise: _Noise, shift: _Terms, stretch: _Terms) -> _Fit:
        """Minimise the penalised loss by Newton's method with step halving, from these terms."""
        weight = self._weight
        # One vector holds the coefficients of `shift`, and then those of `stretch`.
        shift_count, stretch_shape = len(shift.penalty), stretch.coefficients.shape
        penalty = np.r_[shift.penalty, stretch.penalty.repeat(stretch_shape[1])]
        coefficients = np.r_[shift.coefficients.ravel(), stretch.coefficients.ravel()]

        def evaluate(trial: Floats) -> _Evaluation:
            log_gaps = self._log_gaps + stretch.columns @ trial[shift_count:].reshape(stretch_shape)
            gaps = np.exp(log_gaps.clip(-_MAX_BOUND, _MAX_BOUND))
            score = shift.columns @ trial[:shift_count]
            lower = np.einsum("ij,ij->i", gaps, self._lower_gap_weights) - score
            upper = np.einsum("ij,ij->i", gaps, self._upper_gap_weights) - score
            lower = np.where(self._is_lowest, -_MAX_BOUND, lower.clip(-_MAX_BOUND, _MAX_BOUND))
            upper = np.where(self._is_highest, _MAX_BOUND, upper.clip(-_MAX_BOUND, _MAX_BOUND))
            at_lower, at_upper = noise(lower), noise(upper)
            proba = (at_upper.cdf - at_lower.cdf).clip(0) + _FLOOR
            loss = float(penalty @ trial**2 / 2 - weight @ np.log(proba))
            return _Evaluation(loss, proba, gaps, at_lower, at_upper)

        def bound_jacobian(by_log_gap: Floats) -> Floats:
            """Return a bound's derivatives in the coefficients, from those in the log gaps."""
            by_stretch = np.einsum("ij,ik->ijk", stretch.columns, by_log_gap)
            return np.hstack([-shift.columns, by_stretch.reshape(len(by_log_gap), -1)])

        evaluation = evaluate(coefficients)
        for _ in range(50):
            loss, proba, gaps, at_lower, at_upper = evaluation
            lower_jacobian = bound_jacobian(gaps * self._lower_gap_weights)
            upper_jacobian = bound_jacobian(gaps * self._upper_gap_weights)
            # A row's loss has the derivative lower_ratio in its lower bound, and -upper_ratio in
            # its upper bound.
            lower_ratio, upper_ratio = at_lower.density / proba, at_upper.density / proba
            gradients = (
                lower_ratio[:, None] * lower_jacobian - upper_ratio[:, None] * upper_jacobian
            )
            # The second derivatives in the two bounds, clipped to keep the Hessian positive
            # definite. Only _FLOOR can make the clipping necessary.
            lower_curvature = (lower_ratio * (lower_ratio + at_lower.log_density_slope)).clip(0)
            upper_curvature = (upper_ratio * (upper_ratio - at_upper.log_density_slope)).clip(0)
            cross = np.minimum(
                lower_ratio * upper_ratio, np.sqrt(lower_curvature * upper_curvature)
            )
            mixed = lower_jacobian.T @ ((weight * cross)[:, None] * upper_jacobian)
            lower_jacobian *= np.sqrt(weight * lower_curvature)[:, None]
            upper_jacobian *= np.sqrt(weight * upper_curvature)[:, None]
            unmixed = lower_jacobian.T @ lower_jacobian + upper_jacobian.T @ upper_jacobian
            inverse_hessian = np.linalg.inv(unmixed - mixed - mixed.T + np.diag(penalty))
            gradient = weight @ gradients + penalty * coefficients
            step = inverse_hessian @ gradient
            if gradient @ step / 2 < _MIN_GAIN:
                break
            for _ in range(30):
                evaluation = evaluate(coefficients - step)
                if evaluation.loss < loss:
                    break
                step /= 2
            else:  # no step lowers the loss
                break
            coefficients = coefficients - step
        # To first order, leaving a row out raises its loss by w g' H^-1 g, for its gradient g.
        optimism = weight * np.einsum("ij,ij->i", gradients @ inverse_hessian, gradients)
        return _Fit(
            noise,
            shift._replace(coefficients=coefficients[:shift_count, None]),
            stretch._replace(coefficients=coefficients[shift_count:].reshape(stretch_shape)),
            losses=optimism - np.log(proba),
            score_gradient=weight * (upper_ratio - lower_ratio),
        )
