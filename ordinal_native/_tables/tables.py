"""The forms in which users give X, and their conversion to matrices of floats."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from .._common.array_types import FLOAT_TYPES, Array
from .cells import PLAIN_TYPES
from .frames import ArrayColumn, Column, Frame, Records

# An array, a nested list, a SciPy sparse matrix, a pandas or polars frame, an Arrow table, a dict
# or a list of dicts.
TableLike: TypeAlias = object
Sparse: TypeAlias = "sparse.csr_matrix[np.floating]"
Matrix: TypeAlias = "NDArray[np.floating] | Sparse"  # float32 or float64
Table: TypeAlias = "Frame | Array | Sparse"
# With more columns, making rows dense would cost more than the native predictor saves.
WIDEST_SPARSE = 2000


@dataclass(frozen=True)
class NumericColumns:
    """A frame's columns as numbers. They are copied into a matrix only for the rows in use."""

    columns: Sequence[Array]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.columns[0]), len(self.columns)

    def __getitem__(self, rows: slice) -> "NumericColumns":
        return NumericColumns([column[rows] for column in self.columns])


Encoded: TypeAlias = "NumericColumns | Array | Sparse"


def as_table(X: TableLike) -> Table:
    """Convert X to a `Frame`, a 2D array in its own dtype, or a CSR matrix."""
    # The usual cases come first, and skip check_array, which is slower than predicting.
    if type(X) is np.ndarray and X.dtype in FLOAT_TYPES and X.ndim == 2 and X.size:
        return X
    if type(X) is dict:
        return Records([X])
    if isinstance(X, list | tuple) and (not X or isinstance(X[0], Mapping)):
        return Records.of_list(X)
    if isinstance(X, Mapping) and not sparse.issparse(X):
        return Records.of_list([X])
    if isinstance(X, list) or type(X) is np.ndarray:
        array = np.asarray(X)
        if array.ndim == 2 and array.shape[1] and array.dtype.isnative:
            if array.dtype == object and PLAIN_TYPES.issuperset(map(type, array.flat)):
                return array.astype(np.float64)
            if array.dtype.kind in "biufmMOU":
                return array
        X = array
    frame = None if isinstance(X, np.ndarray) else Frame.of(X)
    if frame is not None:
        if not frame.names:
            raise ValueError("X has no columns: give at least one feature.")
        return frame
    is_flat_objects = isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "OU"
    if is_flat_objects or Column.of(X) is not None:
        raise ValueError(
            "X is not a table of rows and columns. "
            "Reshape your data: give a frame or a 2D array, such as "
            "to_frame() for one feature, or to_dict() for one row."
        )
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(_float_type(X.dtype)), np.nan)
    matrix = check_array(
        X,
        accept_sparse="csr",
        dtype=None if isinstance(X, np.ndarray) and is_real(X) else [np.float64, np.float32],
        ensure_all_finite=False,
        ensure_min_samples=0,
        input_name="X",
    )
    if isinstance(matrix, np.ndarray):
        return np.asarray(matrix)
    rows: Sparse = sparse.csr_matrix(matrix)
    if not rows.has_canonical_format:  # SciPy means the sum of repeated entries; LightGBM does not
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def row_count(table: Table) -> int:
    """Return a table's number of rows, without gathering the keys of records."""
    return len(table) if isinstance(table, Frame) else int(table.shape[0])


def is_real(table: Table) -> bool:
    """Return whether a table is an array or a sparse matrix of real numbers."""
    return not isinstance(table, Frame) and table.dtype.kind in "biuf"


def columns_to_read(table: Table, positions: Iterable[int]) -> dict[int, ArrayColumn]:
    """Return a table's columns by position. Of a table that `is_real`, return only these."""
    if isinstance(table, Frame):
        return dict(enumerate(table.columns()))
    chosen = positions if is_real(table) else range(table.shape[1])
    return {i: ArrayColumn(column_of(table, i), i) for i in chosen}


def _float_type(*dtypes: np.dtype[np.generic]) -> type[np.floating]:
    """Choose float32 if it holds these dtypes exactly, since that halves a copy; else float64."""
    return np.float32 if np.result_type(np.float32, *dtypes) == np.float32 else np.float64


def to_matrix(data: Encoded, rows: Array | slice | None = None) -> Matrix:
    """Return the given rows, or all, as a float matrix. Copy an array only if it must change."""
    if isinstance(data, NumericColumns):
        chosen = slice(None) if rows is None else rows
        shape = len(data.columns[0][chosen]), len(data.columns)
        dtype = _float_type(*{column.dtype for column in data.columns})
        matrix = np.empty(shape, dtype, order="F" if isinstance(chosen, slice) else "C")
        for i, column in enumerate(data.columns):
            matrix[:, i] = column[chosen]
        return matrix
    if not isinstance(data, np.ndarray):
        return data if rows is None else data[rows]
    if not isinstance(rows, np.ndarray):
        return np.asarray(data if rows is None else data[rows], _float_type(data.dtype))
    matrix = np.empty((len(rows), data.shape[1]), _float_type(data.dtype))
    for start in range(0, len(rows), 1024):  # in blocks, to avoid a full copy in the source dtype
        matrix[start : start + 1024] = data[rows[start : start + 1024]]
    return matrix


def column_of(data: Encoded, position: int) -> Array:
    """Return one feature's values as a dense vector."""
    if isinstance(data, NumericColumns):
        return data.columns[position]
    if isinstance(data, np.ndarray):
        return data[:, position]
    return data[:, [position]].toarray()[:, 0]


def with_columns(data: Encoded, replaced: Mapping[int, Array]) -> Encoded:
    """Return the table with other values in some columns. A dense one shares the rest."""
    if not replaced:
        return data
    if isinstance(data, np.ndarray | NumericColumns):
        return NumericColumns([replaced.get(i, column_of(data, i)) for i in range(data.shape[1])])
    others = data.astype(np.float64)
    others.data[np.isin(others.indices, [*replaced])] = 0
    rows = data.shape[0]
    places = np.tile(np.arange(rows), len(replaced)), np.repeat([*replaced], rows)
    new: Sparse = sparse.csr_matrix((np.concatenate([*replaced.values()]), places), data.shape)
    return sparse.csr_matrix(others + new)


def select_columns(data: Encoded, positions: Array) -> Encoded:
    """Return some of the features, or none."""
    if not isinstance(data, NumericColumns):
        return data[:, positions]
    if len(positions) == 0:
        return np.empty((data.shape[0], 0))
    return NumericColumns([data.columns[i] for i in positions.tolist()])


def to_floats(data: Encoded) -> Array | list[Array]:
    """Return a dense matrix, or a list of columns, in float32 or float64. Copy only if needed."""
    if type(data) is np.ndarray and data.dtype in FLOAT_TYPES:
        return data
    if isinstance(data, NumericColumns):
        return [_floats(column) for column in data.columns]
    return _floats(dense(data))


def _floats(array: Array) -> Array:
    return array if array.dtype in FLOAT_TYPES else array.astype(_float_type(array.dtype))


def dense(matrix: Matrix) -> NDArray[np.floating]:
    """Return the matrix as a dense array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def sample_positions(total: int, most: int) -> Array:
    """Return the positions of all rows, or of `most` drawn at random, the same at every call."""
    if total <= most:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, most, replace=False))
