"""Dask collections as lists of delayed blocks of rows."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.delayed import Delayed, delayed

from .._common.array_types import Array
from .._outcomes.ranges import Ranges

Collection: TypeAlias = Any  # a Dask array, frame or series, which share no typed base


def _whole_rows(collection: Collection, name: str) -> Collection:
    """Check a Dask collection, and give an array one chunk across its columns."""
    if isinstance(collection, Ranges):
        raise TypeError("Ranges are not possible on a cluster: use the ordinary estimator.")
    if not isinstance(collection, da.Array | dd.DataFrame | dd.Series):
        raise TypeError(
            f"{name} is a {type(collection).__name__}, not a Dask array or frame: convert it, or "
            "use the ordinary estimator (to_local() after fitting)."
        )
    is_matrix = isinstance(collection, da.Array) and collection.ndim == 2
    return collection.rechunk({1: -1}) if is_matrix else collection


def aligned(X: Collection, others: Mapping[str, Collection]) -> dict[str, list[Delayed]]:
    """Return the row blocks of X and of each other collection that is given, equally many of each.

    A Dask array with the same known length as an array X is rechunked to match X.
    """
    given = {"X": (X := _whole_rows(X, "X"))}
    for name, column in others.items():
        if column is None and name != "y":
            continue
        column = _whole_rows(column, name)
        both_arrays = isinstance(X, da.Array) and isinstance(column, da.Array)
        if both_arrays and column.shape[0] == X.shape[0]:
            column = column.rechunk({0: X.chunks[0]})
        if isinstance(X, da.Array) and column.npartitions != X.npartitions and not both_arrays:
            column = column.optimize()  # as a frame is, when it becomes an array
        if column.npartitions != X.npartitions:
            raise ValueError(
                f"{name} has {column.npartitions} partitions but X has {X.npartitions}: partition "
                "them alike. If they come from one frame, pass its columns as they are, and "
                "persist only the whole frame."
            )
        given[name] = column
    frames = {name: one for name, one in given.items() if not isinstance(one, da.Array)}
    blocks = dict(zip(frames, _blocks_of_frames([*frames.values()]), strict=True))
    return {name: blocks.get(name) or [*one.to_delayed().ravel()] for name, one in given.items()}


def _blocks_of_frames(frames: list[Collection]) -> list[list[Delayed]]:
    """Return the partitions of some frames and series, which read only the columns that they need.

    They are simplified as one expression, or each could get a shuffle of its own, with its rows in
    another order. The whole optimiser would also join partitions, and not alike for all of them.
    """
    if not frames:
        return []
    unchecked = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
    joint = frames[0].map_partitions(_as_tuple, *frames[1:], **unchecked)
    partitions = joint.simplify().to_delayed(optimize_graph=False)
    return [[partition[i] for partition in partitions] for i in range(len(frames))]


def _as_tuple(*blocks: object) -> tuple[object, ...]:
    return blocks


def for_each_partition(
    function: Callable[..., Any], blocks: Mapping[str, list[Delayed]]
) -> list[Delayed]:
    """Call a function on the blocks of each partition. It enters the task graph once."""
    shared = delayed(function, traverse=False)
    return [delayed(operator.call)(shared, *row) for row in zip(*blocks.values(), strict=True)]


def map_rows(
    function: Callable[[object], Array],
    X: Collection,
    shape: tuple[int, ...],
    dtype: np.dtype[np.generic],
) -> da.Array:
    """Apply a function to each row block of X, and join the results into a Dask array.

    `shape` is the shape of one row's result.
    """
    blocks = for_each_partition(function, aligned(X, {}))
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    results = [
        da.from_delayed(block, (rows, *shape), dtype)
        for block, rows in zip(blocks, lengths, strict=True)
    ]
    joined: da.Array = da.concatenate(results)
    return joined
