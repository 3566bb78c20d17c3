"""Rows summed up for a picture or a check. Nothing here depends on the order of the rows."""

import numpy as np
from scipy import stats

from .._common.array_types import Array, Floats

Z_95 = 1.959964  # standard errors on each side of a 95% band


def equal_groups(values: Array, count: int) -> Array:
    """Each row's group, from 0 up: at most `count` of about equal size, with ties kept together."""
    _, place, sizes = np.unique(values, return_inverse=True, return_counts=True)
    middle = sizes.cumsum() - sizes / 2
    return np.unique((middle * count / len(values)).astype(int), return_inverse=True)[1][place]


def group_means(group: Array, values: Array) -> Floats:
    """The mean in each group."""
    return np.asarray(np.bincount(group, values) / np.bincount(group))


def mean_band(group: Array, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Each group's mean, and its 95% limits. A small group leans on the variance of all rows."""
    mean, size = group_means(group, values), np.bincount(group)
    squares = np.bincount(group, (values - mean[group]) ** 2) + np.mean(values**2)
    margin = Z_95 * np.sqrt(squares) / size
    return mean, mean - margin, mean + margin


def share_band(share: Floats, size: Array) -> tuple[Floats, Floats]:
    """Wilson's 95% limits, which keep a width at shares of 0 and 1."""
    prior = Z_95**2 / size
    margin = np.sqrt(prior * share * (1 - share) + prior**2 / 4)
    return (share + prior / 2 - margin) / (1 + prior), (share + prior / 2 + margin) / (1 + prior)


def pit_shares(tails: Floats, count: int) -> Floats:
    """The histogram of the non-randomised probability integral transform.

    `tails` has each row's probability below and above its outcome. The row is spread evenly over
    what lies between, so a right model gives equal shares even where outcomes have mass.
    """
    start, width = tails[:, 0], (1 - tails.sum(axis=1)).clip(1e-12)
    reached = [((edge - start) / width).clip(0, 1).mean() for edge in np.arange(1, count) / count]
    return np.diff([0, *reached, 1])


def somers_d(prediction: Array, outcome: Array) -> float:
    """Concordant less discordant pairs, over the pairs whose outcomes differ. Some must."""
    predicted, observed = _untied_pairs(prediction), _untied_pairs(outcome)
    if not predicted:
        return 0.0
    # Kendall's tau-b has the same numerator, which SciPy counts in n log n.
    tau = stats.kendalltau(prediction, outcome).statistic
    return float(np.clip(tau * np.sqrt(predicted / observed), -1, 1))


def _untied_pairs(values: Array) -> float:
    sizes = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float((sizes * (len(values) - sizes)).sum() / 2)
