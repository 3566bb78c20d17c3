"""x"""

from collections.abc import Sequence

import numpy as np

from .._common.array_types import Array, Floats
from .._inputs.tables import WIDEST_SPARSE, Encoded, NumericColumns, to_floats, to_matrix
from .._lightgbm import model_text
from .._lightgbm.tree_arrays import NOTHING, TreeArrays
from .._lightgbm.trees import Trees
from .native_predictor import NativePredictor


class TreeSums:
    """The trees of several scores, which share one pass over the features."""

    def __init__(self, members: Sequence[Trees], counts: Sequence[int], features: int) -> None:
        self._members, self._features = members, features
        self._starts = np.cumsum([0, *counts], dtype=np.int32)
        self.spans = np.column_stack([self._starts[:-1], self._starts[1:]])  # of each member
        self._forest, self.unready = None, np.zeros(features, bool)
        if members and not any(model_text.has_linear_leaves(trees.text) for trees in members):
            arrays = TreeArrays.joined([model_text.read_trees(trees.text) for trees in members])
            self._forest = NativePredictor(arrays, features)
            if not model_text.ignores_missing(
                members[0].text
            ):  # the features whose NaN is read as 0
                self.unready[arrays.feature[(arrays.missing == NOTHING) & ~arrays.by_category]] = (
                    True
                )
                self.unready[arrays.feature[arrays.missing != NOTHING]] = False

    def sums(
        self, data: Encoded, spans: Array, threads: int | None, has_nan: Array | None = None
    ) -> Floats:
        """Shape (spans, rows). Each span is a range of one member's trees. See `NativePredictor.sums`."""
        if data.shape[0] == 0 or len(spans) == 0:
            return np.zeros((len(spans), data.shape[0]))
        wide = self._features > WIDEST_SPARSE and not isinstance(data, np.ndarray | NumericColumns)
        if self._forest is not None and not wide:
            return self._forest.sums(to_floats(data), spans, threads, has_nan)
        matrix, owners = to_matrix(data), self._starts.searchsorted(spans[:, 0], "right") - 1
        ranges = (spans - self._starts[owners, None]).tolist()
        return np.array(
            [
                self._members[i].score(matrix, threads, range(start, stop))
                for i, (start, stop) in zip(owners, ranges, strict=True)
            ]
        )
