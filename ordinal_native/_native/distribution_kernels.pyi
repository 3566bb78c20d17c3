from collections.abc import Mapping, Sequence
from typing import Any

from .._common.array_types import Floats

class Summariser:
    share_slack: float
    def __init__(
        self,
        low: Floats,
        mean: Floats,
        high: Floats,
        step: float,
        decimals: int | None,
        terms: Sequence[object],
        places: Mapping[Any, int],
    ) -> None: ...
    def curve_table(self) -> Floats: ...
    def curve_sums(self) -> Floats: ...
    def means(self, scores: Floats, bounds: Floats, level: int, threads: int) -> Floats: ...
    def quantiles(self, scores: Floats, shares: Floats, level: int, threads: int) -> Floats: ...
    def cdf(
        self, scores: Floats, values: Floats, inclusive: bool, level: int, threads: int
    ) -> Floats: ...
