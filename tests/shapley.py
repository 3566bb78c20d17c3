"""Shapley values from their definition, over all sets of known features."""

import itertools
import math

import numpy as np


def shapley_values(worth, features):
    """Shape (rows, features + 1), the base last. `worth(known)` takes a mask of the features."""
    masks = itertools.product([False, True], repeat=features)
    worths = {mask: worth(np.array(mask)) for mask in masks}
    base = worths[(False,) * features]
    values = np.zeros((len(base), features))
    for mask, without in worths.items():
        for j in np.flatnonzero(~np.array(mask)):
            gain = worths[(*mask[:j], True, *mask[j + 1 :])] - without
            values[:, j] += gain / (features * math.comb(features - 1, sum(mask)))
    return np.c_[values, base]


def of_output(output, rows, background):
    """Of any function of X, where unknown features come from each background row in turn."""

    def worth(known):
        mixed = np.where(known, rows[:, None], background).reshape(-1, rows.shape[1])
        return output(mixed).reshape(len(rows), -1).mean(axis=1)

    return shapley_values(worth, rows.shape[1])
