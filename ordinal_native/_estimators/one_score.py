"""The classifier with one score."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Literal

import lightgbm as lgb
import numpy as np

from .._boosting.booster import OrdinalBooster, check_continues
from .._boosting.fitting import fit_score
from .._boosting.learner import Evaluation, Feval
from .._boosting.models import Model, ScoreModel
from .._boosting.training import Plan
from .._core.decisions import Rule
from .._core.links import LinkName, get_link
from .._core.public import public
from .._core.structures import Structure, ThresholdSpec
from .._inputs.arrays import Array, Floats, Record, frozen
from .._inputs.holdout import Validation
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.tables import TableLike
from .._inputs.weights import ClassWeight
from .base import RandomState, table_for
from .boosted import (
    Boosted,
    ImportanceType,
    progress_bar,
    settings_of,
    with_columns,
    with_stopping,
)
from .classifier import Classifier, in_class_order, labels_for
from .options import MetricFunction, Options, Watch

DEFAULTS = {"bagging_fraction": 0.7, "bagging_freq": 1, "lambda_l2": 3, "boost_from_average": True}


@public
class LGBMOrdinalClassifier(Classifier, Boosted):
    """Gradient-boosted cumulative-link model: one score, and thresholds learned with it.

    Parameters
    ----------
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="probit"
    levels : sequence of K labels, optional
        Lowest first. By default, the order of the labels' type or values.
    thresholds : {"flexible", "equidistant", "symmetric"}, ScaledEdges or array of shape (K - 1,)
        The form of learned thresholds, or numbers that stay fixed.
    n_estimators : int, optional
        The most rounds. By default 2000 with early stopping, and 100 without.
    random_state : int, RandomState or Generator, optional
        As in LightGBM, None gives the same model each time.
    n_jobs : int, optional
        Threads. By default as many as the size of the job repays.
    init : {None, "linear"}, default=None
        "linear" starts the score from a ridge linear ordinal fit, given 40 rows or more.
    learning_rate : float, default=0.05
    early_stopping : bool or int, default=True
        Stop after 50 rounds, or this many, without a better loss on the validation rows.
    validation_fraction : float, default=0.15
        Without an ``eval_set``, this share of the rows is held out, if that is 20 or more.
    refit : bool, default=True
        After stopping on held-out training rows, train again on all rows for as many rounds.
    class_weight : "balanced" or dict from label to factor, optional
    importance_type : {"split", "gain"}, default="split"
    progress : bool, default=False
        Show a progress bar.
    validation : {"random", "last"}, default="random"
        Which rows are held out. "last" is for rows in time order.
    rule : {"mode", "median", "mean", "kappa"} or array of shape (K, K), default="mode"
        How `predict` chooses a label.
    **lightgbm_params
        Any of LightGBM's parameters, under any alias.

    Attributes
    ----------
    classes_, levels_ : ndarray of shape (K,)
        The labels, sorted and in rank order.
    thresholds_ : ndarray of shape (K - 1,)
    booster_ : OrdinalBooster
    best_iteration_, n_estimators_, n_classes_ : int
    best_score_, evals_result_ : dict
        By validation set and metric. After a refit, they describe the first training.
    feature_importances_ : ndarray of shape (features,)
    n_features_in_ : int
    feature_name_ : list of str
        As LightGBM stores them.
    feature_names_in_ : ndarray of shape (features,)

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier(link="logit", num_leaves=7).fit(X, y)
    >>> model.thresholds_.shape
    (2,)
    """

    _model: ScoreModel
    booster_: OrdinalBooster
    thresholds_: Floats
    best_iteration_: int
    n_estimators_: int
    best_score_: dict[str, dict[str, float]]
    evals_result_: dict[str, dict[str, list[float]]]

    def __init__(
        self,
        link: LinkName = "probit",
        levels: Iterable[object] | None = None,
        thresholds: ThresholdSpec = "flexible",
        n_estimators: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        init: Literal["linear"] | None = None,
        learning_rate: float = 0.05,
        early_stopping: bool | int | None = True,
        validation_fraction: float = 0.15,
        refit: bool = True,
        class_weight: ClassWeight = None,
        importance_type: ImportanceType = "split",
        progress: bool = False,
        validation: Validation = "random",
        rule: Rule = "mode",
        **lightgbm_params: object,
    ) -> None:
        self.link = link
        self.levels = levels
        self.thresholds = thresholds
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.init = init
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.class_weight = class_weight
        self.importance_type = importance_type
        self.progress = progress
        self.validation = validation
        self.rule = rule
        self.set_params(**lightgbm_params)

    def _fit(self, problem: Problem, watch: Watch) -> tuple[Model, Record]:
        return fit_one_score(self, problem, watch), {}

    def _attributes(self, model: Model) -> Record:
        assert isinstance(model, ScoreModel)
        return super()._attributes(model) | {
            "booster_": OrdinalBooster(model, self._threads()),
            "thresholds_": frozen(model.history[-1]),
            "best_iteration_": model.report.best_iteration,
            "n_estimators_": model.tree_count,
            "best_score_": model.report.best_score,
            "evals_result_": model.report.curves,
        }

    def _model_of_format_1(self, state: Record) -> Model:
        model: ScoreModel = state["booster_"].__ordinal_model__
        model.report.curves.update(state["evals_result_"])
        return model

    def predict_latent(self, X: TableLike) -> Floats:
        """Each row's score, on the scale of ``thresholds_``, without any ``init_score``.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)

        Returns
        -------
        ndarray of shape (n,)

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).predict_latent(X[:4]).shape
        (4,)
        """
        return self._from_proba(X, np.asarray, Options(raw_score=True))

    def staged_predict_proba(self, X: TableLike) -> Iterator[Floats]:
        """`predict_proba` after each tree, with the thresholds of that round.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)

        Yields
        ------
        ndarray of shape (n, K)

        Examples
        --------
        >>> model = on.LGBMOrdinalClassifier(n_estimators=4).fit(X, y)
        >>> len(list(model.staged_predict_proba(X)))
        4
        """
        table, model = table_for(self, X), self._model
        return (in_class_order(p, model.levels) for p in model.staged_proba(table, self._threads()))

    def staged_predict(self, X: TableLike, rule: Rule | None = None) -> Iterator[Array]:
        """`predict` after each tree.

        Parameters
        ----------
        X, rule
            As in `predict`.

        Yields
        ------
        ndarray of shape (n,)

        Examples
        --------
        >>> next(on.LGBMOrdinalClassifier().fit(X, y).staged_predict(X[:4])).shape
        (4,)
        """
        table, model, rule = table_for(self, X), self._model, self.rule if rule is None else rule
        return (labels_for(p, model, rule) for p in model.staged_proba(table, self._threads()))


def fit_one_score(estimator: LGBMOrdinalClassifier, given: Problem, watch: Watch) -> ScoreModel:
    """The model that an estimator's parameters ask for."""
    if estimator.init not in (None, "linear"):
        raise ValueError(f"init={estimator.init!r} is unknown: use None or 'linear'.")
    callbacks = list(watch.callbacks or ())
    given, settings = with_columns(given, settings_of(estimator, DEFAULTS))
    problem, settings = with_stopping(estimator, given, settings, callbacks)
    metrics, has_offset = watch.metrics, given.train.offset is not None
    if estimator.init and (has_offset or watch.init_model):
        raise ValueError(
            "init='linear' is a start of its own: remove it, init_score or init_model."
        )
    if (earlier := watch.init_model) is not None:
        check_continues(earlier, estimator.link, given.levels, given.features, has_offset)
    with progress_bar(estimator.progress, settings.params["num_iterations"], "round") as bar:
        plan = Plan(
            settings.led_by(one for one in metrics if isinstance(one, str)),
            get_link(estimator.link),
            Structure(estimator.thresholds, len(problem.levels)),
            earlier,
            callbacks,
            feval=[_as_feval(one, problem.levels) for one in metrics if callable(one)],
            valid_names=watch.eval_names,
            on_round=bar.update,
            on_trial=watch.on_trial,
            is_whole=not watch.is_part,
        )
        refit_on = given.train if estimator.refit and problem is not given else None
        model = fit_score(problem, plan, linear=estimator.init == "linear", refit_on=refit_on)
        bar.total = bar.n
    return model


def _as_feval(metric: MetricFunction, levels: Levels) -> Feval:
    """Adapt a function of (y_true, y_proba) or (y_true, y_proba, weight)."""
    parameters = inspect.signature(metric).parameters.values()
    count = sum(parameter.kind < parameter.KEYWORD_ONLY for parameter in parameters)

    def feval(score: Floats, dataset: lgb.Dataset) -> Evaluation | list[Evaluation]:
        labels = levels.values[np.asarray(dataset.get_label(), int)]
        proba = in_class_order(vars(dataset)["ordinal_loss"].predict_proba(score), levels)
        return metric(*(labels, proba, dataset.get_weight())[:count])

    return feval
