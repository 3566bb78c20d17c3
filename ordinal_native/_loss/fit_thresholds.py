"""The public function that fits thresholds to given scores."""

from collections.abc import Iterable
from dataclasses import replace

from numpy.typing import ArrayLike

from .._common.array_types import Floats
from .._common.pickling import exported
from .._inputs.arrays import as_numbers, as_weight, check_finite, check_length
from .._inputs.data_warnings import warn_of_uneven_weights
from .._inputs.labels import find_levels
from .._inputs.mistakes import check_aligned
from .._inputs.target import Target
from .likelihood import Labels, Likelihood
from .links import LinkName, get_link
from .structures import Structure, ThresholdSpec
from .threshold_solver import ThresholdSolver


@exported
def fit_thresholds(
    score: ArrayLike,
    y: ArrayLike,
    weight: ArrayLike | None = None,
    link: LinkName = "probit",
    levels: Iterable[object] | None = None,
    structure: ThresholdSpec = "flexible",
) -> Floats:
    """The K-1 thresholds of greatest likelihood for given scores.

    Parameters
    ----------
    score, y : array-like of shape (n,)
        `y` may be `Ranges`.
    weight : array-like of shape (n,), optional
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="probit"
    levels : sequence of K labels, optional
        Lowest first; by default the labels' own order. A level without rows gets the probability
        of about half a row.
    structure : {"flexible", "equidistant", "symmetric"} or ScaledEdges, default="flexible"

    Returns
    -------
    ndarray of shape (K - 1,)

    Examples
    --------
    >>> on.fit_thresholds([0, 0, 0, 0], [1, 2, 2, 3], link="logit").round(3)
    array([-1.099,  1.099])
    """
    scores = as_numbers(score, "score")
    check_finite(scores, "score")
    check_aligned(score, y, "y", "score")
    check_aligned(score, weight, "weight", "score")
    found = find_levels(y, levels)
    found.require_direction(["score"])
    target = Target.read(found, y)
    check_length(target.lowest, "y", len(scores), "score")
    weights = as_weight(weight, "weight", len(target))
    if weights is not None:
        warn_of_uneven_weights(weights, "weight")
        target = replace(target, weight=weights / weights.max())
    frequencies = target.frequencies().check(found)
    allowed = Structure(structure, len(found), "structure")
    solver = ThresholdSolver(Likelihood(get_link(link), None), allowed, frequencies)
    return solver.fit(scores, Labels.of_target(target)).copy()
