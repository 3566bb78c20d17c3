"""An estimator's training input after every check: numeric columns, ranks and scaled weights."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from .arrays import Array, as_weight, check_length
from .columns import ColumnList, positions
from .features import Features
from .labels import encode
from .levels import Levels
from .rows import Census, Rows
from .tables import TableLike, as_table
from .warn import warn
from .weights import ClassWeight, level_weights, with_level_weights

Pair: TypeAlias = tuple[TableLike, ArrayLike]
EvalSet: TypeAlias = Sequence[Pair] | Pair | None


class Given(NamedTuple):
    """Rows as the user gave them."""

    X: TableLike
    y: ArrayLike
    weight: ArrayLike | None = None


@dataclasses.dataclass(frozen=True)
class Problem:
    """What to fit."""

    levels: Levels
    features: Features
    unordered_columns: list[int]
    train: Rows
    valid: list[Rows]  # may include `train` itself

    @classmethod
    def read(
        cls,
        given: Given,
        others: Sequence[Given],
        levels: Iterable[object] | None,
        class_weight: ClassWeight,
        categorical_feature: ColumnList,
    ) -> Self:
        """Check and encode the arguments of ``fit``."""
        if given.y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        if np.asarray(given.y).shape[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning
            )
        table = as_table(given.X)
        features, unordered = Features.of(table)
        chosen = positions(categorical_feature, features, "categorical_feature")
        found, rank = encode(given.y, levels)
        check_length(rank, "y", table.shape[0], "X")
        weight = as_weight(given.weight, "sample_weight", len(rank))
        census = Census.of(rank, weight, len(found)).check(found)
        factors = level_weights(class_weight, found, census)
        train = Rows.of(features.encode(table), rank, with_level_weights(weight, rank, factors))

        def validation_rows(i: int, other: Given) -> Rows:
            same_weight = other.weight is None or other.weight is given.weight
            if other.X is given.X and other.y is given.y and same_weight:
                return train
            source = features.encode(as_table(other.X))
            rank = found.ranks(other.y, f"y of eval_set[{i}]")
            check_length(rank, f"y of eval_set[{i}]", source.shape[0], "its X")
            if len(rank) == 0:
                raise ValueError(f"eval_set[{i}] has no rows: leave it out.")
            weight = as_weight(other.weight, f"eval_sample_weight[{i}]", len(rank))
            return Rows.of(source, rank, with_level_weights(weight, rank, factors))

        valid = [validation_rows(i, other) for i, other in enumerate(others)]
        return cls(found, features, sorted({*unordered, *chosen}), train, valid)

    @property
    def held_out(self) -> list[Rows]:
        """The validation sets other than the training rows."""
        return [rows for rows in self.valid if rows is not self.train]

    def by_category(self, columns: object) -> Self:
        """With the columns of a ``categorical_feature`` among the unordered ones."""
        chosen = positions(columns, self.features, "categorical_feature")
        return dataclasses.replace(
            self, unordered_columns=sorted({*self.unordered_columns, *chosen})
        )

    def holding_out(self, held: Array) -> Self:
        """With the training rows of a mask as one more validation set."""
        train = self.train.take(~held)
        valid = [train if rows is self.train else rows for rows in self.valid]
        return dataclasses.replace(self, train=train, valid=[*valid, self.train.take(held)])


def validation_sets(eval_set: EvalSet, weights: Sequence[ArrayLike | None] | None) -> list[Given]:
    """The validation sets among the arguments of ``fit``."""
    listed: Sequence[object] = () if eval_set is None else eval_set
    if isinstance(listed, tuple) and len(listed) == 2 and not isinstance(listed[0], tuple):
        listed = [listed]
    pairs = [pair for pair in listed if isinstance(pair, tuple | list) and len(pair) == 2]
    if len(pairs) != len(listed):
        raise TypeError("eval_set must be a list of (X, y) pairs.")
    if weights is None:
        weights = [None] * len(pairs)
    if len(weights) != len(pairs):
        raise ValueError(
            f"eval_sample_weight has {len(weights)} entries but eval_set has {len(pairs)}: "
            "give a list with one array, or None, for each pair."
        )
    return [Given(X, y, weight) for (X, y), weight in zip(pairs, weights, strict=True)]
