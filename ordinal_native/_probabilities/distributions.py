"""From the probabilities of `Bins` to distributions in the outcome's own units.

Within a level, the quantile function is the power curve that has the level's lowest, mean and
highest value. It is flat at the end nearer to the mean, so one outlier moves few quantiles.
Distances are taken from that end, as the outlier's size would round them away.
"""

from functools import cached_property

import numpy as np

from .._common.array_types import Array, Floats
from .._inputs.bins import Bins

_ROUNDING = 1e-9  # of a share, on its way to a value and back


class Distributions:
    """One for each row. Arguments have shape (m,) or (n, m), and results (n, m)."""

    def __init__(self, bins: Bins, proba: Floats) -> None:
        self._bins, self._proba = bins, proba
        # Means and quantiles stop at the finite bound of an open level.
        self._low = np.where(np.isinf(bins.low), bins.mean, bins.low)
        self._high = np.where(np.isinf(bins.high), bins.mean, bins.high)

    def __len__(self) -> int:
        return len(self._proba)

    @cached_property
    def _below(self) -> Floats:
        """Shape (n, K + 1): the probability below each level, and 1."""
        below = np.zeros((len(self._proba), len(self._bins) + 1))
        np.minimum(self._proba.cumsum(axis=1), 1, out=below[:, 1:])
        below[:, -1] = 1
        return below

    @cached_property
    def _curves(self) -> tuple[Floats, Floats, Array]:
        """Each level's half width, which cannot overflow; its power; and if it is mirrored."""
        bins = self._bins
        half = self._high / 2 - self._low / 2
        place = np.divide(
            bins.mean / 2 - self._low / 2, half, np.full(len(bins), 0.5), where=half > 0
        )
        return half, 1 / np.minimum(place, 1 - place).clip(1e-12) - 1, place > 0.5

    def _span(self, level: Array) -> tuple[Floats, Floats]:
        rows = np.arange(len(self._proba))[:, None]
        return self._below[rows, level], self._below[rows, level + 1]

    def mean(self) -> Floats:
        """Shape (n,)."""
        bins = self._bins
        return np.asarray((self._proba * bins.mean).sum(axis=1).clip(self._low[0], self._high[-1]))

    def quantile(self, shares: Floats) -> Floats:
        """The least value whose CDF reaches each share."""
        bins, (half, power, mirrored) = self._bins, self._curves
        rows, last = np.arange(len(self._proba))[:, None], len(bins) - 1
        level = np.zeros(np.broadcast_shapes(rows.shape, shares.shape), np.intp)
        for bit in reversed(range(last.bit_length())):  # a binary search in every row at once
            further = np.minimum(level + (1 << bit), last)
            level = np.where((self._below[rows, further] < shares) | (shares == 1), further, level)
        start, end = self._span(level)
        within = np.divide(shares - start, end - start, 1.0 * (level > 0), where=end > start)
        low, high, down = self._low[level], self._high[level], mirrored[level]
        place = np.where(down, 1 - within, within).clip(0, 1) ** power[level]
        step = half[level] * place
        found = (2 * np.where(down, high / 2 - step, low / 2 + step)).clip(low, high)
        return np.where(place < 1, found, np.where(down, low, high))

    def cdf(self, values: Floats, inclusive: bool = True) -> Floats:
        """``P(y <= value)``, or else ``P(y < value)``."""
        bins, (half, power, mirrored) = self._bins, self._curves
        if inclusive:
            level = np.searchsorted(bins.low[1:], values, "right")
            passed = values >= bins.high[level]
        else:
            level = np.searchsorted(bins.low[1:], values, "left")
            passed = values > bins.high[level]
        low, high, down = self._low[level], self._high[level], mirrored[level]
        distance = np.abs(values.clip(low, high) / 2 - np.where(down, high, low) / 2)
        place = np.divide(distance, half[level], np.zeros(values.shape), where=half[level] > 0)
        start, end = self._span(level)
        within = place ** (1 / power[level])
        inside = start + (end - start) * np.where(down, 1 - within, within)
        return np.asarray(np.where(passed, end, np.minimum(inside, end)))

    def interval(self, coverage: float) -> Floats:
        """Shape (n, 2), with equal tails. An end that passes into an open level is infinite."""
        shares, bins = 0.5 + coverage * np.array([-0.5, 0.5]), self._bins
        ends = self.quantile(shares)
        ends[np.isinf(bins.low[0]) & (self._below[:, 1] >= shares[0]), 0] = -np.inf
        ends[np.isinf(bins.high[-1]) & (self._below[:, -2] < shares[1]), 1] = np.inf
        return ends

    def tails(self, values: Floats) -> Floats:
        """Shape (n, 2): the probability below and above each row's own value."""
        column = values[:, None]
        return np.hstack([self.cdf(column, inclusive=False), 1 - self.cdf(column)])

    def coverage_to_hold(self, values: Floats) -> Floats:
        """The least coverage whose interval, with equal tails, holds each row's value; or 2."""
        needed = 2 * self.tails(values).max(axis=1) - 1 + _ROUNDING
        inside = (values >= self._bins.low[0]) & (values <= self._bins.high[-1])
        return np.asarray(np.where(inside, needed.clip(0, 1), 2))
