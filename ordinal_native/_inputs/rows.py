"""Checked rows: their features, ranks and weights."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .arrays import Array, Floats, Ranks
from .levels import Levels
from .tables import Encoded, Matrix, to_matrix


class Census(NamedTuple):
    """The total weight of each level, and the number of rows that have any weight."""

    totals: Floats
    rows: int

    @classmethod
    def of(cls, rank: Ranks, weight: Array | None, classes: int) -> Self:
        """Count these rows."""
        rows = len(rank) if weight is None else int(np.count_nonzero(weight))
        return cls(np.bincount(rank, weight, classes).astype(np.float64), rows)

    @property
    def half_a_row(self) -> float:
        """The weight given to a level without rows, whose probability would otherwise be 0."""
        return 0.5 * float(self.totals.sum()) / self.rows

    def check(self, levels: Levels) -> Self:
        """Refuse labels that leave nothing to order."""
        present = levels.values[self.totals > 0].tolist()
        if len(present) < 2:
            held = f"only one class, {present[0]!r}" if present else "no rows"
            raise ValueError(f"y has {held}: training needs weight on at least two levels.")
        return self


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that all have a positive weight. Subsets share their features until `matrix`."""

    source: Encoded
    rank: Ranks
    weight: Floats | None = None
    index: Array | None = None  # their places in `source`; None for all
    offset: Floats | None = None  # to add to the score

    @classmethod
    def of(
        cls, source: Encoded, rank: Ranks, weight: Array | None, offset: Floats | None = None
    ) -> "Rows":
        """Drop rows without weight, and scale the rest to mean 1, as LightGBM's limits assume."""
        rows = cls(source, rank, offset=offset)
        if weight is None:
            return rows
        weight = weight.astype(np.float64) / weight.max()
        if not weight.all():
            rows, weight = rows.take(weight > 0), weight[weight > 0]
        scaled = None if weight.min() == 1 else weight / weight.mean()
        return cls(source, rows.rank, scaled, rows.index, rows.offset)

    def __len__(self) -> int:
        return len(self.rank)

    def matrix(self) -> Matrix:
        """The features as floats."""
        return to_matrix(self.source, self.index)

    def take(self, chosen: Array) -> "Rows":
        """The rows of a mask."""
        weight = None if self.weight is None else self.weight[chosen]
        index = np.flatnonzero(chosen) if self.index is None else self.index[chosen]
        offset = None if self.offset is None else self.offset[chosen]
        return Rows(self.source, self.rank[chosen], weight, index, offset)

    def sample(self, most: int) -> "Rows":
        """At most so many rows, drawn at random but always alike."""
        if len(self) <= most:
            return self
        chosen = np.zeros(len(self), bool)
        chosen[np.random.default_rng(0).choice(len(self), most, replace=False)] = True
        return self.take(chosen)

    def census(self, classes: int) -> Census:
        """The counts of these rows."""
        return Census.of(self.rank, self.weight, classes)
