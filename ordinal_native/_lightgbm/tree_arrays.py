"""LightGBM's trees as plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Floats

# What a split takes as missing. Where that is not NaN, NaN is read as 0.
NOTHING, ZERO, NAN = range(3)
# LightGBM reads anything this small as 0.
TINY = float(np.float32(1e-35))
ZERO_CUTS = np.nextafter(-TINY, -1), TINY


class TreeArrays(NamedTuple):
    """Trees, one after the other. The first seven arrays have an entry for each split."""

    feature: Array
    threshold: Floats  # a value goes left if it is at most this
    missing: Array  # NOTHING, ZERO or NAN
    missing_left: Array
    by_category: Array  # then only `members` counts, and all other values go right
    left: Array  # a split of the same tree, or ~leaf
    right: Array
    leaf_counts: Array  # of each tree
    values: Floats  # of each leaf
    members: Array  # rows of a split and a category code that it sends left

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All trees of the parts."""
        starts = np.cumsum([0, *(len(part.feature) for part in parts)])
        moved = [
            part._replace(members=part.members + np.array([start, 0]))
            for part, start in zip(parts, starts, strict=False)
        ]
        return cls(*map(np.concatenate, zip(*moved, strict=True)))

    def exact_thresholds(self) -> Floats:
        """Thresholds with which a plain comparison treats tiny values as LightGBM does."""
        given = self.threshold
        return np.where(np.abs(given) > TINY, given, np.where(given < 0, *ZERO_CUTS))
