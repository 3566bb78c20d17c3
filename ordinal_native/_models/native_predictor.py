"""The native tree predictor. `byte_columns.py` says how it sees LightGBM's splits."""

import numpy as np

from .._common.array_types import Array, Floats
from .._lightgbm.tree_arrays import TreeArrays
from .._native import runtime
from .byte_columns import compiled


class NativePredictor:
    """A predictor that sums ranges of trees, with results bit-identical to LightGBM's."""

    def __init__(self, trees: TreeArrays, features: int) -> None:
        self._predictor = compiled(trees, features)

    def sums(self, data: Array | list[Array], spans: Array, threads: int | None) -> Floats:
        """Return each row's sum over each range of trees, shape (len(spans), n).

        `data` is a matrix or a list of its columns, and `spans` holds int32 ranges of trees.
        """
        out = np.empty((len(spans), len(data[0] if isinstance(data, list) else data)))
        self._predictor.predict(
            data, spans, out, runtime.simd_index(), runtime.thread_count(threads)
        )
        return out
