"""Contiguous ranges of levels with a stated coverage.

A range grows from the most likely level. A level's nonconformity is the probability that the
range already holds when that level is added. So the levels whose nonconformities are under a
limit form a range, and a higher limit gives a wider one.
"""

import math
import numbers
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Floats, Numbers


def nonconformities(proba: Floats) -> Floats:
    """Return each row's nonconformity for each level, shape (n, K), both in rank order."""
    # The side with the likelier level goes first, and brings the levels in between with it.
    from_left = np.maximum.accumulate(proba, axis=1)
    from_right = np.maximum.accumulate(proba[:, ::-1], axis=1)[:, ::-1]
    distance = np.abs(np.arange(proba.shape[1]) - proba.argmax(axis=1)[:, None])
    order = np.lexsort((distance, -np.minimum(from_left, from_right)))
    held = np.take_along_axis(proba, order, axis=1).cumsum(axis=1)
    values = np.zeros_like(proba)
    np.put_along_axis(values, order[:, 1:], held[:, :-1], axis=1)
    return values


class Calibration(NamedTuple):
    """The calibration rows' sorted nonconformities: one array for all levels, or one for each."""

    nonconformities: list[Floats]
    # With weights, for each of those, the coverage that a limit at that nonconformity guarantees.
    coverages: list[Floats] | None = None

    @classmethod
    def of(cls, values: Floats, weight: Array | None, masks: Sequence[Array]) -> Self:
        """Calibrate on each of some sets of rows. A new row counts with the largest weight."""
        if weight is None:
            return cls([np.sort(values[mask]) for mask in masks])
        found, coverages = [], []
        for rows in (np.flatnonzero(mask & (weight > 0)) for mask in masks):
            rows = rows[np.argsort(values[rows], kind="stable")]
            relative = weight[rows].astype(np.float64) / weight[rows].max(initial=0)
            found.append(values[rows])
            coverages.append(relative.cumsum() / (relative.sum() + 1))
        return cls(found, coverages)

    @classmethod
    def from_stored(
        cls, values: Sequence[Numbers] | None, coverages: Sequence[Numbers] | None
    ) -> Self | None:
        """Rebuild any calibration from its two fields, as a file or a pickle has them."""
        if values is None:
            return None
        return cls([*map(np.array, values)], [*map(np.array, coverages or ())] or None)


def nonconformity_limits(coverage: float, calibration: Calibration | None) -> Floats:
    """Return the highest nonconformity that a range of this coverage includes.

    The result has a limit for each of the calibration's arrays. Without one, the probabilities are
    taken as true.
    """
    if not (isinstance(coverage, float | numbers.Real) and 0 < coverage <= 1):
        raise ValueError(
            f"coverage={coverage!r} is not valid: give a probability in (0, 1], such as 0.9."
        )
    if calibration is None:
        return np.array([np.inf if coverage == 1 else math.nextafter(coverage, 0)])
    limits, wanted = [], coverage * (1 - 1e-15)  # so that rounding does not ask for one more row
    for i, values in enumerate(calibration.nonconformities):
        if calibration.coverages is None:
            place = math.ceil((len(values) + 1) * wanted) - 1
        else:
            place = int(calibration.coverages[i].searchsorted(wanted))
        limits.append(values[place] if place < len(values) else np.inf)
    return np.array(limits)


def rank_ranges(proba: Floats, limits: Floats) -> Array:
    """Return each row's lowest and highest rank with a nonconformity within its limit."""
    inside = nonconformities(proba) <= limits
    lowest = inside.argmax(axis=1)
    highest = proba.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)
    return np.column_stack([lowest, highest])
