"""A model's metrics on its validation sets, and a comparison with the label frequencies."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import lightgbm as lgb
import numpy as np

from .._common.array_types import Floats
from .._common.messages import warn
from .._loss.likelihood import METRIC_NAME
from .._loss.ordinal_loss import OrdinalLoss
from .._outcomes.levels import Levels
from .._outcomes.target import Frequencies, Target
from .._probabilities.measures import METRICS, metric_name
from .objective import Objective, Snapshot
from .plan import Feval, MetricResult

_CLEARLY_WORSE = 1.1
_STANDARD_ERRORS = 2
# With fixed thresholds, a few rounds may fairly leave the training loss above the frequencies'.
_CLEARLY_WORSE_IN_TRAINING = 1.5
_LARGEST_LOSS = 1e100  # keeps the sums finite
_LARGEST_EXCESS = 5  # or one huge loss would raise the variance enough to excuse itself

_CHECKED_ROWS = 20_000  # enough to compare a model with the baseline


class BaselineCheck(NamedTuple):
    """Weighted sums of log loss over some rows, for a model and for training's frequencies."""

    loss: float
    baseline: float
    variance: float  # of their difference
    weight: float
    held_out: bool = True

    @classmethod
    def of(cls, losses: Floats, target: Target, frequencies: Frequencies) -> "BaselineCheck":
        """Compare a model's unweighted losses on some rows with those of the frequencies."""
        totals = np.where(frequencies.totals == 0, frequencies.half_a_row, frequencies.totals)
        below = np.r_[0, totals.cumsum()]
        in_range = below[target.highest + 1] - below[target.lowest]
        in_range = np.maximum(in_range, totals[target.lowest])  # which rounding may have lost
        baseline = -np.log(in_range / below[-1])
        weight = target.weight_or_ones.astype(np.float64)
        losses = np.minimum(losses, _LARGEST_LOSS)
        excess = np.minimum(losses - baseline, _LARGEST_EXCESS)
        deviations = weight * (excess - np.average(excess, weights=weight))
        sums = np.sum([weight * losses, weight * baseline, deviations**2, weight], axis=1)
        return cls._make([*sums.tolist(), True])

    @classmethod
    def joined(cls, checks: Iterable["BaselineCheck"], in_stages: bool = False) -> "BaselineCheck":
        """Add up the checks of several sets of rows, of only the held-out ones if there are any.

        The losses of a chain's stages add up on the same rows: those of the first stage.
        """
        listed = list(checks)
        listed = [check for check in listed if check.held_out] or listed
        loss, baseline, variance, weight, held_out = np.reshape(listed, (-1, 5)).T
        total = weight.max(initial=0) if in_stages else weight.sum()
        return cls(loss.sum(), baseline.sum(), variance.sum(), total, bool(held_out.any()))

    @property
    def excess(self) -> float:
        """The mean log loss less the baseline's, which is negative for a useful model."""
        return (self.loss - self.baseline) / self.weight

    def warn_if_poor(self) -> None:
        """Warn, with the likely causes, if the model is clearly worse than the baseline."""
        factor = _CLEARLY_WORSE if self.held_out else _CLEARLY_WORSE_IN_TRAINING
        within_noise = self.baseline + _STANDARD_ERRORS * self.variance**0.5
        if self.loss > max(factor * self.baseline, within_noise):
            rows = "held-out" if self.held_out else "training"
            warn(
                f"The {rows} log loss is {self.loss / self.weight:.3g}, worse than the "
                f"{self.baseline / self.weight:.3g} of always predicting the label frequencies. "
                "Likely causes: learning_rate is too high; fixed thresholds are not on the noise's "
                "scale of about 1 (use ScaledEdges); there are too many rounds without early "
                "stopping; or the validation rows were prepared differently."
            )


class Evaluation:
    """Computes the metrics of one `Objective`, and remembers each held-out set's best round."""

    def __init__(
        self, objective: Objective, stored: Levels, names: list[str], custom: Sequence[Feval]
    ) -> None:
        """`stored` has each level's label in the Datasets.

        `names` lists metrics of ours, and `custom` the user's own functions.
        """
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
            loss = self._likelihood.mean_nll(now.thresholds, now.score, labels, now.log_scale)
            if (communicator := self._objective.communicator).size > 1:
                weight = self._objective.targets[dataset].weight_or_ones.sum(
                    keepdims=True, dtype=float
                )
                loss = communicator.average(np.array([loss]), weight)
            return loss, False
        function, higher_is_better = METRICS[key]
        target = self._objective.targets[dataset]
        proba = self._proba(target, now.score, now.log_scale)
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
        """Remove the attributes that the user's functions read, so that no later call sees them."""
        for dataset in self._objective.targets:
            for name in "ordinal_loss", "ordinal_proba":
                vars(dataset).pop(name, None)

    def _proba(self, target: Target, score: Floats, log_scale: Floats | None = None) -> Floats:
        table = self._objective.table(self._objective.thresholds)
        return self._likelihood.proba_by_group(table, score, target.group, log_scale)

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
        (score, thresholds, log_scale), objective = snapshot, self._objective
        total = objective.communicator.total
        rows = slice(None, None, int(total(len(score))) // _CHECKED_ROWS + 1)
        target, sums = objective.targets[dataset].take(rows), (0.0, 0.0, 0.0, 0.0)
        if target.weight_or_ones.any():
            unweighted = objective.labels[dataset].take(rows)._replace(weight=None)
            log_scale = None if log_scale is None else log_scale[rows].copy()
            losses = self._likelihood.nll(thresholds, score[rows].copy(), unweighted, log_scale)
            sums = BaselineCheck.of(losses, target, objective.solver.frequencies)[:4]
        check = BaselineCheck._make([*total(sums).tolist(), True])
        return check if check.weight else None
