"""Fit a `Score` to a `Problem`: any linear start, then the Datasets, the trees, and any refit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import lightgbm as lgb
import numpy as np

from .._common.progress import bar_of_rounds
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.target import Frequencies, Target
from .._lightgbm import private_api
from .._models.linear_score import LinearScore
from .._models.score import GroupThresholds, Report, Score
from .._models.spread import Spread
from .baseline_check import BaselineCheck
from .boosting import Boosted, Boosting
from .fit_linear import fit_linear
from .objective import Exchange
from .plan import Plan

_FEWEST_FOR_LINEAR = 40  # rows; by default, LightGBM cannot split fewer either


class Cluster(NamedTuple):
    """What one machine needs from the others in distributed training."""

    frequencies: Frequencies  # of all machines' rows
    exchange: Exchange
    # Rows from all machines. LightGBM would bin a feature by one machine's, which may be sorted.
    sample: Rows


@dataclass(frozen=True)
class Fit:
    """One training of a score. The models are made from it only if they are asked for."""

    problem: Problem
    plan: Plan
    boosted: Boosted
    linear: LinearScore | None
    report: Report

    @classmethod
    def of(cls, problem: Problem, plan: Plan, cluster: Cluster | None = None) -> Self:
        """Train on the problem's training rows, and record the curves of its validation sets."""
        curves: dict[str, dict[str, list[float]]] = {}
        recording = replace(plan, callbacks=[lgb.record_evaluation(curves), *plan.callbacks])
        boosted, linear = _boost(problem, recording, cluster)
        curves = {name: dict(metrics) for name, metrics in curves.items()}
        return cls(problem, plan, boosted, linear, boosted.report._replace(curves=curves))

    def refitted(self, threads: int | None) -> Self:
        """Train as many trees again on the problem's `refit_on`, if it has any."""
        if self.problem.refit_on is None:
            return self
        problem = self.problem.without_validation()
        plan = self.plan.without_validation(self.boosted.trees_with_spread).with_threads(threads)
        boosted, linear = _boost(problem, plan, None)
        report = boosted.report._replace(
            best_score=self.report.best_score, curves=self.report.curves
        )
        return type(self)(problem, plan, boosted, linear, report)

    @cached_property
    def score(self) -> Score:
        """The score, without any spread."""
        problem, column = self.problem, self.problem.group_column
        with_offset = problem.train.target.offset is not None
        score = self.boosted.to_score(problem.levels, problem.features, with_offset)
        groups = None if column is None else GroupThresholds(column, self.boosted.table)
        return replace(score, report=self.report, linear=self.linear, groups=groups)

    @cached_property
    def model(self) -> Score | Spread:
        """The score, with its spread if it has one."""
        problem, spread = self.problem, self.boosted.to_spread(self.problem.features)
        if spread is None:
            return self.score
        return Spread(problem.levels, problem.features, self.score, spread)


def fit_score(
    problem: Problem, plan: Plan, cluster: Cluster | None = None
) -> tuple[Score, BaselineCheck]:
    """Return the model, and how it compares with the label frequencies.

    If the problem has `refit_on`, the model is that of the refit, so it has seen the held-out rows.
    """
    first = Fit.of(problem, plan, cluster)
    return first.refitted(plan.settings.threads).score, first.boosted.check


def _boost(
    problem: Problem, plan: Plan, cluster: Cluster | None
) -> tuple[Boosted, LinearScore | None]:
    """Train once, on the problem's training rows. Return the trees and their linear start."""
    if cluster is not None:  # LightGBM's filter would go by the size of the sample
        plan = plan.with_params(feature_pre_filter=False)
    has_linear_start = plan.linear_start and len(problem.train) >= _FEWEST_FOR_LINEAR
    linear = fit_linear(problem, plan) if has_linear_start else None
    rounds, cells = plan.known_rounds, len(problem.train) * problem.features.count
    task = "finding the number of rounds" if rounds is None else "training on all rows"
    with bar_of_rounds(plan.title and f"{plan.title}, {task}", rounds) as bar:
        plan = replace(plan, on_round=bar.update)
        with Boosting(plan, Levels(range(len(problem.levels))), cells) as boosting:
            boosted = _build_and_train(boosting, problem, plan, linear, cluster)
        bar.total = bar.n
    return boosted, linear


def _build_and_train(
    boosting: Boosting,
    problem: Problem,
    plan: Plan,
    linear: LinearScore | None,
    cluster: Cluster | None,
) -> Boosted:
    """Build the problem's Datasets, with any linear start as their offsets, and boost."""

    def build(rows: Rows, binned_like: lgb.Dataset | None) -> tuple[lgb.Dataset, Target]:
        """Build a Dataset at once, so that only one copy of features exists at a time."""
        matrix, target = rows.matrix(), rows.target
        weight = None if target.weight is None else target.weight.astype(np.float32)
        offset = target.offset if linear is None else linear.score(matrix)
        dataset = lgb.Dataset(
            matrix,
            target.lowest,
            binned_like,
            weight,
            init_score=offset,
            feature_name=problem.column_names or problem.features.stored_names or "auto",
            categorical_feature=problem.unordered_columns,
            free_raw_data=plan.earlier is None,  # LightGBM runs an earlier model on it
        )
        private_api.build(dataset, boosting.params, None)
        is_shifted = offset is not None and offset.any()
        return dataset, replace(target, weight=weight, offset=offset if is_shifted else None)

    bins = None if cluster is None else build(cluster.sample, None)[0]
    train_set, target = build(problem.train, bins)
    valid = [
        (train_set, target) if rows is problem.train else build(rows, train_set)
        for rows in problem.valid
    ]
    if cluster is None:
        boosting.add_model(train_set, target, dict(valid), target.frequencies())
    else:
        boosting.add_model(train_set, target, dict(valid), cluster.frequencies, cluster.exchange)
    valid_sets, names = [dataset for dataset, _ in valid], [name for name, _ in problem.named_valid]
    rounds = plan.settings.params["num_iterations"]
    return boosting.train(train_set, valid_sets, names, rounds)
