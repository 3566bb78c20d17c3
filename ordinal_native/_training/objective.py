"""The objective that LightGBM calls, which also learns the thresholds while the trees grow."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats
from .._inputs.target import Target
from .._loss.group_solver import GroupSolver
from .._loss.likelihood import Labels
from .._loss.threshold_solver import ThresholdSolver
from .._models.model import Score
from .spread_trees import SpreadTrees

_QUANTILES, _SORTED_SCORES = 50, 2000
# LightGBM's limits on a leaf assume weights of about 1. Far smaller ones are scaled to a mean of 1.
_LEAST_MEAN_WEIGHT = 0.1
_SEED = 0x6F7264696E616C  # not a common one, from which a simulated feature may have been drawn


class Snapshot(NamedTuple):
    """One Dataset's scores in some round, and the thresholds and any spreads that go with them."""

    score: Floats
    thresholds: Floats
    spread: Floats | None


class Objective:
    """One model's state in training. Each gradient pass also moves the thresholds by one step.

    With groups, `thresholds` holds the shared ones and then those of each group, in one vector.
    """

    def __init__(
        self,
        solver: ThresholdSolver,
        targets: Mapping[lgb.Dataset, Target],
        target: Target,
        first_thresholds: Floats,
        base: float,
        spread: SpreadTrees | None,
        is_kept: Array | None = None,
    ) -> None:
        """Take any mask of levels that the rows lack, but a continued model is to keep."""
        self._is_kept = is_kept
        self._imputed: Labels | None = None
        self.solver, self.targets, self.communicator = solver, targets, solver.communicator
        self.labels = {key: Labels.of_target(one, by_group=True) for key, one in targets.items()}
        self._threshold_count = target.level_count - 1
        self.base = base  # the constant that the score starts from; LightGBM's scores lack it
        self.spread = spread
        self._mean_weight = float(solver.frequencies.totals.sum()) / solver.frequencies.rows
        self._stepper: ThresholdSolver | GroupSolver = solver
        self.thresholds = first_thresholds.copy()
        if target.group is not None:
            sizes = np.bincount(target.group, target.weight, target.group_count + 1)
            self._stepper = GroupSolver(solver, sizes.astype(np.float64))
            self.thresholds = self._stepper.start(first_thresholds)
        # The tree count and the thresholds at the start, and after each round.
        self._rounds = [(0, self.thresholds)]
        self.train_set: lgb.Dataset | None = None  # known from the first gradient pass
        self.latest: dict[lgb.Dataset, Snapshot] = {}  # its scores may be LightGBM's own buffers

    def with_base(self, score: Floats) -> Floats:
        """Return the model's scores, given LightGBM's."""
        return score + self.base if self.base else score

    def snapshot(self, score: Floats, dataset: lgb.Dataset) -> Snapshot:
        """Return the model as it now stands on a Dataset, whose scores these are."""
        spread = None if self.spread is None else self.spread.values[dataset]
        return Snapshot(score, self.thresholds, spread)

    def derivatives(self, score: Floats, dataset: lgb.Dataset) -> tuple[Array, Array]:
        """Return the gradients and Hessians for the next tree, and step the thresholds.

        Any spread gets its own next tree first.
        """
        is_learning = self.solver.structure.fixed is None
        score, labels = self.with_base(score), self.labels[dataset]
        likelihood = self.solver.likelihood
        if self._is_kept is not None:
            labels = self._imputed = self._imputed or self._with_kept_levels(score, dataset)
        if self.spread is not None:
            self.spread.grow(partial(likelihood.spread_objective, self.thresholds, score, labels))
        now = self.snapshot(score, dataset)
        self.train_set, self.latest[dataset] = dataset, now
        grad, hess, sums = likelihood.training_objective(
            self.thresholds, score, labels, is_learning, now.spread
        )
        if is_learning:
            sums = self.communicator.total(sums)
            self.thresholds = self._stepper.boosting_step(self.thresholds, sums, labels.ends)
        if self._mean_weight < _LEAST_MEAN_WEIGHT:
            return grad / self._mean_weight, hess / self._mean_weight
        return grad, hess

    def _with_kept_levels(self, score: Floats, dataset: lgb.Dataset) -> Labels:
        """Draw a label for each row from the earlier model, and use it if it is a level to keep.

        The rows then hold those levels as often as that model expects, so no tree unlearns them.
        """
        assert self._is_kept is not None
        target, uniform = self.targets[dataset], np.random.default_rng(_SEED).random(len(score))
        drawn = self.thresholds.searchsorted(score + self.solver.likelihood.link.quantile(uniform))
        lowest, highest = (
            np.where(self._is_kept[drawn], drawn, end).astype(np.int32)
            for end in (target.lowest, target.highest)
        )
        highest = highest if target.has_ranges else lowest
        return Labels.of_target(replace(target, lowest=lowest, highest=highest))

    def end_round(self, tree_count: int) -> None:
        """Note the thresholds, and the tree count, which a round without a split does not raise."""
        self._rounds.append((tree_count, self.thresholds))
        self.communicator.end_round()

    def score_quantiles(self) -> list[float]:
        """Return evenly spaced quantiles of the training rows' latest scores, for plots."""
        if self.train_set is None:
            return []
        score = self.latest[self.train_set].score
        step = int(self.communicator.total(len(score))) // _SORTED_SCORES + 1
        ordered = np.sort(self.communicator.joined(score[::step]))
        places = (np.arange(_QUANTILES) + 0.5) / _QUANTILES * len(ordered)
        return [round(value, 3) for value in ordered[places.astype(int)].tolist()]

    def table(self, thresholds: Floats) -> Floats:
        """Reshape a vector of thresholds to a row for the shared ones, and one for each group."""
        return thresholds.reshape(-1, self._threshold_count)

    def table_after(self, rounds: int | None) -> Floats:
        """Return the `table` as it stood after so many rounds, or after all."""
        return self.table(self._up_to(rounds)[-1][1])

    def history(self, rounds: int | None, earlier: Score | None) -> Floats:
        """Return the shared thresholds by tree count, after those of a model that was continued."""
        start, *after_rounds = self._up_to(rounds)
        by_trees = dict([start]) if earlier is None else dict(enumerate(earlier.history))
        by_trees.update(after_rounds)
        return np.array([self.table(by_trees[trees])[0] for trees in range(len(by_trees))])

    def _up_to(self, rounds: int | None) -> list[tuple[int, Floats]]:
        return self._rounds if rounds is None else self._rounds[: rounds + 1]
