"""The names and categories of a model's columns, and the encoding of a table as numbers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from .._common.array_types import Array, Ranks, Record
from .cells import as_python, is_missing
from .doubtful_input import check_codes, check_text, check_unseen, spelling
from .frames import Column, Frame
from .tables import Encoded, NumericColumns, Table, column_of

Key: TypeAlias = str | float  # a category, as JSON can hold it

_FEW_ROWS = 16  # up to here, fetching a frame's cells is faster than fetching its columns
_PLAIN_TYPES = {float, int, bool, type(None)}


def category_key(value: object) -> Key:
    """Convert a category to a key that JSON can hold: numbers and text stay, the rest is text."""
    value = as_python(value)
    return value if isinstance(value, str | int | float) else str(value)


def sorted_keys(keys: Iterable[Key]) -> list[Key]:
    """Sort category keys: numbers first, then text."""
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


def _categories(column: Column) -> list[Key]:
    """List a column's categories: those that its type declares, or else its sorted values."""
    declared = column.declared()
    if declared is not None:
        return [category_key(value) for value in declared if not is_missing(value)]
    keys = {category_key(value) for value in column.factorize()[1] if not is_missing(value)}
    return sorted_keys(keys)


def _name_for_lightgbm(name: str) -> str:
    """Replace the characters that LightGBM's file format does not allow in a feature name."""
    return re.sub(r'[\s\x00-\x1f",:\[\]{}]', "_", name) or "_"


@dataclass(frozen=True)
class Features:
    """The number, names and categories of the columns that a model was fitted on."""

    count: int
    names: list[str] | None  # None if it was fitted on an array
    categories: list[list[Key]]  # one list for each category column, from left to right
    # The positions of the category columns. None if a Dataset had already freed its frame.
    category_columns: list[int] | None

    def record(self) -> Record:
        """Return the fields as a record for a model file. ``Features(**record)`` is the inverse."""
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
        """The column names as LightGBM stores them: distinct, and with no forbidden character."""
        if self.names is None:
            return None
        names = [_name_for_lightgbm(name) for name in self.names]
        distinct = len(set(names)) == len(names)
        return names if distinct else [f"{name}_{i}" for i, name in enumerate(names)]

    @cached_property
    def _code_books(self) -> list[dict[Key, int]]:
        """For each category column, the code of each category."""
        return [{key: code for code, key in enumerate(keys)} for keys in self.categories]

    @cached_property
    def _by_spelling(self) -> list[dict[object, object]]:
        """For each category column, its categories keyed by their normalised `spelling`."""
        return [{spelling(key): key for key in keys} for keys in self.categories]

    def renamed(self, feature_name: Sequence[str] | str | None) -> "Features":
        """Return these features with the names in ``fit``'s `feature_name`, if it gives any."""
        if feature_name is None or (isinstance(feature_name, str) and feature_name == "auto"):
            return self
        if isinstance(feature_name, str) or len(feature_name) != self.count:
            raise ValueError(
                f"feature_name={feature_name!r} is not valid: list a name for each of the "
                f"{self.count} features."
            )
        return replace(self, names=list(map(str, feature_name)))

    def name_of(self, position: int) -> str | int:
        """Return a column's name, or its position if the columns have no names."""
        return position if self.names is None else self.names[position]

    def position(self, column: object) -> int | None:
        """Return the position of a column given by name or position, or None if it is unknown."""
        if isinstance(column, str):
            return self.names.index(column) if self.names and column in self.names else None
        valid = column in range(self.count) and not isinstance(column, bool | np.bool_)
        return range(self.count).index(column) if valid else None  # type: ignore[arg-type]

    def categories_of(self, position: int) -> list[Key]:
        """Return the categories of the category column at this position."""
        return self.categories[(self.category_columns or []).index(position)]

    def encode(self, table: Table) -> Encoded:
        """Convert a table to numbers: a category becomes its code, or NaN if it is unseen."""
        self.check_columns(table)
        if not isinstance(table, Frame):
            if self.categories:
                raise TypeError("X is an array, but the model has category columns: give a frame.")
            return table
        if 0 < table.shape[0] <= _FEW_ROWS:
            cells = self._encode_cells(table)
            if cells is not None:
                return cells
        columns = table.columns()
        positions = self.category_columns
        if positions is None:
            positions = [i for i, column in enumerate(columns) if column.holds_categories]
        if len(positions) != len(self.categories):
            raise ValueError(
                f"X has {len(positions)} category columns, but training had "
                f"{len(self.categories)}: give each column the dtype that it had then."
            )
        book_index = {position: index for index, position in enumerate(positions)}
        return NumericColumns(
            [
                self._codes(column, book_index[i]) if i in book_index else column.numbers()
                for i, column in enumerate(columns)
            ]
        )

    def _codes(self, column: Column, book_index: int) -> Array:
        """Return each row's training code in a category column, or NaN if missing or unseen.

        `book_index` counts the category columns from the left.
        """
        book = self._code_books[book_index]
        value_index, values = column.factorize()
        if len(values) > len(value_index):  # a long list of categories, most of them unused
            used, value_index = np.unique(value_index, return_inverse=True)
            values = [None if index < 0 else values[index] for index in used]
        keys = [None if is_missing(value) else category_key(value) for value in values]
        codes = [np.nan if key is None else book.get(key, np.nan) for key in keys]
        # A missing row has the index -1, which reads the NaN at the end.
        lookup = np.array([*codes, np.nan], np.float32 if len(book) < 2**24 else np.float64)
        new = [i for i in np.flatnonzero(np.isnan(lookup[:-1])) if keys[i] is not None]
        if new:
            counts = np.bincount(value_index[value_index >= 0], minlength=len(keys))
            unseen = [keys[i] for i in new if counts[i]]
            if unseen:
                none_known = np.isnan(lookup).all()
                if book and none_known and _text_flags(unseen).isdisjoint(_text_flags(book)):
                    raise TypeError(
                        f"Column {column.name!r} of X holds {unseen[0]!r}, but its categories were "
                        f"like {next(iter(book))!r}: give it the type that it had in training."
                    )
                share = counts[new].sum() / len(value_index)
                check_unseen(column.name, unseen, share, self._by_spelling[book_index])
        return np.asarray(lookup[value_index])

    def _encode_cells(self, frame: Frame) -> Array | None:
        """Encode a few rows cell by cell, which is faster than column by column.

        Return None if the frame holds anything but plain numbers and known categories.
        """
        if self.category_columns is None or self.count == 1:  # pandas would round a lone column
            return None
        if not frame.category_typed().issubset(self.category_columns):
            return None
        rows = [list(row) for row in frame.cells()]
        for row in rows:
            for i, book in zip(self.category_columns, self._code_books, strict=True):
                if not is_missing(row[i]):
                    # An unseen category becomes text, and so fails the test of types below.
                    row[i] = book.get(category_key(row[i]), "unknown")
            if not _PLAIN_TYPES.issuperset(map(type, row)):
                return None
        return np.array(rows, np.float64).reshape(frame.shape)

    def check_columns(self, table: Table) -> None:
        """Refuse a table whose columns differ from training's in number, name or order."""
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
    """A training table's features, and which of its category columns are unordered or text."""

    features: Features
    unordered: list[int]  # positions of the columns to split by category, and not by order
    text: list[int]  # positions of the category columns that have no category type

    @classmethod
    def of(cls, table: Table) -> "TrainingColumns":
        """Read the column names and the categories from a training table."""
        if not isinstance(table, Frame):
            return cls(Features(table.shape[1], None, [], []), [], [])
        found = {i: column for i, column in enumerate(table.columns()) if column.holds_categories}
        categories = [_categories(column) for column in found.values()]
        return cls(
            Features(len(table.names), table.names, categories, list(found)),
            [i for i, column in found.items() if not column.ordered],
            [i for i, column in found.items() if not column.has_category_type],
        )

    def check_text(self, rows: int, table: "Table | None" = None) -> None:
        """Warn of text columns that are unlikely to be meant as categories."""
        features = self.features

        def cells(position: int) -> Iterable[object]:
            return table.columns()[position].values() if isinstance(table, Frame) else ()

        for i, keys in zip(features.category_columns or [], features.categories, strict=False):
            if i in self.text:
                check_text(features.name_of(i), keys, rows, partial(cells, i))


def group_numbers(data: Encoded, position: int) -> Ranks:
    """Return each row's group: its category code plus 1, or 0 if it is missing or unseen."""
    return np.asarray(np.nan_to_num(column_of(data, position) + 1), np.int32)


def check_category_codes(features: Features, chosen: Iterable[int], data: Encoded) -> None:
    """Warn of numeric columns among `chosen` whose values are not valid category codes."""
    for i in sorted({*chosen} - {*(features.category_columns or [])}):
        check_codes(features.name_of(i), column_of(data, i).astype(np.float64))


def _text_flags(keys: Iterable[object]) -> set[bool]:
    """Return a set with True if any key is text, and with False if any key is a number."""
    return {isinstance(key, str) for key in keys}
