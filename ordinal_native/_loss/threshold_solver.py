"""Newton's method for the thresholds, from the class sums that the gradient pass collects.

A class is a pair of bounds (see `Classes` in likelihood.py), and its sums add up its rows'
derivatives in those bounds. The Hessian in the thresholds is a diagonal plus couplings: a coupling
c between two thresholds adds ``c [[1, -1], [-1, 1]]`` to their rows and columns.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from .._common.array_types import Array, Floats
from .._common.communicator import ONE_MACHINE, Communicator
from .._common.messages import warn
from .._native import newton
from .._outcomes.target import Frequencies
from .likelihood import Labels, Likelihood
from .structures import Structure

_MAX_ITERATIONS = 200
# The Hessian's widest band in boosting. Solving a wider one takes longer than growing a small tree.
BOOSTING_BANDWIDTH = 8


class ThresholdSolver:
    """Finds starting thresholds for one set of labels, and improves them by Newton steps."""

    def __init__(
        self,
        likelihood: Likelihood,
        structure: Structure,
        frequencies: Frequencies,
        communicator: Communicator = ONE_MACHINE,
    ) -> None:
        """On a cluster, `frequencies` counts all rows, but scores and labels are one worker's."""
        self.communicator = communicator
        self.likelihood, self.structure, self.frequencies = likelihood, structure, frequencies
        half_a_row = frequencies.half_a_row
        exact_totals = frequencies.totals if frequencies.exact is None else frequencies.exact
        is_empty = exact_totals == 0
        # An inner level of width w adds `width_penalty w - barrier log(w)` to the loss. The barrier
        # keeps an empty level's width positive. The width penalty keeps it small, and keeps the
        # empty levels at either end near the others. A level that occurs only within ranges may
        # turn out empty too, so it gets both terms, scaled down as its estimated weight grows.
        barrier = is_empty * (half_a_row / (half_a_row + frequencies.totals))
        lowest, highest = frequencies.inner_ends or np.flatnonzero(exact_totals)[[0, -1]]
        empty_below, empty_above = lowest, len(barrier) - 1 - highest
        width_penalty = 0.25 * barrier
        width_penalty[:lowest] = 4 * empty_below
        width_penalty[highest + 1 :] = 4 * empty_above
        width_penalty[lowest] += empty_below > 0
        width_penalty[highest] += empty_above > 0
        self._barrier = half_a_row * barrier[1:-1]
        self._width_penalty = half_a_row * width_penalty[1:-1]
        self._totals = np.maximum(frequencies.totals, half_a_row * is_empty)

    def quantiles(self) -> Floats:
        """Return the thresholds that reproduce the levels' frequencies at score 0."""
        totals = self._totals
        cumulative = np.maximum(totals / totals.sum(), 1e-13).cumsum()  # keeps them distinct
        return self.likelihood.link.quantile(cumulative[:-1] / cumulative[-1])

    def newton(self, thresholds: Floats, sums: Floats, ends: Array | None) -> tuple[Floats, Floats]:
        """Return the thresholds' Newton step and their gradient; zeros if the sums overflowed.

        The Hessian is positive definite if its diagonal part is positive, which cauchit's need not
        be. That part's absolute value is used if the true Hessian gives no step.
        """
        gradient, true_diagonal, positive_diagonal, couplings = newton.system(
            thresholds, sums, ends, self._barrier, self._width_penalty, len(thresholds)
        )
        for diagonal in true_diagonal, positive_diagonal:
            if (step := self._descend(diagonal, couplings, gradient)) is not None:
                return step, gradient
        return 0 * thresholds, 0 * thresholds

    def _descend(self, diagonal: Floats, couplings: Floats, gradient: Floats) -> Floats | None:
        if self.structure.basis is None:
            return newton.descend(diagonal, couplings, gradient)
        return self._descend_within(diagonal, couplings, gradient)

    @np.errstate(all="ignore")
    def _descend_within(
        self, diagonal: Floats, couplings: Floats, gradient: Floats
    ) -> Floats | None:
        """Solve for the Newton step in the span of the structure's basis.

        Return None unless the Hessian is positive definite there and the step is finite.
        """
        basis = self.structure.basis
        assert basis is not None
        if len(gradient) == 1:  # nothing is constrained
            return newton.descend(diagonal, couplings, gradient)
        hessian = (basis.T * diagonal) @ basis
        for distance, band in enumerate(couplings.T, 1):
            differences = basis[distance:] - basis[:-distance]
            hessian += (differences.T * band[:-distance]) @ differences
        _, step, failed = lapack.dposv(hessian, -gradient @ basis)
        return None if failed or not np.isfinite(step).all() else basis @ step

    def boosting_step(self, thresholds: Floats, sums: Floats, ends: Array | None) -> Floats:
        """Return the thresholds after one damped step, from the same gradient pass as a tree."""
        # `curvature` is positive: each threshold's part of the curvature along a common shift.
        gradient, _, curvature, couplings = newton.system(
            thresholds, sums, ends, self._barrier, self._width_penalty, BOOSTING_BANDWIDTH
        )
        step = self._descend(curvature, couplings, gradient)
        if step is None:  # the sums overflowed
            return thresholds
        return newton.damped_move(thresholds, step, curvature)

    def fit(self, score: Floats | None, labels: Labels) -> Floats:
        """Fit the thresholds of least penalised loss for these scores.

        A `score` of None means 0 for every row. The levels' totals then replace `labels`.
        """
        totals = self.frequencies.totals
        if self.structure.fixed is not None:
            return self.structure.fixed
        if score is None:
            score = np.zeros(len(totals))
            labels = Labels(np.arange(len(totals), dtype=np.int32), totals / self.communicator.size)
        weight = labels.weight
        centre = self.communicator.average(score, weight)
        with np.errstate(over="ignore"):
            deviation = np.sqrt(1 + self.communicator.average((score - centre) ** 2, weight))
        if not deviation + abs(centre) < 1e9:
            raise ValueError(
                f"score or init_score reaches {np.abs(score).max():.3g}, but the noise has scale "
                "1: centre and rescale it to below 1e9."
            )
        start = self.structure.nearest(centre + deviation * self.quantiles())
        thresholds, value = self.refine(start, score, labels)
        if value == np.inf:
            raise ValueError(
                f"score or init_score varies too widely for the {self.likelihood.link.name} link, "
                "whose loss overflows: rescale it, or use another link."
            )
        return thresholds

    def best_constant(self, score: Floats | None, labels: Labels) -> float:
        """Return the best constant to add to the scores; 0 unless the thresholds are fixed."""
        if self.structure.fixed is None:
            return 0.0
        sliding_solver = ThresholdSolver(
            self.likelihood, self.structure.sliding(), self.frequencies, self.communicator
        )
        return float(np.mean(self.structure.fixed - sliding_solver.fit(score, labels)))

    def refine(
        self,
        thresholds: Floats,
        score: Floats,
        labels: Labels,
        tolerance: float = 1e-11,
    ) -> tuple[Floats, float]:
        """Take Newton steps until `thresholds` converge. Return them and their penalised loss."""
        total, (least, most) = self.communicator.total, self.communicator.extremes(score)

        def objective(candidate: Floats) -> float:
            losses = self.likelihood.nll(candidate, score, labels)
            width = np.diff(candidate)
            with np.errstate(over="ignore"):
                return float(
                    total(losses.sum())
                    + self._width_penalty @ width
                    - self._barrier @ np.log(width)
                )

        value, score_span = objective(thresholds), 1 + (most - least)
        if value == np.inf or self.structure.fixed is not None:
            return thresholds, value
        for _ in range(_MAX_ITERATIONS):
            sums = self.likelihood.derivatives(thresholds, score, labels, with_sums=True).sums
            step, gradient = self.newton(thresholds, total(sums), labels.ends)
            # Either the step is tiny, or the loss is flat, as it is between separable levels.
            tiny = np.abs(step) <= tolerance * (1 + np.abs(thresholds))
            if tiny.all() or -gradient @ step <= tolerance**2 * self.frequencies.totals.sum():
                return thresholds, value
            longest_move = score_span + np.ptp(thresholds)
            step /= max(1, np.abs(step).max() / longest_move)
            thresholds, value = _line_search(objective, thresholds, value, step)
        warn(
            f"The thresholds still moved by {np.abs(step).max():.1e} after {_MAX_ITERATIONS} "
            "Newton steps. Check that the scores are on the scale of the link's noise."
        )
        return thresholds, value


def _line_search(
    objective: Callable[[Floats], float], start: Floats, value: float, step: Floats
) -> tuple[Floats, float]:
    """Halve the step until the objective does not rise, or double it while that falls fast.

    Return the new thresholds and their objective. `value` is the objective at `start`.
    """
    rounding = 1e-13 * abs(value)
    for halvings in range(64):
        point = newton.ordered_move(start, step / 2**halvings)
        point_value = objective(point)
        if point_value <= value + rounding:
            break
    else:
        return start, value
    # Where the loss of cloglog or loglog is exponential, a Newton step advances by only 1.
    while halvings == 0 and 0 < point_value < value / 2:
        step, value = 2 * step, point_value
        further = newton.ordered_move(start, step)
        if (further_value := objective(further)) < point_value:
            point, point_value = further, further_value
    return point, point_value
