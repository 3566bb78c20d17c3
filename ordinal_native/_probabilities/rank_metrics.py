"""The metrics, on ranks and on probabilities in rank order."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .._loss.likelihood import METRIC_NAME
from .decisions import decide
from .kappa import KappaRule, kappa


def log_loss(rank: Array, proba: Floats, weight: Array | None) -> float:
    """Mean negative log-probability of the true rank, where 0 counts as the least float."""
    chance = np.maximum(proba[np.arange(len(rank)), rank], np.finfo(np.float64).smallest_subnormal)
    return float(np.average(-np.log(chance), weights=weight))


def range_log_loss(rank: Array, top: Array | None, proba: Floats, weight: Array | None) -> float:
    """`log_loss`, for rows that may reach from `rank` to `top`."""
    if top is None:
        return log_loss(rank, proba, weight)
    ranks = np.arange(proba.shape[1])
    inside = (rank[:, None] <= ranks) & (ranks <= top[:, None])
    return log_loss(0 * rank, proba.sum(axis=1, keepdims=True, where=inside), weight)


def cumulative_errors(rank: Array, proba: Floats) -> Floats:
    """The K-1 cumulative probabilities, less what happened."""
    happened = rank[:, None] <= np.arange(proba.shape[1] - 1)
    return np.asarray(proba[:, :-1].cumsum(axis=1) - happened)


def rps(rank: Array, proba: Floats, weight: Array | None) -> float:
    """The mean square of `cumulative_errors`."""
    return float(np.average(np.mean(cumulative_errors(rank, proba) ** 2, axis=1), weights=weight))


def pinball(values: Floats, quantiles: Floats, shares: Floats, weight: Array | None) -> float:
    """The mean over rows and columns, where column j of `quantiles` is for ``shares[j]``."""
    error = values[:, None] - quantiles
    return float(np.average(np.mean(error * (shares - (error < 0)), axis=1), weights=weight))


def midpoints(count: int) -> Floats:
    """The shares at which twice the `pinball` loss of sorted values is exactly their CRPS."""
    return (np.arange(count) + 0.5) / count


def mae(rank: Array, predicted: Array, weight: Array | None) -> float:
    """Mean distance between ranks."""
    return float(np.average(np.abs(rank - predicted), weights=weight))


def best_kappa(rank: Array, proba: Floats, weight: Array | None) -> float:
    """By the kappa rule, fitted to these same rows."""
    totals = np.bincount(rank, weight, proba.shape[1]).astype(np.float64)
    return kappa(rank, decide(proba, "kappa", KappaRule.fit(proba, weight, totals)), weight)


def error_rate(rank: Array, proba: Floats, weight: Array | None) -> float:
    """The share of rows whose likeliest rank is wrong."""
    return float(np.average(decide(proba, "mode") != rank, weights=weight))


class Metric(NamedTuple):
    """A function of (rank, probabilities, weight)."""

    function: Callable[[Array, Floats, Array | None], float]
    higher_is_better: bool = False


# A metric of point predictions uses the decision rule that suits it.
METRICS = {
    METRIC_NAME: Metric(log_loss),
    "rps": Metric(rps),
    "rank_mae": Metric(lambda rank, p, weight: mae(rank, decide(p, "median"), weight)),
    "quadratic_kappa": Metric(best_kappa, True),
    "multi_error": Metric(error_rate),
}
_SYNONYMS = {
    "log_loss": METRIC_NAME,
    "logloss": METRIC_NAME,
    "multi_logloss": METRIC_NAME,
    "binary_logloss": METRIC_NAME,
    "ranked_probability_score": "rps",
    "error": "multi_error",
    "binary_error": "multi_error",
}


def reported_names(names: Iterable[str]) -> list[str]:
    """Each metric under our name for it, and under the user's."""
    return list(dict.fromkeys(one for name in names for one in (metric_name(name), name)))


def metric_name(name: str) -> str:
    """The key in METRICS that a user's name stands for."""
    key = _SYNONYMS.get(name, name)
    if key not in METRICS:
        raise ValueError(
            f"metric {name!r} is not an ordinal metric: use one of {list(METRICS)}, or pass a "
            "function of your own. LightGBM's other metrics would take the raw score for a label."
        )
    return key
