"""A regressor's predictive distributions, in the outcome's own units."""

from typing import cast

import numpy as np

from .._common.array_types import Floats
from .._inputs.bins import Bins
from .._native import runtime
from .model import Model

_ROUNDING = 1e-9  # allows for the error of turning a probability into a quantile and back
_UNCLIPPED = np.array([-np.inf, np.inf])


class Distributions:
    """The predictive distribution of each of n rows, given their scores, of shape (scores, n).

    An argument of shape (m,) is for every row, and one of shape (n, m) has each row's own. With
    `sizes`, the model's levels are ratios, and each row's answers are multiplied by its size.
    """

    def __init__(
        self, model: Model, scores: Floats, sizes: Floats | None, threads: int | None
    ) -> None:
        self._sizes = None if sizes is None else sizes[:, None]
        self._bins, self._summariser = cast(Bins, model.levels), model.summariser
        self._scores, self._run_on = scores, (runtime.simd_index(), runtime.thread_count(threads))
        self.met_unbounded = False  # whether a quantile or a bound fell in an unbounded level

    def _in_levels(self, values: Floats) -> Floats:
        """Convert values from the units of y to those of the model's levels."""
        if self._sizes is None or self._bins.relative_to is None:
            return values
        return self._bins.relative_to.ratios(values, self._sizes)

    def _in_outcome(self, values: Floats) -> Floats:
        """Convert values of shape (n, m) back to the units of y."""
        return values if self._sizes is None else values * self._sizes

    def mean(self, bounds: Floats = _UNCLIPPED) -> Floats:
        """Return each row's mean of the outcome clipped to a lower and an upper bound."""
        if bounds is not _UNCLIPPED and self._bins.is_unbounded:
            self.met_unbounded |= self._bins.any_unbounded(self._in_levels(bounds))
        if self._sizes is None or bounds is _UNCLIPPED:
            means = self._summariser.means(
                self._scores, np.ascontiguousarray(bounds), *self._run_on
            )
            return self._in_outcome(means)[:, 0]
        with np.errstate(over="ignore"):
            own = np.ascontiguousarray(np.nan_to_num(bounds / self._sizes))
        means = self._in_outcome(self._summariser.means(self._scores, own, *self._run_on))
        return means[:, 0].clip(*bounds.T)

    def quantile(self, shares: Floats, may_be_infinite: bool = False) -> Floats:
        """Return the least value at which each row's CDF reaches each share, shape (n, m).

        One in an unbounded level stops at the level's finite bound, unless it `may_be_infinite`.
        """
        return self._in_outcome(self._quantile_in_levels(shares, may_be_infinite))

    def _quantile_in_levels(self, shares: Floats, may_be_infinite: bool) -> Floats:
        found, met_unbounded = self._summariser.quantiles(
            self._scores, np.ascontiguousarray(shares), may_be_infinite, *self._run_on
        )
        self.met_unbounded |= met_unbounded
        return found

    def cdf(self, values: Floats, inclusive: bool = True) -> Floats:
        """Return each row's ``P(y <= value)``, or ``P(y < value)`` if not `inclusive`."""
        values = self._in_levels(values)
        slack = self._bins.resolution.slack(values)
        values = np.ascontiguousarray(values + slack if inclusive else values - slack)
        return self._summariser.cdf(self._scores, values, inclusive, *self._run_on)

    def interval(self, coverage: float) -> Floats:
        """Return each row's equal-tailed interval, shape (n, 2).

        An end is infinite if it falls in the unbounded level on its own side.
        """
        shares, bins = 0.5 + coverage * np.array([-0.5, 0.5]), self._bins
        ends = self._quantile_in_levels(shares, may_be_infinite=True)
        ends[ends[:, 0] == np.inf, 0] = bins.low[-1]
        ends[ends[:, 1] == -np.inf, 1] = bins.high[0]
        if slack := bins.resolution.absolute_slack:  # a computed point may miss the user's own
            ends += np.where(np.isin(ends, bins.high), 0, [-slack, slack])
        if bins.relative_to is not None:  # and so may a ratio that was rounded
            ends *= 1 + np.sign(ends) * [-1, 1] * bins.relative_to.rounding
        return self._in_outcome(ends)

    def tails(self, values: Floats) -> Floats:
        """Return each row's probability below and above its own value, shape (n, 2)."""
        column = values[:, None]
        return np.hstack([self.cdf(column, inclusive=False), 1 - self.cdf(column)])

    def coverage_to_hold(self, values: Floats) -> Floats:
        """Return the least coverage whose equal-tailed interval contains each row's value.

        A value outside the bounds of all levels gets 2, which no coverage reaches.
        """
        needed = 2 * self.tails(values).max(axis=1) - 1 + _ROUNDING
        values = self._in_levels(values[:, None])[:, 0]
        inside = (values >= self._bins.low[0]) & (values <= self._bins.high[-1])
        return np.asarray(np.where(inside, needed.clip(0, 1), 2))
