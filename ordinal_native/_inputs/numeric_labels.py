"""Read a numeric outcome: numbers, or `Ranges` of numbers."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .arrays import as_numbers, as_vector, check_finite
from .cells import read_cell
from .ranges import Ranges, open_ends, refuse_reversed
from .resolution import epsilon_of


def read_numbers(y: ArrayLike, name: str) -> Floats:
    """Convert a numeric outcome to a float64 vector, and refuse NaN and infinity."""
    cells = as_vector(y, name)
    if cells.dtype.kind in "OU":  # any cell that is no number stays, for the error to show
        read = ((cell, *read_cell(cell)) for cell in cells.tolist())
        cells = np.fromiter((x if kind == "number" else cell for cell, kind, x in read), object)
    values: Floats = as_numbers(cells, name)
    check_finite(values, name)
    return values


def read_bounds(y: ArrayLike, name: str) -> tuple[Floats, Floats]:
    """Return each row's bounds, with ``low < y <= high``, or both equal to an exact value."""
    if not isinstance(y, Ranges):
        values = read_numbers(y, name)
        return values, values
    open_below, open_above = open_ends(y, name)
    # 0 stands in for the open ends while the others are checked.
    low = np.where(open_below, -np.inf, read_numbers(np.where(open_below, 0, y.lowest), name))
    high = np.where(open_above, np.inf, read_numbers(np.where(open_above, 0, y.highest), name))
    refuse_reversed(y, low > high, name)
    return low, high


class NumericLabels(NamedTuple):
    """Each row's outcome, as `read_bounds` gives it. If all are exact, `high` is `low` itself."""

    low: Floats
    high: Floats
    epsilon: float  # of the type that they were given in

    @classmethod
    def read(cls, y: ArrayLike, name: str) -> Self:
        """Read numbers or `Ranges`. Errors call them `name`."""
        low, high = read_bounds(y, name)
        return cls(low, low if np.array_equal(low, high) else high, epsilon_of(y))

    @property
    def are_exact(self) -> bool:
        """Whether every row has one value."""
        return self.high is self.low

    def take(self, rows: Array | slice) -> Self:
        """Return the labels of the rows that a mask, some positions or a slice select."""
        low = self.low[rows]
        return self._replace(low=low, high=low if self.are_exact else self.high[rows])
