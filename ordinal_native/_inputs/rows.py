"""Checked rows: their features, ranks and weights."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Floats, Ranks
from .levels import Levels
from .ranges import estimate_mass
from .tables import Encoded, Matrix, to_matrix


class LevelTotals(NamedTuple):
    """The total weight of each level, and the number of rows that have any weight."""

    totals: Floats
    rows: int
    # With ranges, the totals are estimates, and these are known:
    exact: Floats | None = None  # the weight of the rows that name each level alone
    reach: tuple[int, int] | None = None  # the least upper end, and the greatest lower end

    @classmethod
    def of(cls, rank: Ranks, weight: Array | None, classes: int, top: Ranks | None = None) -> Self:
        """Count these rows, which reach from `rank` to `top` if they are ranges."""
        rows = len(rank) if weight is None else int(np.count_nonzero(weight))
        if top is None:
            return cls(np.bincount(rank, weight, classes).astype(np.float64), rows)
        weight = np.ones(len(rank)) if weight is None else weight
        exact = np.bincount(rank, weight * (rank == top), classes).astype(np.float64)
        reach = int(top[weight > 0].min()), int(rank[weight > 0].max())
        return cls(estimate_mass(rank, top, weight, classes), rows, exact, reach)

    @property
    def half_a_row(self) -> float:
        """The weight given to a level without rows, whose probability would otherwise be 0."""
        return 0.5 * float(self.totals.sum()) / self.rows

    def check(self, levels: Levels) -> Self:
        """Refuse labels that leave nothing to order."""
        if self.reach is not None and self.reach[0] >= self.reach[1]:
            raise ValueError(
                f"Every range in y holds {levels.values.tolist()[self.reach[1]]!r}, which leaves "
                "nothing to order: training needs two ranges that do not overlap."
            )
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
    top: Ranks | None = None  # where labels are ranges, their highest ranks; `rank` is the lowest

    def weighted(self, weight: Array | None) -> "Rows":
        """Drop rows without weight, and scale the rest to mean 1, as LightGBM's limits assume."""
        if weight is None:
            return self
        rows, weight = self, weight.astype(np.float64) / weight.max()
        if not weight.all():
            rows, weight = rows.take(weight > 0), weight[weight > 0]
        return replace(rows, weight=None if weight.min() == 1 else weight / weight.mean())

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
        top = None if self.top is None else self.top[chosen]
        return Rows(self.source, self.rank[chosen], weight, index, offset, top)

    def sample(self, most: int) -> "Rows":
        """At most so many rows, drawn at random but always alike."""
        if len(self) <= most:
            return self
        chosen = np.zeros(len(self), bool)
        chosen[np.random.default_rng(0).choice(len(self), most, replace=False)] = True
        return self.take(chosen)

    def census(self, classes: int) -> LevelTotals:
        """The counts of these rows."""
        return LevelTotals.of(self.rank, self.weight, classes, self.top)
