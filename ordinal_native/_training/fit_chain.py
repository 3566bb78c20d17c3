"""Fit a `Chain`: each stage is a problem of two levels, on the rows that reach it."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._common.progress import bar_of_trainings
from .._loss.structures import Structure
from .._models.combined import STAGE_LEVELS, Chain
from .._models.model import Score
from .evaluation import BaselineCheck
from .fit_score import Trained, fit_score
from .plan import Plan
from .problem import Problem, Rows

_FEWEST_TO_JUDGE = 2  # validation rows with each of a stage's two outcomes
_SMALLEST_FRACTION = 1e-13  # keeps a stage's threshold finite


def fit_chain(problem: Problem, plan: Plan) -> Trained[Chain]:
    """Fit the stages, each with its own early stopping.

    The frequencies of all rows, held out or not, give each stage a fixed threshold, which
    takes the place of the plan's structure.
    """
    stages: list[Score | float] = []
    frequencies, trained = problem.all_rows.target.frequencies(), []
    with bar_of_trainings(plan.title, len(problem.levels) - 1, "stage") as bar:
        for k in range(len(problem.levels) - 1):
            stop, go_on = frequencies.totals[k], frequencies.totals[k + 1 :].sum()
            has_both_outcomes = stop > 0 and go_on > 0
            stop, go_on = stop or frequencies.half_a_row, go_on or frequencies.half_a_row
            fraction = float(stop / (stop + go_on))
            if has_both_outcomes:
                stage_problem = problem.changing_rows(partial(_reaching, k), STAGE_LEVELS)
                trained.append(_fit_stage(stage_problem, plan, fraction))
                stages.append(trained[-1].model)
            else:
                stages.append(fraction)
            bar.update()
    chain = Chain(problem.levels, problem.features, tuple(stages))
    check = BaselineCheck.joined((stage.check for stage in trained), in_stages=True)
    return Trained(chain, check, any(stage.was_refitted for stage in trained))


def _reaching(k: int, rows: Rows) -> Rows:
    """Return the rows of rank k or more, with rank 0 for those that stop and 1 for the others."""
    return rows.within(range(k, rows.target.level_count)).in_two_levels(cut=1)


def _fit_stage(problem: Problem, plan: Plan, fraction: float) -> Trained[Score]:
    """Fit a stage at which that fraction of the weight stops."""
    threshold = plan.link.quantile(np.clip([fraction], _SMALLEST_FRACTION, 1 - _SMALLEST_FRACTION))
    plan = replace(plan, structure=Structure(threshold, 2), title=None)
    plan = plan.with_params(boost_from_average=False)  # the threshold already does that

    def can_judge(rows: Rows) -> bool:
        rarer_outcome = np.bincount(rows.target.lowest, minlength=2).min()
        return rows is problem.train or rarer_outcome >= _FEWEST_TO_JUDGE

    judged = problem.validating_on(can_judge)
    if judged.held_out or not plan.needs_validation:
        return fit_score(judged, plan)
    # Without the rare outcome the validation loss would fall for ever. Take about one full Newton
    # step instead.
    params = plan.settings.params
    rounds = min(params["num_iterations"], math.ceil(1 / float(params["learning_rate"])))
    plan = plan.without_validation(rounds)
    if not plan.callbacks:  # no schedule relies on the round limit, so that can end the training
        plan = replace(plan.with_params(num_iterations=rounds), most_trees=np.inf)
    return fit_score(problem.without_validation(), plan)
