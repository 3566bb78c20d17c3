"""Fit a `Refined` model: one score for all levels, and others for parts of the question."""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np

from .._common.array_types import Floats
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.tables import WIDEST_SPARSE
from .._loss.structures import Structure
from .._models.composites import Refined
from .._models.models import Score
from .boosting import Plan, is_schedule, stops_early
from .fit_score import fit_score

_SPIKE = 0.1  # an end level with this share often has causes of its own
_FEWEST_TO_TRAIN, _FEWEST_TO_STOP = 200, 20  # rows


def fit_refined(problem: Problem, plan: Plan, linear: bool, refit_on: Rows | None) -> Refined:
    """Ranges get the main score alone: a row that lies on both sides of a part has no place."""
    main = fit_score(problem, plan, linear=linear, refit_on=refit_on)
    model = Refined(problem.levels, problem.features, main)
    if main.uses_features and all(rows.top is None for rows in (problem.train, *problem.valid)):
        span, spike = _span((refit_on or problem.train).census(len(problem.levels)).totals)
        fit = partial(_fit_part, problem, plan, refit_on)
        model.second = fit(span, partial(_within, span))
        if model.second is not None and spike:
            model.gate = fit(range(2), partial(_sides, span.start or span.stop))
    return model


def _span(totals: Floats) -> tuple[range, bool]:
    """The levels beside a spike at either end; or else the upper half, where skewed data spread."""
    count, shares = len(totals), totals / totals.sum()
    if max(shares[0], shares[-1]) > _SPIKE:
        return range(1, count) if shares[0] >= shares[-1] else range(count - 1), True
    return range(int(np.searchsorted(shares.cumsum(), 0.5 - 1e-9)) + 1, count), False


def _within(span: range, rows: Rows) -> Rows:
    inside = rows.take((rows.rank >= span.start) & (rows.rank < span.stop))
    return dataclasses.replace(inside, rank=inside.rank - span.start)


def _sides(cut: int, rows: Rows) -> Rows:
    return dataclasses.replace(rows, rank=(rows.rank >= cut).astype(np.int32))


def _fit_part(
    problem: Problem, plan: Plan, refit_on: Rows | None, ranks: range, view: Callable[[Rows], Rows]
) -> Score | None:
    """A score for a view of the rows; None if that leaves too few of them, or one level."""
    train = view(problem.train)
    valid = [rows for rows in map(view, problem.held_out) if len(rows) >= _FEWEST_TO_STOP]
    if (
        len(train) < _FEWEST_TO_TRAIN
        or not np.ptp(train.rank)
        or (plan.needs_validation and not valid)
    ):
        return None
    return fit_score(
        dataclasses.replace(problem, levels=Levels(ranks), train=train, valid=valid),
        dataclasses.replace(
            plan,
            structure=Structure("flexible", len(ranks)),
            callbacks=[call for call in plan.callbacks if is_schedule(call) or stops_early(call)],
            valid_names=None,
            on_trial=lambda trial: None,
            is_whole=False,
        ),
        linear=problem.features.count <= WIDEST_SPARSE,  # so that it errs unlike the main score
        refit_on=None if refit_on is None else view(refit_on),
    )
