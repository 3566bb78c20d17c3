"""A model in the kernels' forms, each of which is built at its first use."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats
from .._lightgbm import model_text
from .._lightgbm.model_text import TreeArrays
from .._lightgbm.trees import infinite_score_error
from .._models.model import Model
from .._models.numeric import NumericModel
from .._native import runtime, tree_kernels
from .._native.distribution_kernels import Summariser
from .._native.kernels import Formula
from .._native.shap_kernels import Explainer
from .._tables.tables import WIDEST_SPARSE, Encoded, column_of, select_columns, to_floats, to_matrix
from .._tables.vectors import check_finite
from .byte_columns import compiled
from .formula import as_part, score_part, summariser_of


class TreeExplainer:
    """Gives exact SHAP values of spans of trees. src/shap/shap.cpp derives the method.

    It sees only the features that the trees use, so X may be very wide.
    """

    def __init__(self, trees: TreeArrays, covers: Array) -> None:
        """`covers` has the number of training rows in each leaf."""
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


class Predictor:
    """Computes all scores of a model in one pass over encoded rows, and their probabilities.

    The trees of all scores are numbered in one sequence. A span is a row of two int32 values: a
    first tree in that sequence, and the tree after the last. It stays within one score.
    Threads may share a predictor.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.needs_offset = model, model.needs_offset
        scores = model.scores
        self.places = {score: i for i, score in enumerate(scores)}
        self.linear_starts = [(i, one.linear) for i, one in enumerate(scores) if one.linear]
        self._group_column = next((one.groups.column for one in scores if one.groups), None)
        self._needs_more_than_scores = self.needs_offset or self._group_column is not None
        self._first_trees = np.cumsum([0, *(score.tree_count for score in scores)], dtype=np.int32)
        self.whole_spans = np.column_stack([self._first_trees[:-1], self._first_trees[1:]])
        self._span_bytes = self.whole_spans.tobytes()

    @property
    def _texts(self) -> list[str]:
        return [score.trees.text for score in self.model.scores]

    @cached_property
    def _trees(self) -> tree_kernels.Predictor | None:
        """The kernel that sums the trees bit for bit as LightGBM does; None with linear leaves."""
        if not self._texts or any(map(model_text.has_linear_leaves, self._texts)):
            return None
        return compiled(model_text.read_trees(*self._texts), self.model.features.count)

    @cached_property
    def formula(self) -> Formula:
        """What turns the scores into the model's probabilities."""
        return self.formula_of(self.model)

    def formula_of(self, part: Model) -> Formula:
        """Return the `formula` of one model within this one."""
        return Formula(as_part(part, self.places), len(self.places))

    def formula_after(self, tree_count: int) -> Formula:
        """Return the `formula` of a single score, with the thresholds of its first trees."""
        return Formula(score_part(self.model.scores[0], 0, tree_count), 1)

    @cached_property
    def summariser(self) -> Summariser:
        """What turns a regressor's scores into means, quantiles and CDFs."""
        assert isinstance(self.model, NumericModel)
        return summariser_of(self.model)

    @cached_property
    def explainer(self) -> TreeExplainer:
        """What gives the SHAP values of the trees."""
        texts = self._texts
        if any(map(model_text.has_linear_leaves, texts)):
            raise ValueError("There are no SHAP values for linear_tree=True: train without it.")
        return TreeExplainer(model_text.read_trees(*texts), model_text.read_covers(*texts))

    @cached_property
    def _of_main_alone(self) -> "Predictor":
        assert self.model.main is not None
        return Predictor(self.model.main)

    def of_main_score(self) -> "Predictor":
        """Return the predictor of the main score, without the cost of any others."""
        return self if self.model.main is self.model else self._of_main_alone

    def proba_of_request(self, X: object) -> Floats | None:
        """Return the probabilities of one record, or of one row of floats; else None.

        This makes the same calls of the kernels as a `Batch`, whose own steps would take as long
        again. It leaves any other input, and every error, to that.
        """
        trees, row = self._trees, self.model.features.encode_request(X)
        if row is None or trees is None or self._needs_more_than_scores:
            return None
        scores = trees.predict_row(row, self._span_bytes)
        for i, linear in self.linear_starts:
            linear.add_to(np.frombuffer(scores, np.float64, 1, 8 * i), row, 1)
        return self.formula.proba(scores, None, 1, runtime.simd_index(), 1)

    def tree_sums(self, data: Encoded, spans: Array, threads: int | None) -> Floats:
        """Return each row's sum over each span of trees, shape (spans, n)."""
        trees, (rows, columns) = self._trees, data.shape
        if trees is None or (columns > WIDEST_SPARSE and sparse.issparse(data)):
            return self._sums_by_lightgbm(data, spans, threads)
        out, count = np.empty((len(spans), rows)), runtime.thread_count(threads)
        trees.predict(to_floats(data), spans, out, runtime.simd_index(), count)
        return out

    def _sums_by_lightgbm(self, data: Encoded, spans: Array, threads: int | None) -> Floats:
        matrix, sums = to_matrix(data), np.empty((len(spans), data.shape[0]))
        for row, (start, stop) in zip(sums, spans.tolist(), strict=True):
            owner = int(self._first_trees.searchsorted(start, "right")) - 1
            first = int(self._first_trees[owner])
            trees = range(start - first, stop - first)
            row[:] = self.model.scores[owner].trees.score(matrix, threads, trees)
        if not np.isfinite(sums).all():
            raise infinite_score_error()
        return sums

    def proba(self, formula: Formula, scores: Floats, data: Encoded, threads: int | None) -> Floats:
        """Apply a formula to the scores of some rows, whose `data` has any groups."""
        groups = None
        if self._group_column is not None:
            groups = np.array(column_of(data, self._group_column), np.float64)
        proba = formula.proba(
            scores, groups, scores.shape[1], runtime.simd_index(), runtime.thread_count(threads)
        )
        if proba is None:
            check_finite(np.abs(scores).max(axis=0), "score")
        assert proba is not None
        return proba
