"""Decision rules, which pick one rank from each row's probabilities in rank order."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from .._common.array_types import Array, Floats, HasArray, Numbers
from .kappa import KappaRule

Rule: TypeAlias = Literal["mode", "median", "mean", "kappa"] | HasArray | Sequence[Numbers]


def expected_rank(proba: Floats) -> Floats:
    """Return each row's expected rank, shape (n,).

    Unlike a matrix product, this sum gives a row the same bits in a batch of any size.
    """
    return np.asarray((proba * np.arange(proba.shape[1])).sum(axis=1))


def decide(proba: Floats, rule: Rule, learned: KappaRule | None = None) -> Array:
    """Return the rank that a named rule picks for each row, or that minimises an expected cost."""
    level_count = proba.shape[1]
    chosen: Array
    if not isinstance(rule, str):
        cost = np.asarray(rule, dtype=np.float64)
        if cost.shape != (level_count, level_count) or not np.isfinite(cost).all():
            raise ValueError(
                f"rule has shape {cost.shape}: a cost matrix is {level_count} x {level_count} and "
                "finite, with a row for each true level and a column for each predicted one, "
                "lowest first."
            )
        chosen = np.einsum("ik,kj->ij", proba, cost).argmin(axis=1)  # BLAS would start threads
    elif rule == "mode":
        chosen = proba.argmax(axis=1)
    elif rule == "median":
        chosen = (proba[:, :-1].cumsum(axis=1) < 0.5).sum(axis=1)
    elif rule == "mean":
        chosen = np.rint(expected_rank(proba)).astype(np.intp)
    elif rule == "kappa":
        if learned is None:
            raise ValueError(
                "rule='kappa' is learned by fit, and this model comes from a release that did not "
                "learn it: fit it again, or use rule='mean'."
            )
        chosen = learned.round(expected_rank(proba), level_count)
    else:
        raise ValueError(
            f"rule={rule!r} is unknown: use 'mode', 'median', 'mean', 'kappa' or a cost matrix."
        )
    return chosen
