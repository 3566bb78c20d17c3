"""Fit a `Score` to a `Problem`: any linear start, then the Datasets, the trees, and any refit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import lightgbm as lgb
import numpy as np

from .._common.array_types import Record
from .._common.progress import bar_of_rounds
from .._models.combined import ScaledScore
from .._models.linear_score import LinearScore
from .._models.model import GroupThresholds, Model, Report, Score
from .._outcomes.levels import Levels
from .._outcomes.target import Target
from .boosting import Boosted, Boosting
from .evaluation import BaselineCheck
from .fit_linear import fit_linear
from .plan import Plan
from .problem import Problem, Rows

_FEWEST_FOR_LINEAR = 40  # rows; fewer say too little about the penalty


class Fitted(NamedTuple):
    """The result of an estimator's whole training."""

    model: Model
    check: BaselineCheck | None  # None where no rows can judge the model
    attributes: Record  # fitted attributes that cannot be derived from the model

    @classmethod
    def of(cls, model: Model, check: BaselineCheck | None, plan: Plan, was_refitted: bool) -> Self:
        """Return the result of one plan, whose settings become ``params_``."""
        return cls(model, check, {"params_": plan.reported_params | {"refit": was_refitted}})


@dataclass(frozen=True)
class Fit:
    """One training of a score. The models are made from it only if they are asked for."""

    problem: Problem
    plan: Plan
    boosted: Boosted
    linear: LinearScore | None
    report: Report
    was_refitted: bool = False

    @classmethod
    def of(cls, problem: Problem, plan: Plan) -> Self:
        """Train on the problem's training rows, and record the curves of its validation sets."""
        curves: dict[str, dict[str, list[float]]] = {}
        recording = replace(plan, callbacks=[lgb.record_evaluation(curves), *plan.callbacks])
        boosted, linear = _boost(problem, recording)
        curves = {name: dict(metrics) for name, metrics in curves.items()}
        return cls(problem, plan, boosted, linear, boosted.report._replace(curves=curves))

    @property
    def _wants_refit(self) -> bool:
        """Whether the problem allows a refit, and the held-out rows would gain enough in one.

        Half of the gap between held-out and training loss is the cost of having finitely many rows,
        which falls in proportion as rows are added.
        """
        held_out_fraction = 1 - self.problem.train.count / self.problem.all_rows.count
        gain = held_out_fraction * self.boosted.overfit / 2
        return self.problem.refits and gain >= self.plan.least_refit_gain

    def refitted(self, threads: int | None) -> Self:
        """Train as many trees again on all rows, if that is worth its time."""
        if not self._wants_refit:
            return self
        problem = self.problem.without_validation()
        plan = self.plan.without_validation(self.boosted.trees_with_log_scale).with_threads(threads)
        boosted, linear = _boost(problem, plan)
        report = boosted.report._replace(
            best_score=self.report.best_score, curves=self.report.curves
        )
        boosted = boosted._replace(check=self.boosted.check)  # a refit has no held-out rows
        return type(self)(problem, plan, boosted, linear, report, was_refitted=True)

    @cached_property
    def score(self) -> Score:
        """The score, without any log-scale."""
        problem, column = self.problem, self.problem.group_column
        with_offset = problem.train.target.offset is not None
        score = self.boosted.to_score(
            problem.levels, problem.features, problem.missing, with_offset
        )
        groups = None if column is None else GroupThresholds(column, self.boosted.table)
        return replace(score, report=self.report, linear=self.linear, groups=groups)

    @cached_property
    def model(self) -> Score | ScaledScore:
        """The score, with its log-scale if it has one."""
        problem = self.problem
        log_scale = self.boosted.to_log_scale(problem.features, problem.missing)
        if log_scale is None:
            return self.score
        return ScaledScore(problem.levels, problem.features, self.score, log_scale)


def fit_score(problem: Problem, plan: Plan) -> Fit:
    """Fit the model, and fit it again with the held-out rows if that is wanted."""
    return Fit.of(problem, plan).refitted(plan.settings.threads)


def _boost(problem: Problem, plan: Plan) -> tuple[Boosted, LinearScore | None]:
    """Train once, on the problem's training rows. Return the trees and their linear start."""
    has_linear_start = plan.linear_start and problem.train.count >= _FEWEST_FOR_LINEAR
    linear = fit_linear(problem, plan) if has_linear_start else None
    rounds, cells = plan.known_rounds, len(problem.train) * problem.features.count
    task = "finding the number of rounds" if rounds is None else "training on all rows"
    with bar_of_rounds(plan.title and f"{plan.title}, {task}", rounds) as bar:
        plan = replace(plan, on_round=bar.update)
        ranks = Levels(range(len(problem.levels)))
        with Boosting(plan, ranks, cells, problem.train.communicator) as boosting:
            boosted = _build_and_train(boosting, problem, plan, linear)
        bar.total = bar.n
    return boosted, linear


def _build_and_train(
    boosting: Boosting,
    problem: Problem,
    plan: Plan,
    linear: LinearScore | None,
) -> Boosted:
    """Build the problem's Datasets, with any linear start as their offsets, and boost."""

    # Held-out rows share the training rows' table, which is scored once for both.
    tables = {id(rows.source): rows.source for rows in (problem.train, *problem.valid)}
    starts = {} if linear is None else {key: linear.score(table) for key, table in tables.items()}

    def build(rows: Rows) -> tuple[lgb.Dataset, Target]:
        assert plan.binned is not None
        offset = rows.target.offset if linear is None else rows.select(starts[id(rows.source)])
        is_shifted = rows.communicator.total(offset is not None and offset.any())
        if len(rows) == 0:
            rows = plan.binned.weightless_rows(rows.target.level_count)
            offset = None if offset is None else np.zeros(len(rows))
        dataset, target = plan.binned.dataset(rows, boosting.params["num_threads"]), rows.target
        weight = None if target.weight is None else target.weight.astype(np.float32)
        dataset.set_init_score(offset)
        if plan.earlier is not None:  # LightGBM runs that model on the features
            dataset.data = rows.matrix()
        return dataset, replace(target, weight=weight, offset=offset if is_shifted else None)

    train_set, target = build(problem.train)
    valid = [
        (train_set, target) if rows is problem.train else build(rows) for rows in problem.valid
    ]
    frequencies = replace(problem.train, target=target).frequencies()
    boosting.add_model(train_set, target, dict(valid), frequencies)
    valid_sets, names = [dataset for dataset, _ in valid], [name for name, _ in problem.named_valid]
    rounds = plan.settings.params["num_iterations"]
    return boosting.train(train_set, valid_sets, names, rounds)
