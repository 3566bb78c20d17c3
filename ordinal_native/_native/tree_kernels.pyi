from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats

class Predictor:
    def __init__(
        self,
        features: int,
        codings: ArrayLike,
        cuts: ArrayLike,
        clamps: ArrayLike,
        tables: ArrayLike,
        splits: ArrayLike,
        leaf_counts: ArrayLike,
        values: ArrayLike,
    ) -> None: ...
    def predict(
        self, data: Array | list[Array], spans: Array, out: Floats, simd: int, threads: int
    ) -> None: ...
    def predict_row(self, row: Array, spans: bytes) -> bytearray: ...
