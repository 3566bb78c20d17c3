"""Models in the forms from which the kernels compute probabilities, and a regressor's CDFs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._common.array_types import Floats
from .._models.combined import Chain, Mixture, ScaledScore, Split
from .._models.model import Model, Score
from .._models.numeric import NumericModel
from .._native.distribution_kernels import Summariser


class Part(NamedTuple):
    """A model or one of its parts. src/loss/formula.pxd says what the fields mean for each kind."""

    kind: str
    levels: int
    numbers: Floats | Sequence[float] = ()
    children: Sequence["Part"] = ()
    span: int = 0
    link: int = 0
    score: int = 0
    log_scale: int = -1


def as_part(model: Model, places: Mapping[Score, int]) -> Part:
    """Describe a model for the kernels, given the place of each of its scores among all."""
    count = len(model.levels)
    match model:
        case Score():
            return score_part(model, places[model])
        case ScaledScore():
            return as_part(model.score, places)._replace(log_scale=places[model.log_scale])
        case Chain():
            stages = [
                as_part(one, places)
                if isinstance(one, Score)
                else Part("constant", 2, [one, 1 - one])
                for one in model.stages
            ]
            return Part("chain", count, children=stages)
        case Split():
            children = [as_part(model.outer, places)]
            for span, inner in model.runs():
                part = Part("kept", len(span)) if inner is None else as_part(inner, places)
                children.append(part._replace(span=len(span)))
            return Part("split", count, children=children)
        case Mixture():
            members = [(weight, one) for weight, one in model.weighted_members() if weight]
            children = [as_part(one, places) for _, one in members]
            mean = Part("mixture", count, [weight for weight, _ in members], children)
            sharpening = model.sharpening
            return (
                mean if sharpening is None else Part("sharpened", count, sharpening.numbers, [mean])
            )
    assert isinstance(model, NumericModel)
    return as_part(model.mixture, places)


def score_part(score: Score, place: int, tree_count: int | None = None) -> Part:
    """Describe a score with the thresholds of all its trees, or of the first ones."""
    shared = score.history[tree_count or -1]
    table = shared[None] if score.groups is None else score.groups.table
    if tree_count and score.groups:  # only the last table is kept, so it moves with the shared ones
        table = table + np.interp(table, table[0], shared - table[0])
    bounds = np.empty((len(table), table.shape[1] + 1, 2))
    bounds[:, 0, 0], bounds[:, 1:, 0] = -np.inf, table
    bounds[:, -1, 1], bounds[:, :-1, 1] = np.inf, table
    return Part("score", bounds.shape[1], bounds, link=score.link.code, score=place)


def summariser_of(model: NumericModel) -> Summariser:
    """Return what turns a regressor's scores into means, quantiles and CDFs."""
    bins, places = model.bins, {score: i for i, score in enumerate(model.scores)}
    step, decimals, *_ = bins.resolution
    terms = [*cdf_terms(model.mixture)]
    return Summariser(bins.low, bins.mean, bins.high, step, decimals, terms, places)


class Gate(NamedTuple):
    """The event that a score's noise puts a row between two of that score's thresholds."""

    score: Score
    lower: float
    upper: float


class CdfTerm(NamedTuple):
    """Some neighbouring thresholds of one score.

    Threshold j adds ``weight * F((thresholds[j] - score) / exp(log_scale))`` to
    ``P(rank <= first + j)``. Behind `gates`, that F only divides the probability of passing them
    all, one after the other, and the probability of stopping below any of them is added.
    """

    score: Score
    thresholds: Floats
    first: int
    weight: float
    gates: tuple[Gate, ...]
    log_scale: Score | None = None


def cdf_terms(
    model: Model, first: int = 0, weight: float = 1, gates: tuple[Gate, ...] = ()
) -> Iterator[CdfTerm]:
    """Yield the terms of a model whose levels start at the rank `first`."""
    if isinstance(model, Score):
        yield CdfTerm(model, model.thresholds, first, weight, gates)
    elif isinstance(model, ScaledScore):
        yield CdfTerm(model.score, model.score.thresholds, first, weight, gates, model.log_scale)
    elif isinstance(model, Mixture) and model.sharpening is None:
        for own, member in model.weighted_members():
            if own:
                yield from cdf_terms(member, first, weight * own, gates)
    elif isinstance(model, Split) and isinstance(outer := model.outer, Score):
        bounds, done = np.r_[-np.inf, outer.thresholds, np.inf], 0
        for span, inner in model.inners.items():
            if span.start > done:
                yield CdfTerm(outer, outer.thresholds[done : span.start], first, weight, gates)
            first += span.start - done
            gate = Gate(outer, bounds[span.start], bounds[span.stop])
            yield from cdf_terms(inner, first, weight, (*gates, gate))
            first, done = first + len(inner.levels) - 1, span.stop - 1
        if len(outer.thresholds) > done:
            yield CdfTerm(outer, outer.thresholds[done:], first, weight, gates)
    else:
        raise ValueError(f"The model is damaged: this {model.kind} cannot be in a regressor.")
