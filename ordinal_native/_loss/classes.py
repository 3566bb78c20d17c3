"""A class is a pair of thresholds: a level, a range of levels, or either of them in one group.

With groups, the thresholds are the shared ones, as group 0, followed by those of each group.
"""

from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Ranks

OPEN = -1  # as in src/classes.pxd


class Classes(NamedTuple):
    """Each array has an entry for each class."""

    group: Array
    lowest: Array  # rank
    highest: Array
    ends: Ranks  # shape (classes, 2): the places of its lower and upper threshold

    @classmethod
    def of(cls, group: Array, lowest: Array, highest: Array, levels: int) -> Self:
        """For so many levels."""
        start = group * (levels - 1)
        lower = np.where(lowest == 0, OPEN, start + lowest - 1)
        upper = np.where(highest == levels - 1, OPEN, start + highest)
        return cls(group, lowest, highest, np.column_stack([lower, upper]).astype(np.int32))

    @classmethod
    def among(cls, group: Array, lowest: Array, highest: Array, levels: int) -> tuple[Self, Ranks]:
        """The distinct classes of some rows, and each row's place among them."""
        keys = (group.astype(np.int64) * levels + lowest) * levels + highest
        found = np.unique(keys)
        place = np.searchsorted(found, keys)
        rest, highest = np.divmod(found, levels)
        return cls.of(rest // levels, rest % levels, highest, levels), place.astype(np.int32)
