"""Newton's method for the thresholds, from the class sums that the gradient pass collects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._common.array_types import Array, Floats
from .._common.messages import warn
from .._inputs.rows import LevelTotals
from .._native import newton
from .likelihood import Labels, Likelihood
from .structures import Structure

_MAX_ITERATIONS = 200
LONGEST_IN_BOOSTING = 8  # springs; solving for longer ones would outlast a small tree


class Newton(NamedTuple):
    """A full Newton step, and what it is made of."""

    step: Floats
    gradient: Floats
    shift_curvature: Floats  # each threshold's share of the curvature along a common shift


class ThresholdSolver:
    """Starts and improves thresholds for one set of labels."""

    def __init__(self, likelihood: Likelihood, structure: Structure, census: LevelTotals) -> None:
        self.likelihood, self.structure, self.census = likelihood, structure, census
        self._prior = census.half_a_row
        # The penalty on an inner level of width w is `pull w - push log(w)`. The push keeps an
        # empty level open. The pull keeps it narrow, and the empty levels at either end close by.
        # A level that only ranges hold may turn out empty, but needs less help the more it has.
        exact = census.totals if census.exact is None else census.exact
        empty = (exact == 0) * (self._prior / (self._prior + census.totals))
        lowest, highest = census.reach or np.flatnonzero(exact)[[0, -1]]
        above = len(empty) - 1 - highest
        pull = 0.25 * empty
        pull[:lowest], pull[highest + 1 :] = 4 * lowest, 4 * above
        pull[lowest] += lowest > 0
        pull[highest] += above > 0
        self._push, self._pull = self._prior * empty[1:-1], self._prior * pull[1:-1]
        self._totals = np.maximum(census.totals, self._prior * (exact == 0))

    def quantiles(self) -> Floats:
        """The thresholds that give the label frequencies at score 0."""
        totals = self._totals
        cumulative = np.maximum(totals / totals.sum(), 1e-13).cumsum()  # keeps them distinct
        return self.likelihood.link.quantile(cumulative[:-1] / cumulative[-1])

    def newton(
        self, thresholds: Floats, sums: Floats, ends: Array | None, cautious: bool = False
    ) -> Newton:
        """The step for these class sums; zero if they overflowed.

        The Hessian is a diagonal plus a spring for each class, so it is positive definite once
        that diagonal is positive. Cauchit's need not be: it is made so if `cautious`, or if needed.
        """
        longest = LONGEST_IN_BOOSTING if cautious else len(thresholds)
        gradient, true, positive, spring = newton.system(
            thresholds, sums, ends, self._push, self._pull, longest
        )
        solve = newton.descend if self.structure.basis is None else self._descend_within
        for diagonal in [positive] if cautious else [true, positive]:
            if (step := solve(diagonal, spring, gradient)) is not None:
                return Newton(step, gradient, positive)
        return Newton(0 * thresholds, 0 * thresholds, np.ones_like(thresholds))

    @np.errstate(all="ignore")
    def _descend_within(self, diagonal: Floats, spring: Floats, gradient: Floats) -> Floats | None:
        """As `newton.descend`, within the structure."""
        basis = self.structure.basis
        assert basis is not None
        if len(gradient) == 1:  # nothing is constrained
            return newton.descend(diagonal, spring, gradient)
        matrix = (basis.T * diagonal) @ basis
        for reach, springs in enumerate(spring.T, 1):
            stretch = basis[reach:] - basis[:-reach]
            matrix += (stretch.T * springs[:-reach]) @ stretch
        _, step, failed = lapack.dposv(matrix, -gradient @ basis)
        return None if failed or not np.isfinite(step).all() else basis @ step

    def boosting_step(self, thresholds: Floats, sums: Floats, ends: Array | None) -> Floats:
        """New thresholds, to go with a tree that is fitted to the same gradient pass."""
        step, _, curvature = self.newton(thresholds, sums, ends, cautious=True)
        newton.bound(thresholds, step)  # no line search checks this step
        # The tree also removes `learning_rate` of the common shift. Taking half of it here
        # converges at any rate up to 1.5; taking all of it would oscillate at 1.
        shift = 0.5 * curvature.dot(step) / np.add.reduce(curvature)
        return newton.ordered_move(thresholds, step, shift)

    def fit(self, score: Floats | None, labels: Labels) -> Floats:
        """The best thresholds for these scores. None stands for all 0, and needs no rows."""
        totals = self.census.totals
        if self.structure.fixed is not None:
            return self.structure.fixed
        if score is None:
            score = np.zeros(len(totals))
            labels = Labels(np.arange(len(totals), dtype=np.int32), totals)
        weight = labels.weight
        centre = np.average(score, weights=weight)
        with np.errstate(over="ignore"):
            spread = np.sqrt(1 + np.average((score - centre) ** 2, weights=weight))
        if not spread + abs(centre) < 1e9:
            raise ValueError(
                f"score reaches {np.abs(score).max():.3g}, but the noise has scale 1: "
                "centre and rescale the scores to below 1e9."
            )
        start = self.structure.nearest(centre + spread * self.quantiles())
        thresholds, value = self.refine(start, score, labels)
        if value == np.inf:
            raise ValueError(
                f"score spreads too widely for the {self.likelihood.link.name} link, whose loss "
                "overflows: rescale the scores, or use another link."
            )
        return thresholds

    def best_constant(self, score: Floats | None, labels: Labels) -> float:
        """What to add to the scores so that they suit fixed thresholds; 0 for learned ones."""
        if self.structure.fixed is None:
            return 0.0
        free = ThresholdSolver(self.likelihood, self.structure.sliding(), self.census)
        return float(np.mean(self.structure.fixed - free.fit(score, labels)))

    def refine(
        self,
        thresholds: Floats,
        score: Floats,
        labels: Labels,
        tolerance: float = 1e-11,
    ) -> tuple[Floats, float]:
        """Iterate from a start. Return the thresholds and their penalised loss."""

        def objective(at: Floats) -> float:
            losses = self.likelihood.nll(at, score, labels)
            width = np.diff(at)
            with np.errstate(over="ignore"):
                return float(losses.sum() + self._pull @ width - self._push @ np.log(width))

        value, reach = objective(thresholds), 1 + np.ptp(score)
        if value == np.inf or self.structure.fixed is not None:
            return thresholds, value
        for _ in range(_MAX_ITERATIONS):
            sums = self.likelihood.derivatives(thresholds, score, labels, with_sums=True).sums
            step, gradient, _ = self.newton(thresholds, sums, labels.ends)
            # Either the step is tiny, or the loss is flat, as it is between separable levels.
            tiny = np.abs(step) <= tolerance * (1 + np.abs(thresholds))
            if tiny.all() or -gradient @ step <= tolerance**2 * self.census.totals.sum():
                return thresholds, value
            step /= max(1, np.abs(step).max() / (reach + np.ptp(thresholds)))
            thresholds, value = _line_search(objective, thresholds, value, step)
        warn(
            f"The thresholds still moved by {np.abs(step).max():.1e} after {_MAX_ITERATIONS} "
            "Newton steps. Check that the scores are on the scale of the link's noise."
        )
        return thresholds, value


def _line_search(
    objective: Callable[[Floats], float], start: Floats, value: float, step: Floats
) -> tuple[Floats, float]:
    """Halve the step until the objective does not rise, or double it while that falls fast."""
    rounding = 1e-13 * abs(value)
    for halvings in range(64):
        point = newton.ordered_move(start, step / 2**halvings)
        reached = objective(point)
        if reached <= value + rounding:
            break
    else:
        return start, value
    # On the exponential side of the Gumbel links, Newton advances by only 1 each time.
    while halvings == 0 and 0 < reached < value / 2:
        step, value = 2 * step, reached
        further = newton.ordered_move(start, step)
        if (lower := objective(further)) < reached:
            point, reached = further, lower
    return point, reached
