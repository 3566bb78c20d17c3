"""A class is a pair of thresholds: a level, a range of levels, or either of them in one group.

With groups, the thresholds are the shared ones, as group 0, followed by those of each group.
"""

from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Ranks

OPEN = -1  # the index of an infinite bound, as in src/classes.pxd


class Classes(NamedTuple):
    """The group, ranks and bounds of some classes, as arrays with one entry for each class."""

    group: Array
    lowest: Array  # rank
    highest: Array
    ends: Ranks  # shape (classes, 2): the indices of its lower and upper threshold, or OPEN
    level_count: int

    @classmethod
    def of(cls, group: Array, lowest: Array, highest: Array, level_count: int) -> Self:
        """Build the classes that span the ranks `lowest` to `highest`, each in its `group`."""
        first_threshold = group * (level_count - 1)
        lower = np.where(lowest == 0, OPEN, first_threshold + lowest - 1)
        upper = np.where(highest == level_count - 1, OPEN, first_threshold + highest)
        ends = np.column_stack([lower, upper]).astype(np.int32)
        return cls(group, lowest, highest, ends, level_count)

    @classmethod
    def among(
        cls, group: Array, lowest: Array, highest: Array, level_count: int
    ) -> tuple[Self, Ranks]:
        """Return the distinct classes of some rows, and each row's index among them."""
        keys = (group.astype(np.int64) * level_count + lowest) * level_count + highest
        distinct_keys = np.unique(keys)
        class_index = np.searchsorted(distinct_keys, keys).astype(np.int32)
        group_and_lowest, class_highest = np.divmod(distinct_keys, level_count)
        class_group, class_lowest = np.divmod(group_and_lowest, level_count)
        return cls.of(class_group, class_lowest, class_highest, level_count), class_index
