"""LightGBM's trees as plain arrays."""

from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats

# LightGBM's missing types: the value that a split treats as missing. Under the first two, a NaN is
# read as 0.
MISSING_NONE, MISSING_ZERO, MISSING_NAN = range(3)
# LightGBM reads anything this small as 0.
TINY = float(np.float32(1e-35))
# A value is read as 0 if it is above the first of these cuts and at most the second.
ZERO_CUTS = np.nextafter(-TINY, -1), TINY


class TreeArrays(NamedTuple):
    """Trees laid end to end in flat arrays. The first seven have an entry for each split."""

    feature: Array
    threshold: Floats  # a value goes left if it is at most this
    missing: Array  # MISSING_NONE, MISSING_ZERO or MISSING_NAN
    missing_left: Array  # whether a missing value goes left
    by_category: Array  # whether the split sends its `members` left, and all other values right
    left: Array  # the child's index within its tree: i for split i, and ~i for leaf i
    right: Array
    leaf_counts: Array  # the number of leaves in each tree
    values: Floats  # the output of each leaf
    members: Array  # shape (m, 2): a split's index, and a category code that it sends left

    def exact_thresholds(self) -> Floats:
        """Return split thresholds with which a plain ``<=`` treats tiny values as LightGBM does."""
        given = self.threshold
        return np.where(np.abs(given) > TINY, given, np.where(given < 0, *ZERO_CUTS))
