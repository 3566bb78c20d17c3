from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .tree_kernels import Predictor

class Explainer:
    bases: Floats
    def __init__(self, predictor: Predictor, covers: ArrayLike) -> None: ...
    def explain(
        self,
        data: Array | list[Array],
        spans: Array,
        weights: Floats,
        out: Floats,
        simd: int,
        threads: int,
    ) -> None: ...
