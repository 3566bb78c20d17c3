"""What the classifiers share: the arguments of ``fit``, decisions and intervals."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._common.array_types import Array, Floats, Record
from .._common.messages import first_few, warn
from .._inputs.arrays import check_length
from .._inputs.class_weights import ClassWeight
from .._inputs.column_arguments import ColumnList
from .._inputs.doubtful_input import check_aligned
from .._inputs.holdout import check_validation
from .._inputs.levels import Levels
from .._inputs.problem import EvalSet, GivenRows, Problem, validation_sets
from .._inputs.ranges import Ranges
from .._inputs.tables import Matrix, TableLike, in_layout
from .._models.contributions import contributions
from .._models.models import Model, warn_if_unsplit
from .._probabilities.decisions import Rule, decide
from .._probabilities.intervals import level_scores, rank_ranges, score_limits
from .._probabilities.kappa import KappaRule
from .._training.boosting import Callback
from .._training.fit_score import learn_kappa
from .booster import earlier_model
from .estimator import Estimator, table_for
from .fit_keywords import EvalMetric, Watch, ignoring_unset
from .predict_keywords import Options

if TYPE_CHECKING:
    import onnx

_FEWEST_FOR_KAPPA = 200  # held-out rows; with fewer, the training rows say more


def in_class_order(proba: Floats, levels: Levels) -> Floats:
    """Columns in rank order, put in scikit-learn's."""
    return proba if levels.is_sorted else proba[:, levels.sorting]


def labels_for(proba: Floats, model: Model, rule: Rule) -> Array:
    """A tie for the mode goes to the first column of ``predict_proba``."""
    levels = model.levels
    if isinstance(rule, str) and rule == "mode":
        return np.asarray(
            levels.values[levels.sorting[decide(in_class_order(proba, levels), rule)]]
        )
    return np.asarray(levels.values[decide(proba, rule, model.kappa)])


class Classifier(ClassifierMixin, Estimator):
    """A subclass turns a `Problem` into a `Model`."""

    levels: Iterable[object] | None
    class_weight: ClassWeight
    classes_: Array
    levels_: Array
    n_classes_: int
    rule: Rule
    _takes_ranges = False

    def _fit(self, problem: Problem, watch: Watch) -> tuple[Model, Record]:
        """The model, and any fitted attributes that are no part of it."""
        raise NotImplementedError

    def _attributes(self, model: Model) -> Record:
        values = model.levels.values
        own = {
            "levels_": values,
            "classes_": values[model.levels.sorting],
            "n_classes_": len(values),
        }
        return super()._attributes(model) | own

    def _from_proba(
        self, X: TableLike, finish: Callable[[Floats], Array], options: Options | None = None
    ) -> Array:
        """Join the results of a function of some rows' probabilities, in rank order."""
        table = table_for(self, X)
        return (options or Options()).predict(self._model, table, self._threads(), finish)

    @ignoring_unset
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
        X : array, sparse matrix or frame of shape (n, features)
            A frame's text and category columns are categories.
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

        Examples
        --------
        >>> model = on.LGBMOrdinalClassifier().fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])])
        >>> list(model.evals_result_["valid_0"])
        ['ordinal_log_loss']
        """
        check_validation(self.validation)
        earlier = earlier_model(init_model)
        problem = Problem.read(
            GivenRows(X, y, sample_weight, groups, init_score),
            validation_sets(
                eval_set, eval_X, eval_y, eval_sample_weight, eval_init_score, eval_class_weight
            ),
            earlier.levels.values if earlier and self.levels is None else self.levels,
            self.class_weight,
            categorical_feature,
            feature_name,
            None if earlier is None else earlier.features,
        )
        if not self._takes_ranges and any(
            r.top is not None for r in (problem.train, *problem.valid)
        ):
            raise TypeError(
                f"{type(self).__name__} cannot take Ranges: give exact labels, or use "
                "LGBMOrdinalClassifier."
            )
        census = problem.train.census(len(problem.levels))
        decide(np.zeros((0, len(problem.levels))), self.rule, KappaRule(0, 1))  # refuses a bad one
        model, extras = self._fit(problem, Watch(eval_names, eval_metric, callbacks, earlier))
        warn_if_unsplit(model)
        if model.kappa is None:
            held_out = [rows for rows in problem.held_out if len(rows) >= _FEWEST_FOR_KAPPA]
            learn_kappa(model, [*held_out, problem.train][0], census, self._threads())
        self.__ordinal_model__ = model
        vars(self).update(extras)
        return self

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
        X : array, sparse matrix or frame of shape (n, features)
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

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).predict_proba(X[:5]).shape
        (5, 3)
        """
        options = Options(
            raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib, init_score
        )
        return self._from_proba(X, lambda proba: in_class_order(proba, self._model.levels), options)

    def predict_cumulative(self, X: TableLike) -> Floats:
        """The probability of each level or a lower one.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)

        Returns
        -------
        ndarray of shape (n, K)
            ``P(label <= levels_[k])`` in column k, so that the last column is 1.

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).predict_cumulative(X[:2])[:, -1]
        array([1., 1.])
        """
        cumulative: Floats = self._from_proba(X, lambda proba: np.minimum(proba.cumsum(axis=1), 1))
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
        X : array, sparse matrix or frame of shape (n, features)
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

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).predict([[-2, 0, 0], [2, 0, 0]], rule="median")
        array([0, 2])
        """
        options = Options(
            raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib, init_score
        )
        chosen = self.rule if rule is None else rule
        return self._from_proba(X, lambda proba: labels_for(proba, self._model, chosen), options)

    def predict_contrib(self, X: TableLike, *, sparse: bool = False) -> Matrix:
        """Each feature's share in a prediction.

        For `LGBMOrdinalClassifier` these are SHAP values of the score. The others have several
        scores, whose SHAP values are rescaled to the expected rank, from 0 to K-1.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        sparse : bool, default=False
            Give a CSR matrix. For sparse X, no dense one is then made, except for a linear start.

        Returns
        -------
        ndarray or CSR matrix of shape (n, features + 1)
            With the base, which is last, each row sums to its score or its expected rank.

        Examples
        --------
        >>> model = on.SequentialOrdinalClassifier().fit(X, y)
        >>> np.allclose(model.predict_contrib(X).sum(axis=1), model.predict_proba(X) @ [0, 1, 2])
        True
        """
        table, model = table_for(self, X), self._model
        return in_layout(
            contributions(model, model.features.encode(table), self._threads()), sparse
        )

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`, also for levels that scikit-learn does not take as classes.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. For `Ranges`, any level within a row's range is right.

        Returns
        -------
        float

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).score(X, y) > 0.5
        True
        """
        predicted, levels = self.predict(X), self._model.levels
        if isinstance(y, Ranges):
            (lowest, highest), rank = levels.spans(y), levels.ranks(predicted)
            check_length(lowest, "y", len(rank), "X")
            y, predicted = rank.clip(lowest, lowest if highest is None else highest), rank
            return float(accuracy_score(y, predicted, sample_weight=sample_weight))
        with contextlib.suppress(ValueError):  # a label that training never saw is just a miss
            y, predicted = levels.ranks(y), levels.ranks(predicted)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def conformalize(
        self, X_cal: TableLike, y_cal: ArrayLike, *, by: Literal["level"] | None = None
    ) -> Self:
        """Calibrate `predict_interval`, until the next fit.

        Parameters
        ----------
        X_cal : array, sparse matrix or frame of shape (n, features)
            Rows that `fit` has not seen.
        y_cal : array-like of shape (n,)
        by : {None, "level"}, default=None
            "level" makes the coverage hold among the rows of each true level, with wider ranges.

        Returns
        -------
        self

        Examples
        --------
        >>> model = on.LGBMOrdinalClassifier().fit(X[:200], y[:200]).conformalize(X[200:], y[200:])
        """
        if by not in (None, "level"):
            raise ValueError(f"by={by!r} is unknown: use None or 'level'.")
        scores = self._from_proba(X_cal, level_scores)
        rank = self._model.levels.ranks(y_cal, "y_cal")
        check_length(rank, "y_cal", len(scores), "X_cal")
        check_aligned(X_cal, y_cal, "y_cal")
        own = scores[np.arange(len(rank)), rank]
        sets = [own] if by is None else [own[rank == k] for k in range(len(self.levels_))]
        self._calibration = [np.sort(one) for one in sets]
        return self

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> Array:
        """A range of levels for each row.

        After `conformalize`, a new row like the calibration rows falls in its range with at least
        this probability, even if the model is wrong. Before, it is only the model's own belief.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        coverage : float in (0, 1], default=0.9

        Returns
        -------
        ndarray of shape (n, 2)
            The lowest and the highest level.

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).predict_interval(X[:1], coverage=1)
        array([[0, 2]])
        """
        limits = score_limits(coverage, self._calibration)
        if len(limits) > 1 and coverage < 1 and np.isinf(limits).any():
            warn(
                f"y_cal had too few rows of {first_few(self.levels_[np.isinf(limits)].tolist())} for "
                f"coverage={coverage}, so every range includes that. Calibrate on at least "
                f"{np.ceil(round(coverage / (1 - coverage), 9)):.0f} rows of each level."
            )
        return self._from_proba(X, lambda proba: self.levels_[rank_ranges(proba, limits)])

    def to_onnx(self) -> "onnx.ModelProto":
        """The model for serving without Python. Needs the ``onnx`` extra.

        Returns
        -------
        onnx.ModelProto
            Its input "X" is float64 of shape (n, features), with categories as their codes. Its
            output "probabilities" is that of `predict_proba`. The metadata list the codes.

        Examples
        --------
        >>> exported = on.LGBMOrdinalClassifier().fit(X, y).to_onnx()
        >>> [output.name for output in exported.graph.output]
        ['probabilities']
        """
        from .._models.onnx_graph import to_onnx

        return to_onnx(self.__ordinal_model__)
