"""Fitted models, on encoded data and in rank order. The public classes are fronts to these."""

import abc
import dataclasses
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .._common.messages import first_few, warn
from .._inputs.features import Features, group_numbers
from .._inputs.levels import Levels
from .._inputs.tables import Encoded, Table, to_matrix
from .._lightgbm import model_text
from .._lightgbm.trees import Trees
from .._loss.likelihood import Likelihood
from .._loss.links import Link
from .._probabilities.kappa import KappaRule
from .batches import by_pieces
from .linear_score import LinearScore
from .tree_sums import TreeSums

_STAGED_TOGETHER = 16  # trees that share one pass over the features


@dataclasses.dataclass(eq=False)
class Model(abc.ABC):
    """Some boosted scores, and a way from them to probabilities."""

    levels: Levels
    features: Features
    kappa: KappaRule | None = dataclasses.field(default=None, kw_only=True)

    @property
    @abc.abstractmethod
    def scores(self) -> list["Score"]:
        """All that it is made of."""

    @abc.abstractmethod
    def combine(self, latents: Floats, threads: int | None) -> Floats:
        """Probabilities of shape (n, K), from a row of values for each of `scores`."""

    @cached_property
    def _ensemble(self) -> TreeSums:
        members, counts = [s.trees for s in self.scores], [s.tree_count for s in self.scores]
        return TreeSums(members, counts, self.features.count)

    @cached_property
    def _linear_parts(self) -> list[tuple[int, LinearScore]]:
        return [(i, s.linear) for i, s in enumerate(self.scores) if s.linear is not None]

    @cached_property
    def width(self) -> int:
        """About how many numbers a prediction works on for each row."""
        return len(self.levels) + len(self.scores) + self.features.count * bool(self._linear_parts)

    def latents(
        self,
        data: Encoded,
        threads: int | None,
        trees: int | None = None,
        has_nan: Array | None = None,
    ) -> Floats:
        """Shape (scores, n). A model with one score can be cut to its first `trees`."""
        spans = self._ensemble.spans if trees is None else np.array([[0, trees]], np.int32)
        values = self._ensemble.sums(data, spans, threads, has_nan)
        for i, linear in self._linear_parts:
            values[i] += linear.score(to_matrix(data))
        return values

    def proba(self, data: Encoded, threads: int | None) -> Floats:
        """Shape (n, K), for rows that are already checked."""
        return self.combine(self.latents(data, threads), threads)

    def predict(
        self,
        table: Table,
        threads: int | None,
        finish: Callable[[Floats, slice], Array],
        trees: int | None = None,
    ) -> Array:
        """For a user's table, join what `finish` makes of some rows' `latents` and places."""
        has_nan = np.zeros(self.features.count, bool)

        def piece(data: Encoded, rows: slice) -> Array:
            return finish(self.latents(data, threads, trees, has_nan), rows)

        result = by_pieces(table, self.features, self.width, piece)
        if len(unready := (has_nan & self._ensemble.unready).nonzero()[0]):
            names = first_few(map(self.features.name_of, unready.tolist()))
            warn(
                f"Column {names} of X has missing values, but had none in training, so the trees "
                "read them as 0, or as the first of ordered categories. Fill them in, or train on "
                "rows that have some."
            )
        return result

    @property
    def uses_features(self) -> bool:
        """Whether predictions can differ between rows."""
        return any(
            model_text.has_splits(score.trees.text)
            or (score.linear is not None and score.linear.varies)
            or score.groups is not None
            for score in self.scores
        )


class Report(NamedTuple):
    """What the validation sets showed."""

    best_iteration: int  # in trees; 0 if early stopping did not act
    best_score: dict[str, dict[str, float]]  # by set and metric
    curves: dict[str, dict[str, list[float]]]


class Groups(NamedTuple):
    """Thresholds for each category of a column."""

    column: int
    table: Floats  # the shared thresholds, and then a row for each category


@dataclasses.dataclass(eq=False)
class Score(Model):
    """``P(rank <= k) = F(thresholds[k] - score)``."""

    link: Link
    trees: Trees
    history: Floats  # row i has the thresholds that go with the first i trees
    report: Report
    linear: LinearScore | None = None  # added to the trees
    needs_offset: bool = False
    groups: Groups | None = None

    @property
    def scores(self) -> list["Score"]:
        """Itself."""
        return [self]

    @property
    def tree_count(self) -> int:
        """The number of trees."""
        return len(self.history) - 1

    def latents(
        self,
        data: Encoded,
        threads: int | None,
        trees: int | None = None,
        has_nan: Array | None = None,
    ) -> Floats:
        """The score; and with groups, a second row of their numbers."""
        score = super().latents(data, threads, trees, has_nan)
        if self.groups is None:
            return score
        return np.vstack([score, group_numbers(data, self.groups.column)])

    def combine(self, latents: Floats, threads: int | None, trees: int | None = None) -> Floats:
        """Shape (n, K), for scores from the first `trees`, or from all."""
        likelihood, shared = Likelihood(self.link, threads), self.history[trees or -1]
        if self.groups is None:
            return likelihood.proba(shared, latents[0])
        # Only the last round's table is kept. For another, it follows the shared thresholds.
        table = self.groups.table
        if trees:
            table = table + np.interp(table, table[0], shared - table[0])
        return likelihood.proba_by_group(table, latents[0], latents[1].astype(np.int32))

    def staged_proba(self, table: Table, threads: int | None) -> Iterator[Floats]:
        """`proba` after each tree."""

        def values(trees: Array) -> Floats:
            spans = np.column_stack([trees, trees + 1]).astype(np.int32)
            sums = self._ensemble.sums
            return by_pieces(
                table, self.features, len(trees), lambda d, _: sums(d, spans, threads).T
            )

        latents = self.predict(table, threads, lambda latents, _: latents.T, trees=1).T.copy()

        def stages() -> Iterator[Floats]:
            yield self.combine(latents, threads, 1)
            for first in range(1, self.tree_count, _STAGED_TOGETHER):
                trees = np.arange(first, min(first + _STAGED_TOGETHER, self.tree_count))
                for tree, column in zip(trees.tolist(), values(trees).T, strict=True):
                    latents[0] += column
                    yield self.combine(latents, threads, tree + 1)

        return stages()


def warn_if_unsplit(*models: Model) -> None:
    """Say so if no tree has a split."""
    if not any(model.uses_features for model in models):
        warn(
            "No tree could be split, so this is a thresholds-only model that ignores X. Give more "
            "rows or features that vary, or lower min_data_in_leaf and min_sum_hessian_in_leaf."
        )
