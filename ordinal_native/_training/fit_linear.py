"""Fit a linear ordinal model with a ridge penalty, as a start for the trees."""

import numpy as np
from scipy import optimize, sparse

from .._common.array_types import Array, Floats
from .._inputs.dependent_rows import dependent_units
from .._inputs.problem import Problem
from .._inputs.tables import Matrix, column_of
from .._lightgbm.threads import training_threads
from .._loss.likelihood import Labels, Likelihood
from .._loss.threshold_solver import ThresholdSolver
from .._models.linear_score import LinearScore
from .._native.blas import one_blas_thread
from .constraints import monotone_signs, usable_features
from .linear_design import Design
from .linear_penalty import choose_penalties
from .plan import Plan

# The design is a float64 copy of its rows, so a long table gives only a sample. With so many rows
# for each slope, the slopes' noise costs 1/2000 in log loss.
_ROWS_PER_SLOPE, _FEWEST_SAMPLED = 1000, 20_000
# In a model of y itself: on a size's logarithm, which is known to matter even where few rows show
# it; and on the size, which bends that term.
_SIZE_PENALTIES = 0.3, 25
_SMALLER_SIZES = (
    100  # its term goes on to sizes that are so many times smaller than any in training
)


def fit_linear(problem: Problem, plan: Plan) -> LinearScore:
    """Fit a linear score to the training rows, within the plan's constraints."""
    count, params = problem.features.count, plan.settings.params
    rows = problem.train.sample(max(_ROWS_PER_SLOPE * _slope_count(problem), _FEWEST_SAMPLED))
    likelihood = Likelihood(plan.link, training_threads(plan.settings.threads, len(rows) * count))
    # The linear score has mean 0, so the thresholds must come to it.
    solver = ThresholdSolver(likelihood, plan.structure.sliding(), rows.target.frequencies())
    labels, unit = Labels.of_target(rows.target), dependent_units(rows, problem.subjects)
    matrix, usable, sizes = rows.matrix(), usable_features(params, count), problem.relative_to
    if sizes is not None:
        matrix = _with_logarithm_of(sizes.column, matrix)
        usable = np.append(usable, usable[sizes.column])
        # A ratio hardly depends on its size, and a slope's noise would be large at the largest.
        usable[sizes.column] &= bool(sizes.largest)
    design = Design(matrix, problem.unordered_columns, usable)
    signs = np.zeros(len(design.feature))
    signs[:count] = monotone_signs(params, count)
    thresholds = solver.fit(None, labels)
    at_zero = likelihood.derivatives(thresholds, np.zeros(len(rows)), labels._replace(weight=None))
    weight, growth = rows.target.weight_or_ones, len(problem.all_rows) / len(problem.train)
    with one_blas_thread():
        penalties = choose_penalties(design, -at_zero.grad, weight, unit, growth)
        if sizes is not None and sizes.largest:
            penalties[[count, sizes.column]] = _SIZE_PENALTIES
        # Each column's curvature, per row. Slopes are sought in units that make it 1.
        curvature = np.abs(at_zero.hess).mean() * design.variance + penalties / len(rows)
        slopes = _ridge(design, penalties, curvature**-0.5, signs, labels, solver)
    linear = design.linear_score(slopes)
    if sizes is None:
        return linear
    values = problem.all_rows.select(column_of(rows.source, sizes.column))
    return _with_log_term(linear, sizes.column, values)


def _with_logarithm_of(column: int, matrix: Matrix) -> Matrix:
    """Append the logarithm of one column."""
    logarithm = np.log(column_of(matrix, column), dtype=np.float64)[:, None]
    if isinstance(matrix, np.ndarray):
        return np.hstack([matrix, logarithm])
    return sparse.csr_matrix(sparse.hstack([matrix, sparse.csr_matrix(logarithm)]))


def _with_log_term(linear: LinearScore, column: int, sizes: Array) -> LinearScore:
    """Join the term of the appended logarithm to that of the column which holds these sizes."""
    low, high, slope, if_missing, mean = (
        values[:-1].copy()
        for values in (linear.low, linear.high, linear.slope, linear.if_missing, linear.mean)
    )
    # Past the largest size, the answers grow in proportion instead.
    low[column], high[column] = max(float(sizes.min()) / _SMALLER_SIZES, 1e-300), sizes.max()
    if_missing[column] += linear.if_missing[-1]
    mean[column] += linear.mean[-1]
    log_term = column, float(linear.slope[-1])
    return LinearScore(low, high, slope, if_missing, mean, linear.effects, log_term)


def _slope_count(problem: Problem) -> int:
    """Count the features and their categories."""
    columns = (column_of(problem.train.source, i) for i in problem.unordered_columns)
    return problem.features.count + sum(len(np.unique(column)) for column in columns)


def _ridge(
    design: Design,
    penalties: Floats,
    unit: Floats,
    signs: Floats,
    labels: Labels,
    solver: ThresholdSolver,
) -> Floats:
    """Return the slopes of least penalised loss that do not oppose their `signs`.

    The thresholds are solved for at each point, so that any structure of theirs holds. At their
    optimum they add nothing to the gradient.
    """
    thresholds, rows = solver.fit(None, labels), len(labels.values)

    def objective(in_units: Floats) -> tuple[float, Floats]:
        nonlocal thresholds
        slopes = in_units * unit
        score = design.times(slopes)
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
