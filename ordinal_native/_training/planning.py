"""From a `BoostingConfig` and the keywords of ``fit`` to a `Plan`, and the rows to stop on."""

import inspect
from collections.abc import Sequence
from dataclasses import replace

import lightgbm as lgb
import numpy as np

from .._common.array_types import Floats, Record
from .._common.options import check_pairs, those_given
from .._lightgbm.parameters import Params, Settings, is_set
from .._lightgbm.private_api import main_names
from .._loss.links import get_link
from .._loss.structures import Structure
from .._outcomes.levels import Levels
from .._tables.column_arguments import check_column_params
from .binned_rows import BinnedRows
from .config import BoostingConfig, FitKeywords, MetricFunction, is_log_loss
from .constraints import check_constraints_hold, check_continues, check_direction
from .defaults import LIGHTGBM_LEAVES, ROUNDS_WITHOUT_STOPPING, Kind, default_params
from .holdout import hold_out
from .plan import Callback, Feval, MetricResult, Plan, is_schedule, read_callbacks, stops_early
from .problem import Problem

# The default stopping rule always ends. A user's may follow ever smaller gains on separable labels.
_ROUNDS_WITH_DEFAULT_RULE, _ROUNDS_WITH_OTHER_RULES = 1_000_000, 10_000
_NOT_SHOWN = "seed", "metric", "verbosity"


def plan_training(
    config: BoostingConfig, problem: Problem, keywords: FitKeywords, kind: Kind
) -> tuple[Problem, Plan]:
    """Return the problem, with rows held out if early stopping needs them, and its plan."""
    problem = problem.with_thresholds_by(config.thresholds_by)
    callbacks, metrics = read_callbacks(keywords.callbacks), keywords.metrics
    given = _with_effects_of_callbacks(config.params, callbacks)
    settings, defaults = settings_for(replace(config, params=given), problem, kind)
    settings = settings.with_metrics_first(metric for metric in metrics if isinstance(metric, str))
    binned = keywords.binned or BinnedRows(problem, settings)

    fraction = config.validation_fraction or defaults["validation_fraction"]
    patience, held = _patience(settings, callbacks), None
    is_stopping = patience > 0 or any(map(stops_early, callbacks))
    if is_stopping and not problem.held_out:
        held = hold_out(problem, fraction, given["seed"], config.validation)
        is_stopping, refits = held is not None, config.refit is None or bool(config.refit)
        problem = problem if held is None else problem.holding_out(held, refits)
    follows_log_loss = any(map(is_log_loss, settings.metrics[:1]))
    # Our min_delta is in units of the log loss, and would change what a user's patience means.
    is_default_rule = patience > 0 and "early_stopping_round" not in given and follows_log_loss
    settings = _with_stopping(settings, given, patience, is_stopping, is_default_rule)
    # The latest rows say most about the future, so they must train whatever the gain seems to be.
    refits_if_it_pays = config.refit is None and config.validation != "last"

    reported = _reported_params(settings)
    reported["validation_fraction"] = None if held is None else fraction
    reported |= {name: given[name] for name in given.keys() & {"categorical_feature"}}
    plan = Plan(
        settings,
        get_link(config.link),
        Structure(config.thresholds, len(problem.levels)),
        linear_start=config.init == "linear",
        earlier=keywords.init_model,
        callbacks=callbacks,
        feval=[_as_feval(metric, problem.levels) for metric in metrics if callable(metric)],
        title="Score" if config.progress else None,
        stops_on_small_gains=is_default_rule and "early_stopping_min_delta" not in given,
        least_refit_gain=defaults["least_refit_gain"] if refits_if_it_pays else -np.inf,
        binned=binned,
        reported_params=reported,
    )
    _check_plan(plan, problem)
    return problem, plan


def _check_plan(plan: Plan, problem: Problem) -> None:
    """Refuse options that do not go together, or do not suit the data."""
    settings, earlier = plan.settings, plan.earlier
    has_offset = problem.train.target.offset is not None
    if any(rows.target.has_ranges for rows in problem.valid):
        has_other_metric = plan.feval or not all(map(is_log_loss, settings.metrics))
        check_pairs(those_given(Ranges=True, eval_metric=has_other_metric))
    check_pairs(those_given(init=plan.linear_start, init_score=has_offset, init_model=earlier))
    check_direction(problem.levels, settings.params, plan.structure, has_offset)
    check_constraints_hold(settings.params, problem.features, earlier, problem.group_column)
    if earlier is not None:
        check_continues(earlier, plan.link.name, problem.levels, problem.features, has_offset)


def _with_effects_of_callbacks(given: Params, callbacks: Sequence[Callback]) -> Params:
    """Add the parameters that some callbacks imply."""
    if {*map(stops_early, callbacks)} - {None} == {False}:  # a patience of 0 turns stopping off
        given = given | {"early_stopping_round": 0}
    sets_tree_size = any(map(_may_set_tree_size, callbacks))
    return {"num_leaves": LIGHTGBM_LEAVES} | given if sets_tree_size else given


def settings_for(config: BoostingConfig, problem: Problem, kind: Kind) -> tuple[Settings, Params]:
    """Return the settings for all of a problem's training rows, and the defaults behind them."""
    given = {name: value for name, value in config.params.items() if name != "categorical_feature"}
    defaults = default_params(kind, problem, problem.all_rows.frequencies(), given)
    settings = _joined(given, defaults, config.initial_leaves)
    checked = check_column_params(settings.params, problem.features, problem.unordered_columns)
    return settings.changed(**checked), defaults


def _joined(given: Params, defaults: Params, initial_leaves: int | None) -> Settings:
    """Add to the given parameters those of the defaults that go with them."""
    own: Record = {
        "verbosity": -1,
        "first_metric_only": True,
        "boost_from_average": True,
        "bagging_freq": 1,
        "deterministic": True,
        # LightGBM would drop features by their counts in all rows, but a stage has other counts,
        # and so has a cluster's sample.
        "feature_pre_filter": False,
        # LightGBM's own values keep categories of under 100 rows from being split off.
        "min_data_per_group": 10,
        "cat_smooth": 5,
    }
    params = own | {name: value for name, value in defaults.items() if name in main_names()}
    if is_set(given.get("force_row_wise")):
        params["force_col_wise"] = False
    if "goss" in (str(given.get(name)).lower() for name in ("boosting", "data_sample_strategy")):
        params |= {"bagging_fraction": 1, "bagging_freq": 0}  # it refuses bagging
    if is_set(given.get("use_quantized_grad")):  # its sums go wrong on a sample of rows or columns
        params |= {"bagging_fraction": 1, "bagging_freq": 0}
        params |= {"feature_fraction": 1, "feature_fraction_bynode": 1}
    params |= given
    usual = params["num_leaves"] if "num_leaves" in given else defaults["initial_leaves"]
    initial_leaves = int(initial_leaves or usual)
    if "num_leaves" not in given:
        params["num_leaves"] = max(params["num_leaves"], initial_leaves)
    if initial_leaves > int(params["num_leaves"]):
        raise ValueError(
            f"initial_leaves={initial_leaves} exceeds num_leaves={params['num_leaves']}, which is "
            "the most that a tree may have: lower the first, or raise the second."
        )
    return replace(Settings.of(params), initial_leaves=initial_leaves)


def _reported_params(settings: Settings) -> Params:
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
    settings: Settings, given: Params, patience: int, is_stopping: bool, is_default_rule: bool
) -> Settings:
    """Settle the round limit, the patience, and the smallest improvement that counts."""
    rounds = _ROUNDS_WITH_DEFAULT_RULE if is_default_rule else _ROUNDS_WITH_OTHER_RULES
    min_delta = settings.params["early_stopping_min_delta"] if is_default_rule else 0.0
    return settings.changed(
        num_iterations=given.get(
            "num_iterations", rounds if is_stopping else ROUNDS_WITHOUT_STOPPING
        ),
        early_stopping_round=patience if is_stopping else 0,
        early_stopping_min_delta=given.get("early_stopping_min_delta", min_delta),
    )


def _as_feval(metric: MetricFunction, levels: Levels) -> Feval:
    """Adapt a function of (y_true, y_proba) or (y_true, y_proba, weight) to ``lgb.train``."""
    parameters = inspect.signature(metric).parameters.values()
    positional = sum(parameter.kind < parameter.KEYWORD_ONLY for parameter in parameters)

    def feval(score: Floats, dataset: lgb.Dataset) -> MetricResult | list[MetricResult]:
        labels = levels.values[np.asarray(dataset.get_label(), int)]
        proba = levels.in_sorted_order(vars(dataset)["ordinal_proba"](score))
        arguments = labels, proba, dataset.get_weight()
        return metric(*arguments[:positional])

    return feval
