"""Fit the one-score model or the sequential one, and a classifier's kappa rule."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._common.options import check_pairs, those_given
from .._common.progress import bar_of_trainings
from .._loss.structures import Structure
from .._models.combined import STAGE_LEVELS, Chain
from .._models.model import Model, Score
from .._outcomes.target import Frequencies
from .._probabilities.decisions import KappaRule
from .config import BoostingConfig, FitKeywords
from .defaults import Kind
from .evaluation import BaselineCheck
from .fit_score import Fit, Fitted, fit_score
from .plan import Plan
from .planning import plan_training
from .problem import Problem, Rows

_FEWEST_TO_JUDGE = 2  # validation rows with each of a stage's two outcomes
_SMALLEST_FRACTION = 1e-13  # keeps a stage's threshold finite

# Some thousands of rows settle the two numbers of the kappa rule.
_CELLS_FOR_KAPPA, _FEWEST_SAMPLED_FOR_KAPPA = 200_000, 1000


def fit_one_score(
    config: BoostingConfig, problem: Problem, keywords: FitKeywords, kind: Kind = "one score"
) -> Fitted:
    """Train one score and its thresholds."""
    is_flexible = isinstance(config.thresholds, str) and config.thresholds == "flexible"
    check_pairs(
        those_given(
            thresholds_by=config.thresholds_by is not None,
            thresholds=not is_flexible,
            init_model=keywords.init_model,
        )
    )
    problem, plan = plan_training(config, problem, keywords, kind)
    fit = fit_score(problem, plan)
    return Fitted.of(fit.score, fit.boosted.check, plan, fit.was_refitted)


def fit_sequential(
    config: BoostingConfig, problem: Problem, keywords: FitKeywords, kind: Kind = "sequential"
) -> Fitted:
    """Train a stage for each level but the last, on the rows that reach it.

    Each stage stops early on its own. The frequencies of all rows, held out or not, give it a fixed
    threshold.
    """
    problem, plan = plan_training(config, problem, keywords, kind)
    stages: list[Score | float] = []
    frequencies, checks, was_refitted = problem.all_rows.target.frequencies(), [], False
    plan = plan.titled("Fitting the stages")
    with bar_of_trainings(plan.title, len(problem.levels) - 1, "stage") as bar:
        for k in range(len(problem.levels) - 1):
            stop, go_on = frequencies.totals[k], frequencies.totals[k + 1 :].sum()
            has_both_outcomes = stop > 0 and go_on > 0
            stop, go_on = stop or frequencies.half_a_row, go_on or frequencies.half_a_row
            fraction = float(stop / (stop + go_on))
            if has_both_outcomes:
                stage_problem = problem.changing_rows(partial(_reaching, k), STAGE_LEVELS)
                fit = _fit_stage(stage_problem, plan, fraction)
                stages.append(fit.score)
                checks.append(fit.boosted.check)
                was_refitted |= fit.was_refitted
                del fit  # or its booster would stay in memory while the next stage trains
            else:
                stages.append(fraction)
            bar.update()
    chain = Chain(problem.levels, problem.features, tuple(stages))
    return Fitted.of(chain, BaselineCheck.joined(checks, in_stages=True), plan, was_refitted)


def _reaching(k: int, rows: Rows) -> Rows:
    """Return the rows of rank k or more, with rank 0 for those that stop and 1 for the others."""
    return rows.within(range(k, rows.target.level_count)).in_two_levels(cut=1)


def _fit_stage(problem: Problem, plan: Plan, fraction: float) -> Fit:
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


def with_kappa_rule(
    model: Model, rows: Rows, frequencies: Frequencies, threads: int | None
) -> Model:
    """Return the model with the rule that suits its probabilities for a sample of these rows."""
    cells_per_row = model.numbers_per_row + model.features.count
    rows = rows.sample(max(_CELLS_FOR_KAPPA // cells_per_row, _FEWEST_SAMPLED_FOR_KAPPA))
    proba = rows.batch(model, threads).proba()
    return replace(model, kappa=KappaRule.fit(proba, rows.target.weight, frequencies.totals))
