"""A numeric outcome as ordered levels: runs of neighbouring values."""

import numbers
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, Ranks, Record, frozen
from .arrays import as_numbers, as_weight, check_finite
from .labels import MAX_LEVELS
from .levels import Levels
from .ranges import Ranges, check_rising, estimate_mass, open_ends

_FEWEST_ROWS = 4  # in an average level; fewer would only add thresholds to learn
_ALWAYS = 16  # so many levels are allowed, however few the rows


def read_numbers(y: ArrayLike, name: str) -> Floats:
    """A finite number for each row."""
    values: Floats = as_numbers(y, name)
    check_finite(values, name)
    return values


def read_bounds(y: ArrayLike, name: str) -> tuple[Floats, Floats]:
    """For each row, ``low < y <= high``; or equal ends for an exact value."""
    if not isinstance(y, Ranges):
        return (values := read_numbers(y, name)), values
    below, above = open_ends(y, name)
    low = np.where(below, -np.inf, read_numbers(np.where(below, 0, y.lowest), name))
    high = np.where(above, np.inf, read_numbers(np.where(above, 0, y.highest), name))
    check_rising(y, low > high, name)
    return low, high


class Bins(Levels):
    """The levels 0..K-1, each with the lowest, mean and highest of its training values.

    With ranges, an end level can be open. Its mean is then its finite bound.
    """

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

    def _ends(self, y: Ranges, name: str) -> tuple[Ranks, Ranks]:
        """A range takes the levels whose means it holds, or else the one that it lies in."""
        low, high = read_bounds(y, name)
        centres = np.where(self.high == np.inf, np.nextafter(self.mean, np.inf), self.mean)
        first, after = (np.searchsorted(centres, end, "right") for end in (low, high))
        own = np.searchsorted(self.high[:-1], high)
        lowest, highest = np.where(first < after, [first, after - 1], own).astype(np.int32)
        return lowest, highest


class Binning(NamedTuple):
    """How finely to cut."""

    most: int

    def fit(self, y: ArrayLike, sample_weight: ArrayLike | None) -> Bins:
        """The levels for these training labels."""
        if not (isinstance(self.most, numbers.Integral) and 2 <= self.most <= MAX_LEVELS):
            raise ValueError(
                f"n_levels={self.most!r} is not valid: give a whole number from 2 to {MAX_LEVELS}."
            )
        low, high = read_bounds(y, "y")
        if len(low) == 0:
            raise ValueError("y has no rows: training needs at least one.")
        weight = as_weight(sample_weight, "sample_weight", len(low))
        if weight is not None:
            kept = weight > 0
            low, high, weight = low[kept], high[kept], weight[kept] / np.float64(weight.max())
        most = min(self.most, max(len(low) // _FEWEST_ROWS, _ALWAYS))
        low, high, mass = _points(low, high, weight)
        if len(mass) == 1:
            return Bins(*[low.repeat(2)] * 3)
        centre = np.where(np.isinf(low), high, np.where(np.isinf(high), low, low / 2 + high / 2))
        starts = _starts(mass, np.isinf(low) | np.isinf(high), most)
        sizes = np.diff(starts, append=len(mass))
        share = mass / np.add.reduceat(mass, starts).repeat(sizes)
        low, high = low[starts], high[starts + sizes - 1]
        return Bins(low, np.add.reduceat(share * centre, starts).clip(low, high), high)


def _points(low: Floats, high: Floats, weight: Array | None) -> tuple[Floats, Floats, Floats]:
    """Where the likelihood puts mass, and about how much.

    That is on exact values, and on the stretches from a lower end to the very next upper end.
    """
    if np.array_equal(low, high):
        values, place = np.unique(low, return_inverse=True)
        return values, values, np.bincount(place, weight).astype(np.float64)
    grid, place = np.unique(np.r_[low, high], return_inverse=True)
    # Each value has an even position, and the gap after it an odd one.
    start, end = 2 * place[: len(low)] + (low < high), 2 * place[len(low) :]
    starts, ends = np.unique(start), np.unique(end)
    starts, nearest = np.unique(starts[np.searchsorted(starts, ends, "right") - 1], True)
    ends = ends[nearest]
    if len(ends) == 1:
        raise ValueError(
            "All ranges in y overlap, so there is nothing to order: give two that do not."
        )
    first, last = np.searchsorted(starts, start), np.searchsorted(ends, end, "right") - 1
    return (
        grid[starts // 2],
        grid[ends // 2],
        estimate_mass(first, last, weight, len(ends)).clip(1e-100),
    )


def _starts(mass: Floats, is_open: Array, most: int) -> Array:
    """Where each level starts among the sorted points. A heavy or open one stands alone."""
    if len(mass) <= most:
        return np.arange(len(mass))
    below = mass.cumsum() / mass.sum()
    count = most
    while True:
        heavy = np.flatnonzero(is_open | (mass >= mass.sum() / count))
        ends = np.searchsorted(below, _grid(count) * (1 - 1e-12))
        starts = np.unique(np.r_[0, ends + 1, heavy, heavy + 1])
        starts = starts[starts < len(mass)]
        if len(starts) <= most or count == 2:
            return np.r_[0, starts[1 - most :]] if len(starts) > most else starts
        count = max(count - (len(starts) - most + 1) // 2, 2)


def _grid(count: int) -> Floats:
    """The quantiles to cut at: five times as close at the ends, where the values lie far apart."""
    even = np.arange(1, count) / count
    return np.asarray(0.2 * even + 0.8 * np.sin(even * np.pi / 2) ** 2)
