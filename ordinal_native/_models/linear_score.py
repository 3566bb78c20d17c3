"""The linear start of a score: a term for each column, to which the trees are added."""

import dataclasses
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse, special

from .._common.array_types import Array, Floats, Record
from .._native import runtime
from .._native.linear_kernels import linear_sums
from .._tables.tables import Encoded, Matrix, NumericColumns, Sparse, dense, to_floats

_ARRAYS = "low", "high", "slope", "if_missing", "mean"


@dataclasses.dataclass(frozen=True)
class LinearScore:
    """A sum of one term for each column. Every array has one entry for each column."""

    low: Floats  # values are clipped to the training range, widened by its length on both sides
    high: Floats
    slope: Floats
    if_missing: Floats
    mean: Floats  # of the term over the training rows
    effects: dict[int, tuple[Floats, Floats]]  # for a category column: sorted codes, their terms
    # One column, whose `low` is positive, may also add a slope times its logarithm.
    log_term: tuple[int, float] | None = None
    # The gain that trees would have had from learning each term. Earlier releases stored none.
    gain: Floats | None = None

    @property
    def varies(self) -> bool:
        """Whether the score depends on the row."""
        return bool(self.slope.any()) or any(len(codes) > 1 for codes, _ in self.effects.values())

    @property
    def log_slopes(self) -> Floats:
        """Each column's slope in its logarithm."""
        column, slope = self.log_term or (0, 0.0)
        return np.where(np.arange(len(self.slope)) == column, slope, 0)

    def _terms(self, values: Array, columns: Array | slice) -> Floats:
        """Return the terms of numeric entries, with `columns` broadcasting against `values`."""
        clipped = np.clip(values, self.low[columns], self.high[columns])
        terms = self.slope[columns] * clipped
        if self.log_term is not None:
            terms += special.xlogy(self.log_slopes[columns], clipped)
        return np.where(np.isnan(values), self.if_missing[columns], terms)

    def _category_terms(self, matrix: Matrix, column: int) -> Floats:
        """Return each row's term for a category column; 0 for a code that training never saw."""
        codes, effects = self.effects[column]
        values = category_codes(matrix, [column])[:, 0]
        place = np.searchsorted(codes[:-1], values)
        return np.where(codes[place] == values, effects[place], 0)

    def contributions(self, matrix: Matrix) -> Floats:
        """Return each term less its mean. These are the SHAP values of `score`, with base 0."""
        terms = self._terms(dense(matrix), slice(None))
        for column in self.effects:
            terms[:, column] += self._category_terms(matrix, column)
        return terms - self.mean

    @cached_property
    def _kernel_tables(self) -> tuple[Floats, Array, Floats, Floats]:
        """The numeric terms, and all categories' end to end, as `linear_sums` takes them."""
        fields = self.low, self.high, self.slope, self.if_missing, self.mean, self.log_slopes
        terms = np.column_stack(fields)
        counts, tables = np.zeros(len(terms) + 1, np.int64), [np.zeros((2, 0))]
        for column, (codes, effects) in sorted(self.effects.items()):
            counts[column + 1] = len(codes)
            tables.append(np.array([codes, effects]))
        codes, effects = np.hstack(tables)
        return terms.astype(np.float64), counts.cumsum(), codes.copy(), effects.copy()

    def score(self, data: Encoded) -> Floats:
        """Return each row's sum of `contributions`, without making a sparse matrix dense."""
        scores = np.zeros(data.shape[0])
        self.add_to(scores, data, threads=1)
        return scores

    def add_to(self, scores: Floats, data: Encoded, threads: int | None) -> None:
        """Add each row's `score` to a contiguous array, in place."""
        if isinstance(data, (np.ndarray, NumericColumns)):
            count = runtime.thread_count(threads)
            linear_sums(to_floats(data), *self._kernel_tables, scores, count)
        else:
            scores += self._sparse_score(data)

    def _sparse_score(self, matrix: Sparse) -> Floats:
        """Start from the score of a row of zeros, and add what each stored entry changes."""
        at_zero = self._terms(np.zeros(len(self.slope)), slice(None))
        change = self._terms(matrix.data, matrix.indices) - at_zero[matrix.indices]
        entries = change, matrix.indices, matrix.indptr
        stored: Floats = sparse.csr_array(entries, matrix.shape).sum(axis=1)
        categories = sum(self._category_terms(matrix, column) for column in self.effects)
        return np.asarray(stored + categories + (at_zero - self.mean).sum())

    def record(self) -> Record:
        """Return the terms as JSON can hold them."""
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        effects = [
            [column, codes.tolist(), terms.tolist()]
            for column, (codes, terms) in self.effects.items()
        ]
        gain = None if self.gain is None else self.gain.tolist()
        return arrays | {"effects": effects, "log_term": self.log_term, "gain": gain}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Rebuild the terms from their `record`."""
        arrays = {name: np.array(record[name]) for name in _ARRAYS}
        effects = {
            column: (np.array(codes), np.array(terms)) for column, codes, terms in record["effects"]
        }
        gain = None if record.get("gain") is None else np.array(record["gain"])
        return cls(**arrays, effects=effects, log_term=record.get("log_term"), gain=gain)


def category_codes(matrix: Matrix, columns: list[int]) -> Array:
    """Return the codes in some category columns, with -1 where LightGBM sees none."""
    codes = dense(matrix[:, columns])
    return np.where((codes >= 0) & (codes < np.inf), codes, -1)
