"""Read the weights of a contingency table as counts of rows."""

from dataclasses import replace

import numpy as np

from .rows import Rows
from .twins import Twins

# Enough rows to learn a small table's frequencies from. What is left of a count stays a weight.
_ENOUGH_ROWS, _ENOUGH_VALUES = 50_000, 500_000
_MEAN_REPEATS_IN_LARGE_TABLE = 4


def with_counts_repeated(rows: Rows) -> Rows:
    """Repeat each row by its weight, if the rows are the cells of a table of features by labels.

    Otherwise a cell would count as one row in the defaults and in a leaf, and a held-out cell would
    take all that is known of its label out of the training.
    """
    weight = rows.target.weight
    if weight is None or weight.max(initial=0) <= 1:
        return rows
    cells = rows.take(weight > 0)
    twins = Twins.of(cells)
    if twins is None or not twins.are_cells:
        return rows
    counts = weight[weight > 0].astype(np.float64)
    enough = min(_ENOUGH_ROWS, _ENOUGH_VALUES / rows.source.shape[1])
    most_rows = max(enough, _MEAN_REPEATS_IN_LARGE_TABLE * len(cells))
    shares = counts / counts.max()  # whose sum cannot overflow
    repeats = np.ceil(np.minimum(counts, most_rows * shares / shares.sum())).clip(1).astype(np.intp)
    if not twins.will_recur(cells, repeats.sum()):  # as with the votes on some items
        return rows
    cells = replace(cells, target=replace(cells.target, weight=counts / repeats))
    return cells.take(np.arange(len(cells)).repeat(repeats))
