"""What a model knows of its columns, and how a table becomes numbers for it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from .arrays import Array, Record
from .frames import Column, Frame
from .levels import is_missing, plain
from .tables import Encoded, Table, Vectors
from .warn import warn

Key: TypeAlias = str | float  # a category, as JSON can hold it

_FEW_ROWS = 16  # up to here, fetching a frame's cells is faster than fetching its columns
_PLAIN = {float, int, bool, type(None)}


def category_key(value: object) -> Key:
    """Numbers and text as they are, and anything else as text."""
    value = plain(value)
    return value if isinstance(value, str | int | float) else str(value)


def sorted_keys(keys: Iterable[Key]) -> list[Key]:
    """Category keys in a fixed order: numbers, then text."""
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


def _categories(column: Column) -> list[Key]:
    declared = column.declared()
    if declared is not None:
        return [category_key(value) for value in declared if not is_missing(value)]
    keys = {category_key(value) for value in column.factorize()[1] if not is_missing(value)}
    numerals = sum(bool(re.fullmatch(r"\s*[-+]?\d*[.,]?\d+\s*", str(key))) for key in keys)
    if numerals > max(20, 0.9 * len(keys)):
        warn(
            f"Column {column.name!r} holds numbers as text, so its {len(keys)} values are treated "
            "as unordered categories. Convert it to numbers, or else to a category dtype."
        )
    return sorted_keys(keys)


def _as_stored(name: str) -> str:
    """LightGBM's file format has no room for these characters in a name."""
    return re.sub(r'[\s\x00-\x1f",:\[\]{}]', "_", name) or "_"


@dataclass(frozen=True)
class Features:
    """A model's columns."""

    count: int
    names: list[str] | None  # None if it was fitted on an array
    categories: list[list[Key]]  # one list for each category column, from left to right
    # Where those columns stand. None if a Dataset had already dropped its frame.
    category_columns: list[int] | None

    @classmethod
    def of(cls, table: Table) -> tuple[Self, list[int]]:
        """Learn a table's columns. Also give those to split by category, and not by order."""
        if not isinstance(table, Frame):
            return cls(table.shape[1], None, [], []), []
        found = {i: column for i, column in enumerate(table.columns()) if column.holds_categories}
        categories = [_categories(column) for column in found.values()]
        unordered = [i for i, column in found.items() if not column.ordered]
        return cls(len(table.names), table.names, categories, list(found)), unordered

    def record(self) -> Record:
        """For a model file. ``Features(**record)`` is the inverse."""
        return {
            "count": self.count,
            "names": self.names,
            "categories": self.categories,
            "category_columns": self.category_columns,
        }

    @property
    def numbered(self) -> bool:
        """Whether the names are just the positions, which scikit-learn does not count as names."""
        return self.names == list(map(str, range(self.count)))

    @cached_property
    def stored_names(self) -> list[str] | None:
        """Distinct names that LightGBM accepts."""
        if self.names is None:
            return None
        names = [_as_stored(name) for name in self.names]
        distinct = len(set(names)) == len(names)
        return names if distinct else [f"{name}_{i}" for i, name in enumerate(names)]

    @cached_property
    def _code_books(self) -> list[dict[Key, int]]:
        return [{key: code for code, key in enumerate(keys)} for keys in self.categories]

    def position(self, column: object) -> int | None:
        """The position that a column's name or position stands for, if any."""
        if isinstance(column, str):
            return self.names.index(column) if self.names and column in self.names else None
        valid = column in range(self.count) and not isinstance(column, bool | np.bool_)
        return range(self.count).index(column) if valid else None  # type: ignore[arg-type]

    def encode(self, table: Table) -> Encoded:
        """The table as numbers: a category is its code, or NaN if training did not see it."""
        self.check_columns(table)
        if not isinstance(table, Frame):
            if self.categories:
                raise TypeError("X is an array, but the model has category columns: give a frame.")
            return table
        if 0 < table.shape[0] <= _FEW_ROWS and (cells := self._encode_cells(table)) is not None:
            return cells
        columns = table.columns()
        places = self.category_columns
        if places is None:
            places = [i for i, column in enumerate(columns) if column.holds_categories]
        if len(places) != len(self.categories):
            raise ValueError(
                f"X has {len(places)} category columns, but training had {len(self.categories)}: "
                "give each column the dtype that it had then."
            )
        books = dict(zip(places, self._code_books, strict=True))
        return Vectors(
            [
                _codes(column, books[i]) if i in books else column.numbers()
                for i, column in enumerate(columns)
            ]
        )

    def _encode_cells(self, frame: Frame) -> Array | None:
        """A short cut for a few rows of plain numbers and known categories; otherwise None."""
        if self.category_columns is None or self.count == 1:  # pandas would round a lone column
            return None
        if not frame.category_typed().issubset(self.category_columns):
            return None
        rows = [list(row) for row in frame.cells()]
        for row in rows:
            for i, book in zip(self.category_columns, self._code_books, strict=True):
                if not is_missing(row[i]):
                    row[i] = book.get(category_key(row[i]), "unknown")
            if not _PLAIN.issuperset(map(type, row)):
                return None
        return np.array(rows, np.float64).reshape(frame.shape)

    def check_columns(self, table: Table) -> None:
        """Refuse columns that differ from ours in number, name or order."""
        if isinstance(table, Frame) and self.names is not None:
            names = table.names
            if names != self.names and [name.replace(" ", "_") for name in names] != self.names:
                raise ValueError(
                    f"X has the columns {names}, but the model was fitted on {self.names}: "
                    "select those, in that order."
                )
        if table.shape[1] != self.count:
            raise ValueError(
                f"X has {table.shape[1]} features, but the model was fitted on {self.count}: "
                "give the same columns."
            )


def _codes(column: Column, book: dict[Key, int]) -> Array:
    places, values = column.factorize()
    if len(values) > len(places):  # a long list of categories, most of them unused
        used, places = np.unique(places, return_inverse=True)
        values = [None if place < 0 else values[place] for place in used]
    keys = [None if is_missing(value) else category_key(value) for value in values]
    codes = [np.nan if key is None else book.get(key, np.nan) for key in keys]
    table = np.array([*codes, np.nan], np.float32 if len(book) < 2**24 else np.float64)
    if book and np.isnan(table).all():
        given = [keys[i] for i in np.unique(places[places >= 0]) if keys[i] is not None]
        if given and _kinds(given).isdisjoint(_kinds(book)):
            raise TypeError(
                f"Column {column.name!r} of X holds {given[0]!r}, but its categories were like "
                f"{next(iter(book))!r}: give it the type that it had in training."
            )
    return np.asarray(table[places])


def _kinds(keys: Iterable[object]) -> set[bool]:
    return {isinstance(key, str) for key in keys}
