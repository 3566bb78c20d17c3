"""Choose whether a regressor with ``relative_to`` models y itself, or its ratio to the size."""

from dataclasses import replace

import numpy as np

from .._inference.batches import Batch
from .._inference.distributions import distributions_of, sizes_of
from .._inputs.bins import Bins
from .._inputs.problem import Problem
from .._inputs.resolution import DOUBLE_EPSILON
from .._inputs.rows import Rows
from .._loss.structures import Structure
from .._models.numeric import NumericModel
from .fit_score import Fit
from .plan import Plan

_MOST_ROWS = 30_000  # of each set that judges
_HEAD_START = 2  # of y itself, in summed log loss: it keeps the shared value where nothing decides
_LEAST_PROBABILITY = 1e-4  # so that one row past a form's range does not decide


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
    judges = own.held_out if plan.needs_validation else [own.train]
    judges = [rows.sample(_MOST_ROWS) for rows in judges]
    losses = [_loss(*candidate, judges, problem.forms[0]) for candidate in candidates]
    return (
        (own, replace(own_plan, linear_start=True))
        if losses[0] <= losses[1] + _HEAD_START
        else of_ratio
    )


def _loss(problem: Problem, plan: Plan, judges: list[Rows], of_y: Bins) -> float:
    """Fit a linear model, and return its log loss for rows whose ranks are in the bins of y."""
    linear = Fit.of(replace(problem, valid=()), replace(plan.without_trees(), title=None)).score
    model, edges = NumericModel.of(linear, problem.forms[0]), np.r_[-np.inf, of_y.high[:-1], np.inf]
    total = 0.0
    for rows in judges:
        target, batch = rows.target, Batch.of_rows(model, rows, plan.settings.threads)
        assert of_y.relative_to is not None
        scales = of_y.relative_to.scales(np.asarray(sizes_of(batch)))
        ends = np.column_stack([edges[target.lowest], edges[target.highest + 1]]) * scales[:, None]
        probability = np.diff(distributions_of(batch).cdf_within_limits(ends, DOUBLE_EPSILON))
        total -= np.sum(target.weight_or_ones * np.log(probability[:, 0] + _LEAST_PROBABILITY))
    return total
