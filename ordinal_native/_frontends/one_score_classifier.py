"""The classifier with one score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, Record, frozen
from .._inference.batches import Batch
from .._loss.links import LinkName
from .._loss.structures import ThresholdSpec
from .._models.model import Model
from .._outcomes.target import ClassWeight
from .._probabilities.decisions import Rule
from .._tables.features import Key
from .._tables.tables import TableLike
from .._training.config import BoostingConfig, FitKeywords, RandomState
from .._training.fit_classifier import fit_one_score
from .._training.fit_score import Fitted
from .._training.holdout import Validation
from .._training.problem import Problem
from .booster import OrdinalBooster
from .classifier import Classifier, labels_for
from .estimator import batches_for
from .parameters import ImportanceType, public_estimator


@public_estimator
class LGBMOrdinalClassifier(Classifier):
    """A gradient-boosted cumulative link model, with one latent score and learned thresholds.

    The model is ``P(label <= levels_[k]) = F(thresholds_[k] - score)``, where the score is a sum of
    trees and F is the link's distribution function. The settings that you do not give are chosen
    from the size of the table, and ``params_`` shows them.

    Parameters
    ----------
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="probit"
        The distribution of the noise around the score. "logit" is the proportional odds model.
    levels : sequence of K labels, optional
        Lowest first. By default, the order of the labels' type or values.
    thresholds : {"flexible", "equidistant", "symmetric"}, ScaledEdges or array of shape (K - 1,)
        The form of learned thresholds, or numbers that stay fixed.
    n_estimators : int, optional
        The limit on boosting rounds. By default, early stopping ends the training; without it
        there are 100.
    random_state : int, RandomState or Generator, optional
        As in LightGBM, None gives the same model each time.
    n_jobs : int, optional
        The number of threads. By default, larger tables get more, up to the number of CPUs.
    init : {None, "linear"}, default=None
        "linear" starts the score from a ridge linear ordinal fit, given 40 rows or more.
    learning_rate : float, optional
        By default it rises with the number of rows, from 0.05 to about 0.45.
    early_stopping : bool or int, default=True
        Stop when the loss on the validation rows no longer falls. A number sets the patience.
    validation_fraction : float, optional
        Without an ``eval_set``, this fraction of the rows is held out, if that is 20 or more.
    refit : bool, optional
        After stopping on held-out training rows, train again on all rows for as many rounds. By
        default, a large table is refitted only if that promises a gain.
    class_weight : "balanced" or dict from label to factor, optional
        Multiplies the rows' weights. The probabilities then no longer match the true frequencies.
    importance_type : {"split", "gain"}, default="split"
        Whether ``feature_importances_`` counts the splits or adds up their gains.
    progress : bool, default=False
        Show a progress bar.
    validation : {"random", "last"}, default="random"
        Which rows are held out. "last" is for rows in time order.
    rule : {"mode", "median", "mean", "kappa"} or array of shape (K, K), default="mode"
        How `predict` chooses a label.
    thresholds_by : str or int, optional
        A category column, which stays a feature. Each of its values gets thresholds of its own,
        pulled toward the shared ones by as much as the data suggest.
    initial_leaves : int, optional
        The leaves of the first trees. Later ones get more, up to ``num_leaves``. If only
        ``num_leaves`` is given, all trees may have that many.
    **lightgbm_params
        Any of LightGBM's parameters, under any alias.

    Attributes
    ----------
    classes_, levels_ : ndarray of shape (K,)
        The labels. ``classes_`` is sorted, and names the columns of `predict_proba`. ``levels_``
        runs from the lowest level to the highest.
    thresholds_ : ndarray of shape (K - 1,)
        With `thresholds_by`, the shared ones, which missing and unseen values get.
    group_thresholds_ : dict
        Only with `thresholds_by`: each value's thresholds.
    params_ : dict
        The settings that training used, by the names that the constructor takes.
    booster_ : OrdinalBooster
        The trees and thresholds. ``booster_.lightgbm`` is LightGBM's own Booster.
    best_iteration_, n_estimators_, n_classes_ : int
        The round that early stopping chose, the number of trees, and K.
    best_score_, evals_result_ : dict
        By validation set and metric. After a refit, they describe the first training.
    n_features_in_ : int
        The number of columns of X.
    feature_name_ : list of str
        The columns' names as LightGBM stores them.
    feature_names_in_ : ndarray of shape (features,)
        The columns' names, after a fit on a frame.

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier(link="logit", num_leaves=7).fit(X, y)
    >>> model.predict([[-2, 0, 0], [2, 0, 0]], rule="median")
    array([0, 2])
    >>> np.allclose(model.predict_contrib(X).sum(axis=1), model.predict_latent(X))
    True
    """

    _OPTIONS_OF_METHODS = (
        *("Ranges", "eval_class_weight", "eval_names", "eval_metric", "callbacks"),
        *("init_model", "init_score", "eval_init_score"),
        *("raw_score", "start_iteration", "num_iteration", "pred_leaf"),
    )

    booster_: OrdinalBooster
    thresholds_: Floats
    best_iteration_: int
    n_estimators_: int
    best_score_: dict[str, dict[str, float]]
    evals_result_: dict[str, dict[str, list[float]]]
    group_thresholds_: dict[Key, Floats]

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
        learning_rate: float | None = None,
        early_stopping: bool | int | None = True,
        validation_fraction: float | None = None,
        refit: bool | None = None,
        class_weight: ClassWeight = None,
        importance_type: ImportanceType = "split",
        progress: bool = False,
        validation: Validation = "random",
        rule: Rule = "mode",
        thresholds_by: str | int | None = None,
        initial_leaves: int | None = None,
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
        self.thresholds_by = thresholds_by
        self.initial_leaves = initial_leaves
        self.set_params(**lightgbm_params)

    def _train_model(
        self, config: BoostingConfig, problem: Problem, keywords: FitKeywords
    ) -> Fitted:
        return fit_one_score(config, problem, keywords)

    def _fitted_attributes(self, model: Model) -> Record:
        shown, groups = super()._fitted_attributes(model), model.scores[0].groups
        if groups is not None:
            values = model.features.categories_of(groups.column)
            shown["group_thresholds_"] = dict(zip(values, frozen(groups.table[1:]), strict=True))
        return shown

    def predict_latent(self, X: TableLike, *, init_score: ArrayLike | None = None) -> Floats:
        """Each row's score, on the scale of ``thresholds_``.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, after a fit with them.

        Returns
        -------
        ndarray of shape (n,)
        """
        return batches_for(self, X, init_score).collect(Batch.main_score)

    def staged_predict_proba(
        self, X: TableLike, *, init_score: ArrayLike | None = None
    ) -> Iterator[Floats]:
        """`predict_proba` after each tree, with the thresholds of that round.

        Parameters
        ----------
        X : array, sparse matrix, frame or records, of shape (n, features)
        init_score : array-like of shape (n,) or float, optional
            The rows' offsets, after a fit with them.

        Yields
        ------
        ndarray of shape (n, K)
        """
        batches = batches_for(self, X, init_score)
        return map(batches.model.levels.in_sorted_order, batches.after_each_tree())

    def staged_predict(
        self, X: TableLike, rule: Rule | None = None, *, init_score: ArrayLike | None = None
    ) -> Iterator[Array]:
        """`predict` after each tree.

        Parameters
        ----------
        X, rule, init_score
            As in `predict`.

        Yields
        ------
        ndarray of shape (n,)
        """
        batches, chosen = batches_for(self, X, init_score), self.rule if rule is None else rule
        return (labels_for(proba, batches.model, chosen) for proba in batches.after_each_tree())
