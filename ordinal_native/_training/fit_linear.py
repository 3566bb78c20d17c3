"""Fit a linear ordinal model with a ridge penalty, as a start for the trees."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from .._common.array_types import Floats
from .._inputs.dependent_rows import dependent_units
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.tables import column_of
from .._lightgbm.parameters import bag_fraction
from .._lightgbm.threads import training_threads
from .._loss.likelihood import Labels, Likelihood
from .._loss.threshold_solver import ThresholdSolver
from .._models.linear_score import LinearScore
from .._native.blas import one_blas_thread
from .constraints import monotone_signs, usable_features
from .linear_design import Design
from .linear_penalty import choose_penalties
from .plan import Plan
from .size_terms import SizeTerms

# The design is a float64 copy of its rows, so a long table gives only a sample. With so many rows
# for each slope, the slopes' noise costs 1/2000 in log loss.
_ROWS_PER_SLOPE, _FEWEST_SAMPLED = 1000, 20_000
_SAMPLED_TERMS = 100_000  # rows times columns, for the terms' variances


def fit_linear(problem: Problem, plan: Plan) -> LinearScore:
    """Fit a linear score to the training rows, within the plan's constraints."""
    count, params = problem.features.count, plan.settings.params
    rows = problem.train.sample(max(_ROWS_PER_SLOPE * _slope_count(problem), _FEWEST_SAMPLED))
    likelihood = Likelihood(plan.link, training_threads(plan.settings.threads, len(rows) * count))
    # The linear score has mean 0, so the thresholds must come to it.
    solver = ThresholdSolver(likelihood, plan.structure.sliding(), rows.target.frequencies())
    labels, unit = Labels.of_target(rows.target), dependent_units(rows)
    matrix, usable, terms = rows.matrix(), usable_features(params, count), None
    if problem.relative_to is not None and usable[problem.relative_to.column]:
        terms = SizeTerms(problem, rows, plan.link)
        matrix, usable = terms.with_logarithm(matrix, usable)
    design = Design(matrix, problem.unordered_columns, usable)
    signs = np.zeros(len(design.feature))
    signs[:count] = monotone_signs(params, count)
    start = np.zeros(len(rows)) if terms is None else terms.prior_scores
    thresholds = solver.fit(None if terms is None else start, labels)
    at_start = likelihood.derivatives(thresholds, start, labels._replace(weight=None))
    weight, growth = rows.target.weight_or_ones, problem.all_rows.count / problem.train.count
    with one_blas_thread():
        penalties = choose_penalties(design, -at_start.grad, weight, unit, growth)
        if terms is not None:
            terms.set_penalties(penalties)
        # Each column's curvature, per row. Slopes are sought in units that make it 1.
        curvature = np.abs(at_start.hess).mean() * design.variance + penalties / len(rows)
        slopes = _ridge(
            design, penalties, curvature**-0.5, signs, labels, solver, start, thresholds
        )
    linear = design.linear_score(slopes)
    linear = linear if terms is None else terms.joined(linear)
    # A term of variance v is worth v times a row's Hessian in deviance, or in sum its log1p. Trees
    # at the rate r learn that in steps, whose gains add up to 1 / (r * (2 - r)) times as much.
    worth = _variances(linear, rows) * np.abs(at_start.hess).mean()
    worth *= np.log1p(worth.sum()) / (worth.sum() or 1)
    rate = min(float(params["learning_rate"]), 1)
    rows_in_a_tree = problem.train.count * bag_fraction(params)
    return replace(linear, gain=worth * rows_in_a_tree / (rate * (2 - rate)))


def _variances(linear: LinearScore, rows: Rows) -> Floats:
    """Return the variance of each column's term, in a sample of the rows."""
    sample = rows.sample(max(_SAMPLED_TERMS // len(linear.slope), 2))
    squares = linear.contributions(sample.matrix()) ** 2
    return np.asarray(np.average(squares, axis=0, weights=sample.target.weight))


def _slope_count(problem: Problem) -> int:
    """Count the features and their categories."""
    columns = (column_of(problem.train.source, i) for i in problem.unordered_columns)
    categories = np.array([sum(len(np.unique(column)) for column in columns)])
    return problem.features.count + int(problem.train.communicator.extremes(categories)[1])


def _ridge(
    design: Design,
    penalties: Floats,
    unit: Floats,
    signs: Floats,
    labels: Labels,
    solver: ThresholdSolver,
    start: Floats,
    thresholds: Floats,
) -> Floats:
    """Return the slopes of least penalised loss that do not oppose their `signs`.

    The slopes add to the scores in `start`, which the `thresholds` suit. Those are solved for at
    each point, so that any structure of theirs holds. At their optimum they add nothing to the
    gradient.
    """
    rows = len(labels.values)

    def objective(in_units: Floats) -> tuple[float, Floats]:
        nonlocal thresholds
        slopes = in_units * unit
        score = start + design.times(slopes)
        thresholds, loss = solver.refine(thresholds, score, labels, tolerance=1e-6)
        grad = solver.likelihood.derivatives(thresholds, score, labels).grad
        gradient = unit * (design.sums_of(grad) + penalties * slopes)
        return float(loss + penalties @ slopes**2 / 2) / rows, gradient / rows

    bounds = optimize.Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    result = optimize.minimize(
        objective,
        0 * unit,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxiter": 200, "gtol": 1e-4},
    )
    return np.asarray(result.x * unit)
