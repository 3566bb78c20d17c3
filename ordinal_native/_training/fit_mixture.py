"""Weigh fitted models against one another, by their probabilities for held-out rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .._inputs.problem import Problem
from .._inputs.target import Target
from .._models.mixture import Member, Mixture
from .._models.sharpening import Sharpening
from .._probabilities.kappa import KappaRule
from .._probabilities.rank_metrics import cumulative_errors
from .baseline_check import BaselineCheck

_SHARPENED_CELLS = 100_000  # enough to settle one slope
_LEAST_PROBABILITY = 1e-300


class Candidate(NamedTuple):
    """A model that was fitted on one fold, and its probabilities for the rows held out there."""

    member: Member
    held_out_proba: list[Floats]  # for each of the fold's held-out sets


def fit_mixture(
    folds: Sequence[Problem], candidates: Mapping[str, Sequence[Candidate]]
) -> tuple[Mixture, Floats, BaselineCheck]:
    """Mix two named parts, each with a candidate from every fold.

    Return the mixture of least ranked probability score, its probabilities for the held-out rows
    of all folds, and how those compare with the label frequencies.
    """
    levels, features = folds[0].levels, folds[0].features
    targets = [rows.target for fold in folds for rows in fold.held_out]
    rank = np.concatenate([target.lowest for target in targets])
    weight = np.concatenate([target.weight_or_ones for target in targets])
    first, second = (
        np.vstack([proba for candidate in part for proba in candidate.held_out_proba])
        for part in candidates.values()
    )
    share = _best_share(cumulative_errors(rank, first), cumulative_errors(rank, second), weight)
    proba = share * first + (1 - share) * second
    sample = slice(None, None, proba.size // _SHARPENED_CELLS + 1)
    sharpening = Sharpening.fit(proba[sample], rank[sample], weight[sample])
    proba = sharpening.apply(proba)

    held_out, frequencies = (
        Target.exact(len(levels), rank, weight),
        folds[0].train.target.frequencies(),
    )
    losses = -np.log(held_out.probability(proba) + _LEAST_PROBABILITY)
    parts = {name: [candidate.member for candidate in part] for name, part in candidates.items()}
    weights = dict(zip(parts, (share, 1 - share), strict=True))
    kappa = KappaRule.fit(proba, weight, frequencies.totals)
    mixture = Mixture(levels, features, parts, weights, sharpening, kappa=kappa)
    return mixture, proba, BaselineCheck.of(losses, held_out, frequencies)


def _best_share(first: Floats, second: Floats, weight: Array) -> float:
    """Return the first model's best share, given both models' errors.

    The mixture's squared error is a parabola in that share, so two sums find its minimum.
    """
    weighted_difference = (second - first) * weight[:, None]
    curvature = np.sum(weighted_difference * (second - first))
    if not curvature:
        return 0.5
    return float(np.clip(np.sum(weighted_difference * second) / curvature, 0, 1))
