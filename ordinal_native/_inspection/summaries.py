"""Statistics for plots and diagnostics. None of them depends on the order of the rows."""

import numpy as np

from .._common.array_types import Array, Floats

Z_95 = 1.959964  # standard errors on each side of a 95% band


def equal_buckets(values: Array, count: int) -> Array:
    """Sort the rows into at most `count` buckets of about equal size, with ties kept together.

    Return each row's bucket. The buckets are numbered from 0, and none is empty.
    """
    _, value_index, sizes = np.unique(values, return_inverse=True, return_counts=True)
    middle = sizes.cumsum() - sizes / 2  # of each run of tied rows, in sorted order
    bucket_with_gaps = (middle * count / len(values)).astype(int)
    _, bucket_of_value = np.unique(bucket_with_gaps, return_inverse=True)
    return bucket_of_value[value_index]


def bucket_means(bucket: Array, values: Array) -> Floats:
    """Return the mean of the values in each bucket, given each row's bucket."""
    return np.asarray(np.bincount(bucket, values) / np.bincount(bucket))


def mean_band(bucket: Array, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each bucket's mean, and its lower and upper 95% limits.

    The mean square of all rows is added to each bucket's sum of squares, so that the band of a
    small bucket does not collapse.
    """
    mean, size = bucket_means(bucket, values), np.bincount(bucket)
    squares = np.bincount(bucket, (values - mean[bucket]) ** 2) + np.mean(values**2)
    margin = Z_95 * np.sqrt(squares) / size
    return mean, mean - margin, mean + margin


def share_band(share: Floats, size: Array) -> tuple[Floats, Floats]:
    """Return Wilson's 95% limits for proportions, which keep a width at shares of 0 and 1."""
    prior = Z_95**2 / size
    margin = np.sqrt(prior * share * (1 - share) + prior**2 / 4)
    return (share + prior / 2 - margin) / (1 + prior), (share + prior / 2 + margin) / (1 + prior)


def pit_shares(tails: Floats, count: int) -> Floats:
    """Return the histogram of the non-randomised probability integral transform, in `count` bins.

    `tails` has each row's probability below and above its outcome. The row is spread evenly over
    what lies between, so a calibrated model gives equal shares even for a discrete outcome.
    """
    start, width = tails[:, 0], (1 - tails.sum(axis=1)).clip(1e-12)
    reached = [((edge - start) / width).clip(0, 1).mean() for edge in np.arange(1, count) / count]
    return np.diff([0, *reached, 1])
