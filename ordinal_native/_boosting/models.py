"""Fitted models, on encoded data and in rank order. The public classes are fronts to these."""

import abc
import dataclasses
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.distribution import Distributions
from .._core.kappa import KappaRule
from .._core.likelihood import Likelihood
from .._core.linear import LinearScore
from .._core.links import Link
from .._core.sharpening import Sharpening
from .._inputs.arrays import Array, Floats, Record
from .._inputs.bins import Bins
from .._inputs.features import Features, group_numbers
from .._inputs.levels import Levels
from .._inputs.pieces import by_pieces
from .._inputs.tables import Encoded, Table, to_matrix
from .._inputs.warn import some, warn
from . import compat
from .trees import Ensemble, Trees

_STAGED_TOGETHER = 16  # trees that share one pass over the features
_ZERO = np.zeros(1)


@dataclasses.dataclass(eq=False)
class Model(abc.ABC):
    """Some boosted scores, and a way from them to probabilities."""

    levels: Levels
    features: Features
    kappa: KappaRule | None = dataclasses.field(default=None, kw_only=True)

    @property
    @abc.abstractmethod
    def scores(self) -> list["ScoreModel"]:
        """All that it is made of."""

    @abc.abstractmethod
    def combine(self, latents: Floats, threads: int | None) -> Floats:
        """Probabilities of shape (n, K), from a row of values for each of `scores`."""

    @cached_property
    def _ensemble(self) -> Ensemble:
        members, counts = [s.trees for s in self.scores], [s.tree_count for s in self.scores]
        return Ensemble(members, counts, self.features.count)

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
            names = some(map(self.features.name_of, unready.tolist()))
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
            compat.has_splits(score.trees.text)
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
class ScoreModel(Model):
    """``P(rank <= k) = F(thresholds[k] - score)``."""

    link: Link
    trees: Trees
    history: Floats  # row i has the thresholds that go with the first i trees
    report: Report
    linear: LinearScore | None = None  # added to the trees
    needs_offset: bool = False
    groups: Groups | None = None

    @property
    def scores(self) -> list["ScoreModel"]:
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


@dataclasses.dataclass(eq=False)
class Chain(Model):
    """For each rank but the last, the probability of stopping there: a model of it, or a number."""

    stages: list[ScoreModel | float]

    @property
    def scores(self) -> list[ScoreModel]:
        """The stages that have trees."""
        return [stage for stage in self.stages if isinstance(stage, ScoreModel)]

    @cached_property
    def _layout(self) -> tuple[list[int], Floats, Floats]:
        """Which stages have trees, their thresholds, and the others' two probabilities."""
        fitted = [k for k, stage in enumerate(self.stages) if isinstance(stage, ScoreModel)]
        fixed = [(0, 0) if isinstance(s, ScoreModel) else (s, 1 - s) for s in self.stages]
        thresholds = np.array([score.history[-1] for score in self.scores])
        return fitted, thresholds, np.array(fixed, np.float64)[:, None, :]

    def combine(self, latents: Floats, threads: int | None) -> Floats:
        """Shape (n, K)."""
        (fitted, thresholds, fixed), rows = self._layout, latents.shape[1]
        both = fixed.repeat(rows, axis=1)
        if fitted:  # all in one call, with their thresholds moved to 0
            found = Likelihood(self.scores[0].link, threads).proba(
                _ZERO, (latents - thresholds).ravel()
            )
            both[fitted] = found.reshape(len(fitted), rows, 2)
        proba = np.ones((len(fixed) + 1, rows))
        np.cumprod(both[:, :, 1], axis=0, out=proba[1:])
        proba[:-1] *= both[:, :, 0]
        return np.ascontiguousarray(proba.T)


@dataclasses.dataclass(eq=False)
class Refined(Model):
    """The mean of a score for all levels and, if there is a second score, a model in two steps.

    The second score's levels are some of the ranks, and it shares out their mass. That mass is the
    main score's; or, beside a spike, it comes from a score for the two sides.
    """

    main: ScoreModel
    second: ScoreModel | None = None
    gate: ScoreModel | None = None

    @property
    def scores(self) -> list[ScoreModel]:
        """The main one first."""
        return [score for score in (self.main, self.second, self.gate) if score is not None]

    def combine(self, latents: Floats, threads: int | None) -> Floats:
        """Shape (n, K)."""
        proba = self.main.combine(latents, threads)
        if self.second is None:
            return proba
        ranks = self.second.levels.values
        shared = proba[:, ranks[0] : ranks[-1] + 1]
        if self.gate is None:
            mass = shared.sum(axis=1)
        else:
            sides, spike = self.gate.combine(latents[2:], threads), 0 if ranks[0] else -1
            proba[:, spike] = (proba[:, spike] + sides[:, spike]) / 2
            mass = sides[:, ~spike]
        shared += self.second.combine(latents[1:], threads) * mass[:, None]
        shared /= 2
        return proba

    def distributions(self, latents: Floats, threads: int | None) -> Distributions:
        """In the outcome's units."""
        assert isinstance(self.levels, Bins)
        return Distributions(self.levels, self.combine(latents, threads))


class Part(NamedTuple):
    """A model in a mixture, and the parameters of the estimator that fitted it."""

    params: Record
    model: Model


@dataclasses.dataclass(eq=False)
class Mixture(Model):
    """A weighted mean of the mean probabilities of each kind of part."""

    parts: dict[str, list[Part]]
    weights: dict[str, float]
    sharpening: Sharpening | None = None

    @property
    def scores(self) -> list[ScoreModel]:
        """Those of all parts."""
        return [s for parts in self.parts.values() for part in parts for s in part.model.scores]

    def combine(self, latents: Floats, threads: int | None) -> Floats:
        """Shape (n, K)."""
        proba, first = np.zeros((latents.shape[1], len(self.levels))), 0
        for name, parts in self.parts.items():
            share = self.weights[name] / len(parts)
            for _, model in parts:
                last = first + len(model.scores)
                if share:
                    proba += share * model.combine(latents[first:last], threads)
                first = last
        return np.minimum(proba if self.sharpening is None else self.sharpening.apply(proba), 1)


def warn_if_unsplit(*models: Model) -> None:
    """Say so if no tree has a split."""
    if not any(model.uses_features for model in models):
        warn(
            "No tree could be split, so this is a thresholds-only model that ignores X. Give more "
            "rows or features that vary, or lower min_data_in_leaf and min_sum_hessian_in_leaf."
        )
