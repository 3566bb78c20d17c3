"""The names and categories of a model's columns, and the encoding of a table as numbers."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from .._common.array_types import FLOAT_TYPES, Array, Ranks, Record
from .._common.messages import first_few
from .._native.cell_reader import read_cells
from .cells import Lookup, as_python, read_cell, types_among
from .frames import ArrayColumn, Frame, Records
from .tables import (
    Encoded,
    NumericColumns,
    Table,
    column_of,
    columns_to_read,
    is_real,
    with_columns,
)

Key: TypeAlias = str | float  # a category, as JSON can hold it
# A "code" column has categories that may come in an array. An "empty" one had no value in training.
ColumnKind: TypeAlias = Literal["number", "date", "duration", "code", "empty"]

_FEW_ROWS = 16  # up to here, fetching a frame's cells is faster than fetching its columns


def category_key(value: object) -> Key:
    """Convert a category to a key that JSON can hold: numbers and text stay, the rest is text."""
    value = as_python(value)
    return value if isinstance(value, str | int | float) else str(value)


def _name_for_lightgbm(name: str) -> str:
    """Replace the characters that LightGBM's file format does not allow in a feature name."""
    return re.sub(r'[\s\x00-\x1f\ud800-\udfff",:\[\]{}]', "_", name) or "_"


@dataclass(frozen=True)
class Features:
    """The number, names and categories of the columns that a model was fitted on."""

    count: int
    names: list[str] | None  # None if it was fitted on an array
    categories: list[list[Key]]  # one list for each category column, from left to right
    # The positions of the category columns. None if a Dataset had already freed its frame.
    category_columns: list[int] | None
    column_kinds: Sequence[tuple[int, ColumnKind]] = ()  # by position, unless that is "number"
    is_read_alike_by_lightgbm: bool = True

    def record(self) -> Record:
        """Return the fields as a record for a model file. ``Features(**record)`` is the inverse."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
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
    def kinds(self) -> dict[int, ColumnKind]:
        """`column_kinds` as a mapping."""
        return dict(self.column_kinds)

    @cached_property
    def takes_arrays(self) -> bool:
        """Whether an array can hold every column, which it cannot do for a frame's categories."""
        return len(self.categories) == [*self.kinds.values()].count("code")

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return [Lookup(keys) for keys in self.categories]

    def keeping_categories_of(self, used: Iterable[int]) -> "Features":
        """Return these features with no categories in the columns that are not `used`."""
        if self.category_columns is None:
            return self
        kept, listed = set(used), zip(self.category_columns, self.categories, strict=True)
        return replace(self, categories=[keys if i in kept else [] for i, keys in listed])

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

    def matched(self, table: Table) -> Table:
        """Return the training columns of a table: a frame's by name, and otherwise by position."""
        if isinstance(table, Records) and len(table) == 0:
            return Records([], self.names or [*range(self.count)])
        if isinstance(table, Frame) and self.names is not None and table.names != self.names:
            return table.select(_positions_of(self.names, table))
        if table.shape[1] != self.count:
            raise ValueError(
                f"X has {table.shape[1]} features, but the model was fitted on {self.count}: "
                "give the same columns."
            )
        return table

    def encode(self, table: Table) -> Encoded:
        """Convert a table to numbers: a category becomes its code, or NaN if it is unseen."""
        if isinstance(table, Records) and self.names is not None:
            cells = self._encode_cells(table.native, self._record_keys)
            if cells is not None:
                return cells
        elif type(table) is np.ndarray and table.shape[1] == self._plain_width and is_real(table):
            return table
        table = self.matched(table)
        if not isinstance(table, Frame):
            if not self.takes_arrays:
                raise TypeError("X is an array, but the model has category columns: give a frame.")
            if not self.column_kinds and is_real(table):
                return table
            return with_columns(table, self._encode_columns(table, 0))
        # pandas would round the cells of a lone column, and polars those of short durations.
        is_exact = self.count > 1 and "duration" not in self.kinds.values()
        if isinstance(table, Records) or (0 < len(table) <= _FEW_ROWS and is_exact):
            cells = self._encode_cells(table.cells(), tuple(range(self.count)))
            if cells is not None:
                return cells
        return NumericColumns([*self._encode_columns(table, table.first_row).values()])

    def encode_request(self, X: object) -> Array | None:
        """Encode X if it is one record, or one row of floats that no check could object to."""
        if type(X) is np.ndarray:
            return X if X.shape == self._plain_row_shape and X.dtype in FLOAT_TYPES else None
        is_record = type(X) is dict and self.names is not None
        return self._encode_cells([X], self._record_keys) if is_record else None

    def _encode_columns(self, table: Table, first_row: int) -> dict[int, Array]:
        columns, positions = columns_to_read(table, self.kinds), self.category_columns
        if positions is None and isinstance(table, Records):
            raise TypeError(
                "X holds records, but the model does not know which of its columns are categories, "
                "because its Dataset was already constructed. Give a frame, or train on a Dataset "
                "that is not yet constructed."
            )
        if positions is None:
            positions = [i for i, column in columns.items() if column.type != "number"]
        if len(positions) != len(self.categories):
            raise ValueError(
                f"X has {len(positions)} category columns, but training had "
                f"{len(self.categories)}: give each column the dtype that it had then."
            )
        lookups, encoded = dict(zip(positions, self._lookups, strict=True)), {}
        for i, column in columns.items():
            kind = self.kinds.get(i, "number")
            if kind == "empty" or (i in lookups and not lookups[i].exact):
                encoded[i] = np.full(table.shape[0], np.nan, np.float32)
            elif i in lookups:
                encoded[i] = _codes(column, lookups[i])
            elif column.type == kind:
                encoded[i] = column.numbers()
            else:
                encoded[i] = _parsed(column, kind, first_row)
        return encoded

    @cached_property
    def _plain_width(self) -> int | None:
        """The number of columns, if they all hold numbers that need no encoding."""
        return None if self.categories or self.column_kinds else self.count

    @cached_property
    def _plain_row_shape(self) -> tuple[int, int | None]:
        """The shape of one such row. Named columns get no width, so that an array is warned of."""
        return 1, self._plain_width if self.names is None or self.numbered else None

    @cached_property
    def _record_keys(self) -> tuple[str, ...]:
        return tuple(self.names or ())

    @cached_property
    def _lookup_by_column(self) -> dict[int, Lookup]:
        return dict(zip(self.category_columns or (), self._lookups, strict=False))

    @cached_property
    def _known_cells(self) -> tuple[dict[object, int] | None, ...]:
        """For each column, the values whose codes are known, or None if it holds plain numbers."""
        known: dict[int, dict[object, int]] = {i: {} for i in self.kinds}
        known |= {i: lookup.exact for i, lookup in self._lookup_by_column.items()}
        return tuple(map(known.get, range(self.count)))

    def _encode_cells(self, rows: list[Any], keys: tuple[object, ...]) -> Array | None:
        """Encode rows cell by cell. Return None if only whole columns can tell, or name a fault."""
        if self.category_columns is None:
            return None
        try:
            return read_cells(rows, keys, self._known_cells, self._read_cell)
        except (KeyError, TypeError, ValueError, OverflowError):
            return None

    def _read_cell(self, position: int, value: object) -> float:
        """Encode a value that is neither a plain number nor a known category."""
        kind, lookup = self.kinds.get(position, "number"), self._lookup_by_column.get(position)
        if value is None or kind == "empty" or (lookup is not None and not lookup.exact):
            return math.nan
        hash(value)  # which refuses a list or a dict
        if lookup is None:
            found, number = read_cell(value)
            if found in (kind, "missing"):
                return number
        elif (code := lookup.find(value)) >= 0:
            return code
        elif not _is_of_other_type([value], lookup):
            return math.nan
        raise TypeError


def _positions_of(wanted: list[str], table: Frame) -> list[int]:
    """Find each wanted column among the given ones, also under the name that LightGBM stores."""
    given = table.names
    lookup = Lookup([*given, *map(_name_for_lightgbm, given)])
    positions = [place % len(given) if place >= 0 else -1 for place in map(lookup.find, wanted)]
    takers, namesakes = Counter(positions), Counter(given)
    for name, position in zip(wanted, positions, strict=True):
        if position < 0 and isinstance(table, Records):
            raise table.absent_key_error(name, 0)
        if position < 0 or takers[position] > 1 or namesakes[given[position]] > 1:
            fault = "lacks the column" if position < 0 else "has no single column"
            raise ValueError(
                f"X {fault} {name!r} among its columns {first_few(given)}: give each "
                f"of the {len(wanted)} columns that the model was fitted on, once."
            )
    return positions


def _codes(column: ArrayColumn, lookup: Lookup) -> Array:
    """Return each row's training code in a category column, or NaN if missing or unseen."""
    value_index, values = column.factorize()
    if len(values) > len(value_index):  # a long list of categories, most of them unused
        used, value_index = np.unique(value_index, return_inverse=True)
        values = [None if index < 0 else values[index] for index in used]
    # A missing row has the index -1, which reads the last code.
    codes = np.array([*map(lookup.find, values), -1])
    if codes.max() < 0 and _is_of_other_type(values, lookup):
        unseen = next(value for value in values if read_cell(value)[0] != "missing")
        raise TypeError(
            f"Column {column.name!r} of X holds {as_python(unseen)!r}, but its categories were "
            f"like {next(iter(lookup.exact))!r}: give it the type that it had in training."
        )
    floats = np.float32 if len(lookup.exact) < 2**24 else np.float64
    return np.asarray(np.where(codes < 0, np.nan, codes).astype(floats)[value_index])


def _is_of_other_type(values: Sequence[object], lookup: Lookup) -> bool:
    """Tell whether unseen values are numbers where the categories are words, or the reverse."""
    if "text" in lookup.types and isinstance(values[0] if values else None, str):
        return False
    present = [category_key(value) for value in values if read_cell(value)[0] != "missing"]
    return bool(present) and types_among(present).isdisjoint(lookup.types)


def _parsed(column: ArrayColumn, kind: ColumnKind, first_row: int) -> Array:
    """Read a column of numbers, dates or durations whose data type does not say so."""
    value_index, values = column.factorize()
    kinds, numbers = zip(*map(read_cell, [*values, None]), strict=True)  # -1 reads the None
    is_wrong = np.array([one not in (kind, "missing") for one in kinds])[value_index]
    if is_wrong.any():
        row, what = int(is_wrong.argmax()), {"date": "an ISO date"}.get(kind, f"a {kind}")
        raise TypeError(
            f"Column {column.name!r} of X is {as_python(values[value_index[row]])!r:.60} at row "
            f"{first_row + row}, which is not {what}. Convert the column to numbers or dates, of "
            "one kind in fit and in prediction; or, if it holds categories, give a frame in which "
            "it has a category type."
        )
    return np.asarray(np.array(numbers)[value_index])


def group_numbers(data: Encoded, position: int) -> Ranks:
    """Return each row's group: its category code plus 1, or 0 if it is missing or unseen."""
    return np.asarray(np.nan_to_num(column_of(data, position) + 1), np.int32)
