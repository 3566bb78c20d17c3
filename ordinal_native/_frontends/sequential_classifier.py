"""The classifier with a score for each step up the levels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

from .._common.array_types import Record
from .._loss.links import LinkName
from .._models.combined import Chain
from .._models.model import Model, Score
from .._outcomes.target import ClassWeight
from .._probabilities.decisions import Rule
from .._training.config import BoostingConfig, FitKeywords, RandomState
from .._training.fit_classifier import fit_sequential
from .._training.fit_score import Fitted
from .._training.holdout import Validation
from .._training.problem import Problem
from .booster import OrdinalBooster
from .classifier import Classifier
from .parameters import ImportanceType, public_estimator, requested_threads


@public_estimator
class SequentialOrdinalClassifier(Classifier):
    """A gradient-boosted sequential (continuation-ratio) model, with a score for each step.

    Use it if the features act differently at different levels. Stage k is a binary model of
    ``P(rank = k given rank >= k)``. It trains on the rows that reach it, and stops early on its
    own.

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
    classes_, levels_, params_, n_classes_, n_features_in_, feature_names_in_, feature_name_
        As in `LGBMOrdinalClassifier`.

    Examples
    --------
    >>> len(on.SequentialOrdinalClassifier().fit(X, y).stages_)
    2
    """

    _OPTIONS_OF_METHODS = "eval_class_weight", "eval_names", "callbacks"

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

    def _train_model(
        self, config: BoostingConfig, problem: Problem, keywords: FitKeywords
    ) -> Fitted:
        return fit_sequential(config, problem, keywords)

    def _fitted_attributes(self, model: Model) -> Record:
        stages = [
            OrdinalBooster(stage, requested_threads(self)) if isinstance(stage, Score) else stage
            for stage in cast(Chain, model).stages
        ]
        return super()._fitted_attributes(model) | {"stages_": stages}
