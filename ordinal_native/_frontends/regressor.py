"""The estimator for numeric outcomes."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._common.array_types import Floats
from .._common.messages import warn
from .._common.pickling import exported
from .._inputs.arrays import as_numbers, as_weight, check_length
from .._inputs.bins import Binning, Bins, read_bounds, read_numbers
from .._inputs.column_arguments import ColumnList
from .._inputs.data_warnings import warn_if_past_range
from .._inputs.fingerprint import Fingerprint
from .._inputs.fit_arguments import EvalSet, read_problem, validation_sets
from .._inputs.given_rows import GivenRows
from .._inputs.holdout import Validation
from .._inputs.mistakes import check_aligned
from .._inputs.queries import Clip, Queries, read_clip, read_queries
from .._inputs.ranges import Ranges
from .._inputs.tables import Matrix, TableLike
from .._inputs.target import Target
from .._loss.links import LinkName
from .._models.batches import Batch, Batches
from .._models.contributions import contributions, with_mean_shares
from .._models.distributions import Distributions
from .._models.model import warn_if_unsplit
from .._onnx.distributions import summaries
from .._probabilities.concordance import somers_d
from .._probabilities.intervals import nonconformity_limits
from .._training.constraints import check_size_is_free
from .._training.fit_numeric import fit_constant, fit_numeric
from .._training.plan import Callback
from .estimator import Estimator, RandomState, batches_for, requested_threads, seed_from
from .explained_output import OutputName, read_output
from .fit_keywords import FitKeywords
from .mixins import ImportanceType, ShowsMainScore, StopsEarly
from .planning import plan_training

if TYPE_CHECKING:
    import onnx


@exported
class LGBMOrdinalRegressor(ShowsMainScore, StopsEarly, RegressorMixin, Estimator):
    """A whole distribution for a numeric outcome, with no family assumed.

    The outcome is cut into levels at its own quantiles, and a value that many rows share is a
    level of its own. Three models of the levels are mixed, by weights that the held-out rows
    choose: one main score; a score with a spread, which widens or narrows each row's distribution;
    and a model in two steps, for "whether" and "how much". Predictions stay within the range of
    the training values, unless they are `relative_to` a column.

    Parameters
    ----------
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="logit"
    n_levels : int, default=128
        The most levels, from 2 to 1000.
    random_state, n_jobs, n_estimators, init, validation_fraction, refit
        As in `LGBMOrdinalClassifier`.
    learning_rate, early_stopping, initial_leaves, importance_type, progress, validation
        As in `LGBMOrdinalClassifier`.
    relative_to : str or int, optional
        A column of positive numbers in X, such as an exposure or last year's value. The model is
        of y over that column, which stays a feature. All answers are in the units of y.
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
        X : array, sparse matrix or frame of shape (n, features)
        y : array-like of shape (n,)
            Finite numbers, or `Ranges`.
        sample_weight, eval_set, eval_sample_weight, categorical_feature, eval_names
            As in `LGBMOrdinalClassifier.fit`.
        groups, eval_X, eval_y, feature_name
            As in `LGBMOrdinalClassifier.fit`.
        callbacks : list, optional
            LightGBM's. Only schedules and early stopping also reach the other scores.

        Returns
        -------
        self
        """
        self._check_shared_params()
        problem = read_problem(
            GivenRows(X, y, sample_weight, groups),
            validation_sets(eval_set, eval_X, eval_y, eval_sample_weight),
            Binning(self.n_levels, self.relative_to),
            self._column_options(categorical_feature, feature_name),
            eval_names,
        )
        keywords, fingerprint = FitKeywords(callbacks=callbacks), Fingerprint.of(problem.train)
        target = problem.train.target
        problem, plan = plan_training(self, problem, keywords, "regressor", init=self.init)
        bins = cast(Bins, problem.levels)
        if bins.relative_to is not None:
            check_size_is_free(plan.settings.params, problem.features, bins.relative_to.column)
        if self.validation == "last":
            share = plan.chosen["validation_fraction"] or self.validation_fraction or 0.15
            _warn_if_last_rows_leave_range(target, share, bins)
        if bins.is_constant:
            model, was_refitted = fit_constant(problem, plan), False
        else:
            model, check, was_refitted = fit_numeric(problem, plan)
            check.warn_if_poor()
            warn_if_unsplit(model)
        self.__ordinal_model__ = with_mean_shares(model, problem.all_rows, requested_threads(self))
        self._fingerprint, self.params_ = fingerprint, plan.chosen | {"refit": was_refitted}
        return self

    def predict(self, X: TableLike, *, clip: Clip | None = None) -> Floats:
        """Each row's mean.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        clip : (low, high), optional
            Give the exact mean of y clipped to these. Each is None, a number, or one for each row.
            The mean payment above a deductible d is ``predict(X, clip=(d, None)) - d``.
            Under censoring, a mean counts only up to the last finite bound.

        Returns
        -------
        ndarray of shape (n,)
        """
        batches = batches_for(self, X)
        if clip is None:
            return batches.collect(Batch.means)
        bounds = read_clip(clip, X, batches.table.shape[0])
        return _answers(
            batches,
            bounds,
            Distributions.mean,
            "clip reaches past the last finite bound of the censored training rows, where the mean "
            "stops counting, so it is not exact. Clip within the time that rows were followed.",
        )

    def predict_quantile(
        self, X: TableLike, quantiles: ArrayLike, *, per_row: bool = False
    ) -> Floats:
        """Each row's quantiles, which never cross.

        Under censoring, one that lies past the last finite bound is that bound, with a warning.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        quantiles : float or array-like of shape (m,)
            Shares from 0 to 1.
        per_row : bool, default=False
            Each row has its own shares, of shape (n,) or (n, m), and the result has that shape.

        Returns
        -------
        ndarray of shape (n, m), or (n,) for a float
        """
        batches = batches_for(self, X)
        shares = read_queries(quantiles, "quantiles", per_row, X, batches.table.shape[0])
        shares.check_shares()
        return _answers(
            batches,
            shares,
            Distributions.quantile,
            "Some quantiles lie past the last finite bound of the censored training rows, and are "
            "given as that bound. Ask for shares nearer the other end, or for predict_cdf.",
        )

    def predict_cdf(self, X: TableLike, values: ArrayLike, *, per_row: bool = False) -> Floats:
        """Each row's ``P(y <= value)``.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        values : float or array-like of shape (m,)
        per_row : bool, default=False
            Each row has its own values, of shape (n,) or (n, m), and the result has that shape.

        Returns
        -------
        ndarray of shape (n, m), or (n,) for a float
        """
        batches = batches_for(self, X)
        points = read_queries(values, "values", per_row, X, batches.table.shape[0])
        points.refuse(np.isnan(points.numbers), "values", "give numbers in the units of y")
        found = batches.collect(lambda batch: batch.distributions().cdf(points.of_rows(batch.rows)))
        return points.shaped(found)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², the share of the variance that `predict` explains; for `Ranges`, the concordance.

        The concordance index is the share of the pairs with a known order that `predict` puts in
        that order. A tie counts half.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        _, y, sample_weight, *_ = GivenRows(X, y, sample_weight).paired()
        if not isinstance(y, Ranges):
            values = read_numbers(y, "y")
            return float(r2_score(values, self.predict(X), sample_weight=sample_weight))
        means, (low, high) = self.predict(X), read_bounds(y, "y")
        check_length(low, "y", len(means), "X")
        weight = as_weight(sample_weight, "sample_weight", len(low))
        return (1 + somers_d(means, low, high, excludes_lowest=True, weight=weight)) / 2

    def sample(self, X: TableLike, n: int = 1, random_state: RandomState = None) -> Floats:
        """Draws from each row's distribution.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (rows, features)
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
        return batches_for(self, X).collect(
            lambda batch: batch.distributions().quantile(rng.random((len(batch), n)))
        )

    def conformalize(self, X_cal: TableLike, y_cal: ArrayLike) -> Self:
        """Calibrate `predict_interval`, until the next fit.

        Parameters
        ----------
        X_cal : array, sparse matrix or frame of shape (n, features)
            Rows that `fit` has not seen.
        y_cal : array-like of shape (n,)

        Returns
        -------
        self
        """
        batches, values = batches_for(self, X_cal), read_numbers(y_cal, "y_cal")
        check_length(values, "y_cal", batches.table.shape[0], "X_cal")
        check_aligned(X_cal, y_cal, "y_cal", "X_cal")
        needed = batches.collect(
            lambda batch: batch.distributions().coverage_to_hold(values[batch.rows])
        )
        self._refuse_training_rows(batches)
        self._calibration = [np.sort(needed)]
        return self

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> Floats:
        """An interval for each row, with equal tails.

        After `conformalize`, a new row like the calibration rows falls in its interval with at
        least this probability, even if the model is wrong. Where nothing within the training range
        can promise that, the ends are infinite. Before, it is only the model's own belief.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        coverage : float in (0, 1], default=0.9

        Returns
        -------
        ndarray of shape (n, 2)
            The lower and the upper end, both included.
        """
        limit = nonconformity_limits(coverage, self._calibration)[0]
        if self._calibration is None:
            limit = coverage
        found = batches_for(self, X).collect(
            lambda batch: batch.distributions().interval(min(limit, 1))
        )
        if limit > 1:
            found[:] = -np.inf, np.inf
            warn(
                f"y_cal has too few rows within the training range for coverage={coverage}, so the "
                "intervals are infinite. Calibrate on more rows, or ask for less coverage."
            )
        return found

    def predict_contrib(
        self,
        X: TableLike,
        *,
        sparse: bool = False,
        output: OutputName = None,
        at: float | None = None,
    ) -> Matrix:
        """Each feature's share in a prediction.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        sparse : bool, default=False
            Give a CSR matrix.
        output : {"mean", "cdf", "latent"}, default="mean"
            "mean" explains `predict`, and "cdf" ``P(y <= at)``: all scores' SHAP values are
            rescaled to add up to that. "latent" gives the exact SHAP values of `predict_latent`,
            which is only the main score.
        at : float, optional
            The value for "cdf".

        Returns
        -------
        ndarray or CSR matrix of shape (n, features + 1)
            With the base, which is last, each row sums to its output.
        """
        explained = read_output(output, at, self.__ordinal_model__)
        return contributions(batches_for(self, X), sparse, explained)

    def to_onnx(self, quantiles: ArrayLike | None = None) -> "onnx.ModelProto":
        """The model for serving without Python. Needs the ``onnx`` extra.

        Parameters
        ----------
        quantiles : float or array-like of shape (m,), optional
            Shares from 0 to 1.

        Returns
        -------
        onnx.ModelProto
            Its input "X" is float64 of shape (n, features), with categories as their codes, which
            the metadata list. Its outputs are "mean", of shape (n,), and, if asked for,
            "quantiles", of shape (n, m). A row whose `relative_to` is not positive gets NaN.
        """
        from .._onnx.export import export_regressor  # its dependency is optional

        model, shares = self.__ordinal_model__, None
        if quantiles is not None:
            shares = as_numbers(quantiles, "quantiles")
            Queries(shares).check_shares()
            if len(shares) == 0:
                raise ValueError(
                    "quantiles is empty: give some shares, or None for the mean alone."
                )
        bins = cast(Bins, model.levels)
        return export_regressor(
            lambda x: summaries(x, model.proba_in_onnx(x), bins, model.summariser, shares),
            shares,
            model.stored_features,
        )


def _answers(
    batches: Batches,
    queries: Queries,
    ask: Callable[[Distributions, Floats], Floats],
    if_unbounded: str,
) -> Floats:
    """Ask every row's distribution, and warn once if an answer lies in an unbounded level."""
    met_unbounded = []

    def of_batch(batch: Batch) -> Floats:
        distributions = batch.distributions()
        found = ask(distributions, queries.of_rows(batch.rows))
        met_unbounded.append(distributions.met_unbounded)
        return found

    found = batches.collect(of_batch)
    if any(met_unbounded):
        warn(if_unbounded)
    return queries.shaped(found)


def _warn_if_last_rows_leave_range(target: Target, share: float, bins: Bins) -> None:
    """Compare the levels of the last rows, which stand for the future, with the earlier ones."""
    count = len(target) - round(share * len(target))
    if count:
        earlier, last = target.take(slice(count)), target.take(slice(count, None))
        known = earlier.lowest.min(), earlier.highest.max()
        is_ratio = bins.relative_to is not None
        warn_if_past_range((last.lowest, last.highest), known, "the last rows", is_ratio)
