"""The classifier that mixes the other two."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

import numpy as np

from .._common.array_types import Floats, Record
from .._models.combined import Member, Mixture
from .._models.model import Model
from .._outcomes.target import ClassWeight
from .._probabilities.decisions import Rule
from .._saving.estimator_params import params_from_json
from .._training.config import BoostingConfig, FitKeywords, RandomState
from .._training.fit_blend import fit_blend, params_of_member
from .._training.fit_score import Fitted
from .._training.holdout import Validation
from .._training.problem import Problem
from .classifier import Classifier
from .one_score_classifier import LGBMOrdinalClassifier
from .parameters import public_estimator
from .sequential_classifier import SequentialOrdinalClassifier

_PART_CLASSES = {"one_score": LGBMOrdinalClassifier, "sequential": SequentialOrdinalClassifier}


@public_estimator
class BlendedOrdinalClassifier(Classifier):
    """An ensemble of `LGBMOrdinalClassifier` and `SequentialOrdinalClassifier`.

    It needs no tuning. Both models are fitted on each cross-validation fold, stop early on the rows
    that the fold leaves out, and are averaged over the folds. On every other fold, the one-score
    model starts from a linear fit. The two weights, and one slope for the cumulative logits, are
    chosen for the lowest ranked probability score on the rows left out.

    An ``eval_set`` replaces the folds. With fewer than about 80 rows, each model is fitted once and
    the weights are equal.

    Parameters
    ----------
    levels, random_state, n_jobs, class_weight, progress, validation, rule
        As in `LGBMOrdinalClassifier`.
    monotone_constraints : sequence of -1, 0 or 1 for each feature, optional
        Whether the label may only fall, may do either, or may only rise as the feature grows.
    n_folds : int, optional
        The number of folds, which between them leave out every row. By default there are four on
        a small table, and on a large one there is only one, which leaves out a few percent.
    thresholds_by : str or int, optional
        As in `LGBMOrdinalClassifier`. It applies to the one-score model.
    **lightgbm_params
        Any of LightGBM's parameters, under any alias. They replace the defaults of both parts.

    Attributes
    ----------
    parts_ : dict
        The fitted estimators: a list under "one_score", and one under "sequential".
    params_ : dict
        "n_folds", each fold's "validation_fraction", and the settings of each part by its name.
    oof_proba_ : ndarray of shape (n, K)
        Each training row's probabilities from the models that left it out, in the order of
        ``classes_``; NaN if none did. It is pickled, but not saved by `save_model`.
    classes_, levels_, n_classes_, n_features_in_, feature_names_in_, feature_name_
        As in `LGBMOrdinalClassifier`.

    Examples
    --------
    >>> round(sum(on.BlendedOrdinalClassifier().fit(X, y).weights_.values()), 9)
    1.0
    """

    _OPTIONS_OF_METHODS = ("eval_class_weight",)

    _model: Mixture
    parts_: dict[str, list[Classifier]]
    oof_proba_: Floats

    def __init__(
        self,
        levels: Iterable[object] | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        monotone_constraints: Iterable[int] | None = None,
        class_weight: ClassWeight = None,
        progress: bool = False,
        validation: Validation = "random",
        rule: Rule = "mode",
        n_folds: int | None = None,
        thresholds_by: str | int | None = None,
        **lightgbm_params: object,
    ) -> None:
        self.levels = levels
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.monotone_constraints = monotone_constraints
        self.class_weight = class_weight
        self.progress = progress
        self.validation = validation
        self.rule = rule
        self.n_folds = n_folds
        self.thresholds_by = thresholds_by
        self.set_params(**lightgbm_params)

    @property
    def weights_(self) -> dict[str, float]:
        """The weight of each kind of part, under the keys of ``parts_``."""
        return dict(cast(Mixture, self.__ordinal_model__).weights)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's fraction of the gain, averaged over the parts by their weights."""
        weights, total = self.weights_, np.zeros(self.n_features_in_)
        for name, members in self._model.parts.items():
            gain = np.zeros_like(total)
            for score in (score for member in members for score in member.model.scores):
                # Earlier releases stored no gain for a linear start. Skip such scores.
                if score.linear is None or score.linear.gain is not None:
                    gain += score.importances(by_gain=True)
            total += weights[name] * gain / (gain.sum() or 1)
        return np.asarray(total / (total.sum() or 1))

    def _fitted_attributes(self, model: Model) -> Record:
        parts = {
            name: [_as_estimator(name, member) for member in members]
            for name, members in cast(Mixture, model).parts.items()
        }
        return super()._fitted_attributes(model) | {"parts_": parts}

    def _train_model(
        self, config: BoostingConfig, problem: Problem, keywords: FitKeywords
    ) -> Fitted:
        return fit_blend(config, problem, self.n_folds and int(self.n_folds), self.n_jobs)


def _as_estimator(name: str, member: Member) -> Classifier:
    """Show a member of the mixture as the fitted estimator that it would be on its own."""
    estimator: Classifier = _PART_CLASSES[name](**params_from_json(member.params or {}))
    estimator.__ordinal_model__ = member.model
    estimator.params_ = params_of_member(member)
    return estimator
