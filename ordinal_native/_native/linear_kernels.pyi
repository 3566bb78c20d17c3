from .._common.array_types import Array, Floats

def linear_sums(
    data: Array | list[Array],
    terms: Floats,
    first_code: Array,
    codes: Floats,
    effects: Floats,
    out: Floats,
    threads: int,
) -> None: ...
