"""The metrics on checked arrays: of ranks, of probabilities in rank order, and of quantiles."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._loss.likelihood import METRIC_NAME
from .._native.ordered_pairs import pair_weights
from .._outcomes.given_rows import weight_of_rows
from .._outcomes.numeric_labels import read_bounds
from .decisions import KappaRule, decide, kappa


def read_weight(given: ArrayLike | None, y_true: ArrayLike, rows: int) -> Array | None:
    """Check a metric's ``sample_weight`` against the `rows` of y_true, which must have some."""
    if rows == 0:
        raise ValueError("y_true is empty: a metric needs at least one row.")
    return weight_of_rows(given, y_true, rows, "y_true")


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
    """Return the fraction of rows whose likeliest rank is wrong."""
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


def somers_d(
    prediction: Array, lowest: Array, highest: Array, excludes_lowest: bool, weight: Array | None
) -> float:
    """Return the fraction of pairs in the right order, less that in the wrong order.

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


def midpoints(count: int) -> Floats:
    """Return the midpoints of `count` equal parts of [0, 1].

    At these probabilities, twice the pinball loss of a sorted sample is exactly the sample's CRPS.
    """
    return (np.arange(count) + 0.5) / count


class Outcomes:
    """The exact or right-censored outcomes that quantiles are judged against.

    Censored rows get inverse probability of censoring weights: whatever is seen at a time counts
    1 over the chance of being followed that long, and nothing counts after the last time. The CRPS
    is then the integrated Brier score.
    """

    def __init__(self, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        self._values, high = read_bounds(y, "y_true")
        self._weight = read_weight(sample_weight, y, len(high))
        is_exact = self._values == high
        if (is_other := ~is_exact & ((high < np.inf) | (self._values == -np.inf))).any():
            row = is_other.argmax()
            raise TypeError(
                f"y_true goes from {self._values[row]} to {high[row]} at row {row}, but the CRPS "
                "takes only Ranges that are exact or right-censored: use the model's score, or "
                "scorer('log_loss')."
            )
        self.is_censored = not is_exact.all()
        if self.is_censored:
            self._estimate_censoring(is_exact)

    def __len__(self) -> int:
        return len(self._values)

    def _estimate_censoring(self, is_exact: Array) -> None:
        """Estimate, as Kaplan and Meier do, the chance of being followed up to each time."""
        weight = np.ones(len(self)) if self._weight is None else self._weight / self._weight.max()
        counts = weight > 0
        self._times, place = np.unique(self._values[counts], return_inverse=True)
        leaving = np.bincount(place, weight[counts])
        censored = np.bincount(place, (weight * ~is_exact)[counts])
        # An event comes before a censoring at the same time.
        staying = leaving[:0:-1].cumsum()[::-1]
        followed = np.r_[1, np.cumprod(staying / (staying + censored[:-1]))]
        self._weighted_times = np.r_[0, np.cumsum(np.diff(self._times) / followed[1:])]
        self._event_weight = is_exact / np.interp(self._values, self._times, followed)

    def _weighted_time(self, values: Floats) -> Floats:
        """Integrate 1 over the chance of being followed, up to each value or the last time."""
        before_first = np.minimum(values - self._times[0], 0)
        return np.asarray(np.interp(values, self._times, self._weighted_times) + before_first)

    def pinball(self, quantiles: Floats, probabilities: Floats) -> float:
        """Return the mean pinball loss. Column j of `quantiles` is for ``probabilities[j]``."""
        values = self._values[:, None]
        if self.is_censored:
            too_low = self._weighted_time(values) - self._weighted_time(quantiles)
            too_high = np.minimum(quantiles, self._times[-1]) - values
            too_high *= self._event_weight[:, None]
        else:
            too_low, too_high = values - quantiles, quantiles - values
        losses = np.maximum(too_low, 0) * probabilities
        losses += np.maximum(too_high, 0) * (1 - probabilities)
        return float(np.average(losses.mean(axis=1), weights=self._weight))
