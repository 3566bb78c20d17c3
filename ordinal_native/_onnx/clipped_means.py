"""The mean of each level's clipped values in ONNX, by the formulas of src/curves.pxd."""

import numpy as np

from .._common.array_types import Floats
from .._inputs.bins import Bins
from .._native.distribution_kernels import Summariser
from .graph import INT64, Value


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
