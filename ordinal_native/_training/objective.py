"""One model's thresholds while its trees grow."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats, Ranks
from .._inputs.levels import Levels
from .._loss.group_solver import GroupSolver
from .._loss.likelihood import METRIC_NAME, Labels
from .._loss.ordinal_loss import OrdinalLoss
from .._loss.threshold_solver import ThresholdSolver
from .._probabilities.rank_metrics import METRICS, metric_name
from .baseline_check import BaselineCheck

_TRIED_ROWS = 20_000  # enough to judge a model by

# Takes this machine's class sums, and returns those of all machines.
Exchange: TypeAlias = Callable[[Floats], Floats]
Evaluation: TypeAlias = tuple[str, float, bool]
Feval: TypeAlias = Callable[[Any, lgb.Dataset], Evaluation | list[Evaluation]]


class Snapshot(NamedTuple):
    """One Dataset's scores in some round."""

    score: Floats
    thresholds: Floats
    merit: float = 0  # its first metric, with the sign that makes higher better


class Objective:
    """The objective and its state. Each gradient pass also moves the thresholds by one step."""

    def __init__(
        self,
        solver: ThresholdSolver,
        stored: Levels,
        start: Floats,
        base: float,
        exchange: Exchange | None,
        known: Mapping[lgb.Dataset, Labels],
        by_group: GroupSolver | None,
    ) -> None:
        """`known` has the labels that a Dataset cannot hold: ranges, and those with groups."""
        self._solver, self._likelihood, self._exchange = solver, solver.likelihood, exchange
        self._stored = stored  # what stands for the levels among the Datasets' labels
        self._known, self._stepper = known, by_group or solver
        self._start = self._thresholds = start.copy() if by_group is None else by_group.start(start)
        self.base = base  # where the score starts; LightGBM's own scores lack it
        self._rounds: list[tuple[int, Floats]] = []  # tree count and thresholds after each
        self._read: dict[lgb.Dataset, tuple[object, object, Labels]] = {}
        self._latest: dict[lgb.Dataset, Snapshot] = {}  # in LightGBM's own buffers
        self._best: dict[lgb.Dataset, Snapshot] = {}
        self._train_set: lgb.Dataset | None = None

    def _labels(self, dataset: lgb.Dataset) -> Labels:
        """They are read again only if a callback has set new labels or weights."""
        if dataset in self._known:
            return self._known[dataset]
        known = self._read.get(dataset)
        if known is None or known[0] is not dataset.label or known[1] is not dataset.weight:
            label, weight = np.asarray(dataset.get_label()), dataset.get_weight()
            labels = Labels.of(label, None if weight is None else np.asarray(weight), self._stored)
            known = self._read[dataset] = dataset.label, dataset.weight, labels
        return known[2]

    def _whole(self, score: Floats) -> Floats:
        """The model's score, from LightGBM's."""
        return score + self.base if self.base else score

    def objective(self, score: Floats, dataset: lgb.Dataset) -> tuple[Array, Array]:
        """Gradients and Hessians for LightGBM."""
        learning = self._solver.structure.fixed is None
        score, self._train_set = self._whole(score), dataset
        self._latest[dataset] = Snapshot(score, self._thresholds)
        labels = self._labels(dataset)
        grad, hess, sums = self._likelihood.objective(self._thresholds, score, labels, learning)
        if self._exchange is not None:
            sums = self._exchange(sums)
        if learning:
            self._thresholds = self._stepper.boosting_step(self._thresholds, sums, labels.ends)
        return grad, hess

    def metrics(
        self, names: list[str], custom: Sequence[Feval], score: Floats, dataset: lgb.Dataset
    ) -> list[Evaluation]:
        """Our metrics of these names, then the user's."""
        score, labels = self._whole(score), self._labels(dataset)
        found = {key: self._evaluate(key, score, labels) for key in {*map(metric_name, names)}}
        results = [(name, *found[metric_name(name)]) for name in names]
        if custom:
            link, threads = self._likelihood.link.name, self._likelihood.threads
            loss = OrdinalLoss(self._table(self._thresholds)[0], link, self._stored.values, threads)
            vars(dataset).update(ordinal_loss=loss, ordinal_proba=partial(self._proba, labels))
        for function in custom:
            result = function(score, dataset)
            results += result if isinstance(result, list) else [result]
            if not all(isinstance(one, tuple | list) and len(one) == 3 for one in results):
                raise TypeError(
                    f"A custom metric returned {result!r}: return (name, value, higher_is_better), "
                    "or give the name of one of ours, such as 'rps'."
                )
        merit = 0 if not results else results[0][1] if results[0][2] else -results[0][1]
        self._latest[dataset] = Snapshot(score, self._thresholds)
        if dataset is not self._train_set and (
            dataset not in self._best or merit > self._best[dataset].merit
        ):
            self._best[dataset] = Snapshot(score.copy(), self._thresholds, merit)
        return results

    def trial(self, stopped: bool) -> BaselineCheck:
        """How the best or the last round did on the validation sets, or else in training."""
        sets, trials = list(self._best) or list(self._latest), []
        for dataset in sets:
            score, thresholds, _ = (self._best if stopped and self._best else self._latest)[dataset]
            labels, rows = self._labels(dataset), slice(None, None, len(score) // _TRIED_ROWS + 1)
            weight = None if labels.weight is None else labels.weight[rows]
            if weight is None or weight.any():
                some = labels._replace(values=labels.values[rows].copy(), weight=None)
                losses = self._likelihood.nll(thresholds, score[rows].copy(), some)
                rank, top = self._ranks(some)
                trials.append(BaselineCheck.of(losses, rank, weight, self._solver.census, top))
        return BaselineCheck.joined(trials)._replace(held_out=bool(self._best))

    def _evaluate(self, name: str, score: Floats, labels: Labels) -> tuple[float, bool]:
        if name == METRIC_NAME:
            return self._likelihood.mean_nll(self._thresholds, score, labels), False
        function, higher_is_better = METRICS[name]
        rank, proba = self._ranks(labels)[0], self._proba(labels, score)
        return function(rank, proba, labels.weight), higher_is_better

    def _ranks(self, labels: Labels) -> tuple[Ranks, Ranks | None]:
        """Each row's lowest rank, and its highest where that may differ."""
        if labels.classes is None:
            return self._stored.ranks(labels.values), None
        return labels.classes.lowest[labels.values], labels.classes.highest[labels.values]

    def _proba(self, labels: Labels, score: Floats) -> Floats:
        if labels.classes is None:
            return self._likelihood.proba(self._thresholds, score)
        group = labels.classes.group[labels.values]
        return self._likelihood.proba_by_group(self._table(self._thresholds), score, group)

    def _table(self, thresholds: Floats) -> Floats:
        """A row for the shared thresholds, and one for each group."""
        return thresholds.reshape(-1, len(self._stored) - 1)

    def end_round(self, trees: int) -> None:
        """Note the tree count, which a round without a split leaves as it was."""
        self._rounds.append((trees, self._thresholds))

    def history(self, rounds: int | None, earlier: Floats | None) -> Floats:
        """Thresholds by tree count as they stood after `rounds`, following an earlier model's."""
        by_trees = dict(enumerate([self._start] if earlier is None else earlier))
        by_trees.update(self._rounds[:rounds])
        return np.array([self._table(by_trees[trees])[0] for trees in range(len(by_trees))])

    def table(self, rounds: int | None) -> Floats:
        """The shared thresholds and each group's, after `rounds`."""
        return self._table([(0, self._start), *self._rounds[:rounds]][-1][1])
