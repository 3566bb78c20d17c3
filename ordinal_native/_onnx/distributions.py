"""A regressor's mean and quantiles in ONNX, by the steps of the native kernels."""

import numpy as np

from .._common.array_types import Floats
from .._inputs.bins import Bins
from .._native.distribution_kernels import Summariser
from .graph import FLOAT64, INT64, Value


def summaries(
    x: Value, proba: Value, bins: Bins, summariser: Summariser, shares: Floats | None
) -> dict[str, Value]:
    """Return "mean", of shape (n,), and for any `shares` "quantiles", of shape (n, m)."""
    curves, proba = summariser.curve_table(), proba.op("Clip", 0.0, 1.0)
    found = {"mean": (proba * bins.mean).row_sums().op("Clip", curves[0, 0], curves[-1, 1])}
    if shares is not None:
        rank, within = _places(proba, len(bins), shares, summariser.share_slack)
        found["quantiles"] = _values(rank, within, curves, bins)
    if bins.relative_to is not None:
        size = x.columns([bins.relative_to.column])
        size = size.op("Greater", 0.0).op("And", size.op("Less", np.inf)).where(size, np.nan)
        found = {name: value * size for name, value in found.items()}
    return found | {"mean": found["mean"].op("Squeeze", np.ones(1, np.int64))}


def _places(proba: Value, levels: int, shares: Floats, slack: float) -> tuple[Value, Value]:
    """Return the level in which each share falls, and the share of that level's own probability."""
    cumulative = proba.op("CumSum", np.array(1, np.int64)).columns(range(levels - 1))
    # A share of 1 is in the last level, even if that has no probability.
    passed = (cumulative.op("Less", share if share < 1 else 2.0) for share in shares.tolist())
    rank = Value.beside(*(one.op("Cast", to=FLOAT64).row_sums() for one in passed))
    rank = rank.op("Cast", to=INT64)
    start = proba.filled(0).beside(cumulative).op("GatherElements", rank, axis=1)
    end = cumulative.beside(proba.filled(1)).op("GatherElements", rank, axis=1)
    reached = end.op("Greater", shares).where(shares - slack, shares)
    if_empty = rank.op("Cast", to=FLOAT64).op("Min", 1.0)
    within = end.op("Greater", start).where((reached - start) / (end - start), if_empty)
    return rank, within.op("Clip", 0.0, 1.0)


def _values(rank: Value, within: Value, curves: Floats, bins: Bins) -> Value:
    """Return the values on the levels' curves, as `value_at_share` in src/curves.pxd does."""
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
    point = low + index * step
    if decimals is not None:
        point = (point * 10.0**decimals).op("Round") / 10.0**decimals
    point = index.op("Greater", 0.0).where(point, low)
    return index.op("Less", points - 1.0).where(point, high)
