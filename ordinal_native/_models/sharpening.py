"""Stretch a mixture's cumulative logits, which early stopping and averaging leave too flat."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .._common.array_types import Array, Floats
from .._loss.links import LINKS
from .._onnx.cdfs import cdf
from .._onnx.graph import Value
from .._probabilities.rank_metrics import cumulative_errors

# Logits stretched about different centres can cross, which would leave a level with nothing. So
# this share of the probabilities stays as it was.
_KEPT = 0.1
_EDGE = 1e-12  # keeps logits finite
_SLOPE_BOUNDS = 0.7, 1.6
_PENALTY = 1.0  # on the slope's distance from 1: about as strong as 30 rows


class Sharpening(NamedTuple):
    """Each ``logit P(rank <= k)`` becomes ``shifts[k] + slope * logit``."""

    slope: float
    shifts: Floats

    @classmethod
    def fit(cls, proba: Floats, rank: Array, weight: Array | None) -> "Sharpening":
        """Stretch held-out rows' logits about their mean, to the least ranked probability score."""
        mean = np.average(proba, axis=0, weights=weight)
        centre = special.logit(mean[:-1].cumsum().clip(_EDGE, 1 - _EDGE))

        def with_slope(slope: float) -> Sharpening:
            return cls(float(slope), (1 - slope) * centre)

        def loss(slope: float) -> float:
            errors = cumulative_errors(rank, with_slope(slope).apply(proba))
            mean_square = np.average(np.mean(errors**2, axis=1), weights=weight)
            return float(len(rank) * mean_square + _PENALTY * (slope - 1) ** 2)

        best = optimize.minimize_scalar(loss, bounds=_SLOPE_BOUNDS, options={"xatol": 0.005})
        return with_slope(best.x)

    def apply(self, proba: Floats) -> Floats:
        """Return the sharpened probabilities. A monotone constraint that held still holds."""
        logits = special.logit(proba[:, :-1].cumsum(axis=1).clip(_EDGE, 1 - _EDGE))
        stretched = special.expit(self.shifts + self.slope * logits)
        sharp = np.ones(proba.shape)
        np.maximum.accumulate(stretched, axis=1, out=sharp[:, :-1])
        sharp[:, 1:] -= sharp[:, :-1]  # from cumulative probabilities to those of the levels
        return (1 - _KEPT) * sharp + _KEPT * proba

    def apply_in_onnx(self, proba: Value) -> Value:
        """Add `apply` to a graph."""
        count = len(self.shifts)
        below = proba.op("MatMul", np.tri(count, count + 1).T).op("Clip", _EDGE, 1 - _EDGE)
        logits = (below / below.complement()).op("Log")
        below = cdf(LINKS["logit"], logits * self.slope + self.shifts)
        reach = 1
        while reach < count:  # a running maximum, by doubling
            below = below.op("Max", below.columns(np.maximum(np.arange(count) - reach, 0)))
            reach *= 2
        return below.level_proba() * (1 - _KEPT) + proba * _KEPT
