"""Predictions go through a table piece by piece, so that only the result grows with the rows."""

from collections.abc import Callable, Iterator

import numpy as np

from .._common.array_types import Array
from .._inputs.features import Features
from .._inputs.frames import Frame
from .._inputs.tables import WIDEST_SPARSE, Encoded, Table

_FRAME_ROWS = 1 << 16  # encoded at a time: enough to hide the cost of fetching each column
_CELLS = 1 << 19  # of working memory for a piece: 4 MB


def by_pieces(
    table: Table, features: Features, width: int, function: Callable[[Encoded, slice], Array]
) -> Array:
    """Join the results of a function of encoded rows and their places.

    `width` is how many numbers it works on for each row.
    """
    copied = features.count if features.count <= WIDEST_SPARSE or not hasattr(table, "nnz") else 0
    total, size = table.shape[0], max(_CELLS // (width + copied // 4), 512)
    if total <= min(size, _FRAME_ROWS):
        return function(features.encode(table), slice(None))
    result = None
    for data, rows in _pieces(table, features, size):
        values = function(data, rows)
        if result is None:
            result = np.empty((total, *values.shape[1:]), values.dtype)
        result[rows] = values
    assert result is not None  # there are rows
    return result


def _pieces(table: Table, features: Features, size: int) -> Iterator[tuple[Encoded, slice]]:
    step = _FRAME_ROWS if isinstance(table, Frame) else table.shape[0]
    for first in range(0, table.shape[0], step):
        data = features.encode(table[first : first + step] if isinstance(table, Frame) else table)
        for start in range(0, data.shape[0], size):
            stop = min(start + size, data.shape[0])
            yield data[start:stop], slice(first + start, first + stop)
