"""What a worker does with one partition before training, and how the client joins the answers.

Only counts, labels and category names go to the client.
"""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import FLOAT_TYPES, Array, Floats
from .._inputs.arrays import as_numbers, check_length, check_weight
from .._inputs.class_weights import with_level_weights
from .._inputs.features import Features, Key, TrainingColumns, sorted_keys
from .._inputs.frames import declared_order
from .._inputs.labels import (
    MAX_LEVELS,
    distinct_labels,
    order_labels,
    stated_levels,
    training_levels,
)
from .._inputs.levels import Levels
from .._inputs.rows import LevelTotals, Rows
from .._inputs.tables import Matrix, TableLike, as_table, to_matrix


class Outline(NamedTuple):
    """A partition's columns and labels."""

    columns: TrainingColumns
    rows: int
    labels: list[object]
    declared: list[object] | None


@contextlib.contextmanager
def _in_partition(index: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise type(error)(f"In partition {index}: {error}") from None


def outline(index: int, X: TableLike, y: ArrayLike) -> Outline | None:
    """None for a partition without rows."""
    with _in_partition(index):
        table = as_table(X)
        check_length(np.asarray(y), "y", table.shape[0], "X")
        if table.shape[0] == 0:
            return None
        columns, labels = TrainingColumns.of(table), distinct_labels(y)
        if len(labels) > MAX_LEVELS:
            order_labels(labels)  # refuses them here, so that they do not travel
        return Outline(columns, table.shape[0], labels, declared_order(y))


def join(
    outlines: Sequence[Outline], levels: Iterable[object] | None
) -> tuple[Levels, Features, list[int]]:
    """The levels, the columns and the unordered category columns of all partitions."""
    if not outlines:
        raise ValueError("X has no rows: training needs weight on at least two levels.")
    if levels is None and any(other.declared != outlines[0].declared for other in outlines):
        raise ValueError("The partitions of y declare different orders: state one in levels=.")
    found = stated_levels(None, outlines[0].declared if levels is None else levels)
    found = training_levels(found, lambda: list({x for part in outlines for x in part.labels}), "y")

    lists: dict[int, list[list[Key]]] = {}
    for part in outlines:
        for column, keys in zip(
            part.columns.features.category_columns or [],
            part.columns.features.categories,
            strict=True,
        ):
            lists.setdefault(column, []).append(keys)
    unordered = sorted({column for part in outlines for column in part.columns.unordered})
    categories = []
    for column, each in sorted(lists.items()):
        if all(keys == each[0] for keys in each):
            categories.append(each[0])
        elif column in unordered:
            categories.append(sorted_keys({key for keys in each for key in keys}))
        else:
            raise ValueError(
                f"The partitions of X order the categories of column {column} differently: "
                "give it one CategoricalDtype."
            )
    features = dataclasses.replace(
        outlines[0].columns.features, categories=categories, category_columns=sorted(lists)
    )
    text = [column for part in outlines for column in part.columns.text]
    TrainingColumns(features, unordered, text).check_text(sum(part.rows for part in outlines))
    return found, features, unordered


def _ranks_and_weights(
    index: int, y: ArrayLike, weight: ArrayLike | None, levels: Levels
) -> tuple[Array, Array | None]:
    with _in_partition(index):
        rank = levels.ranks(y)
        if weight is not None:
            weight = as_numbers(weight, "sample_weight", FLOAT_TYPES)
            check_length(weight, "sample_weight", len(rank), "y")
            check_weight(weight, "sample_weight")
        return rank, weight


def count(index: int, y: ArrayLike, weight: ArrayLike | None, levels: Levels) -> Floats:
    """For each level, its total weight and its number of rows with weight. Checks both columns."""
    rank, weights = _ranks_and_weights(index, y, weight, levels)
    counted = rank if weights is None else rank[weights > 0]
    return np.array(
        [
            LevelTotals.of(rank, weights, len(levels)).totals,
            np.bincount(counted, minlength=len(levels)),
        ]
    )


def encode(
    index: int,
    X: TableLike,
    y: ArrayLike,
    weight: ArrayLike | None,
    levels: Levels,
    features: Features,
    factors: Floats | None,
) -> Rows:
    """The rows that have weight, which is multiplied by their level's factor."""
    rank, weights = _ranks_and_weights(index, y, weight, levels)
    weights = with_level_weights(weights, rank, factors)
    with _in_partition(index):
        data = features.encode(as_table(X))
    if weights is None or weights.all():
        return Rows(to_matrix(data), rank, weights)
    kept = np.flatnonzero(weights)
    return Rows(to_matrix(data, kept), rank[kept], weights[kept])


def sample(rows: Rows, share: float, seed: tuple[int, int]) -> Matrix:
    """A random share of the features' rows, for LightGBM's bins."""
    return rows.take(np.random.default_rng(seed).random(len(rows)) < share).matrix()
