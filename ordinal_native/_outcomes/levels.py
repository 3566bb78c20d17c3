"""The labels' order: levels, and the ranks 0..K-1 that stand for them."""

import itertools
import numbers
from collections.abc import Iterable, Set
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, Ranks, frozen
from .._tables.cells import Lookup, as_python, is_missing
from .._tables.vectors import as_vector

_KERNEL_INTEGERS = 2**22  # the vector kernels turn labels below this into ranks themselves
_EXACT_IN_FLOAT64 = 2**53


def _as_array(values: list[Any]) -> Array:
    """Convert levels to a numeric array if all are numbers, and to an object array otherwise."""
    if all(isinstance(value, numbers.Real) for value in values):
        return np.array(values)
    return np.fromiter(values, dtype=object, count=len(values))


class Levels:
    """Distinct labels, lowest first."""

    has_direction = True  # False for two words that nothing but the alphabet has put in order

    def __init__(self, levels: Iterable[object], most: int | None = None) -> None:
        """Check and store the levels. Read at most ``most + 1``: enough to detect too many."""
        if isinstance(levels, str | bytes | Set) or not isinstance(levels, Iterable):
            raise TypeError(f"levels={levels!r} has no order: give a list, lowest level first.")
        given = levels if most is None else itertools.islice(levels, most + 1)
        values: list[Any] = [as_python(value) for value in given]
        rank_of: dict[object, int] = {}
        for rank, value in enumerate(values):
            if isinstance(value, Iterable) and not isinstance(value, str | bytes):
                raise TypeError(f"levels holds {value!r}: give a flat list of labels.")
            is_null = not isinstance(value, str) and is_missing(value)  # blank text may be listed
            if is_null or rank_of.setdefault(value, rank) != rank:
                raise ValueError(
                    f"levels holds {value!r}, which is missing or repeated: list each level once."
                )
        self.values = frozen(_as_array(values))
        kind = self.values.dtype.kind
        self.numeric = kind in "bf" or (kind in "iu" and max(map(abs, values)) < _EXACT_IN_FLOAT64)
        # The lowest level if the levels are small consecutive integers, otherwise None.
        self.first: int | None = None
        if self.numeric and values and abs(values[0]) + len(values) < _KERNEL_INTEGERS:
            first = int(values[0])
            self.first = first if values == list(range(first, first + len(values))) else None

    def __len__(self) -> int:
        return len(self.values)

    def __str__(self) -> str:
        shown = [repr(value) for value in self.values.tolist()]
        if len(shown) > 12:
            shown[9:-2] = ["..."]
        return f"[{', '.join(shown)}]"

    def require_direction(self, needed_by: Iterable[str]) -> None:
        """Refuse the first of these options, if it is not known which level is the higher."""
        for option in () if self.has_direction else needed_by:
            raise ValueError(
                f"{option} depends on which of the labels {self} is the higher, and nothing states "
                "that: list them, lowest first, in levels=."
            )

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.values.tolist())

    @cached_property
    def sorting(self) -> Array:
        """The ranks in the order of their sorted labels, which is scikit-learn's column order."""
        try:
            return np.argsort(self.values)
        except TypeError:  # numbers beside text
            return np.argsort(self.values.astype(str))

    def in_sorted_order(self, proba: Floats) -> Floats:
        """Put columns that are in rank order in scikit-learn's, that of the sorted labels."""
        return proba if self.is_sorted else proba[:, self.sorting]

    @cached_property
    def is_sorted(self) -> bool:
        """Whether the levels' order is also their sorted order."""
        return bool((self.sorting == np.arange(len(self))).all())

    def search_table(self, dtype: np.dtype[np.generic]) -> tuple[Array, Ranks]:
        """Return the numeric levels, rounded to `dtype` and sorted, and the rank of each."""
        values = self.values.astype(np.float64)
        if dtype.kind == "f" and dtype.itemsize < 8:
            with np.errstate(over="ignore"):
                values = values.astype(dtype).astype(np.float64)
        order = np.argsort(values).astype(np.int32)
        values = values[order]
        if (values[1:] == values[:-1]).any():
            raise ValueError(
                f"levels {self} are not distinct in {dtype}, the labels' type: "
                "use the ranks 0..K-1 as labels."
            )
        return values, order

    def ranks(self, y: ArrayLike, name: str = "y") -> Ranks:
        """Return each label's rank. A label that is not a level is an error."""
        labels = as_vector(y, name)
        rank, known = self._look_up(labels)
        if not known.all():
            row = int(known.argmin())
            raise self.unknown_label_error(name, row, labels[row])
        return rank

    def ranks_of_outcomes(self, y: ArrayLike, name: str = "y") -> Ranks:
        """Return each label's rank, or -1 if it is not a level.

        A missing label is an error, and so is text where the levels are numbers, or the reverse.
        """
        labels = as_vector(y, name)
        rank, known = self._look_up(labels)
        are_text = {isinstance(level, str) for level in self.values}
        for row in np.flatnonzero(~known).tolist():
            if is_missing(labels[row]) or isinstance(labels[row], str) not in are_text:
                raise self.unknown_label_error(name, row, labels[row])
        return np.where(known, rank, -1)

    def _look_up(self, labels: Array) -> tuple[Ranks, Array]:
        """Return each label's rank, and a mask of the labels that are levels."""
        if self.numeric and labels.dtype.kind in "biuf":
            return self._numeric_ranks(labels)
        items = list(labels) if labels.dtype.kind in "mM" else labels.tolist()
        rank_of = {label: self._lookup.find(label) for label in set(items)}
        rank = np.fromiter(map(rank_of.get, items, itertools.repeat(-1)), np.int32, len(labels))
        return rank, rank >= 0

    def ranks_in_booster(self, labels: Array, name: str) -> Ranks:
        """Return the ranks of a booster's labels, which are numbers even if the levels are text.

        If every label is a number that a level spells, such as 1 for "1", the labels are read as
        those levels. Otherwise they are read as ranks.
        """
        found, label_index = np.unique(labels, return_inverse=True)
        ranks, are_spelt = self._look_up(found)
        if are_spelt.all():
            return np.asarray(ranks[label_index])
        try:
            return Levels(range(len(self))).ranks(labels, name)
        except ValueError as error:
            raise ValueError(f"{error} Here, ranks stand for the levels {self}.") from None

    def _numeric_ranks(self, labels: Array) -> tuple[Ranks, Array]:
        """Return each numeric label's rank, and a mask of the labels that are levels."""
        if self.first is not None:
            with np.errstate(invalid="ignore"):
                rank = labels.astype(np.int32)
            known = (rank == labels) & (rank >= self.first) & (rank < self.first + len(self))
            rank -= self.first
            return rank, known
        values, order = self.search_table(labels.dtype)
        position = np.searchsorted(values[:-1], labels)
        return order[position], values[position] == labels

    def unknown_label_error(self, name: str, row: int, label: object) -> ValueError:
        """Build the error for a label that is not a level."""
        if is_missing(label):
            return missing_label_error(name, row, label)
        message = (
            f"{name} is {as_python(label)!r} at row {row}, but the levels are {self}. Correct the "
            "label, or list every label, lowest first, in levels=."
        )
        if name == "y" and isinstance(as_python(label), int) and label in range(len(self)):
            message += (
                " scikit-learn's voting, stacking, bagging and cross_val_predict renumber labels "
                "in sorted order before fit: give those tools the ranks 0..K-1, and no levels=."
            )
        return ValueError(message)


def missing_label_error(name: str, row: int, label: object) -> ValueError:
    """Build the error for a row without a label."""
    shown = str(label).strip() or "blank"
    return ValueError(f"{name} is {shown} at row {row}: drop the rows that have no label.")
