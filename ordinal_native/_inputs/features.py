"""What a model knows of its columns, and how a table becomes numbers for it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from .._common.array_types import Array, Ranks, Record
from .arrays import is_missing
from .doubtful_input import check_codes, check_text, check_unseen, spelling
from .frames import Column, Frame
from .levels import as_python
from .tables import Encoded, NumericColumns, Table, column_of

Key: TypeAlias = str | float  # a category, as JSON can hold it

_FEW_ROWS = 16  # up to here, fetching a frame's cells is faster than fetching its columns
_PLAIN = {float, int, bool, type(None)}


def category_key(value: object) -> Key:
    """Numbers and text as they are, and anything else as text."""
    value = as_python(value)
    return value if isinstance(value, str | int | float) else str(value)


def sorted_keys(keys: Iterable[Key]) -> list[Key]:
    """Category keys in a fixed order: numbers, then text."""
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


def _categories(column: Column) -> list[Key]:
    declared = column.declared()
    if declared is not None:
        return [category_key(value) for value in declared if not is_missing(value)]
    keys = {category_key(value) for value in column.factorize()[1] if not is_missing(value)}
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

    @cached_property
    def _by_spelling(self) -> list[dict[object, object]]:
        return [{spelling(key): key for key in keys} for keys in self.categories]

    def renamed(self, feature_name: Sequence[str] | str | None) -> "Features":
        """With the names of that argument of ``fit``."""
        if feature_name is None or (isinstance(feature_name, str) and feature_name == "auto"):
            return self
        if isinstance(feature_name, str) or len(feature_name) != self.count:
            raise ValueError(
                f"feature_name={feature_name!r} is not valid: list a name for each of the "
                f"{self.count} features."
            )
        return replace(self, names=list(map(str, feature_name)))

    def name_of(self, position: int) -> str | int:
        """For a message."""
        return position if self.names is None else self.names[position]

    def position(self, column: object) -> int | None:
        """The position that a column's name or position stands for, if any."""
        if isinstance(column, str):
            return self.names.index(column) if self.names and column in self.names else None
        valid = column in range(self.count) and not isinstance(column, bool | np.bool_)
        return range(self.count).index(column) if valid else None  # type: ignore[arg-type]

    def categories_of(self, position: int) -> list[Key]:
        """Those of a category column."""
        return self.categories[(self.category_columns or []).index(position)]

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
        books = {place: book for book, place in enumerate(places)}
        return NumericColumns(
            [
                self._codes(column, books[i]) if i in books else column.numbers()
                for i, column in enumerate(columns)
            ]
        )

    def _codes(self, column: Column, which: int) -> Array:
        book, (places, values) = self._code_books[which], column.factorize()
        if len(values) > len(places):  # a long list of categories, most of them unused
            used, places = np.unique(places, return_inverse=True)
            values = [None if place < 0 else values[place] for place in used]
        keys = [None if is_missing(value) else category_key(value) for value in values]
        codes = [np.nan if key is None else book.get(key, np.nan) for key in keys]
        table = np.array([*codes, np.nan], np.float32 if len(book) < 2**24 else np.float64)
        new = [i for i in np.flatnonzero(np.isnan(table[:-1])) if keys[i] is not None]
        counts = np.bincount(places[places >= 0], minlength=len(keys)) if new else np.zeros(0)
        if unseen := [keys[i] for i in new if counts[i]]:
            if book and np.isnan(table).all() and _kinds(unseen).isdisjoint(_kinds(book)):
                raise TypeError(
                    f"Column {column.name!r} of X holds {unseen[0]!r}, but its categories were "
                    f"like {next(iter(book))!r}: give it the type that it had in training."
                )
            share = counts[new].sum() / len(places)
            check_unseen(column.name, unseen, share, self._by_spelling[which])
        return np.asarray(table[places])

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


class TrainingColumns(NamedTuple):
    """A training table's columns."""

    features: Features
    unordered: list[int]  # to split by category, and not by order
    text: list[int]  # that are categories without a type that says so

    @classmethod
    def of(cls, table: Table) -> "TrainingColumns":
        """Learn them."""
        if not isinstance(table, Frame):
            return cls(Features(table.shape[1], None, [], []), [], [])
        found = {i: column for i, column in enumerate(table.columns()) if column.holds_categories}
        categories = [_categories(column) for column in found.values()]
        return cls(
            Features(len(table.names), table.names, categories, list(found)),
            [i for i, column in found.items() if not column.ordered],
            [i for i, column in found.items() if not column.has_category_type],
        )

    def check_text(self, rows: int) -> None:
        """Warn of text that is unlikely to be categories."""
        features = self.features
        for i, keys in zip(features.category_columns or [], features.categories, strict=False):
            if i in self.text:
                check_text(features.name_of(i), keys, rows)


def group_numbers(data: Encoded, position: int) -> Ranks:
    """A category column's codes counted from 1, with 0 for a missing or unseen value."""
    return np.asarray(np.nan_to_num(column_of(data, position) + 1), np.int32)


def check_category_codes(features: Features, chosen: Iterable[int], data: Encoded) -> None:
    """Warn of numeric columns whose values cannot be LightGBM's codes."""
    for i in sorted({*chosen} - {*(features.category_columns or [])}):
        check_codes(features.name_of(i), column_of(data, i).astype(np.float64))


def _kinds(keys: Iterable[object]) -> set[bool]:
    return {isinstance(key, str) for key in keys}
