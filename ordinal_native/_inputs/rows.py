"""Checked rows: their features and their `Target`."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from .._common.array_types import Array
from .._common.communicator import ONE_MACHINE, Communicator
from .tables import Encoded, Matrix, to_matrix
from .target import Frequencies, Target

# A sample that all workers share has at most so many rows, and beyond the fewest so many values.
_MOST_SHARED_ROWS, _FEWEST_SHARED_ROWS, _MOST_SHARED_VALUES = 200_000, 10_000, 1 << 23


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
        share = min(most, self.most_shared()) / max(self.count, 1)
        return self.take(sample_positions(len(self), round(share * len(self)))).gathered()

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


def sample_positions(total: int, most: int) -> Array:
    """Return the positions of all rows, or of `most` drawn at random, the same at every call."""
    if total <= most:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, most, replace=False))
