"""The objective that LightGBM calls, which also learns the thresholds while the trees grow.

If the model has a log-scale, its trees grow in turn with those of the score, on the same Datasets.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats
from .._lightgbm import private_api
from .._lightgbm.parameters import Params
from .._loss.group_solver import GroupSolver
from .._loss.likelihood import Derivatives, Labels
from .._loss.threshold_solver import ThresholdSolver
from .._models.model import Score
from .._outcomes.target import Target
from .plan import MetricResult

# The log-scale's learning rate, as a multiple of the score's. Both stop in the same round, and a
# slower log-scale would not have finished by the time that the score starts to overfit.
_SPEED = 1.5
# Each row's penalty on half its squared log-scale; the loss's own Hessian averages about 1.4.
# Without one, the noise of sharp data shrinks until a step of the score throws rows far out.
_RIDGE = 0.01

_QUANTILES, _SORTED_SCORES = 50, 2000
# LightGBM's limits on a leaf assume weights of about 1. Far smaller ones are scaled to a mean of 1.
_LEAST_MEAN_WEIGHT = 0.1
_SEED = 0x6F7264696E616C  # not a common one, from which a simulated feature may have been drawn


class LogScaleTrees:
    """A second booster, whose output is the logarithm of the scale of each row's noise."""

    def __init__(
        self, params: Params, train_set: lgb.Dataset, valid_sets: Sequence[lgb.Dataset]
    ) -> None:
        self._params = private_api.without_forced_bins(params | {"objective": "none"})
        self._train_set = train_set
        self._made: lgb.Booster | None = None  # at its first use, which on a cluster involves all
        self._held_out = [dataset for dataset in valid_sets if dataset is not train_set]
        # Each Dataset's log-scales. A round replaces these arrays, and never writes to them.
        self.values = {one: np.zeros(one.num_data()) for one in (train_set, *self._held_out)}
        self._tree_counts = [0]  # at the start, and after each round
        self.follow_learning_rate(params)

    @property
    def _booster(self) -> lgb.Booster:
        if self._made is None:
            self._made = lgb.Booster(self._params, self._train_set)
            for i, dataset in enumerate(self._held_out):
                self._made.add_valid(dataset, str(i))
        return self._made

    @property
    def tree_count(self) -> int:
        """The number of trees so far."""
        return self._tree_counts[-1]

    def follow_learning_rate(self, score_params: Params) -> None:
        """Set the learning rate for the next tree by the score's, which a schedule may change."""
        names = private_api.main_names()
        *_, name = (name for name in score_params if names.get(name) == "learning_rate")
        self._learning_rate = min(_SPEED * float(score_params[name]), 1)

    def grow(self, derivatives_at: Callable[[Floats], Derivatives]) -> None:
        """Add one tree, given the loss's derivatives as a function of the training log-scales."""
        log_scale, weight = self.values[self._train_set], self._train_set.weight
        grad, hess, _ = derivatives_at(log_scale)
        ridge = _RIDGE if weight is None else _RIDGE * np.asarray(weight)
        grad += ridge * log_scale
        hess += ridge
        if self._booster.params["learning_rate"] != self._learning_rate:
            self._booster.reset_parameter({"learning_rate": self._learning_rate})
        self._booster.update(fobj=lambda *_: (grad, hess))
        self._booster.eval_train(self._keep_values)
        self._booster.eval_valid(self._keep_values)
        self._tree_counts.append(self._booster.current_iteration())

    def _keep_values(self, output: Floats, dataset: lgb.Dataset) -> list[MetricResult]:
        """Pose as a metric, which is how LightGBM shows its outputs."""
        start = dataset.init_score  # of the score, though LightGBM gives it to both boosters
        self.values[dataset] = output - (0 if start is None else np.asarray(start))
        return []

    def finish(self, rounds: int | None) -> tuple[lgb.Booster, int] | None:
        """Return the booster and its tree count after so many rounds or all; None without trees."""
        count = self._tree_counts[: None if rounds is None else rounds + 1][-1]
        return (self._booster.free_dataset(), count) if count else None


class Snapshot(NamedTuple):
    """One Dataset's scores in some round, with their thresholds and any log-scales."""

    score: Floats
    thresholds: Floats
    log_scale: Floats | None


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
        log_scale: LogScaleTrees | None,
        is_kept: Array | None = None,
    ) -> None:
        """`is_kept` marks the levels of a continued model that have no rows here."""
        self._is_kept = is_kept
        self._imputed: Labels | None = None
        self.solver, self.targets, self.communicator = solver, targets, solver.communicator
        self.labels = {key: Labels.of_target(one, by_group=True) for key, one in targets.items()}
        self._threshold_count = target.level_count - 1
        self.base = base  # the constant that the score starts from; LightGBM's scores lack it
        self.log_scale = log_scale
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
        log_scale = None if self.log_scale is None else self.log_scale.values[dataset]
        return Snapshot(score, self.thresholds, log_scale)

    def derivatives(self, score: Floats, dataset: lgb.Dataset) -> tuple[Array, Array]:
        """Return the gradients and Hessians for the next tree, and step the thresholds.

        Any log-scale gets its own next tree first.
        """
        is_learning = self.solver.structure.fixed is None
        score, labels = self.with_base(score), self.labels[dataset]
        likelihood = self.solver.likelihood
        if self._is_kept is not None:
            labels = self._imputed = self._imputed or self._with_kept_levels(score, dataset)
        if self.log_scale is not None:
            self.log_scale.grow(
                partial(likelihood.log_scale_objective, self.thresholds, score, labels)
            )
        now = self.snapshot(score, dataset)
        self.train_set, self.latest[dataset] = dataset, now
        grad, hess, sums = likelihood.training_objective(
            self.thresholds, score, labels, is_learning, now.log_scale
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
