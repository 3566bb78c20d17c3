"""Labels that are only known to lie in a range."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._common.array_types import Array, Floats, Record, frozen
from .._common.pickling import VersionedPickle, exported
from .._tables.cells import is_missing
from .._tables.frames import declared_order, pandas_index
from .._tables.vectors import as_vector, check_length

_TURNBULL_ITERATIONS = 30  # the result only has to be a good start


@dataclass(frozen=True)
class Range:
    """One row of `Ranges`."""

    lowest: object
    highest: object

    def __lt__(self, other: object) -> bool:
        raise ValueError(
            "Ranges have no order, but the calling code sorts the labels: "
            "write your own loop over the folds."
        )


@exported
class Ranges(VersionedPickle):
    """A ``y`` whose labels are only known to lie between two ends.

    For levels, both ends are included. For the regressor, ``lowest < y <= highest``, and equal
    ends mean that value. It has a length and row indexing, so scikit-learn can split it.

    Parameters
    ----------
    lowest, highest : array-like of shape (n,)
        ``-inf``, ``inf`` or None leave an end open. NaN is refused, as it could also mean
        an exact label; so is a null in a numeric or Categorical column.

    Attributes
    ----------
    lowest, highest : ndarray of shape (n,)
        Read-only.
    shape : tuple
        ``(n,)``.

    Examples
    --------
    >>> grades = on.Ranges([1, 2, 3], [1, 3, np.inf])  # 1; 2 or 3; at least 3
    >>> on.OrdinalLoss([-1, 0, 1], levels=[1, 2, 3, 4]).nll([0, 0, 0], grades).round(3)
    array([1.841, 0.382, 0.693])
    """

    def __init__(self, lowest: ArrayLike, highest: ArrayLike) -> None:
        self._ends = frozen(as_vector(lowest, "lowest")), frozen(as_vector(highest, "highest"))
        check_length(self.highest, "highest", len(self), "lowest")
        self._order = declared_order(lowest) or declared_order(highest)
        indexes = pandas_index(lowest), pandas_index(highest)
        self._indexes = [index for index in indexes if index is not None]

    @property
    def lowest(self) -> Array:
        """Each row's lower end."""
        return self._ends[0]

    @property
    def highest(self) -> Array:
        """Each row's upper end."""
        return self._ends[1]

    @property
    def shape(self) -> tuple[int]:
        """The shape ``(n,)``, where n is the number of rows."""
        return (len(self),)

    @property
    def __ordinal_order__(self) -> list[object] | None:
        """The levels that the ends' type declares, or None. `as_vector` detects Ranges by this."""
        return self._order

    @property
    def __ordinal_indexes__(self) -> list[Any]:
        """The pandas index of each of the two ends that came with one."""
        return self._indexes

    def __len__(self) -> int:
        return len(self.lowest)

    def __getitem__(self, rows: Any) -> Self:
        """Select rows by positions, a slice or a mask."""
        positions = np.atleast_1d(np.arange(len(self))[rows])
        chosen = type(self)(self.lowest[positions], self.highest[positions])
        indexes = [index[positions] for index in self._indexes]
        vars(chosen).update(_order=self._order, _indexes=indexes)
        return chosen

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Return an array of opaque `Range` objects, which no tool can mistake for labels."""
        return np.fromiter(map(Range, self.lowest, self.highest), object, len(self))

    def __repr__(self) -> str:
        return f"Ranges({self.lowest!r}, {self.highest!r})"

    def __setstate__(self, state: Record) -> None:
        super().__setstate__(state)
        self._ends = frozen(self.lowest), frozen(self.highest)


def open_ends(ranges: Ranges, name: str) -> tuple[Array, Array]:
    """Return masks of the rows that are open below, and of those that are open above.

    A missing end other than None is an error, and so is a row with None at both ends.
    """
    none_below, open_below = _open_side(ranges.lowest, -np.inf, name)
    none_above, open_above = _open_side(ranges.highest, np.inf, name)
    no_end = none_below & none_above
    if no_end.any():
        raise ValueError(f"{name} has no end at row {no_end.argmax()}: drop the row.")
    return open_below, open_above


def _open_side(ends: Array, infinity: float, name: str) -> tuple[Array, Array]:
    """Return masks of the ends that are None, and of those that are None or `infinity`."""
    if ends.dtype == object:
        is_none = np.array([end is None for end in ends], bool)
        unknown = np.array([is_missing(end) for end in ends], bool) & ~is_none
    else:
        is_none = np.zeros(len(ends), bool)
        unknown = ends != ends
    if unknown.any():
        raise ValueError(
            f"{name} has the end {ends[unknown][0]} at row {unknown.argmax()}: use -inf or inf "
            "for an open end, or the end level; and drop the rows that have no label."
        )
    if ends.dtype.kind in "fO":
        return is_none, is_none | (ends == infinity)
    return is_none, is_none


def refuse_reversed(ranges: Ranges, is_reversed: Array, name: str) -> None:
    """Refuse range labels if `is_reversed` marks any row, and name the first such row."""
    if is_reversed.any():
        row = int(is_reversed.argmax())
        raise ValueError(
            f"{name} goes from {ranges.lowest[row]} down to {ranges.highest[row]} at row {row}, so "
            "the range is reversed: give the lowest end first."
        )


def estimate_mass(first: Array, last: Array, weight: Array | None, count: int) -> Floats:
    """Estimate the weight at each of `count` positions from rows that span `first` to `last`.

    This is Turnbull's self-consistency iteration: each row divides its weight among the positions
    that it spans, in proportion to the current estimate.
    """
    # Rows with the same span are merged, by way of one integer key for each span.
    span_keys, span_index = np.unique(first.astype(np.int64) * count + last, return_inverse=True)
    span_weight = np.bincount(span_index, weight)
    first, last = np.divmod(span_keys, count)
    mass: Floats = np.ones(count)
    for _ in range(_TURNBULL_ITERATIONS):
        below = np.r_[0, mass.cumsum()]
        ratio = span_weight / np.maximum(below[last + 1] - below[first], 1e-12 * below[-1])
        # The running sum of `change` adds up the ratios of all spans that cover a position.
        change = np.bincount(first, ratio, count + 1) - np.bincount(last + 1, ratio, count + 1)
        mass = mass * change.cumsum()[:-1].clip(0)
    return mass
