"""Binning of a numeric outcome into ordered levels, each a run of neighbouring values."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, Ranks, Record, frozen
from .arrays import as_numbers, as_vector, as_weight, check_finite, check_length
from .cells import read_cell
from .labels import MAX_LEVELS
from .levels import Levels
from .mistakes import refuse_row_of_totals
from .ranges import Ranges, estimate_mass, open_ends, refuse_reversed
from .resolution import Resolution, epsilon_of
from .sizes import RelativeTo

_MIN_ROWS_PER_LEVEL = 4  # on average; smaller levels would only add thresholds to learn
_LEVELS_ALWAYS_ALLOWED = 16  # however few the rows


def read_numbers(y: ArrayLike, name: str) -> Floats:
    """Convert a numeric outcome to a float64 vector, and refuse NaN and infinity."""
    cells = as_vector(y, name)
    if cells.dtype.kind in "OU":  # any cell that is no number stays, for the error to show
        read = ((cell, *read_cell(cell)) for cell in cells.tolist())
        cells = np.fromiter((x if kind == "number" else cell for cell, kind, x in read), object)
    values: Floats = as_numbers(cells, name)
    check_finite(values, name)
    return values


def read_bounds(y: ArrayLike, name: str) -> tuple[Floats, Floats]:
    """Return each row's bounds, with ``low < y <= high``, or both equal to an exact value."""
    if not isinstance(y, Ranges):
        values = read_numbers(y, name)
        return values, values
    open_below, open_above = open_ends(y, name)
    # 0 stands in for the open ends while the others are checked.
    low = np.where(open_below, -np.inf, read_numbers(np.where(open_below, 0, y.lowest), name))
    high = np.where(open_above, np.inf, read_numbers(np.where(open_above, 0, y.highest), name))
    refuse_reversed(y, low > high, name)
    return low, high


def over_sizes(y: ArrayLike, sizes: Floats, relative_to: RelativeTo, name: str) -> ArrayLike:
    """Return a numeric outcome, or its `Ranges`, over each row's size."""
    low, high = read_bounds(y, name)
    check_length(low, name, len(sizes), "X")
    ends = relative_to.ratios(low, sizes), relative_to.ratios(high, sizes)
    for end, ratio in zip((low, high), ends, strict=True):
        check_finite(np.where(np.isinf(end), 0, ratio), f"{name} over relative_to")
    return Ranges(*ends) if isinstance(y, Ranges) else ends[0]


class Bins(Levels):
    """The levels 0..K-1, each with the lowest, mean and highest of its training values.

    With range labels, the first or last level can be unbounded. Its mean is then its finite bound.
    With `relative_to`, all these values are ratios, as `over_sizes` gives them.
    """

    def __init__(
        self,
        low: ArrayLike,
        mean: ArrayLike,
        high: ArrayLike,
        resolution: Sequence[Any] = (),
        relative_to: Sequence[Any] | None = None,
    ) -> None:
        self.relative_to = None if relative_to is None else RelativeTo(*relative_to)
        self.resolution = Resolution(*resolution)
        self.low, self.mean, self.high = (
            frozen(np.array(values, np.float64)) for values in (low, mean, high)
        )
        super().__init__(range(len(self.low)))

    def record(self) -> Record:
        """Return the bins as a record for a model file. ``Bins(**record)`` is the inverse."""
        ends = {"low": self.low.tolist(), "mean": self.mean.tolist(), "high": self.high.tolist()}
        relative_to = None if self.relative_to is None else list(self.relative_to)
        return {**ends, "resolution": list(self.resolution), "relative_to": relative_to}

    @property
    def is_unbounded(self) -> bool:
        """Whether the first or the last level has no outer bound."""
        return bool(self.low[0] == -np.inf or self.high[-1] == np.inf)

    def any_unbounded(self, values: Floats) -> bool:
        """Tell whether any finite value lies past the finite bound of an unbounded level."""
        slack = self.resolution.slack(values)
        is_below = (self.low[0] == -np.inf) & (values + slack < self.high[0])
        is_above = (self.high[-1] == np.inf) & (values - slack > self.low[-1])
        return bool(((is_below | is_above) & np.isfinite(values)).any())

    @property
    def is_constant(self) -> bool:
        """Whether training saw only one value, which then fills both of a model's two levels."""
        return bool(self.low[0] == self.high[-1])

    def ranks(self, y: ArrayLike, name: str = "y") -> Ranks:
        """Return each value's rank: the first level whose `high` reaches it, or else the last."""
        return self._ranks_of_values(read_numbers(y, name))

    def _ranks_of_values(self, values: Floats) -> Ranks:
        least_meant = values - self.resolution.slack(values)
        return np.searchsorted(self.high[:-1], least_meant).astype(np.int32)

    def _ends(self, y: Ranges, name: str) -> tuple[Ranks, Ranks]:
        """Return the lowest and highest rank of each range label.

        A range covers the levels whose means it contains. If it contains no mean, it gets the
        level of its upper end.
        """
        low, high = read_bounds(y, name)
        # A level that is open above has its lower bound as its mean, but lies beyond that bound.
        centres = np.where(self.high == np.inf, np.nextafter(self.mean, np.inf), self.mean)
        first = np.searchsorted(centres, low, "right")
        last = np.searchsorted(centres, high, "right") - 1
        ends = np.where(first <= last, [first, last], self._ranks_of_values(high)).astype(np.int32)
        return ends[0], ends[1]


class Binning(NamedTuple):
    """The rule that cuts a numeric outcome into at most `most` levels."""

    most: int
    relative_to: object = None  # as the user gave it

    def fit(
        self,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        sizes: Floats | None = None,
        relative_to: RelativeTo | None = None,
    ) -> Bins:
        """Cut the training labels into levels at their weighted quantiles.

        With `sizes`, y holds ratios, and a row counts in its level's mean by its size.
        """
        if not (isinstance(self.most, numbers.Integral) and 2 <= self.most <= MAX_LEVELS):
            raise ValueError(
                f"n_levels={self.most!r} is not valid: give a whole number from 2 to {MAX_LEVELS}."
            )
        low, high = read_bounds(y, "y")
        if len(low) == 0:
            raise ValueError("y has no rows: training needs at least one.")
        weight = as_weight(sample_weight, "sample_weight", len(low))
        if not isinstance(y, Ranges):
            refuse_row_of_totals(low if sizes is None else low * sizes, weight, "y")
        if weight is not None:
            kept = weight > 0
            low, high, weight = low[kept], high[kept], weight[kept] / np.float64(weight.max())
            sizes = None if sizes is None else sizes[kept]
        mass_in_means = None
        if sizes is not None and relative_to is not None:
            largest = float(sizes.max())
            typical = largest * float(np.average(sizes / largest, weights=weight))
            relative_to = relative_to._replace(typical=typical)
            mass_in_means = _support(low, high, _times_size(weight, sizes))[2]
        max_levels = min(self.most, max(len(low) // _MIN_ROWS_PER_LEVEL, _LEVELS_ALWAYS_ALLOWED))
        low, high, mass = _support(low, high, weight)
        epsilon = epsilon_of(y)
        if len(mass) == 1:
            constant = low.repeat(2)  # a model needs two levels
            return Bins(constant, constant, constant, Resolution.of(low, epsilon), relative_to)
        centre = np.where(np.isinf(low), high, np.where(np.isinf(high), low, low / 2 + high / 2))
        starts = _level_starts(mass, np.isinf(low) | np.isinf(high), max_levels)
        counts = np.diff(starts, append=len(mass))
        mass = mass if mass_in_means is None else mass_in_means
        share_of_level = mass / np.add.reduceat(mass, starts).repeat(counts)
        level_low, level_high = low[starts], high[starts + counts - 1]
        level_mean = np.add.reduceat(share_of_level * centre, starts).clip(level_low, level_high)
        # One bracket, unlike an open end, shows that the outcome takes values off any grid.
        has_brackets = ((low < high) & np.isfinite(low) & np.isfinite(high)).any()
        exact = low[:0] if has_brackets else low[low == high]
        resolution = Resolution.of(exact, epsilon)
        if resolution.step:
            level_low = _closing_gaps(level_low, level_high, resolution)
        return Bins(level_low, level_mean, level_high, resolution, relative_to)


def _times_size(weight: Array | None, sizes: Floats) -> Floats:
    """Return each row's weight times its size, on a scale that keeps both finite and positive."""
    return np.asarray(sizes / sizes.max() * (1 if weight is None else weight)).clip(1e-300)


def _closing_gaps(low: Floats, high: Floats, resolution: Resolution) -> Floats:
    """Return lower ends that take in the grid's points between levels, which no row happened on.

    A level of one value stays so. A gap that is wider than its two levels is real, and stays too.
    """
    widths = np.nan_to_num(np.rint((high - low) / resolution.step), posinf=0)
    missed = np.rint((low[1:] - high[:-1]) / resolution.step) - 1
    is_closed = (widths[1:] > 0) & (missed > 0) & (missed <= widths[1:] + widths[:-1])
    return np.append(low[0], np.where(is_closed, resolution.moved(low[1:], -missed), low[1:]))


def _support(low: Floats, high: Floats, weight: Array | None) -> tuple[Floats, Floats, Floats]:
    """Return the lower end, upper end and estimated mass of each support interval, in order.

    The nonparametric likelihood puts mass only on exact values, and on the intervals from one
    label's lower end to an upper end with no other end in between (Turnbull's intervals).
    """
    if np.array_equal(low, high):
        values, value_index = np.unique(low, return_inverse=True)
        return values, values, np.bincount(value_index, weight).astype(np.float64)
    values, value_index = np.unique(np.r_[low, high], return_inverse=True)
    low_index, high_index = np.split(value_index, 2)
    # Value i has position 2i, and the gap after it 2i + 1. A range excludes its lower end, so it
    # starts in that gap.
    row_start = np.where(low < high, 2 * low_index + 1, 2 * low_index)
    row_end = 2 * high_index
    starts, ends = np.unique(row_start), np.unique(row_end)
    # Pair each end with the last start up to it, and keep the first end of each such start.
    start_of_end = starts[np.searchsorted(starts, ends, "right") - 1]
    starts, first_end = np.unique(start_of_end, return_index=True)
    ends = ends[first_end]
    if len(ends) == 1:
        raise ValueError(
            "All ranges in y overlap, so there is nothing to order: give two that do not."
        )
    first_interval = np.searchsorted(starts, row_start)
    last_interval = np.searchsorted(ends, row_end, "right") - 1
    mass = estimate_mass(first_interval, last_interval, weight, len(ends)).clip(1e-100)
    return values[starts // 2], values[ends // 2], mass


def _level_starts(mass: Floats, is_open: Array, max_levels: int) -> Array:
    """Return the index of each level's first support interval.

    An interval that is unbounded, or as heavy as an average level, gets a level of its own. If
    that makes too many levels, fewer quantiles are tried.
    """
    if len(mass) <= max_levels:
        return np.arange(len(mass))
    cumulative_share = mass.cumsum() / mass.sum()
    level_count = max_levels
    while True:
        alone = np.flatnonzero(is_open | (mass >= mass.sum() / level_count))
        # The factor lets a share that falls short of a quantile only by rounding reach it.
        ends = np.searchsorted(cumulative_share, _cut_quantiles(level_count) * (1 - 1e-12))
        starts = np.unique(np.r_[0, ends + 1, alone, alone + 1])
        starts = starts[starts < len(mass)]
        excess = len(starts) - max_levels
        if excess <= 0:
            return starts
        if level_count == 2:  # no quantile is left to drop, so merge the lowest levels
            return np.concatenate([[0], starts[excess + 1 :]])
        level_count = max(level_count - (excess + 1) // 2, 2)


def _cut_quantiles(level_count: int) -> Floats:
    """Return the quantiles to cut at: five times as dense in the tails, where values are sparse."""
    even = np.arange(1, level_count) / level_count
    return np.asarray(0.2 * even + 0.8 * np.sin(even * np.pi / 2) ** 2)
