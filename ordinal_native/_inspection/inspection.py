"""A fitted estimator on a user's rows: what the plots and the diagnostics ask of it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._common.array_types import Array, Floats
from .._common.messages import warn
from .._frontends.estimator import Estimator, table_for, thread_limit
from .._inputs.arrays import check_length
from .._inputs.bins import Bins, read_numbers
from .._inputs.doubtful_input import check_aligned
from .._inputs.features import Key
from .._inputs.tables import Encoded, Matrix, TableLike, column_of, to_matrix
from .._models.models import Model
from .._probabilities.decisions import expected_rank
from .._probabilities.distributions import Distributions

_CELLS = 1 << 21  # of working memory for the rows that are varied together


def model_of(estimator: object) -> Model:
    """Refuse what is not one of our fitted estimators."""
    if not isinstance(estimator, Estimator):
        raise TypeError(
            f"model is a {type(estimator).__name__}: give one of our fitted estimators. For a "
            "pipeline, give its last step and the transformed X."
        )
    return estimator.__ordinal_model__


def some_rows(total: int, most: int) -> Array:
    """The places of all rows, or of a fixed sample."""
    if total <= most:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, most, replace=False))


class Feature(NamedTuple):
    """One column of the rows."""

    position: int
    name: str | int
    values: Floats  # codes for categories; NaN where missing
    categories: dict[float, Key] | None  # by code; None for a number

    @property
    def present(self) -> Floats:
        """The finite values."""
        return self.values[np.isfinite(self.values)]


class Inspection:
    """Probabilities here are in rank order."""

    def __init__(self, estimator: Estimator, X: TableLike) -> None:
        self.model = model_of(estimator)
        self.threads = thread_limit(estimator.n_jobs)
        self.table, self._given = table_for(estimator, X), X
        levels = self.model.levels
        self.bins = levels if isinstance(levels, Bins) else None  # a regressor's
        if len(self) == 0:
            raise ValueError("X has no rows: give at least one.")
        if any(score.needs_offset for score in self.model.scores):
            warn(
                "This model was fitted with init_score, which plots and diagnostics leave out. "
                "Fit it with the offset as a feature to check it here."
            )

    def __len__(self) -> int:
        return int(self.table.shape[0])

    @cached_property
    def _data(self) -> Encoded:
        return self.model.features.encode(self.table)

    def ranks(self, y: ArrayLike) -> Array:
        """Each row's level."""
        return self._paired(self.model.levels.ranks(y), y)

    def outcomes(self, y: ArrayLike) -> Array:
        """A classifier's ranks, or a regressor's numbers."""
        return self.ranks(y) if self.bins is None else self._paired(read_numbers(y, "y"), y)

    def _paired(self, values: Array, y: ArrayLike) -> Array:
        check_length(values, "y", len(self), "X")
        check_aligned(self._given, y, "y")
        return values

    def each(self, function: Callable[[Floats, slice], Array]) -> Floats:
        """Join the results of a function of some rows' probabilities and places."""
        model, threads = self.model, self.threads
        return model.predict(
            self.table, threads, lambda scores, rows: function(model.combine(scores, threads), rows)
        )

    def expected(self, proba: Floats) -> Floats:
        """A classifier's expected ranks, or a regressor's means."""
        if self.bins is not None:
            return Distributions(self.bins, proba).mean()
        return expected_rank(proba)

    def tails(self, y: ArrayLike) -> Floats:
        """Shape (n, 2): the probability below and above each row's outcome."""
        outcome = self.outcomes(y)

        def piece(proba: Floats, rows: slice) -> Floats:
            if self.bins is not None:
                return Distributions(self.bins, proba).tails(outcome[rows])
            side = np.arange(proba.shape[1]) - outcome[rows, None]
            return np.column_stack([proba.sum(1, where=side < 0), proba.sum(1, where=side > 0)])

        return self.each(piece).clip(0, 1)

    def residuals(self, y: ArrayLike) -> Floats:
        """The probability below each row's outcome, less that above it."""
        below, above = self.tails(y).T
        return np.asarray(below - above)

    @cached_property
    def _split_by_category(self) -> list[int]:
        """These include the numeric columns that ``categorical_feature`` named."""
        scores = self.model.scores
        return list(scores[0].trees.booster.params.get("categorical_feature", ())) if scores else []

    def feature_at(self, position: int) -> Feature:
        """Its categories are those of training, or for numeric codes those in the rows."""
        features, values = self.model.features, column_of(self._data, position).astype(np.float64)
        known = dict(zip(features.category_columns or [], features.categories, strict=False))
        categories: dict[float, Key] | None = None
        if position in known:
            categories = dict(enumerate(known[position]))
        elif position in self._split_by_category:
            categories = {code: int(code) for code in np.unique(values[np.isfinite(values)])}
        return Feature(position, features.name_of(position), values, categories)

    def feature(self, feature: str | int) -> Feature:
        """The one that a user names."""
        position = self.model.features.position(feature)
        if position is None:
            raise ValueError(
                f"feature={feature!r} is not a column of X: give a name or a position."
            )
        found = self.feature_at(position)
        if len(found.present) == 0:
            raise ValueError(f"feature={feature!r} has no values in X: give rows that have some.")
        return found

    def varied(
        self,
        feature: Feature,
        settings: Sequence[float | Floats] | Floats,
        rows: Array,
        function: Callable[[Floats, Array], Floats],
    ) -> Floats:
        """For each setting, the mean over `rows` of a function of probabilities and places.

        A setting gives the feature one value, or a value for each row of X.
        """
        stored = self._data.nnz // len(self) if sparse.issparse(self._data) else self._data.shape[1]
        size, total = max(_CELLS // (self.model.width + stored), 1), np.zeros(())
        for start in range(0, len(rows), size):
            chosen, sums = rows[start : start + size], []
            matrix = to_matrix(self._data, chosen).astype(np.float64)
            for setting in settings:
                values = np.broadcast_to(setting, len(self))[chosen]
                proba = self.model.proba(_with(matrix, feature.position, values), self.threads)
                sums.append(function(proba, chosen).sum(axis=0))
            total = total + np.array(sums)
        return total / len(rows)


def _with(matrix: Matrix, position: int, values: Floats) -> Matrix:
    """The matrix with other values in one column. It is overwritten there."""
    if isinstance(matrix, np.ndarray):
        matrix[:, position] = values
        return matrix
    matrix.data[matrix.indices == position] = 0
    places = np.arange(len(values)), np.full(len(values), position)
    return matrix + sparse.csr_matrix((values, places), matrix.shape)
