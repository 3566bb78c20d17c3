"""Training on a Dask cluster. Needs Dask, which the ``dask`` extra installs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin

from ._common.array_types import Floats
from ._frontends.classifier import check_rule
from ._frontends.one_score_classifier import LGBMOrdinalClassifier
from ._frontends.parameters import ImportanceType
from ._frontends.regressor import LGBMOrdinalRegressor
from ._loss.links import LinkName
from ._loss.structures import ThresholdSpec
from ._outcomes.queries import read_queries, read_shared_clip
from ._outcomes.target import ClassWeight
from ._probabilities.decisions import Rule
from ._tables.tables import TableLike
from ._training.config import RandomState

try:
    import dask.array as da
    import distributed

    from ._distributed.estimator import DaskEstimator
    from ._distributed.row_blocks import Collection, map_rows
except ModuleNotFoundError as error:
    raise ImportError(
        'ordinal_native.dask needs Dask: pip install "dask[dataframe,distributed]"'
    ) from error

__all__ = ["DaskLGBMOrdinalClassifier", "DaskLGBMOrdinalRegressor"]

_FLOAT = np.dtype(float)


class DaskLGBMOrdinalClassifier(ClassifierMixin, DaskEstimator[LGBMOrdinalClassifier]):
    """`LGBMOrdinalClassifier` for Dask arrays and frames, with the same defaults.

    Parameters
    ----------
    link, levels, thresholds, n_estimators, random_state, learning_rate, class_weight, progress
        As in `LGBMOrdinalClassifier`.
    rule, init, early_stopping, validation_fraction, refit, importance_type, initial_leaves
        As in `LGBMOrdinalClassifier`.
    client : distributed.Client, optional
        By default the current one. It is not pickled.
    n_jobs : int, optional
        Threads on each worker; by default, those of the worker.
    **lightgbm_params
        Also ``local_listen_port`` or ``machines``, which fix the workers' ports, and ``time_out``,
        the minutes that a worker waits for another (10).

    Attributes
    ----------
    classes_, levels_, thresholds_, params_, booster_, feature_importances_, n_features_in_
        As in `LGBMOrdinalClassifier`, like its other attributes.

    Examples
    --------
    >>> import dask.array as da
    >>> model = on.dask.DaskLGBMOrdinalClassifier(n_estimators=5)
    >>> model.fit(da.from_array(X), da.from_array(y)).thresholds_.shape
    (2,)
    """

    _local_class = LGBMOrdinalClassifier

    def __init__(
        self,
        link: LinkName = "probit",
        levels: Iterable[object] | None = None,
        thresholds: ThresholdSpec = "flexible",
        n_estimators: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        client: distributed.Client | None = None,
        init: Literal["linear"] | None = None,
        learning_rate: float | None = None,
        early_stopping: bool | int | None = True,
        validation_fraction: float | None = None,
        refit: bool | None = None,
        class_weight: ClassWeight = None,
        importance_type: ImportanceType = "split",
        progress: bool = False,
        rule: Rule = "mode",
        initial_leaves: int | None = None,
        **lightgbm_params: object,
    ) -> None:
        self.link = link
        self.levels = levels
        self.thresholds = thresholds
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client
        self.init = init
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.class_weight = class_weight
        self.importance_type = importance_type
        self.progress = progress
        self.rule = rule
        self.initial_leaves = initial_leaves
        self.set_params(**lightgbm_params)

    def predict_proba(self, X: Collection) -> da.Array:
        """Each level's probability, lazily.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)

        Returns
        -------
        Dask array of shape (n, K)
            In the sorted order of ``classes_``.
        """
        model = self.to_local()
        return map_rows(model.predict_proba, X, (len(model.levels_),), _FLOAT)

    def predict(self, X: Collection, rule: Rule | None = None) -> da.Array:
        """A label for each row, lazily.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)
        rule : str or array of shape (K, K), optional
            As in `LGBMOrdinalClassifier.predict`.

        Returns
        -------
        Dask array of shape (n,)
        """
        model = self.to_local()
        levels = model.__ordinal_model__.levels
        rule = self.rule if rule is None else rule
        check_rule(rule, levels)  # now, and not when the result is computed
        return map_rows(functools.partial(model.predict, rule=rule), X, (), levels.values.dtype)

    def score(self, X: Collection, y: Collection, sample_weight: Collection | None = None) -> float:
        """The accuracy of `predict`, added up over the partitions.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        weight, accuracy = self._summaries(_accuracy_of_block, X, y, sample_weight).T
        return float(np.average(accuracy, weights=weight))


class DaskLGBMOrdinalRegressor(RegressorMixin, DaskEstimator[LGBMOrdinalRegressor]):
    """`LGBMOrdinalRegressor` for Dask arrays and frames, with the same defaults.

    Parameters
    ----------
    link, n_levels, random_state, n_estimators, init, learning_rate, early_stopping
        As in `LGBMOrdinalRegressor`.
    validation_fraction, refit, importance_type, progress, relative_to, initial_leaves
        As in `LGBMOrdinalRegressor`.
    client, n_jobs, **lightgbm_params
        As in `DaskLGBMOrdinalClassifier`.

    Attributes
    ----------
    params_, booster_, thresholds_, feature_importances_, n_features_in_
        As in `LGBMOrdinalRegressor`, like its other attributes.

    Examples
    --------
    >>> import dask.array as da
    >>> model = on.dask.DaskLGBMOrdinalRegressor(n_estimators=5)
    >>> model = model.fit(da.from_array(X), da.from_array(np.exp(X[:, 0] + y)))
    >>> model.predict_quantile(da.from_array(X[:5]), [0.1, 0.9]).compute().shape
    (5, 2)
    """

    _local_class = LGBMOrdinalRegressor

    def __init__(
        self,
        link: LinkName = "logit",
        n_levels: int = 128,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        client: distributed.Client | None = None,
        n_estimators: int | None = None,
        init: Literal["linear"] | None = None,
        learning_rate: float | None = None,
        early_stopping: bool | int | None = True,
        validation_fraction: float | None = None,
        refit: bool | None = None,
        importance_type: ImportanceType = "split",
        progress: bool = False,
        relative_to: str | int | None = None,
        initial_leaves: int | None = None,
        **lightgbm_params: object,
    ) -> None:
        self.link = link
        self.n_levels = n_levels
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client
        self.n_estimators = n_estimators
        self.init = init
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.importance_type = importance_type
        self.progress = progress
        self.relative_to = relative_to
        self.initial_leaves = initial_leaves
        self.set_params(**lightgbm_params)

    def predict(
        self, X: Collection, *, clip: tuple[float | None, float | None] | None = None
    ) -> da.Array:
        """Each row's mean, lazily.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)
        clip : (low, high), optional
            As in `LGBMOrdinalRegressor.predict`, but each is None or one number.

        Returns
        -------
        Dask array of shape (n,)
        """
        read_shared_clip(clip)  # now, and not when the result is computed
        return map_rows(functools.partial(self.to_local().predict, clip=clip), X, (), _FLOAT)

    def predict_quantile(self, X: Collection, quantiles: ArrayLike) -> da.Array:
        """Each row's quantiles, lazily.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)
        quantiles : float or array-like of shape (m,)
            Probabilities from 0 to 1.

        Returns
        -------
        Dask array of shape (n, m), or (n,) for a float
        """
        read_queries(quantiles, "quantiles", False, None, 0).check_probabilities()
        return _lazily(self.to_local().predict_quantile, X, "quantiles", quantiles)

    def predict_cdf(self, X: Collection, values: ArrayLike) -> da.Array:
        """Each row's ``P(y <= value)``, lazily.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)
        values : float or array-like of shape (m,)

        Returns
        -------
        Dask array of shape (n, m), or (n,) for a float
        """
        return _lazily(self.to_local().predict_cdf, X, "values", values)

    def score(self, X: Collection, y: Collection, sample_weight: Collection | None = None) -> float:
        """The R² of `predict`, added up over the partitions.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        weight, mean, variance, error = self._summaries(_errors_of_block, X, y, sample_weight).T
        variance += (mean - np.average(mean, weights=weight)) ** 2
        return float(1 - weight @ error / (weight @ variance))


def _accuracy_of_block(
    model: LGBMOrdinalClassifier, X: TableLike, y: Floats, weight: Floats | None = None
) -> list[float]:
    """Return a partition's weight and accuracy."""
    total = len(y) if weight is None else np.sum(weight)
    return [total, model.score(X, y, weight) if total else 0]


def _errors_of_block(
    model: LGBMOrdinalRegressor, X: TableLike, y: Floats, weight: Floats | None = None
) -> list[float]:
    """Return a partition's weight, the mean and variance of its y, and its mean squared error."""
    total, y = len(y) if weight is None else np.sum(weight), np.ravel(y)
    if not total:
        return [0] * 4
    mean = np.average(y, weights=weight)
    return [total, mean, *np.average(np.square([y - mean, y - model.predict(X)]), 1, weight)]


def _lazily(ask: Callable[..., Floats], X: Collection, name: str, numbers: ArrayLike) -> da.Array:
    """Ask every row about the same numbers, which go to `ask` under that `name`."""
    queries = read_queries(numbers, name, False, None, 0)
    shape = () if queries.is_single else queries.numbers.shape
    return map_rows(functools.partial(ask, **{name: numbers}), X, shape, _FLOAT)
