"""The classifier that mixes the other two."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from .._common.array_types import Array, Floats, Record
from .._common.pickling import exported
from .._inputs.class_weights import ClassWeight
from .._inputs.holdout import Validation, folds, hold_out
from .._inputs.problem import Problem
from .._inputs.tables import WIDEST_SPARSE
from .._lightgbm.parameters import Params
from .._lightgbm.threads import share_threads, side_by_side
from .._models.composites import Mixture, Part
from .._models.models import Model
from .._models.sharpening import Sharpening
from .._probabilities.decisions import Rule
from .._probabilities.kappa import KappaRule
from .._probabilities.rank_metrics import cumulative_errors
from .._saving.estimator_params import params_from_json, params_to_json
from .._training.baseline_check import BaselineCheck
from .._training.fit_score import learn_kappa
from .boosting_parameters import progress_bar
from .classifier import Classifier
from .estimator import RandomState, seed_from
from .fit_keywords import Watch, needs_one_score
from .one_score_classifier import LGBMOrdinalClassifier, fit_one_score
from .sequential_classifier import SequentialOrdinalClassifier, fit_sequential

# By kind, each part with its probabilities for the held-out sets.
_Fitted = dict[str, list[tuple[Part, list[Floats]]]]

_FOLDS = 4
_SHARPENED_CELLS = 100_000  # enough to settle one slope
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


@exported
class BlendedOrdinalClassifier(Classifier):
    """A mixture of the one-score and the sequential model, which needs no tuning.

    Both are fitted on each of four folds, stopping on the rows left out, and averaged over the
    folds. On every other fold, the one score starts from a linear fit. The two weights, and one
    slope for the cumulative logits, give the least ranked probability score on the rows left out.
    An ``eval_set`` takes the folds' place. With under about 80 rows, each is fitted once and the
    weights are equal.

    Parameters
    ----------
    levels, random_state, n_jobs, class_weight, progress, validation, rule
        As in `LGBMOrdinalClassifier`.
    monotone_constraints : sequence of -1, 0 or 1 for each feature, optional

    Attributes
    ----------
    parts_ : dict
        The fitted estimators: a list under "one_score", and one under "sequential".
    weights_ : dict
        Their weights, under the same names.
    oof_proba_ : ndarray of shape (n, K)
        Each training row's probabilities from the models that left it out, in the order of
        ``classes_``; NaN if none did. It is pickled, but not saved by `save_model`.
    feature_importances_ : ndarray of shape (features,)
        Each feature's share of the gain, averaged by weight over the parts with no linear start.
    classes_, levels_, n_classes_, n_features_in_, feature_names_in_, feature_name_
        As in `LGBMOrdinalClassifier`.

    Examples
    --------
    >>> round(sum(on.BlendedOrdinalClassifier().fit(X, y).weights_.values()), 9)
    1.0
    """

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
    ) -> None:
        self.levels = levels
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.monotone_constraints = monotone_constraints
        self.class_weight = class_weight
        self.progress = progress
        self.validation = validation
        self.rule = rule

    @property
    def weights_(self) -> dict[str, float]:
        """The weight of each kind of part."""
        return self.__ordinal_model__.weights  # type: ignore[attr-defined, no-any-return]

    @weights_.setter
    def weights_(self, weights: dict[str, float]) -> None:
        self._model.weights = weights

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the gain. A linear start would hide the main effects' gain."""
        weights, total = self.weights_, np.zeros(self.n_features_in_)
        for name, parts in self._model.parts.items():
            plain = [s for part in parts for s in part.model.scores if s.linear is None]
            gain = sum(
                (score.trees.booster.feature_importance("gain") for score in plain), 0 * total
            )
            total += weights[name] * gain / (gain.sum() or 1)
        return np.asarray(total / (total.sum() or 1))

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

    def _fit(self, problem: Problem, watch: Watch) -> tuple[Model, Record]:
        watch.refuse("eval_names", "eval_metric", "callbacks", "init_model")
        if problem.train.offset is not None:
            raise needs_one_score("init_score")
        seed, splits = seed_from(self.random_state), [problem]
        if not problem.held_out:
            last = self.validation == "last"
            masks = (
                [hold_out(problem, 1 / _FOLDS, seed, "last")]
                if last
                else folds(problem, _FOLDS, seed)
            )
            splits = [problem.holding_out(held) for held in masks if held is not None]
        oof = np.full((problem.train.source.shape[0], len(problem.levels)), np.nan)
        if splits:
            model, proba = _weighed(splits, self._fit_parts(splits, _TUNED, seed))
            if not problem.held_out:
                oof[np.concatenate([np.asarray(split.valid[-1].index) for split in splits])] = proba
                if self.validation == "last":  # the latest rows must train too
                    refit = {"validation": "last", "validation_fraction": 1 / _FOLDS}
                    parts = self._one_of_each(
                        problem, {k: v | refit for k, v in _TUNED.items()}, seed
                    )
                    model = dataclasses.replace(model, parts=parts)
        if not (splits and model.uses_features):  # holding rows out is impossible, or of no use
            parts = self._one_of_each(problem, {k: {"early_stopping": False} for k in _TUNED}, seed)
            model = Mixture(problem.levels, problem.features, parts, dict.fromkeys(parts, 0.5))
        return model, {"oof_proba_": oof[:, problem.levels.sorting]}

    def _one_of_each(
        self, problem: Problem, kinds: dict[str, Params], seed: int
    ) -> dict[str, list[Part]]:
        return {
            name: [part] for name, [(part, _)] in self._fit_parts([problem], kinds, seed).items()
        }

    def _fit_parts(self, splits: Sequence[Problem], kinds: dict[str, Params], seed: int) -> _Fitted:
        """Each kind of part on each split, side by side."""
        jobs = [(name, i) for name in reversed(kinds) for i in range(len(splits))]  # longest first
        levels, columns = splits[0].levels, splits[0].features.count
        workers, threads = share_threads(self._threads(), len(jobs), len(splits[0].train) * columns)
        shared: Params = {
            "levels": levels.values.tolist(),
            "monotone_constraints": self.monotone_constraints,
        }

        def fit(job: tuple[str, int]) -> tuple[Part, list[Floats]]:
            name, i = job
            params, split = kinds[name] | shared | {"random_state": seed + i}, splits[i]
            if name == "one_score" and i % 2 and columns <= WIDEST_SPARSE:
                params["init"] = "linear"
            model = _fit_part(name, params | {"n_jobs": threads}, split)
            held_out = [model.proba(rows.matrix(), threads) for rows in split.held_out]
            census = split.train.census(len(levels))
            if held_out:
                model.kappa = KappaRule.fit(held_out[0], split.held_out[0].weight, census.totals)
            else:
                learn_kappa(model, split.train, census, threads)
            return Part(params_to_json(params | {"n_jobs": self.n_jobs}), model), held_out

        with progress_bar(self.progress, len(jobs), "model") as bar:
            done = dict(zip(jobs, side_by_side(fit, jobs, workers, bar.update), strict=True))
        return {name: [done[name, i] for i in range(len(splits))] for name in kinds}


def _weighed(splits: Sequence[Problem], fitted: _Fitted) -> tuple[Mixture, Floats]:
    """The mixture that suits the held-out rows, and its probabilities for them."""
    held_out, levels = [rows for split in splits for rows in split.held_out], splits[0].levels
    rank = np.concatenate([rows.rank for rows in held_out])
    weight = np.concatenate([np.ones(len(r)) if r.weight is None else r.weight for r in held_out])
    one, other = (
        np.vstack([p for _, each in results for p in each]) for results in fitted.values()
    )
    share = _best_share(cumulative_errors(rank, one), cumulative_errors(rank, other), weight)
    proba = share * one + (1 - share) * other
    some = slice(None, None, proba.size // _SHARPENED_CELLS + 1)
    sharpening = Sharpening.fit(proba[some], rank[some], weight[some])
    proba, census = sharpening.apply(proba), splits[0].train.census(len(levels))
    losses = -np.log(proba[np.arange(len(rank)), rank] + 1e-300)
    BaselineCheck.of(losses, rank, weight, census).warn_if_poor()
    parts = {name: [part for part, _ in results] for name, results in fitted.items()}
    weights = dict(zip(parts, (share, 1 - share), strict=True))
    kappa = KappaRule.fit(proba, weight, census.totals)
    return Mixture(levels, splits[0].features, parts, weights, sharpening, kappa=kappa), proba


def _best_share(one: Floats, other: Floats, weight: Array) -> float:
    """The squared error is a parabola in the first one's share, so two sums find its minimum."""
    difference = (other - one) * weight[:, None]
    spread = np.sum(difference * (other - one))
    return float(np.clip(np.sum(difference * other) / spread, 0, 1)) if spread else 0.5


def _fit_part(name: str, params: Params, problem: Problem) -> Model:
    watch = Watch(on_trial=lambda trial: None, is_part=True)  # only the mixture is judged
    if name == "one_score":
        return fit_one_score(LGBMOrdinalClassifier(**params), problem, watch)
    return fit_sequential(SequentialOrdinalClassifier(**params), problem, watch)


def _as_estimator(name: str, part: Part) -> Classifier:
    estimator: Classifier = _CLASSES[name](**params_from_json(part.params))
    estimator.__ordinal_model__ = part.model
    return estimator
