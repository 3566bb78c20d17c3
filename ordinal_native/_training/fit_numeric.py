"""Fit the regressor's model: a `Mixture` of one score for all levels and a `Split`."""

from dataclasses import replace

import numpy as np

from .._common.array_types import Floats
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.tables import WIDEST_SPARSE
from .._loss.structures import Structure
from .._models.mixture import MAIN, Mixture
from .._models.model import Model
from .._models.score import Score
from .._models.split import Split
from .baseline_check import BaselineCheck
from .fit_score import fit_score
from .plan import Plan, is_schedule, stops_early

_SPIKE = 0.1  # an end level with this share of the weight often has causes of its own
_FEWEST_TO_TRAIN, _FEWEST_TO_STOP = 200, 20  # rows


def fit_numeric(problem: Problem, plan: Plan) -> tuple[Mixture, BaselineCheck]:
    """Return the model, and how its main score compares with the frequencies.

    With ranges there is no `Split`, since a label could lie on both sides of it.
    """
    main, check = fit_score(problem, plan.titled("Main score"))
    parts: dict[str, Model] = {MAIN: main}
    if main.uses_features and not problem.has_ranges:
        split = _fit_split(problem, plan, main)
        if split is not None:
            parts["split"] = split
    return Mixture.with_equal_weights(parts), check


def fit_constant(problem: Problem, plan: Plan) -> Mixture:
    """Return the model of an outcome that never varies, which leaves nothing to learn or judge."""
    idle = replace(
        plan.with_params(bagging_fraction=1),
        structure=Structure([0.0], 2),
        linear_start=False,
        most_trees=1,
    )
    return fit_numeric(problem, idle)[0]


def _fit_split(problem: Problem, plan: Plan, main: Score) -> Split | None:
    """Fit an inner score for a span of levels; or return None if it would have too few rows.

    If an end level is a spike, the span is all other levels, and a score of two levels, the gate,
    gives its probability. Otherwise the main score gives it.
    """
    span, is_beside_spike = _choose_span(problem.final_rows.target.frequencies().totals)
    inside = problem.changing_rows(lambda rows: rows.within(span), Levels(span))
    inner = _fit_part(inside, plan.titled("Score for a part of the range"))
    if inner is None:
        return None
    if is_beside_spike:
        spike_is_lowest = span.start > 0
        cut = span.start if spike_is_lowest else span.stop
        sides = problem.changing_rows(lambda rows: rows.in_two_levels(cut), Levels(range(2)))
        if (gate := _fit_part(sides, plan.titled("Score for the spike"))) is not None:
            side_of_span = range(1, 2) if spike_is_lowest else range(1)
            return Split(problem.levels, problem.features, gate, side_of_span, inner)
    return Split(problem.levels, problem.features, main, span, inner)


def _choose_span(totals: Floats) -> tuple[range, bool]:
    """Return the ranks for the inner score, and whether they are all but a spike at one end.

    Without a spike they are the upper half, where skewed data spread out.
    """
    count, shares = len(totals), totals / totals.sum()
    if max(shares[0], shares[-1]) > _SPIKE:
        return range(1, count) if shares[0] >= shares[-1] else range(count - 1), True
    median = int(np.searchsorted(shares.cumsum(), 0.5 - 1e-9))
    return range(median + 1, count), False


def _fit_part(problem: Problem, plan: Plan) -> Score | None:
    """Fit a further score; or return None if the problem has too few rows, or only one level."""
    train = problem.train
    problem = problem.validating_on(lambda rows: rows is not train and len(rows) >= _FEWEST_TO_STOP)
    if len(train) < _FEWEST_TO_TRAIN or np.ptp(train.target.lowest) == 0:
        return None
    if plan.needs_validation and not problem.valid:
        return None
    plan = replace(
        plan,
        structure=Structure("flexible", len(problem.levels)),
        # This makes its errors less like the main score's, which helps their mixture.
        linear_start=problem.features.count <= WIDEST_SPARSE,
        callbacks=[call for call in plan.callbacks if is_schedule(call) or stops_early(call)],
        is_tracked=False,
    )
    return fit_score(problem, plan)[0]
