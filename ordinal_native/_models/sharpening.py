"""One slope for the cumulative logits. Early stopping and averaging both leave them too flat."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .._common.array_types import Array, Floats
from .._probabilities.rank_metrics import cumulative_errors

# Logits stretched about different centres can cross, which would leave a level with nothing. So
# this share of the probabilities stays as it was.
KEPT = 0.1
EDGE = 1e-12  # keeps logits finite
_SLOPES = 0.7, 1.6
_PULL = 1.0  # towards a slope of 1: about as strong as 30 rows


class Sharpening(NamedTuple):
    """Each ``logit P(rank <= k)`` becomes ``shifts[k] + slope * logit``."""

    slope: float
    shifts: Floats

    @classmethod
    def fit(cls, proba: Floats, rank: Array, weight: Array | None) -> "Sharpening":
        """The least ranked probability score on held-out rows, stretching about their mean."""
        mean = np.average(proba, axis=0, weights=weight)
        centre = special.logit(mean[:-1].cumsum().clip(EDGE, 1 - EDGE))

        def at(slope: float) -> Sharpening:
            return cls(float(slope), (1 - slope) * centre)

        def loss(slope: float) -> float:
            squares = np.mean(cumulative_errors(rank, at(slope).apply(proba)) ** 2, axis=1)
            return float(len(rank) * np.average(squares, weights=weight) + _PULL * (slope - 1) ** 2)

        return at(optimize.minimize_scalar(loss, bounds=_SLOPES, options={"xatol": 0.005}).x)

    def apply(self, proba: Floats) -> Floats:
        """New probabilities. A monotone constraint that held still holds."""
        below = np.ones(proba.shape)
        logits = special.logit(proba[:, :-1].cumsum(axis=1).clip(EDGE, 1 - EDGE))
        np.maximum.accumulate(
            special.expit(self.shifts + self.slope * logits), 1, out=below[:, :-1]
        )
        below[:, 1:] -= below[:, :-1]
        return (1 - KEPT) * below + KEPT * proba
