"""The columns of arrays, frames and records. No other file knows pandas, polars or Arrow."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .._common.array_types import Array
from .cells import PLAIN_TYPES, in_seconds

if TYPE_CHECKING:
    import pandas as pd

# "text" stands for any values whose type does not say what they are. "enum" is polars' type.
ColumnType: TypeAlias = Literal[
    "number", "date", "duration", "text", "unordered", "ordered", "enum"
]

_EXACT_IN_FLOAT32 = (nw.Boolean, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16, nw.Float32)
_WIDER_THAN_NUMPY = nw.Int128, nw.UInt128
_TYPE_OF_NUMPY_KIND: dict[str, ColumnType] = dict.fromkeys("biuf", "number")
_TYPE_OF_NUMPY_KIND |= {"M": "date", "m": "duration"}

# To ask narwhals about these would take longer than to predict a row.
_NEVER_COLUMNS = np.ndarray, list, tuple, float, int, np.generic


class ArrayColumn:
    """One column of a NumPy array."""

    def __init__(self, values: Any, name: object) -> None:
        self._native, self.name = values, name

    @cached_property
    def type(self) -> ColumnType:
        """What the column's data type says that it holds."""
        values = self.values()
        if values.dtype == object and PLAIN_TYPES.issuperset(map(type, values)):
            return "number"
        return _TYPE_OF_NUMPY_KIND.get(values.dtype.kind, "text")

    def values(self) -> Array:
        """Return the column's values, with None or NaN where they are missing."""
        return np.asarray(self._native)

    def numbers(self) -> Array:
        """Return numbers, or times in seconds, with NaN where missing, and uncopied if possible."""
        values = self.values()
        if values.dtype.kind in "mM":
            return in_seconds(values)
        try:
            return values.astype(np.float64) if values.dtype == object else values
        except OverflowError:
            raise ValueError(
                f"Column {self.name!r} of X holds a whole number too large for a float: correct it."
            ) from None

    def factorize(self) -> tuple[Array, list[object]]:
        """Return each row's index into the distinct values (-1 if missing), and those values."""
        try:
            return self._factorize()
        except TypeError as error:
            raise TypeError(
                f"Column {self.name!r} of X holds containers ({error}), but each cell of that "
                "argument must be a single string, number or date: convert the column, or drop it."
            ) from None

    def _factorize(self) -> tuple[Array, list[object]]:
        values = self.values()
        if values.dtype != object:
            distinct, index = np.unique(values, return_inverse=True)
            return index, list(distinct)
        places: dict[object, int] = {}
        index = np.array([places.setdefault(value, len(places)) for value in values], np.intp)
        return index, list(places)


class Column(ArrayColumn):
    """One column of a frame, or a series of labels."""

    def __init__(self, series: nw.Series[Any], name: object) -> None:
        native, library = series.to_native(), series.implementation
        if library.is_pyarrow() or (library.is_pandas() and hasattr(native.dtype, "pyarrow_dtype")):
            native = _with_plain_strings(series.to_arrow() if library.is_pandas() else native)
            if native is not series.to_native():
                series = nw.from_native(native, series_only=True)
        elif library.is_pandas() and isinstance(
            native.dtype, dependencies.get_pandas().PeriodDtype
        ):
            native = native.dt.to_timestamp()
        super().__init__(native, name)
        self._series, self._dtype, self._library = series, series.dtype, series.implementation

    @classmethod
    def of(cls, values: object) -> "Column | None":
        """Wrap a series, a pandas or Arrow array or a one-column frame. Otherwise return None."""
        if isinstance(values, _NEVER_COLUMNS):
            return None
        pandas, arrow = dependencies.get_pandas(), dependencies.get_pyarrow()
        if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
            values = pandas.Series(values)
        elif arrow and isinstance(values, arrow.Array):
            values = arrow.chunked_array([values])
        elif (frame := Frame.of(values)) is not None and frame.shape[1] == 1:
            return frame.columns()[0]
        series = nw.from_native(values, series_only=True, pass_through=True)
        return cls(series, series.name) if isinstance(series, nw.Series) else None

    @property
    def is_ordered(self) -> bool:
        """Whether the data type lists categories in an order."""
        if self._library.is_polars():  # its Categorical shares one list with other columns
            return self._dtype == nw.Enum
        is_listed = self._dtype in (nw.Categorical, nw.Enum)
        return is_listed and nw.is_ordered_categorical(self._series)

    @cached_property
    def type(self) -> ColumnType:
        """What the column's data type says that it holds."""
        dtype = self._dtype
        if dtype.is_numeric() or dtype == nw.Boolean:
            return "number"
        if self.is_ordered:
            return "enum" if self._library.is_polars() else "ordered"
        if dtype == nw.Categorical:
            return "unordered"
        if dtype.is_nested() or (dtype == nw.Object and self._library.is_polars()):
            raise TypeError(
                f"Column {self.name!r} of X has dtype {dtype}: convert it to numbers, or drop it."
            )
        return "text" if dtype == nw.String else super().type

    def values(self) -> Array:
        """Return the column's values, with None or NaN where they are missing."""
        native, dtype = self._native, self._dtype
        if self._library.is_pyarrow() and dtype == nw.Categorical:
            return np.asarray(native.cast(native.type.value_type))
        if dtype in _WIDER_THAN_NUMPY:
            return np.array(native.to_list())
        if self._library.is_pandas() and dtype == nw.Datetime and native.dt.tz:
            native = native.dt.tz_convert(None)  # to UTC
        return np.asarray(native)

    def numbers(self) -> Array:
        """Return numbers, or times in seconds, with NaN where missing, and uncopied if possible."""
        series, dtype = self._series, self._dtype
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            return super().numbers()
        if self._library.is_pandas():
            if isinstance(self._native.dtype, np.dtype):
                return self._native.to_numpy()  # type: ignore[no-any-return]
            floats = np.float32 if dtype in _EXACT_IN_FLOAT32 else np.float64
            return np.asarray(self._native.to_numpy(floats, na_value=np.nan))
        if dtype == nw.Decimal:  # only a cast through text is sure to give the nearest float
            return series.cast(nw.String).cast(nw.Float64).to_numpy()
        if dtype == nw.Boolean or dtype in _WIDER_THAN_NUMPY:
            series = series.cast(nw.Float32 if dtype == nw.Boolean else nw.Float64)
        return series.to_numpy()

    def take(self, rows: Array) -> Any:
        """Return some rows as a series of the same type."""
        return self._series[rows].to_native()

    def _factorize(self) -> tuple[Array, list[object]]:
        native, series, dtype = self._native, self._series, self._dtype
        if self._library.is_pandas():
            if dtype in (nw.Categorical, nw.Enum):
                return native.array.codes, native.dtype.categories.tolist()
            codes, found = native.factorize()
            return codes, found.tolist()
        is_plain_number = (
            dtype.is_integer() or dtype.is_float()
        ) and dtype not in _WIDER_THAN_NUMPY
        if not (is_plain_number or dtype in (nw.String, nw.Categorical, nw.Enum)):
            return ArrayColumn(np.array(series.to_list(), object), self.name).factorize()
        if self._library.is_pyarrow():
            encoded = native.dictionary_encode().combine_chunks()
            codes = encoded.indices.cast("int64").fill_null(-1).to_numpy()
            return codes, encoded.dictionary.to_pylist()
        listed: list[Any] = (
            list(dtype.categories)
            if isinstance(dtype, nw.Enum)
            else sorted(series.unique().drop_nulls().to_list())
        )
        if not listed:
            return np.full(len(series), -1), []
        indices = series.replace_strict(listed, [*range(len(listed))], return_dtype=nw.Int32)
        return indices.fill_null(-1).to_numpy(), listed


def _with_plain_strings(values: Any) -> Any:
    """Return Arrow values as a chunked array without string views, which few kernels take."""
    arrow = dependencies.get_pyarrow()
    values = arrow.chunked_array([values]) if isinstance(values, arrow.Array) else values
    stored, plain = values.type, arrow.large_string()
    if not arrow.types.is_dictionary(stored):
        return values.cast(plain) if str(stored) == "string_view" else values
    if str(stored.value_type) != "string_view":
        return values
    return values.cast(arrow.dictionary(arrow.int32(), plain, stored.ordered))


def declared_order(labels: object) -> list[object] | None:
    """Return the categories of an ordered Categorical, Enum or Arrow dictionary, or else None."""
    column = Column.of(labels)
    return column.factorize()[1] if column is not None and column.is_ordered else None


def pandas_index(values: object) -> "pd.Index[Any] | None":
    """Return the index of a pandas frame or series, or None for anything else."""
    if dependencies.is_pandas_dataframe(values) or dependencies.is_pandas_series(values):
        return values.index
    return None


class Frame:
    """A table whose columns have names and types."""

    def __init__(self, native: Any, names: list[str], first_row: int = 0) -> None:
        self.native = native  # a pandas frame, whose names may repeat, or a narwhals one
        self.names = names
        self.first_row = first_row  # in the table that this one was cut from

    def __len__(self) -> int:
        return len(self.native)

    @classmethod
    def of(cls, X: object) -> Self | None:
        """Wrap X if it is a pandas, polars or Arrow table. Otherwise return None."""
        if dependencies.is_pandas_dataframe(X):
            return cls(X, list(map(str, X.columns.tolist())))
        arrow = dependencies.get_pyarrow()
        if arrow and isinstance(X, arrow.RecordBatch):
            X = arrow.Table.from_batches([X])
        if dependencies.is_pyarrow_table(X):  # the index of a pandas frame is no feature
            index = (X.schema.pandas_metadata or {}).get("index_columns", [])
            X = X.drop_columns([name for name in index if name in X.column_names])
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(
                f"X is a lazy {type(X).__name__}: give its result, from collect() or compute()."
            )
        return cls(frame, frame.columns) if isinstance(frame, nw.DataFrame) else None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.native), len(self.names)

    @property
    def original(self) -> object:
        """The frame as an object of its own library, without the narwhals wrapper."""
        return self.native.to_native() if isinstance(self.native, nw.DataFrame) else self.native

    def __getitem__(self, rows: slice) -> "Frame":
        by_position = self.native if isinstance(self.native, nw.DataFrame) else self.native.iloc
        return Frame(by_position[rows], self.names, self.first_row + (rows.start or 0))

    def select(self, positions: list[int]) -> "Frame":
        """Return some of the columns, in the given order."""
        by_position = self.native if isinstance(self.native, nw.DataFrame) else self.native.iloc
        return Frame(by_position[:, positions], [self.names[i] for i in positions], self.first_row)

    def cells(self) -> list[Sequence[object]]:
        """Return each row's values as Python objects."""
        if isinstance(self.native, nw.DataFrame):
            return list(self.native.rows())
        return list(self.native.to_numpy(object).tolist())

    def columns(self) -> list[Column]:
        """Return each column as a `Column`, from left to right."""
        if isinstance(self.native, nw.DataFrame):
            each: list[Any] = [*self.native.iter_columns()]
        else:
            each = [nw.from_native(series, series_only=True) for _, series in self.native.items()]
        return [Column(series, name) for series, name in zip(each, self.names, strict=True)]


class Records(Frame):
    """A list of dicts, each of which is a row. Their keys are gathered only if they are needed."""

    def __init__(
        self, native: list[dict[Any, Any]], keys: list[Any] | None = None, first_row: int = 0
    ) -> None:
        """If `keys` are given, only those are read."""
        self.native, self._chosen, self.first_row = native, keys, first_row

    @classmethod
    def of_list(cls, records: Sequence[object]) -> Self:
        """Check that all rows are mappings. Copy other kinds, which may invent absent keys."""
        for i, record in enumerate(records):
            if not isinstance(record, dict | Mapping):
                raise TypeError(f"X is {record!r:.60} at row {i}: give a dict for every row.")
        return cls([one if type(one) is dict else dict(one) for one in records])  # type: ignore[call-overload]

    @cached_property
    def _keys(self) -> list[Any]:
        return self._chosen or [*dict.fromkeys(key for record in self.native for key in record)]

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        """The keys of all records, as text."""
        return [*map(str, self._keys)]

    def __getitem__(self, rows: slice) -> "Records":
        return Records(self.native[rows], self._chosen, self.first_row + (rows.start or 0))

    def select(self, positions: list[int]) -> "Records":
        """Return some of the columns, in the given order."""
        return Records(self.native, [self._keys[i] for i in positions], self.first_row)

    def cells(self) -> list[Sequence[Any]]:
        """Return each row's values. Refuse a record that lacks a key."""
        try:
            return [[record[key] for key in self._keys] for record in self.native]
        except KeyError as error:
            (key,) = error.args
            row = [key in record for record in self.native].index(False)
            raise self.absent_key_error(key, row) from None

    def absent_key_error(self, key: object, row: int) -> ValueError:
        """Build the error for a record that lacks a key."""
        return ValueError(
            f"X has no key {key!r} at row {self.first_row + row}: give it in every record, with "
            "None where its value is missing."
        )

    def columns(self) -> list[ArrayColumn]:  # type: ignore[override]
        """Return each key's values."""
        rows = self.cells()
        if not self.names:
            raise ValueError("X has no columns: give at least one feature.")
        if len(rows) == 1 and all(isinstance(x, list | tuple) or np.ndim(x) for x in rows[0]):
            raise TypeError("X is a dict of columns: give a frame, or a dict for each row.")
        by_key = zip(*rows, strict=True)
        return [
            ArrayColumn(np.fromiter(values, object, len(self)), name)
            for values, name in zip(by_key, self.names, strict=True)
        ]
