"""A numeric outcome as ordered levels: runs of neighbouring values."""

import numbers
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Floats, Ranks, Record, as_numbers, as_weight, check_finite, frozen
from .labels import MAX_LEVELS
from .levels import Levels

_FEWEST_ROWS = 4  # in an average level; fewer would only add thresholds to learn
_ALWAYS = 16  # so many levels are allowed, however few the rows


def read_numbers(y: ArrayLike, name: str) -> Floats:
    """A finite number for each row."""
    values: Floats = as_numbers(y, name)
    check_finite(values, name)
    return values


class Bins(Levels):
    """The levels 0..K-1, each with the lowest, mean and highest of its training values."""

    def __init__(self, low: ArrayLike, mean: ArrayLike, high: ArrayLike) -> None:
        self.low, self.mean, self.high = (
            frozen(np.array(v, np.float64)) for v in (low, mean, high)
        )
        super().__init__(range(len(self.low)))

    def record(self) -> Record:
        """For a model file. ``Bins(**record)`` is the inverse."""
        return {"low": self.low.tolist(), "mean": self.mean.tolist(), "high": self.high.tolist()}

    @property
    def is_constant(self) -> bool:
        """Whether training saw one value. It then stands twice, as a model needs two levels."""
        return bool(self.low[0] == self.high[-1])

    def ranks(self, y: ArrayLike, name: str = "y") -> Ranks:
        """The first level that reaches each value, or else the last."""
        return np.searchsorted(self.high[:-1], read_numbers(y, name)).astype(np.int32)


class Binning(NamedTuple):
    """How finely to cut."""

    most: int

    def fit(self, y: ArrayLike, sample_weight: ArrayLike | None) -> Bins:
        """The levels for these training labels."""
        if not (isinstance(self.most, numbers.Integral) and 2 <= self.most <= MAX_LEVELS):
            raise ValueError(
                f"n_levels={self.most!r} is not valid: give a whole number from 2 to {MAX_LEVELS}."
            )
        values = read_numbers(y, "y")
        if len(values) == 0:
            raise ValueError("y has no rows: training needs at least one.")
        weight = as_weight(sample_weight, "sample_weight", len(values))
        if weight is not None:
            values, weight = values[weight > 0], weight[weight > 0] / np.float64(weight.max())
        points, place = np.unique(values, return_inverse=True)
        if len(points) == 1:
            return Bins(*[points.repeat(2)] * 3)
        mass = np.bincount(place, weight).astype(np.float64)
        starts = _starts(mass, min(self.most, max(len(values) // _FEWEST_ROWS, _ALWAYS)))
        sizes = np.diff(starts, append=len(mass))
        share = mass / np.add.reduceat(mass, starts).repeat(sizes)
        low, high = points[starts], points[starts + sizes - 1]
        return Bins(low, np.add.reduceat(share * points, starts).clip(low, high), high)


def _starts(mass: Floats, most: int) -> Array:
    """Where each level starts among the sorted points. A heavy point is a level of its own."""
    if len(mass) <= most:
        return np.arange(len(mass))
    below = mass.cumsum() / mass.sum()
    count = most
    while True:
        heavy = np.flatnonzero(mass >= mass.sum() / count)
        ends = np.searchsorted(below, _grid(count) * (1 - 1e-12))
        starts = np.unique(np.r_[0, ends + 1, heavy, heavy + 1])
        starts = starts[starts < len(mass)]
        if len(starts) <= most or count == 2:
            return starts[:most]
        count = max(count - (len(starts) - most + 1) // 2, 2)


def _grid(count: int) -> Floats:
    """The quantiles to cut at: five times as close at the ends, where the values lie far apart."""
    even = np.arange(1, count) / count
    return np.asarray(0.2 * even + 0.8 * np.sin(even * np.pi / 2) ** 2)
