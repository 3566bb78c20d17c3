"""Decision rules, which pick one rank from each row's probabilities, and quadratic kappa."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._common.array_types import Array, Floats, HasArray, Numbers

_ITERATIONS = 8

Rule: TypeAlias = Literal["mode", "median", "mean", "kappa"] | HasArray | Sequence[Numbers]


def kappa(rank: Array, predicted: Array, weight: Array | None) -> float:
    """Return Cohen's quadratic kappa: 1 - squared error / squared error of independent draws."""
    means = [np.average(values, weights=weight) for values in (rank, predicted)]
    by_chance = (rank - means[0]) ** 2 + (predicted - means[1]) ** 2 + (means[0] - means[1]) ** 2
    with np.errstate(invalid="ignore"):  # undefined if both are the same constant
        error = np.average((rank - predicted) ** 2.0, weights=weight)
        return float(1 - error / np.average(by_chance, weights=weight))


class KappaRule(NamedTuple):
    """The decision rule that predicts ``shift + slope * expected rank``, rounded."""

    shift: float
    slope: float

    @classmethod
    def fit(cls, proba: Floats, weight: Array | None, totals: Floats) -> "KappaRule":
        """Find the rule that maximises kappa if the rows' probabilities are true.

        `totals` holds the summed weight of each level's labels.

        Kappa is a ratio, so its maximum also minimises the numerator less a multiple of the
        denominator. Row by row, that stretches the expected rank about the mean by 1 / kappa.
        Without rounding, the stretched ranks would have the labels' variance, so the iteration
        starts from the slope that gives them that.
        """
        ranks = np.arange(len(totals))
        label_mean = np.average(ranks, weights=totals)
        label_variance = np.average((ranks - label_mean) ** 2, weights=totals)
        expected = expected_rank(proba)
        expected_mean = np.average(expected, weights=weight)
        expected_variance = np.average((expected - expected_mean) ** 2, weights=weight)
        if not expected_variance > 1e-20:
            return cls(0.0, 1.0)
        slope = np.sqrt(label_variance / expected_variance)
        for _ in range(_ITERATIONS):
            rule = cls(label_mean - slope * expected_mean, slope)
            deviation = rule.round(expected, len(totals)) - label_mean
            covariance = np.average(deviation * (expected - expected_mean), weights=weight)
            if covariance * slope > 1e-3 * label_variance:
                error_by_chance = label_variance + np.average(deviation**2, weights=weight)
                slope = error_by_chance / (2 * covariance)
        return cls(float(label_mean - slope * expected_mean), float(slope))

    def round(self, expected: Floats, level_count: int) -> Array:
        """Return the rank that the rule predicts for each expected rank."""
        rounded = np.rint(self.shift + self.slope * expected)
        return np.asarray(rounded.clip(0, level_count - 1), np.intp)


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
        if cost.shape != (level_count, level_count):
            raise ValueError(
                f"rule has shape {cost.shape}: a cost matrix is {level_count} x {level_count}, "
                "with a row for each true level and a column for each predicted one, lowest first."
            )
        if not np.isfinite(cost).all():
            raise ValueError("rule holds NaN or infinity: give a finite cost in every cell.")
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
