"""The trees of one score, held as LightGBM's text, and what LightGBM computes from them."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import lightgbm as lgb
import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats
from .._inputs.tables import Matrix
from .._native.runtime import thread_count
from . import model_text, private_api
from .threads import lightgbm_threads

# Python sees Ctrl-C only between LightGBM's calls, so each gets work for about a tenth of a second.
# For one thread that is so many rows times trees; SHAP values cost far more for each.
_WALKS_PER_CALL = 1_000_000
_WALKS_PER_EXPLAINED_LEAF = 4


def infinite_score_error() -> ValueError:
    """Build the error for linear leaves whose scores are not finite."""
    return ValueError(
        "X holds inf or a huge value, which the slopes of linear_tree=True turn into an infinite "
        "score: replace it with NaN, or remove linear_tree."
    )


class Trees:
    """A model's text, and a plain ``lightgbm.Booster`` that is built from it on first use."""

    def __init__(self, text: str, categories: Sequence[object]) -> None:
        self.text = text  # without the categories
        self._categories = categories
        self._lock = threading.Lock()  # `predict` stores its range of trees on the Booster

    @property
    def stock_text(self) -> str:
        """The text with its line of categories, as LightGBM would write it."""
        return model_text.with_categories(self.text, self._categories)

    @property
    def booster(self) -> lgb.Booster:
        """The trees as a stock Booster."""
        private_api.limit_threads_after_fork()
        return self._booster

    @cached_property
    def _booster(self) -> lgb.Booster:
        with lightgbm_threads(1):
            return private_api.booster_from(self.stock_text)

    def score(self, matrix: Matrix, threads: int | None, trees: range) -> Floats:
        """Return each row's sum over a range of trees."""
        return np.asarray(self._predict(matrix, threads, trees), np.float64).ravel()

    def leaves(self, matrix: Matrix, threads: int | None, trees: range) -> Array:
        """Return each row's leaf in each of a range of trees, shape (n, trees)."""
        leaves = self._predict(matrix, threads, trees, "leaves")
        return np.asarray(leaves, np.int32).reshape(-1, len(trees))

    def contributions(self, matrix: Matrix, threads: int | None, trees: range) -> Matrix:
        """Return SHAP values, with the base last. They are sparse if the matrix is."""
        if model_text.has_linear_leaves(self.text):
            raise ValueError("LightGBM has no SHAP values for linear_tree=True: train without it.")
        return self._predict(matrix.astype(np.float64, copy=False), threads, trees, "contributions")

    def _predict(self, matrix: Matrix, threads: int | None, trees: range, what: str = "") -> Matrix:
        if matrix.shape[0] == 0:
            return np.empty((0, matrix.shape[1] + 1))
        walks_per_row = len(trees)
        if what == "contributions":
            walks_per_row *= _WALKS_PER_EXPLAINED_LEAF * self.booster.params.get("num_leaves", 31)
        step = thread_count(threads) * max(_WALKS_PER_CALL // walks_per_row, 1)
        pieces: list[Any] = []
        for start in range(0, matrix.shape[0], step):
            with self._lock, lightgbm_threads(threads) as num_threads:
                values = self.booster.predict(
                    matrix[start : start + step],
                    trees.start,
                    len(trees),
                    pred_leaf=what == "leaves",
                    pred_contrib=what == "contributions",
                    num_threads=num_threads,
                )
            pieces.append(values)
        if sparse.issparse(pieces[0]):
            return sparse.csr_matrix(sparse.vstack(pieces))
        return np.concatenate(pieces)
