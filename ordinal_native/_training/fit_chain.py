"""Fit a `Chain`: each stage is a two-level problem on the rows that reach it."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._loss.structures import Structure
from .._models.composites import Chain
from .._models.models import Score
from .._saving.records import STAGE_LEVELS
from .baseline_check import BaselineCheck
from .boosting import Plan, is_schedule
from .fit_score import fit_score

_FEWEST_TO_JUDGE = 2  # validation rows with each outcome


def fit_chain(
    problem: Problem, all_rows: Rows, plan: Plan, refit: bool, on_stage: Callable[[], object]
) -> Chain:
    """Each stage stops early on its own, and has a fixed threshold in place of the plan's."""
    census, refit_on = all_rows.census(len(problem.levels)), all_rows if refit else None
    stages: list[Score | float] = []
    trials: list[BaselineCheck] = []
    staged = dataclasses.replace(plan, on_trial=trials.append, is_whole=False)
    for k in range(len(problem.levels) - 1):
        stop, go_on = census.totals[k], census.totals[k + 1 :].sum()
        stopping = stop or census.half_a_row
        share = float(stopping / (stopping + (go_on or census.half_a_row)))
        stages.append(_fit_stage(problem, staged, refit_on, k, share) if stop and go_on else share)
        on_stage()
    plan.on_trial(BaselineCheck.joined(trials, in_stages=True))
    return Chain(problem.levels, problem.features, stages)


def _fit_stage(problem: Problem, plan: Plan, all_rows: Rows | None, k: int, share: float) -> Score:
    """Stage k, where `share` of the weight stops."""
    train = _reaching(problem.train, k)
    refit_on = None if all_rows is None else _reaching(all_rows, k)
    names = [
        "training" if rows is problem.train else f"valid_{i}"
        for i, rows in enumerate(problem.valid)
    ]
    given = plan.valid_names or []
    reached = {
        name: train if rows is problem.train else _reaching(rows, k)
        for name, rows in zip([*given, *names[len(given) :]], problem.valid, strict=False)
    }
    valid = {
        name: rows
        for name, rows in reached.items()
        if rows is train or np.bincount(rows.rank, minlength=2).min() >= _FEWEST_TO_JUDGE
    }
    settings = plan.settings.changed(boost_from_average=False)  # the threshold already does it
    params = settings.params
    if plan.needs_validation and all(rows is train for rows in valid.values()):
        # Without the rare outcome the validation loss would fall for ever. Take about one full
        # Newton step instead.
        rounds = min(params["num_iterations"], math.ceil(1 / float(params["learning_rate"])))
        # Other callbacks have nothing to watch. A schedule is made for the given round limit.
        schedules = [call for call in plan.callbacks if is_schedule(call)]
        if schedules:
            plan, rounds = dataclasses.replace(plan, most_trees=rounds), params["num_iterations"]
        plan = dataclasses.replace(plan, callbacks=schedules)
        settings = settings.changed(early_stopping_round=0, num_iterations=rounds)
        train, refit_on, valid = refit_on or train, None, {}
    threshold = plan.link.quantile(np.clip([share], 1e-13, 1 - 1e-13))
    return fit_score(
        dataclasses.replace(problem, levels=STAGE_LEVELS, train=train, valid=[*valid.values()]),
        dataclasses.replace(
            plan, settings=settings, structure=Structure(threshold, 2), valid_names=[*valid]
        ),
        refit_on=refit_on,
    )


def _reaching(rows: Rows, k: int) -> Rows:
    """The rows of rank k or more, with rank 1 for those that go on."""
    reached = rows.take(rows.rank >= k)
    return dataclasses.replace(reached, rank=(reached.rank > k).astype(np.int32))
