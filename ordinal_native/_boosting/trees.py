"""LightGBM's trees, held as their text, and the way to their sums."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import cast

import lightgbm as lgb
import numpy as np

from .._core.forest import NOTHING, Forest, TreeArrays
from .._core.runtime import thread_count
from .._inputs.arrays import Array, Floats
from .._inputs.tables import WIDEST_SPARSE, Encoded, Matrix, Vectors, to_floats, to_matrix
from . import compat


class Trees:
    """The trees of one score. A Booster is made only if something needs one."""

    def __init__(self, text: str, categories: Sequence[object]) -> None:
        self.text = text  # without the categories
        self._categories = categories
        self._lock = threading.Lock()  # a Booster keeps the range of trees in shared state

    @property
    def stock_text(self) -> str:
        """As LightGBM would write it."""
        return compat.with_categories(self.text, self._categories)

    @property
    def booster(self) -> lgb.Booster:
        """LightGBM's own object."""
        compat.mind_fork()
        return self._booster

    @cached_property
    def _booster(self) -> lgb.Booster:
        return compat.booster_from(self.stock_text)

    def score(self, matrix: Matrix, threads: int | None, trees: range) -> Floats:
        """The sum of some trees, by LightGBM."""
        return np.asarray(self._predict(matrix, threads, trees), np.float64).ravel()

    def leaves(self, matrix: Matrix, threads: int | None, trees: range) -> Array:
        """Shape (n, trees): each row's leaf."""
        leaves = self._predict(matrix, threads, trees, "leaves")
        return np.asarray(leaves, np.int32).reshape(-1, len(trees))

    def contributions(self, matrix: Matrix, threads: int | None, trees: range) -> Matrix:
        """SHAP values, with the base last. They are sparse if the matrix is."""
        if compat.has_linear_leaves(self.text):
            raise ValueError("LightGBM has no SHAP values for linear_tree=True: train without it.")
        return self._predict(matrix.astype(np.float64, copy=False), threads, trees, "contributions")

    def _predict(self, matrix: Matrix, threads: int | None, trees: range, what: str = "") -> Matrix:
        if matrix.shape[0] == 0:
            return np.empty((0, matrix.shape[1] + 1))
        with self._lock:
            values = self.booster.predict(
                matrix,
                trees.start,
                len(trees),
                pred_leaf=what == "leaves",
                pred_contrib=what == "contributions",
                num_threads=thread_count(threads),
            )
        return cast(Matrix, values)


class Ensemble:
    """The trees of several scores, which share one pass over the features."""

    def __init__(self, members: Sequence[Trees], counts: Sequence[int], features: int) -> None:
        self._members, self._features = members, features
        self._starts = np.cumsum([0, *counts], dtype=np.int32)
        self.spans = np.column_stack([self._starts[:-1], self._starts[1:]])  # of each member
        self._forest, self.unready = None, np.zeros(features, bool)
        if members and not any(compat.has_linear_leaves(trees.text) for trees in members):
            arrays = TreeArrays.joined([compat.read_trees(trees.text) for trees in members])
            self._forest = Forest(arrays, features)
            if not compat.ignores_missing(members[0].text):  # the features whose NaN is read as 0
                self.unready[arrays.feature[(arrays.missing == NOTHING) & ~arrays.by_category]] = (
                    True
                )
                self.unready[arrays.feature[arrays.missing != NOTHING]] = False

    def sums(
        self, data: Encoded, spans: Array, threads: int | None, has_nan: Array | None = None
    ) -> Floats:
        """Shape (spans, rows). Each span is a range of one member's trees. See `Forest.sums`."""
        if data.shape[0] == 0 or len(spans) == 0:
            return np.zeros((len(spans), data.shape[0]))
        wide = self._features > WIDEST_SPARSE and not isinstance(data, np.ndarray | Vectors)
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
