"""What the classifiers share: the arguments of ``fit``, decisions and intervals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._common.array_types import Array, Floats, Record
from .._common.messages import first_few, warn
from .._inference.contributions import contributions
from .._models.model import Model
from .._outcomes.given_rows import GivenRows, weight_of_rows
from .._outcomes.levels import Levels
from .._outcomes.ranges import Ranges
from .._outcomes.target import ClassWeight, Target
from .._probabilities.decisions import KappaRule, Rule, decide
from .._probabilities.intervals import nonconformities, nonconformity_limits, rank_ranges
from .._tables.column_arguments import ColumnList
from .._tables.tables import Matrix, TableLike
from .._tables.vectors import check_aligned, check_length
from .._training.config import BoostingConfig, EvalMetric, FitKeywords
from .._training.fit_classifier import with_kappa_rule
from .._training.fit_score import Fitted
from .._training.plan import Callback
from .._training.problem import Problem
from .._training.reading import EvalSet, validation_sets
from .booster import earlier_model
from .estimator import Estimator, batches_for
from .predict_keywords import NO_KEYWORDS, OutputName, predict_as_asked, read_output

if TYPE_CHECKING:
    import onnx

_FEWEST_FOR_KAPPA = 200  # rows in an eval_set; with fewer, the training rows say more


def labels_for(proba: Floats, model: Model, rule: Rule) -> Array:
    """Pick a label for each row. A tie for the mode goes to the first of the sorted labels."""
    levels = model.levels
    if isinstance(rule, str) and rule == "mode":
        rank = levels.sorting[decide(levels.in_sorted_order(proba), rule)]
    else:
        rank = decide(proba, rule, model.kappa)
        _check_costs(rule, levels)
    return np.asarray(levels.values[rank])


def check_rule(rule: Rule, levels: Levels) -> None:
    """Refuse a rule that `labels_for` would refuse later."""
    decide(np.zeros((0, len(levels))), rule, KappaRule(0, 1))
    _check_costs(rule, levels)


def _check_costs(rule: Rule, levels: Levels) -> None:
    if not (isinstance(rule, str) or np.array_equal(costs := np.asarray(rule), np.flip(costs))):
        levels.require_direction(["The cost matrix in rule"])


class Classifier(ClassifierMixin, Estimator):
    """A classifier for ordered levels. A subclass turns a `Problem` into a `Model`."""

    levels: Iterable[object] | None
    class_weight: ClassWeight
    classes_: Array
    levels_: Array
    n_classes_: int
    rule: Rule

    def _train_model(
        self, config: BoostingConfig, problem: Problem, keywords: FitKeywords
    ) -> Fitted:
        """Train this class's kind of model, which may lack a kappa rule."""
        raise NotImplementedError

    def _train(self, config: BoostingConfig, problem: Problem, keywords: FitKeywords) -> Fitted:
        check_rule(self.rule, problem.levels)
        fitted = self._train_model(config, problem, keywords)
        if fitted.model.kappa is not None:
            return fitted
        large_enough = [rows for rows in problem.held_out if rows.count >= _FEWEST_FOR_KAPPA]
        rows, frequencies = next(iter(large_enough), problem.train), problem.train.frequencies()
        return fitted._replace(
            model=with_kappa_rule(fitted.model, rows, frequencies, config.threads)
        )

    def _fitted_attributes(self, model: Model) -> Record:
        values = model.levels.values
        return super()._fitted_attributes(model) | {
            "levels_": values,
            "classes_": values[model.levels.sorting],
            "n_classes_": len(values),
        }

    def _from_proba(
        self,
        X: TableLike,
        init_score: ArrayLike | None,
        function: Callable[[Floats], Array],
        keywords: tuple[bool, int, int | None, bool, bool] = NO_KEYWORDS,
    ) -> Array:
        """Apply a function of probabilities in rank order to X, unless `keywords` ask otherwise."""
        if init_score is None and keywords == NO_KEYWORDS and self._predictor is not None:
            proba = self._predictor.proba_of_request(X)
            if proba is not None:
                return function(proba)
        return predict_as_asked(self, X, init_score, keywords, function)

    def _in_sorted_order(self, proba: Floats) -> Floats:
        return self._model.levels.in_sorted_order(proba)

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
        eval_metric: EvalMetric = None,
        callbacks: Sequence[Callback] | None = None,
        groups: ArrayLike | None = None,
        eval_X: TableLike | tuple[TableLike, ...] | None = None,
        eval_y: ArrayLike | tuple[ArrayLike, ...] | None = None,
        eval_class_weight: Sequence[ClassWeight] | None = None,
        feature_name: Sequence[str] | str = "auto",
        init_score: ArrayLike | None = None,
        eval_init_score: Sequence[ArrayLike | None] | None = None,
        init_model: object = None,
    ) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
            A frame may hold categories, dates and durations, and numbers or dates as text.
        y : array-like of shape (n,)
            Or `Ranges`, for `LGBMOrdinalClassifier`.
        sample_weight : array-like of shape (n,), optional
            Rows of weight 0 are left out.
        eval_set : list of (X, y) pairs, optional
            To stop on, in place of held-out training rows.
        eval_sample_weight, eval_class_weight, eval_init_score, eval_names : list, optional
            One for each pair.
        categorical_feature : list of names or positions, default="auto"
            Numeric columns to split by category.
        eval_metric : str, callable or list of them, optional
            Early stopping follows the first name. A function takes
            ``(y_true, y_proba)`` or ``(y_true, y_proba, weight)``, and returns
            ``(name, value, higher_is_better)``.
        callbacks : list, optional
            LightGBM's. The sequential model runs them for each stage; the blend takes none.
        groups : array-like of shape (n,), optional
            Each row's subject. A subject's rows are held out together.
        eval_X, eval_y : optional
            Another way to give `eval_set`: one X and y, or a tuple of each.
        feature_name : list of str, default="auto"
            The names that LightGBM's tools show.
        init_score : array-like of shape (n,), optional
            Offsets to the one score of `LGBMOrdinalClassifier`. Predictions need them too.
        init_model : LGBMOrdinalClassifier, OrdinalBooster or path, optional
            A model for `LGBMOrdinalClassifier` to continue.

        Returns
        -------
        self
        """
        earlier = earlier_model(init_model)
        return self._fit(
            GivenRows(X, y, sample_weight, groups, init_score, self.class_weight),
            validation_sets(
                eval_set, eval_X, eval_y, eval_sample_weight, eval_init_score, eval_class_weight
            ),
            earlier.levels.values if earlier and self.levels is None else self.levels,
            categorical_feature,
            feature_name,
            FitKeywords(eval_names, eval_metric, callbacks, earlier),
        )

    def predict_proba(
        self,
        X: TableLike,
        *,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        init_score: ArrayLike | None = None,
    ) -> Floats:
        """Each level's probability.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
            As in ``LGBMClassifier``, with one score in place of K. All but `pred_contrib` are for
            `LGBMOrdinalClassifier`.
        validate_features : bool
            Has no effect: the columns are always checked.
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, after a fit with them.

        Returns
        -------
        ndarray of shape (n, K)
            In the sorted order of ``classes_``.
        """
        keywords = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
        return self._from_proba(X, init_score, self._in_sorted_order, keywords)

    def predict_cumulative(self, X: TableLike, *, init_score: ArrayLike | None = None) -> Floats:
        """The probability of each level or a lower one.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, after a fit with them.

        Returns
        -------
        ndarray of shape (n, K)
            ``P(label <= levels_[k])`` in column k, so that the last column is 1.
        """
        cumulative: Floats = self._from_proba(
            X, init_score, lambda proba: np.minimum(proba.cumsum(axis=1), 1)
        )
        cumulative[:, -1] = 1
        return cumulative

    def predict(
        self,
        X: TableLike,
        rule: Rule | None = None,
        *,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        init_score: ArrayLike | None = None,
    ) -> Array:
        """A label for each row.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        rule : {"mode", "median", "mean", "kappa"} or array of shape (K, K), optional
            The likeliest level, the one of least absolute error, the nearest to the expected rank,
            or the best for quadratic kappa; or costs, ``rule[true, predicted]`` in rank order. By
            default the constructor's.
        raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
            As in `predict_proba`.
        validate_features, init_score
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (n,)
        """
        keywords = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
        chosen = self.rule if rule is None else rule
        return self._from_proba(
            X, init_score, lambda proba: labels_for(proba, self._model, chosen), keywords
        )

    def predict_contrib(
        self,
        X: TableLike,
        *,
        sparse: bool = False,
        output: OutputName = None,
        at: object = None,
        init_score: ArrayLike | None = None,
    ) -> Matrix:
        """Each feature's contribution to a prediction.

        The contributions to the latent score of `LGBMOrdinalClassifier` are exact SHAP values.
        Those to any other output are the scores' SHAP values, rescaled to add up to it.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        sparse : bool, default=False
            Give a CSR matrix, and make no dense one of the same size.
        output : {"latent", "mean", "cdf"}, optional
            "latent" explains the score of `LGBMOrdinalClassifier`, and is its default. "mean"
            explains the expected rank, from 0 to K-1, and is the default of the other classifiers.
            "cdf" explains ``P(label <= at)``.
        at : label, optional
            The level for "cdf".
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, after a fit with them. They count toward the base.

        Returns
        -------
        ndarray or CSR matrix of shape (n, features + 1)
            With the base, which is last, each row sums to its output.
        """
        batches = batches_for(self, X, init_score)
        return contributions(batches, sparse, read_output(output, at, batches))

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        init_score: ArrayLike | None = None,
    ) -> float:
        """The accuracy of `predict`, also for levels that scikit-learn does not take as classes.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. For `Ranges`, any level within a row's range is right. A label that is
            not a level counts as a miss.
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, after a fit with them.

        Returns
        -------
        float
        """
        _, y, sample_weight, _, init_score, _ = GivenRows(
            X, y, sample_weight, offset=init_score
        ).paired()
        # A subclass's own `predict` need not take offsets.
        predicted = (
            self.predict(X) if init_score is None else self.predict(X, init_score=init_score)
        )
        levels = self._model.levels
        rank = levels.ranks(predicted)
        if isinstance(y, Ranges):
            target = Target.read(levels, y)
            check_length(target.lowest, "y", len(rank), "X")
            truth = rank.clip(target.lowest, target.highest)  # the nearest level in each range
        else:
            truth = levels.ranks_of_outcomes(y)
        return float(accuracy_score(truth, rank, sample_weight=sample_weight))

    def conformalize(
        self,
        X_cal: TableLike,
        y_cal: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        by: Literal["level"] | None = None,
        init_score: ArrayLike | None = None,
    ) -> Self:
        """Calibrate `predict_interval`, until the next fit.

        Parameters
        ----------
        X_cal : array, sparse matrix, frame or records, of shape (n, features)
            Rows that `fit` has not seen.
        y_cal : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            The coverage then holds in the population that the weights stand for.
        by : {None, "level"}, default=None
            "level" makes the coverage hold among the rows of each true level, with wider ranges.
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, after a fit with them.

        Returns
        -------
        self
        """
        if by not in (None, "level"):
            raise ValueError(f"by={by!r} is unknown: use None or 'level'.")
        batches = batches_for(self, X_cal, init_score)
        by_level = batches.collect(lambda batch: nonconformities(batch.proba()))
        rank = self._model.levels.ranks(y_cal, "y_cal")
        check_length(rank, "y_cal", len(by_level), "X_cal")
        check_aligned(X_cal, y_cal, "y_cal", "X_cal")
        own = by_level[np.arange(len(rank)), rank]
        masks = [rank >= 0] if by is None else [rank == k for k in range(len(self.levels_))]
        weight = weight_of_rows(sample_weight, X_cal, len(rank), "X_cal")
        return self._calibrate(batches, own, weight, masks)

    def predict_interval(
        self, X: TableLike, coverage: float = 0.9, *, init_score: ArrayLike | None = None
    ) -> Array:
        """A range of levels for each row.

        After `conformalize`, a new row like the calibration rows falls in its range with at least
        this probability, even if the model is wrong. Without `conformalize`, the coverage holds
        only if the model is right.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        coverage : float in (0, 1], default=0.9
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, after a fit with them.

        Returns
        -------
        ndarray of shape (n, 2)
            The lowest and the highest level.
        """
        limits = nonconformity_limits(coverage, self._calibration)
        if self._calibration is not None:
            # Many rows can tie with a limit, and another processor rounds them differently.
            limits = limits + 1e-12
        if len(limits) > 1 and coverage < 1 and np.isinf(limits).any():
            rare = first_few(self.levels_[np.isinf(limits)].tolist())
            needed = np.ceil(round(coverage / (1 - coverage), 9))
            warn(
                f"y_cal had too few rows of {rare} for coverage={coverage}, so every range "
                f"includes that. Calibrate on at least {needed:.0f} rows of each level. With "
                "sample_weight, the effective number of rows is sum(weights) / max(weights)."
            )
        return self._from_proba(
            X, init_score, lambda proba: self.levels_[rank_ranges(proba, limits)]
        )

    def to_onnx(self) -> onnx.ModelProto:
        """The model for serving without Python. Needs the ``onnx`` extra.

        Returns
        -------
        onnx.ModelProto
            Its input "X" is float64 of shape (n, features), with categories as their codes. Its
            output "probabilities" is that of `predict_proba`. The metadata list the codes. After
            a fit with offsets, it has a second input, "init_score", of shape (n,).
        """
        from .._onnx.export import export_classifier  # its dependency is optional

        return export_classifier(self.__ordinal_model__)
