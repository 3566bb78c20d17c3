"""The estimator for numeric outcomes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._common.array_types import Array, Floats
from .._common.messages import warn
from .._inference.batches import Batch, Batches
from .._inference.contributions import contributions
from .._inference.distributions import (
    Distributions,
    check_clip,
    distributions_of,
    numeric_model,
    sizes_of,
)
from .._loss.links import LinkName
from .._models.numeric import NumericModel
from .._outcomes.binning import Binning
from .._outcomes.given_rows import GivenRows, weight_of_rows
from .._outcomes.numeric_labels import NumericLabels, epsilon_of, read_numbers
from .._outcomes.queries import (
    Clip,
    Queries,
    check_answer_count,
    read_clip,
    read_queries,
    read_shared_clip,
)
from .._outcomes.ranges import Ranges
from .._probabilities.intervals import nonconformity_limits
from .._probabilities.measures import somers_d
from .._tables.column_arguments import ColumnList
from .._tables.tables import Matrix, TableLike
from .._tables.vectors import as_numbers, as_weight, check_aligned, check_length
from .._training.config import BoostingConfig, FitKeywords, RandomState, seed_from
from .._training.fit_numeric import fit_regressor
from .._training.fit_score import Fitted
from .._training.holdout import Validation
from .._training.plan import Callback
from .._training.problem import Problem
from .._training.reading import EvalSet, validation_sets
from .booster import OrdinalBooster
from .estimator import Estimator, batches_for
from .parameters import ImportanceType, public_estimator
from .predict_keywords import OutputName, read_output

if TYPE_CHECKING:
    import onnx


@public_estimator
class LGBMOrdinalRegressor(RegressorMixin, Estimator):
    """A model of the whole distribution of a numeric outcome, with no parametric family assumed.

    The outcome is cut into levels at its own quantiles, and a value that many rows share is a
    level of its own. Three models of the levels are mixed, by weights that the held-out rows
    choose: one main score; a score with a log-scale, which widens or narrows each row's
    distribution; and a hurdle model, in which each point mass or mode of the outcome has trees of
    its own. Predictions stay within the range of the training values, unless they are `relative_to`
    a column.

    Parameters
    ----------
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="logit"
    n_levels : int, default=128
        The largest number of levels to cut the outcome into, from 2 to 1000.
    random_state, n_jobs, n_estimators, init, validation_fraction, refit
        As in `LGBMOrdinalClassifier`.
    learning_rate, early_stopping, initial_leaves, importance_type, progress, validation
        As in `LGBMOrdinalClassifier`.
    relative_to : str or int, optional
        A column of positive numbers in X, such as an exposure or last year's value. The model is
        of y over that column. For claims and small counts, the held-out rows may choose a model of
        y itself instead. The column stays a feature, and all answers are in the units of y.
    **lightgbm_params
        Any of LightGBM's parameters, under any alias.

    Attributes
    ----------
    booster_, thresholds_, best_iteration_, n_estimators_, best_score_, evals_result_
        As in `LGBMOrdinalClassifier`, for the main score and the levels 0..K-1.
    feature_importances_ : ndarray of shape (features,)
        Summed over the trees of all the models that have a weight.
    params_, n_features_in_, feature_name_, feature_names_in_
        As in `LGBMOrdinalClassifier`.

    Examples
    --------
    >>> model = on.LGBMOrdinalRegressor().fit(X, np.exp(X[:, 0] + y))
    >>> model.predict_quantile(X[:5], [0.1, 0.5, 0.9]).shape
    (5, 3)
    """

    _OPTIONS_OF_METHODS = "Ranges", "eval_names", "callbacks"

    booster_: OrdinalBooster
    thresholds_: Floats
    best_iteration_: int
    n_estimators_: int
    best_score_: dict[str, dict[str, float]]
    evals_result_: dict[str, dict[str, list[float]]]

    def __init__(
        self,
        link: LinkName = "logit",
        n_levels: int = 128,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        n_estimators: int | None = None,
        init: Literal["linear"] | None = None,
        learning_rate: float | None = None,
        early_stopping: bool | int | None = True,
        validation_fraction: float | None = None,
        refit: bool | None = None,
        importance_type: ImportanceType = "split",
        progress: bool = False,
        validation: Validation = "random",
        relative_to: str | int | None = None,
        initial_leaves: int | None = None,
        **lightgbm_params: object,
    ) -> None:
        self.link = link
        self.n_levels = n_levels
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.n_estimators = n_estimators
        self.init = init
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.importance_type = importance_type
        self.progress = progress
        self.validation = validation
        self.relative_to = relative_to
        self.initial_leaves = initial_leaves
        self.set_params(**lightgbm_params)

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        eval_set: EvalSet = None,
        *,
        eval_sample_weight: Sequence[ArrayLike | None] | None = None,
        categorical_feature: ColumnList = "auto",
        eval_names: list[str] | None = None,
        callbacks: Sequence[Callback] | None = None,
        groups: ArrayLike | None = None,
        eval_X: TableLike | tuple[TableLike, ...] | None = None,
        eval_y: ArrayLike | tuple[ArrayLike, ...] | None = None,
        feature_name: Sequence[str] | str = "auto",
    ) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        y : array-like of shape (n,)
            Finite numbers, or `Ranges`.
        sample_weight, eval_set, eval_sample_weight, categorical_feature, eval_names
            As in `LGBMOrdinalClassifier.fit`.
        groups, eval_X, eval_y, feature_name
            As in `LGBMOrdinalClassifier.fit`.
        callbacks : list, optional
            LightGBM's. They run for the main score; only ``reset_parameter`` and ``early_stopping``
            also run for the other scores.

        Returns
        -------
        self
        """
        return self._fit(
            GivenRows(X, y, sample_weight, groups),
            validation_sets(eval_set, eval_X, eval_y, eval_sample_weight),
            Binning(self.n_levels, self.relative_to),
            categorical_feature,
            feature_name,
            FitKeywords(eval_names, callbacks=callbacks),
        )

    def _train(self, config: BoostingConfig, problem: Problem, keywords: FitKeywords) -> Fitted:
        return fit_regressor(config, problem, keywords)

    def predict(self, X: TableLike, *, clip: Clip | None = None) -> Floats:
        """Each row's mean.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        clip : (low, high), optional
            Give the exact mean of y clipped to these. Each is None, a number, or one for each row.
            The mean payment above a deductible d is ``predict(X, clip=(d, None)) - d``.
            After a fit on open `Ranges`, it must lie within their last finite bound.

        Returns
        -------
        ndarray of shape (n,)
        """
        batches = batches_for(self, X)
        bounds = read_clip(clip, X, batches.row_count)
        check_clip(bounds, batches)
        return _answers(batches, lambda each, rows: each.mean(bounds.of_rows(rows)))

    def predict_quantile(
        self, X: TableLike, quantiles: ArrayLike, *, per_row: bool = False
    ) -> Floats:
        """Each row's quantiles, which never cross.

        After a fit on open `Ranges`, one that lies past their last finite bound is infinite.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        quantiles : float or array-like of shape (m,)
            Probabilities from 0 to 1.
        per_row : bool, default=False
            Each row has its own probabilities, of shape (n,) or (n, m), which is the result's.

        Returns
        -------
        ndarray of shape (n, m), or (n,) for a float
        """
        batches = batches_for(self, X)
        probabilities = read_queries(quantiles, "quantiles", per_row, X, batches.row_count)
        probabilities.check_probabilities()
        return _answers_to(probabilities, batches, Distributions.quantile)

    def predict_cdf(self, X: TableLike, values: ArrayLike, *, per_row: bool = False) -> Floats:
        """Each row's ``P(y <= value)``.

        After a fit on open `Ranges`, it is NaN past their last finite bound.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        values : float or array-like of shape (m,)
        per_row : bool, default=False
            Each row has its own values, of shape (n,) or (n, m), and the result has that shape.

        Returns
        -------
        ndarray of shape (n, m), or (n,) for a float
        """
        batches = batches_for(self, X)
        points = read_queries(values, "values", per_row, X, batches.row_count)
        points.refuse(np.isnan(points.numbers), "values", "give numbers in the units of y")
        return _answers_to(points, batches, lambda each, at: each.cdf(at, points.epsilon))

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², the fraction of the variance that `predict` explains; for `Ranges`, the concordance.

        The concordance index is the fraction of the pairs with a known order that `predict` puts in
        that order. A tie counts half. If `predict` needs a `clip`, both use the widest one.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        _, y, sample_weight, *_ = GivenRows(X, y, sample_weight).paired()
        labels, batches = NumericLabels.read(y, "y"), batches_for(self, X)
        model, means = numeric_model(batches), _answers(batches, lambda each, _: each.mean())
        check_length(labels.low, "y", len(means), "X")
        if not isinstance(y, Ranges):
            limits = np.where(model.needs_clip, model.limits(sizes_of(batches)), [-np.inf, np.inf])
            return float(r2_score(labels.low.clip(*limits.T), means, sample_weight=sample_weight))
        weight = as_weight(sample_weight, "sample_weight", len(means))
        return (
            1 + somers_d(means, labels.low, labels.high, excludes_lowest=True, weight=weight)
        ) / 2

    def sample(self, X: TableLike, n: int = 1, random_state: RandomState = None) -> Floats:
        """Independent draws from each row's distribution.

        After a fit on open `Ranges`, a draw past their last finite bound is infinite.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (rows, features)
        n : int, default=1
            Draws for each row.
        random_state : int, RandomState or Generator, optional
            None gives other draws each time.

        Returns
        -------
        ndarray of shape (rows, n)
        """
        if not (isinstance(n, int | np.integer) and n >= 0):
            raise ValueError(f"n={n!r} is not valid: give the number of draws for each row.")
        rng = np.random.default_rng(None if random_state is None else seed_from(random_state))
        batches = replace(batches_for(self, X), extra_numbers_per_row=2 * int(n))
        check_answer_count(batches.row_count, int(n), "draws", "ask for fewer at a time")
        return _answers(batches, lambda each, _: each.quantile(rng.random((len(each), n))))

    def conformalize(
        self, X_cal: TableLike, y_cal: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Calibrate `predict_interval`, until the next fit.

        Parameters
        ----------
        X_cal : array, sparse matrix, frame or records, of shape (n, features)
            Rows that `fit` has not seen.
        y_cal : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            The coverage then holds in the population that the weights stand for.

        Returns
        -------
        self
        """
        batches, values = batches_for(self, X_cal), read_numbers(y_cal, "y_cal")
        check_length(values, "y_cal", batches.row_count, "X_cal")
        check_aligned(X_cal, y_cal, "y_cal", "X_cal")
        epsilon = epsilon_of(y_cal)
        needed = _answers(batches, lambda each, rows: each.coverage_to_hold(values[rows], epsilon))
        weight = weight_of_rows(sample_weight, X_cal, len(values), "X_cal")
        return self._calibrate(batches, needed, weight, [np.ones(len(values), bool)])

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> Floats:
        """An interval for each row, with equal tails.

        After `conformalize`, a new row like the calibration rows falls in its interval with at
        least this probability, even if the model is wrong. Where nothing within the training range
        can promise that, the ends are infinite. Without `conformalize`, the coverage holds only if
        the model is right.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        coverage : float in (0, 1], default=0.9

        Returns
        -------
        ndarray of shape (n, 2)
            The lower and the upper end, both included.
        """
        limit = nonconformity_limits(coverage, self._calibration)[0]
        if self._calibration is None:
            limit = coverage
        found = _answers(batches_for(self, X), lambda each, _: each.interval(min(limit, 1)))
        if limit > 1:
            found[:] = -np.inf, np.inf
            warn(
                f"y_cal has too few rows within the training range for coverage={coverage}, so the "
                "intervals are infinite. Calibrate on more rows, or ask for less coverage. With "
                "sample_weight, the effective number of rows is sum(weights) / max(weights)."
            )
        return found

    def predict_latent(self, X: TableLike) -> Floats:
        """Each row's main score, on the scale of ``thresholds_``.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)

        Returns
        -------
        ndarray of shape (n,)
        """
        return batches_for(self, X).of_main_score().collect(Batch.main_score)

    def predict_contrib(
        self,
        X: TableLike,
        *,
        sparse: bool = False,
        output: OutputName = None,
        at: float | None = None,
        clip: Clip | None = None,
    ) -> Matrix:
        """Each feature's contribution to a prediction.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        sparse : bool, default=False
            Give a CSR matrix.
        output : {"mean", "cdf", "latent"}, default="mean"
            "mean" explains `predict`, and "cdf" ``P(y <= at)``: all scores' SHAP values are
            rescaled to add up to that. "latent" gives the exact SHAP values of `predict_latent`,
            which is only the main score.
        at : float, optional
            The value for "cdf".
        clip : (low, high), optional
            For "mean", as in `predict`.

        Returns
        -------
        ndarray or CSR matrix of shape (n, features + 1)
            With the base, which is last, each row sums to its output.
        """
        batches = batches_for(self, X)
        bounds = read_clip(clip, X, batches.row_count)
        return contributions(batches, sparse, read_output(output, at, batches, bounds))

    def to_onnx(
        self, quantiles: ArrayLike | None = None, *, clip: Clip | None = None
    ) -> onnx.ModelProto:
        """The model for serving without Python. Needs the ``onnx`` extra.

        Parameters
        ----------
        quantiles : float or array-like of shape (m,), optional
            Probabilities from 0 to 1.
        clip : (low, high), optional
            As in `predict`, but each is None or one number.

        Returns
        -------
        onnx.ModelProto
            Its input "X" is float64 of shape (n, features), with categories as their codes, which
            the metadata list. Its outputs are "mean", of shape (n,), and, if asked for,
            "quantiles", of shape (n, m). A row whose `relative_to` is not positive gets NaN,
            and so does a mean that `predict` would refuse.
        """
        from .._onnx.export import export_regressor  # its dependency is optional

        model, probabilities = cast(NumericModel, self.__ordinal_model__), None
        if quantiles is not None:
            probabilities = as_numbers(quantiles, "quantiles")
            Queries(probabilities).check_probabilities()
            if len(probabilities) == 0:
                raise ValueError(
                    "quantiles is empty: give some probabilities, or None for the mean alone."
                )
        bounds = read_shared_clip(clip)
        if clip is not None or probabilities is None:  # so the mean is wanted
            model.check_clip(bounds, None)
        return export_regressor(model, bounds.numbers, probabilities)


def _answers(batches: Batches, ask: Callable[[Distributions, slice | Array], Floats]) -> Floats:
    """Join the answers of each batch's distributions, which also get its rows' positions."""
    return batches.collect(lambda batch: ask(distributions_of(batch), batch.rows))


def _answers_to(
    queries: Queries, batches: Batches, ask: Callable[[Distributions, Floats], Floats]
) -> Floats:
    """Ask every row's distribution about some numbers."""
    batches.extra_numbers_per_row = queries.numbers.shape[-1]
    return queries.shaped(_answers(batches, lambda each, rows: ask(each, queries.of_rows(rows))))
