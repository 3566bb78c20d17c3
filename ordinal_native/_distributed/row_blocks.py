"""Dask collections as lists of delayed blocks of rows."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed

from .._common.array_types import Array

Collection: TypeAlias = Any  # a Dask array, frame or series, which share no typed base


def _row_blocks(collection: Collection, name: str, optimize: bool = True) -> list[Delayed]:
    """Split a Dask collection into delayed blocks of whole rows."""
    if not (is_dask_collection(collection) and hasattr(collection, "to_delayed")):
        raise TypeError(
            f"{name} is a {type(collection).__name__}, not a Dask array or frame: convert it, or "
            "use the ordinary estimator (to_local() after fitting)."
        )
    if isinstance(collection, da.Array):
        whole_rows = collection.rechunk({1: -1}) if collection.ndim == 2 else collection
        return list(whole_rows.to_delayed().ravel())
    return list(collection.to_delayed(optimize_graph=optimize))


def aligned(X: Collection, others: Mapping[str, Collection]) -> dict[str, list[Delayed]]:
    """Return the row blocks of X and of each other collection that is given, equally many of each.

    A Dask array with the same known length as an array X is rechunked to match X.
    """
    # Dask's optimiser would join a narrow column's partitions, and no longer as it does those of X.
    blocks = {"X": _row_blocks(X, "X", optimize=False)}
    for name, column in others.items():
        if column is None and name != "y":
            continue
        both_arrays = isinstance(X, da.Array) and isinstance(column, da.Array)
        if both_arrays and column.shape[0] == X.shape[0]:
            column = column.rechunk({0: X.chunks[0]})
        blocks[name] = _row_blocks(column, name, optimize=False)
        if len(blocks[name]) != len(blocks["X"]):
            raise ValueError(
                f"{name} has {len(blocks[name])} partitions but X has {len(blocks['X'])}: "
                "partition them alike."
            )
    return blocks


def map_rows(
    function: Callable[[object], Array],
    X: Collection,
    shape: tuple[int, ...],
    dtype: np.dtype[np.generic],
) -> da.Array:
    """Apply a function to each row block of X, and join the results into a Dask array.

    The function enters the task graph once. `shape` is the shape of one row's result.
    """
    blocks = _row_blocks(X, "X")
    shared = delayed(function, traverse=False)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    results = [
        da.from_delayed(delayed(operator.call)(shared, block), (rows, *shape), dtype)
        for block, rows in zip(blocks, lengths, strict=True)
    ]
    joined: da.Array = da.concatenate(results)
    return joined
