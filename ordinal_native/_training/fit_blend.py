"""Fit the blend: both kinds of part on each of some folds, and then their mixture."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._common.progress import bar_of_trainings
from .._lightgbm.parameters import Params
from .._models.combined import Member, Mixture
from .._probabilities.decisions import KappaRule
from .._saving.estimator_params import params_from_json, params_to_json
from .._tables.tables import WIDEST_SPARSE
from .binned_rows import BinnedRows
from .config import BoostingConfig, FitKeywords, seed_from
from .defaults import Kind
from .fit_classifier import fit_one_score, fit_sequential, with_kappa_rule
from .fit_mixture import Candidate, fit_mixture
from .fit_score import Fitted
from .holdout import fold_masks, hold_out
from .planning import settings_for
from .problem import Problem
from .side_by_side import divide_threads, side_by_side

_PARTS = "one_score", "sequential"
_OWN_TO_THE_BLEND = "levels", "monotone_constraints", "random_state", "n_jobs"


def fit_blend(
    config: BoostingConfig, problem: Problem, n_folds: int | None, n_jobs: int | None
) -> Fitted:
    """Train and weigh the parts. `n_jobs` is only noted among their parameters."""
    settings, defaults = settings_for(config, problem, "smooth part")
    binned = BinnedRows(problem, settings)
    fraction = 1 / n_folds if n_folds else defaults["validation_fraction"]
    folds = _folds(config, problem, n_folds or defaults["n_folds"], fraction, bool(n_folds))

    def one_of_each(config: BoostingConfig) -> dict[str, list[Member]]:
        """Fit each part once, on the whole problem."""
        candidates = _fit_candidates(config, [problem], binned, n_jobs)
        return {name: [only.member] for name, [only] in candidates.items()}

    out_of_fold = np.full((problem.train.source.shape[0], len(problem.levels)), np.nan)
    model, check, is_held_out = None, None, bool(folds) and not problem.held_out
    if folds:
        on_folds = _fit_candidates(replace(config, validation="random"), folds, binned, n_jobs)
        model, proba, check = fit_mixture(folds, on_folds)
        if is_held_out:
            out_of_fold[np.concatenate([np.asarray(one.valid[-1].index) for one in folds])] = proba
        if is_held_out and config.validation == "last":  # the latest rows must train too
            model = replace(model, parts=one_of_each(replace(config, validation_fraction=fraction)))
    if model is None or not model.uses_features:  # holding rows out is impossible, or of no use
        unstopped = config.params | {"early_stopping_round": 0}
        parts = one_of_each(replace(config, params=unstopped, validation="random"))
        model = Mixture(problem.levels, problem.features, parts, dict.fromkeys(parts, 0.5))
    params_ = {"n_folds": len(folds), "validation_fraction": fraction if is_held_out else None}
    params_ |= {name: params_of_member(members[0]) for name, members in model.parts.items()}
    oof_proba_ = out_of_fold[:, problem.levels.sorting]
    return Fitted(model, check, {"oof_proba_": oof_proba_, "params_": params_})


def params_of_member(member: Member) -> Params:
    """Return the settings that a member was trained with, but for those that are the blend's."""
    params = params_from_json(member.params or {})
    return {name: value for name, value in params.items() if name not in _OWN_TO_THE_BLEND}


def _folds(
    config: BoostingConfig, problem: Problem, count: int, fraction: float, however_small: bool
) -> list[Problem]:
    """Return the problems to fit the parts on, each with rows held out; none if too few."""
    if problem.held_out:
        return [problem]
    if config.validation == "last":
        latest = hold_out(problem, fraction, config.params["seed"], "last")
        return [] if latest is None else [problem.holding_out(latest)]
    masks = fold_masks(problem, count, config.params["seed"], fraction, however_small)
    return [problem.holding_out(held) for held in masks]


def _fit_candidates(
    config: BoostingConfig, folds: Sequence[Problem], binned: BinnedRows, n_jobs: int | None
) -> dict[str, list[Candidate]]:
    """Fit each part on each fold, side by side, starting with the slow sequential ones."""
    jobs = [(name, i) for name in reversed(_PARTS) for i in range(len(folds))]
    cells = len(folds[0].train) * folds[0].features.count
    at_once, threads = divide_threads(config.threads, len(jobs), cells)

    def fit(job: tuple[str, int]) -> Candidate:
        name, i = job
        random_state = config.params["seed"] + i
        params = config.params | {"seed": seed_from(random_state), "num_threads": threads}
        own = replace(config, params=params, progress=False)
        fitted, shown = _fit_part(name, own, folds[i], binned, may_start_linear=bool(i % 2))
        shown |= {"levels": folds[i].levels.values.tolist(), "random_state": random_state}
        return _as_candidate(fitted, folds[i], shown | {"n_jobs": n_jobs}, threads)

    rows = "all rows" if len(folds) == 1 else f"{len(folds)} folds"
    title = f"Fitting both parts on {rows}" if config.progress else None
    with bar_of_trainings(title, len(jobs), "model") as bar:
        done = dict(zip(jobs, side_by_side(fit, jobs, at_once, bar.update), strict=True))
    return {name: [done[name, i] for i in range(len(folds))] for name in _PARTS}


def _fit_part(
    name: str, config: BoostingConfig, fold: Problem, binned: BinnedRows, may_start_linear: bool
) -> tuple[Fitted, Params]:
    """Fit one part. Also return the keywords that its estimator would need, beyond ``params_``."""
    keywords = FitKeywords(binned=binned)
    shown = {key: value for key, value in config.params.items() if key in ("metric", "verbosity")}
    if config.validation == "last":
        shown["validation"] = "last"
    # The smooth and the detailed part would overfit if nothing stopped them.
    stops = config.params.get("early_stopping_round") != 0
    if name == "sequential":
        config = replace(config, thresholds_by=None)
        kind: Kind = "detailed part" if stops else "sequential"
        return fit_sequential(config, fold, keywords, kind), shown
    if config.thresholds_by is not None:
        shown["thresholds_by"] = config.thresholds_by
    if not stops:
        return fit_one_score(replace(config, link="probit"), fold, keywords), shown
    is_linear = may_start_linear and fold.features.count <= WIDEST_SPARSE
    config = replace(config, init="linear" if is_linear else None)
    shown |= {"link": config.link, "init": config.init}
    return fit_one_score(config, fold, keywords, "smooth part"), shown


def _as_candidate(fitted: Fitted, fold: Problem, shown: Params, threads: int) -> Candidate:
    """Give a part its kappa rule, and predict the rows that its fold held out."""
    model, frequencies = fitted.model, fold.train.target.frequencies()
    proba = [rows.batch(model, threads).proba() for rows in fold.held_out]
    if proba:
        kappa = KappaRule.fit(proba[0], fold.held_out[0].target.weight, frequencies.totals)
        model = replace(model, kappa=kappa)
    else:
        model = with_kappa_rule(model, fold.train, frequencies, threads)
    return Candidate(Member(model, params_to_json(fitted.attributes["params_"] | shown)), proba)
