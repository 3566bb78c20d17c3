"""Check and encode the partitions on their workers, before training.

Only counts, labels and the distinct values of text columns go to the client.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import distributed
import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import FLOAT_TYPES, Array, Floats
from .._inputs.arrays import as_numbers, check_length, check_weight
from .._inputs.class_weights import ClassWeight, level_weights, with_level_weights
from .._inputs.features import Features
from .._inputs.frames import declared_order
from .._inputs.labels import (
    MAX_LEVELS,
    distinct_labels,
    order_labels,
    stated_levels,
    training_levels,
)
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.survey import ColumnOptions, Survey
from .._inputs.tables import Matrix, TableLike, as_table
from .._inputs.target import Frequencies, Target
from .._inputs.training_columns import TrainingColumns


class PreparedData(NamedTuple):
    """Checked and encoded training data, which stay on the workers."""

    problem: Problem  # without rows
    frequencies: Frequencies
    blocks: list[Any]  # futures of `Rows`, none of them empty
    weighted: bool


def prepare(
    client: distributed.Client,
    columns: list[list[Any]],
    levels: Iterable[object] | None,
    class_weight: ClassWeight,
    options: ColumnOptions,
) -> PreparedData:
    """Check and encode the delayed blocks of X, y and any weights, where they are."""
    count = len(columns[0])
    futures = client.compute([block for blocks in columns for block in blocks])  # as one graph
    tables, labels = futures[:count], futures[count : 2 * count]
    weights = futures[2 * count :] or [None] * count

    def each(function: Any, *blocks: Any, **shared: Any) -> Any:
        """Run a function of (partition number, *blocks) on the workers."""
        return client.map(functools.partial(function, **shared), range(count), *blocks, pure=False)

    outlined = client.gather(each(_outline, tables, labels, weights, options=options))
    outlines = [part for part in outlined if part]
    found = _joined_levels(outlines, levels)
    survey = Survey.joined([part.survey for part in outlines])
    features, unordered, _ = TrainingColumns.of(survey, options)
    counts = np.array(client.gather(each(_count_levels, labels, weights, levels=found)))
    totals, rows = counts.sum(axis=0)
    given = level_weights(class_weight, found, Frequencies(totals, int(rows.sum())).check(found))
    weighted = len(columns) == 3 or given is not None
    factors = np.ones(len(found)) if given is None else given
    kept = counts[:, 1] @ (factors > 0)  # rows in each partition
    factors = factors * (kept.sum() / (totals @ factors))  # makes the mean weight 1
    blocks = each(
        _encode,
        tables,
        labels,
        weights,
        levels=found,
        features=features,
        factors=factors if weighted else None,
    )
    blocks = [block for block, size in zip(blocks, kept, strict=True) if size]
    client.gather(client.map(len, blocks, pure=False))  # raises what encoding found
    no_rows = Rows(np.zeros((0, features.count)), Target.exact(len(found), np.zeros(0, np.int32)))
    frequencies = Frequencies(totals * factors, int(kept.sum()))
    return PreparedData(Problem(found, features, unordered, no_rows), frequencies, blocks, weighted)


class Outline(NamedTuple):
    """A partition's columns and labels."""

    survey: Survey
    labels: list[object]
    declared: list[object] | None


@contextlib.contextmanager
def _in_partition(index: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise type(error)(f"In partition {index}: {error}") from None


def _outline(
    index: int, X: TableLike, y: ArrayLike, weight: ArrayLike | None, options: ColumnOptions
) -> Outline | None:
    """Describe a partition's columns and labels; None if it has no rows."""
    with _in_partition(index):
        table = as_table(X)
        check_length(np.asarray(y), "y", table.shape[0], "X")
        if table.shape[0] == 0:
            return None
        survey = Survey.of(table, _read_weight(weight, table.shape[0]), options)
        labels = distinct_labels(y)
        if len(labels) > MAX_LEVELS:
            order_labels(labels)  # refuses them here, so that they do not travel
        return Outline(survey, labels, declared_order(y))


def _joined_levels(outlines: Sequence[Outline], levels: Iterable[object] | None) -> Levels:
    """Return the levels of all partitions."""
    if not outlines:
        raise ValueError("X has no rows: training needs weight on at least two levels.")
    if levels is None and any(other.declared != outlines[0].declared for other in outlines):
        raise ValueError("The partitions of y declare different orders: state one in levels=.")
    found = stated_levels(None, outlines[0].declared if levels is None else levels)
    return training_levels(found, lambda: list({x for part in outlines for x in part.labels}), "y")


def _read_weight(weight: ArrayLike | None, rows: int) -> Array | None:
    if weight is None:
        return None
    checked = as_numbers(weight, "sample_weight", FLOAT_TYPES)
    check_length(checked, "sample_weight", rows, "y")
    check_weight(checked, "sample_weight")
    return checked


def _read_target(index: int, y: ArrayLike, weight: ArrayLike | None, levels: Levels) -> Target:
    with _in_partition(index):
        rank = levels.ranks(y)
        return Target.exact(len(levels), rank, _read_weight(weight, len(rank)))


def _count_levels(index: int, y: ArrayLike, weight: ArrayLike | None, levels: Levels) -> Floats:
    """Return each level's total weight, and its number of rows with weight, shape (2, K)."""
    target = _read_target(index, y, weight, levels)
    rows = np.bincount(target.lowest[target.weight_or_ones > 0], minlength=len(levels))
    return np.array([target.frequencies().totals, rows])


def _encode(
    index: int,
    X: TableLike,
    y: ArrayLike,
    weight: ArrayLike | None,
    levels: Levels,
    features: Features,
    factors: Floats | None,
) -> Rows:
    """Return the rows that have weight, which is multiplied by their level's factor."""
    target = _read_target(index, y, weight, levels)
    target = dataclasses.replace(target, weight=with_level_weights(target, factors))
    with _in_partition(index):
        rows = Rows(features.encode(as_table(X)), target)
    if target.weight is not None and not target.weight.all():
        rows = rows.take(target.weight > 0)
    return Rows(rows.matrix(), rows.target)


def sample(rows: Rows, share: float, seed: tuple[int, int]) -> Matrix:
    """Return the features of a random share of the rows, for LightGBM's bins."""
    return rows.take(np.random.default_rng(seed).random(len(rows)) < share).matrix()
