"""An estimator's training input after every check: numeric columns, ranks and scaled weights."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from .._common.array_types import Array
from .._common.messages import warn
from .arrays import as_offset, as_weight, check_length
from .bins import Binning
from .class_weights import ClassWeight, level_weights, with_level_weights
from .column_arguments import ColumnList, positions
from .dependent_rows import read_subjects
from .doubtful_input import check_aligned, check_uneven_weights
from .features import Features, TrainingColumns, check_category_codes
from .frames import Frame
from .labels import find_levels
from .levels import Levels
from .ranges import Ranges
from .rows import LevelTotals, Rows
from .tables import TableLike, as_table, dense, to_matrix

Pair: TypeAlias = tuple[TableLike, ArrayLike]
EvalSet: TypeAlias = Sequence[Pair] | Pair | None

MAX_GROUP_THRESHOLDS = 100_000  # training keeps those of every round


class GivenRows(NamedTuple):
    """Rows as the user gave them."""

    X: TableLike
    y: ArrayLike
    weight: ArrayLike | None = None
    groups: ArrayLike | None = None
    offset: ArrayLike | None = None
    class_weight: ClassWeight = None  # for a validation set, in place of training's


@dataclasses.dataclass(frozen=True)
class Problem:
    """What to fit."""

    levels: Levels
    features: Features
    unordered_columns: list[int]
    train: Rows
    valid: list[Rows]  # may include `train` itself
    groups: Array | None = None  # a number for each row of the training rows' source
    column_names: list[str] | None = None  # for LightGBM
    group_column: int | None = None  # whose categories have thresholds of their own

    @classmethod
    def read(
        cls,
        given: GivenRows,
        others: Sequence[GivenRows],
        levels: Iterable[object] | Binning | None,
        class_weight: ClassWeight,
        categorical_feature: ColumnList,
        feature_name: Sequence[str] | str | None = None,
        known: Features | None = None,
    ) -> Self:
        """Check and encode the arguments of ``fit``. An earlier model's columns are `known`."""
        if given.y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        if not isinstance(given.y, Ranges) and np.asarray(given.y).shape[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning
            )
        table = as_table(given.X)
        described = TrainingColumns.of(table)
        described.check_text(table.shape[0])
        features = known or described.features
        binned = isinstance(levels, Binning)
        found = (
            levels.fit(given.y, given.weight)
            if isinstance(levels, Binning)
            else find_levels(given.y, levels)
        )
        rank, top = found.spans(given.y)
        check_length(rank, "y", table.shape[0], "X")
        weight = as_weight(given.weight, "sample_weight", len(rank))
        groups = None if given.groups is None else read_subjects(given.groups, len(rank))
        for name, other in zip(
            ("y", "sample_weight", "groups", "init_score"), given[1:5], strict=True
        ):
            check_aligned(given.X, other, name)
        if weight is not None:
            check_uneven_weights(weight, "sample_weight")
        census = LevelTotals.of(rank, weight, len(found), top)
        if not binned or top is not None:  # a constant is a number like any other
            census.check(found)
        factors = level_weights(class_weight, found, census)
        offset = as_offset(given.offset, "init_score", len(rank))
        weight = with_level_weights(weight, rank, factors, top)
        train = Rows(features.encode(table), rank, offset=offset, top=top).weighted(weight)

        def validation_rows(i: int, other: GivenRows) -> Rows:
            same_weight = other.weight is None or other.weight is given.weight
            if (
                other.X is given.X
                and other.y is given.y
                and same_weight
                and other.class_weight is None
            ):
                return train
            own = as_table(other.X)
            source = features.encode(own)
            check_aligned(other.X, other.y, f"y of eval_set[{i}]")
            rank, top = found.spans(other.y, f"y of eval_set[{i}]")
            check_length(rank, f"y of eval_set[{i}]", source.shape[0], "its X")
            if len(rank) == 0:
                raise ValueError(f"eval_set[{i}] has no rows: leave it out.")
            weight = as_weight(other.weight, f"eval_sample_weight[{i}]", len(rank))
            if (other.offset is None) != (given.offset is None):
                raise ValueError(
                    f"init_score and eval_init_score[{i}] go together: give both, or neither."
                )
            offset = as_offset(other.offset, f"eval_init_score[{i}]", len(rank))
            chosen = level_weights(other.class_weight, found, census)
            weight = with_level_weights(weight, rank, factors if chosen is None else chosen, top)
            rows = Rows(source, rank, offset=offset, top=top).weighted(weight)
            _check_alike(train, rows, isinstance(own, Frame) and not isinstance(table, Frame), i)
            return rows

        valid = [validation_rows(i, other) for i, other in enumerate(others)]
        names = features.renamed(feature_name).stored_names
        problem = cls(found, features, described.unordered, train, valid, groups, names)
        if not isinstance(feature_name, str | None):
            categorical_feature = positions(
                categorical_feature, features.renamed(feature_name), "categorical_feature"
            )
        return problem.by_category(categorical_feature)

    @property
    def held_out(self) -> list[Rows]:
        """The validation sets other than the training rows."""
        return [rows for rows in self.valid if rows is not self.train]

    def by_category(self, columns: object) -> Self:
        """With the columns of a ``categorical_feature`` among the unordered ones."""
        chosen = positions(columns, self.features, "categorical_feature")
        check_category_codes(
            self.features, {*chosen} - {*self.unordered_columns}, self.train.source
        )
        return dataclasses.replace(
            self, unordered_columns=sorted({*self.unordered_columns, *chosen})
        )

    def grouped_by(self, column: object) -> Self:
        """With the column of ``thresholds_by``."""
        if column is None:
            return self
        features, position = self.features, self.features.position(column)
        if position is None:
            raise ValueError(
                f"thresholds_by={column!r} is not a column of X: give one name or position."
            )
        if position not in (features.category_columns or []):
            raise ValueError(
                f"thresholds_by={column!r} is not a text or category column of X: give a frame, "
                "and convert a column of numbers to text or a category type."
            )
        count = len(features.categories_of(position))
        if count * (len(self.levels) - 1) > MAX_GROUP_THRESHOLDS:
            raise ValueError(
                f"thresholds_by={column!r} has {count} values with {len(self.levels) - 1} "
                f"thresholds each, and the limit is {MAX_GROUP_THRESHOLDS} in all: merge groups or "
                "levels."
            )
        return dataclasses.replace(self, group_column=position)

    def holding_out(self, held: Array) -> Self:
        """With the training rows of a mask as one more validation set."""
        train = self.train.take(~held)
        valid = [train if rows is self.train else rows for rows in self.valid]
        return dataclasses.replace(self, train=train, valid=[*valid, self.train.take(held)])


def _check_alike(train: Rows, valid: Rows, only_valid_is_frame: bool, i: int) -> None:
    """A Pipeline transforms the training rows, but not the validation rows."""
    ours, theirs = (
        dense(to_matrix(rows.source, np.linspace(0, rows.source.shape[0] - 1, 64).astype(int)))
        for rows in (train, valid)
    )
    low, high = np.fmin.reduce(ours), np.fmax.reduce(ours)
    outside = ((theirs < low) | (theirs > high)).mean(axis=0)[low < high] > 0.5
    if only_valid_is_frame or outside.sum() > max(len(outside) / 2, 1):
        cause = (
            "is a frame and X an array" if only_valid_is_frame else "lies outside the range of X"
        )
        warn(
            f"eval_set[{i}] {cause}, as if only X had been transformed. In a Pipeline, pass eval_X "
            "and eval_y, and set transform_input=['eval_X']; otherwise prepare both alike."
        )


def validation_sets(
    eval_set: EvalSet,
    eval_X: TableLike | tuple[TableLike, ...] | None,
    eval_y: ArrayLike | tuple[ArrayLike, ...] | None,
    weights: Sequence[ArrayLike | None] | None,
    offsets: Sequence[ArrayLike | None] | None = None,
    class_weights: Sequence[ClassWeight] | None = None,
) -> list[GivenRows]:
    """The validation sets among the arguments of ``fit``."""
    if eval_X is not None or eval_y is not None:
        xs = eval_X if isinstance(eval_X, tuple) else (eval_X,)
        ys: tuple[Any, ...] = eval_y if isinstance(eval_y, tuple) and xs is eval_X else (eval_y,)
        if eval_set is not None or eval_X is None or eval_y is None or len(xs) != len(ys):
            raise ValueError(
                "Give either eval_set, or both eval_X and eval_y; for several sets, as tuples of "
                "one length."
            )
        eval_set = list(zip(xs, ys, strict=True))
    listed: Sequence[object] = () if eval_set is None else eval_set
    if isinstance(listed, tuple) and len(listed) == 2 and not isinstance(listed[0], tuple):
        listed = [listed]
    pairs = [pair for pair in listed if isinstance(pair, tuple | list) and len(pair) == 2]
    if len(pairs) != len(listed):
        raise TypeError("eval_set must be a list of (X, y) pairs.")
    named = {"sample_weight": weights, "init_score": offsets, "class_weight": class_weights}
    lists: list[Sequence[Any]] = []
    for name, values in named.items():
        lists.append([None] * len(pairs) if values is None else values)
        if len(lists[-1]) != len(pairs):
            raise ValueError(
                f"eval_{name} has {len(lists[-1])} entries but eval_set has {len(pairs)}: "
                "give a list with one entry, or None, for each pair."
            )
    return [
        GivenRows(X, y, weight, None, offset, by_level)
        for (X, y), weight, offset, by_level in zip(pairs, *lists, strict=True)
    ]
