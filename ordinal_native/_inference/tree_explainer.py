"""Exact SHAP values of trees, from the native kernel. src/shap/shap.cpp derives the method."""

import numpy as np

from .._common.array_types import Array, Floats
from .._lightgbm.model_text import TreeArrays
from .._native import runtime
from .._native.shap_kernels import Explainer
from .._tables.tables import Encoded, select_columns, to_floats
from .byte_columns import compiled


class TreeExplainer:
    """Explains ranges of trees. It sees only the features that they use, so X may be very wide."""

    def __init__(self, trees: TreeArrays, covers: Array) -> None:
        """Take the trees, and the number of training rows in each of their leaves."""
        self.features, position = np.unique(trees.feature, return_inverse=True)
        predictor = compiled(trees._replace(feature=position), len(self.features))
        self._explainer = Explainer(predictor, covers)

    def bases(self, spans: Array) -> Floats:
        """Return the mean output of each span of trees over the training rows."""
        return np.array([self._explainer.bases[first:stop].sum() for first, stop in spans.tolist()])

    def values(self, data: Encoded, spans: Array, weights: Floats, threads: int | None) -> Floats:
        """Add up the spans' SHAP values, each times a row's weight for it, which is (spans, n).

        The result has a row for each of `data`, and a column for each of `features`.
        """
        out = np.zeros((data.shape[0], len(self.features)))
        self._explainer.explain(
            to_floats(select_columns(data, self.features)),
            spans,
            np.ascontiguousarray(weights),
            out,
            runtime.simd_index(),
            runtime.thread_count(threads),
        )
        return out
