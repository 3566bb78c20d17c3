"""The checked rows of a training, and the smaller problems that are cut from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._common.array_types import Array
from .._common.communicator import ONE_MACHINE, Communicator
from .._inference.batches import Batch, batch_size
from .._inference.predictor import Predictor
from .._models.model import Model
from .._outcomes.bins import Bins
from .._outcomes.levels import Levels
from .._outcomes.sizes import RelativeTo
from .._outcomes.target import Frequencies, Target
from .._tables.features import Features, group_numbers
from .._tables.missing_values import MissingValues
from .._tables.tables import Encoded, Matrix, column_of, sample_positions, to_matrix

# A sample that all workers share has at most so many rows, and beyond the fewest so many values.
_MOST_SHARED_ROWS, _FEWEST_SHARED_ROWS, _MOST_SHARED_VALUES = 200_000, 10_000, 1 << 23

MAX_GROUP_THRESHOLDS = 100_000  # training keeps those of every round


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of an encoded table. Subsets share that table until `matrix` copies their part.

    On a cluster these are one worker's part, which may be empty. `count`, `frequencies`, `sample`
    and `weighted` then involve all workers.
    """

    source: Encoded
    target: Target
    index: Array | None = None  # the rows' sorted positions in `source`; None for all of it
    subjects: Array | None = None  # fit's ``groups``: a number for each row of `source`
    communicator: Communicator = ONE_MACHINE
    # What has been computed from `source` alone, by name. All subsets share this dict.
    of_source: dict[str, Array] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def count(self) -> int:
        """The number of rows on all workers."""
        return int(self.communicator.total(len(self)))

    def frequencies(self) -> Frequencies:
        """Add up the weight of each level on all workers."""
        own = self.target.frequencies()
        *totals, rows = self.communicator.total([*own.totals, own.rows])
        return own._replace(totals=np.array(totals), rows=int(rows))

    def matrix(self) -> Matrix:
        """Return the rows' features as floats."""
        return to_matrix(self.source, self.index)

    def batch(self, model: Model | Predictor, threads: int | None) -> Batch:
        """Return the rows, with their offsets, as one batch for a model to predict."""
        predictor = Predictor(model) if isinstance(model, Model) else model
        data = self.source if self.index is None else self.matrix()
        return Batch(predictor, data, threads, self.target.offset)

    def batches(self, model: Model, threads: int | None) -> Iterator[tuple[Target, Batch]]:
        """Yield the rows as batches of bounded size, each after its target."""
        predictor, size = Predictor(model), batch_size(model.numbers_per_row)
        for start in range(0, len(self), size):
            piece = self.take(np.arange(start, min(start + size, len(self))))
            yield piece.target, piece.batch(predictor, threads)

    def select(self, by_source_row: Array) -> Array:
        """Pick these rows' values from an array that has one for each row of `source`."""
        return by_source_row if self.index is None else by_source_row[self.index]

    def positions_of(self, part: "Rows") -> Array | None:
        """Return where the rows of `part` stand among these, or None unless all of them do."""
        if part.source is not self.source:
            return None
        wanted = np.arange(len(part)) if part.index is None else part.index
        if self.index is None:
            return wanted
        positions = np.searchsorted(self.index[:-1], wanted)
        return positions if np.array_equal(self.index[positions], wanted) else None

    def take(self, chosen: Array) -> Self:
        """Return the rows that a mask or some positions select."""
        positions = np.arange(len(self)) if self.index is None else self.index
        return replace(self, target=self.target.take(chosen), index=positions[chosen])

    def sample(self, most: int) -> "Rows":
        """Return all rows, or a fixed random sample of `most`. All workers get the same ones."""
        if self.communicator.size == 1:
            return self if len(self) <= most else self.take(sample_positions(len(self), most))
        fraction = min(most, self.most_shared()) / max(self.count, 1)
        return self.take(sample_positions(len(self), round(fraction * len(self)))).gathered()

    def most_shared(self) -> int:
        """Return how many rows a sample may have that every worker is to hold."""
        stored = self.source.nnz if sparse.issparse(self.source) else np.prod(self.source.shape)
        values, rows = self.communicator.total([stored, self.source.shape[0]])
        by_memory = _MOST_SHARED_VALUES * rows / max(values, 1)
        return int(np.clip(by_memory, _FEWEST_SHARED_ROWS, _MOST_SHARED_ROWS))

    def gathered(self) -> "Rows":
        """Give every worker the rows of all, which must be few, and have exact labels."""
        joined, target, matrix = self.communicator.joined, self.target, self.matrix()
        if isinstance(matrix, np.ndarray):
            matrix = joined(matrix)
        else:
            starts = np.append(0, joined(np.diff(matrix.indptr)).cumsum())
            entries = joined(matrix.data), joined(matrix.indices), starts
            matrix = sparse.csr_matrix(entries, (len(starts) - 1, matrix.shape[1]))
        weight = joined(target.weight_or_ones)
        weight_if_any = None if (weight == 1).all() else weight
        subjects = None if self.subjects is None else joined(self.select(self.subjects))
        target = Target.exact(target.level_count, joined(target.lowest), weight_if_any)
        return Rows(matrix, target, subjects=subjects)

    def weighted(self, weight: Array | None) -> Self:
        """Drop rows without weight, and scale the rest to mean 1, as LightGBM's limits assume."""
        if weight is None:
            return self
        rows = self if weight.all() else self.take(weight > 0)
        weight = weight[weight > 0].astype(np.float64)
        least, most = self.communicator.extremes(weight)
        weight /= most
        scaled = None if least == most else weight / self.communicator.average(weight, None)
        return replace(rows, target=replace(rows.target, weight=scaled))

    def times_weight(self, factor: Array) -> Self:
        """Multiply each row's weight by its factor."""
        if (factor == 1).all():
            return self
        return replace(
            self, target=replace(self.target, weight=self.target.weight_or_ones * factor)
        )

    def within(self, span: range) -> Self:
        """Return the rows whose labels lie in a span of ranks, with its levels numbered from 0."""
        target = self.target
        inside = self.take((target.lowest >= span.start) & (target.highest < span.stop))
        new_ranks = (np.arange(target.level_count) - span.start).clip(0, len(span) - 1)
        return replace(inside, target=inside.target.coarsened(new_ranks))

    def in_two_levels(self, cut: int) -> Self:
        """Return the rows with rank 0 for the ranks below `cut`, and rank 1 for the others."""
        return replace(
            self, target=self.target.coarsened(np.arange(self.target.level_count) >= cut)
        )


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
