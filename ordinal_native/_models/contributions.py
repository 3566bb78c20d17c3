"""Each feature's share in a prediction. Results have shape (n, features + 1), the base last."""

import numpy as np
from scipy import sparse

from .._common.array_types import Floats
from .._inputs.tables import Matrix, column_of, dense, to_matrix
from .batches import Batch, Batches
from .score import Score

_NO_DISTANCE = 1e-13  # a score this near its base has only rounding to explain


def contributions(batches: Batches, as_sparse: bool = False, trees: range | None = None) -> Matrix:
    """Explain the main score, by a range of its trees; or, without one, the expected rank."""
    main = batches.model.main

    def explain(batch: Batch) -> Matrix:
        if main is None:
            return _shares_in_expected_rank(batch)
        return _shap_values(main, to_matrix(batch.data), batch.threads, trees)

    if as_sparse:
        pieces = [sparse.csr_matrix(explain(batch)) for batch in batches]
        return sparse.csr_matrix(sparse.vstack(pieces))
    return batches.collect(lambda batch: dense(explain(batch)))


def _shap_values(
    score: Score, matrix: Matrix, threads: int | None, trees: range | None = None
) -> Matrix:
    """Return a score's SHAP values: sparse if the matrix is, unless there is a linear start."""
    if trees is None:
        trees = range(score.tree_count)
    values = score.trees.contributions(matrix, threads, trees)
    if score.linear is not None and trees.start == 0:  # the start comes before the first tree
        values = dense(values)
        values[:, :-1] += score.linear.contributions(matrix)
    return values


def _shares_in_expected_rank(batch: Batch) -> Matrix:
    """Add up each score's SHAP values, times the slope of the expected rank in that score."""
    matrix, scores, threads = to_matrix(batch.data), batch.model.scores, batch.threads
    rows, base_column = matrix.shape
    if rows == 0:
        return np.empty((0, base_column + 1))
    bases = [column_of(_shap_values(score, matrix[:1], threads), base_column) for score in scores]
    at_bases = np.reshape(bases, (-1, 1)).repeat(rows, axis=1)
    base, slopes = _secant_slopes(batch, at_bases)

    # The scores' own bases are scaled with their other values, so the sum starts without them.
    correction = base - (slopes * at_bases).sum(axis=0)
    one_entry_each = correction, np.full(rows, base_column), np.arange(rows + 1)
    total = sparse.csr_matrix(one_entry_each, (rows, base_column + 1))
    for slope, score in zip(slopes, scores, strict=True):
        if slope.any():
            values = sparse.csr_matrix(_shap_values(score, matrix, threads))
            total = total + sparse.diags(slope) @ values
    return total


def _secant_slopes(batch: Batch, at_bases: Floats) -> tuple[Floats, Floats]:
    """Return the expected rank with all scores at their bases, and its slope in each score.

    The scores move from their bases to the row's values one at a time, so that the changes add up
    exactly. Each change is averaged over that order and its reverse.
    """
    ranks = np.arange(len(batch.model.levels))

    def expected_rank_at(scores: Floats) -> Floats:
        return batch.with_scores(scores).proba() @ ranks

    scores, base = batch.scores(), expected_rank_at(at_bases)
    changes, forward = np.zeros_like(scores), range(len(scores))
    for order in (forward, forward[::-1]):
        moved, before = at_bases.copy(), base
        for i in order:
            moved[i] = scores[i]
            after = expected_rank_at(moved)
            changes[i] += (after - before) / 2
            before = after
    distance = scores - at_bases
    has_moved = np.abs(distance) > _NO_DISTANCE
    return base, np.divide(changes, distance, out=np.zeros_like(changes), where=has_moved)
