"""A fitted estimator on a user's rows: what the plots and the diagnostics ask of it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._common.array_types import Array, Floats
from .._frontends.estimator import Estimator, batches_for
from .._inference.batches import Batch
from .._inference.distributions import distributions_of, numeric_target
from .._models.model import Model
from .._models.numeric import NumericModel
from .._outcomes.given_rows import weight_of_rows
from .._outcomes.numeric_labels import epsilon_of, read_bounds, read_numbers
from .._outcomes.target import Target
from .._tables.column_counts import ColumnCounts, ColumnOptions
from .._tables.features import Features, Key
from .._tables.tables import (
    Encoded,
    TableLike,
    column_of,
    sample_positions,
    to_matrix,
    with_columns,
)
from .._tables.training_columns import TrainingColumns
from .._tables.vectors import check_aligned, check_length
from .summaries import quantiles

_CELLS = 1 << 21  # of working memory for the rows that are varied together


def model_of(estimator: object) -> Model:
    """Return the model of one of our fitted estimators, and refuse anything else."""
    if not isinstance(estimator, Estimator):
        raise TypeError(
            f"model has the type {type(estimator).__name__}: give one of our fitted estimators, "
            "such as LGBMOrdinalClassifier. For a pipeline, give its last step and the "
            "transformed X."
        )
    return estimator.__ordinal_model__


class Feature(NamedTuple):
    """One column of the rows."""

    position: int
    name: str | int
    values: Floats  # codes for categories; NaN where missing
    categories: dict[float, Key] | None  # by code; None for a number
    weight: Floats
    is_date: bool

    @property
    def is_present(self) -> Array:
        """A mask of the rows that have a finite value, and a weight."""
        return np.asarray(np.isfinite(self.values) & (self.weight > 0))

    @property
    def present(self) -> Floats:
        """Those rows' values."""
        return self.values[self.is_present]

    def shown(self, values: Floats) -> Array:
        """Return some values of this column as an axis is to show them: dates as dates."""
        return (values * 1000).astype("datetime64[ms]") if self.is_date else values

    def quantiles(self, probabilities: ArrayLike) -> Floats:
        """Return weighted quantiles of the `present` values."""
        return quantiles(self.present, self.weight[self.is_present], probabilities)


class Inspection:
    """A fitted estimator on some rows. All probabilities here are in rank order."""

    def __init__(
        self, estimator: Estimator, X: TableLike, sample_weight: ArrayLike | None = None
    ) -> None:
        self.model = model_of(estimator)
        self.batches, self._given = batches_for(estimator, X), X
        self.is_numeric = isinstance(self.model, NumericModel)  # as a regressor's outcome is
        if len(self) == 0:
            raise ValueError("X has no rows: give at least one.")
        weight = weight_of_rows(sample_weight, X, len(self), "X")
        # At most 1, so that no square overflows.
        self.weight = np.ones(len(self)) if weight is None else weight.astype(float) / weight.max()
        self.weighted_rows = np.flatnonzero(self.weight)

    def __len__(self) -> int:
        return self.batches.row_count

    def sample(self, most: int) -> tuple[Array, Floats]:
        """Return all rows that have weight, or a fixed sample of `most`, with their weights."""
        rows, weight = self.weighted_rows, self.weight[self.weighted_rows]
        if len(rows) <= most or weight.min() == 1:
            chosen = sample_positions(len(rows), most)
            return rows[chosen], weight[chosen]
        # Each row is drawn in proportion to its weight, or else for certain.
        chance = np.minimum(most * weight / weight.sum(), 1)
        is_drawn = np.random.default_rng(0).random(len(rows)) < chance
        return rows[is_drawn], (weight / chance)[is_drawn]

    @cached_property
    def _features(self) -> Features:
        """The model's features, with X's own categories in the columns where it has none."""
        known = self.model.features
        if all(known.categories):
            return known
        table, options = known.matched(self.batches.table), ColumnOptions()
        return (
            TrainingColumns.of(ColumnCounts.of(table, None, options), options)
            .read_as(known)
            .features
        )

    @cached_property
    def _data(self) -> Encoded:
        return self._features.encode(self.batches.table)

    def ranks(self, y: ArrayLike) -> Array:
        """Return the rank of each row's outcome."""
        if not isinstance(self.model, NumericModel):
            return self._checked_against_x(self.model.levels.ranks(y), y)
        self.outcomes(y)  # which must be exact
        return numeric_target(self.batches, y, "y").lowest

    def ends(self, y: ArrayLike) -> tuple[Array, Array]:
        """Return the lowest and the highest of `outcomes`, which differ only for `Ranges`."""
        if self.is_numeric:
            low, high = read_bounds(y, "y")
            return self._checked_against_x(low, y), high
        target = Target.read(self.model.levels, y)
        return self._checked_against_x(target.lowest, y), target.highest

    def outcomes(self, y: ArrayLike) -> Array:
        """Return each row's outcome as a rank or, for a regressor, as a number."""
        return (
            self._checked_against_x(read_numbers(y, "y"), y) if self.is_numeric else self.ranks(y)
        )

    def _checked_against_x(self, values: Array, y: ArrayLike) -> Array:
        check_length(values, "y", len(self), "X")
        check_aligned(self._given, y, "y")
        return values

    def tails(self, y: ArrayLike) -> Floats:
        """Return the probability below and above each row's outcome, shape (n, 2)."""
        outcome, epsilon = self.outcomes(y), epsilon_of(y)

        def of_batch(batch: Batch) -> Floats:
            if isinstance(self.model, NumericModel):
                return distributions_of(batch).tails(outcome[batch.rows], epsilon)
            proba = batch.proba()
            side = np.arange(proba.shape[1]) - outcome[batch.rows, None]
            return np.column_stack([proba.sum(1, where=side < 0), proba.sum(1, where=side > 0)])

        return self.batches.collect(of_batch).clip(0, 1)

    def residuals(self, y: ArrayLike) -> Floats:
        """Return the probability below each row's outcome, less that above it."""
        below, above = self.tails(y).T
        return np.asarray(below - above)

    @cached_property
    def _split_by_category(self) -> list[int]:
        """The columns that the trees split by category, numeric ones included."""
        scores = self.model.scores
        return list(scores[0].trees.booster.params.get("categorical_feature", ())) if scores else []

    def feature_at(self, position: int) -> Feature:
        """Return a column. Its categories are training's or, for numeric codes, the rows' own."""
        features, values = self._features, column_of(self._data, position).astype(np.float64)
        known = dict(zip(features.category_columns or [], features.categories, strict=False))
        categories: dict[float, Key] | None = None
        if position in known:
            categories = dict(enumerate(known[position]))
        elif position in self._split_by_category:
            is_present = np.isfinite(values) & (self.weight > 0)
            categories = {code: int(code) for code in np.unique(values[is_present])}
        is_date = features.kinds.get(position) == "date"
        return Feature(
            position, features.name_of(position), values, categories, self.weight, is_date
        )

    def feature(self, feature: str | int) -> Feature:
        """Return the column that a user names, by name or by position."""
        position = self.model.features.position(feature)
        if position is None:
            raise ValueError(
                f"feature={feature!r} is not a column of X: give a name or a position."
            )
        found = self.feature_at(position)
        if len(found.present) == 0:
            raise ValueError(
                f"feature={feature!r} has no values in X, or only categories that the model "
                "reads as missing: give other rows, or another feature."
            )
        return found

    def mean_when_varied(
        self,
        feature: Feature,
        settings: Sequence[float | Floats] | Floats,
        rows: Array,
        weight: Floats,
        answer: Callable[[Batch], Floats],
    ) -> Floats:
        """Return, for each setting of a feature, the weighted mean of an answer over some rows.

        A setting gives the feature one value, or a value for each row of X.
        """
        fraction = np.bincount(rows, weight / weight.sum(), len(self))

        def weighted_sum(batch: Batch) -> Floats:
            return np.asarray(np.einsum("n,n...->...", fraction[batch.rows], answer(batch)))

        return np.asarray(sum(self.when_varied(feature, settings, rows, weighted_sum)))

    def when_varied(
        self,
        feature: Feature,
        settings: Sequence[float | Floats] | Floats,
        rows: Array,
        answer: Callable[[Batch], Floats],
    ) -> Iterator[Floats]:
        """Yield, for one piece of the rows after another, their answer under each setting."""
        data = self._data
        stored_per_row = data.nnz // len(self) if sparse.issparse(data) else data.shape[1]
        size = max(_CELLS // (self.model.numbers_per_row + stored_per_row), 1)
        for start in range(0, len(rows), size):
            chosen, answers = rows[start : start + size], []
            matrix = to_matrix(data, chosen).astype(np.float64)
            for setting in settings:
                values = np.broadcast_to(setting, len(self))[chosen]
                varied = with_columns(matrix, {feature.position: values})
                answers.append(
                    answer(Batch(self.batches.predictor, varied, self.batches.threads, rows=chosen))
                )
            yield np.array(answers)
