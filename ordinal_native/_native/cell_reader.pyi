from collections.abc import Callable
from typing import Any

from .._common.array_types import Floats

def read_cells(
    rows: list[Any],
    keys: tuple[object, ...],
    codes: tuple[dict[object, int] | None, ...],
    read_other: Callable[[int, object], float],
) -> Floats: ...
