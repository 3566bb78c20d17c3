"""The metrics, on ranks and on probabilities in rank order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import metrics

from .._inputs.arrays import Array, Floats
from .decisions import decide
from .likelihood import METRIC_NAME


def log_loss(rank: Array, proba: Floats, weight: Array | None) -> float:
    """Mean negative log-probability of the true rank."""
    return float(metrics.log_loss(rank, proba, sample_weight=weight, labels=range(proba.shape[1])))


def cumulative_errors(rank: Array, proba: Floats) -> Floats:
    """The K-1 cumulative probabilities, less what happened."""
    happened = rank[:, None] <= np.arange(proba.shape[1] - 1)
    return np.asarray(proba[:, :-1].cumsum(axis=1) - happened)


def rps(rank: Array, proba: Floats, weight: Array | None) -> float:
    """The mean square of `cumulative_errors`."""
    return float(np.average(np.mean(cumulative_errors(rank, proba) ** 2, axis=1), weights=weight))


def mae(rank: Array, predicted: Array, weight: Array | None) -> float:
    """Mean distance between ranks."""
    return float(metrics.mean_absolute_error(rank, predicted, sample_weight=weight))


def kappa(rank: Array, predicted: Array, weight: Array | None) -> float:
    """Cohen's kappa with quadratic weights."""
    every_rank = np.arange(max(rank.max(), predicted.max()) + 1)  # also those that do not occur
    return float(
        metrics.cohen_kappa_score(
            rank, predicted, labels=every_rank, weights="quadratic", sample_weight=weight
        )
    )


class Metric(NamedTuple):
    """A function of (rank, probabilities, weight)."""

    function: Callable[[Array, Floats, Array | None], float]
    higher_is_better: bool = False


# A metric of point predictions uses the decision rule that suits it.
METRICS = {
    METRIC_NAME: Metric(log_loss),
    "rps": Metric(rps),
    "rank_mae": Metric(lambda rank, p, weight: mae(rank, decide(p, "median"), weight)),
    "quadratic_kappa": Metric(lambda rank, p, weight: kappa(rank, decide(p, "mean"), weight), True),
}
_SYNONYMS = {
    "log_loss": METRIC_NAME,
    "multi_logloss": METRIC_NAME,
    "binary_logloss": METRIC_NAME,
    "ranked_probability_score": "rps",
}


def metric_name(name: str) -> str:
    """The key in METRICS that a user's name stands for."""
    key = _SYNONYMS.get(name, name)
    if key not in METRICS:
        raise ValueError(
            f"metric {name!r} is not an ordinal metric: use one of {list(METRICS)}, or pass a "
            "function of your own. LightGBM's other metrics would take the raw score for a label."
        )
    return key
