"""Each feature's share in a prediction."""

import numpy as np
from scipy import sparse

from .._common.array_types import Floats
from .._inputs.tables import Encoded, Matrix, column_of, dense, to_matrix
from .models import Model, Score


def contributions(model: Model, data: Encoded, threads: int | None) -> Matrix:
    """Shape (n, features + 1), the base last: of the one score, or else of the expected rank."""
    if isinstance(model, Score):
        return of_score(model, data, threads)
    return _of_expected_rank(model, to_matrix(data), threads)


def of_score(
    model: Score, data: Encoded, threads: int | None, trees: range | None = None
) -> Matrix:
    """SHAP values. They are sparse if the data are, and there is no linear start."""
    matrix = to_matrix(data)
    values = model.trees.contributions(matrix, threads, trees or range(model.tree_count))
    if model.linear is not None and not (trees and trees.start):
        values = dense(values)
        values[:, :-1] += model.linear.contributions(matrix)
    return values


def _of_expected_rank(model: Model, matrix: Matrix, threads: int | None) -> Matrix:
    """Each score's SHAP values, times the slope of the expected rank in that score.

    The slope is a secant: the scores move from their bases to the row's values one at a time, so
    that the changes add up exactly. It is averaged over that order and its reverse.
    """
    rows, count = matrix.shape
    if rows == 0:
        return np.empty((0, count + 1))
    latents, ranks = model.latents(matrix, threads), np.arange(len(model.levels))
    bases = [column_of(of_score(score, matrix[:1], threads), count) for score in model.scores]
    start = np.reshape(bases, (-1, 1)).repeat(rows, axis=1)
    base = model.combine(start, threads) @ ranks
    changes = np.zeros_like(latents)
    for order in (range(len(bases)), reversed(range(len(bases)))):
        moved, before = start.copy(), base
        for i in order:
            moved[i] = latents[i]
            after = model.combine(moved, threads) @ ranks
            changes[i] += (after - before) / 2
            before = after
    distance = latents - start
    slopes: Floats = np.divide(changes, distance, out=0 * changes, where=np.abs(distance) > 1e-13)

    # The scores' own bases are scaled with the rest, and then replaced.
    last = base - (slopes * start).sum(axis=0)
    total = sparse.csr_matrix((last, np.full(rows, count), np.arange(rows + 1)), (rows, count + 1))
    for slope, score in zip(slopes, model.scores, strict=True):
        if slope.any():
            total = total + sparse.diags(slope) @ sparse.csr_matrix(
                of_score(score, matrix, threads)
            )
    return total
