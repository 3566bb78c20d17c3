"""The trees of one score, held as LightGBM's text, and what LightGBM computes from them."""

import threading
from functools import cached_property
from typing import Any

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats
from .._native.runtime import thread_count
from .._tables.features import Features
from .._tables.tables import Matrix
from . import model_text, private_api
from .threads import lightgbm_threads

# Python sees Ctrl-C only between LightGBM's calls, so each gets work for about a tenth of a second.
# For one thread that is so many rows times trees.
_WALKS_PER_CALL = 1_000_000


def infinite_score_error() -> ValueError:
    """Build the error for linear leaves whose scores are not finite."""
    return ValueError(
        "X holds inf or a huge value, which the slopes of linear_tree=True turn into an infinite "
        "score: replace it with NaN, or remove linear_tree."
    )


class Trees:
    """A model's text, and a plain ``lightgbm.Booster`` that is built from it on first use."""

    def __init__(self, text: str, features: Features) -> None:
        self.text = text  # without the categories
        self._features = features
        self._lock = threading.Lock()  # `predict` stores its range of trees on the Booster

    @property
    def stock_text(self) -> str:
        """The text with its line of categories, for the columns that the trees use."""
        features = self._features.keeping_categories_of(model_text.split_features(self.text))
        return model_text.with_categories(self.text, features.categories)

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
        leaves = self._predict(matrix, threads, trees, pred_leaf=True)
        return np.asarray(leaves, np.int32).reshape(-1, len(trees))

    def _predict(
        self, matrix: Matrix, threads: int | None, trees: range, pred_leaf: bool = False
    ) -> Array:
        if matrix.shape[0] == 0:
            return np.empty(0)
        step = thread_count(threads) * max(_WALKS_PER_CALL // len(trees), 1)
        pieces: list[Any] = []
        for start in range(0, matrix.shape[0], step):
            with self._lock, lightgbm_threads(threads) as num_threads:
                values = self.booster.predict(
                    matrix[start : start + step],
                    trees.start,
                    len(trees),
                    pred_leaf=pred_leaf,
                    num_threads=num_threads,
                )
            pieces.append(values)
        return np.concatenate(pieces)
