"""Read the weights of a contingency table as counts of rows."""

from dataclasses import replace

import numpy as np

from .dependent_rows import with_all_twins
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
    weight, communicator = rows.target.weight, rows.communicator
    if weight is None or (largest := communicator.extremes(weight)[1]) <= 1:
        return rows
    cells = rows.take(weight > 0)
    sample = with_all_twins(cells)
    twins = Twins.of(sample) if len(sample) else None
    if twins is None or not twins.are_cells:
        return rows
    counts, cell_count = weight[weight > 0].astype(np.float64), cells.count
    enough = min(_ENOUGH_ROWS, _ENOUGH_VALUES / rows.source.shape[1])
    most_rows = max(enough, _MEAN_REPEATS_IN_LARGE_TABLE * cell_count)
    shares = counts / largest  # whose sum cannot overflow
    limits = most_rows * shares / communicator.total(shares.sum())
    repeats = np.ceil(np.minimum(counts, limits)).clip(1).astype(np.intp)
    sampled_rows = float(communicator.total(repeats.sum())) * len(sample) / cell_count
    if not twins.will_recur(sample, sampled_rows):  # as with the votes on some items
        return rows
    cells = replace(cells, target=replace(cells.target, weight=counts / repeats))
    return cells.take(np.arange(len(cells)).repeat(repeats))
