"""The classifier that mixes the other two."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from .._common.array_types import Floats, Record
from .._common.pickling import exported
from .._common.progress import bar_of_trainings
from .._inference.batches import Batch
from .._inputs.class_weights import ClassWeight
from .._inputs.holdout import Validation, fold_masks, hold_out
from .._inputs.problem import Problem
from .._inputs.tables import WIDEST_SPARSE
from .._lightgbm.parameters import Params
from .._models.combined import Member, Mixture
from .._models.model import Model
from .._probabilities.decisions import Rule
from .._probabilities.kappa import KappaRule
from .._saving.estimator_params import params_from_json, params_to_json
from .._training.binned_rows import BinnedRows
from .._training.defaults import Kind
from .._training.fit_kappa import with_kappa_rule
from .._training.fit_mixture import Candidate, fit_mixture
from .._training.side_by_side import share_threads, side_by_side
from .boosting_parameters import check_keywords, given_params, settings_of
from .classifier import Classifier, Fitted
from .estimator import MAIN_NAME_OF_OWN, RandomState, requested_threads
from .fit_keywords import FitKeywords
from .mixins import TakesLightGBMParams, lightgbm_params
from .one_score_classifier import LGBMOrdinalClassifier, fit_one_score
from .planning import defaults_for, with_checked_columns
from .sequential_classifier import SequentialOrdinalClassifier, fit_sequential

_PART_CLASSES = {"one_score": LGBMOrdinalClassifier, "sequential": SequentialOrdinalClassifier}
_KINDS: dict[str, Kind] = {"one_score": "smooth part", "sequential": "detailed part"}
# Those would overfit if nothing stopped them.
_KINDS_WITHOUT_STOPPING: dict[str, Kind] = {"one_score": "one score", "sequential": "sequential"}
_PASSED_ON = "levels", "monotone_constraints", "random_state", "n_jobs"


@exported
class BlendedOrdinalClassifier(TakesLightGBMParams, Classifier):
    """A mixture of the one-score and the sequential model, which needs no tuning.

    Both are fitted on each of some folds, stopping on the rows left out, and averaged over the
    folds. On every other fold, the one score starts from a linear fit. The two weights, and one
    slope for the cumulative logits, give the least ranked probability score on the rows left out.
    An ``eval_set`` takes the folds' place. With under about 80 rows, each is fitted once and the
    weights are equal.

    Parameters
    ----------
    levels, random_state, n_jobs, class_weight, progress, validation, rule
        As in `LGBMOrdinalClassifier`.
    monotone_constraints : sequence of -1, 0 or 1 for each feature, optional
    n_folds : int, optional
        The number of folds, which between them leave out every row. By default there are four on
        a small table, and on a large one there is only one, which leaves out a few percent.
    thresholds_by : str or int, optional
        As in `LGBMOrdinalClassifier`. It acts on the one score.
    **lightgbm_params
        Any of LightGBM's parameters, under any alias. They replace the defaults of both parts.

    Attributes
    ----------
    parts_ : dict
        The fitted estimators: a list under "one_score", and one under "sequential".
    weights_ : dict
        Their weights, under the same names.
    params_ : dict
        "n_folds", each fold's "validation_fraction", and the settings of each part by its name.
    oof_proba_ : ndarray of shape (n, K)
        Each training row's probabilities from the models that left it out, in the order of
        ``classes_``; NaN if none did. It is pickled, but not saved by `save_model`.
    feature_importances_ : ndarray of shape (features,)
        Each feature's share of the gain, averaged over the parts by their weights.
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
        """The weight of each kind of part."""
        return dict(cast(Mixture, self.__ordinal_model__).weights)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the gain."""
        weights, total = self.weights_, np.zeros(self.n_features_in_)
        for name, members in self._model.parts.items():
            gain = np.zeros_like(total)
            for score in (score for member in members for score in member.model.scores):
                if score.linear is None or score.linear.gain is not None:  # so its gain is whole
                    gain += score.importances(by_gain=True)
            total += weights[name] * gain / (gain.sum() or 1)
        return np.asarray(total / (total.sum() or 1))

    def _fitted_attributes(self, model: Model) -> Record:
        parts = {
            name: [_as_estimator(name, member) for member in members]
            for name, members in cast(Mixture, model).parts.items()
        }
        return super()._fitted_attributes(model) | {"parts_": parts}

    def _fit(self, problem: Problem, keywords: FitKeywords) -> Fitted:
        given = self._given_params()
        defaults = defaults_for("smooth part", problem, given)
        binned = BinnedRows(problem, with_checked_columns(problem, settings_of(given, defaults)))
        seed, shared = given["seed"], _as_keywords(given)
        count, share = self._fold_sizes(defaults)

        def one_of_each(**params: object) -> dict[str, list[Member]]:
            """Fit each part once, on the whole problem."""
            candidates = self._fit_candidates([problem], shared | params, seed, binned)
            return {name: [only.member] for name, [only] in candidates.items()}

        out_of_fold = np.full((problem.train.source.shape[0], len(problem.levels)), np.nan)
        model, check = None, None
        if folds := self._folds(problem, count, share, seed):
            model, proba, check = fit_mixture(
                folds, self._fit_candidates(folds, shared, seed, binned)
            )
            if not problem.held_out:  # the folds hold out training rows
                rows = np.concatenate([np.asarray(fold.valid[-1].index) for fold in folds])
                out_of_fold[rows] = proba
                if self.validation == "last":  # the latest rows must train too
                    parts = one_of_each(validation="last", validation_fraction=share)
                    model = replace(model, parts=parts)
        if model is None or not model.uses_features:  # holding rows out is impossible, or no use
            parts = one_of_each(early_stopping=False)
            model = Mixture(problem.levels, problem.features, parts, dict.fromkeys(parts, 0.5))
        params = {name: _as_params(members[0]) for name, members in model.parts.items()}
        is_held_out = bool(folds) and not problem.held_out
        params_ = {
            "n_folds": len(folds),
            "validation_fraction": share if is_held_out else None,
        } | params
        oof_proba_ = out_of_fold[:, problem.levels.sorting]
        return Fitted(model, check, {"oof_proba_": oof_proba_, "params_": params_})

    def _given_params(self) -> Params:
        """Check the parameters for LightGBM, and return them by its main names."""
        spelled = lightgbm_params(self) | {"monotone_constraints": self.monotone_constraints}
        check_keywords(self, spelled)
        part = LGBMOrdinalClassifier(random_state=self.random_state, n_jobs=self.n_jobs)
        given = given_params(part.set_params(**spelled))
        given.pop("categorical_feature", None)  # the columns have been read by it
        return given

    def _fold_sizes(self, defaults: Params) -> tuple[int, float]:
        """Return the number of folds, and the share of the rows that each of them holds out."""
        if self.n_folds is None:
            return defaults["n_folds"], defaults["validation_fraction"]
        if not (isinstance(self.n_folds, numbers.Integral) and self.n_folds >= 2):
            raise ValueError(
                f"n_folds={self.n_folds!r} is not valid: give a whole number of at least 2."
            )
        return int(self.n_folds), 1 / int(self.n_folds)

    def _folds(self, problem: Problem, count: int, share: float, seed: int) -> list[Problem]:
        """Return the problems to fit the parts on, each with rows held out; none if too few."""
        if problem.held_out:
            return [problem]
        if self.validation == "last":
            latest = hold_out(problem, share, seed, "last")
            return [] if latest is None else [problem.holding_out(latest)]
        masks = fold_masks(problem, count, seed, share, however_small=self.n_folds is not None)
        return [problem.holding_out(held) for held in masks]

    def _fit_candidates(
        self, folds: Sequence[Problem], given: Params, seed: int, binned: BinnedRows
    ) -> dict[str, list[Candidate]]:
        """Fit each part on each fold, side by side, starting with the slow sequential ones."""
        jobs = [(name, i) for name in reversed(_PART_CLASSES) for i in range(len(folds))]
        columns = folds[0].features.count
        workers, threads = share_threads(
            requested_threads(self), len(jobs), len(folds[0].train) * columns
        )
        shared: Params = {"levels": folds[0].levels.values.tolist()}
        kinds = _KINDS if given.get("early_stopping", True) else _KINDS_WITHOUT_STOPPING

        def fit(job: tuple[str, int]) -> Candidate:
            name, i = job
            params = given | shared | {"random_state": seed + i}
            if name == "one_score" and self.thresholds_by is not None:
                params["thresholds_by"] = self.thresholds_by
            if kinds[name] == "smooth part":
                has_linear_start = i % 2 and columns <= WIDEST_SPARSE
                params |= {"link": "logit", "init": "linear" if has_linear_start else None}
            fitted, held_out_proba = _fit_member(
                name, kinds[name], params, folds[i], threads, binned
            )
            params = fitted.attributes["params_"] | params | {"n_jobs": self.n_jobs}
            return Candidate(Member(fitted.model, params_to_json(params)), held_out_proba)

        rows = "all rows" if len(folds) == 1 else f"{len(folds)} folds"
        title = f"Fitting both parts on {rows}" if self.progress else None
        with bar_of_trainings(title, len(jobs), "model") as bar:
            done = dict(zip(jobs, side_by_side(fit, jobs, workers, bar.update), strict=True))
        return {name: [done[name, i] for i in range(len(folds))] for name in _PART_CLASSES}


def _as_keywords(given: Params) -> Params:
    """Name LightGBM's parameters as the parts do, and leave out those that differ between parts."""
    own_names = {main: own for own, main in MAIN_NAME_OF_OWN.items()}
    named = {own_names.get(name, name): value for name, value in given.items()}
    return {name: value for name, value in named.items() if name not in ("random_state", "n_jobs")}


def _fit_member(
    name: str, kind: Kind, params: Params, fold: Problem, threads: int, binned: BinnedRows
) -> tuple[Fitted, list[Floats]]:
    """Fit one part on one fold. Return it, and its probabilities for each held-out set."""
    keywords = FitKeywords(binned=binned)
    if name == "one_score":
        one_score = LGBMOrdinalClassifier(**params, n_jobs=threads)
        fitted = fit_one_score(one_score, fold, keywords, kind)
    else:
        sequential = SequentialOrdinalClassifier(**params, n_jobs=threads)
        fitted = fit_sequential(sequential, fold, keywords, kind)
    model, frequencies = fitted.model, fold.train.target.frequencies()
    if not fold.held_out:
        return fitted._replace(model=with_kappa_rule(model, fold.train, frequencies, threads)), []
    proba = [Batch.of_rows(model, rows, threads).proba() for rows in fold.held_out]
    kappa = KappaRule.fit(proba[0], fold.held_out[0].target.weight, frequencies.totals)
    return fitted._replace(model=replace(model, kappa=kappa)), proba


def _as_params(member: Member) -> Params:
    """Return the settings that a member was trained with, but for those that are the blend's."""
    params = params_from_json(member.params or {})
    return {name: value for name, value in params.items() if name not in _PASSED_ON}


def _as_estimator(name: str, member: Member) -> Classifier:
    """Show a member of the mixture as the fitted estimator that it would be on its own."""
    estimator: Classifier = _PART_CLASSES[name](**params_from_json(member.params or {}))
    estimator.__ordinal_model__ = member.model
    estimator.params_ = _as_params(member)
    return estimator
