"""How often a prediction puts two rows in the order of their outcomes."""

import numpy as np

from .._common.array_types import Array
from .._native.ordered_pairs import pair_weights


def somers_d(
    prediction: Array, lowest: Array, highest: Array, excludes_lowest: bool, weight: Array | None
) -> float:
    """Return the share of pairs in the right order, less that in the wrong order.

    Only the pairs count whose outcomes, from `lowest` to `highest`, have a known order. If a range
    `excludes_lowest`, then it also lies above an outcome that ends there.
    """
    # Value i has position 2i, and the gap after it 2i + 1.
    positions = 2 * np.unique(np.r_[lowest, highest], return_inverse=True)[1].astype(np.int64)
    lower, upper = np.split(positions, 2)
    lower = lower + (excludes_lowest & (lower < upper))
    rank = np.unique(prediction, return_inverse=True)[1]
    scaled = np.ones(len(rank)) if weight is None else weight.astype(np.float64) / weight.max()
    right, wrong, known = pair_weights(lower, upper, rank, scaled)
    if not known:
        raise ValueError(
            "y is the same in every row, or its ranges all overlap, so no pair has an order: give "
            "more rows."
        )
    return float(np.clip((right - wrong) / known, -1, 1))
