"""Checks of a fitted estimator, best made on rows that it has not seen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._common.array_types import Array, Floats
from ._frontends.estimator import Estimator
from ._inference.batches import Batch
from ._inference.distributions import means_of
from ._inspection.inspection import Feature, Inspection
from ._inspection.one_score_cost import Cost, merged_cuts, one_score_costs
from ._inspection.summaries import effective_size
from ._probabilities.measures import somers_d
from ._tables.tables import TableLike

__all__ = ["concordance", "marginal_effects", "proportional_odds", "residuals"]

_CHECKED_ROWS = 50_000  # enough to estimate a cost to about 0.001
_FEWEST_EFFECTIVE = 100  # with fewer, the heaviest rows are fitted so well that they seem a cost
_STEP = 0.25  # standard deviations to each side: across several splits, but still local
_TINY = 1e-12  # keeps a link's quantile finite


class OneScoreCost(NamedTuple):
    """The result of `proportional_odds`."""

    total: float
    by_feature: dict[str | int, float]
    standard_errors: dict[str | int, float]


def residuals(model: Estimator, X: TableLike, y: ArrayLike) -> Floats:
    """Probability-scale residuals: ``P(below y) - P(above y)`` for each row.

    They lie between -1 and 1, and are positive where the outcome is higher than predicted. Under
    a right model their mean is 0 along every feature.

    Parameters
    ----------
    model : fitted estimator
    X : array, sparse matrix, frame or records, of shape (n, features)
    y : array-like of shape (n,)

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier().fit(X, y)
    >>> np.sign(on.diagnostics.residuals(model, [[0, 0, 0], [0, 0, 0]], [0, 2]))
    array([-1.,  1.])
    """
    return Inspection(model, X).residuals(y)


def concordance(
    model: Estimator, X: TableLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Somers' D of the prediction given the outcome, which R's ``rms`` calls Dxy.

    Among the pairs of rows whose outcomes have a known order, it is the fraction that the model
    puts in that order, less the fraction in the other. Rows are ordered by their expected rank, or
    by a regressor's mean. The c-index is ``(1 + D) / 2``.

    Parameters
    ----------
    model : fitted estimator
    X : array, sparse matrix, frame or records, of shape (n, features)
    y : array-like of shape (n,)
        Labels, or `Ranges`. Two ranges that overlap have no known order.
    sample_weight : array-like of shape (n,), optional
        A pair's weight is the product of its rows'.

    Returns
    -------
    float
        From -1 to 1; 0 is no better than chance.

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier().fit(X[:200], y[:200])
    >>> on.diagnostics.concordance(model, X[200:], y[200:]) > 0.6
    True
    """
    inspection = Inspection(model, X, sample_weight)
    lowest, highest = inspection.ends(y)
    means = inspection.batches.collect(means_of)
    return somers_d(means, lowest, highest, inspection.is_numeric, inspection.weight)


def proportional_odds(
    model: Estimator, X: TableLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> OneScoreCost:
    """Whether one score is enough, and for which features it is not.

    The model's score is corrected in two ways: by a smooth function of a feature, and by one that
    may also move each threshold on its own. The cost of one score is the log loss for each row
    that the second saves, on rows left out of both corrections. It is near 0 if the levels lie on
    one axis. A feature has a cost if it changes the variance of the noise, or acts on some levels
    only. So has one in a strong interaction that the trees missed, which looks like more noise.
    Levels are merged to six at most, and thresholds move with one feature at a time.

    The sequential model and the blend are first reduced to one score, and a regressor to its
    main score. Thresholds by group are kept. Two levels cost nothing.

    Parameters
    ----------
    model : fitted estimator
    X : array, sparse matrix, frame or records, of shape (n, features)
        Best a thousand or more rows that the model has not seen. Up to 50,000 are used.
    y : array-like of shape (n,)
    sample_weight : array-like of shape (n,), optional
        The rows then count as their effective number, which is smaller.

    Returns
    -------
    total : float
        The joint cost of the features whose own cost exceeds two standard errors; 0 if none does.
    by_feature : dict
        Each feature's own cost, by name or position, largest first. No cost is negative. Related
        features show the same cost, so these do not add up to the total.
    standard_errors : dict
        Of those costs.

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier().fit(X[:150], y[:150])
    >>> on.diagnostics.proportional_odds(model, X[150:], y[150:]).total
    0.0
    """
    inspection = Inspection(model, X, sample_weight)
    rank, features = inspection.ranks(y), inspection.model.features
    rows, weight = inspection.sample(_CHECKED_ROWS)
    if (size := effective_size(weight)) < min(_FEWEST_EFFECTIVE, len(rows) / 2):
        raise ValueError(
            f"sample_weight is so uneven that the {len(rows)} rows count as {size:.0f}, which is "
            "too few for this check: cap the largest weights, or give more rows."
        )
    total, costs = 0.0, dict.fromkeys(range(features.count), Cost(0.0, 0.0))

    def column(position: int) -> tuple[Floats, bool]:
        feature = inspection.feature_at(position)
        return feature.values[rows], feature.categories is not None

    if len(inspection.model.levels) > 2:
        if len(cuts := merged_cuts(rank[rows])) < 2:
            raise ValueError(
                "y has too few rows for this check: "
                "give at least three levels, with 5 or more rows each."
            )
        merged_rank = np.searchsorted(cuts, rank[rows])
        score, gaps = _as_one_score(inspection, cuts, rows)
        link = inspection.model.scores[0].link.name if inspection.model.scores else "logit"
        total, costs = one_score_costs(
            merged_rank, weight, score, gaps, link, column, features.count
        )
    is_named = len({*(features.names or ())}) == features.count and not features.numbered
    named = {features.name_of(i) if is_named else i: cost for i, cost in costs.items()}
    return OneScoreCost(
        total,
        {name: cost.mean for name, cost in named.items()},
        {name: cost.error for name, cost in named.items()},
    )


def _as_one_score(inspection: Inspection, cuts: Array, rows: Array) -> tuple[Floats, Floats | None]:
    """Return some rows' scores, and the gaps between their thresholds at `cuts`.

    A model without a main score is reduced to the mean of its cumulative logits, and has no gaps.
    """

    def cumulative(batch: Batch) -> Floats:
        return np.asarray(batch.proba().cumsum(axis=1)[:, cuts].clip(_TINY, 1 - _TINY))

    main = inspection.model.main
    if main is None:
        below = inspection.batches.collect(cumulative)[rows]
        return np.log(1 / below - 1).mean(axis=1), None

    def score_and_gaps(batch: Batch) -> Floats:
        at_score_zero = batch.with_scores(np.zeros_like(batch.scores()))
        thresholds = main.link.quantile(cumulative(at_score_zero))
        return np.column_stack([batch.main_score() - thresholds.mean(axis=1), np.diff(thresholds)])

    table = inspection.batches.of_main_score().collect(score_and_gaps)[rows]
    return table[:, 0], table[:, 1:]


def marginal_effects(
    model: Estimator, X: TableLike, feature: str | int, *, sample_weight: ArrayLike | None = None
) -> Floats:
    """How each level's probability changes with a feature, averaged over the rows.

    For a number it is the change for one unit. Trees are flat between their splits, so each row's
    slope is taken between the values in X that lie a quarter of a standard deviation, or just
    more, to each side of its own. For a column of 0 and 1, that is the change from 0 to 1. Rows
    where the number is missing are left out.

    For a category it is the change when all rows are given that category, from the rows as they
    are. The difference of two rows of the result compares two categories.

    Parameters
    ----------
    model : fitted estimator
    X : array, sparse matrix, frame or records, of shape (n, features)
    feature : str or int
        A column's name or position.
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    ndarray of shape (K,) for a number, or (categories, K)
        Levels are in the order of ``classes_``, as in ``predict_proba``. Categories are those of
        training, in the order of the column's type, or sorted if it is text; numeric codes are
        those in X, sorted. A regressor gives the change in its mean, with no axis for levels.

    Examples
    --------
    >>> effect = on.diagnostics.marginal_effects(on.LGBMOrdinalClassifier().fit(X, y), X, 0)
    >>> np.sign(effect[[0, -1]])
    array([-1.,  1.])
    """
    inspection = Inspection(model, X, sample_weight)
    column, weight = inspection.feature(feature), inspection.weight

    def predicted(batch: Batch) -> Floats:
        return (
            means_of(batch)
            if inspection.is_numeric
            else inspection.model.levels.in_sorted_order(batch.proba())
        )

    if column.categories is not None:
        settings: list[float | Floats] = [column.values, *column.categories]
        rows = inspection.weighted_rows
        means = inspection.mean_when_varied(column, settings, rows, weight[rows], predicted)
        return np.asarray(means[1:] - means[0])
    if np.ptp(column.present) == 0:
        raise ValueError(f"feature={feature!r} has one value in X: give rows that differ in it.")
    low, high = _neighbours(column)
    start, end = inspection.mean_when_varied(
        column,
        [low, high],
        np.flatnonzero(column.is_present),
        weight[column.is_present],
        lambda batch: (predicted(batch).T / (high[batch.rows] - low[batch.rows])).T,
    )
    effect: Floats = end - start
    return effect


def _neighbours(column: Feature) -> tuple[Floats, Floats]:
    """Return the nearest values in X a step or more below and above each, or else X's ends."""
    values, present, weight = column.values, column.present, column.weight[column.is_present]
    found, unit = np.unique(present), np.abs(present).max()  # in that unit no square overflows
    deviations = present / unit - np.average(present / unit, weights=weight)
    deviation = unit * np.sqrt(np.average(deviations**2, weights=weight))
    quartiles = np.ptp(column.quantiles([0.25, 0.75])) / 1.349  # outliers do not widen this
    step = _STEP * min(deviation, quartiles or deviation)
    # Never the value itself, even where the step is lost in rounding.
    below = np.searchsorted(
        found, np.minimum(values - step, np.nextafter(values, -np.inf)), "right"
    )
    above = np.searchsorted(found, np.maximum(values + step, np.nextafter(values, np.inf)))
    return found[(below - 1).clip(0)], found[above.clip(max=len(found) - 1)]
