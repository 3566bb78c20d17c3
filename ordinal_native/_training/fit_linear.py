"""Fit a linear ordinal model with a ridge penalty, as a start for the trees."""

from dataclasses import replace

import numpy as np
from scipy import optimize, sparse

from .._common.array_types import Array, Floats
from .._lightgbm.parameters import bag_fraction
from .._lightgbm.threads import training_threads
from .._loss.likelihood import Labels, Likelihood
from .._loss.links import Link
from .._loss.threshold_solver import ThresholdSolver
from .._models.linear_score import LinearScore
from .._native.runtime import one_blas_thread
from .._tables.tables import Matrix, column_of
from .constraints import monotone_signs, usable_features
from .dependent_rows import dependent_units
from .linear_design import Design
from .linear_penalty import choose_penalties
from .plan import Plan
from .problem import Problem, Rows

# The design is a float64 copy of its rows, so a long table gives only a sample. With so many rows
# for each slope, the slopes' noise costs 1/2000 in log loss.
_ROWS_PER_SLOPE, _FEWEST_SAMPLED = 1000, 20_000
_SAMPLED_TERMS = 100_000  # rows times columns, for the terms' variances

# The prior standard deviations of the two slopes, with the size in units of its mean.
_PRIOR_DEVIATIONS = np.array([0.1, 0.25])
_SPIKE = 0.05  # a level with this fraction of the weight is taken for "no event"
_MATCHED_SIZES = np.array([1, 0.5, 0.05])  # in units of the mean size
_SMALLER_SIZES = 1000  # the terms go on to sizes that are so many times smaller than training's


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
    # For ``feature_importances_``, estimate the split gain that trees would have got for each term.
    # A term of variance v lowers the deviance by v times a row's Hessian, and all terms together by
    # the log1p of that sum. Trees at the rate r learn it in steps, whose gains add up to
    # 1 / (r * (2 - r)) times as much.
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
    scale: Floats,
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
        slopes = in_units * scale
        score = start + design.times(slopes)
        thresholds, loss = solver.refine(thresholds, score, labels, tolerance=1e-6)
        grad = solver.likelihood.derivatives(thresholds, score, labels).grad
        gradient = scale * (design.sums_of(grad) + penalties * slopes)
        return float(loss + penalties @ slopes**2 / 2) / rows, gradient / rows

    bounds = optimize.Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    result = optimize.minimize(
        objective,
        0 * scale,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxiter": 200, "gtol": 1e-4},
    )
    return np.asarray(result.x * scale)


class SizeTerms:
    """Adds a size's logarithm to the design of a linear start, and a prior for both slopes.

    Short policies are few and have few claims, so their own rows say little. A model of y itself
    therefore starts from a Poisson process: at k times the mean size, the chance of no event is its
    k-th power. A model of the ratio starts from no effect, and has only the logarithm.
    """

    def __init__(self, problem: Problem, rows: Rows, link: Link) -> None:
        """`rows` are those of the problem that the start is fitted on."""
        assert problem.relative_to is not None
        self._sizes, self._count = problem.relative_to, problem.features.count
        whole, column = problem.all_rows, self._sizes.column
        self._extremes = whole.communicator.extremes(whole.select(column_of(whole.source, column)))
        own = rows.select(column_of(rows.source, column)).astype(np.float64)
        self._columns = np.array([np.log(own), own / self._sizes.typical])
        self._prior = np.zeros(2) if self._sizes.divides_all else _poisson_slopes(rows, link)
        scores = np.sum(self._prior[:, None] * self._columns, axis=0)
        self._prior_mean = scores.mean()
        self.prior_scores: Floats = scores - self._prior_mean

    def with_logarithm(self, matrix: Matrix, usable: Array) -> tuple[Matrix, Array]:
        """Append the logarithm to the rows' features, and to the mask of those that may be used."""
        logarithm, usable = self._columns[0][:, None], np.append(usable, True)
        usable[self._sizes.column] = not self._sizes.divides_all
        if isinstance(matrix, np.ndarray):
            return np.hstack([matrix, logarithm]), usable
        return sparse.csr_matrix(sparse.hstack([matrix, sparse.csr_matrix(logarithm)])), usable

    def set_penalties(self, penalties: Floats) -> None:
        """Put the prior's in place of the penalties on the two standardised columns."""
        variances = self._columns.var(axis=1).clip(1e-12) * _PRIOR_DEVIATIONS**2
        penalties[[self._count, self._sizes.column]] = 1 / variances

    def joined(self, fitted: LinearScore) -> LinearScore:
        """Add the prior to the fitted slopes, and move the logarithm's term to its own column."""
        fields = fitted.low, fitted.high, fitted.slope, fitted.if_missing, fitted.mean
        low, high, slope, if_missing, mean = (values[:-1].copy() for values in fields)
        column, (smallest, largest) = self._sizes.column, self._extremes
        low[column] = max(smallest / _SMALLER_SIZES, 1e-300)
        high[column] = max(largest, self._sizes.largest)  # from there, the answers are scaled
        slope[column] += self._prior[1] / self._sizes.typical
        mean[column] = if_missing[column] = mean[column] + fitted.mean[-1] + self._prior_mean
        log_term = column, float(fitted.slope[-1] + self._prior[0])
        return LinearScore(low, high, slope, if_missing, mean, fitted.effects, log_term)


def _poisson_slopes(rows: Rows, link: Link) -> Floats:
    """Return the slopes that give the lowest spike its probability in a Poisson process."""
    totals = rows.target.frequencies().totals
    fractions = totals / totals.sum()
    spikes = np.flatnonzero(fractions[:-1] >= _SPIKE)
    if len(spikes) == 0:
        return np.zeros(2)
    no_event = min(fractions[: spikes[0] + 1].sum(), 0.999)
    at_mean, *others = -link.quantile(no_event**_MATCHED_SIZES)
    changes = np.column_stack([np.log(_MATCHED_SIZES[1:]), _MATCHED_SIZES[1:] - 1])
    return np.asarray(np.linalg.solve(changes, np.array(others) - at_mean), np.float64)
