"""The columns that a linear start is fitted on, and the way back from their slopes to X's terms."""

from typing import Any

import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats
from .._models.linear_score import LinearScore, category_codes
from .._tables.tables import Matrix, Sparse, dense

_LARGEST = 1e38  # about float32's range; larger values would overflow a variance
_LEAST_VARIANCE = 1e-290  # a smaller one would overflow its reciprocal
# A column of categories whose terms all stay below this is left out, and so need not be stored.
_NEGLIGIBLE_TERM = 0.02
_CELLS_AT_ONCE = 1 << 17  # so that a variance needs no second copy of X


class Design:
    """X's numbers, then a flag for each number that can be missing, then one for each category.

    All columns are centred, and all but the categories' are standardised. That is applied in each
    product, so that a sparse X stays sparse.
    """

    def __init__(self, matrix: Matrix, category_columns: list[int], usable: Array) -> None:
        """`usable` marks the features that may be used. The others' columns become 0."""
        rows, count = matrix.shape
        self._numbers, missing_rows, missing_columns = _filled_with_means(matrix)
        self._can_be_missing, flag = np.unique(missing_columns, return_inverse=True)
        flag_rows, flags, sources = [missing_rows], [flag], [self._can_be_missing]
        self._codes: dict[int, Floats] = {}
        for column in category_columns:
            codes, flag = np.unique(category_codes(matrix, [column])[:, 0], return_inverse=True)
            if usable[column] and 2 * len(codes) <= rows:  # identifiers would only fill the file
                self._codes[column] = codes
                flag_rows.append(np.arange(rows))
                flags.append(sum(map(len, sources)) + flag)
                sources.append(np.full(len(codes), column))
        self.feature = np.concatenate([np.arange(count), *sources])  # that each column comes from
        self.is_category = np.arange(len(self.feature)) >= count + len(self._can_be_missing)
        places = np.concatenate(flag_rows), np.concatenate(flags)
        shape = rows, len(self.feature) - count
        self._flags: Sparse = sparse.csr_matrix((np.ones(len(places[0])), places), shape)

        means, variances = zip(*map(_mean_and_variance, (self._numbers, self._flags)), strict=True)
        self._mean, variance = np.concatenate(means), np.concatenate(variances)
        varies = variance > (1e-12 * self._mean) ** 2 + _LEAST_VARIANCE  # by more than rounding
        is_number = usable[self.feature] & ~np.isin(self.feature, category_columns)
        self.is_used = varies & (is_number | self.is_category)
        deviation = np.sqrt(np.where(self.is_category | ~varies, 1, variance))
        self._scale = self.is_used / deviation
        self.variance = variance * self._scale**2  # of each column, after that scaling

    def times(self, slopes: Floats) -> Floats:
        """Return the rows' scores, shape (..., n), for slopes of shape (..., columns)."""
        raw, count = slopes * self._scale, self._numbers.shape[1]
        scores = raw[..., :count] @ self._numbers.T - (raw @ self._mean)[..., None]
        if self._flags.nnz:
            scores += (self._flags @ raw[..., count:].T).T
        return np.asarray(scores)

    def sums_of(self, by_row: Floats) -> Floats:
        """Return each column's product with values of shape (..., n): the transpose of `times`."""
        raw = np.concatenate([by_row @ self._numbers, by_row @ self._flags], axis=-1)
        return np.asarray((raw - by_row.sum(axis=-1, keepdims=True) * self._mean) * self._scale)

    def linear_score(self, slopes: Floats) -> LinearScore:
        """Turn the columns' slopes into a term for each feature."""
        raw, count = slopes * self._scale, self._numbers.shape[1]
        if_missing = raw[:count] * self._mean[:count]
        if_missing[self._can_be_missing] += raw[count:][: len(self._can_be_missing)]
        mean = np.bincount(self.feature, raw * self._mean).astype(np.float64)
        # Centred on the rows, so that an unseen category, whose term is 0, is like the mean row.
        effects = {
            column: (codes, raw[self.is_category & (self.feature == column)] - mean[column])
            for column, codes in self._codes.items()
        }
        mean[[*effects]] = 0
        effects = {i: one for i, one in effects.items() if np.abs(one[1]).max() > _NEGLIGIBLE_TERM}
        ends: list[Any] = [self._numbers.min(axis=0), self._numbers.max(axis=0)]
        low, high = (dense(end).ravel() for end in ends)
        return LinearScore(2 * low - high, 2 * high - low, raw[:count], if_missing, mean, effects)


def _filled_with_means(matrix: Matrix) -> tuple[Matrix, Array, Array]:
    """Copy X with its column's mean in each missing or huge cell. Also return those cells."""
    # One layout gives frames and arrays the same bits.
    is_dense = isinstance(matrix, np.ndarray)
    filled: Matrix = np.array(matrix, np.float64, order="C") if is_dense else matrix.astype(float)
    values = filled if isinstance(filled, np.ndarray) else filled.data
    is_missing = ~((values > -_LARGEST) & (values < _LARGEST))
    if isinstance(filled, np.ndarray):
        rows, columns = is_missing.nonzero()
    else:
        rows, columns = np.array([filled.tocoo().row, filled.indices])[:, is_missing]
    if len(rows):
        values[is_missing] = 0
        present = filled.shape[0] - np.bincount(columns, minlength=filled.shape[1])
        values[is_missing] = (np.ravel(filled.sum(axis=0)) / present.clip(1))[columns]
    return filled, rows, columns


def _mean_and_variance(matrix: Matrix) -> tuple[Floats, Floats]:
    """Return each column's mean and variance, without the cancellation of a sum of squares."""
    if isinstance(matrix, np.ndarray):
        mean, step = matrix.mean(axis=0), _CELLS_AT_ONCE // matrix.shape[1] + 1
        pieces = (matrix[start : start + step] for start in range(0, len(matrix), step))
        squares = np.sum([np.square(piece - mean).sum(axis=0) for piece in pieces], axis=0)
        return mean, squares / len(matrix)
    (rows, count), columns = matrix.shape, matrix.indices
    mean = np.bincount(columns, matrix.data, count) / rows
    zeros = rows - np.bincount(columns, minlength=count)
    squares = np.bincount(columns, (matrix.data - mean[columns]) ** 2, count) + zeros * mean**2
    return mean, squares / rows
