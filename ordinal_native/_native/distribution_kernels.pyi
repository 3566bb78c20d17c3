from collections.abc import Mapping, Sequence
from typing import Any

from .._common.array_types import Floats

class Summariser:
    probability_slack: float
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
    def means(self, scores: Floats, bounds: Floats, simd: int, threads: int) -> Floats: ...
    def quantiles(
        self, scores: Floats, probabilities: Floats, simd: int, threads: int
    ) -> Floats: ...
    def cdf(
        self, scores: Floats, values: Floats, inclusive: bool, simd: int, threads: int
    ) -> Floats: ...
