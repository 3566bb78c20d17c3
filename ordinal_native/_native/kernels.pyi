from .._common.array_types import Array, Floats

INSTRUCTION_SETS: tuple[str, ...]
OPENMP: bool
LARGEST_LOG_SCALE: float
COMPILED_BY: str

def simd_available() -> list[str]: ...
def max_threads() -> int: ...
def evaluate(
    task: str,
    link: int,
    thresholds: Floats,
    ends: Array | None,
    out: tuple[Array, ...],
    score: Floats,
    log_scale: Floats | None,
    in_log_scale: bool,
    label: Array | None,
    weight: Array | None,
    first_level: int,
    search: tuple[Floats, Array] | None,
    floors: tuple[float, float],
    information: tuple[Floats, Array | None] | None,
    with_sums: bool,
    cells_per_unit: int,
    simd: int,
    threads: int,
) -> tuple[Floats, int]: ...
def total(values: Array) -> float: ...
def sharpened(proba: Floats, numbers: Floats) -> Floats: ...

class Formula:
    def __init__(self, given: object, score_count: int) -> None: ...
    def proba(
        self, values: Floats | bytearray, codes: Floats | None, rows: int, simd: int, threads: int
    ) -> Floats | None: ...
