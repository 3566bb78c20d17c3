"""What one score costs: the log loss that is saved if thresholds may vary with a feature.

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
from .._native.blas import one_blas_thread

_MOST_LEVELS, _FEWEST_IN_LEVEL = 6, 5  # more gaps would add noise faster than they add power
_MOST_CATEGORIES = 30
_KNOTS = 0.01, 0.25, 0.5, 0.75, 0.99  # quantiles
_JOINT_COLUMNS = 60  # of all features in the total: the time goes with its square
_PAIRED, _PRODUCTS, _CLEAR = 200, 8, 3.5  # features tried in pairs; pairs kept; their least z
# Penalties, as 1 / variance: next to none, on the score's correction, and on a gap's logarithm.
_FREE, _SHIFT, _STRETCH = 0.01, 1.0, 8.0
_FLOOR = 1e-9  # under a row's probability, so that one wild label cannot rule the fit
_FAR = 40.0  # a bound at which every distribution function is 0 or 1
_SETTLED = 0.05  # a gain in the summed loss that is not worth a step

# A noise distribution: its CDF, its density, and the slope of the density's logarithm.
_Noise = Callable[[Floats], tuple[Floats, Floats, Floats]]


def _logistic(z: Floats) -> tuple[Floats, Floats, Floats]:
    cdf = special.expit(z)
    return cdf, cdf * (1 - cdf), 1 - 2 * cdf


def _normal(z: Floats) -> tuple[Floats, Floats, Floats]:
    return special.ndtr(z), np.exp(-z * z / 2) / np.sqrt(2 * np.pi), -z


def _minimum(z: Floats) -> tuple[Floats, Floats, Floats]:
    hazard = np.exp(z)
    return -np.expm1(-hazard), np.exp(z - hazard), 1 - hazard


def _maximum(z: Floats) -> tuple[Floats, Floats, Floats]:
    cdf, density, slope = _minimum(-z)
    return 1 - cdf, density, -slope


_SKEWED: dict[LinkName, _Noise] = {"cloglog": _minimum, "loglog": _maximum}


def merged_cuts(rank: Array) -> Array:
    """The thresholds that remain when small levels have joined their smaller neighbours."""
    tops, sizes = (part.tolist() for part in np.unique(rank, return_counts=True))
    while len(sizes) > 1 and (len(sizes) > _MOST_LEVELS or min(sizes) < _FEWEST_IN_LEVEL):
        i = sizes.index(min(sizes))
        if i == len(sizes) - 1 or (i > 0 and sizes[i - 1] < sizes[i + 1]):
            i -= 1
        sizes[i : i + 2] = [sizes[i] + sizes[i + 1]]
        del tops[i]
    return np.array(tops[:-1], int)


def _basis(values: Floats, is_category: bool) -> Floats:
    """A few centred columns: broken lines or the commonest categories, and missing values."""
    missing = np.isnan(values)
    found, sizes = np.unique(finite := values[np.isfinite(values)], return_counts=True)
    columns: list[Array] = [missing]
    if is_category:
        columns += [
            values == c for c in found[np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]]
        ]
    elif len(found) > 1:
        knots = np.unique(np.quantile(finite, _KNOTS, method="nearest"))
        if len(knots) < 3:  # nearly all rows have one value
            knots = np.unique(np.quantile(found, _KNOTS, method="nearest"))
        columns += [np.where(missing, 0, np.interp(values, knots, e)) for e in np.eye(len(knots))]
    table = np.column_stack(columns).astype(np.float64)
    return np.asarray((table - table.mean(axis=0))[:, np.ptp(table, axis=0) > 0])


def _standardised(values: Floats) -> Floats:
    """Without outliers, and 0 where missing."""
    if not len(finite := values[np.isfinite(values)]):
        return np.zeros(len(values))
    inner = values.clip(*np.quantile(finite, [0.002, 0.998]))
    inner /= np.nanmax(np.abs(inner)) or 1  # so that no square overflows
    return np.where(np.isnan(inner), 0, (inner - np.nanmean(inner)) / (np.nanstd(inner) or 1))


def _missed_products(numbers: list[Floats], pull: Floats) -> Floats:
    """The numbers, and products of two, that clearly explain the rows' gradients in the score.

    Trees learn a product only in part, and what they leave of it would pass for a change of spread.
    """
    table = np.column_stack([np.ones(len(pull)), *map(_standardised, numbers)])
    pulled = table * pull[:, None]
    z = np.triu(np.abs(table.T @ pulled) / np.sqrt((table**2).T @ pulled**2 + _FLOOR), 1)
    best = np.argsort(-z, axis=None, kind="stable")[: min(_PRODUCTS, (z > _CLEAR).sum())]
    first, second = np.unravel_index(best, z.shape)
    return np.asarray(table[:, first] * table[:, second])


class _Terms(NamedTuple):
    """Columns, with a penalty and a coefficient for each. A gap has its own coefficients."""

    columns: Floats
    penalty: Floats
    coefficients: Floats  # shape (columns, 1) or (columns, gaps)

    def plus(self, columns: Floats, penalty: float) -> "_Terms":
        count = columns.shape[1]
        return _Terms(
            np.hstack([self.columns, columns]),
            np.r_[self.penalty, np.full(count, penalty)],
            np.pad(self.coefficients, ((0, count), (0, 0))),
        )


class _Fit(NamedTuple):
    noise: _Noise
    shift: _Terms
    stretch: _Terms
    losses: Floats  # of each row, when it is left out
    pull: Floats  # each row's gradient in its score


class Cost(NamedTuple):
    """A mean over the rows."""

    mean: float
    error: float


def one_score_costs(
    level: Array,
    score: Floats,
    gaps: Floats | None,
    link: LinkName,
    column: Callable[[int], tuple[Floats, bool]],
    count: int,
) -> tuple[float, dict[int, Cost]]:
    """The cost in all, and that of each of `count` features, largest first.

    `column` gives a feature's values, and whether they are categories.
    """
    rows = _Rows(level, score, gaps)

    def costs_from(start: _Fit) -> dict[int, Cost]:
        found = [(i, rows.cost(start, _basis(*column(i)))) for i in range(count)]
        return dict(sorted(found, key=lambda pair: -pair[1].mean))

    with one_blas_thread():
        columns = map(column, range(min(count, _PAIRED)))
        plain = rows.plain([values for values, is_category in columns if not is_category])
        start = rows.best(plain, [_logistic, _normal, _SKEWED.get(link, _normal)])
        costs, skewed = costs_from(start), rows.best(plain, [*_SKEWED.values()])
        # Skewed noise looks like gaps that vary with every strong feature, and the other way
        # round. It is believed if it clearly explains more than any one feature does.
        top = next(iter(costs.values()))
        if np.mean(start.losses - skewed.losses) > top.mean + top.error:
            start, costs = skewed, costs_from(skewed)
        clear = [i for i, cost in costs.items() if cost.mean > 2 * cost.error]
        joint = np.zeros((len(level), 0))
        for i in clear:
            if (wider := np.hstack([joint, _basis(*column(i))])).shape[1] > _JOINT_COLUMNS:
                break
            joint = wider
        return max([rows.cost(start, joint).mean, *(costs[i].mean for i in clear)]), costs


class _Rows:
    """Rows with a fitted score and a level. The levels, at least three, are numbered from 0."""

    def __init__(self, level: Array, score: Floats, gaps: Floats | None) -> None:
        """`gaps` are each row's distances between thresholds, if the rows differ in them."""
        rows, count = len(level), int(level.max()) - 1
        self._ends = level == 0, level == count + 1
        self._score = ((score - score.mean()) / (score.std() or 1))[:, None]
        logs = np.zeros((1, count)) if gaps is None else np.log(gaps.clip(_FLOOR))
        self._log_gaps = logs - logs.mean(axis=0)
        # Each threshold is a sum of gaps, measured from the thresholds' mean.
        sums = np.tri(count + 1, count, -1)
        sums = np.pad(sums - sums.mean(axis=0), ((1, 1), (0, 0)))
        self._sums = sums[level], sums[level + 1]
        self._cuts = special.ndtri(np.bincount(level).cumsum()[:-1] / rows)

    def plain(self, numbers: list[Floats]) -> _Fit:
        """The best that one score does before any feature is singled out."""
        one, free = np.ones_like(self._score), np.array([_FREE])
        shift = _Terms(one, free, np.array([[-self._cuts.mean()]]))
        shift = shift.plus(self._score, _FREE).plus(_basis(self._score[:, 0], False), _SHIFT)
        fit = self._fit(_normal, shift, _Terms(one, free, np.log(np.diff(self._cuts))[None]))
        missed = _missed_products(numbers, fit.pull)
        return self._fit(_normal, fit.shift.plus(missed, _SHIFT), fit.stretch)

    def best(self, start: _Fit, noises: list[_Noise]) -> _Fit:
        """The same terms, with the noise that suits them."""
        fits = [self._fit(noise, start.shift, start.stretch) for noise in noises]
        return min(fits, key=lambda fit: fit.losses.sum())

    def cost(self, start: _Fit, columns: Floats) -> Cost:
        """Of keeping the gaps the same along these columns."""
        if columns.shape[1] == 0:
            return Cost(0.0, 0.0)
        shift = start.shift.plus(np.hstack([columns, columns * self._score]), _SHIFT)
        one = self._fit(start.noise, shift, start.stretch)
        several = self._fit(start.noise, one.shift, one.stretch.plus(columns, _STRETCH))
        saved = one.losses - several.losses
        return Cost(max(float(saved.mean()), 0.0), float(saved.std() / np.sqrt(len(saved))))

    def _fit(self, noise: _Noise, shift: _Terms, stretch: _Terms) -> _Fit:
        split, shape = len(shift.penalty), stretch.coefficients.shape
        penalty = np.r_[shift.penalty, stretch.penalty.repeat(shape[1])]
        theta = np.r_[shift.coefficients.ravel(), stretch.coefficients.ravel()]

        def evaluate(theta: Floats) -> tuple[float, Floats, Floats, list[tuple[Floats, ...]]]:
            logs = self._log_gaps + stretch.columns @ theta[split:].reshape(shape)
            gaps, score = np.exp(logs.clip(-_FAR, _FAR)), shift.columns @ theta[:split]
            sides = []
            for sums, is_end, far in zip(self._sums, self._ends, (-_FAR, _FAR), strict=True):
                bound = np.einsum("ij,ij->i", gaps, sums) - score
                sides.append(noise(np.where(is_end, far, bound.clip(-_FAR, _FAR))))
            proba = (sides[1][0] - sides[0][0]).clip(0) + _FLOOR
            return float(penalty @ theta**2 / 2 - np.log(proba).sum()), proba, gaps, list(sides)

        def slopes(by_gap: Floats) -> Floats:
            """Of a bound of each row, in the coefficients."""
            crossed = np.einsum("ij,ik->ijk", stretch.columns, by_gap).reshape(len(by_gap), -1)
            return np.hstack([-shift.columns, crossed])

        state = evaluate(theta)
        for _ in range(50):
            total, proba, gaps, sides = state
            lower, upper = (slopes(gaps * sums) for sums in self._sums)
            down, up = sides[0][1] / proba, sides[1][1] / proba
            gradients = down[:, None] * lower - up[:, None] * upper
            # The curvature in a row's two bounds. Only the floor can make it negative.
            in_lower = (down * (down + sides[0][2])).clip(0)
            in_upper = (up * (up - sides[1][2])).clip(0)
            mixed = lower.T @ (np.minimum(down * up, np.sqrt(in_lower * in_upper))[:, None] * upper)
            lower *= np.sqrt(in_lower)[:, None]
            upper *= np.sqrt(in_upper)[:, None]
            hessian = lower.T @ lower + upper.T @ upper - mixed - mixed.T + np.diag(penalty)
            inverse, gradient = np.linalg.inv(hessian), gradients.sum(axis=0) + penalty * theta
            step = inverse @ gradient
            if gradient @ step / 2 < _SETTLED:
                break
            for _ in range(30):
                if (state := evaluate(theta - step))[0] < total:
                    break
                step /= 2
            else:
                break
            theta = theta - step
        return _Fit(
            noise,
            shift._replace(coefficients=theta[:split, None]),
            stretch._replace(coefficients=theta[split:].reshape(shape)),
            np.einsum("ij,ij->i", gradients @ inverse, gradients) - np.log(proba),
            up - down,
        )
