"""A regressor's predictive distributions, in the outcome's own units."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._models.numeric import NumericModel
from .._native import runtime
from .._native.distribution_kernels import Summariser
from .._outcomes.bins import Bins
from .._outcomes.numeric_labels import DOUBLE_EPSILON, NumericLabels
from .._outcomes.queries import NO_CLIP, Queries
from .._outcomes.sizes import read_sizes
from .._outcomes.target import Target
from .._probabilities.decisions import expected_rank
from .._tables.vectors import check_length
from .batches import Batch, Batches

_ROUNDING = 1e-9  # allows for the error of turning a probability into a quantile and back


class Distributions:
    """The predictive distribution of each of n rows, given their scores, of shape (scores, n).

    An argument of shape (m,) is for every row, and one of shape (n, m) has each row's own. Bins
    that are relative to a column need the rows' `sizes`. An `epsilon` is that of the type in which
    values were given.
    """

    def __init__(
        self,
        bins: Bins,
        summariser: Summariser,
        scores: Floats,
        sizes: Array | None,
        threads: int | None,
    ) -> None:
        self._bins, self._summariser = bins, summariser
        self._sizes = None if sizes is None else sizes[:, None]
        self._scores, self._run_on = scores, (runtime.simd_index(), runtime.thread_count(threads))

    def __len__(self) -> int:
        return int(self._scores.shape[1])

    def _in_outcome(self, values: Floats) -> Floats:
        """Convert values of shape (n, m) from the units of the levels to those of y."""
        if self._sizes is None or self._bins.relative_to is None:
            return values
        return self._bins.relative_to.outcomes(values, self._sizes)

    def mean(self, bounds: Floats = NO_CLIP.numbers) -> Floats:
        """Return each row's mean of y clipped to two bounds. An open level counts at its own."""
        if self._sizes is None or self._bins.relative_to is None:
            bounds = np.ascontiguousarray(bounds)
            return self._summariser.means(self._scores, bounds, *self._run_on)[:, 0]
        scales = self._bins.relative_to.scales(self._sizes)
        with np.errstate(over="ignore"):
            own = np.ascontiguousarray(np.nan_to_num(bounds / scales))
        means = self._summariser.means(self._scores, own, *self._run_on) * scales
        return means[:, 0].clip(*bounds.T)

    def quantile(self, probabilities: Floats) -> Floats:
        """Return the least value at which each row's CDF reaches each probability, shape (n, m).

        One that falls in an open level is infinite.
        """
        found = self._quantile_in_levels(probabilities)
        if self._sizes is not None and self._bins.relative_to is not None:
            found = self._bins.relative_to.rounded_up(found, self._sizes)
        return self._in_outcome(found)

    def _quantile_in_levels(self, probabilities: Floats) -> Floats:
        return self._summariser.quantiles(
            self._scores, np.ascontiguousarray(probabilities), *self._run_on
        )

    def cdf(self, values: Floats, epsilon: float = DOUBLE_EPSILON) -> Floats:
        """Return each row's ``P(y <= value)``, which is NaN for a value within an open level."""
        found = self.cdf_within_limits(values, epsilon)
        if self._bins.is_open:
            below, above = self._bins.past_limits(values, self._sizes, epsilon)
            np.copyto(found, np.nan, where=(below | above) & np.isfinite(values))
        return found

    def cdf_within_limits(self, values: Floats, epsilon: float) -> Floats:
        """Return the `cdf`, as if open levels lay infinitely far off."""
        return self._cdf_in_levels(self._bins.widened(values, self._sizes, epsilon, 1), True)

    def _cdf_in_levels(self, values: Floats, inclusive: bool) -> Floats:
        values = np.ascontiguousarray(values)
        return self._summariser.cdf(self._scores, values, inclusive, *self._run_on)

    def interval(self, coverage: float) -> Floats:
        """Return each row's equal-tailed interval, shape (n, 2).

        An end is infinite if it falls in the open level on its own side.
        """
        bins, outward = self._bins, (-1, 1)
        ends = self._quantile_in_levels(np.array([0.5 - coverage / 2, 0.5 + coverage / 2]))
        if bins.is_open:
            ends = ends.clip([-np.inf, bins.limits[0]], [bins.limits[1], np.inf])
        if slack := bins.resolution.absolute_slack:  # a computed point may miss the user's own
            ends += np.where(np.isin(ends, bins.high), 0, (-slack, slack))
        sizes, relative_to = self._sizes, bins.relative_to
        if sizes is not None and relative_to is not None:  # and so may a ratio that was rounded
            rounding = relative_to.is_scaled(sizes) * relative_to.rounding(sizes)
            ends *= 1 + np.sign(ends) * outward * rounding
        return self._in_outcome(ends)

    def tails(self, values: Floats, epsilon: float = DOUBLE_EPSILON) -> Floats:
        """Return each row's probability below and above its own value, shape (n, 2).

        All values within an open level count as tied.
        """
        (least, most), (lower, upper) = self._widened(values, epsilon), self._bins.limits
        most = np.where(least > upper, np.inf, np.maximum(most, lower))
        return np.hstack([self._cdf_in_levels(least, False), 1 - self._cdf_in_levels(most, True)])

    def coverage_to_hold(self, values: Floats, epsilon: float = DOUBLE_EPSILON) -> Floats:
        """Return the least coverage whose equal-tailed interval contains each row's value.

        A value outside the bounds of all levels gets 2, which no coverage reaches.
        """
        needed = 2 * self.tails(values, epsilon).max(axis=1) - 1 + _ROUNDING
        least, most = self._widened(values, epsilon)
        inside = (most >= self._bins.low[0]) & (least <= self._bins.high[-1])
        return np.asarray(np.where(inside[:, 0], needed.clip(0, 1), 2))

    def _widened(self, values: Floats, epsilon: float) -> tuple[Floats, Floats]:
        """Return the least and the most that each row's value may mean, each of shape (n, 1)."""
        widened, column = self._bins.widened, values[:, None]
        return widened(column, self._sizes, epsilon, -1), widened(column, self._sizes, epsilon, 1)


def numeric_model(rows: Batch | Batches) -> NumericModel:
    """Return the model of a regressor's rows."""
    return cast(NumericModel, rows.predictor.model)


def distributions_of(batch: Batch) -> Distributions:
    """Return the distribution of each of a regressor's rows."""
    bins = numeric_model(batch).bins
    sizes = None if bins.relative_to is None else sizes_of(batch)
    return Distributions(bins, batch.predictor.summariser, batch.scores(), sizes, batch.threads)


def means_of(batch: Batch) -> Floats:
    """Return each row's expected rank or, for a regressor, its mean in the units of y."""
    if isinstance(batch.model, NumericModel):
        return distributions_of(batch).mean()
    return expected_rank(batch.proba())


def sizes_of(rows: Batch | Batches) -> Array | None:
    """Return each row's value in a regressor's column of sizes, if there is one."""
    model = numeric_model(rows)
    if (column := model.direct_column) is None:
        return None
    if isinstance(rows, Batches):
        return rows.collect(lambda batch: np.asarray(sizes_of(batch)))
    return read_sizes(rows.data, column, model.features, "X", rows.rows)


def numeric_target(batches: Batches, y: ArrayLike, name: str) -> Target:
    """Return the ranks of some rows' outcomes among a regressor's levels."""
    labels = NumericLabels.read(y, name)
    check_length(labels.low, name, batches.row_count, "X")
    return numeric_model(batches).bins.target(labels, sizes_of(batches))


def check_clip(clip: Queries, batches: Batches) -> None:
    """Refuse bounds that leave the mean of these rows unknown."""
    model = numeric_model(batches)
    if any(model.needs_clip):
        model.check_clip(clip, sizes_of(batches))
