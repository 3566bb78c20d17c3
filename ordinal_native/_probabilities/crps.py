"""The continuous ranked probability score, from quantiles. docs/maths.md derives it."""

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._inputs.arrays import as_weight
from .._inputs.numeric_labels import read_bounds


def midpoints(count: int) -> Floats:
    """Return the midpoints of `count` equal parts of [0, 1].

    At these shares, twice the pinball loss of a sorted sample is exactly the sample's CRPS.
    """
    return (np.arange(count) + 0.5) / count


class Outcomes:
    """The exact or right-censored outcomes that quantiles are judged against.

    Under censoring, whatever is seen at a time counts 1 over the chance of being followed that
    long, and nothing counts after the last time. The CRPS is then the integrated Brier score.
    """

    def __init__(self, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        self._values, high = read_bounds(y, "y_true")
        if len(high) == 0:
            raise ValueError("y_true is empty: a metric needs at least one row.")
        is_exact = self._values == high
        if (is_other := ~is_exact & ((high < np.inf) | (self._values == -np.inf))).any():
            row = is_other.argmax()
            raise TypeError(
                f"y_true goes from {self._values[row]} to {high[row]} at row {row}, but the CRPS "
                "takes only Ranges that are exact or right-censored: use the model's score, or "
                "scorer('log_loss')."
            )
        self._weight = as_weight(sample_weight, "sample_weight", len(high))
        self.is_censored = not is_exact.all()
        if self.is_censored:
            self._follow(is_exact)

    def __len__(self) -> int:
        return len(self._values)

    def _follow(self, is_exact: Array) -> None:
        """Estimate, as Kaplan and Meier do, the chance of being followed up to each time."""
        weight = np.ones(len(self)) if self._weight is None else self._weight / self._weight.max()
        counts = weight > 0
        self._times, place = np.unique(self._values[counts], return_inverse=True)
        leaving = np.bincount(place, weight[counts])
        censored = np.bincount(place, (weight * ~is_exact)[counts])
        # An event comes before a censoring at the same time.
        staying = leaving[:0:-1].cumsum()[::-1]
        followed = np.r_[1, np.cumprod(staying / (staying + censored[:-1]))]
        self._clock = np.r_[0, np.cumsum(np.diff(self._times) / followed[1:])]
        self._event_weight = is_exact / np.interp(self._values, self._times, followed)

    def _on_clock(self, values: Floats) -> Floats:
        """Integrate 1 over the chance of being followed, up to each value or the last time."""
        before_first = np.minimum(values - self._times[0], 0)
        return np.asarray(np.interp(values, self._times, self._clock) + before_first)

    def pinball(self, quantiles: Floats, shares: Floats) -> float:
        """Return the mean pinball loss, where column j of `quantiles` is for ``shares[j]``."""
        values = self._values[:, None]
        if self.is_censored:
            too_low = self._on_clock(values) - self._on_clock(quantiles)
            too_high = np.minimum(quantiles, self._times[-1]) - values
            too_high *= self._event_weight[:, None]
        else:
            too_low, too_high = values - quantiles, quantiles - values
        losses = np.maximum(too_low, 0) * shares + np.maximum(too_high, 0) * (1 - shares)
        return float(np.average(losses.mean(axis=1), weights=self._weight))
