"""From probabilities in rank order to a rank."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from .._common.array_types import Array, Floats, HasArray, Numbers
from .kappa import KappaRule

Rule: TypeAlias = Literal["mode", "median", "mean", "kappa"] | HasArray | Sequence[Numbers]


def expected_rank(proba: Floats) -> Floats:
    """Unlike a matrix product, this rounds a row alike in any batch."""
    return np.asarray((proba * np.arange(proba.shape[1])).sum(axis=1))


def decide(proba: Floats, rule: Rule, learned: KappaRule | None = None) -> Array:
    """The rank that a named rule picks, or the one of least expected cost."""
    classes = proba.shape[1]
    chosen: Array
    if not isinstance(rule, str):
        cost = np.asarray(rule, dtype=np.float64)
        if cost.shape != (classes, classes) or not np.isfinite(cost).all():
            raise ValueError(
                f"rule has shape {cost.shape}: a cost matrix is {classes} x {classes} and finite, "
                "with a row for each true level and a column for each predicted one, lowest first."
            )
        chosen = (proba @ cost).argmin(axis=1)
    elif rule == "mode":
        chosen = proba.argmax(axis=1)
    elif rule == "median":
        chosen = (proba[:, :-1].cumsum(axis=1) < 0.5).sum(axis=1)
    elif rule == "mean":
        chosen = np.rint(proba @ np.arange(classes)).astype(np.intp)
    elif rule == "kappa":
        if learned is None:
            raise ValueError(
                "rule='kappa' is learned by fit, and this model comes from a release that did not "
                "learn it: fit it again, or use rule='mean'."
            )
        chosen = learned.round(expected_rank(proba), classes)
    else:
        raise ValueError(
            f"rule={rule!r} is unknown: use 'mode', 'median', 'mean', 'kappa' or a cost matrix."
        )
    return chosen
