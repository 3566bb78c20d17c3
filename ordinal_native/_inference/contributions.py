"""Each feature's contribution to a prediction, with shape (n, features + 1) and the base last."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats
from .._models.combined import Chain
from .._models.model import Model, Score
from .._models.numeric import NumericModel
from .._tables.tables import Matrix, Sparse, to_matrix
from .batches import Batch, Batches
from .predictor import Predictor

Output: TypeAlias = Callable[[Batch], Floats]  # one number for each row

_NO_DISTANCE = 1e-13  # a score this near its base has only rounding to explain
_MOST_TURNS = 48  # a blend of 12 levels has so many scores
_CELLS_AT_ONCE = 1 << 16  # small batches share one evaluation, and its fixed cost, up to this size


def contributions(
    batches: Batches,
    as_sparse: bool = False,
    output: Output | None = None,
    trees: range | None = None,
) -> Matrix:
    """Explain an output; or with None the main score.

    The main score can be cut to a range of its `trees`.
    """
    mean_shap = None if output is None else batches.model.mean_shap
    if output is None:
        batches = batches.of_main_score()
    explainer = _Contributions(batches.predictor, trees, mean_shap)
    batches = replace(batches, extra_numbers_per_row=explainer.numbers_per_row)

    def explain(batch: Batch) -> Floats:
        return (
            explainer.in_main_score(batch) if output is None else explainer.in_output(batch, output)
        )

    if as_sparse:
        pieces = [explainer.as_sparse(explain(batch)) for batch in batches]
        return sparse.csr_matrix(sparse.vstack(pieces))
    return batches.collect(lambda batch: explainer.as_dense(explain(batch)))


def mean_shap_values(batch: Batch) -> Sparse:
    """Return each score's mean SHAP values over some rows, shape (scores, features)."""
    return _Contributions(batch.predictor).means_by_score(batch)


class _Contributions:
    """Computes a narrow table of contributions: one column per used feature, and the base."""

    def __init__(
        self, predictor: Predictor, trees: range | None = None, mean_shap: "Sparse | None" = None
    ) -> None:
        """Only the given `trees` are explained, and `mean_shap` is subtracted from the result."""
        self._model = model = predictor.model
        self._explainer = predictor.explainer
        self._spans = predictor.whole_spans
        if trees is not None:
            self._spans = np.array([[trees.start, trees.stop]], np.int32)
        self._linear = predictor.linear_starts
        if trees is not None and trees.start > 0:  # a linear start comes before the first tree
            self._linear = []
        direct = [] if model.direct_column is None else [model.direct_column]
        count = model.features.count
        features = np.arange(count) if self._linear else self._explainer.features
        self._columns = np.union1d(features, [*direct, count])
        self.numbers_per_row = 3 * len(self._columns) + 6 * len(model.scores)
        self._means = None if mean_shap is None else mean_shap[:, self._columns[:-1]].toarray()

    def means_by_score(self, batch: Batch) -> Sparse:
        """Return each score's mean SHAP values over the rows, shape (scores, features)."""
        means = np.zeros((len(self._spans), len(self._columns)))
        ones, places = np.ones((1, len(batch))), self._place(self._explainer.features)
        for mean, span in zip(means, self._spans, strict=True):
            values = self._explainer.values(batch.data, span[None], ones, batch.threads)
            mean[places] = values.mean(axis=0)
        for i, linear in self._linear:
            means[i, :-1] += linear.contributions(to_matrix(batch.data)).mean(axis=0)
        return self.as_sparse(means)[:, :-1]

    def in_main_score(self, batch: Batch) -> Floats:
        """Return the SHAP values of a model that is one score."""
        return self._weighted_values(batch, np.ones((1, len(batch))), self._bases(batch)[0])

    def in_output(self, batch: Batch, output: Output) -> Floats:
        """Add up each score's SHAP values, times the slope of the output in that score."""
        at_bases = self._bases(batch)
        base, slopes = secant_slopes(batch, output, at_bases)
        direct = self._model.direct_column
        if direct is None:
            return self._weighted_values(batch, slopes, base)
        # The direct column gets what the scores leave. A size acts before them, so that the other
        # contributions are on the row's own scale. For a group's thresholds, both orders are
        # averaged.
        if isinstance(self._model, NumericModel) and (sizes := self._model.bins.relative_to):
            base = output(batch.with_column(direct, sizes.typical).with_scores(at_bases))
        else:
            shared = batch.with_column(direct, np.nan).with_scores(batch.scores())
            base, plain_slopes = secant_slopes(shared, output, at_bases)
            slopes = (slopes + plain_slopes) / 2
        table = self._weighted_values(batch, slopes, base)
        table[:, self._place(direct)] += output(batch) - table.sum(axis=1)
        return table

    def _bases(self, batch: Batch) -> Floats:
        """Return each score's mean over the training rows, plus any offsets, shape (scores, n)."""
        bases = self._explainer.bases(self._spans)[:, None].repeat(len(batch), axis=1)
        if batch.offset is not None:
            bases[0] += batch.offset
        if self._means is not None:
            bases += self._means.sum(axis=1, keepdims=True)
        return bases

    def _weighted_values(self, batch: Batch, weights: Floats, base: Floats) -> Floats:
        """Return the table of the scores' SHAP values, times `weights` of shape (scores, n)."""
        table = np.zeros((len(batch), len(self._columns)))
        of_trees = self._explainer.values(batch.data, self._spans, weights, batch.threads)
        table[:, self._place(self._explainer.features)] = of_trees
        for i, linear in self._linear:
            table[:, :-1] += weights[i, :, None] * linear.contributions(to_matrix(batch.data))
        if self._means is not None:
            table[:, :-1] -= np.einsum("sn,sf->nf", weights, self._means)  # BLAS ignores n_jobs
        table[:, -1] = base
        return table

    def _place(self, features: Array | int) -> Array:
        return np.asarray(self._columns.searchsorted(features))

    def as_dense(self, table: Floats) -> Floats:
        """Widen a table to all features."""
        wide = np.zeros((len(table), self._model.features.count + 1))
        wide[:, self._columns] = table
        return wide

    def as_sparse(self, table: Floats) -> Sparse:
        """Widen a table to all features, as a CSR matrix."""
        narrow = sparse.csr_matrix(table)
        entries = narrow.data, self._columns[narrow.indices], narrow.indptr
        return sparse.csr_matrix(entries, (len(table), self._model.features.count + 1))


def secant_slopes(batch: Batch, output: Output, at_bases: Floats) -> tuple[Floats, Floats]:
    """Return the output with all scores at their bases, and its slope in each score.

    The scores move from their bases to the row's values one at a time, so that the changes add up
    exactly. Each change is averaged over that order and its reverse. `at_bases` and the slopes have
    shape (scores, n).
    """
    scores = batch.scores()
    distance = scores - at_bases
    turn = _turns(batch.model, distance > 0)
    count = int(turn.max(initial=-1)) + 1
    # Row i says which turns have been taken after i steps. The reverse order has the same two ends.
    forward = np.tri(count + 1, count, -1, bool)
    outputs = _outputs_at(batch, output, at_bases, turn, np.vstack([forward, ~forward[1:-1]]))
    after_forward = outputs[: count + 1]
    before_reverse = np.vstack([outputs[count], *outputs[count + 1 :], outputs[0]])[: count + 1]
    changes = (np.diff(after_forward, axis=0) - np.diff(before_reverse, axis=0)) / 2
    places, moved = (turn, np.arange(len(batch))), np.zeros_like(changes)
    np.add.at(moved, places, distance)
    has_moved = np.abs(moved) > _NO_DISTANCE
    return outputs[0], np.divide(changes, moved, out=np.zeros_like(moved), where=has_moved)[places]


def _turns(model: Model, is_rising: Array) -> Array:
    """Return the turn in which each score moves, shape (scores, 1) or (scores, n).

    Each turn costs a pass over all scores. So of very many stages, neighbours share a turn and a
    slope: those that rise, and apart from them those that fall, so that none cancel.
    """
    size = math.ceil(len(model.scores) / _MOST_TURNS)
    chains = [part.scores for part in model.nested if isinstance(part, Chain)]
    if size <= 1 or not chains:
        return np.arange(len(model.scores))[:, None]
    leader = {stage: one[i - i % size] for one in chains for i, stage in enumerate(one)}
    numbers: dict[Score, int] = {}
    group = [numbers.setdefault(leader.get(one, one), len(numbers)) for one in model.scores]
    return np.asarray(2 * np.array(group)[:, None] + is_rising)


def _outputs_at(
    batch: Batch, output: Output, at_bases: Floats, turn: Array, taken: Array
) -> Floats:
    """Return the rows' outputs for each row of `taken`, which picks the turns that were taken."""
    rows, scores = len(batch), batch.scores()
    together = max(_CELLS_AT_ONCE // max(rows * batch.model.numbers_per_row, 1), 1)
    outputs = np.empty((len(taken), rows))
    for first in range(0, len(taken), together):
        choices = taken[first : first + together]
        mixed = np.where(choices[:, turn].swapaxes(0, 1), scores[:, None], at_bases[:, None])
        side_by_side = np.ascontiguousarray(mixed).reshape(len(scores), len(choices) * rows)
        copies = batch.repeated(len(choices)).with_scores(side_by_side)
        outputs[first : first + together] = output(copies).reshape(len(choices), rows)
    return outputs
