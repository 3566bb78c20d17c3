"""The cumulative-link loss on users' arrays: for given thresholds, and to fit thresholds."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._common.array_types import FLOAT_TYPES, Array, Floats, Record
from .._common.pickling import exported, unversioned, versioned
from .._native.runtime import check_n_threads
from .._outcomes.labels import find_levels
from .._outcomes.levels import Levels
from .._outcomes.ranges import Ranges
from .._outcomes.target import Target
from .._tables.vectors import (
    as_increasing,
    as_numbers,
    as_vector,
    as_weight,
    check_aligned,
    check_finite,
    check_length,
    warn_of_uneven_weights,
)
from .likelihood import METRIC_NAME, Labels, Likelihood
from .links import LinkName, get_link
from .structures import Structure, ThresholdSpec
from .threshold_solver import ThresholdSolver

# For each `Ranges`, the levels that it was last read with, and the result.
_READ_RANGES: weakref.WeakKeyDictionary[Ranges, tuple[list[object], Labels]] = (
    weakref.WeakKeyDictionary()
)


class Labelled(Protocol):
    """What the objective reads from a LightGBM Dataset or an XGBoost DMatrix."""

    def get_label(self) -> object:
        """Return the labels."""

    def get_weight(self) -> object:
        """Return the weights, or None."""


@exported
class OrdinalLoss:
    """Negative log-likelihood of the model ``P(rank <= k) = F(thresholds[k] - score)``.

    An instance is immutable, can be shared between threads, and is a LightGBM objective as it is.

    Parameters
    ----------
    thresholds : array-like of shape (K - 1,)
        Up to a million increasing values, with or without ``-inf`` and ``inf`` at the ends.
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="probit"
        The distribution F.
    levels : sequence of K labels, optional
        Lowest first; by default 0..K-1. LightGBM holds labels as numbers, so give it the ranks of
        text levels; or, for levels such as "1", the numbers that they spell.
    n_threads : int, optional
        By default ``OMP_NUM_THREADS``, or all the CPUs that the process may use.

    Attributes
    ----------
    thresholds, link, levels, n_threads
        The parameters, read-only.

    Examples
    --------
    >>> loss = on.OrdinalLoss([-1, 1])
    >>> loss.nll(score=[0, 40], y=[1, 0]).round(3).tolist()
    [0.382, 845.133]
    >>> trees = lgb.train({"objective": loss, "verbose": -1}, lgb.Dataset(X, y), 10)
    """

    __slots__ = ("_levels", "_likelihood", "_thresholds")

    def __init__(
        self,
        thresholds: ArrayLike,
        link: LinkName = "probit",
        levels: Iterable[object] | None = None,
        n_threads: int | None = None,
    ) -> None:
        self._likelihood = Likelihood(get_link(link), check_n_threads(n_threads))
        self._thresholds = as_increasing(thresholds, "thresholds")
        level_count = len(self._thresholds) + 1
        self._levels = Levels(range(level_count) if levels is None else levels, most=level_count)
        if len(self._levels) != level_count:
            or_more = " or more" if len(self._levels) > level_count else ""
            raise ValueError(
                f"levels has {len(self._levels)} values{or_more}, but {level_count - 1} thresholds "
                f"separate {level_count}: give one threshold fewer than levels."
            )

    @property
    def thresholds(self) -> Floats:
        """The K-1 finite thresholds."""
        return self._thresholds

    @property
    def link(self) -> LinkName:
        """The link's name."""
        return self._likelihood.link.name

    @property
    def levels(self) -> Array:
        """The K labels, lowest first."""
        return self._levels.values

    @property
    def n_threads(self) -> int | None:
        """The thread count that was asked for."""
        return self._likelihood.threads

    def __repr__(self) -> str:
        return f"OrdinalLoss({self.thresholds.tolist()}, link={self.link!r}, levels={self._levels})"

    def __reduce__(self) -> tuple[object, ...]:
        arguments = self.thresholds, self.link, self.levels.tolist(), self.n_threads
        return type(self), arguments, versioned(getattr(self, "__dict__", {}))

    def __setstate__(self, state: Record) -> None:
        for name, value in unversioned(state)[0].items():  # a subclass may have some
            setattr(self, name, value)

    def nll(self, score: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None) -> Floats:
        """Each row's negative log-likelihood, times its weight.

        Parameters
        ----------
        score, y : array-like of shape (n,)
            Scores, and labels from `levels` or `Ranges` of them.
        weight : array-like of shape (n,), optional

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._likelihood.nll(self._thresholds, *self._read(score, y, weight))

    def grad_hess(
        self,
        score: ArrayLike,
        y: ArrayLike,
        weight: ArrayLike | None = None,
        dtype: DTypeLike = np.float64,
    ) -> tuple[Array, Array]:
        """The true first and second derivatives of `nll` in the score.

        Parameters
        ----------
        score, y, weight : array-like of shape (n,)
            As in `nll`.
        dtype : {np.float64, np.float32}, default=np.float64
            float32 computes in the faster arithmetic that training uses.

        Returns
        -------
        grad, hess : ndarray of shape (n,)
        """
        if np.dtype(dtype) not in FLOAT_TYPES:
            raise ValueError(f"dtype={dtype!r} is not supported: use np.float64 or np.float32.")
        scores, labels = self._read(score, y, weight)
        single = np.dtype(dtype) == np.float32
        return self._likelihood.derivatives(
            self._thresholds, scores, labels, "float32" if single else "float64"
        )[:2]

    def predict_proba(self, score: ArrayLike) -> Floats:
        """Each level's probability.

        Parameters
        ----------
        score : array-like of shape (n,)

        Returns
        -------
        ndarray of shape (n, K)
            Lowest level first.
        """
        return self._likelihood.proba(self._thresholds, as_numbers(score, "score"))

    def predict_log_proba(self, score: ArrayLike) -> Floats:
        """Logarithms of `predict_proba`, exact also where the probabilities underflow.

        Parameters
        ----------
        score : array-like of shape (n,)

        Returns
        -------
        ndarray of shape (n, K)
        """
        return self._likelihood.proba(self._thresholds, as_numbers(score, "score"), logarithm=True)

    def __call__(
        self, preds: ArrayLike, dataset: Labelled | ArrayLike, weight: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Call `lgb_obj` for (score, Dataset), and `sklearn_obj` for (y, score, weight)."""
        if hasattr(dataset, "get_label"):
            return self.lgb_obj(preds, cast(Labelled, dataset))
        return self.sklearn_obj(preds, dataset, weight)

    def lgb_obj(self, preds: ArrayLike, dataset: Labelled) -> tuple[Array, Array]:
        """The objective for ``lgb.train`` and ``lgb.cv``.

        Parameters
        ----------
        preds : array-like of shape (n,)
            The scores.
        dataset : lightgbm.Dataset
            Its labels and weights are used.

        Returns
        -------
        grad, hess : float32 ndarray of shape (n,)
        """
        label, weight = label_and_weight(dataset)
        return self.sklearn_obj(label, preds, weight)

    def lgb_metric(self, preds: ArrayLike, dataset: Labelled) -> tuple[str, float, bool]:
        """The weighted mean of `nll`, as ``feval`` for ``lgb.train`` and ``lgb.cv``.

        Parameters
        ----------
        preds, dataset
            As in `lgb_obj`.

        Returns
        -------
        name, value, higher_is_better : str, float, bool
        """
        label, weight = label_and_weight(dataset)
        return self.sklearn_metric(label, preds, weight)

    def sklearn_obj(
        self, y: ArrayLike, score: ArrayLike, weight: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """The objective for ``LGBMRegressor``: finite gradients and positive curvature.

        Parameters
        ----------
        y, score : array-like of shape (n,)
        weight : array-like of shape (n,), optional

        Returns
        -------
        grad, hess : float32 ndarray of shape (n,)
        """
        if isinstance(score, np.ndarray) and score.ndim == 2 and score.shape[1] > 1:
            raise ValueError(
                f"score has shape {score.shape}, but this objective has one score for each row: "
                "remove num_class from the parameters."
            )
        scores, labels = self._read(score, y, weight, in_booster=True)
        return self._likelihood.objective(self._thresholds, scores, labels)[:2]

    def sklearn_metric(
        self, y: ArrayLike, score: ArrayLike, weight: ArrayLike | None = None
    ) -> tuple[str, float, bool]:
        """The weighted mean of `nll`, as ``eval_metric`` for ``LGBMRegressor``.

        Parameters
        ----------
        y, score, weight
            As in `sklearn_obj`.

        Returns
        -------
        name, value, higher_is_better : str, float, bool
        """
        scores, labels = self._read(score, y, weight, in_booster=True)
        if len(scores) == 0:
            raise ValueError("score is empty: a mean loss needs at least one row.")
        as_weight(labels.weight, "weight", len(scores))
        return METRIC_NAME, self._likelihood.mean_nll(self._thresholds, scores, labels), False

    def xgb_obj(self, preds: ArrayLike, matrix: Labelled) -> tuple[Array, Array]:
        """The objective, as ``obj`` for ``xgboost.train``. Set ``base_score`` to 0.

        Parameters
        ----------
        preds : array-like of shape (n,)
            The scores.
        matrix : xgboost.DMatrix
            Its labels and weights are used.

        Returns
        -------
        grad, hess : float32 ndarray of shape (n,)
        """
        return self.lgb_obj(preds, matrix)

    def xgb_metric(self, preds: ArrayLike, matrix: Labelled) -> tuple[str, float]:
        """The weighted mean of `nll`, as ``custom_metric`` for ``xgboost.train``.

        Parameters
        ----------
        preds, matrix
            As in `xgb_obj`.

        Returns
        -------
        name, value : str, float
        """
        return self.lgb_metric(preds, matrix)[:2]

    def _read(
        self, score: ArrayLike, y: ArrayLike, weight: ArrayLike | None, in_booster: bool = False
    ) -> tuple[Floats, Labels]:
        """Check a call's arrays. Labels that come from a booster are always numbers."""
        scores = as_numbers(score, "score")
        ranges = _labels_of_ranges(y, self._levels) if isinstance(y, Ranges) else None
        labels = as_vector(y, "y") if ranges is None else ranges.values
        check_length(labels, "y", len(scores), "score")
        weights = None
        if weight is not None:
            weights = as_numbers(weight, "weight", FLOAT_TYPES)
            check_length(weights, "weight", len(scores), "score")
        if ranges is not None:
            return scores, ranges._replace(weight=weights)
        if in_booster and not self._levels.numeric:
            return scores, Labels(self._levels.ranks_in_booster(labels, "y"), weights)
        return scores, Labels.of_values(labels, weights, self._levels)


def _labels_of_ranges(y: Ranges, levels: Levels) -> Labels:
    """Read ranges once, since an objective is given the same ones in every round."""
    level_list = levels.values.tolist()
    read_with, labels = _READ_RANGES.get(y, (None, None))
    if labels is None or read_with != level_list:
        labels = Labels.of_target(Target.read(levels, y))
        _READ_RANGES[y] = level_list, labels
    return labels


def label_and_weight(dataset: Labelled) -> tuple[Array, Array | None]:
    """Return the labels and any weights of a Dataset or a DMatrix."""
    if not hasattr(dataset, "get_label"):
        raise TypeError(
            f"dataset is a {type(dataset).__name__}, not a Dataset. With LGBMRegressor use "
            "objective=loss.sklearn_obj and eval_metric=loss.sklearn_metric."
        )
    weight = cast("Array | None", dataset.get_weight())  # unset is None, or empty from XGBoost
    return cast(Array, dataset.get_label()), weight if weight is not None and len(weight) else None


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
