"""The two terms that a linear start has for the column of sizes: its logarithm, and itself."""

import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.tables import Matrix, column_of
from .._loss.links import Link
from .._models.linear_score import LinearScore

# The prior standard deviations of the two slopes, with the size in units of its mean.
_PRIOR_DEVIATIONS = np.array([0.1, 0.25])
_SPIKE = 0.05  # a level with this share of the weight is taken for "no event"
_MATCHED_SIZES = np.array([1, 0.5, 0.05])  # in units of the mean size
_SMALLER_SIZES = 1000  # the terms go on to sizes that are so many times smaller than training's


class SizeTerms:
    """Adds a size's logarithm to the design of a linear start, and a prior for both slopes.

    Short policies are few and have few claims, so their own rows say little. A model of y itself
    therefore starts from a Poisson process: at k times the mean size, the chance of no event is its
    k-th power. A model of the ratio starts from no effect, and has only the logarithm.
    """

    def __init__(self, problem: Problem, rows: Rows, link: Link) -> None:
        """Take the rows of the problem that the start is fitted on."""
        assert problem.relative_to is not None
        self._sizes, self._count = problem.relative_to, problem.features.count
        whole, column = problem.all_rows, self._sizes.column
        self._extremes = whole.communicator.extremes(whole.select(column_of(whole.source, column)))
        own = rows.select(column_of(rows.source, column)).astype(np.float64)
        self._columns = np.array([np.log(own), own / self._sizes.typical])
        self._prior = np.zeros(2) if self._sizes.divides_all else _poisson_slopes(rows, link)
        scores = np.sum(self._prior[:, None] * self._columns, axis=0)
        self._prior_mean = scores.mean()
        self.prior_scores: Floats = scores - self._prior_mean

    def with_logarithm(self, matrix: Matrix, usable: Array) -> tuple[Matrix, Array]:
        """Append the logarithm to the rows' features, and to the mask of those that may be used."""
        logarithm, usable = self._columns[0][:, None], np.append(usable, True)
        usable[self._sizes.column] = not self._sizes.divides_all
        if isinstance(matrix, np.ndarray):
            return np.hstack([matrix, logarithm]), usable
        return sparse.csr_matrix(sparse.hstack([matrix, sparse.csr_matrix(logarithm)])), usable

    def set_penalties(self, penalties: Floats) -> None:
        """Put the prior's in place of the penalties on the two standardised columns."""
        variances = self._columns.var(axis=1).clip(1e-12) * _PRIOR_DEVIATIONS**2
        penalties[[self._count, self._sizes.column]] = 1 / variances

    def joined(self, fitted: LinearScore) -> LinearScore:
        """Add the prior to the fitted slopes, and move the logarithm's term to its own column."""
        fields = fitted.low, fitted.high, fitted.slope, fitted.if_missing, fitted.mean
        low, high, slope, if_missing, mean = (values[:-1].copy() for values in fields)
        column, (smallest, largest) = self._sizes.column, self._extremes
        low[column] = max(smallest / _SMALLER_SIZES, 1e-300)
        high[column] = max(largest, self._sizes.largest)  # from there, the answers are scaled
        slope[column] += self._prior[1] / self._sizes.typical
        mean[column] = if_missing[column] = mean[column] + fitted.mean[-1] + self._prior_mean
        log_term = column, float(fitted.slope[-1] + self._prior[0])
        return LinearScore(low, high, slope, if_missing, mean, fitted.effects, log_term)


def _poisson_slopes(rows: Rows, link: Link) -> Floats:
    """Return the slopes that give the lowest spike its probability in a Poisson process."""
    totals = rows.target.frequencies().totals
    shares = totals / totals.sum()
    spikes = np.flatnonzero(shares[:-1] >= _SPIKE)
    if len(spikes) == 0:
        return np.zeros(2)
    no_event = min(shares[: spikes[0] + 1].sum(), 0.999)
    at_mean, *others = -link.quantile(no_event**_MATCHED_SIZES)
    changes = np.column_stack([np.log(_MATCHED_SIZES[1:]), _MATCHED_SIZES[1:] - 1])
    return np.asarray(np.linalg.solve(changes, np.array(others) - at_mean), np.float64)
