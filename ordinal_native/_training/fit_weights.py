"""Learn the weights of the regressor's parts, by their CDFs for the held-out rows."""

from collections.abc import Sequence

import numpy as np

from .._common.array_types import Array, Floats
from .._inputs.rows import Rows
from .._models.batches import Batch
from .._models.mixture import Mixture

_MOST_ROWS, _MOST_CUTS = 30_000, 32  # enough to settle a few weights
# The pull toward equal weights, as so many rows on which the parts' errors are independent.
_PRIOR_ROWS = 3
_LEAST_WEIGHT = 0.05  # a part with less is dropped
_RANGE_PASSES = 10


def fit_weights(
    mixture: Mixture, held_out: Sequence[Rows], threads: int | None
) -> dict[str, float]:
    """Return each part's weight, for the least ranked probability score. Some may be 0.

    For a range, the indicator ``rank <= k`` is replaced by its expectation under the latest
    mixture, as in EM.
    """
    if len(mixture.parts) == 1 or not held_out:
        return mixture.weights
    count = len(mixture.levels)
    cuts = np.unique(np.linspace(1, count - 1, _MOST_CUTS).round().astype(np.intp))
    samples = [rows.sample(_MOST_ROWS // len(held_out) + 1) for rows in held_out]
    below = np.concatenate([_below(mixture, rows, cuts, threads) for rows in samples], axis=1)
    lowest, highest, row_weight = np.concatenate(
        [[one.target.lowest, one.target.highest, one.target.weight_or_ones] for one in samples], 1
    )
    is_certain = highest[:, None] < cuts
    is_unknown = (lowest[:, None] < cuts) & ~is_certain
    weights = np.array(list(mixture.weights.values()))
    for _ in range(_RANGE_PASSES if is_unknown.any() else 1):
        mixed = np.einsum("p,pnk->nk", weights, below)
        start, end = mixed[:, [-2]], mixed[:, [-1]]
        observed = is_certain.astype(np.float64)
        np.divide(
            mixed[:, :-2] - start, end - start, out=observed, where=is_unknown & (end > start)
        )
        errors = (below[:, :, :-2] - observed) * np.sqrt(row_weight)[:, None]
        weights = _least_squares(np.einsum("pnk,qnk->pq", errors, errors), len(row_weight))
    return dict(zip(mixture.parts, weights.tolist(), strict=True))


def _below(mixture: Mixture, rows: Rows, cuts: Array, threads: int | None) -> Floats:
    """Return each part's probability below each cut, and at the start and end of the row's label.

    The shape is (parts, n, cuts + 2).
    """
    pieces = []
    for target, batch in Batch.in_pieces(mixture, rows, threads):
        proba = [batch.proba(part) for _, part in mixture.named_parts()]
        below = np.pad(np.cumsum(proba, axis=2), [(0, 0), (0, 0), (1, 0)])
        ranks = np.column_stack(
            [np.tile(cuts, (len(target), 1)), target.lowest, target.highest + 1]
        )
        pieces.append(np.take_along_axis(below, ranks[None], axis=2))
    return np.concatenate(pieces, axis=1)


def _least_squares(products: Floats, rows: int) -> Floats:
    """Return the weights of least squared error, given the sums of products of the parts' errors.

    They add up to 1. The lightest part is dropped, and the rest weighed again, while it is light.
    """
    parts = len(products)
    products = products / (products.trace() / parts / rows or 1) + _PRIOR_ROWS * np.eye(parts)
    kept, weights = np.arange(parts), np.zeros(parts)
    while True:
        solution = np.linalg.solve(products[np.ix_(kept, kept)], np.ones(len(kept)))
        solution /= solution.sum()
        if solution.min() >= _LEAST_WEIGHT:
            weights[kept] = solution
            return weights
        kept = np.delete(kept, solution.argmin())
