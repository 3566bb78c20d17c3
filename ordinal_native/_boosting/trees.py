"""LightGBM's trees, held as their text."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import lightgbm as lgb
import numpy as np

from .._core.runtime import thread_count
from .._inputs.arrays import Floats
from .._inputs.tables import Matrix, dense
from . import compat


class Trees:
    """The trees of one score. A Booster is made only if something needs one."""

    def __init__(self, text: str, categories: Sequence[object]) -> None:
        self.text = text  # without the categories
        self._categories = categories

    @property
    def stock_text(self) -> str:
        """As LightGBM would write it."""
        return compat.with_categories(self.text, self._categories)

    @cached_property
    def booster(self) -> lgb.Booster:
        """LightGBM's own object."""
        return compat.booster_from(self.stock_text)

    def score(self, matrix: Matrix, start: int, stop: int, threads: int | None) -> Floats:
        """The sum of a range of trees."""
        values = self.booster.predict(
            matrix, start, stop - start, raw_score=True, num_threads=thread_count(threads)
        )
        return np.asarray(values)

    def contributions(self, matrix: Matrix, threads: int | None) -> Floats:
        """SHAP values, with the base last."""
        if compat.has_linear_leaves(self.text):
            raise ValueError("LightGBM has no SHAP values for linear_tree=True: train without it.")
        if matrix.shape[0] == 0:
            return np.empty((0, matrix.shape[1] + 1))
        values = self.booster.predict(matrix, pred_contrib=True, num_threads=thread_count(threads))
        return np.asarray(dense(cast(Matrix, values)), np.float64)
