"""From a `Problem` to a model: Datasets, an optional linear start, and an optional refit."""

import dataclasses
from typing import NamedTuple

import lightgbm as lgb
import numpy as np

from .._inputs.features import group_numbers
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.rows import LevelTotals, Rows
from .._inputs.tables import Matrix
from .._lightgbm import private_api
from .._lightgbm.threads import threads_for
from .._lightgbm.trees import Trees
from .._loss.likelihood import Labels, Likelihood
from .._loss.threshold_solver import ThresholdSolver
from .._models.linear_score import LinearScore
from .._models.models import Groups, Model, Score
from .._probabilities.kappa import KappaRule
from .boosting import Grown, Outcome, Plan, Training, is_schedule
from .fit_linear import fit_linear
from .objective import Exchange

_FEWEST_FOR_LINEAR = 40  # as for a split of LightGBM's
_KAPPA_CELLS = 200_000  # some thousands of rows settle the rule's two numbers


class Shard(NamedTuple):
    """What one machine needs from the others."""

    census: LevelTotals
    exchange: Exchange
    # From all machines. LightGBM would bin each feature by one machine's rows, which may be sorted.
    sample: Matrix


def fit_score(
    problem: Problem,
    plan: Plan,
    linear: bool = False,
    refit_on: Rows | None = None,
    shard: Shard | None = None,
) -> Score:
    """Train one score. With `refit_on`, the problem only serves to find the number of trees."""
    curves: dict[str, dict[str, list[float]]] = {}
    recording = [lgb.record_evaluation(curves), *plan.callbacks]
    grown, start = _grow(problem, dataclasses.replace(plan, callbacks=recording), linear, shard)
    plain = {name: dict(metrics) for name, metrics in curves.items()}
    report = grown.report._replace(curves=plain)
    plan.on_trial(grown.trial)
    if refit_on is not None:
        whole = dataclasses.replace(problem, train=refit_on, valid=[])
        grown, start = _grow(whole, _repeating(plan, len(grown.history) - 1), linear, None)
        report = report._replace(best_iteration=grown.report.best_iteration)
    trees = Trees(grown.text(), problem.features.categories)
    return Score(
        problem.levels,
        problem.features,
        plan.link,
        trees,
        grown.history,
        report,
        start,
        problem.train.offset is not None,
        None if problem.group_column is None else Groups(problem.group_column, grown.table),
    )


def learn_kappa(model: Model, rows: Rows, census: LevelTotals, threads: int | None) -> None:
    """Give a model its kappa rule, from its predictions for these rows."""
    rows = rows.sample(max(_KAPPA_CELLS // (model.width + model.features.count), 1000))
    latents = model.latents(rows.matrix(), threads)
    if rows.offset is not None:
        latents[0] += rows.offset
    proba = model.combine(latents, threads)
    model.kappa = KappaRule.fit(proba, rows.weight, census.totals)


def _repeating(plan: Plan, count: int) -> Plan:
    """To end at `count` trees. The round limit stays, as any schedule is made for it."""
    return dataclasses.replace(
        plan,
        settings=plan.settings.changed(early_stopping_round=0),
        callbacks=[call for call in plan.callbacks if is_schedule(call)],
        most_trees=count,
        is_whole=False,
    )


def _grow(
    problem: Problem, plan: Plan, linear: bool, shard: Shard | None
) -> tuple[Grown, LinearScore | None]:
    rows, features, classes = problem.train, problem.features, len(problem.levels)
    names = ["training" if other is rows else f"valid_{i}" for i, other in enumerate(problem.valid)]
    plan = dataclasses.replace(plan, valid_names=plan.valid_names or names)
    if shard is not None:  # the filter would go by the size of the sample
        plan = dataclasses.replace(plan, settings=plan.settings.changed(feature_pre_filter=False))
    training = Training(plan, Levels(range(classes)), len(rows) * features.count)
    start = _linear_start(problem, plan) if linear and len(rows) >= _FEWEST_FOR_LINEAR else None
    column = problem.group_column

    def dataset(rows: Rows, reference: lgb.Dataset | None) -> tuple[lgb.Dataset, Outcome]:
        """It is built at once, so that only one copy of features exists at a time."""
        matrix = rows.matrix()
        weight = None if rows.weight is None else rows.weight.astype(np.float32)
        offset = rows.offset if start is None else start.score(matrix)
        data = lgb.Dataset(
            matrix,
            rows.rank,
            reference,
            weight,
            init_score=offset,
            feature_name=problem.column_names or features.stored_names or "auto",
            categorical_feature=problem.unordered_columns,
            free_raw_data=plan.earlier is None,  # which LightGBM has yet to predict
        )
        private_api.build(data, training.params, None)
        offset = offset if offset is None or offset.any() else None
        group = None if column is None else group_numbers(matrix, column)
        return data, Outcome(rows.rank, weight, offset, rows.top, group)

    bins = None
    if shard is not None:
        bins = dataset(Rows(shard.sample, np.zeros(shard.sample.shape[0], np.int32)), None)[0]
    data, outcome = dataset(rows, bins)
    built = [(data, outcome) if other is rows else dataset(other, data) for other in problem.valid]
    valid, others = [one for one, _ in built], [one for _, one in built]
    if shard is None:
        census = LevelTotals.of(outcome.rank, outcome.weight, classes, outcome.top)
        groups = 0 if column is None else len(features.categories_of(column))
        training.start([data, *valid], outcome, census, others=others, groups=groups)
    else:
        training.start([data], outcome, shard.census, shard.exchange)
    return training.run(data, valid, plan.settings.params["num_iterations"]), start


def _linear_start(problem: Problem, plan: Plan) -> LinearScore:
    rows, count = problem.train, problem.features.count
    likelihood = Likelihood(plan.link, threads_for(plan.settings.threads, len(rows) * count))
    # The linear score has mean 0, so the thresholds must come to it.
    solver = ThresholdSolver(likelihood, plan.structure.sliding(), rows.census(len(problem.levels)))
    directions = np.array(plan.settings.params.get("monotone_constraints") or np.zeros(count))
    labels = Labels.of_ranks(rows.rank, rows.weight, len(problem.levels), rows.top)
    return fit_linear(rows.matrix(), labels, solver, problem.unordered_columns, directions)
