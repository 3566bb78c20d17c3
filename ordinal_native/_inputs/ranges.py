"""Labels that are only known to lie in a range."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._common.array_types import Array, Floats, Record, frozen
from .._common.pickling import exported, unversioned, versioned
from .arrays import as_vector, check_length, is_missing
from .frames import declared_order, pandas_index

_SPREADINGS = 30  # the result only has to be a good start


@dataclass(frozen=True)
class Range:
    """One row of `Ranges`."""

    lowest: object
    highest: object

    def __lt__(self, other: object) -> bool:
        raise ValueError("Ranges have no order, and this tool sorts the labels: loop over folds.")


@exported
class Ranges:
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
        self._indexes = [i for i in map(pandas_index, (lowest, highest)) if i is not None]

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
        """The number of rows."""
        return (len(self),)

    @property
    def __ordinal_order__(self) -> list[object] | None:
        """The levels that the ends' type declares. Having this also marks the class."""
        return self._order

    @property
    def __ordinal_indexes__(self) -> list[Any]:
        """The row labels of the ends that came from pandas."""
        return self._indexes

    def __len__(self) -> int:
        return len(self.lowest)

    def __getitem__(self, rows: Any) -> Self:
        """Some rows, by positions, a slice or a mask."""
        places = np.atleast_1d(np.arange(len(self))[rows])
        chosen = type(self)(self.lowest[places], self.highest[places])
        vars(chosen).update(_order=self._order, _indexes=[i[places] for i in self._indexes])
        return chosen

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Opaque objects, which no other tool can mistake for labels."""
        return np.fromiter(map(Range, self.lowest, self.highest), object, len(self))

    def __repr__(self) -> str:
        return f"Ranges({self.lowest!r}, {self.highest!r})"

    def __getstate__(self) -> Record:
        return versioned(vars(self))

    def __setstate__(self, state: Record) -> None:
        vars(self).update(unversioned(state)[0])
        self._ends = frozen(self.lowest), frozen(self.highest)


def open_ends(ranges: Ranges, name: str) -> tuple[Array, Array]:
    """Which rows are open below, and which above. Ends that say nothing are an error."""
    absent, infinite = [], []
    for ends, infinity in (ranges.lowest, -np.inf), (ranges.highest, np.inf):
        absent.append(np.zeros(len(ends), bool))
        if ends.dtype == object:
            absent[-1] = np.array([end is None for end in ends], bool)
            unknown = np.array([is_missing(end) for end in ends], bool) & ~absent[-1]
        else:
            unknown = ends != ends
        if unknown.any():
            raise ValueError(
                f"{name} has the end {ends[unknown][0]} at row {unknown.argmax()}: use -inf or inf "
                "for an open end, or the end level; and drop the rows that have no label."
            )
        infinite.append(ends == infinity if ends.dtype.kind in "fO" else absent[-1])
    if (neither := absent[0] & absent[1]).any():
        raise ValueError(f"{name} has no end at row {neither.argmax()}: drop the row.")
    return absent[0] | infinite[0], absent[1] | infinite[1]


def check_rising(ranges: Ranges, is_reversed: Array, name: str) -> None:
    """Refuse the first of those rows."""
    if is_reversed.any():
        row = int(is_reversed.argmax())
        raise ValueError(
            f"{name} goes from {ranges.lowest[row]} down to {ranges.highest[row]} at row {row}, so "
            "the range is reversed: give the lowest end first."
        )


def estimate_mass(first: Array, last: Array, weight: Array | None, count: int) -> Floats:
    """The weight at each of `count` places, from rows that each lie from `first` to `last`.

    Each row shares its weight out in proportion to the result: Turnbull's self-consistency.
    """
    pairs, place = np.unique(first.astype(np.int64) * count + last, return_inverse=True)
    totals, (first, last) = np.bincount(place, weight), np.divmod(pairs, count)
    mass: Floats = np.ones(count)
    for _ in range(_SPREADINGS):
        below = np.r_[0, mass.cumsum()]
        share = totals / np.maximum(below[last + 1] - below[first], 1e-12 * below[-1])
        change = np.bincount(first, share, count + 1) - np.bincount(last + 1, share, count + 1)
        mass = mass * change.cumsum()[:-1].clip(0)
    return mass
