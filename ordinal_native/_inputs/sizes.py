"""The column of ``relative_to``. It holds each row's size, and the model sees y over that."""

from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .features import Features
from .resolution import epsilon_of
from .tables import Encoded, column_of

# A few less than float32 and float64 have, so that the rounding of y and of the size is absorbed.
_SINGLE_BITS, _DOUBLE_BITS = 20, 46


class RelativeTo(NamedTuple):
    """The column of sizes of a regressor."""

    column: int
    bits: int  # that a ratio is rounded to
    typical: float = 1.0  # the training rows' mean size

    @property
    def rounding(self) -> float:
        """A bound on the relative error of `ratios`."""
        return 2.0 ** (1 - self.bits)

    def ratios(self, values: Floats, sizes: Floats) -> Floats:
        """Return values over sizes, rounded so that equal ratios have equal bits."""
        with np.errstate(over="ignore"):
            mantissa, exponent = np.frexp(values / sizes)
        return np.asarray(np.ldexp(np.rint(mantissa * 2.0**self.bits), exponent - self.bits))


def read_relative_to(
    given: object, data: Encoded, features: Features, y_epsilon: float
) -> RelativeTo:
    """Find the column that a user names, and how exact the ratios to it are."""
    column = _size_column(given, features)
    is_single = max(y_epsilon, epsilon_of(column_of(data, column))) > np.finfo(np.float64).eps
    return RelativeTo(column, _SINGLE_BITS if is_single else _DOUBLE_BITS)


def _size_column(relative_to: object, features: Features) -> int:
    """Return the position of the column that ``relative_to`` names."""
    position = features.position(relative_to)
    if position is None:
        raise ValueError(
            f"relative_to={relative_to!r} is not a column of X: give one name or position. In a "
            "pipeline, give those that the column has after the earlier steps."
        )
    if position in (features.category_columns or []):
        raise ValueError(f"relative_to={relative_to!r} holds categories: give a column of numbers.")
    return position


def read_sizes(
    data: Encoded,
    column: int,
    features: Features,
    name: str,
    rows: slice | Array = slice(None),
    weight: Array | None = None,
) -> Floats:
    """Return each row's size. `rows` says where these rows stand in the table called `name`."""
    sizes = column_of(data, column).astype(np.float64)
    if weight is not None:
        sizes[weight == 0] = 1  # such rows are left out
    is_valid = (sizes > 0) & (sizes < np.inf)
    if not is_valid.all():
        place = int(is_valid.argmin())
        row = (rows.start or 0) + place if isinstance(rows, slice) else rows[place]
        raise ValueError(
            f"Column {features.name_of(column)!r} of {name} is {sizes[place]:g} at row {row}, but "
            "relative_to needs a positive number in every row: fill it in or drop the row. In a "
            "pipeline, pass the column through untransformed."
        )
    return sizes
