"""The column of ``relative_to``. It holds each row's size, and the model sees y over that."""

from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .features import Features
from .tables import Encoded, column_of

_RATIO_BITS = 46
RATIO_ROUNDING = 2.0 ** (1 - _RATIO_BITS)  # bounds the relative error of `ratios`


class RelativeTo(NamedTuple):
    """The column of sizes of a fitted regressor."""

    column: int
    typical: float  # the training rows' mean size


def size_column(relative_to: object, features: Features) -> int:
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
    data: Encoded, column: int, features: Features, name: str, rows: slice | Array = slice(None)
) -> Floats:
    """Return each row's size. `rows` says where these rows stand in the table called `name`."""
    sizes = column_of(data, column).astype(np.float64)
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


def ratios(values: Floats, sizes: Floats) -> Floats:
    """Return values over sizes, rounded so that a ratio survives the way to y's units and back."""
    with np.errstate(over="ignore"):
        mantissa, exponent = np.frexp(values / sizes)
    return np.asarray(np.ldexp(np.rint(mantissa * 2.0**_RATIO_BITS), exponent - _RATIO_BITS))
