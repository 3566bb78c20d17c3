"""Metrics that know the levels' order: as functions, scikit-learn scorers and LightGBM metrics.

`levels` lists every label, lowest first. Without it the order is that of `y_true`'s type, or of
the labels that occur. `classes` labels the columns of `y_proba`: an estimator's ``classes_``, or
a booster's ``levels``. It is needed where sorting the levels changes their order.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Self

import lightgbm as lgb
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metadata_routing import MetadataRequest  # type: ignore[attr-defined]
from sklearn.utils.validation import check_is_fitted

from ._common.array_types import Array, Floats, Ranks
from ._common.pickling import VersionedPickle
from ._frontends.estimator import batches_for
from ._inference.batches import Batch
from ._inference.distributions import numeric_target, sizes_of
from ._loss.likelihood import METRIC_NAME
from ._loss.ordinal_loss import OrdinalLoss, label_and_weight
from ._models.numeric import NumericModel
from ._outcomes.given_rows import GivenRows
from ._outcomes.labels import distinct_labels, order_labels, stated_levels
from ._outcomes.levels import Levels
from ._outcomes.target import Target
from ._probabilities import measures as _metrics
from ._probabilities.decisions import decide, kappa
from ._probabilities.measures import Outcomes, midpoints
from ._tables.cells import read_cell
from ._tables.tables import TableLike
from ._tables.vectors import check_aligned, check_finite, check_length
from ._training.plan import MetricResult

__all__ = [
    "crps",
    "lgb_metric",
    "log_loss",
    "quadratic_kappa",
    "rank_mae",
    "ranked_probability_score",
    "scorer",
]

_Labels = Iterable[object] | None


def _checked_together(
    y_true: ArrayLike, rank: Ranks, predicted: Array, name: str, weight: ArrayLike | None
) -> tuple[Ranks, Array, Array | None]:
    """Return the true ranks, the predictions and the weights, once their rows agree."""
    weights = _metrics.read_weight(weight, y_true, len(rank))
    check_length(predicted, name, len(rank), "y_true")
    return rank, predicted, weights


def _with_new_numbers(order: Levels, y_true: ArrayLike) -> Levels:
    """Add to numeric levels any true numbers that the model never saw, such as a rare count."""
    if not (order.numeric and order.is_sorted):
        return order
    found = distinct_labels(y_true, "y_true")
    if not all(isinstance(label, int | float) for label in found):
        return order
    return Levels(sorted({*order.values.tolist(), *found}))


def _in_rank_order(
    y_true: ArrayLike, y_proba: ArrayLike, levels: _Labels, classes: _Labels
) -> tuple[Levels, Floats]:
    """Return the levels, and the checked probabilities with a column for each, lowest first."""
    check_aligned(y_true, y_proba, "y_proba", "y_true")
    columns = None if classes is None else Levels(classes).values
    order = stated_levels(y_true, levels)
    if order is None:
        order = order_labels(
            distinct_labels(y_true if columns is None else columns, "y_true"), "y_true"
        )
        order = _with_new_numbers(order, y_true)
    if columns is None:
        if not order.is_sorted:
            raise ValueError(
                f"The columns of y_proba could be sorted or in the order {order}: say which, with "
                "classes=estimator.classes_ or classes=booster.levels."
            )
        columns = order.values
    given = np.asarray(y_proba, dtype=np.float64)
    if given.ndim != 2 or given.shape[1] != len(columns):
        raise ValueError(
            f"y_proba has shape {given.shape}, but the levels are {Levels(columns)}: give a column "
            "for each, and list all of them in levels=."
        )
    valid = (given >= 0).all(axis=1) & (np.abs(given.sum(axis=1) - 1) < 1e-4)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(f"y_proba is {given[row]} at row {row}: give probabilities that sum to 1.")
    proba = np.zeros((len(given), len(order)))
    proba[:, order.ranks(columns, "classes")] = given / given.sum(axis=1, keepdims=True)
    return order, proba


def _log_loss(y_true: ArrayLike, target: Target, proba: Floats, weight: ArrayLike | None) -> float:
    """Return the log loss of labels or ranges, given probabilities in rank order."""
    _, proba, weights = _checked_together(y_true, target.lowest, proba, "y_proba", weight)
    return _metrics.mean_negative_log(target.probability(proba), weights)


def _as_ranks(
    y_true: ArrayLike, y_pred: ArrayLike, levels: _Labels, weight: ArrayLike | None
) -> tuple[Ranks, Array, Array | None]:
    """Return the true and the predicted ranks, and the weights."""
    check_aligned(y_true, y_pred, "y_pred", "y_true")
    order = stated_levels(y_true, levels)
    if order is None:
        found = {*distinct_labels(y_true, "y_true"), *distinct_labels(y_pred, "y_pred")}
        order = order_labels(list(found), "y_true")
        kinds, numbers = zip(*map(read_cell, order.values), strict=True) if found else ((), ())
        if {*kinds} == {"number"} and len({*np.diff(numbers).round(9)}) > 1:
            raise ValueError(
                f"The labels {order} have uneven gaps, so a level may be absent, and steps would "
                "be miscounted: list every level, lowest first, in levels=."
            )
    rank, predicted = order.ranks(y_true, "y_true"), order.ranks(y_pred, "y_pred")
    return _checked_together(y_true, rank, predicted, "y_pred", weight)


def ranked_probability_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    levels: _Labels = None,
    classes: _Labels = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Mean squared error of the K-1 cumulative probabilities; 0 is best.

    Parameters
    ----------
    y_true : array-like of shape (n,)
    y_proba : array-like of shape (n, K)
    levels : sequence of K labels, optional
        Lowest first. Pass them if the labels are words, or if a level may not occur.
    classes : sequence of labels, optional
        The label of each column of `y_proba`, such as ``model.classes_``.
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    float

    Examples
    --------
    >>> on.metrics.ranked_probability_score([0], [[0.5, 0.5, 0]], levels=[0, 1, 2])
    0.125
    """
    order, proba = _in_rank_order(y_true, y_proba, levels, classes)
    rank = order.ranks(y_true, "y_true")
    return _metrics.rps(*_checked_together(y_true, rank, proba, "y_proba", sample_weight))


def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    levels: _Labels = None,
    classes: _Labels = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Mean negative log-probability of the true level; 0 is best.

    Parameters
    ----------
    y_true : array-like of shape (n,), or Ranges
    y_proba : array-like of shape (n, K)
    levels : sequence of K labels, optional
        Lowest first. Pass them if the labels are words, or if a level may not occur.
    classes : sequence of labels, optional
        The label of each column of `y_proba`, such as ``model.classes_``.
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    float

    Examples
    --------
    >>> on.metrics.log_loss([0, 1], [[0.5, 0.5], [0.5, 0.5]])
    0.693...
    """
    order, proba = _in_rank_order(y_true, y_proba, levels, classes)
    return _log_loss(y_true, Target.read(order, y_true, "y_true"), proba, sample_weight)


def rank_mae(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: _Labels = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Mean number of levels between the true and the predicted label; 0 is best.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    levels : sequence of K labels, optional
        Lowest first. Pass them if the labels are words, or if a level may not occur.
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    float

    Examples
    --------
    >>> on.metrics.rank_mae(["S", "L"], ["S", "S"], levels=["S", "M", "L"])
    1.0
    """
    return _metrics.mae(*_as_ranks(y_true, y_pred, levels, sample_weight))


def quadratic_kappa(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: _Labels = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Cohen's kappa with quadratic weights on the ranks; 1 is best.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
    levels : sequence of K labels, optional
        Lowest first. Pass them if the labels are words, or if a level may not occur.
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    float

    Examples
    --------
    >>> on.metrics.quadratic_kappa([0, 1, 2], [0, 1, 2])
    1.0
    """
    return kappa(*_as_ranks(y_true, y_pred, levels, sample_weight))


def crps(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The continuous ranked probability score, in the units of y; 0 is best.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        Numbers, or `Ranges` of exact and right-censored rows. For those it is the Brier score,
        weighted for censoring, and integrated up to the last time.
    y_pred : array-like of shape (n, m) or (n,)
        For each row, equally likely values in any order: draws, or the quantiles at
        ``(np.arange(m) + 0.5) / m``. With one value, this is the mean absolute error.
        Against censored rows, ``inf`` means that the event does not come.
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    float

    Examples
    --------
    >>> on.metrics.crps([1], [[0, 2]])
    0.5
    """
    check_aligned(y_true, y_pred, "y_pred", "y_true")
    outcomes = Outcomes(y_true, sample_weight)
    given = np.asarray(y_pred, dtype=np.float64)
    given = given[:, None] if given.ndim == 1 else given
    if given.ndim != 2 or given.shape[1] == 0:
        raise ValueError(f"y_pred has shape {given.shape}: give some values for each row, (n, m).")
    check_length(given, "y_pred", len(outcomes), "y_true")
    finite_part = np.where(given == np.inf, 0, given) if outcomes.is_censored else given
    for extreme in finite_part.min(axis=1), finite_part.max(axis=1):
        check_finite(extreme, "y_pred")
    return 2 * outcomes.pinball(np.sort(given), midpoints(given.shape[1]))


def _crps_of(
    estimator: object, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> float:
    (final, X), outcomes = _unwrapped(estimator, X), Outcomes(y, sample_weight)
    if not hasattr(final, "predict_quantile"):
        raise TypeError(
            f"The CRPS needs predict_quantile, which {type(final).__name__} lacks: use "
            "LGBMOrdinalRegressor, or 'rps' for a classifier."
        )
    losses = []
    for probabilities in midpoints(100).reshape(4, -1):  # a few at a time, to save memory
        quantiles = _quantiles_to_judge(final, X, probabilities, outcomes.is_censored)
        check_length(quantiles, "X", len(outcomes), "y")
        losses.append(outcomes.pinball(quantiles, probabilities))
    return 2 * float(np.mean(losses))


def _quantiles_to_judge(
    estimator: Any, X: TableLike, probabilities: Floats, is_censored: bool
) -> Floats:
    """Predict quantiles. An infinite one counts at its limit, unless it is a censored time's."""
    quantiles = np.asarray(estimator.predict_quantile(X, probabilities))
    model = getattr(estimator, "__ordinal_model__", None)
    if not (isinstance(model, NumericModel) and model.bins.is_open):
        return quantiles
    lower, upper = np.hsplit(model.limits(sizes_of(batches_for(estimator, X))), 2)
    quantiles = np.where(quantiles == -np.inf, lower, quantiles)
    return quantiles if is_censored else np.where(quantiles == np.inf, upper, quantiles)


def _unwrapped(estimator: Any, X: TableLike) -> tuple[Any, TableLike]:
    """Unwrap any pipeline or search. Return the estimator inside, and X as it gets there."""
    if hasattr(estimator, "best_estimator_"):
        return _unwrapped(estimator.best_estimator_, X)
    if not hasattr(estimator, "steps"):
        return estimator, X
    transforms = X is not None and len(estimator) > 1
    return _unwrapped(estimator[-1], estimator[:-1].transform(X) if transforms else X)


@dataclasses.dataclass(unsafe_hash=True)
class _Scorer(VersionedPickle):
    name: str
    levels: _Labels
    request: bool | str | None = True  # for sample_weight, in metadata routing

    def __call__(
        self, estimator: Any, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        _, y, sample_weight, *_ = GivenRows(X, y, sample_weight).paired()
        if self.name == "crps":
            return -_crps_of(estimator, X, y, sample_weight)
        function, higher_is_better = _metrics.METRICS[self.name]
        final, order = _unwrapped(estimator, None)[0], self.levels
        model = getattr(final, "__ordinal_model__", None)
        if isinstance(model, NumericModel):
            if self.name != METRIC_NAME:
                raise TypeError(
                    f"scorer({self.name!r}) judges levels, but {type(final).__name__} predicts "
                    "numbers: use scorer('crps') or scorer('log_loss')."
                )
            batches = batches_for(*_unwrapped(estimator, X))
            target = numeric_target(batches, y, "y_true")
            return -_log_loss(y, target, batches.collect(Batch.proba), sample_weight)
        if not hasattr(estimator, "classes_"):
            if isinstance(final, ClassifierMixin):
                check_is_fitted(final)
            raise TypeError(
                f"scorer({self.name!r}) needs a classifier, and this {type(final).__name__} is "
                "not one. For a booster, give its probabilities to a "
                "function such as metrics.ranked_probability_score."
            )
        if order is None and hasattr(final, "levels_"):
            order = _with_new_numbers(Levels(final.levels_), y).values
        levels, proba = _in_rank_order(y, estimator.predict_proba(X), order, estimator.classes_)
        if self.name == METRIC_NAME:
            return -_log_loss(y, Target.read(levels, y, "y_true"), proba, sample_weight)
        rank, _, weight = _checked_together(
            y, levels.ranks(y, "y_true"), proba, "y_proba", sample_weight
        )
        if self.name != "quadratic_kappa":
            return (1 if higher_is_better else -1) * function(rank, proba, weight)
        if model is None or model.kappa is None or order is None:
            return kappa(rank, decide(proba, "mean"), weight)
        own = Levels(order).ranks(model.levels.values)  # the model's ranks among ours
        return kappa(rank, own[decide(proba[:, own], "kappa", model.kappa)], weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """As on scikit-learn's scorers. Ours asks for the weights by default."""
        self.request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Tell scikit-learn whether to pass on the weights."""
        request = MetadataRequest(owner="scorer")
        request.score.add_request(param="sample_weight", alias=self.request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Say yes to a weighted search with several metrics, which asks each scorer."""
        return True


def scorer(name: str, levels: _Labels = None) -> Callable[..., float]:
    """A value for scikit-learn's ``scoring=``.

    Parameters
    ----------
    name : {"rps", "log_loss", "rank_mae", "quadratic_kappa", "crps"}
        "rank_mae" judges the median. "quadratic_kappa" judges the model's kappa rule, or the mean
        if it has none. "crps" is for the regressor, and judges 100 of its quantiles.
        "log_loss" takes any `Ranges`, and "crps" right-censored ones. A regressor's log loss is
        that of its own levels, so it cannot choose `n_levels` or `relative_to`.
    levels : sequence of K labels, optional
        Lowest first; by default the estimator's.

    Returns
    -------
    callable
        Of ``(estimator, X, y)``. Losses are negated, so that higher is better.

    Examples
    --------
    >>> on.metrics.scorer("rps")(on.LGBMOrdinalClassifier().fit(X, y), X, y) < 0
    True
    """
    try:
        return _Scorer(name if name == "crps" else _metrics.metric_name(name), levels)
    except ValueError:
        raise ValueError(
            f"There is no scorer {name!r}: use 'rps', 'log_loss', 'rank_mae' or 'quadratic_kappa' "
            "for a classifier, or 'crps' for the regressor."
        ) from None


@dataclasses.dataclass(eq=False)
class _Feval(VersionedPickle):
    name: str
    loss: OrdinalLoss | None

    def __call__(self, score: Floats, dataset: lgb.Dataset) -> MetricResult:
        name, loss = self.name, self.loss or getattr(dataset, "ordinal_loss", None)
        if loss is None:
            raise ValueError(f"lgb_metric({name!r}) has no thresholds here: pass loss= as well.")
        if name == METRIC_NAME:
            return loss.lgb_metric(score, dataset)
        function, higher_is_better = _metrics.METRICS[name]
        (label, weight), levels = label_and_weight(dataset), Levels(loss.levels)
        rank = levels.ranks(label) if levels.numeric else levels.ranks_in_booster(label, "y")
        return name, function(rank, loss.predict_proba(score), weight), higher_is_better


def lgb_metric(
    name: str, loss: OrdinalLoss | None = None
) -> Callable[[Floats, lgb.Dataset], MetricResult]:
    """A ``feval`` for LightGBM.

    Parameters
    ----------
    name : {"rps", "log_loss", "rank_mae", "quadratic_kappa", "multi_error"}
    loss : OrdinalLoss, optional
        In ``lightgbm.train`` give the one that is the objective. In our `train` leave it out.

    Returns
    -------
    callable
        Of ``(score, dataset)``.

    Examples
    --------
    >>> curves = on.cv({"verbose": -1}, lgb.Dataset(X, y), 5, feval=on.metrics.lgb_metric("rps"))
    >>> len(curves["valid rps-mean"])
    5
    """
    return _Feval(_metrics.metric_name(name), loss)
