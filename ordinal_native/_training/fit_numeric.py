"""Fit the regressor's model: a `Mixture` of the main score, a `ScaledScore` and a `Split`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._inference.distributions import distributions_of, sizes_of
from .._lightgbm import model_text
from .._loss.structures import Structure
from .._models.combined import MAIN, Mixture
from .._models.model import Model
from .._models.numeric import NumericModel
from .._outcomes.bins import Bins
from .._outcomes.numeric_labels import DOUBLE_EPSILON
from .._tables.tables import WIDEST_SPARSE
from .balance import balanced
from .config import BoostingConfig, FitKeywords
from .constraints import check_size_is_free, monotone_signs, usable_features
from .fit_score import Fit, Fitted, fit_score
from .fit_weights import fit_weights, without_misplacing_parts
from .plan import Callback, Plan, is_schedule, stops_early
from .planning import plan_training
from .problem import Problem, Rows
from .reading import warn_if_past_range
from .side_by_side import divide_threads, side_by_side
from .splits import Spans

Training: TypeAlias = Callable[[int | None], Fit]  # takes its thread count

_SCALED, _SPLIT = "spread", "split"  # the mixture's other parts, as saved files name them
_TITLES = {MAIN: "Main score", _SCALED: "Score with a log-scale"}
# The rows that trees need: to train on, outside the commonest level, and to stop on.
_FEWEST_TO_TRAIN, _FEWEST_UNUSUAL, _FEWEST_TO_STOP = 200, 8, 20
_LOG_SCALE_LEAVES = 4

_MOST_ROWS = 30_000  # sampled from each validation set, to choose between the forms
# A model of y itself is preferred, unless the ratio's summed log loss is lower by this much.
_HEAD_START = 2
_LEAST_PROBABILITY = 1e-4  # so that one row past a form's range does not decide


def fit_regressor(config: BoostingConfig, whole: Problem, keywords: FitKeywords) -> Fitted:
    """Plan and train the regressor's model."""
    problem, plan = plan_training(config, whole, keywords, "regressor")
    bins = whole.forms[-1]
    if bins.relative_to is not None:
        check_size_is_free(plan.settings.params, problem.features, bins.relative_to.column)
    if config.validation == "last":
        fraction = plan.reported_params["validation_fraction"] or config.validation_fraction or 0.15
        _warn_if_last_rows_leave_range(whole.in_form(bins), fraction)
    if bins.is_constant:
        model = _fit_constant(problem.in_form(bins), plan)
        return Fitted.of(model, None, plan, was_refitted=False)
    return _fit_mixture(problem, plan)


def _warn_if_last_rows_leave_range(problem: Problem, fraction: float) -> None:
    """Compare the levels of the last rows, which stand for the future, with the earlier ones."""
    target = problem.train.target
    if count := len(target) - round(fraction * len(target)):
        earlier, last = target.take(slice(count)), target.take(slice(count, None))
        known = earlier.lowest.min(), earlier.highest.max()
        is_ratio = problem.relative_to is not None
        warn_if_past_range((last.lowest, last.highest), known, "the last rows", is_ratio)


def _fit_mixture(problem: Problem, plan: Plan) -> Fitted:
    """Train the scores, mix them, and balance the mixture.

    The first fits are weighed on the held-out rows. Only those that earn a weight are refitted.
    """
    problem, plan = in_best_form(problem, plan)
    spans, threads = Spans.of(problem), plan.settings.threads
    first = _first_fits(problem, plan, spans)
    # An eval_set that stops nothing is only watched, so it must not shape the model.
    held_out, mixture = problem.held_out if plan.needs_validation else [], _mixture(first, spans)
    if spans.has_gates and _SPLIT in mixture.parts:
        validation_sets = held_out or [problem.train]
        mixture = without_misplacing_parts(mixture, problem.forms[0], validation_sets, threads)
    weights = {MAIN: 0.0, _SCALED: 0.0} | fit_weights(mixture, held_out, threads)
    refits = {
        name: fit.refitted for name, fit in first.items() if name == MAIN or weights[_part_of(name)]
    }
    final = _run(refits, problem, plan)
    mixture = _mixture(final, spans)
    mixture = replace(mixture, weights={name: weights[name] for name in mixture.parts})
    was_refitted = any(fit.was_refitted for fit in final.values())
    model = balanced(mixture, problem.forms[0], problem.all_rows, threads)
    return Fitted.of(model, first[MAIN].boosted.check, plan, was_refitted)


def _fit_constant(problem: Problem, plan: Plan) -> NumericModel:
    """Return the model of an outcome that never varies, which leaves nothing to learn or judge."""
    idle = replace(
        plan.with_params(bagging_fraction=1, boost_from_average=False).titled(_TITLES[MAIN]),
        structure=Structure([0.0], 2),
        linear_start=False,
        most_trees=1,
    )
    mixture = Mixture.with_equal_weights({MAIN: fit_score(problem, idle).model})
    return NumericModel.of(mixture, problem.forms[0])


def _part_of(name: str) -> str:
    """Return the part of the mixture that the score of this name belongs to."""
    return name if name in (MAIN, _SCALED) else _SPLIT


def _first_fits(problem: Problem, plan: Plan, spans: Spans) -> dict[str, Fit]:
    """Train every score once, by name. Ranges make the split wait for the main score."""
    trainings = {MAIN: _training(MAIN, problem, plan)}
    log_scale_plan = _with_log_scale(plan, problem.features.count)
    if log_scale_plan is not None and _can_grow_trees(problem, plan):
        trainings[_SCALED] = _further_training(_SCALED, problem, log_scale_plan)
    if not problem.has_ranges:
        trainings |= _split_trainings(spans.problems(problem), plan, spans)
    fits = _run(trainings, problem, plan)
    if problem.has_ranges:
        problems = spans.problems(problem, fits[MAIN].score, plan.settings.threads)
        fits |= _run(_split_trainings(problems, plan, spans), problem, plan)
    if fits[MAIN].score.uses_features:
        return fits
    # No feature moves the outcome, but one may widen it or pick its segment.
    useful = {
        _part_of(name)
        for name, fit in fits.items()
        if any(model_text.has_splits(score.trees.text) for score in fit.model.scores)
    }
    return {name: fit for name, fit in fits.items() if _part_of(name) in {MAIN, *useful}}


def _mixture(fits: Mapping[str, Fit], spans: Spans) -> Mixture:
    """Mix the models that these scores make up, with equal weights."""
    parts: dict[str, Model] = {name: fits[name].model for name in (MAIN, _SCALED) if name in fits}
    if of_split := {name: fit.model for name, fit in fits.items() if _part_of(name) == _SPLIT}:
        parts[_SPLIT] = spans.joined(fits[MAIN].score, of_split)
    return Mixture.with_equal_weights(parts)


def _with_log_scale(plan: Plan, feature_count: int) -> Plan | None:
    """Return the plan for a score with a log-scale, or None if the log-scale may use no feature.

    A wider distribution has both lower and higher quantiles, so no monotone feature may widen it.
    """
    params = plan.settings.params
    is_unconstrained = monotone_signs(params, feature_count) == 0
    is_allowed = usable_features(params, feature_count) & is_unconstrained
    if not is_allowed.any():
        return None
    leaves = max(int(params["num_leaves"]) // 2, 2)
    log_scale_params = {
        "num_leaves": min(leaves, _LOG_SCALE_LEAVES),
        "feature_contri": np.where(is_allowed, params.get("feature_contri") or 1, 0).tolist(),
        "forcedsplits_filename": "",
    }
    return replace(plan.with_params(num_leaves=leaves), log_scale_params=log_scale_params)


def _split_trainings(
    problems: Mapping[str, Problem], plan: Plan, spans: Spans
) -> dict[str, Training]:
    """Prepare all the scores of the split, or none if one of them cannot be trained.

    Segments must all have their scores, so one with too few rows for trees is linear.
    """
    trainings = {}
    for name, problem in problems.items():
        if _can_grow_trees(problem, plan):
            is_segment = spans.has_gates and len(problem.levels) > 2
            own = (is_segment and _with_log_scale(plan, problem.features.count)) or plan
            trainings[name] = _further_training(name, problem, own)
        elif spans.has_gates and _has_order((whole := problem.without_validation()).train):
            trainings[name] = _further_training(name, whole, plan.without_trees())
        else:
            return {}
    return trainings


def _has_order(rows: Rows) -> bool:
    """Return whether any label lies wholly above another."""
    extremes = rows.communicator.extremes
    return extremes(rows.target.highest)[0] < extremes(rows.target.lowest)[1]


def _can_grow_trees(problem: Problem, plan: Plan) -> bool:
    """Return whether there are enough rows for the trees of a score beside the main one."""
    rows = problem.train
    if rows.count < _FEWEST_TO_TRAIN or not _has_order(rows):
        return False
    can_stop = not plan.needs_validation or bool(_with_sets_to_stop_on(problem).valid)
    counts = rows.communicator.total(np.bincount(rows.target.lowest, None, len(problem.levels)))
    return can_stop and rows.count - counts.max() >= _FEWEST_UNUSUAL


def _further_training(name: str, problem: Problem, plan: Plan) -> Training:
    """Prepare a score beside the main one."""
    own_plan = replace(
        plan,
        structure=Structure("flexible", len(problem.levels)),
        # This makes its errors less like the main score's, which helps their mixture.
        linear_start=problem.features.count <= WIDEST_SPARSE or problem.relative_to is not None,
        callbacks=_shared_callbacks(plan),
    )
    return _training(name, _with_sets_to_stop_on(problem), own_plan)


def _with_sets_to_stop_on(problem: Problem) -> Problem:
    train = problem.train
    return problem.validating_on(lambda rows: rows is not train and rows.count >= _FEWEST_TO_STOP)


def _shared_callbacks(plan: Plan) -> list[Callback]:
    """List the user's callbacks that reach every score."""
    return [call for call in plan.callbacks if is_schedule(call) or stops_early(call)]


def _training(name: str, problem: Problem, plan: Plan) -> Training:
    title = _TITLES.get(name, name)
    return lambda threads: Fit.of(problem, plan.titled(title).with_threads(threads))


def _run(trainings: Mapping[str, Training], problem: Problem, plan: Plan) -> dict[str, Fit]:
    """Run trainings side by side, unless they share a communicator or callbacks."""
    asked, cells = plan.settings.threads, problem.train.count * problem.features.count
    at_once, threads = divide_threads(asked, len(trainings), cells)
    if at_once == 1 or problem.train.communicator.size > 1 or _shared_callbacks(plan):
        return {name: train(asked) for name, train in trainings.items()}
    fits = side_by_side(lambda train: train(threads), list(trainings.values()), at_once)
    return dict(zip(trainings, fits, strict=True))


def in_best_form(problem: Problem, plan: Plan) -> tuple[Problem, Plan]:
    """Return the problem in the one of its forms that suits it, and the plan for that.

    In the right form, a size only shifts the score, or does nothing. So a linear model of each is
    enough to tell. Both are judged by the probability that they give to y's own levels.
    """
    if problem.relative_to is None:
        return problem, plan
    candidates = [
        (problem.in_form(bins), replace(plan, structure=Structure("flexible", len(bins))))
        for bins in problem.forms
    ]
    if len(candidates) == 1:
        return candidates[0]
    (own, own_plan), of_ratio = candidates
    validation_sets = own.held_out if plan.needs_validation else [own.train]
    validation_sets = [rows.sample(_MOST_ROWS) for rows in validation_sets]
    losses = [_loss(*candidate, validation_sets, problem.forms[0]) for candidate in candidates]
    if losses[0] <= losses[1] + _HEAD_START:
        return own, replace(own_plan, linear_start=True)
    return of_ratio


def _loss(problem: Problem, plan: Plan, validation_sets: list[Rows], of_y: Bins) -> float:
    """Fit a linear model, and return its log loss for rows whose ranks are in the bins of y."""
    linear = Fit.of(replace(problem, valid=()), replace(plan.without_trees(), title=None)).score
    model, edges = NumericModel.of(linear, problem.forms[0]), np.r_[-np.inf, of_y.high[:-1], np.inf]
    total = 0.0
    for rows in validation_sets:
        target, batch = rows.target, rows.batch(model, plan.settings.threads)
        assert of_y.relative_to is not None
        scales = of_y.relative_to.scales(np.asarray(sizes_of(batch)))
        ends = np.column_stack([edges[target.lowest], edges[target.highest + 1]]) * scales[:, None]
        probability = np.diff(distributions_of(batch).cdf_within_limits(ends, DOUBLE_EPSILON))
        total -= np.sum(target.weight_or_ones * np.log(probability[:, 0] + _LEAST_PROBABILITY))
    return total
