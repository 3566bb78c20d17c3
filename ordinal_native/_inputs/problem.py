"""An estimator's training input after every check, and the smaller problems cut from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from .._common.array_types import Array
from .bins import Bins
from .features import Features, group_numbers
from .levels import Levels
from .missing_values import MissingValues
from .rows import Rows
from .sizes import RelativeTo
from .tables import column_of

MAX_GROUP_THRESHOLDS = 100_000  # training keeps those of every round


@dataclass(frozen=True)
class Problem:
    """The rows to train and to validate on, with their levels and columns."""

    levels: Levels
    features: Features
    unordered_columns: list[int]  # that the trees split by category, and not by order
    train: Rows
    valid: Sequence[Rows] = ()  # may include `train` itself
    valid_names: Sequence[str] = ()  # of the first validation sets; see `named_valid`
    before_hold_out: Rows | None = None  # `train` with the rows that were held out of it, if any
    refits: bool = False  # on those, so that `train` only serves to find the number of trees
    column_names: list[str] | None = None  # for LightGBM
    group_column: int | None = None  # whose categories have thresholds of their own
    missing: MissingValues | None = None  # None leaves missing values to LightGBM
    # A regressor's ways to cut y into levels. The rows' ranks are those of the first.
    forms: Sequence[Bins] = ()

    @property
    def held_out(self) -> list[Rows]:
        """The validation sets other than the training rows."""
        return [rows for rows in self.valid if rows is not self.train]

    @property
    def named_valid(self) -> list[tuple[str, Rows]]:
        """Each validation set with its name: the user's, or else the one LightGBM would give."""
        names = [
            "training" if rows is self.train else f"valid_{i}" for i, rows in enumerate(self.valid)
        ]
        names[: len(self.valid_names)] = self.valid_names
        return list(zip(names, self.valid, strict=False))

    @property
    def all_rows(self) -> Rows:
        """The training rows, held out or not."""
        return self.train if self.before_hold_out is None else self.before_hold_out

    @property
    def relative_to(self) -> RelativeTo | None:
        """A regressor's column of sizes, if it has one."""
        return self.forms[0].relative_to if self.forms else None

    @property
    def has_ranges(self) -> bool:
        """Whether any training or validation label may span several levels."""
        return any(rows.target.has_ranges for rows in (self.train, *self.valid))

    def changing_rows(self, change: Callable[[Rows], Rows], levels: Levels | None = None) -> Self:
        """Apply a change to every set of rows. If it gives them other levels, pass those too."""
        train = change(self.train)
        return replace(
            self,
            levels=self.levels if levels is None else levels,
            train=train,
            valid=[train if rows is self.train else change(rows) for rows in self.valid],
            before_hold_out=None if self.before_hold_out is None else change(self.all_rows),
        )

    def in_form(self, bins: Bins) -> Self:
        """Return the problem with one of its `forms` alone, and the rows' ranks in that."""

        def ranked(rows: Rows) -> Rows:
            target, relative_to = rows.target, bins.relative_to
            if bins is self.forms[0] or target.numbers is None or relative_to is None:
                return replace(rows, target=replace(target, numbers=None))
            sizes = rows.select(column_of(rows.source, relative_to.column))
            ranks = bins.target(target.numbers, sizes)
            return replace(rows, target=replace(ranks, weight=target.weight))

        return replace(self.changing_rows(ranked, Levels(range(len(bins)))), forms=[bins])

    def validating_on(self, is_wanted: Callable[[Rows], bool]) -> Self:
        """Keep the validation sets that pass a test, under the names that they have now."""
        kept = [(name, rows) for name, rows in self.named_valid if is_wanted(rows)]
        return replace(
            self, valid=[rows for _, rows in kept], valid_names=[name for name, _ in kept]
        )

    def holding_out(self, held: Array, refits: bool = False) -> Self:
        """Move the training rows that a mask selects into one more validation set."""
        train = self.train.take(~held)
        valid = [train if rows is self.train else rows for rows in self.valid]
        valid.append(self.train.take(held))
        return replace(self, train=train, valid=valid, before_hold_out=self.train, refits=refits)

    def without_validation(self) -> Self:
        """Return the problem of training once: on all rows if it `refits`."""
        train = self.all_rows if self.refits else self.train
        return replace(self, train=train, valid=(), before_hold_out=None, refits=False)

    def with_thresholds_by(self, column: object) -> Self:
        """Put each row in the group of its category in that column."""
        if column is None:
            return self
        position = self.features.position(column)
        if position is None:
            raise ValueError(
                f"thresholds_by={column!r} is not a column of X: give one name or position."
            )
        if position not in (self.features.category_columns or []):
            raise ValueError(
                f"thresholds_by={column!r} is not a text or category column of X: give a frame, "
                "and convert a column of numbers to text or a category type."
            )
        count = len(self.features.categories_of(position))
        if count * (len(self.levels) - 1) > MAX_GROUP_THRESHOLDS:
            raise ValueError(
                f"thresholds_by={column!r} has {count} values with {len(self.levels) - 1} "
                f"thresholds each, and the limit is {MAX_GROUP_THRESHOLDS} in all: merge groups or "
                "levels."
            )

        def in_groups(rows: Rows) -> Rows:
            group = rows.select(group_numbers(rows.source, position))
            return replace(rows, target=replace(rows.target, group=group, group_count=count))

        return replace(self.changing_rows(in_groups), group_column=position)
