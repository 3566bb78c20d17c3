"""All that is known of the outcomes of some rows, and the weights of their levels."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, Ranks
from .._common.options import check_pairs, those_given
from .levels import Levels
from .numeric_labels import NumericLabels
from .ranges import Ranges, estimate_mass, open_ends, refuse_reversed

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None


class Frequencies(NamedTuple):
    """How much weight each level has in a `Target`."""

    totals: Floats  # an estimate, where labels are ranges
    rows: int  # that have any weight
    # Only where labels are ranges:
    exact: Floats | None = None  # for each level, the weight of the rows that name it alone
    inner_ends: tuple[int, int] | None = None  # the least highest and the greatest lowest rank

    @property
    def half_a_row(self) -> float:
        """The weight given to a level without rows, whose probability would otherwise be 0."""
        return 0.5 * float(self.totals.sum()) / self.rows

    def check(self, levels: Levels) -> Self:
        """Refuse labels that leave nothing to order."""
        if self.inner_ends is not None and self.inner_ends[0] >= self.inner_ends[1]:
            common = levels.values.tolist()[self.inner_ends[1]]
            raise ValueError(
                f"Every range in y holds {common!r}, which leaves "
                "nothing to order: training needs two ranges that do not overlap."
            )
        present = levels.values[self.totals > 0].tolist()
        if len(present) < 2:
            held = f"only one class, {present[0]!r}" if present else "no rows"
            raise ValueError(f"y has {held}: training needs weight on at least two levels.")
        return self


@dataclass(frozen=True, eq=False)
class Target:
    """Each row's range of ranks, and its weight, offset and group where it has them.

    An exact label is a range of one level. If all labels were given as exact, `highest` is the
    same array as `lowest`.
    """

    level_count: int
    lowest: Ranks
    highest: Ranks
    weight: Array | None = None
    offset: Floats | None = None  # added to the row's score
    # Whose thresholds the row has: 0 for the shared ones, and 1 to `group_count` for a group's.
    group: Ranks | None = None
    group_count: int = 0
    numbers: NumericLabels | None = None  # while a regressor has yet to choose their levels

    @classmethod
    def exact(
        cls,
        level_count: int,
        rank: Ranks,
        weight: Array | None = None,
        offset: Floats | None = None,
    ) -> Self:
        """Make the target of rows that each have one rank."""
        return cls(level_count, rank, rank, weight, offset)

    @classmethod
    def read(cls, levels: Levels, y: ArrayLike, name: str = "y") -> Self:
        """Look up a user's labels or `Ranges` among the levels. Errors call them `name`."""
        if not isinstance(y, Ranges):
            return cls.exact(len(levels), levels.ranks(y, name))

        def end_ranks(ends: Array, is_open: Array, rank_if_open: int) -> Ranks:
            if is_open.any():
                ends = np.where(is_open, levels.values[[rank_if_open]], ends)
            return levels.ranks(ends, name)

        open_below, open_above = open_ends(y, name)
        lowest = end_ranks(y.lowest, open_below, 0)
        highest = end_ranks(y.highest, open_above, len(levels) - 1)
        refuse_reversed(y, lowest > highest, name)
        return cls(len(levels), lowest, lowest if np.array_equal(lowest, highest) else highest)

    def __len__(self) -> int:
        return len(self.lowest)

    @property
    def has_ranges(self) -> bool:
        """Whether a label may span several levels."""
        return self.highest is not self.lowest

    @property
    def weight_or_ones(self) -> Array:
        """Each row's weight, also where none were given."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def take(self, rows: Array | slice) -> Self:
        """Return the target of the rows that a mask, some positions or a slice select."""
        lowest = self.lowest[rows]
        return replace(
            self,
            lowest=lowest,
            highest=self.highest[rows] if self.has_ranges else lowest,
            weight=None if self.weight is None else self.weight[rows],
            offset=None if self.offset is None else self.offset[rows],
            group=None if self.group is None else self.group[rows],
            numbers=None if self.numbers is None else self.numbers.take(rows),
        )

    def coarsened(self, new_ranks: Array) -> Self:
        """Return this target in fewer levels, where rank k becomes ``new_ranks[k]``.

        The new ranks start at 0 and never fall, so a range stays a range.
        """
        table = new_ranks.astype(np.int32)
        lowest = table[self.lowest]
        highest = table[self.highest] if self.has_ranges else lowest
        return replace(self, level_count=int(table[-1]) + 1, lowest=lowest, highest=highest)

    def frequencies(self) -> Frequencies:
        """Add up the weight of each level."""
        count, weight = self.level_count, self.weight
        rows = len(self) if weight is None else int(np.count_nonzero(weight))
        if not self.has_ranges:
            return Frequencies(np.bincount(self.lowest, weight, count).astype(np.float64), rows)
        weight = self.weight_or_ones
        exact = np.bincount(self.lowest, weight * (self.lowest == self.highest), count)
        inner_ends = int(self.highest[weight > 0].min()), int(self.lowest[weight > 0].max())
        totals = estimate_mass(self.lowest, self.highest, weight, count)
        return Frequencies(totals, rows, exact.astype(np.float64), inner_ends)

    def probability(self, proba: Floats) -> Floats:
        """Return the probability of each row's label, given those of all levels, shape (n, K)."""
        if not self.has_ranges:
            return proba[np.arange(len(self)), self.lowest]
        return np.asarray(proba.sum(axis=1, where=self.covered_levels()))

    def covered_levels(self) -> Array:
        """Return a mask of the levels in each row's range, shape (n, K)."""
        ranks = np.arange(self.level_count)
        return np.asarray((self.lowest[:, None] <= ranks) & (ranks <= self.highest[:, None]))


def level_weights(
    class_weight: ClassWeight, levels: Levels, frequencies: Frequencies
) -> Floats | None:
    """Return the factor on each level's rows, or None if there is no `class_weight`."""
    if class_weight is None:
        return None
    factors = np.ones(len(levels))
    if isinstance(class_weight, Mapping):
        for label, factor in class_weight.items():
            if not (isinstance(factor, numbers.Real) and 0 <= float(factor) < np.inf):
                raise ValueError(
                    f"class_weight[{label!r}] is {factor!r}: use a finite number >= 0."
                )
            try:
                factors[levels.ranks([label])] = float(factor)
            except ValueError:
                raise ValueError(
                    f"class_weight has the key {label!r}, but the levels are {levels}: remove it, "
                    "or list every label, lowest first, in levels=."
                ) from None
    elif class_weight == "balanced":
        present = frequencies.totals > 0
        factors[present] = frequencies.totals[present].mean() / frequencies.totals[present]
    else:
        raise ValueError(f"class_weight={class_weight!r} is unknown: use 'balanced' or a dict.")
    Frequencies(frequencies.totals * factors, frequencies.rows).check(levels)
    return factors


def with_level_weights(target: Target, factors: Floats | None) -> Array | None:
    """Return each row's weight times the factor that `level_weights` gives its level."""
    if factors is None:
        return target.weight
    check_pairs(those_given(class_weight=True, Ranges=target.has_ranges))
    by_row = factors[target.lowest]
    return by_row if target.weight is None else by_row * target.weight
