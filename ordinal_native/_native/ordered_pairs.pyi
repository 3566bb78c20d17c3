from .._common.array_types import Array, Floats

def pair_weights(
    lower: Array, upper: Array, rank: Array, weight: Floats
) -> tuple[float, float, float]: ...
