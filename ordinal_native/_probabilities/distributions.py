"""Predictive distributions in the outcome's own units, from the probabilities of `Bins`.

Within a level, the quantile function is the power curve that has the level's lowest, mean and
highest value. It is flat at the end nearer to the mean, so one outlier moves few quantiles.
Distances are taken from that end, as the outlier's size would round them away.
"""

from functools import cached_property

import numpy as np

from .._common.array_types import Array, Floats
from .._inputs.bins import Bins

_ROUNDING = 1e-9  # allows for the error of turning a probability into a quantile and back


class Distributions:
    """The predictive distribution of each of n rows.

    `quantile` and `cdf` take an array of shape (m,) or (n, m), and return shape (n, m).
    """

    def __init__(self, bins: Bins, proba: Floats) -> None:
        self._bins, self._proba = bins, proba
        # Means and quantiles stop at the finite bound of an open level.
        self._low = np.where(np.isinf(bins.low), bins.mean, bins.low)
        self._high = np.where(np.isinf(bins.high), bins.mean, bins.high)

    def __len__(self) -> int:
        return len(self._proba)

    @cached_property
    def _below(self) -> Floats:
        """Each row's probability below each level, and a last column of 1, shape (n, K + 1)."""
        below = np.zeros((len(self._proba), len(self._bins) + 1))
        np.minimum(self._proba.cumsum(axis=1), 1, out=below[:, 1:])
        below[:, -1] = 1
        return below

    @cached_property
    def _curves(self) -> tuple[Floats, Floats, Array]:
        """Each level's half width, the power of its quantile curve, and whether that is mirrored.

        A mirrored curve is flat at the level's upper end. Half a width cannot overflow.
        """
        bins = self._bins
        half_width = self._high / 2 - self._low / 2
        mean_position = np.divide(
            bins.mean / 2 - self._low / 2,
            half_width,
            out=np.full(len(bins), 0.5),
            where=half_width > 0,
        )
        # The mean of u ** power over [0, 1] is 1 / (power + 1).
        power = 1 / np.minimum(mean_position, 1 - mean_position).clip(1e-12) - 1
        return half_width, power, mean_position > 0.5

    def _cdf_at_ends(self, rank: Array) -> tuple[Floats, Floats]:
        """Return each row's cumulative probability at the start and the end of the given levels."""
        rows = np.arange(len(self._proba))[:, None]
        return self._below[rows, rank], self._below[rows, rank + 1]

    def mean(self) -> Floats:
        """Return each row's mean outcome, shape (n,)."""
        bins = self._bins
        return np.asarray((self._proba * bins.mean).sum(axis=1).clip(self._low[0], self._high[-1]))

    def quantile(self, shares: Floats) -> Floats:
        """Return the least value at which each row's CDF reaches each share."""
        half_width, power, is_mirrored = self._curves
        rows, last = np.arange(len(self._proba))[:, None], len(self._bins) - 1
        rank = np.zeros(np.broadcast_shapes(rows.shape, shares.shape), np.intp)
        for bit in reversed(range(last.bit_length())):  # a binary search in every row at once
            further = np.minimum(rank + (1 << bit), last)
            rank = np.where((self._below[rows, further] < shares) | (shares == 1), further, rank)
        start, end = self._cdf_at_ends(rank)
        # In a level of probability 0, take the lower end if it is the first, and else the upper.
        if_empty = (rank > 0).astype(np.float64)
        within = np.divide(shares - start, end - start, out=if_empty, where=end > start)
        low, high, mirrored = self._low[rank], self._high[rank], is_mirrored[rank]
        # The distance from the curve's flat end, as a fraction of the level's width.
        fraction = np.where(mirrored, 1 - within, within).clip(0, 1) ** power[rank]
        half_distance = half_width[rank] * fraction
        half_value = np.where(mirrored, high / 2 - half_distance, low / 2 + half_distance)
        far_end = np.where(mirrored, low, high)
        return np.where(fraction < 1, (2 * half_value).clip(low, high), far_end)

    def cdf(self, values: Floats, inclusive: bool = True) -> Floats:
        """Return each row's ``P(y <= value)``, or ``P(y < value)`` if not `inclusive`."""
        bins = self._bins
        half_width, power, is_mirrored = self._curves
        if inclusive:
            rank = np.searchsorted(bins.low[1:], values, "right")
            past_level = values >= bins.high[rank]
        else:
            rank = np.searchsorted(bins.low[1:], values, "left")
            past_level = values > bins.high[rank]
        low, high, mirrored = self._low[rank], self._high[rank], is_mirrored[rank]
        flat_end = np.where(mirrored, high, low)
        half_distance = np.abs(values.clip(low, high) / 2 - flat_end / 2)
        fraction = np.divide(
            half_distance, half_width[rank], out=np.zeros(values.shape), where=half_width[rank] > 0
        )
        start, end = self._cdf_at_ends(rank)
        within = fraction ** (1 / power[rank])
        inside = start + (end - start) * np.where(mirrored, 1 - within, within)
        return np.asarray(np.where(past_level, end, np.minimum(inside, end)))

    def interval(self, coverage: float) -> Floats:
        """Return each row's equal-tailed interval, shape (n, 2).

        An end that falls in an unbounded level is infinite.
        """
        shares, bins = 0.5 + coverage * np.array([-0.5, 0.5]), self._bins
        ends = self.quantile(shares)
        ends[np.isinf(bins.low[0]) & (self._below[:, 1] >= shares[0]), 0] = -np.inf
        ends[np.isinf(bins.high[-1]) & (self._below[:, -2] < shares[1]), 1] = np.inf
        return ends

    def tails(self, values: Floats) -> Floats:
        """Return each row's probability below and above its own value, shape (n, 2)."""
        column = values[:, None]
        return np.hstack([self.cdf(column, inclusive=False), 1 - self.cdf(column)])

    def coverage_to_hold(self, values: Floats) -> Floats:
        """Return the least coverage whose equal-tailed interval contains each row's value.

        A value outside the bounds of all levels gets 2, which no coverage reaches.
        """
        needed = 2 * self.tails(values).max(axis=1) - 1 + _ROUNDING
        inside = (values >= self._bins.low[0]) & (values <= self._bins.high[-1])
        return np.asarray(np.where(inside, needed.clip(0, 1), 2))
