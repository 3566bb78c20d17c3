"""Fit a linear ordinal model with a ridge penalty, as a start for the trees."""

import numpy as np
from scipy import optimize, sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .._common.array_types import Array, Floats
from .._inputs.problem import Problem
from .._inputs.tables import Matrix, dense
from .._lightgbm.threads import training_threads
from .._loss.likelihood import Labels, Likelihood
from .._loss.threshold_solver import ThresholdSolver
from .._models.linear_score import LinearScore, category_codes
from .._native.blas import one_blas_thread
from .plan import Plan

_RIDGE = 10.0  # on standardised columns: a prior standard deviation of about 0.3 on each slope
_FEW_CATEGORIES = 10  # too few to show their spread, so they get the prior of the slopes
_VARIANCES = 0.05**2, 2.0**2
_LARGEST = 1e38  # about float32's range; larger values would overflow a variance


def fit_linear(problem: Problem, plan: Plan) -> LinearScore:
    """Fit a linear score to the training rows, within any monotone constraints."""
    rows, count = problem.train, problem.features.count
    likelihood = Likelihood(plan.link, training_threads(plan.settings.threads, len(rows) * count))
    # The linear score has mean 0, so the thresholds must come to it.
    solver = ThresholdSolver(likelihood, plan.structure.sliding(), rows.target.frequencies())
    directions = np.array(plan.settings.params.get("monotone_constraints") or np.zeros(count))
    labels = Labels.of_target(rows.target)
    return _fit_terms(rows.matrix(), labels, solver, problem.unordered_columns, directions)


@one_blas_thread()
def _fit_terms(
    matrix: Matrix,
    labels: Labels,
    solver: ThresholdSolver,
    categories: list[int],
    directions: Array,
) -> LinearScore:
    """Fit each column's term. `directions` has the sign that its slope must not oppose, or 0."""
    count = matrix.shape[1]
    numbers = matrix.astype(np.float64)
    values = numbers if isinstance(numbers, np.ndarray) else numbers.data
    values[~(np.abs(values) < _LARGEST)] = np.nan
    imputer = SimpleImputer(add_indicator=True, keep_empty_features=True)
    filled = imputer.fit_transform(numbers)
    scaler = StandardScaler(with_mean=False).fit(filled)
    numeric = np.ones(filled.shape[1])
    numeric[categories] = 0
    numeric[scaler.var_ <= (1e-12 * scaler.mean_) ** 2] = 0  # constant, but for rounding
    design, centre, unit = filled, scaler.mean_, numeric / scaler.scale_
    if categories:
        encoder = OneHotEncoder()
        onehot = encoder.fit_transform(category_codes(matrix, categories))
        design = sparse.hstack([filled, onehot], format="csr")
        centre = np.r_[centre, np.ravel(onehot.mean(axis=0))]
        counts = [len(codes) for codes in encoder.categories_]
        unit = np.r_[unit, _category_units(onehot, counts, labels, solver)]
    signs = np.r_[directions, np.zeros(len(unit) - count)]
    coefficients = _ridge(design, centre, unit, signs, labels, solver)

    slope, indicators, rest = np.split(coefficients, [count, filled.shape[1]])
    if_missing = slope * imputer.statistics_
    if_missing[imputer.indicator_.features_] += indicators
    owner = [*range(count), *imputer.indicator_.features_]
    effects = {}
    for column, codes in zip(categories, encoder.categories_ if categories else [], strict=True):
        terms, rest = np.split(rest, [len(codes)])
        effects[column] = (codes, terms) if terms.any() else (codes[:1], terms[:1])
        owner += [column] * len(codes)
    low, high = (dense(edge).ravel()[:count] for edge in (filled.min(axis=0), filled.max(axis=0)))
    mean = np.bincount(owner, coefficients * centre).astype(np.float64)
    return LinearScore(2 * low - high, 2 * high - low, slope, if_missing, mean, effects)


def _category_units(
    onehot: Matrix, counts: list[int], labels: Labels, solver: ThresholdSolver
) -> Floats:
    """Return the unit in which each category's effect is penalised.

    As in a mixed model, a column with many categories shows how far their effects spread.
    At score 0, a category's summed gradient has variance ``h + (spread * h)**2``, where h is its
    summed Hessian. That gives the spread by the method of moments.
    """
    zero = np.zeros(len(labels.values))
    grad, hess, _ = solver.likelihood.derivatives(solver.fit(None, labels), zero, labels)
    ends = np.cumsum(counts)[:-1]
    units = []
    for g, h in zip(np.split(grad @ onehot, ends), np.split(hess @ onehot, ends), strict=True):
        spread = np.sqrt(np.clip((g @ g - h.sum()) / (h @ h + 1e-300), *_VARIANCES))
        spread *= 2 * len(g) <= len(zero)  # identifiers would only fill the model's file
        units.append(spread * np.sqrt(_RIDGE) if len(g) > _FEW_CATEGORIES else 1)
    return np.repeat(np.array(units, np.float64), counts)


def _ridge(
    design: Matrix,
    centre: Floats,
    unit: Floats,
    signs: Array,
    labels: Labels,
    solver: ThresholdSolver,
) -> Floats:
    """Return the columns' coefficients, penalised in multiples of `unit`.

    The thresholds are solved for at each point, so that any structure of theirs holds. At their
    optimum they add nothing to the gradient.
    """
    thresholds = solver.fit(None, labels)
    rows = len(labels.values)

    def objective(standardised: Floats) -> tuple[float, Floats]:
        nonlocal thresholds
        coefficients = standardised * unit
        score = design @ coefficients - centre @ coefficients
        thresholds, value = solver.refine(thresholds, score, labels, tolerance=1e-6)
        grad = solver.likelihood.derivatives(thresholds, score, labels).grad
        gradient = unit * (grad @ design - centre * grad.sum()) + _RIDGE * standardised
        return float(value + _RIDGE / 2 * standardised @ standardised) / rows, gradient / rows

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
