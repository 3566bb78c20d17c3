"""Quadratic kappa, and the decision rule that maximises it."""

from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats

_ITERATIONS = 8


def kappa(rank: Array, predicted: Array, weight: Array | None) -> float:
    """Cohen's kappa with quadratic weights: 1 - squared error over that of independent draws."""
    means = [np.average(values, weights=weight) for values in (rank, predicted)]
    by_chance = (rank - means[0]) ** 2 + (predicted - means[1]) ** 2 + (means[0] - means[1]) ** 2
    with np.errstate(invalid="ignore"):  # undefined if both are the same constant
        error = np.average((rank - predicted) ** 2.0, weights=weight)
        return float(1 - error / np.average(by_chance, weights=weight))


class KappaRule(NamedTuple):
    """Round ``shift + slope * expected rank``."""

    shift: float
    slope: float

    @classmethod
    def fit(cls, proba: Floats, weight: Array | None, totals: Floats) -> "KappaRule":
        """For some rows' probabilities, taken as true, and the weight of each level.

        Kappa is a ratio, so its maximum also minimises the numerator less a multiple of the
        denominator. Row by row, that stretches the expected rank about the mean by 1 / kappa.
        Without rounding, the stretched ranks would have the labels' variance, which is the start.
        """
        ranks = np.arange(len(totals))
        mean = np.average(ranks, weights=totals)
        variance = np.average((ranks - mean) ** 2, weights=totals)
        expected = proba @ ranks
        centre = np.average(expected, weights=weight)
        spread = np.average((expected - centre) ** 2, weights=weight)
        if not spread > 1e-20:
            return cls(0.0, 1.0)
        slope = np.sqrt(variance / spread)
        for _ in range(_ITERATIONS):
            chosen = cls(mean - slope * centre, slope).round(expected, len(totals)) - mean
            covariance = np.average(chosen * (expected - centre), weights=weight)
            if covariance * slope > 1e-3 * variance:
                slope = (variance + np.average(chosen**2, weights=weight)) / (2 * covariance)
        return cls(float(mean - slope * centre), float(slope))

    def round(self, expected: Floats, classes: int) -> Array:
        """The ranks for these expected ranks."""
        return np.asarray(np.rint(self.shift + self.slope * expected).clip(0, classes - 1), np.intp)
