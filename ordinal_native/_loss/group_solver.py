"""Thresholds for each group, shrunk toward the shared ones. docs/maths.md gives the model.

A `table` has shape (groups + 1, K - 1): the shared thresholds, then those of each group. A Hessian
is a diagonal and couplings between thresholds, as `newton.system` returns them.
"""

import numpy as np

from .._common.array_types import Array, Floats
from .._native import newton
from .likelihood import OPEN
from .threshold_solver import BOOSTING_BANDWIDTH, ThresholdSolver

# The penalty's strength is measured in rows.
_FIRST_STRENGTH = 50.0
_STRENGTH_LIMITS = (1.0, 1e6)

_Hessian = tuple[Floats, Floats]  # the diagonal part and the couplings


class GroupSolver:
    """Updates each group's thresholds, with a penalty on their deviation from the shared ones.

    The penalty is worth `strength` rows in each group that follow the shared thresholds. The
    strength is learned by MacKay's rule, so groups that do not differ get nearly equal thresholds.
    """

    def __init__(self, shared: ThresholdSolver, sizes: Floats) -> None:
        """`sizes` has the total weight of the rows without a group, then that of each group."""
        self._shared, self._sizes, self.strength = shared, sizes, _FIRST_STRENGTH

    def start(self, shared: Floats) -> Floats:
        """Return a flattened table in which every group has the shared thresholds."""
        return np.tile(shared, len(self._sizes))

    def boosting_step(self, thresholds: Floats, sums: Floats, ends: Array | None) -> Floats:
        """Return the flattened table after a step for all rows pooled, then one for each group."""
        assert ends is not None
        table = thresholds.reshape(len(self._sizes), -1)
        pooled_ends = np.where(ends == OPEN, OPEN, ends % table.shape[1]).astype(np.int32)
        shared = self._shared.boosting_step(table[0], sums, pooled_ends)
        new_table = np.tile(shared, (len(table), 1))
        # The shared thresholds become a weighted mean of the table. Each group that has rows counts
        # as `strength` rows, here 1. The rows without a group use the shared thresholds directly,
        # so they count with their whole weight.
        has_rows = self._sizes[1:] > 0
        mean_weights = np.r_[self._sizes[0] / self.strength, has_rows]
        if np.count_nonzero(mean_weights) > 1:
            row_hessian = self._average_row_hessian(table[0], sums, pooled_ends)
            step = self._newton_step(table, sums, ends, shared, row_hessian)
            self._learn_strength(table + step, mean_weights, row_hessian)
            # Half of each deviation's step, as the tree may split on the group and take some too.
            # The shared move stretches a group's levels; subtracted, it could close a narrow one.
            shared_move = np.interp(table, table[0], shared - table[0])
            moved = _move_in_order(table, (step + shared_move) / 2)
            groups_with_rows = np.flatnonzero(has_rows) + 1
            new_table[:] = np.average(moved, axis=0, weights=mean_weights)
            new_table[groups_with_rows] = moved[groups_with_rows]
        return new_table.ravel()

    def _average_row_hessian(self, shared: Floats, sums: Floats, pooled_ends: Array) -> _Hessian:
        """Return the loss's Hessian in the shared thresholds, per unit of row weight."""
        no_penalty = np.zeros(len(shared) - 1)
        _, _, diagonal, couplings = newton.system(
            shared, sums, pooled_ends, no_penalty, no_penalty, BOOSTING_BANDWIDTH
        )
        total_weight = self._sizes.sum()
        return diagonal / total_weight, couplings / total_weight

    def _newton_step(
        self, table: Floats, sums: Floats, ends: Array, shared: Floats, row_hessian: _Hessian
    ) -> Floats:
        """Return the penalised Newton step for the whole table, or zeros if there is none.

        Each group is one block of a single banded system.
        """
        penalty_diagonal, penalty_couplings = (self.strength * part for part in row_hessian)
        # A log barrier worth half a row in each level keeps a group's thresholds apart. With the
        # width penalty, its minimum is at the shared width. The last 0 is for the gap between one
        # group's highest threshold and the next group's lowest.
        barrier = np.r_[np.full(len(shared) - 1, self._shared.frequencies.half_a_row), 0]
        width_penalty = barrier / np.diff(shared, append=np.inf)
        barriers = np.tile(barrier, len(table))[:-1]
        width_penalties = np.tile(width_penalty, len(table))[:-1]
        gradient, _, diagonal, couplings = newton.system(
            table.ravel(), sums, ends, barriers, width_penalties, BOOSTING_BANDWIDTH
        )
        penalty_gradient = _hessian_product(penalty_diagonal, penalty_couplings, table - shared)
        step = newton.descend(
            diagonal + np.tile(penalty_diagonal, len(table)),
            couplings + np.tile(penalty_couplings, (len(table), 1)),
            gradient + penalty_gradient.ravel(),
        )
        return np.zeros(table.shape) if step is None else step.reshape(table.shape)

    def _learn_strength(self, table: Floats, mean_weights: Floats, row_hessian: _Hessian) -> None:
        """Set `strength` to the groups' degrees of freedom over their squared deviations."""
        sizes = self._sizes[1:]
        deviations = table[1:] - np.average(table, axis=0, weights=mean_weights)
        deviations[sizes == 0] = 0
        effective_groups = np.sum(sizes / (sizes + self.strength))
        degrees_of_freedom = effective_groups * (1 - 1 / mean_weights.sum()) * table.shape[1]
        squares = np.sum(deviations * _hessian_product(*row_hessian, deviations))
        if squares > 0:
            self.strength = float(np.clip(degrees_of_freedom / squares, *_STRENGTH_LIMITS))


def _hessian_product(diagonal: Floats, couplings: Floats, vectors: Floats) -> Floats:
    """Multiply each of `vectors`, shape (count, K - 1), by the Hessian with these two parts."""
    product = diagonal * vectors
    for distance, band in enumerate(couplings.T, 1):
        term = band[:-distance] * (vectors[:, distance:] - vectors[:, :-distance])
        product[:, distance:] += term
        product[:, :-distance] -= term
    return product


def _move_in_order(table: Floats, step: Floats) -> Floats:
    """Return ``table + step``, with each group's step shortened where it is too long.

    No threshold moves by more than 1, and every level keeps a quarter of its width.
    """
    narrowing = -np.diff(step) / (0.75 * np.diff(table))
    excess = np.hstack([narrowing, np.abs(step)]).max(axis=1, initial=1, keepdims=True)
    return np.asarray(table + step / excess)
