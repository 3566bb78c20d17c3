"""From an estimator and the arguments of its ``fit`` to a `Plan`, and the rows to stop on."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NoReturn

import lightgbm as lgb
import numpy as np
from tqdm.auto import tqdm

from .._common.array_types import Floats
from .._inputs.column_arguments import check_column_params
from .._inputs.holdout import hold_out
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._lightgbm.parameters import Settings
from .._loss.likelihood import METRIC_NAME
from .._loss.links import get_link
from .._loss.structures import Structure, ThresholdSpec
from .._probabilities.rank_metrics import metric_name
from .._training.plan import Callback, Feval, MetricResult, Plan, stops_early
from .boosting_parameters import settings_of
from .classifier import in_sorted_order
from .fit_keywords import FitKeywords, MetricFunction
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
    if init and (has_offset or earlier):
        raise ValueError(
            "init='linear' is a start of its own: remove it, init_score or init_model."
        )
    metrics = keywords.metrics
    if any(rows.target.has_ranges for rows in problem.valid):
        _check_metrics_take_ranges([*settings.metrics, *metrics])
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


def _check_metrics_take_ranges(metrics: Sequence[str | MetricFunction]) -> None:
    for metric in metrics:
        if not is_log_loss(metric):
            raise TypeError(
                f"The metric {metric!r} needs exact labels, but the validation rows have Ranges: "
                "remove it, as the log loss takes them."
            )


def is_log_loss(metric: str | MetricFunction) -> bool:
    """Return whether an ``eval_metric`` is one of the names of the log loss."""
    return isinstance(metric, str) and metric_name(metric) == METRIC_NAME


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


def progress_bar(shown: bool, total: int, unit: str) -> "tqdm[NoReturn]":
    """Return a bar, or one that prints nothing."""
    return tqdm(total=total, unit=unit, disable=not shown)


@contextlib.contextmanager
def counting_rounds(plan: Plan, shown: bool) -> Iterator[Plan]:
    """Yield the plan with a progress bar that counts its rounds."""
    with progress_bar(shown, plan.settings.params["num_iterations"], "round") as bar:
        yield replace(plan, on_round=bar.update)
        bar.total = bar.n
