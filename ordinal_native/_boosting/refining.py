"""Fit a `Refined` model: one score for all levels, and a second within some of them."""

import dataclasses

import numpy as np

from .._core.structures import Structure
from .._inputs.arrays import Floats
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.tables import WIDEST_SPARSE
from .fitting import fit_score
from .models import Refined
from .training import Plan, is_schedule, stops_early

_SPIKE = 0.1  # an end level with this share often has causes of its own
_FEWEST_TO_TRAIN, _FEWEST_TO_STOP = 200, 20  # rows


def fit_refined(problem: Problem, plan: Plan, linear: bool, refit_on: Rows | None) -> Refined:
    """The second score is left out where it has too few rows or levels.

    It is also left out for ranges, as a row that lies only partly within its levels has no place.
    """
    main = fit_score(problem, plan, linear=linear, refit_on=refit_on)
    span = _span((refit_on or problem.train).census(len(problem.levels)).totals)
    train, *valid = (_within(rows, span) for rows in (problem.train, *problem.held_out))
    valid = [rows for rows in valid if len(rows) >= _FEWEST_TO_STOP]
    stopping = plan.settings.params["early_stopping_round"] or any(map(stops_early, plan.callbacks))
    enough = len(train) >= _FEWEST_TO_TRAIN and (valid or not stopping)
    exact = all(rows.top is None for rows in (problem.train, *problem.valid))
    if not (enough and exact and main.uses_features and np.ptp(train.rank)):
        return Refined(problem.levels, problem.features, main)
    second = fit_score(
        dataclasses.replace(problem, levels=Levels(span), train=train, valid=valid),
        dataclasses.replace(
            plan,
            structure=Structure("flexible", len(span)),
            callbacks=[call for call in plan.callbacks if is_schedule(call) or stops_early(call)],
            valid_names=None,
            on_trial=lambda trial: None,
            is_whole=False,
        ),
        linear=problem.features.count <= WIDEST_SPARSE,  # so that the two err differently
        refit_on=None if refit_on is None else _within(refit_on, span),
    )
    return Refined(problem.levels, problem.features, main, second)


def _span(totals: Floats) -> range:
    """The levels beside a spike at either end; or else the upper half, where skewed data spread."""
    count, shares = len(totals), totals / totals.sum()
    if max(shares[0], shares[-1]) > _SPIKE:
        return range(1, count) if shares[0] >= shares[-1] else range(count - 1)
    return range(int(np.searchsorted(shares.cumsum(), 0.5 - 1e-9)) + 1, count)


def _within(rows: Rows, span: range) -> Rows:
    inside = rows.take((rows.rank >= span.start) & (rows.rank < span.stop))
    return dataclasses.replace(inside, rank=inside.rank - span.start)
