"""Predictive distributions in the outcome's own units, from the probabilities of `Bins`."""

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
        self._bins, self._curves, self._proba = bins, bins.curves, proba

    def __len__(self) -> int:
        return len(self._proba)

    @cached_property
    def _below(self) -> Floats:
        """Each row's probability below each level, and a last column of 1, shape (n, K + 1)."""
        below = np.zeros((len(self._proba), len(self._bins) + 1))
        np.minimum(self._proba.cumsum(axis=1), 1, out=below[:, 1:])
        below[:, -1] = 1
        return below

    def _cdf_at_ends(self, rank: Array) -> tuple[Floats, Floats]:
        """Return each row's cumulative probability at the start and the end of the given levels."""
        rows = np.arange(len(self._proba))[:, None]
        return self._below[rows, rank], self._below[rows, rank + 1]

    def mean(self) -> Floats:
        """Return each row's mean outcome, shape (n,)."""
        means = (self._proba * self._bins.mean).sum(axis=1)
        return np.asarray(means.clip(self._curves.low[0], self._curves.high[-1]))

    def quantile(self, shares: Floats) -> Floats:
        """Return the least value at which each row's CDF reaches each share."""
        rows, last = np.arange(len(self._proba))[:, None], len(self._bins) - 1
        rank = np.zeros(np.broadcast_shapes(rows.shape, shares.shape), np.intp)
        for bit in reversed(range(last.bit_length())):  # a binary search in every row at once
            further = np.minimum(rank + (1 << bit), last)
            rank = np.where((self._below[rows, further] < shares) | (shares == 1), further, rank)
        start, end = self._cdf_at_ends(rank)
        # In a level of probability 0, take the lower end if it is the first, and else the upper.
        if_empty = (rank > 0).astype(np.float64)
        reached = np.where(shares < end, shares - self._curves.share_slack, shares)
        within = np.divide(reached - start, end - start, out=if_empty, where=end > start)
        return self._curves.value(rank, within)

    def cdf(self, values: Floats, inclusive: bool = True) -> Floats:
        """Return each row's ``P(y <= value)``, or ``P(y < value)`` if not `inclusive`."""
        bins, slack = self._bins, self._bins.resolution.slack(values)
        if inclusive:
            values = values + slack
            rank = np.searchsorted(bins.low[1:], values, "right")
            past_level = values >= bins.high[rank]
        else:
            values = values - slack
            rank = np.searchsorted(bins.low[1:], values, "left")
            past_level = values > bins.high[rank]
        start, end = self._cdf_at_ends(rank)
        inside = start + (end - start) * self._curves.share(rank, values, inclusive)
        return np.asarray(np.where(past_level, end, np.minimum(inside, end)))

    def interval(self, coverage: float) -> Floats:
        """Return each row's equal-tailed interval, shape (n, 2).

        An end that falls in an unbounded level is infinite.
        """
        shares, bins = 0.5 + coverage * np.array([-0.5, 0.5]), self._bins
        ends = self.quantile(shares)
        if slack := bins.resolution.absolute_slack:  # a computed point may miss the user's own
            ends += np.where(np.isin(ends, bins.high), 0, [-slack, slack])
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
