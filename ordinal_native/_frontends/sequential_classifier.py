"""The classifier with a score for each step up the levels."""

from collections.abc import Iterable
from typing import cast

from .._common.array_types import Record
from .._common.pickling import exported
from .._inputs.class_weights import ClassWeight
from .._inputs.holdout import Validation
from .._inputs.problem import Problem
from .._loss.links import LinkName
from .._models.combined import Chain
from .._models.model import Model, Score
from .._probabilities.decisions import Rule
from .._training.defaults import Kind
from .._training.fit_chain import fit_chain
from .booster import OrdinalBooster
from .classifier import Classifier, Fitted
from .estimator import RandomState, requested_threads
from .fit_keywords import FitKeywords
from .mixins import ImportanceType, StopsEarly
from .planning import plan_training


@exported
class SequentialOrdinalClassifier(StopsEarly, Classifier):
    """K-1 boosted scores, each for ``P(rank = k given rank >= k)``.

    For levels that do not lie on one axis. Each stage has the two-level loss, trains on the rows
    that reach it, and stops early on its own.

    Parameters
    ----------
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="logit"
    levels, n_estimators, random_state, n_jobs, learning_rate, early_stopping, initial_leaves
        As in `LGBMOrdinalClassifier`.
    validation_fraction, refit, class_weight, importance_type, progress, validation, rule
        As in `LGBMOrdinalClassifier`.
    **lightgbm_params
        Any of LightGBM's parameters, under any alias.

    Attributes
    ----------
    stages_ : list of length K - 1
        For each stage an `OrdinalBooster`, whose levels 0 and 1 are stopping and going on; or the
        probability of stopping, where the training rows all do the same.
    classes_, levels_, params_, feature_importances_, n_features_in_, feature_names_in_
        As in `LGBMOrdinalClassifier`.

    Examples
    --------
    >>> len(on.SequentialOrdinalClassifier().fit(X, y).stages_)
    2
    """

    stages_: list[OrdinalBooster | float]

    def __init__(
        self,
        link: LinkName = "logit",
        levels: Iterable[object] | None = None,
        n_estimators: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        learning_rate: float | None = None,
        early_stopping: bool | int | None = True,
        validation_fraction: float | None = None,
        refit: bool | None = None,
        class_weight: ClassWeight = None,
        importance_type: ImportanceType = "split",
        progress: bool = False,
        validation: Validation = "random",
        rule: Rule = "mode",
        initial_leaves: int | None = None,
        **lightgbm_params: object,
    ) -> None:
        self.link = link
        self.levels = levels
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.class_weight = class_weight
        self.importance_type = importance_type
        self.progress = progress
        self.validation = validation
        self.rule = rule
        self.initial_leaves = initial_leaves
        self.set_params(**lightgbm_params)

    def _fit(self, problem: Problem, keywords: FitKeywords) -> Fitted:
        return fit_sequential(self, problem, keywords, "sequential")

    def _fitted_attributes(self, model: Model) -> Record:
        stages = [
            OrdinalBooster(stage, requested_threads(self)) if isinstance(stage, Score) else stage
            for stage in cast(Chain, model).stages
        ]
        return super()._fitted_attributes(model) | {"stages_": stages}


def fit_sequential(
    estimator: SequentialOrdinalClassifier, problem: Problem, keywords: FitKeywords, kind: Kind
) -> Fitted:
    """Train the model that an estimator's parameters ask for, leaving the estimator as it is."""
    problem, plan = plan_training(estimator, problem, keywords, kind)
    return Fitted.of(fit_chain(problem, plan.titled("Fitting the stages")), plan)
