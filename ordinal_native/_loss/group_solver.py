"""Thresholds for each group, pulled toward the shared ones. docs/maths.md gives the model."""

from functools import partial

import numpy as np

from .._common.array_types import Array, Floats
from .._native import newton
from .classes import OPEN
from .threshold_solver import LONGEST_IN_BOOSTING, ThresholdSolver

_FIRST_STRENGTH, _STRENGTHS = 50.0, (1.0, 1e6)  # in rows
_system = partial(newton.system, longest=LONGEST_IN_BOOSTING)


class GroupSolver:
    """Each group also has `strength` imaginary rows that follow the shared thresholds.

    The strength is learned, by MacKay's rule, so groups that do not differ are not told apart.
    """

    def __init__(self, shared: ThresholdSolver, sizes: Floats) -> None:
        """`sizes` has each group's weight, after that of the rows without a group."""
        self._shared, self._sizes, self.strength = shared, sizes, _FIRST_STRENGTH

    def start(self, shared: Floats) -> Floats:
        """All groups alike."""
        return np.tile(shared, len(self._sizes))

    def boosting_step(self, thresholds: Floats, sums: Floats, ends: Array | None) -> Floats:
        """The shared step for the pooled rows, and then a step for each group's own deviation."""
        assert ends is not None
        table = thresholds.reshape(len(self._sizes), -1)
        pooled = np.where(ends == OPEN, OPEN, ends % table.shape[1]).astype(np.int32)
        shared = self._shared.boosting_step(table[0], sums, pooled)
        moved = np.tile(shared, (len(table), 1))
        # The rows without a group have the shared thresholds themselves, so they pull with all
        # their weight, and each group with that of its imaginary rows.
        say = np.r_[self._sizes[0] / self.strength, self._sizes[1:] > 0]
        if np.count_nonzero(say) > 1:
            none = np.zeros(len(shared) - 1)
            _, _, diagonal, springs = _system(table[0], sums, pooled, none, none)
            per_row = diagonal / self._sizes.sum(), springs / self._sizes.sum()
            step = self._step(table, sums, ends, shared, *per_row)
            self._learn_strength(table + step, say, *per_row)
            # Half of each deviation's step, as the tree may split on the group and take some too.
            own, seen = (
                _in_order(table, (step + shared - table[0]) / 2),
                np.flatnonzero(say[1:]) + 1,
            )
            moved[:], moved[seen] = np.average(own, axis=0, weights=say), own[seen]
        return moved.ravel()

    def _step(
        self, table: Floats, sums: Floats, ends: Array, shared: Floats, *per_row: Floats
    ) -> Floats:
        """Newton's, for all groups at once: theirs are the blocks of one banded system."""
        diagonal, springs = (self.strength * part for part in per_row)
        # Half a row more in each level is a barrier that keeps a group's thresholds apart.
        push = np.r_[np.full(len(shared) - 1, self._shared.census.half_a_row), 0]
        pull = push / np.diff(shared, append=np.inf)
        push, pull = (np.tile(part, len(table))[:-1] for part in (push, pull))
        gradient, _, own_diagonal, own_springs = _system(table.ravel(), sums, ends, push, pull)
        step = newton.descend(
            own_diagonal + np.tile(diagonal, len(table)),
            own_springs + np.tile(springs, (len(table), 1)),
            gradient + _times(diagonal, springs, table - shared).ravel(),
        )
        return np.zeros(table.shape) if step is None else step.reshape(table.shape)

    def _learn_strength(self, own: Floats, say: Floats, diagonal: Floats, springs: Floats) -> None:
        """The degrees of freedom that the groups use, over the squared size of their deviations."""
        sizes, deviations = self._sizes[1:], own[1:] - np.average(own, axis=0, weights=say)
        deviations[sizes == 0] = 0
        freedom = np.sum(sizes / (sizes + self.strength)) * (1 - 1 / say.sum()) * own.shape[1]
        squares = np.sum(deviations * _times(diagonal, springs, deviations))
        if squares > 0:
            self.strength = float(np.clip(freedom / squares, *_STRENGTHS))


def _times(diagonal: Floats, springs: Floats, rows: Floats) -> Floats:
    """Each row times the Hessian of `newton.system`."""
    product = diagonal * rows
    for reach, spring in enumerate(springs.T, 1):
        force = spring[:-reach] * (rows[:, reach:] - rows[:, :-reach])
        product[:, reach:] += force
        product[:, :-reach] -= force
    return product


def _in_order(table: Floats, step: Floats) -> Floats:
    """Move each row by 1 at most, and so that each of its levels keeps a quarter of its width."""
    narrowing = -np.diff(step) / (0.75 * np.diff(table))
    excess = np.hstack([narrowing, np.abs(step)]).max(axis=1, initial=1, keepdims=True)
    return np.asarray(table + step / excess)
