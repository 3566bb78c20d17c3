"""The classifier that mixes the other two."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._boosting.guard import Trial
from .._boosting.models import Mixture, Model, Part
from .._boosting.params import Params
from .._boosting.threads import share_threads, side_by_side
from .._core.metrics import cumulative_errors
from .._core.public import public
from .._inputs.arrays import Floats, Record
from .._inputs.holdout import Validation, folds, hold_out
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
    levels, random_state, n_jobs, class_weight, progress, validation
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
        validation: Validation = "random",
    ) -> None:
        self.levels = levels
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.monotone_constraints = monotone_constraints
        self.class_weight = class_weight
        self.progress = progress
        self.validation = validation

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
            last = self.validation == "last"
            masks = (
                [hold_out(problem, 1 / _FOLDS, seed, "last")]
                if last
                else folds(problem, _FOLDS, seed)
            )
            splits = [problem.holding_out(held) for held in masks if held is not None]
        if splits:
            model = self._fit_and_weigh(splits, seed)
            if self.validation == "last" and not problem.held_out:  # the latest rows must train too
                refit = {"validation": "last", "validation_fraction": 1 / _FOLDS}
                kinds = {name: params | refit for name, params in _TUNED.items()}
                model = self._mixture(problem, kinds, seed, model.weights)
            if model.uses_features:
                return model
        # Holding rows out is impossible, or of no use.
        plain = {name: {"early_stopping": False} for name in _TUNED}
        return self._mixture(problem, plain, seed, dict.fromkeys(plain, 0.5))

    def _mixture(
        self, problem: Problem, kinds: dict[str, Params], seed: int, weights: dict[str, float]
    ) -> Mixture:
        """One part of each kind."""
        fitted = self._fit_parts([problem], kinds, seed)
        parts = {name: [part] for name, [(part, _)] in fitted.items()}
        return Mixture(problem.levels, problem.features, parts, weights)

    def _fit_parts(
        self, splits: Sequence[Problem], kinds: dict[str, Params], seed: int
    ) -> dict[str, list[tuple[Part, list[Floats]]]]:
        """Each kind of part on each split, side by side, with its held-out probabilities."""
        jobs = [(name, i) for name in reversed(kinds) for i in range(len(splits))]  # longest first
        cells = len(splits[0].train) * splits[0].features.count
        workers, threads = share_threads(self._threads(), len(jobs), cells)
        shared: Params = {
            "levels": splits[0].levels.values.tolist(),
            "monotone_constraints": self.monotone_constraints,
        }

        def fit(job: tuple[str, int]) -> tuple[Part, list[Floats]]:
            name, i = job
            params = kinds[name] | shared | {"random_state": seed + i}
            model = _fit_part(name, params | {"n_jobs": threads}, splits[i])
            held_out = [model.proba(rows.matrix(), threads) for rows in splits[i].held_out]
            return Part(params_to_json(params | {"n_jobs": self.n_jobs}), model), held_out

        with progress_bar(self.progress, len(jobs), "model") as bar:
            done = dict(zip(jobs, side_by_side(fit, jobs, workers, bar.update), strict=True))
        return {name: [done[name, i] for i in range(len(splits))] for name in kinds}

    def _fit_and_weigh(self, splits: Sequence[Problem], seed: int) -> Mixture:
        """The squared error is a parabola in the weight, so two sums find its lowest point."""
        fitted = self._fit_parts(splits, _TUNED, seed)
        held_out = [rows for split in splits for rows in split.held_out]
        probas = [[p for _, each in results for p in each] for results in fitted.values()]
        pull = spread = 0.0
        for rows, *both in zip(held_out, *probas, strict=True):
            one, other = (cumulative_errors(rows.rank, proba) for proba in both)
            difference = (other - one) * (1 if rows.weight is None else rows.weight[:, None])
            pull += np.sum(difference * other)
            spread += np.sum(difference * (other - one))
        weight = float(np.clip(pull / spread, 0, 1)) if spread else 0.5
        census, trials = splits[0].train.census(len(splits[0].levels)), []
        for rows, one, other in zip(held_out, *probas, strict=True):
            chance = (weight * one + (1 - weight) * other)[np.arange(len(rows)), rows.rank]
            trials.append(Trial.of(-np.log(chance + 1e-300), rows.rank, rows.weight, census))
        Trial.joined(trials).warn_if_poor()
        parts = {name: [part for part, _ in results] for name, results in fitted.items()}
        weights = dict(zip(parts, (weight, 1 - weight), strict=True))
        return Mixture(splits[0].levels, splits[0].features, parts, weights)


def _fit_part(name: str, params: Params, problem: Problem) -> Model:
    watch = Watch(on_trial=lambda trial: None)  # only the mixture is judged
    if name == "one_score":
        return fit_one_score(LGBMOrdinalClassifier(**params), problem, watch)
    return fit_sequential(SequentialOrdinalClassifier(**params), problem, watch)


def _as_estimator(name: str, part: Part) -> Classifier:
    estimator: Classifier = _CLASSES[name](**params_from_json(part.params))
    estimator.__ordinal_model__ = part.model
    return estimator
