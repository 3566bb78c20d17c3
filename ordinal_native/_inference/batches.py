"""The one way from X to scores. Every method that predicts, explains or inspects loops over it.

A table goes through in batches of rows, so that only the result grows with its length.
"""

import numbers
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._common.array_types import Array, Floats
from .._models.model import Model, Score
from .._tables.features import Features
from .._tables.frames import Frame
from .._tables.tables import WIDEST_SPARSE, Encoded, Table, TableLike, to_matrix, with_columns
from .._tables.vectors import as_numbers, check_aligned, check_finite, check_length
from .predictor import Predictor

_FRAME_ROWS = 1 << 16  # encoded at a time: enough to hide the cost of fetching each column
_BATCH_CELLS = 1 << 19  # of working memory for a batch: 4 MB
# A batch has this many rows at least, to hide its fixed cost, unless they would fill those cells.
_FEWEST_BATCH_ROWS, _MOST_BATCH_CELLS = 512, 1 << 23
_STAGED_TOGETHER = 16  # trees that share one pass over the features
_ALL_ROWS = slice(None)


class Batch:
    """Some encoded rows under one model. Their scores are computed on first use, and kept."""

    __slots__ = "_scores", "data", "offset", "predictor", "rows", "threads", "tree_count"

    def __init__(
        self,
        predictor: Predictor,
        data: Encoded,
        threads: int | None,
        offset: Floats | None = None,
        tree_count: int | None = None,
        rows: slice | Array = _ALL_ROWS,
    ) -> None:
        self.predictor, self.data, self.threads = predictor, data, threads
        self.offset = offset  # added to the main score
        self.tree_count = tree_count  # how many trees count, if the model is a `Score`
        self.rows = rows  # where these rows stand in the whole table
        self._scores: Floats | None = None

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @property
    def model(self) -> Model:
        """The predictor's model."""
        return self.predictor.model

    def scores(self) -> Floats:
        """Return the values of each of the model's `scores` for each row, shape (scores, n)."""
        if self._scores is not None:
            return self._scores
        predictor, count = self.predictor, self.tree_count
        if predictor.needs_offset and self.offset is None:
            raise ValueError(
                "This model was fitted with init_score, which its trees leave out: give these "
                "rows' offsets as init_score=, or 0 for none. Scorers, plots and diagnostics "
                "take no offsets, so for those, fit with the offset as a feature."
            )
        spans = predictor.whole_spans if count is None else np.array([[0, count]], np.int32)
        self._scores = scores = predictor.tree_sums(self.data, spans, self.threads)
        for i, linear in predictor.linear_starts:
            linear.add_to(scores[i], self.data, self.threads)
        if self.offset is not None:
            scores[0] += self.offset
        return scores

    def main_score(self) -> Floats:
        """Return each row's value of the model's main score."""
        values: Floats = self.scores()[0]
        return values

    def values_of(self, score: Score) -> Floats:
        """Return each row's value of one score inside the model."""
        values: Floats = self.scores()[self.predictor.places[score]]
        return values

    def proba(self) -> Floats:
        """Return the probabilities of the model's levels in rank order, shape (n, K)."""
        predictor, count = self.predictor, self.tree_count
        formula = predictor.formula if count is None else predictor.formula_after(count)
        return predictor.proba(formula, self.scores(), self.data, self.threads)

    def proba_of(self, part: Model) -> Floats:
        """Return the probabilities of one model inside the model."""
        predictor = self.predictor
        return predictor.proba(predictor.formula_of(part), self.scores(), self.data, self.threads)

    def repeated(self, times: int) -> Self:
        """Return all rows so many times over, without their scores or offsets."""
        rows = np.tile(np.arange(len(self)), times)
        data = self.data if times == 1 else to_matrix(self.data, rows)
        in_table = (
            rows + (self.rows.start or 0) if isinstance(self.rows, slice) else self.rows[rows]
        )
        return type(self)(self.predictor, data, self.threads, rows=in_table)

    def with_scores(self, scores: Floats, tree_count: int | None = None) -> Self:
        """Return the same rows with other values for their scores."""
        batch = type(self)(self.predictor, self.data, self.threads, None, tree_count, self.rows)
        batch._scores = scores  # noqa: SLF001
        return batch

    def with_column(self, position: int, value: float) -> Self:
        """Return the same rows with one value in a column, and without their scores."""
        data = with_columns(self.data, {position: np.full(len(self), value)})
        return type(self)(self.predictor, data, self.threads, rows=self.rows)


@dataclass(eq=False, slots=True)
class Batches:
    """A user's table under one model, to be gone through as one `Batch` after another."""

    predictor: Predictor
    table: Table
    row_count: int
    threads: int | None
    offset: Floats | None = None
    tree_count: int | None = None
    extra_numbers_per_row: int = 0  # that the caller works on, beyond those of a prediction

    @property
    def model(self) -> Model:
        """The predictor's model."""
        return self.predictor.model

    def with_offset(self, init_score: ArrayLike, X: TableLike) -> Self:
        """Check a user's offsets, one for each row or one for all, and add them to the score."""
        check_aligned(X, init_score, "init_score")
        offset, rows = as_numbers(init_score, "init_score"), self.row_count
        if np.ndim(init_score):
            check_length(offset, "init_score", rows, "X")
        check_finite(offset, "init_score")
        return replace(self, offset=np.broadcast_to(offset, rows))

    def with_first_trees(self, num_iteration: int | None) -> Self:
        """Cut a `Score` to its first trees. As in LightGBM, a count below 1 means all."""
        if num_iteration is None:
            return self
        if not isinstance(num_iteration, numbers.Integral):
            raise TypeError(
                f"num_iteration={num_iteration!r} is not an integer: give a tree count."
            )
        is_cut = 0 < num_iteration < self.model.scores[0].tree_count
        return replace(self, tree_count=int(num_iteration) if is_cut else None)

    def of_main_score(self) -> Self:
        """Leave out the model's other scores, and what they would cost."""
        return replace(self, predictor=self.predictor.of_main_score())

    def __iter__(self) -> Iterator[Batch]:
        """Yield at least one batch."""
        for data, rows in self._encoded_pieces():
            offset = None if self.offset is None else self.offset[rows]
            yield Batch(self.predictor, data, self.threads, offset, self.tree_count, rows)

    def collect(self, answer: Callable[[Batch], Array]) -> Array:
        """Join each batch's answer, which has a first axis for its rows, into one array."""
        if self.row_count == 1:  # to plan the batches would take longer than the answer
            data = self.predictor.model.features.encode(self.table)
            return answer(Batch(self.predictor, data, 1, self.offset, self.tree_count))
        result: Array | None = None
        for batch in self:
            values = answer(batch)
            if batch.rows is _ALL_ROWS:
                result = values
                continue
            if result is None:
                result = np.empty((self.row_count, *values.shape[1:]), values.dtype)
            result[batch.rows] = values
        assert result is not None  # there is always a batch
        return result

    def after_each_tree(self) -> Iterator[Floats]:
        """Check the table now, and return an iterator of a `Score`'s probabilities by tree."""
        started = [
            batch.with_scores(batch.scores(), tree_count=1) for batch in replace(self, tree_count=1)
        ]
        return map(np.concatenate, zip(*map(_proba_after_each_tree, started), strict=True))

    def _encoded_pieces(self) -> Iterable[tuple[Encoded, slice]]:
        table, features = self.table, self.model.features
        stays_sparse = features.count > WIDEST_SPARSE and sparse.issparse(table)
        # A value in a copy of the features counts for less than one that is computed with.
        cells_per_row = 0 if stays_sparse else features.count // 4
        cells_per_row += self.model.numbers_per_row + self.extra_numbers_per_row
        size = batch_size(cells_per_row)
        if self.row_count <= min(size, _FRAME_ROWS):
            return [(features.encode(table), _ALL_ROWS)]
        return _pieces(table, self.row_count, features, size)


def batch_size(cells_per_row: int) -> int:
    fewest = min(_FEWEST_BATCH_ROWS, _MOST_BATCH_CELLS // cells_per_row + 1)
    return max(_BATCH_CELLS // cells_per_row, fewest)


def _pieces(
    table: Table, rows: int, features: Features, size: int
) -> Iterator[tuple[Encoded, slice]]:
    """Yield encoded pieces of at most `size` rows, with their positions in the table."""
    step = _FRAME_ROWS if isinstance(table, Frame) else rows
    for first in range(0, rows, step):
        data = features.encode(table[first : first + step] if isinstance(table, Frame) else table)
        for start in range(0, data.shape[0], size):
            stop = min(start + size, data.shape[0])
            yield data[start:stop], slice(first + start, first + stop)


def _proba_after_each_tree(batch: Batch) -> Iterator[Floats]:
    """Yield the probabilities of a batch that has its first tree, and add the others in turn."""
    yield batch.proba()
    scores, count = batch.scores(), batch.model.scores[0].tree_count
    for first in range(1, count, _STAGED_TOGETHER):
        trees = np.arange(first, min(first + _STAGED_TOGETHER, count), dtype=np.int32)
        spans = np.column_stack([trees, trees + 1])
        leaf_values = batch.predictor.tree_sums(batch.data, spans, batch.threads)
        for tree, values in zip(trees.tolist(), leaf_values, strict=True):
            scores[0] += values
            yield batch.with_scores(scores, tree_count=tree + 1).proba()
