"""From an estimator and the arguments of its ``fit`` to a `Plan`, and the rows to stop on."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import lightgbm as lgb
import numpy as np

from .._common.array_types import Floats
from .._common.options import check_pairs, those_given
from .._inputs.column_arguments import check_column_params
from .._inputs.holdout import hold_out
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._lightgbm.parameters import Settings
from .._loss.links import get_link
from .._loss.structures import Structure, ThresholdSpec
from .._training.constraints import warn_of_broken_constraints
from .._training.plan import Callback, Feval, MetricResult, Plan, stops_early
from .boosting_parameters import settings_of
from .classifier import in_sorted_order
from .fit_keywords import FitKeywords, MetricFunction, is_log_loss
from .init_model import check_continues
from .mixins import StopsEarly

_ROUNDS_WITH_STOPPING, ROUNDS_WITHOUT_STOPPING = 2000, 100


def plan_training(
    estimator: StopsEarly,
    problem: Problem,
    keywords: FitKeywords,
    defaults: Mapping[str, object],
    thresholds: ThresholdSpec = "flexible",
    init: Literal["linear"] | None = None,
) -> tuple[Problem, Plan]:
    """Return the problem, with rows held out if early stopping needs them, and its plan."""
    if init not in (None, "linear"):
        raise ValueError(f"init={init!r} is unknown: use None or 'linear'.")
    callbacks, earlier = list(keywords.callbacks or ()), keywords.init_model
    problem, settings = with_checked_columns(problem, settings_of(estimator, defaults))
    problem, settings = _with_stopping(estimator, problem, settings, callbacks)
    has_offset = problem.train.target.offset is not None
    metrics = keywords.metrics
    if any(rows.target.has_ranges for rows in problem.valid):
        needs_exact_labels = not all(map(is_log_loss, [*settings.metrics, *metrics]))
        check_pairs(those_given(Ranges=True, eval_metric=needs_exact_labels))
    check_pairs(those_given(init=init, init_score=has_offset, init_model=earlier))
    warn_of_broken_constraints(settings.params, problem.features, earlier, problem.group_column)
    if earlier is not None:
        check_continues(earlier, estimator.link, problem.levels, problem.features, has_offset)
    return problem, Plan(
        settings.with_metrics_first(metric for metric in metrics if isinstance(metric, str)),
        get_link(estimator.link),
        Structure(thresholds, len(problem.levels)),
        linear_start=init == "linear",
        earlier=earlier,
        callbacks=callbacks,
        feval=[_as_feval(metric, problem.levels) for metric in metrics if callable(metric)],
        title="Score" if estimator.progress else None,
        is_tracked=keywords.is_tracked,
    )


def with_checked_columns(problem: Problem, settings: Settings) -> tuple[Problem, Settings]:
    """Check the parameters that are about columns. ``categorical_feature`` joins the problem."""
    params = dict(settings.params)
    problem = problem.with_categorical_feature(params.pop("categorical_feature", None))
    params |= check_column_params(params, problem.features, problem.unordered_columns)
    return problem, replace(settings, params=params)


def _with_stopping(
    estimator: StopsEarly, problem: Problem, settings: Settings, callbacks: Sequence[Callback]
) -> tuple[Problem, Settings]:
    """Hold out rows if early stopping needs them, and settle the round limit."""
    params = settings.params
    # An early-stopping callback takes the place of the parameter, even if it has no patience.
    by_callback = {stops_early(callback) for callback in callbacks} - {None}
    patience = 0 if by_callback else params["early_stopping_round"]
    is_stopping = any(by_callback) or patience > 0
    if is_stopping and not problem.held_out:
        share, validation = estimator.validation_fraction, estimator.validation
        held = hold_out(problem, share, params["seed"], validation)
        if held is None:
            is_stopping = False
        else:
            refit_on = problem.train if estimator.refit else None
            problem = replace(problem.holding_out(held), refit_on=refit_on)
    rounds = _ROUNDS_WITH_STOPPING if is_stopping else ROUNDS_WITHOUT_STOPPING
    return problem, settings.changed(
        early_stopping_round=patience if is_stopping else 0,
        num_iterations=params.get("num_iterations", rounds),
    )


def _as_feval(metric: MetricFunction, levels: Levels) -> Feval:
    """Adapt a function of (y_true, y_proba) or (y_true, y_proba, weight) to ``lgb.train``."""
    parameters = inspect.signature(metric).parameters.values()
    positional = sum(parameter.kind < parameter.KEYWORD_ONLY for parameter in parameters)

    def feval(score: Floats, dataset: lgb.Dataset) -> MetricResult | list[MetricResult]:
        labels = levels.values[np.asarray(dataset.get_label(), int)]
        proba = in_sorted_order(vars(dataset)["ordinal_proba"](score), levels)
        arguments = labels, proba, dataset.get_weight()
        return metric(*arguments[:positional])

    return feval
