"""The column of ``relative_to``, which holds each row's size, and the way from y to a ratio."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Floats
from .._tables.features import Features
from .._tables.tables import Encoded, column_of
from .._tables.vectors import check_finite
from .numeric_labels import DOUBLE_EPSILON, NumericLabels, Resolution, epsilon_of

# A few less than float32 and float64 have, so that the rounding of y and of the size is absorbed.
_SINGLE_BITS, _DOUBLE_BITS = 20, 46
# An answer is rounded up past this fraction of a step. It is just under a half, because a common
# ratio times a size can give exactly a half.
ROUNDING_POINT = 0.499_999


class RelativeTo(NamedTuple):
    """The column of sizes of a regressor, whose levels hold y over each row's scale.

    The scale is the size itself. Or, with a `largest` size, it is 1 up to that size and grows in
    proportion from there, so that the training rows' levels hold y itself.
    """

    column: int
    bits: int  # that a ratio is rounded to
    typical: float = 1.0  # the training rows' mean size
    largest: float = 0.0
    origin: float = 0.0  # a point of y's grid
    grid: Resolution = Resolution()  # of y, to which a ratio times a scale is rounded

    def record(self) -> list[Any]:
        """Return the fields as JSON can hold them."""
        return [*self[:-1], list(self.grid)]

    @classmethod
    def from_record(cls, record: Sequence[Any]) -> Self:
        """Rebuild the fields from their `record`."""
        read = cls(*record)
        return read._replace(grid=Resolution(*read.grid))

    @property
    def divides_all(self) -> bool:
        """Whether the model is of the ratio, and not of y itself."""
        return not self.largest

    def rounding(self, sizes: Array) -> float:
        """Return a bound on the relative error of `ratios` to these sizes."""
        return 2.0 ** (1 - self.bits) + self._lost_in(sizes)

    def _lost_in(self, sizes: Array) -> float:
        """Return the relative error of sizes that came in a coarser type than training's."""
        error = epsilon_of(sizes.ravel()) / 2
        return error if error > 2.0**-self.bits else 0.0

    def is_scaled(self, sizes: Array) -> Array:
        """Return a mask of the rows whose levels hold ratios, and not y itself."""
        return np.asarray(sizes > np.float64(self.largest))

    def scales(self, sizes: Array) -> Floats:
        """Return what each row's answers are multiplied by."""
        sizes = sizes.astype(np.float64)
        return sizes if self.divides_all else np.maximum(sizes / self.largest, 1)

    def ratios(self, values: Floats, sizes: Array) -> Floats:
        """Return values over scales, rounded so that equal ratios have equal bits."""
        with np.errstate(over="ignore"):
            ratios = _rounded(values / self.scales(sizes), self.bits)
        return np.where(self.is_scaled(sizes), ratios, values)

    def rounded_up(self, ratios: Floats, sizes: Array) -> Floats:
        """Raise quantiles by so little that `widened` finds them again after `outcomes`."""
        return np.where(self.is_scaled(sizes), _rounded(ratios, _DOUBLE_BITS, np.ceil), ratios)

    def of_labels(self, labels: NumericLabels, sizes: Array) -> NumericLabels:
        """Return the `ratios` of labels."""
        low = self.ratios(labels.low, sizes)
        high = low if labels.are_exact else self.ratios(labels.high, sizes)
        for end, ratio in (labels.low, low), (labels.high, high):
            check_finite(np.where(np.isinf(end), 0, ratio), "y over relative_to")
        return labels._replace(low=low, high=high)

    def outcomes(self, ratios: Floats, sizes: Array) -> Floats:
        """Convert ratios to the units of y, and round them to any grid of y."""
        values = ratios * self.scales(sizes)
        if not self.grid.step:
            return values
        steps = np.ceil((values - self.origin) / self.grid.step - ROUNDING_POINT)
        return np.where(self.is_scaled(sizes), self.grid.moved(self.origin, steps), values)

    def widened(self, values: Floats, sizes: Array, epsilon: float, side: Literal[-1, 1]) -> Floats:
        """Return the greatest ratio whose `outcomes` are at most each value (side 1).

        For side -1, return the least whose outcomes are at least that.
        """
        edges, grid = values, self.grid
        with np.errstate(over="ignore"):
            if grid.step:
                steps = np.rint((values - self.origin) / grid.step)
                meant = values + side * grid.slack(values, epsilon)
                steps -= side * (side * grid.moved(self.origin, steps) > side * meant)
                edges = self.origin + (steps + ROUNDING_POINT - (side < 0)) * grid.step
            exact = edges / self.scales(sizes)
            coarse, fine = (side * _rounded(exact, bits) for bits in (self.bits, _DOUBLE_BITS))
            ratios = side * np.maximum(coarse, fine)
            ratios *= 1 + side * np.sign(ratios) * self._lost_in(sizes)
        return np.where(self.is_scaled(sizes), ratios, values)


def _rounded(values: Floats, bits: int, to_whole: np.ufunc = np.rint) -> Floats:
    """Round the values to so many significant bits."""
    mantissa, exponent = np.frexp(values)
    return np.asarray(np.ldexp(to_whole(mantissa * 2.0**bits), exponent - bits))


def read_relative_to(
    given: object, data: Encoded, features: Features, y_epsilon: float
) -> RelativeTo:
    """Find the column that a user names, and how exact the ratios to it are."""
    column = _size_column(given, features)
    is_single = max(y_epsilon, epsilon_of(column_of(data, column))) > DOUBLE_EPSILON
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
) -> Array:
    """Return each row's size, in its own type. `rows` says where they stand in the table `name`."""
    sizes = column_of(data, column)
    if weight is not None:
        sizes = np.where(weight == 0, 1, sizes)  # such rows are left out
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
