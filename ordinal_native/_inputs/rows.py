"""Checked rows: their features and their `Target`."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .._common.array_types import Array
from .tables import Encoded, Matrix, to_matrix
from .target import Target


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of an encoded table. Subsets share that table until `matrix` copies their part."""

    source: Encoded
    target: Target
    index: Array | None = None  # the rows' sorted positions in `source`; None for all of it
    # What has been computed from `source` alone, by name. All subsets share this dict.
    of_source: dict[str, Array] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.target)

    def matrix(self) -> Matrix:
        """Return the rows' features as floats."""
        return to_matrix(self.source, self.index)

    def select(self, by_source_row: Array) -> Array:
        """Pick these rows' values from an array that has one for each row of `source`."""
        return by_source_row if self.index is None else by_source_row[self.index]

    def positions_of(self, part: "Rows") -> Array | None:
        """Return where the rows of `part` stand among these, or None unless all of them do."""
        if part.source is not self.source:
            return None
        wanted = np.arange(len(part)) if part.index is None else part.index
        if self.index is None:
            return wanted
        positions = np.searchsorted(self.index[:-1], wanted)
        return positions if np.array_equal(self.index[positions], wanted) else None

    def take(self, chosen: Array) -> Self:
        """Return the rows that a mask or some positions select."""
        positions = np.arange(len(self)) if self.index is None else self.index
        return replace(self, target=self.target.take(chosen), index=positions[chosen])

    def sample(self, most: int) -> Self:
        """Return all rows, or a fixed random sample of `most` of them."""
        return self if len(self) <= most else self.take(sample_positions(len(self), most))

    def weighted(self, weight: Array | None) -> Self:
        """Drop rows without weight, and scale the rest to mean 1, as LightGBM's limits assume."""
        if weight is None:
            return self
        rows, weight = self, weight.astype(np.float64) / weight.max()
        if not weight.all():
            rows, weight = rows.take(weight > 0), weight[weight > 0]
        scaled = None if weight.min() == 1 else weight / weight.mean()
        return replace(rows, target=replace(rows.target, weight=scaled))

    def times_weight(self, factor: Array) -> Self:
        """Multiply each row's weight by its factor."""
        if (factor == 1).all():
            return self
        return replace(
            self, target=replace(self.target, weight=self.target.weight_or_ones * factor)
        )

    def within(self, span: range) -> Self:
        """Return the rows whose labels lie in a span of ranks, with its levels numbered from 0."""
        target = self.target
        inside = self.take((target.lowest >= span.start) & (target.highest < span.stop))
        new_ranks = (np.arange(target.level_count) - span.start).clip(0, len(span) - 1)
        return replace(inside, target=inside.target.coarsened(new_ranks))

    def in_two_levels(self, cut: int) -> Self:
        """Return the rows with rank 0 for the ranks below `cut`, and rank 1 for the others."""
        return replace(
            self, target=self.target.coarsened(np.arange(self.target.level_count) >= cut)
        )


def sample_positions(total: int, most: int) -> Array:
    """Return the positions of all rows, or of `most` drawn at random, the same at every call."""
    if total <= most:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, most, replace=False))
