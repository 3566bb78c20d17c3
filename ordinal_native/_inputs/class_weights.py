"""``class_weight``: a factor on the weight of each level's rows."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from .._common.array_types import Array, Floats
from .._common.options import check_pairs, those_given
from .levels import Levels
from .target import Frequencies, Target

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None


def level_weights(
    class_weight: ClassWeight, levels: Levels, frequencies: Frequencies
) -> Floats | None:
    """Return the factor on each level's rows, or None if there is no `class_weight`."""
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
        present = frequencies.totals > 0
        factors[present] = frequencies.totals[present].mean() / frequencies.totals[present]
    else:
        raise ValueError(f"class_weight={class_weight!r} is unknown: use 'balanced' or a dict.")
    Frequencies(frequencies.totals * factors, frequencies.rows).check(levels)
    return factors


def with_level_weights(target: Target, factors: Floats | None) -> Array | None:
    """Return each row's weight times the factor that `level_weights` gives its level."""
    if factors is None:
        return target.weight
    check_pairs(those_given(class_weight=True, Ranges=target.has_ranges))
    by_row = factors[target.lowest]
    return by_row if target.weight is None else by_row * target.weight
