"""Statistics for plots and diagnostics. None of them depends on the order of the rows."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats

Z_95 = 1.959964  # standard errors on each side of a 95% band
_UNDER_ONE = 1 - 1e-12  # so that rounding in a sum of weights does not decide a tie


def quantiles(values: Array, weight: Floats, probabilities: ArrayLike) -> Floats:
    """Return the least value at which the weighted CDF reaches each probability."""
    distinct, index = np.unique(values, return_inverse=True)
    reached = np.bincount(index, weight).cumsum()
    return np.asarray(
        distinct[reached.searchsorted(np.multiply(probabilities, reached[-1] * _UNDER_ONE))]
    )


def effective_size(weight: Floats) -> float:
    """Return the number of equal rows whose mean is as precise as this weighted one (Kish)."""
    return float(weight.sum() ** 2 / np.sum(weight**2))


class Buckets(NamedTuple):
    """Weighted rows in numbered groups, none of which is empty."""

    bucket: Array  # of each row
    weight: Floats

    @classmethod
    def along(cls, values: Array, weight: Floats, most: int) -> Self:
        """Sort the rows into buckets of about equal weight, with ties kept together."""
        value_index = np.unique(values, return_inverse=True)[1]
        sizes = np.bincount(value_index, weight)
        middle = sizes.cumsum() - sizes / 2  # of each run of tied rows, in sorted order
        bucket_with_gaps = (middle * most / sizes.sum() * _UNDER_ONE).astype(int)
        return cls(np.unique(bucket_with_gaps, return_inverse=True)[1][value_index], weight)

    def _sums(self, values: Array) -> Floats:
        return np.asarray(np.bincount(self.bucket, values), np.float64)

    def means(self, values: Array) -> Floats:
        """Return the mean of the values in each bucket."""
        return self._sums(self.weight * values) / self._sums(self.weight)

    @property
    def effective_sizes(self) -> Floats:
        """Each bucket's `effective_size`."""
        return 1 / self._sums((self.weight / self._sums(self.weight)[self.bucket]) ** 2)

    def mean_band(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each bucket's mean, and its lower and upper 95% limits.

        The mean square of all rows is added to each bucket's sum of squares, so that the band of a
        small bucket does not collapse.
        """
        mean, size = self.means(values), self.effective_sizes
        squares = size * self.means((values - mean[self.bucket]) ** 2)
        margin = Z_95 * np.sqrt(squares + np.average(values**2, weights=self.weight)) / size
        return mean, mean - margin, mean + margin


def proportion_band(fraction: Floats, size: Array) -> tuple[Floats, Floats]:
    """Return Wilson's 95% limits for proportions, which keep a width at fractions of 0 and 1."""
    prior = Z_95**2 / size
    margin = np.sqrt(prior * fraction * (1 - fraction) + prior**2 / 4)
    return (fraction + prior / 2 - margin) / (1 + prior), (fraction + prior / 2 + margin) / (
        1 + prior
    )


def pit_histogram(tails: Floats, weight: Floats, count: int) -> Floats:
    """Return the histogram of the non-randomised probability integral transform, in `count` bins.

    `tails` has each row's probability below and above its outcome. The row is spread evenly over
    what lies between, so a calibrated model gives equal fractions even for a discrete outcome.
    """
    start, width = tails[:, 0], (1 - tails.sum(axis=1)).clip(1e-12)
    edges = np.arange(1, count) / count
    reached = [np.average(((edge - start) / width).clip(0, 1), weights=weight) for edge in edges]
    return np.diff([0, *reached, 1])
