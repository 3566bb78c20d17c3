"""Fit the regressor's model: a `Mixture` of the main score, a `Spread` and a `Split`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._inputs.problem import Problem
from .._inputs.tables import WIDEST_SPARSE
from .._loss.structures import Structure
from .._models.mixture import MAIN, Mixture
from .._models.model import Model
from .balance import balanced
from .constraints import monotone_signs, usable_features
from .fit_score import Fit, Trained, fit_score
from .fit_weights import fit_weights
from .plan import Callback, Plan, is_schedule, stops_early
from .side_by_side import share_threads, side_by_side
from .two_steps import GATE, INNER, TwoSteps

Training: TypeAlias = Callable[[int | None], Fit]  # takes its thread count

_SPREAD, _SPLIT = "spread", "split"
_PART_OF_SCORE = {MAIN: MAIN, _SPREAD: _SPREAD, INNER: _SPLIT, GATE: _SPLIT}
_TITLES = {
    MAIN: "Main score",
    _SPREAD: "Score with a spread",
    INNER: "Score for a part of the range",
    GATE: "Score for the spike",
}
_FEWEST_TO_TRAIN, _FEWEST_TO_STOP = 200, 20  # rows
_SPREAD_LEAVES = 4


def fit_numeric(problem: Problem, plan: Plan) -> Trained[Mixture]:
    """Return the model, and how its main score compares with the frequencies.

    The first fits are weighed on the held-out rows. Only those that earn a weight are refitted.
    """
    steps, threads = TwoSteps.of(problem), plan.settings.threads
    first = _first_fits(problem, plan, steps)
    # An eval_set that stops nothing is only watched, so it must not shape the model.
    held_out = problem.held_out if plan.needs_validation else []
    weights = fit_weights(_mixture(first, steps), held_out, threads)
    refits = {
        name: fit.refitted
        for name, fit in first.items()
        if name == MAIN or weights[_PART_OF_SCORE[name]]
    }
    mixture = _mixture(_run(refits, problem, plan), steps)
    mixture = replace(mixture, weights={name: weights[name] for name in mixture.parts})
    was_refitted = any(first[name].wants_refit for name in refits)
    mixture = balanced(mixture, problem.all_rows, threads)
    return Trained(mixture, first[MAIN].boosted.check, was_refitted)


def fit_constant(problem: Problem, plan: Plan) -> Mixture:
    """Return the model of an outcome that never varies, which leaves nothing to learn or judge."""
    idle = replace(
        plan.with_params(bagging_fraction=1, boost_from_average=False).titled(_TITLES[MAIN]),
        structure=Structure([0.0], 2),
        linear_start=False,
        most_trees=1,
    )
    return Mixture.with_equal_weights({MAIN: fit_score(problem, idle).model})


def _first_fits(problem: Problem, plan: Plan, steps: TwoSteps) -> dict[str, Fit]:
    """Train every score once, by name. Ranges make the two steps wait for the main score."""
    trainings = {MAIN: _training(MAIN, problem, plan)}
    if (spread_plan := _with_spread(plan, problem.features.count)) is not None:
        trainings |= _further_trainings({_SPREAD: problem}, spread_plan)
    if not problem.has_ranges:
        trainings |= _further_trainings(steps.problems(problem), plan)
    fits = _run(trainings, problem, plan)
    if not fits[MAIN].score.uses_features:  # no feature moves the outcome, but one may widen it
        widening = fits[_SPREAD].model.scores[1:] if _SPREAD in fits else []
        is_widened = any(score.uses_features for score in widening)
        return {name: fits[name] for name in ((MAIN, _SPREAD) if is_widened else (MAIN,))}
    if problem.has_ranges:
        problems = steps.problems(problem, fits[MAIN].score, plan.settings.threads)
        fits |= _run(_further_trainings(problems, plan), problem, plan)
    return fits if INNER in fits else {name: fits[name] for name in fits if name != GATE}


def _mixture(fits: Mapping[str, Fit], steps: TwoSteps) -> Mixture:
    """Mix the models that these scores make up, with equal weights."""
    parts: dict[str, Model] = {name: fits[name].model for name in (MAIN, _SPREAD) if name in fits}
    if INNER in fits:
        gate = fits[GATE].score if GATE in fits else None
        parts[_SPLIT] = steps.joined(fits[MAIN].score, gate, fits[INNER].score)
    return Mixture.with_equal_weights(parts)


def _with_spread(plan: Plan, feature_count: int) -> Plan | None:
    """Return the plan for a score with a spread, or None if the spread may use no feature.

    A wider distribution has both lower and higher quantiles, so no monotone feature may widen it.
    """
    params = plan.settings.params
    is_allowed = usable_features(params, feature_count) & ~monotone_signs(
        params, feature_count
    ).astype(bool)
    if not is_allowed.any():
        return None
    leaves = max(int(params["num_leaves"]) // 2, 2)
    spread_params = {
        "num_leaves": min(leaves, _SPREAD_LEAVES),
        "feature_contri": np.where(is_allowed, params.get("feature_contri") or 1, 0).tolist(),
        "forcedsplits_filename": "",
    }
    return replace(plan.with_params(num_leaves=leaves), spread_params=spread_params)


def _further_trainings(problems: Mapping[str, Problem], plan: Plan) -> dict[str, Training]:
    """Prepare scores beside the main one, but none with too few rows or nothing to order."""
    trainings = {}
    for name, whole in problems.items():
        problem, target = _with_sets_to_stop_on(whole), whole.train.target
        if len(target) < _FEWEST_TO_TRAIN or target.highest.min() >= target.lowest.max():
            continue
        if plan.needs_validation and not problem.valid:
            continue
        own_plan = replace(
            plan,
            structure=Structure("flexible", len(problem.levels)),
            # This makes its errors less like the main score's, which helps their mixture.
            linear_start=problem.features.count <= WIDEST_SPARSE,
            callbacks=_shared_callbacks(plan),
        )
        trainings[name] = _training(name, problem, own_plan)
    return trainings


def _with_sets_to_stop_on(problem: Problem) -> Problem:
    train = problem.train
    return problem.validating_on(lambda rows: rows is not train and len(rows) >= _FEWEST_TO_STOP)


def _shared_callbacks(plan: Plan) -> list[Callback]:
    """List the user's callbacks that reach every score."""
    return [call for call in plan.callbacks if is_schedule(call) or stops_early(call)]


def _training(name: str, problem: Problem, plan: Plan) -> Training:
    return lambda threads: Fit.of(problem, plan.titled(_TITLES[name]).with_threads(threads))


def _run(trainings: Mapping[str, Training], problem: Problem, plan: Plan) -> dict[str, Fit]:
    """Run trainings side by side, unless they share callbacks, which have a state."""
    asked, cells = plan.settings.threads, len(problem.train) * problem.features.count
    workers, share = share_threads(asked, len(trainings), cells)
    if workers == 1 or _shared_callbacks(plan):
        return {name: train(asked) for name, train in trainings.items()}
    fits = side_by_side(lambda train: train(share), list(trainings.values()), workers)
    return dict(zip(trainings, fits, strict=True))
