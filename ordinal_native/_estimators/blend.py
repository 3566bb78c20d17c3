"""The classifier that mixes the other two."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._boosting.models import Mixture, Model, Part
from .._boosting.params import Params
from .._core.metrics import cumulative_errors
from .._core.public import public
from .._inputs.arrays import Record
from .._inputs.holdout import folds
from .._inputs.problem import Problem
from .._inputs.weights import ClassWeight
from .base import RandomState, seed_from
from .boosted import progress_bar
from .classifier import Classifier, Watch
from .one_score import LGBMOrdinalClassifier, fit_one_score
from .saved_params import params_from_json, params_to_json
from .sequential import SequentialOrdinalClassifier, fit_sequential

_FOLDS = 4
_CLASSES = {"one_score": LGBMOrdinalClassifier, "sequential": SequentialOrdinalClassifier}
# One part is smooth and the other detailed, so the weight between them also picks the tree depth.
_TUNED: dict[str, Params] = {
    "one_score": {
        "link": "logit",
        "learning_rate": 0.15,
        "early_stopping": 25,
        "extra_trees": True,
        "bagging_fraction": 1,
        "feature_fraction": 0.8,
        "min_data_in_leaf": 5,
        "lambda_l2": 2,
    },
    "sequential": {
        "learning_rate": 0.1,
        "early_stopping": 10,
        "num_leaves": 80,
        "min_data_in_leaf": 4,
        "lambda_l2": 0.3,
    },
}


@public
class BlendedOrdinalClassifier(Classifier):
    """A mixture of the one-score and the sequential model, which needs no tuning.

    Both are fitted on each of four folds, stopping on the rows left out, and averaged over the
    folds. The weights give the least ranked probability score on those rows. An ``eval_set`` takes
    the folds' place. With under about 80 rows, each is fitted once and the weights are equal.

    Parameters
    ----------
    levels, random_state, n_jobs, class_weight, progress
        As in `LGBMOrdinalClassifier`.
    monotone_constraints : sequence of -1, 0 or 1 for each feature, optional

    Attributes
    ----------
    parts_ : dict
        The fitted estimators: a list under "one_score", and one under "sequential".
    weights_ : dict
        Their weights, under the same names.
    classes_, levels_, n_features_in_, feature_names_in_
        As in `LGBMOrdinalClassifier`.

    Examples
    --------
    >>> round(sum(on.BlendedOrdinalClassifier().fit(X, y).weights_.values()), 9)
    1.0
    """

    _model: Mixture
    parts_: dict[str, list[Classifier]]

    def __init__(
        self,
        levels: Iterable[object] | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        monotone_constraints: Iterable[int] | None = None,
        class_weight: ClassWeight = None,
        progress: bool = False,
    ) -> None:
        self.levels = levels
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.monotone_constraints = monotone_constraints
        self.class_weight = class_weight
        self.progress = progress

    @property
    def weights_(self) -> dict[str, float]:
        """The weight of each kind of part."""
        return self.__ordinal_model__.weights  # type: ignore[attr-defined, no-any-return]

    @weights_.setter
    def weights_(self, weights: dict[str, float]) -> None:
        self._model.weights = weights

    def _attributes(self, model: Model) -> Record:
        assert isinstance(model, Mixture)
        parts = {
            name: [_as_estimator(name, part) for part in parts]
            for name, parts in model.parts.items()
        }
        return super()._attributes(model) | {"parts_": parts}

    def _model_of_format_1(self, state: Record) -> Model:
        parts = {
            name: [Part(params_to_json(e.get_params()), e.__ordinal_model__) for e in estimators]
            for name, estimators in state["parts_"].items()
        }
        return Mixture(state["_levels"], state["_features"], parts, state.pop("weights_"))

    def _fit(self, problem: Problem, watch: Watch) -> Model:
        watch.refuse(self)
        seed = seed_from(self.random_state)
        splits = [problem]
        if not problem.held_out:
            splits = [problem.holding_out(held) for held in folds(problem.train, _FOLDS, seed)]
        if splits:
            model = self._fit_and_weigh(splits, seed)
            if model.uses_features:
                return model
        # Holding rows out is impossible, or of no use.
        plain = {
            name: [self._part(name, problem, seed, {"early_stopping": False})] for name in _TUNED
        }
        return Mixture(problem.levels, problem.features, plain, dict.fromkeys(plain, 0.5))

    def _part(self, name: str, problem: Problem, seed: int, own: Params) -> Part:
        params: Params = own | {
            "levels": problem.levels.values.tolist(),
            "random_state": seed,
            "n_jobs": self.n_jobs,
            "monotone_constraints": self.monotone_constraints,
        }
        model: Model
        if name == "one_score":
            model = fit_one_score(LGBMOrdinalClassifier(**params), problem, Watch())
        else:
            model = fit_sequential(SequentialOrdinalClassifier(**params), problem, Watch())
        return Part(params_to_json(params), model)

    def _fit_and_weigh(self, splits: Sequence[Problem], seed: int) -> Mixture:
        """The squared error is a parabola in the weight, so two sums find its lowest point."""
        parts: dict[str, list[Part]] = {name: [] for name in _TUNED}
        pull = spread = 0.0
        with progress_bar(self.progress, len(splits) * len(parts), "model") as bar:
            for i, split in enumerate(splits):
                for name, fitted in parts.items():
                    fitted.append(self._part(name, split, seed + i, _TUNED[name]))
                    bar.update()
                for rows in split.held_out:
                    one, other = (
                        cumulative_errors(rows.rank, fitted[-1].model.proba(rows.matrix(), 1))
                        for fitted in parts.values()
                    )
                    difference = (other - one) * (
                        1 if rows.weight is None else rows.weight[:, None]
                    )
                    pull += np.sum(difference * other)
                    spread += np.sum(difference * (other - one))
        weight = float(np.clip(pull / spread, 0, 1)) if spread else 0.5
        weights = dict(zip(parts, (weight, 1 - weight), strict=True))
        return Mixture(splits[0].levels, splits[0].features, parts, weights)


def _as_estimator(name: str, part: Part) -> Classifier:
    estimator: Classifier = _CLASSES[name](**params_from_json(part.params))
    estimator.__ordinal_model__ = part.model
    return estimator
