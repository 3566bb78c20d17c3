"""From an estimator and the arguments of its ``fit`` to a `Plan`, and the rows to stop on."""

import inspect
from collections.abc import Sequence
from typing import Literal

import lightgbm as lgb
import numpy as np

from .._common.array_types import Floats
from .._common.options import check_pairs, those_given
from .._inputs.column_arguments import check_column_params
from .._inputs.holdout import hold_out
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._lightgbm.parameters import Params, Settings
from .._lightgbm.private_api import main_names
from .._loss.links import get_link
from .._loss.structures import Structure, ThresholdSpec
from .._training.binned_rows import BinnedRows
from .._training.constraints import check_constraints_hold, check_direction
from .._training.defaults import LIGHTGBM_LEAVES, ROUNDS_WITHOUT_STOPPING, Kind, default_params
from .._training.plan import Callback, Feval, MetricResult, Plan, is_schedule, stops_early
from .boosting_parameters import given_params, settings_of
from .classifier import in_sorted_order
from .fit_keywords import FitKeywords, MetricFunction, is_log_loss
from .init_model import check_continues
from .mixins import StopsEarly

# Our own rule always stops by itself. A user's may follow ever smaller gains on separable labels.
_ROUNDS_WITH_OWN_RULE, _ROUNDS_WITH_OTHER_RULES = 1_000_000, 10_000
_NOT_SHOWN = "seed", "metric", "verbosity"


def plan_training(
    estimator: StopsEarly,
    problem: Problem,
    keywords: FitKeywords,
    kind: Kind,
    thresholds: ThresholdSpec = "flexible",
    init: Literal["linear"] | None = None,
) -> tuple[Problem, Plan]:
    """Return the problem, with rows held out if early stopping needs them, and its plan."""
    if init not in (None, "linear"):
        raise ValueError(f"init={init!r} is unknown: use None or 'linear'.")
    callbacks, earlier = list(keywords.callbacks or ()), keywords.init_model
    given, metrics = given_params(estimator), keywords.metrics
    as_given = {name: given.pop(name) for name in given.keys() & {"categorical_feature"}}
    if {*map(stops_early, callbacks)} - {None} == {False}:  # a patience of 0 turns stopping off
        given["early_stopping_round"] = 0
    if any(map(_may_set_tree_size, callbacks)):
        given.setdefault("num_leaves", LIGHTGBM_LEAVES)
    defaults = defaults_for(kind, problem, given)
    settings = with_checked_columns(problem, settings_of(given, defaults))
    settings = settings.with_metrics_first(metric for metric in metrics if isinstance(metric, str))
    binned = keywords.binned or BinnedRows(problem, settings)
    share = estimator.validation_fraction or defaults["validation_fraction"]
    # The latest rows say most about the future, so they must train whatever the gain seems to be.
    refits_if_it_pays = estimator.refit is None and estimator.validation != "last"
    patience = _patience(settings, callbacks)
    is_stopping = patience > 0 or any(map(stops_early, callbacks))
    held = None
    if is_stopping and not problem.held_out:
        held = hold_out(problem, share, given["seed"], estimator.validation)
        is_stopping, refits = held is not None, estimator.refit is None or bool(estimator.refit)
        problem = problem if held is None else problem.holding_out(held, refits)
    follows_log_loss = any(map(is_log_loss, settings.metrics[:1]))
    # Our least gains are in units of the log loss, and would change what a user's patience means.
    is_own_rule = patience > 0 and "early_stopping_round" not in given and follows_log_loss
    settings = _with_stopping(settings, given, patience, is_stopping, is_own_rule)
    has_offset = problem.train.target.offset is not None
    if any(rows.target.has_ranges for rows in problem.valid):
        needs_exact_labels = not all(map(is_log_loss, [*settings.metrics, *metrics]))
        check_pairs(those_given(Ranges=True, eval_metric=needs_exact_labels))
    check_pairs(those_given(init=init, init_score=has_offset, init_model=earlier))
    structure = Structure(thresholds, len(problem.levels))
    check_direction(problem.levels, settings.params, structure, has_offset)
    check_constraints_hold(settings.params, problem.features, earlier, problem.group_column)
    if earlier is not None:
        check_continues(earlier, estimator.link, problem.levels, problem.features, has_offset)
    return problem, Plan(
        settings,
        get_link(estimator.link),
        structure,
        linear_start=init == "linear",
        earlier=earlier,
        callbacks=callbacks,
        feval=[_as_feval(metric, problem.levels) for metric in metrics if callable(metric)],
        title="Score" if estimator.progress else None,
        stops_creeping=is_own_rule and "early_stopping_min_delta" not in given,
        least_refit_gain=defaults["least_refit_gain"] if refits_if_it_pays else -np.inf,
        binned=binned,
        chosen=chosen_params(settings)
        | as_given
        | {"validation_fraction": None if held is None else share},
    )


def defaults_for(kind: Kind, problem: Problem, given: Params) -> Params:
    """Return the defaults for all of a problem's training rows, held out or not."""
    return default_params(kind, problem, problem.all_rows.frequencies(), given)


def with_checked_columns(problem: Problem, settings: Settings) -> Settings:
    """Check the parameters that are about columns, and give them by position."""
    checked = check_column_params(settings.params, problem.features, problem.unordered_columns)
    return settings.changed(**checked)


def chosen_params(settings: Settings) -> Params:
    """Return the settings as an estimator's parameters, but for the seed and the threads."""
    params = {name: value for name, value in settings.params.items() if name not in _NOT_SHOWN}
    params["n_estimators"] = params.pop("num_iterations")
    params["early_stopping"] = params.pop("early_stopping_round") or False
    return params | {"initial_leaves": settings.initial_leaves}


def _patience(settings: Settings, callbacks: Sequence[Callback]) -> int:
    """Return the parameter's patience. A stopping callback takes its place, even an idle one."""
    has_callback = any(stops_early(callback) is not None for callback in callbacks)
    return 0 if has_callback else int(settings.params["early_stopping_round"])


def _may_set_tree_size(callback: Callback) -> bool:
    """Return whether a callback is a schedule, and not one that names only other parameters."""
    names = getattr(callback, "kwargs", {"num_leaves": None})
    return is_schedule(callback) and "num_leaves" in map(main_names().get, names)


def _with_stopping(
    settings: Settings, given: Params, patience: int, is_stopping: bool, is_own_rule: bool
) -> Settings:
    """Settle the round limit, the patience, and the least gain that counts as one."""
    rounds = _ROUNDS_WITH_OWN_RULE if is_own_rule else _ROUNDS_WITH_OTHER_RULES
    least_gain = settings.params["early_stopping_min_delta"] if is_own_rule else 0.0
    return settings.changed(
        num_iterations=given.get(
            "num_iterations", rounds if is_stopping else ROUNDS_WITHOUT_STOPPING
        ),
        early_stopping_round=patience if is_stopping else 0,
        early_stopping_min_delta=given.get("early_stopping_min_delta", least_gain),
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
