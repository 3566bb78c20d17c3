"""The metrics, on ranks and on probabilities in rank order."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .._loss.likelihood import METRIC_NAME
from .decisions import decide
from .kappa import KappaRule, kappa


def log_loss(rank: Array, proba: Floats, weight: Array | None) -> float:
    """Return the mean negative log-probability of the true rank."""
    return mean_negative_log(proba[np.arange(len(rank)), rank], weight)


def mean_negative_log(probability: Floats, weight: Array | None) -> float:
    """Return the mean of ``-log(probability)``, where 0 counts as the smallest positive float."""
    positive = np.maximum(probability, np.finfo(np.float64).smallest_subnormal)
    return float(np.average(-np.log(positive), weights=weight))


def cumulative_errors(rank: Array, proba: Floats) -> Floats:
    """Return each row's predicted minus observed CDF at each threshold, shape (n, K - 1)."""
    happened = rank[:, None] <= np.arange(proba.shape[1] - 1)
    return np.asarray(proba[:, :-1].cumsum(axis=1) - happened)


def rps(rank: Array, proba: Floats, weight: Array | None) -> float:
    """Return the ranked probability score: the mean square of `cumulative_errors`."""
    return float(np.average(np.mean(cumulative_errors(rank, proba) ** 2, axis=1), weights=weight))


def mae(rank: Array, predicted: Array, weight: Array | None) -> float:
    """Return the mean absolute difference between true and predicted ranks."""
    return float(np.average(np.abs(rank - predicted), weights=weight))


def best_kappa(rank: Array, proba: Floats, weight: Array | None) -> float:
    """Return the quadratic kappa of a `KappaRule` that is fitted to these same rows."""
    totals = np.bincount(rank, weight, proba.shape[1]).astype(np.float64)
    return kappa(rank, decide(proba, "kappa", KappaRule.fit(proba, weight, totals)), weight)


def error_rate(rank: Array, proba: Floats, weight: Array | None) -> float:
    """Return the share of rows whose likeliest rank is wrong."""
    return float(np.average(decide(proba, "mode") != rank, weights=weight))


class Metric(NamedTuple):
    """A metric's function of (rank, probabilities, weight), and its direction."""

    function: Callable[[Array, Floats, Array | None], float]
    higher_is_better: bool = False


# A metric of point predictions uses the decision rule that suits it.
METRICS = {
    METRIC_NAME: Metric(log_loss),
    "rps": Metric(rps),
    "rank_mae": Metric(lambda rank, proba, weight: mae(rank, decide(proba, "median"), weight)),
    "quadratic_kappa": Metric(best_kappa, higher_is_better=True),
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


def distinct_metrics(names: Iterable[str]) -> list[str]:
    """List each metric once, under the first of the user's names for it."""
    first_names: dict[str, str] = {}
    for name in names:
        first_names.setdefault(metric_name(name), name)
    return list(first_names.values())


def metric_name(name: str) -> str:
    """Return the key in METRICS that a user's name stands for, or refuse the name."""
    key = _SYNONYMS.get(name, name)
    if key not in METRICS:
        raise ValueError(
            f"metric {name!r} is not an ordinal metric: use one of {list(METRICS)}, or pass a "
            "function of your own. LightGBM's other metrics would take the raw score for a label."
        )
    return key
