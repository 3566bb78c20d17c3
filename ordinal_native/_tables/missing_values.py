"""Where a missing value goes, in a column that has too few of them for the trees to learn that.

Training sees the column's median, or its commonest category, in place of those few. The finished
trees then send a missing number where the median goes, and a missing category with most rows.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats
from .._common.communicator import Communicator
from .tables import (
    WIDEST_SPARSE,
    Encoded,
    NumericColumns,
    column_of,
    dense,
    sample_positions,
    to_matrix,
    with_columns,
)

# With fewer missing values than this, in a smaller fraction of the rows, their direction is mostly
# chance: on 22 public sets, it then predicts worse than the fill value does. Missing categories
# always go right, so a few of them mislead less.
_FEWEST_NUMBERS, _FEWEST_CATEGORIES, _LEAST_FRACTION = 20, 5, 0.05
_SAMPLED_ROWS = 2001  # which place a median within about 1% of the rows
# To turn a split around, it must list nearly all categories. With more than these, that would
# bloat the model, and the side that takes all but a few categories suits a new one anyway.
_MOST_CATEGORIES = 1024


def sample_of(data: Encoded, rows: Array, communicator: Communicator) -> Array:
    """Return some of all workers' rows as a dense matrix; none, of a very wide sparse table."""
    is_too_wide = sparse.issparse(data) and data.shape[1] > WIDEST_SPARSE
    own_part = len(rows) / max(float(communicator.total(len(rows))), 1)
    count = 0 if is_too_wide else round(_SAMPLED_ROWS * own_part)
    return communicator.joined(dense(to_matrix(data, rows[sample_positions(len(rows), count)])))


def _gaps(data: Encoded) -> dict[int, Array]:
    """Return a mask of the missing values for each column that has any."""
    if isinstance(data, NumericColumns):
        suspects = np.arange(data.shape[1])
    elif isinstance(data, np.ndarray):
        suspects = np.flatnonzero(np.isnan(data.min(axis=0, initial=0)))
    else:
        suspects = np.unique(data.indices[np.isnan(data.data)])
    return {i: mask for i in suspects.tolist() if (mask := np.isnan(column_of(data, i))).any()}


class MissingValues(NamedTuple):
    """The value that is imputed for a missing one in each column."""

    fill_values: Floats  # NaN where the trees learn a direction, or the rows were not at hand
    codes: dict[int, Array]  # that occur, for each unordered column with a fill value

    @classmethod
    def unknown(cls, count: int) -> Self:
        """Describe columns whose values cannot be read."""
        return cls(np.full(count, np.nan), {})

    @classmethod
    def of(
        cls,
        data: Encoded,
        rows: Array,
        sample: Array,
        unordered: list[int],
        communicator: Communicator,
    ) -> Self:
        """Find the fill values for some rows of a table, which may repeat, from their `sample`."""
        if len(sample) == 0:
            return cls.unknown(data.shape[1])
        middle = (np.count_nonzero(sample == sample, axis=0) - 1) // 2  # sorting puts NaN last
        fill_values = np.sort(sample, axis=0)[middle, range(data.shape[1])].astype(np.float64)
        missing, fewest = np.zeros(len(fill_values)), np.full(len(fill_values), _FEWEST_NUMBERS)
        for i, is_missing in _gaps(data).items():
            missing[i] = np.count_nonzero(is_missing[rows])
        fewest[unordered] = _FEWEST_CATEGORIES
        enough = np.minimum(fewest, _LEAST_FRACTION * communicator.total(len(rows)))
        fill_values[communicator.total(missing) >= enough] = np.nan
        codes = {}
        for i in (i for i in unordered if not np.isnan(fill_values[i])):
            values = column_of(data, i)[rows]
            values, fill_values[i] = values[values == values], np.nan
            least, most = communicator.extremes(values)
            if 0 <= least <= most < _MOST_CATEGORIES:
                own_counts = np.bincount(values.astype(np.intp), minlength=int(most) + 1)
                counts = communicator.total(own_counts)
                fill_values[i], codes[i] = counts.argmax(), np.flatnonzero(counts)
        return cls(fill_values, codes)

    def filled(self, data: Encoded) -> Encoded:
        """Return the table with the fill values in place of its missing values."""
        if np.isnan(self.fill_values).all():
            return data
        replaced = {
            i: np.where(is_missing, fill_value, column_of(data, i))
            for i, is_missing in _gaps(data).items()
            if not np.isnan(fill_value := self.fill_values[i].item())
        }
        return with_columns(data, replaced)
