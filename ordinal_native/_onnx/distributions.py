"""A regressor's mean and quantiles in ONNX, by the steps of the native kernels."""

import numpy as np

from .._common.array_types import Floats
from .._native.distribution_kernels import Summariser
from .._outcomes.bins import Bins
from .._outcomes.sizes import ROUNDING_POINT, RelativeTo
from .graph import FLOAT64, INT64, Value

_LIMIT_SLACK = 1e-6  # relative; allows for a bound or a size that was rounded to float32


class Summaries:
    """Adds a regressor's answers to the graph of the features x, given its levels' `proba`."""

    def __init__(self, x: Value, proba: Value, bins: Bins, summariser: Summariser) -> None:
        self._proba, self._bins, self._summariser = proba.op("Clip", 0.0, 1.0), bins, summariser
        self._curves = summariser.curve_table()
        self._scale = self._size = self._scale_or_nan = x.filled(1)
        if (relative_to := bins.relative_to) is not None:
            size, largest = x.columns([relative_to.column]), relative_to.largest
            is_valid = size.op("Greater", 0.0).op("And", size.op("Less", np.inf))
            self._size = is_valid.where(size, 1.0)
            self._scale = (
                self._size if relative_to.divides_all else (self._size / largest).op("Max", 1.0)
            )
            self._scale_or_nan = is_valid.where(self._scale, np.nan)

    def mean(self, bounds: Floats, needs_clip: tuple[bool, bool]) -> Value:
        """Return the mean of y clipped to two bounds, shape (n,). It is NaN where it is unknown."""
        low, high = (self._scale.graph.add("Div", float(end), self._scale) for end in bounds)
        if np.isinf(bounds).all():
            mean = (self._proba * self._bins.mean).row_sums()
            mean = mean.op("Clip", self._curves[0, 0], self._curves[-1, 1])
        else:
            of_levels = clipped_means(low, high, self._bins, self._summariser)
            mean = (self._proba * of_levels).row_sums()
        mean *= self._scale_or_nan
        for end, limit, side, is_needed in zip(
            (low, high), self._bins.limits, (-1, 1), needs_clip, strict=True
        ):
            if is_needed:
                is_past = ((end - limit) * side).op("Greater", abs(limit) * _LIMIT_SLACK)
                mean = is_past.where(np.nan, mean)
        return mean.op("Squeeze", np.ones(1, np.int64))

    def quantiles(self, probabilities: Floats) -> Value:
        """Return the quantiles, shape (n, m). One that falls in an open level is infinite."""
        bins = self._bins
        rank, within = _places(
            self._proba, len(bins), probabilities, self._summariser.probability_slack
        )
        values = _values(rank, within, self._curves, bins)
        if bins.is_open:
            infinities = np.where(
                np.isinf(bins.low), -np.inf, np.where(np.isinf(bins.high), np.inf, 0)
            )
            values += rank.graph.add("Gather", infinities, rank)
        return values if bins.relative_to is None else self._in_outcome(values, bins.relative_to)

    def _in_outcome(self, ratios: Value, relative_to: RelativeTo) -> Value:
        """Do what `RelativeTo.outcomes` does."""
        values, origin, grid = ratios * self._scale_or_nan, relative_to.origin, relative_to.grid
        if not grid.step:
            return values
        steps = ((values - origin) / grid.step - ROUNDING_POINT).op("Ceil")
        on_grid = _rounded(steps * grid.step + origin, grid.decimals)
        return self._size.op("Greater", relative_to.largest).where(on_grid, values)


def _rounded(points: Value, decimals: int | None) -> Value:
    return points if decimals is None else (points * 10.0**decimals).op("Round") / 10.0**decimals


def _places(proba: Value, levels: int, probabilities: Floats, slack: float) -> tuple[Value, Value]:
    """Return the level in which each probability falls, and how far into it, from 0 to 1."""
    cumulative = proba.op("CumSum", np.array(1, np.int64)).columns(range(levels - 1))
    # A probability of 1 is in the last level, even if that has no probability.
    passed = (
        cumulative.op("Less", probability if probability < 1 else 2.0)
        for probability in probabilities.tolist()
    )
    rank = Value.beside(*(one.op("Cast", to=FLOAT64).row_sums() for one in passed))
    rank = rank.op("Cast", to=INT64)
    start = proba.filled(0).beside(cumulative).op("GatherElements", rank, axis=1)
    end = cumulative.beside(proba.filled(1)).op("GatherElements", rank, axis=1)
    reached = end.op("Greater", probabilities).where(probabilities - slack, probabilities)
    if_empty = rank.op("Cast", to=FLOAT64).op("Min", 1.0)
    within = end.op("Greater", start).where((reached - start) / (end - start), if_empty)
    return rank, within.op("Clip", 0.0, 1.0)


def _values(rank: Value, within: Value, curves: Floats, bins: Bins) -> Value:
    """Return the values on the levels' curves, as `quantile_in_level` in curves.pxd does."""
    low, high, half_width, power, is_mirrored, points = (
        rank.graph.add("Gather", np.ascontiguousarray(column), rank) for column in curves.T
    )
    is_mirrored = is_mirrored.op("Greater", 0.0)
    fraction = is_mirrored.where(within.complement(), within).op("Pow", power)
    step, decimals = bins.resolution.step, bins.resolution.decimals
    if not step:
        half_distance = half_width * fraction
        half = is_mirrored.where(high * 0.5 - half_distance, low * 0.5 + half_distance)
        inside = (half * 2.0).op("Max", low).op("Min", high)
        return fraction.op("Less", 1.0).where(inside, is_mirrored.where(low, high))
    scaled = points * fraction
    index = is_mirrored.where(points - scaled.op("Floor"), scaled.op("Ceil")) - 1.0
    point = index.op("Greater", 0.0).where(_rounded(low + index * step, decimals), low)
    return index.op("Less", points - 1.0).where(point, high)


def clipped_means(lower: Value, upper: Value, bins: Bins, summariser: Summariser) -> Value:
    """Return each level's mean, shape (n, K), of its values clipped to bounds of shape (n, 1)."""
    curves: list[Floats] = [*summariser.curve_table().T]
    low, high, half_width, power, is_mirrored, points = curves
    flat_end, direction = np.where(is_mirrored, high, low), 1 - 2 * is_mirrored
    # A level of one value is never cut. Any positive numbers keep its unused result finite.
    half_width, last = np.where(half_width > 0, half_width, 1), np.maximum(points - 1, 1)

    def fraction_at(bound: Value) -> Value:
        return (bound.op("Max", low).op("Min", high) * 0.5 - flat_end / 2).op("Abs") / half_width

    def mean_up_to(limit: Value) -> Value:
        if bins.resolution.step:
            return (
                _mean_index_up_to(limit * last, points, 1 / power, summariser.curve_sums()) / last
            )
        return limit * (_beyond(limit, 1 / power) + 1 / power) / (1 + 1 / power)

    ends = fraction_at(lower), fraction_at(upper)
    near, far = ends[0].op("Min", ends[1]), ends[0].op("Max", ends[1])
    fraction = near + (mean_up_to(far) - mean_up_to(near))
    cut = (fraction * (direction * half_width) + flat_end / 2) * 2.0
    is_cut = lower.op("Greater", low).op("Or", upper.op("Less", high))
    return is_cut.op("And", high > low).where(cut, bins.mean).op("Max", lower).op("Min", upper)


def _beyond(fraction: Value, exponent: Floats) -> Value:
    """Return the probability of a larger fraction."""
    return fraction.op("Min", 1.0).op("Pow", exponent).complement()


def _mean_index_up_to(limit: Value, points: Floats, exponent: Floats, sums: Floats) -> Value:
    """Return the mean of min(index, limit): some terms from `sums`, and Euler and Maclaurin's."""
    summed, whole = float(sums.shape[1] - 1), limit.op("Floor")

    def euler_maclaurin(index: Value) -> Value:
        last = _beyond(index / points, exponent)
        slope = last.complement() * -exponent / index
        third_derivative = slope * ((exponent - 1) * (exponent - 2)) / (index * index)
        integral = index * (last + exponent) / (1 + exponent)
        return integral + last * 0.5 + slope / 12.0 - third_derivative / 720.0

    place = whole.op("Min", summed).op("Max", 0.0) + np.arange(len(sums)) * (summed + 1)
    first_terms = limit.graph.add("Gather", sums.ravel(), place.op("Cast", to=INT64))
    others = euler_maclaurin(whole.op("Max", summed)) - euler_maclaurin(whole.filled(summed))
    return first_terms + others + (limit - whole) * _beyond((whole + 1.0) / points, exponent)
