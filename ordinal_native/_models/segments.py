"""A regressor's model as a flat list, from which the kernels add up each row's CDF."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._common.array_types import Floats

if TYPE_CHECKING:
    from .score import Score


class Segment(NamedTuple):
    """Some neighbouring thresholds of one score.

    Threshold j adds ``weight * F((thresholds[j] - score) / exp(spread))`` to
    ``P(rank <= first + j)``. With a gate, that F only shares out the gate's probability of lying
    between its two bounds, and the gate's probability below them is added.
    """

    score: "Score"
    thresholds: Floats
    first: int = 0
    weight: float = 1.0
    spread: "Score | None" = None
    gate: "Score | None" = None
    gate_bounds: tuple[float, float] = (-np.inf, np.inf)
