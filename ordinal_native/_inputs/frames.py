"""pandas, polars and Arrow columns, read through narwhals. No other file knows these libraries."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from numpy.typing import NDArray

from .cells import show_bad_cell

if TYPE_CHECKING:
    import pandas as pd

_EXACT_IN_FLOAT32 = (nw.Boolean, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16, nw.Float32)

# To ask narwhals about these would take longer than to predict a row.
_NEVER_COLUMNS = np.ndarray, list, tuple, float, int, np.generic


class Column:
    """One column of a frame, or a series of labels."""

    def __init__(self, series: nw.Series[Any], name: object, first_row: int = 0) -> None:
        self.name, self._first_row = name, first_row
        self._native = series.to_native()
        # Dates in an Arrow table count as categories, like the objects that pandas makes of them.
        self._in_arrow_table = series.implementation.is_pyarrow()
        if series.implementation.is_pandas() and hasattr(self._native.dtype, "pyarrow_dtype"):
            self._native = dependencies.get_pyarrow().chunked_array(series.to_arrow())
            series = nw.from_native(self._native, series_only=True)
        self._series, self._dtype, self._library = series, series.dtype, series.implementation

    @classmethod
    def of(cls, values: object) -> Self | None:
        """Wrap a series, a pandas or Arrow array or a one-column frame. Otherwise return None."""
        if isinstance(values, _NEVER_COLUMNS):
            return None
        pandas, arrow = dependencies.get_pandas(), dependencies.get_pyarrow()
        if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
            values = pandas.Series(values)
        elif arrow and isinstance(values, arrow.Array):
            values = arrow.chunked_array([values])
        elif (frame := Frame.of(values)) is not None and frame.shape[1] == 1:
            values = frame.natives()[0]
        series = nw.from_native(values, series_only=True, pass_through=True)
        return cls(series, series.name) if isinstance(series, nw.Series) else None

    @property
    def ordered(self) -> bool:
        """Whether the type gives the categories an order."""
        return self._has_dictionary and nw.is_ordered_categorical(self._series)

    @property
    def has_category_type(self) -> bool:
        """Whether the column's type is Categorical or Enum, rather than plain text."""
        return self._dtype in (nw.Categorical, nw.Enum)

    @property
    def _has_dictionary(self) -> bool:
        """Whether the column's type has its own list of categories.

        polars' Categorical shares its list with other columns, so it is read like text.
        """
        if self._library.is_polars():
            return self._dtype == nw.Enum
        return self.has_category_type

    @property
    def holds_categories(self) -> bool:
        """Whether the column is text, or has a category type."""
        if self._library.is_pandas() and self._native.dtype == object:
            present = self._native.dropna()
            return not all(isinstance(value, numbers.Number | np.bool_) for value in present)
        if self._in_arrow_table and self._dtype in (nw.Date, nw.Time, nw.Binary):
            return True
        return self.has_category_type or self._dtype == nw.String

    def declared(self) -> list[object] | None:
        """Return the categories that the type lists, in its order, or None if it lists none."""
        return self.factorize()[1] if self._has_dictionary else None

    def factorize(self) -> tuple[NDArray[np.integer], list[object]]:
        """Return each row's index into the distinct values (-1 if missing), and those values."""
        native, series = self._native, self._series
        if self._library.is_pandas():
            if self._has_dictionary:
                return native.array.codes, native.dtype.categories.tolist()
            codes, found = native.factorize()
            return codes, found.tolist()
        if self._library.is_pyarrow():
            encoded = native.dictionary_encode().combine_chunks()
            codes = encoded.indices.cast("int64").fill_null(-1).to_numpy()
            return codes, encoded.dictionary.to_pylist()
        listed: list[object] = (
            list(self._dtype.categories)
            if isinstance(self._dtype, nw.Enum)
            else series.unique().drop_nulls().to_list()
        )
        if not listed:
            return np.full(len(series), -1), []
        indices = series.replace_strict(listed, [*range(len(listed))], return_dtype=nw.Int32)
        return indices.fill_null(-1).to_numpy(), listed

    def values(self) -> NDArray[Any]:
        """Return the column's values as an array, with None or NaN where they are missing."""
        if self._library.is_pyarrow() and self._has_dictionary:
            return np.asarray(self._native.cast(self._native.type.value_type))
        return np.asarray(self._native)

    def numbers(self) -> NDArray[Any]:
        """Return the column as real numbers, with NaN where missing, and uncopied if possible."""
        series, dtype = self._series, self._dtype
        if self._library.is_pandas() and not self.holds_categories:
            stored = self._native.dtype
            if isinstance(stored, np.dtype) and stored.kind in "biuf":
                return self._native.to_numpy()  # type: ignore[no-any-return]
            if dtype.is_numeric() or dtype == nw.Boolean or _is_sparse_or_object(stored):
                floats = np.float32 if dtype in _EXACT_IN_FLOAT32 else np.float64
                return np.asarray(self._native.to_numpy(floats, na_value=np.nan))
        elif dtype == nw.Decimal:  # only a cast through text is sure to give the nearest float
            return series.cast(nw.String).cast(nw.Float64).to_numpy()
        elif dtype == nw.Boolean or dtype == nw.Int128:
            return series.cast(nw.Float32 if dtype == nw.Boolean else nw.Float64).to_numpy()
        elif dtype.is_numeric():
            return series.to_numpy()
        if series.null_count() == len(series):  # an all-null column is accepted in any type
            return np.full(len(series), np.nan, np.float32)
        if self.holds_categories and (bad_cell := show_bad_cell(self.values(), self._first_row)):
            raise TypeError(
                f"Column {self.name!r} of X is {bad_cell}: convert it to numbers, as in training."
            )
        shown = getattr(self._native, "dtype", dtype)
        raise TypeError(
            f"Column {self.name!r} of X has dtype {shown}: convert it to numbers, or drop it."
        )


def declared_order(labels: object) -> list[object] | None:
    """Return the categories of an ordered Categorical, Enum or Arrow dictionary, or else None."""
    column = Column.of(labels)
    return column.declared() if column is not None and column.ordered else None


def pandas_index(values: object) -> "pd.Index[Any] | None":
    """Return the index of a pandas frame or series, or None for anything else."""
    if dependencies.is_pandas_dataframe(values) or dependencies.is_pandas_series(values):
        return values.index
    return None


def _is_sparse_or_object(dtype: object) -> bool:
    return dtype == np.dtype(object) or isinstance(dtype, dependencies.get_pandas().SparseDtype)


@dataclass(frozen=True)
class Frame:
    """A table whose columns have names and types."""

    native: Any  # a pandas frame, whose names may repeat, or a narwhals one
    names: list[str]
    first_row: int = 0  # in the table that this one was cut from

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

    def category_typed(self) -> set[int]:
        """Return the positions of the columns with a category type or, in pandas, any objects."""
        if isinstance(self.native, nw.DataFrame):
            dtypes = self.native.schema.dtypes()
            return {
                i for i, dtype in enumerate(dtypes) if isinstance(dtype, nw.Categorical | nw.Enum)
            }
        return {i for i, dtype in enumerate(self.native.dtypes.tolist()) if dtype.kind == "O"}

    def cells(self) -> list[Sequence[object]]:
        """Return each row's values as Python objects."""
        if isinstance(self.native, nw.DataFrame):
            return list(self.native.rows())
        return list(self.native.to_numpy(object).tolist())

    def natives(self) -> list[object]:
        """Return each column as a series of the frame's own library."""
        if isinstance(self.native, nw.DataFrame):
            return [series.to_native() for series in self.native.iter_columns()]
        return [series for _, series in self.native.items()]

    def columns(self) -> list[Column]:
        """Return each column as a `Column`, from left to right."""
        return [
            Column(nw.from_native(native, series_only=True), name, self.first_row)
            for native, name in zip(self.natives(), self.names, strict=True)
        ]
