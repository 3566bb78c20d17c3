"""LightGBM's trees, held as their text, and the way to their sums."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import cast

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats
from .._inputs.tables import Matrix
from .._native.runtime import thread_count
from . import model_text, private_api


class Trees:
    """The trees of one score. A Booster is made only if something needs one."""

    def __init__(self, text: str, categories: Sequence[object]) -> None:
        self.text = text  # without the categories
        self._categories = categories
        self._lock = threading.Lock()  # a Booster keeps the range of trees in shared state

    @property
    def stock_text(self) -> str:
        """As LightGBM would write it."""
        return model_text.with_categories(self.text, self._categories)

    @property
    def booster(self) -> lgb.Booster:
        """LightGBM's own object."""
        private_api.mind_fork()
        return self._booster

    @cached_property
    def _booster(self) -> lgb.Booster:
        return private_api.booster_from(self.stock_text)

    def score(self, matrix: Matrix, threads: int | None, trees: range) -> Floats:
        """The sum of some trees, by LightGBM."""
        return np.asarray(self._predict(matrix, threads, trees), np.float64).ravel()

    def leaves(self, matrix: Matrix, threads: int | None, trees: range) -> Array:
        """Shape (n, trees): each row's leaf."""
        leaves = self._predict(matrix, threads, trees, "leaves")
        return np.asarray(leaves, np.int32).reshape(-1, len(trees))

    def contributions(self, matrix: Matrix, threads: int | None, trees: range) -> Matrix:
        """SHAP values, with the base last. They are sparse if the matrix is."""
        if model_text.has_linear_leaves(self.text):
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
