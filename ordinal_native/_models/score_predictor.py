"""Compute all scores of a model from encoded rows: natively where possible, else by LightGBM."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats
from .._inputs.tables import WIDEST_SPARSE, Encoded, to_floats, to_matrix
from .._lightgbm import model_text
from .._lightgbm.trees import infinite_score_error
from .native_predictor import NativePredictor
from .tree_explainer import TreeExplainer

if TYPE_CHECKING:
    from .score import Score


class ScorePredictor:
    """The trees and linear starts of several scores, which share one pass over the features.

    The trees of all scores are numbered in one sequence. A span is a row of two int32 values: a
    first tree in that sequence, and the tree after the last. It stays within one score.
    """

    def __init__(self, scores: Sequence["Score"], feature_count: int) -> None:
        self._trees = [score.trees for score in scores]
        self.linear_starts = [
            (i, one.linear) for i, one in enumerate(scores) if one.linear is not None
        ]
        self._is_wide = feature_count > WIDEST_SPARSE
        self._first_trees = np.cumsum([0, *(score.tree_count for score in scores)], dtype=np.int32)
        self.whole_spans = np.column_stack([self._first_trees[:-1], self._first_trees[1:]])
        self._native = None
        texts = [trees.text for trees in self._trees]
        if texts and not any(map(model_text.has_linear_leaves, texts)):
            self._native = NativePredictor(model_text.read_trees(*texts), feature_count)

    @cached_property
    def explainer(self) -> TreeExplainer:
        """What gives the SHAP values of these trees."""
        texts = [trees.text for trees in self._trees]
        if any(map(model_text.has_linear_leaves, texts)):
            raise ValueError("There are no SHAP values for linear_tree=True: train without it.")
        return TreeExplainer(model_text.read_trees(*texts), model_text.read_covers(*texts))

    def scores(self, data: Encoded, threads: int | None, tree_count: int | None) -> Floats:
        """Return each score of each row, shape (scores, n).

        A single score can be cut to its first `tree_count` trees.
        """
        spans = self.whole_spans if tree_count is None else np.array([[0, tree_count]], np.int32)
        values = self.tree_sums(data, spans, threads)
        for i, linear in self.linear_starts:
            linear.add_to(values[i], data, threads)
        return values

    def tree_sums(self, data: Encoded, spans: Array, threads: int | None) -> Floats:
        """Return each row's sum over each span of trees, shape (spans, n)."""
        if data.shape[0] == 0 or len(spans) == 0:
            return np.zeros((len(spans), data.shape[0]))
        is_wide_and_sparse = self._is_wide and sparse.issparse(data)
        if self._native is not None and not is_wide_and_sparse:
            return self._native.sums(to_floats(data), spans, threads)
        matrix, sums = to_matrix(data), []
        for start, stop in spans.tolist():
            owner = int(self._first_trees.searchsorted(start, "right")) - 1
            first = int(self._first_trees[owner])
            trees = range(start - first, stop - first)
            sums.append(self._trees[owner].score(matrix, threads, trees))
        if self._native is None and not np.isfinite(sums).all():
            raise infinite_score_error()
        return np.array(sums)
