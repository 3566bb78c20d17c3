"""The distribution of a numeric outcome in the training rows, whatever their features."""

from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Floats
from .._common.communicator import ONE_MACHINE, Communicator
from .numeric_labels import NumericLabels
from .ranges import estimate_mass

# On a cluster: several values for the lightest of 1,000 levels, and each worker's far tails whole.
_SAMPLED_VALUES, _OUTER_VALUES = 20_000, 100
# So few exact rows at an end, or so small a fraction of its mass, do not show that y stops there.
_FEW_AT_AN_END, _LEAST_SEEN = 3, 0.1


class Support(NamedTuple):
    """The values and intervals on which the labels' nonparametric likelihood puts mass, in order.

    Those are the exact values, and the intervals from one label's lower end to an upper end with
    no other end in between (Turnbull's intervals).
    """

    low: Floats
    high: Floats
    mass: Floats  # an estimate, which sums to 1
    own_mass: Floats  # of the rows whose labels are that value or interval, or hardly more
    rows: int
    epsilon: float

    @classmethod
    def of(
        cls,
        labels: NumericLabels,
        weight: Array | None,
        communicator: Communicator = ONE_MACHINE,
        may_overlap: bool = False,
    ) -> Self:
        """Estimate the distribution from labels with positive weights."""
        weight = np.ones(len(labels.low)) if weight is None else weight
        count, total = communicator.total([len(weight), weight.sum()])
        rows, weight = int(count), weight / total
        if labels.are_exact:
            values = labels.low
            if communicator.size > 1:
                values, weight = _condensed(values, weight, rows, communicator)
            values, value_index = np.unique(values, return_inverse=True)
            mass = np.bincount(value_index, weight).clip(1e-300)
            return cls(values, values, mass, mass, rows, labels.epsilon)
        low, high, first, last = _intervals(labels)
        if len(low) == 1 and not may_overlap:
            raise ValueError(
                "All ranges in y overlap, so there is nothing to order: give two that do not."
            )
        mass = estimate_mass(first, last, weight, len(low)).clip(1e-100)
        is_open = np.isinf(labels.low) | np.isinf(labels.high)
        is_alone = (first == last) & (is_open == (np.isinf(low) | np.isinf(high))[first])
        own_mass = np.bincount(first, weight * is_alone, len(low)).astype(np.float64)
        # Open ranges must put their mass somewhere. If the most extreme label is exact, all of it
        # lands there, though it may lie anywhere beyond. Only many such rows show a true end.
        for end, side, outer, inner, own_outer, own_inner in (
            (0, -1, low, high, labels.low, labels.high),
            (len(low) - 1, 1, high, low, labels.high, labels.low),
        ):
            is_beyond = own_outer == side * np.inf
            if not (is_beyond.any() and mass[end] > 2 * own_mass[end]):
                continue
            starts_here = is_beyond & (first == last)
            is_few = np.count_nonzero(is_alone & (first == end)) <= _FEW_AT_AN_END
            if not is_few and weight[starts_here].sum() > own_mass[end]:  # ties with a limit
                outer[end], inner[end] = side * np.inf, side * (side * own_inner[starts_here]).max()
            elif is_few or own_mass[end] < _LEAST_SEEN * mass[end]:
                outer[end] = side * np.inf
        return cls(low, high, mass, own_mass, rows, labels.epsilon)

    @property
    def centres(self) -> Floats:
        """The middle of each interval, or the finite bound of an open one."""
        low, high = self.low, self.high
        return np.where(np.isinf(low), high, np.where(np.isinf(high), low, low / 2 + high / 2))

    @property
    def exact_values(self) -> Floats:
        """The values in which to look for a grid.

        There are none beside a bracket, which unlike an open end shows values off any grid.
        """
        is_exact = self.low == self.high
        is_bracket = ~is_exact & np.isfinite(self.low) & np.isfinite(self.high)
        return np.asarray(self.low[is_exact & ~is_bracket.any()])


def _condensed(
    values: Floats, weight: Array, rows: int, communicator: Communicator
) -> tuple[Floats, Floats]:
    """Return a bounded number of weighted values that stand for those of all workers.

    Some values are sampled, and keep their own weight. All those between two of them are replaced
    by their least and their greatest, with weights that keep their mean.
    """
    ordered, step = np.sort(values), rows // _SAMPLED_VALUES + 1
    own = np.r_[ordered[:_OUTER_VALUES], ordered[::step], ordered[-_OUTER_VALUES:]]
    sampled = np.unique(communicator.joined(own))
    # Sampled value i has cell 2i + 1, and the values just below it have cell 2i.
    cell = np.searchsorted(sampled, values) + np.searchsorted(sampled, values, "right")
    ends = np.full((2, 2 * len(sampled) + 1), np.inf)
    for side, sign in zip(ends, (1, -1), strict=True):
        np.minimum.at(side, cell, sign * values)
    low, high = communicator.joined(ends[None]).min(axis=0) * [[1], [-1]]
    width = high[cell] / 2 - low[cell] / 2
    toward_high = np.divide(values / 2 - low[cell] / 2, width, out=0 * values, where=width > 0)
    fractions = [
        np.bincount(cell, weight * part, len(low)) for part in (1 - toward_high, toward_high)
    ]
    is_used = np.tile(low <= high, 2)
    return np.r_[low, high][is_used], communicator.total(fractions).ravel()[is_used]


def _intervals(labels: NumericLabels) -> tuple[Floats, Floats, Array, Array]:
    """Return the two ends of each interval, and the first and last interval in each label."""
    values, value_index = np.unique(np.r_[labels.low, labels.high], return_inverse=True)
    low_index, high_index = np.split(value_index, 2)
    # Value i has position 2i, and the gap after it 2i + 1. A range excludes its lower end, so it
    # starts in that gap.
    row_start = np.where(labels.low < labels.high, 2 * low_index + 1, 2 * low_index)
    row_end = 2 * high_index
    starts, ends = np.unique(row_start), np.unique(row_end)
    # Pair each end with the last start up to it, and keep the first end of each such start.
    start_of_end = starts[np.searchsorted(starts, ends, "right") - 1]
    starts, first_end = np.unique(start_of_end, return_index=True)
    ends = ends[first_end]
    first, last = np.searchsorted(starts, row_start), np.searchsorted(ends, row_end, "right") - 1
    return values[starts // 2], values[ends // 2], first, last
