"""The levels of a numeric outcome, each a run of neighbouring values."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, Ranks, Record, frozen
from .numeric_labels import NumericLabels, Resolution, epsilon_of
from .sizes import RelativeTo
from .target import Target


class Bins:
    """For each of the levels 0..K-1, the lowest, mean and highest of its training values.

    With range labels, the first or last level can be open. Its mean is then its finite bound. With
    `relative_to`, all these values are ratios, and the methods need each row's size.
    """

    def __init__(
        self,
        low: ArrayLike,
        mean: ArrayLike,
        high: ArrayLike,
        resolution: Sequence[Any] = (),
        relative_to: Sequence[Any] | None = None,
        cuts: Sequence[int] = (),
    ) -> None:
        self.low, self.mean, self.high = (
            frozen(np.array(values, np.float64)) for values in (low, mean, high)
        )
        self.resolution = Resolution(*resolution)
        self.relative_to = None if relative_to is None else RelativeTo.from_record(relative_to)
        self.cuts = cuts  # the first rank of each segment but the first; only training has them
        # Past these values, censored rows tell nothing. They are infinite at an end that is closed.
        self.limits = (
            float(self.high[0] if self.low[0] == -np.inf else -np.inf),
            float(self.low[-1] if self.high[-1] == np.inf else np.inf),
        )
        self.is_open = self.limits != (-np.inf, np.inf)

    def __len__(self) -> int:
        return len(self.low)

    def record(self) -> Record:
        """Return the bins as a record for a model file. ``Bins(**record)`` is the inverse."""
        ends = {"low": self.low.tolist(), "mean": self.mean.tolist(), "high": self.high.tolist()}
        relative_to = None if self.relative_to is None else self.relative_to.record()
        return {**ends, "resolution": list(self.resolution), "relative_to": relative_to}

    @property
    def is_constant(self) -> bool:
        """Whether training saw only one value, which then fills both of a model's two levels."""
        return bool(self.low[0] == self.high[-1])

    def widened(
        self, values: Floats, sizes: Array | None, epsilon: float, side: Literal[-1, 1]
    ) -> Floats:
        """Return the least (side -1) or the greatest (1) of the levels' values that each may mean.

        The values are in the units of y, and came in a type with that `epsilon`.
        """
        if self.relative_to is not None and sizes is not None:
            values = self.relative_to.widened(values, sizes, epsilon, side)
        return values + side * self.resolution.slack(values, epsilon)

    def past_limits(
        self, values: Floats, sizes: Array | None, epsilon: float
    ) -> tuple[Array, Array]:
        """Return masks of the values that lie below the lower limit, and above the upper one."""
        return (
            self.widened(values, sizes, epsilon, 1) < self.limits[0],
            self.widened(values, sizes, epsilon, -1) > self.limits[1],
        )

    def in_own_units(self, labels: NumericLabels, sizes: Array | None) -> NumericLabels:
        """Convert labels from the units of y to those of the levels."""
        if self.relative_to is None or sizes is None:
            return labels
        return self.relative_to.of_labels(labels, sizes)

    def target(self, labels: NumericLabels, sizes: Array | None) -> Target:
        """Return the lowest and highest rank of each label.

        A range covers the levels whose means it contains. If it contains no mean, it gets the
        level of its upper end.
        """
        epsilon = labels.epsilon
        if self.relative_to is not None and sizes is not None and self.relative_to.divides_all:
            epsilon += epsilon_of(sizes)
        labels = self.in_own_units(labels, sizes)
        rank = self._ranks(labels.high, epsilon)
        if labels.are_exact:
            return Target.exact(len(self), rank)
        # A level that is open above has its lower bound as its mean, but lies beyond that bound.
        centres = np.where(self.high == np.inf, np.nextafter(self.mean, np.inf), self.mean)
        first = np.searchsorted(centres, labels.low, "right")
        last = np.searchsorted(centres, labels.high, "right") - 1
        lowest, highest = np.where(first <= last, [first, last], rank).astype(np.int32)
        return Target(len(self), lowest, lowest if np.array_equal(lowest, highest) else highest)

    def _ranks(self, values: Floats, epsilon: float) -> Ranks:
        """Return each value's rank: the first level whose `high` reaches it, or else the last."""
        least_meant = values - self.resolution.slack(values, epsilon)
        return np.searchsorted(self.high[:-1], least_meant).astype(np.int32)
