"""A regressor's mixture as a flat list of terms, from which the kernels add up each row's CDF."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._common.array_types import Floats
from .mixture import Mixture
from .model import Model
from .score import Score
from .split import Split
from .spread import Spread


class Gate(NamedTuple):
    """The event that a score's noise puts a row between two of that score's thresholds."""

    score: Score
    lower: float
    upper: float


class CdfTerm(NamedTuple):
    """Some neighbouring thresholds of one score.

    Threshold j adds ``weight * F((thresholds[j] - score) / exp(spread))`` to
    ``P(rank <= first + j)``. Behind `gates`, that F only shares out the probability of passing them
    all, one after the other, and the probability of stopping below any of them is added.
    """

    score: Score
    thresholds: Floats
    first: int
    weight: float
    gates: tuple[Gate, ...]
    spread: Score | None = None


def cdf_terms(
    model: Model, first: int = 0, weight: float = 1, gates: tuple[Gate, ...] = ()
) -> Iterator[CdfTerm]:
    """Yield the terms of a model whose levels start at the rank `first`."""
    if isinstance(model, Score):
        yield CdfTerm(model, model.thresholds, first, weight, gates)
    elif isinstance(model, Spread):
        yield CdfTerm(model.score, model.score.thresholds, first, weight, gates, model.spread)
    elif isinstance(model, Mixture) and model.sharpening is None:
        for share, member in model.weighted_members():
            if share:
                yield from cdf_terms(member, first, weight * share, gates)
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
