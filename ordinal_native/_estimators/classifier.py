"""What the classifiers share: the arguments of ``fit``, decisions and intervals."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._boosting.guard import Trial
from .._boosting.learner import Evaluation
from .._boosting.models import Model, warn_if_unsplit
from .._boosting.training import Callback
from .._core.decisions import Rule, decide
from .._core.intervals import level_scores, rank_ranges
from .._inputs.arrays import Array, Floats, Record, check_length
from .._inputs.columns import ColumnList
from .._inputs.doubts import check_aligned
from .._inputs.holdout import check_validation
from .._inputs.levels import Levels
from .._inputs.problem import EvalSet, Given, Problem, validation_sets
from .._inputs.tables import TableLike
from .base import Estimator

if TYPE_CHECKING:
    import onnx

MetricFunction: TypeAlias = Callable[..., Evaluation | list[Evaluation]]
EvalMetric: TypeAlias = str | MetricFunction | Sequence[str | MetricFunction] | None
P = ParamSpec("P")
T = TypeVar("T")

# For arguments of ``LGBMClassifier.fit``
_CURES = {
    **dict.fromkeys(("init_score", "init_model"), "use ordinal_native.train, which does"),
}


class Watch(NamedTuple):
    """The arguments of ``fit`` that follow the training."""

    eval_names: list[str] | None = None
    eval_metric: EvalMetric = None
    callbacks: Sequence[Callback] | None = None
    on_trial: Callable[[Trial], object] = Trial.warn_if_poor

    def refuse(self, estimator: object) -> None:
        """For an estimator that has no single training to follow."""
        given = [name for name in self._fields[:3] if getattr(self, name) is not None]
        if given:
            raise _not_taken(estimator, given[0])


def _not_taken(estimator: object, name: str) -> TypeError:
    cure = _CURES.get(name, "remove it")
    return TypeError(f"{type(estimator).__name__}.fit does not take {name}: {cure}.")


def ignoring_unset(method: Callable[P, T]) -> Callable[P, T]:
    """Let ``fit`` be called with any keyword whose value is None, as generic wrappers do."""
    known = inspect.signature(method).parameters

    @functools.wraps(method)
    def call(*args: P.args, **keywords: P.kwargs) -> T:
        for name in sorted(keywords.keys() - known.keys()):
            if keywords.pop(name) is not None:
                raise _not_taken(args[0], name)
        return method(*args, **keywords)

    return call


def in_class_order(proba: Floats, levels: Levels) -> Floats:
    """Columns in rank order, put in scikit-learn's."""
    return proba if levels.is_sorted else proba[:, levels.sorting]


def labels_for(proba: Floats, levels: Levels, rule: Rule) -> Array:
    """A tie for the mode goes to the first column of ``predict_proba``."""
    if isinstance(rule, str) and rule == "mode":
        return np.asarray(
            levels.values[levels.sorting[decide(in_class_order(proba, levels), rule)]]
        )
    return np.asarray(levels.values[decide(proba, rule)])


class Classifier(ClassifierMixin, Estimator):
    """A subclass turns a `Problem` into a `Model`."""

    classes_: Array
    levels_: Array

    def _fit(self, problem: Problem, watch: Watch) -> Model:
        raise NotImplementedError

    def _attributes(self, model: Model) -> Record:
        values = model.levels.values
        own = {"levels_": values, "classes_": values[model.levels.sorting]}
        return super()._attributes(model) | own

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
    ) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
            A frame's text and category columns are categories.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Rows of weight 0 are left out.
        eval_set : list of (X, y) pairs, optional
            To stop on, in place of held-out training rows.
        eval_sample_weight, eval_names : list, optional
            One for each pair.
        categorical_feature : list of names or positions, default="auto"
            Numeric columns to split by category.
        eval_metric : str, callable or list of them, optional
            A function takes ``(y_true, y_proba)`` or ``(y_true, y_proba, weight)``, and returns
            ``(name, value, higher_is_better)``.
        callbacks : list, optional
            LightGBM's. These, `eval_names` and `eval_metric` are for `LGBMOrdinalClassifier`.
        groups : array-like of shape (n,), optional
            Each row's subject. A subject's rows are held out together.
        eval_X, eval_y : optional
            Another way to give `eval_set`: one X and y, or a tuple of each.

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
        given = Given(X, y, sample_weight, groups)
        others = validation_sets(eval_set, eval_X, eval_y, eval_sample_weight)
        problem = Problem.read(given, others, self.levels, self.class_weight, categorical_feature)
        model = self._fit(problem, Watch(eval_names, eval_metric, callbacks))
        warn_if_unsplit(model)
        self.__ordinal_model__ = model
        return self

    def predict_proba(self, X: TableLike) -> Floats:
        """Each level's probability.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)

        Returns
        -------
        ndarray of shape (n, K)
            In the sorted order of ``classes_``.

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).predict_proba(X[:5]).shape
        (5, 3)
        """
        return self._from_proba(X, lambda proba: in_class_order(proba, self._model.levels))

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

    def predict(self, X: TableLike, rule: Rule = "mode") -> Array:
        """A label for each row.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        rule : {"mode", "median", "mean"} or array of shape (K, K), default="mode"
            The likeliest level, the one of least absolute error, or the nearest to the expected
            rank; or costs, ``rule[true, predicted]`` in rank order.

        Returns
        -------
        ndarray of shape (n,)

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).predict([[-2, 0, 0], [2, 0, 0]], rule="median")
        array([0, 2])
        """
        return self._from_proba(X, lambda proba: labels_for(proba, self._model.levels, rule))

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`, also for levels that scikit-learn does not take as classes.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).score(X, y) > 0.5
        True
        """
        predicted, levels = self.predict(X), self._model.levels
        with contextlib.suppress(ValueError):  # a label that training never saw is just a miss
            y, predicted = levels.ranks(y), levels.ranks(predicted)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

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

        Examples
        --------
        >>> model = on.LGBMOrdinalClassifier().fit(X[:200], y[:200]).conformalize(X[200:], y[200:])
        """
        scores = self._from_proba(X_cal, level_scores)
        rank = self._model.levels.ranks(y_cal, "y_cal")
        check_length(rank, "y_cal", len(scores), "X_cal")
        check_aligned(X_cal, y_cal, "y_cal")
        self._calibration = np.sort(scores[np.arange(len(rank)), rank])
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
        return self._from_proba(
            X, lambda proba: self.levels_[rank_ranges(proba, coverage, self._calibration)]
        )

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
        from .._boosting.onnx_graph import to_onnx  # its dependency is optional

        return to_onnx(self.__ordinal_model__)
