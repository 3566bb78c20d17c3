"""A model's metrics on its validation sets, round by round."""

from collections.abc import Sequence

import lightgbm as lgb
import numpy as np

from .._common.array_types import Floats
from .._inputs.levels import Levels
from .._inputs.target import Target
from .._loss.likelihood import METRIC_NAME
from .._loss.ordinal_loss import OrdinalLoss
from .._probabilities.rank_metrics import METRICS, metric_name
from .baseline_check import BaselineCheck
from .objective import Objective, Snapshot
from .plan import Feval, MetricResult

_CHECKED_ROWS = 20_000  # enough to compare a model with the baseline


class Evaluation:
    """Computes the metrics of one `Objective`, and remembers each held-out set's best round."""

    def __init__(
        self, objective: Objective, stored: Levels, names: list[str], custom: Sequence[Feval]
    ) -> None:
        """Take the Datasets' labels, the names of our metrics, and the user's own functions."""
        self._objective, self._stored, self._custom = objective, stored, custom
        self._keys = {name: metric_name(name) for name in names}
        self._likelihood = objective.solver.likelihood
        self._best: dict[lgb.Dataset, Snapshot] = {}
        self._best_merit: dict[lgb.Dataset, float] = {}  # the first metric, with higher as better

    def metrics(self, score: Floats, dataset: lgb.Dataset) -> list[MetricResult]:
        """Return our metrics and then the user's, given LightGBM's scores for a Dataset."""
        objective = self._objective
        score = objective.with_base(score)
        now = objective.snapshot(score, dataset)
        results = [(name, *self._ours(key, now, dataset)) for name, key in self._keys.items()]
        if self._custom:
            results += self._theirs(score, dataset)
        objective.latest[dataset] = now
        if dataset is not objective.train_set:
            _, value, higher_is_better = results[0] if results else ("", 0, True)
            merit = value if higher_is_better else -value
            if dataset not in self._best or merit > self._best_merit[dataset]:
                self._best[dataset] = now._replace(score=score.copy())
                self._best_merit[dataset] = merit
        return results

    def _ours(self, key: str, now: Snapshot, dataset: lgb.Dataset) -> tuple[float, bool]:
        """Return the value of one of our metrics, and whether higher is better."""
        if key == METRIC_NAME:
            labels = self._objective.labels[dataset]
            loss = self._likelihood.mean_nll(now.thresholds, now.score, labels, now.spread)
            if (communicator := self._objective.communicator).size > 1:
                weight = self._objective.targets[dataset].weight_or_ones.sum(
                    keepdims=True, dtype=float
                )
                loss = communicator.average(np.array([loss]), weight)
            return loss, False
        function, higher_is_better = METRICS[key]
        target = self._objective.targets[dataset]
        proba = self._proba(target, now.score, now.spread)
        return function(target.lowest, proba, target.weight), higher_is_better

    def _theirs(self, score: Floats, dataset: lgb.Dataset) -> list[MetricResult]:
        """Call the user's functions, which find this round's loss on the Dataset."""
        shared = self._objective.table(self._objective.thresholds)[0]
        link, levels = self._likelihood.link.name, self._stored.values
        vars(dataset).update(
            ordinal_loss=OrdinalLoss(shared, link, levels, self._likelihood.threads),
            ordinal_proba=lambda at: self._proba(self._objective.targets[dataset], at),
        )
        results: list[MetricResult] = []
        for function in self._custom:
            result = function(score, dataset)
            results += result if isinstance(result, list) else [result]
            if not all(isinstance(one, tuple | list) and len(one) == 3 for one in results):
                raise TypeError(
                    f"A custom metric returned {result!r}: return (name, value, higher_is_better), "
                    "or give the name of one of ours, such as 'rps'."
                )
        return results

    def clear_datasets(self) -> None:
        """Take off what was put on the Datasets for the user's functions, or later calls see it."""
        for dataset in self._objective.targets:
            for name in "ordinal_loss", "ordinal_proba":
                vars(dataset).pop(name, None)

    def _proba(self, target: Target, score: Floats, spread: Floats | None = None) -> Floats:
        table = self._objective.table(self._objective.thresholds)
        return self._likelihood.proba_by_group(table, score, target.group, spread)

    def baseline_check(self, stopped_early: bool) -> BaselineCheck:
        """Judge the best or the last round, on the held-out sets or else on the training rows."""
        latest = self._objective.latest
        snapshots = self._best if stopped_early and self._best else latest
        checks = [self._check(dataset, snapshots[dataset]) for dataset in self._best or latest]
        return BaselineCheck.joined(filter(None, checks))._replace(held_out=bool(self._best))

    def overfit(self) -> float:
        """Return the last held-out set's final log loss less the training rows'; 0 without one."""
        latest, train_set = self._objective.latest, self._objective.train_set
        if not self._best or train_set is None:
            return 0.0
        held_out, training = (
            self._check(one, latest[one]) for one in ([*self._best][-1], train_set)
        )
        if held_out is None or training is None:
            return 0.0
        # Each side's baseline takes out some of the luck of its labels.
        return held_out.excess - training.excess

    def _check(self, dataset: lgb.Dataset, snapshot: Snapshot) -> BaselineCheck | None:
        """Judge a sample of one Dataset's rows, unless none of them has any weight."""
        (score, thresholds, spread), objective = snapshot, self._objective
        total = objective.communicator.total
        rows = slice(None, None, int(total(len(score))) // _CHECKED_ROWS + 1)
        target, sums = objective.targets[dataset].take(rows), (0.0, 0.0, 0.0, 0.0)
        if target.weight_or_ones.any():
            unweighted = objective.labels[dataset].take(rows)._replace(weight=None)
            spread = None if spread is None else spread[rows].copy()
            losses = self._likelihood.nll(thresholds, score[rows].copy(), unweighted, spread)
            sums = BaselineCheck.of(losses, target, objective.solver.frequencies)[:4]
        check = BaselineCheck._make([*total(sums).tolist(), True])
        return check if check.weight else None
