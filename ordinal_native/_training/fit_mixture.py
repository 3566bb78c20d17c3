"""Weigh fitted models against one another, by their probabilities for held-out rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .._common.array_types import Array, Floats
from .._models.combined import LOGIT_EDGE, Member, Mixture, Sharpening
from .._native.kernels import sharpened
from .._outcomes.target import Target
from .._probabilities.decisions import KappaRule
from .._probabilities.measures import cumulative_errors
from .evaluation import BaselineCheck
from .problem import Problem

_SHARPENED_CELLS = 100_000  # enough to settle one slope
_LEAST_PROBABILITY = 1e-300
_SLOPE_BOUNDS = 0.7, 1.6
_PENALTY = 1.0  # on the slope's distance from 1: about as strong as 30 rows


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
    fraction = _best_fraction(
        cumulative_errors(rank, first), cumulative_errors(rank, second), weight
    )
    proba = fraction * first + (1 - fraction) * second
    sample = slice(None, None, proba.size // _SHARPENED_CELLS + 1)
    sharpening = fit_sharpening(proba[sample], rank[sample], weight[sample])
    proba = sharpened(proba, sharpening.numbers)

    held_out = Target.exact(len(levels), rank, weight)
    frequencies = folds[0].train.target.frequencies()
    losses = -np.log(held_out.probability(proba) + _LEAST_PROBABILITY)
    parts = {name: [candidate.member for candidate in part] for name, part in candidates.items()}
    weights = dict(zip(parts, (fraction, 1 - fraction), strict=True))
    kappa = KappaRule.fit(proba, weight, frequencies.totals)
    mixture = Mixture(levels, features, parts, weights, sharpening, kappa=kappa)
    return mixture, proba, BaselineCheck.of(losses, held_out, frequencies)


def fit_sharpening(proba: Floats, rank: Array, weight: Array | None) -> Sharpening:
    """Stretch held-out rows' logits about their mean, to the least ranked probability score."""
    mean = np.average(proba, axis=0, weights=weight)
    centre = special.logit(mean[:-1].cumsum().clip(LOGIT_EDGE, 1 - LOGIT_EDGE))

    def with_slope(slope: float) -> Sharpening:
        return Sharpening(float(slope), (1 - slope) * centre)

    def loss(slope: float) -> float:
        errors = cumulative_errors(rank, sharpened(proba, with_slope(slope).numbers))
        mean_square = np.average(np.mean(errors**2, axis=1), weights=weight)
        return float(len(rank) * mean_square + _PENALTY * (slope - 1) ** 2)

    best = optimize.minimize_scalar(loss, bounds=_SLOPE_BOUNDS, options={"xatol": 0.005})
    return with_slope(best.x)


def _best_fraction(first: Floats, second: Floats, weight: Array) -> float:
    """Return the first model's best fraction, given both models' errors.

    The mixture's squared error is a parabola in that fraction, so two sums find its minimum.
    """
    weighted_difference = (second - first) * weight[:, None]
    curvature = np.sum(weighted_difference * (second - first))
    if not curvature:
        return 0.5
    return float(np.clip(np.sum(weighted_difference * second) / curvature, 0, 1))
