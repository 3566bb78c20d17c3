"""A ridge linear ordinal fit, as a start for the trees."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats, Record
from .._inputs.tables import Matrix, dense


@dataclasses.dataclass(frozen=True)
class LinearScore:
    """A sum of one term for each column. Every array has one entry for each column."""

    low: Floats  # values are clipped to the training range, widened by its length on both sides
    high: Floats
    slope: Floats
    if_missing: Floats
    mean: Floats  # of the term over the training rows
    effects: dict[int, tuple[Floats, Floats]]  # for a category column: sorted codes, their terms

    @property
    def varies(self) -> bool:
        """Whether the score depends on the row."""
        return bool(self.slope.any()) or any(len(codes) > 1 for codes, _ in self.effects.values())

    def _terms(self, values: Array, columns: Array | slice) -> Floats:
        """The terms of numeric entries, with `columns` broadcasting against `values`."""
        terms = self.slope[columns] * np.clip(values, self.low[columns], self.high[columns])
        return np.where(np.isnan(values), self.if_missing[columns], terms)

    def _category_terms(self, matrix: Matrix, column: int) -> Floats:
        codes, effects = self.effects[column]
        values = category_codes(matrix, [column])[:, 0]
        place = np.searchsorted(codes[:-1], values)
        return np.where(codes[place] == values, effects[place], 0)

    def contributions(self, matrix: Matrix) -> Floats:
        """Each term less its mean: the SHAP values of `score`, whose base is 0."""
        terms = self._terms(dense(matrix), slice(None))
        for column in self.effects:
            terms[:, column] += self._category_terms(matrix, column)
        return terms - self.mean

    def score(self, matrix: Matrix) -> Floats:
        """The sum of the contributions. A sparse matrix stays sparse."""
        if isinstance(matrix, np.ndarray):
            return np.asarray(self.contributions(matrix).sum(axis=1))
        at_zero = self._terms(np.zeros(len(self.slope)), slice(None))
        change = self._terms(matrix.data, matrix.indices) - at_zero[matrix.indices]
        entries = change, matrix.indices, matrix.indptr
        stored: Floats = sparse.csr_array(entries, matrix.shape).sum(axis=1)
        categories = sum(self._category_terms(matrix, column) for column in self.effects)
        return np.asarray(stored + categories + (at_zero - self.mean).sum())

    def record(self) -> Record:
        """For a model file."""
        arrays = {name: value.tolist() for name, value in vars(self).items() if name != "effects"}
        return arrays | {
            "effects": [[i, a.tolist(), b.tolist()] for i, (a, b) in self.effects.items()]
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """The inverse of `record`."""
        arrays = {name: np.array(value) for name, value in record.items() if name != "effects"}
        return cls(
            **arrays, effects={i: (np.array(a), np.array(b)) for i, a, b in record["effects"]}
        )


def category_codes(matrix: Matrix, columns: list[int]) -> Array:
    """Category codes, with -1 for all that LightGBM takes as missing."""
    codes = dense(matrix[:, columns])
    return np.where((codes >= 0) & (codes < np.inf), codes, -1)
