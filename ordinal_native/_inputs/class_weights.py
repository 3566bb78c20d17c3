"""Weights by level."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from .._common.array_types import Array, Floats, Ranks
from .levels import Levels
from .rows import LevelTotals

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None


def level_weights(class_weight: ClassWeight, levels: Levels, census: LevelTotals) -> Floats | None:
    """The factor on each rank's rows."""
    if class_weight is None:
        return None
    factors = np.ones(len(levels))
    if isinstance(class_weight, Mapping):
        for label, factor in class_weight.items():
            if not (isinstance(factor, numbers.Real) and 0 <= float(factor) < np.inf):
                raise ValueError(
                    f"class_weight gives {label!r} {factor!r}: use a finite number >= 0."
                )
            factors[levels.ranks([label], "A key of class_weight")] = float(factor)
    elif class_weight == "balanced":
        present = census.totals > 0
        factors[present] = census.totals[present].mean() / census.totals[present]
    else:
        raise ValueError(f"class_weight={class_weight!r} is unknown: use 'balanced' or a dict.")
    LevelTotals(census.totals * factors, census.rows).check(levels)
    return factors


def with_level_weights(
    weight: Array | None, rank: Ranks, factors: Floats | None, top: Ranks | None = None
) -> Array | None:
    """Row weights times the factors of `level_weights`."""
    if factors is None:
        return weight
    if top is not None:
        raise TypeError("class_weight needs exact labels, but y is Ranges: use sample_weight.")
    return factors[rank] if weight is None else factors[rank] * weight
