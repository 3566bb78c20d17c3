"""Fitted models, on encoded data and in rank order. The public classes are fronts to these."""

import abc
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.likelihood import Likelihood
from .._core.linear import LinearScore
from .._core.links import Link
from .._inputs.arrays import Floats, Record
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._inputs.tables import Encoded, to_matrix
from .._inputs.warn import warn
from . import compat
from .trees import Trees


@dataclasses.dataclass(eq=False)
class Model(abc.ABC):
    """Some boosted scores, and a way from them to probabilities."""

    levels: Levels
    features: Features

    @property
    @abc.abstractmethod
    def scores(self) -> list["ScoreModel"]:
        """All that it is made of."""

    @abc.abstractmethod
    def proba(self, data: Encoded, threads: int | None) -> Floats:
        """Shape (n, K)."""

    @property
    def uses_features(self) -> bool:
        """Whether predictions can differ between rows."""
        return any(
            compat.has_splits(score.trees.text)
            or (score.linear is not None and score.linear.varies)
            for score in self.scores
        )


class Report(NamedTuple):
    """What the validation sets showed."""

    best_iteration: int  # in trees; 0 if early stopping did not act
    best_score: dict[str, dict[str, float]]  # by set and metric
    curves: dict[str, dict[str, list[float]]]


@dataclasses.dataclass(eq=False)
class ScoreModel(Model):
    """``P(rank <= k) = F(thresholds[k] - score)``."""

    link: Link
    trees: Trees
    history: Floats  # row i has the thresholds that go with the first i trees
    report: Report
    linear: LinearScore | None = None  # added to the trees
    needs_offset: bool = False

    @property
    def scores(self) -> list["ScoreModel"]:
        """Itself."""
        return [self]

    @property
    def tree_count(self) -> int:
        """The number of trees."""
        return len(self.history) - 1

    def latent(self, data: Encoded, threads: int | None, trees: int | None = None) -> Floats:
        """The score, from the first `trees` or from all."""
        if data.shape[0] == 0:
            return np.empty(0)
        matrix = to_matrix(data)
        score = self.trees.score(matrix, 0, trees or self.tree_count, threads)
        return score if self.linear is None else score + self.linear.score(matrix)

    def proba_at(self, score: Floats, threads: int | None, trees: int | None = None) -> Floats:
        """Probabilities for the result of `latent`."""
        return Likelihood(self.link, threads).proba(self.history[trees or -1], score)

    def proba(self, data: Encoded, threads: int | None) -> Floats:
        """Shape (n, K)."""
        return self.proba_at(self.latent(data, threads), threads)

    def staged_proba(self, data: Encoded, threads: int | None) -> Iterator[Floats]:
        """`proba` after each tree."""
        matrix = to_matrix(data)
        score = self.latent(matrix, threads, 1)
        for trees in range(1, self.tree_count + 1):
            if trees > 1 and len(score):
                score += self.trees.score(matrix, trees - 1, trees, threads)
            yield self.proba_at(score, threads, trees)

    def contributions(self, data: Encoded, threads: int | None) -> Floats:
        """SHAP values of the score, with the base last."""
        matrix = to_matrix(data)
        values = self.trees.contributions(matrix, threads)
        if self.linear is not None:
            values[:, :-1] += self.linear.contributions(matrix)
        return values


@dataclasses.dataclass(eq=False)
class Chain(Model):
    """For each rank but the last, the probability of stopping there: a model of it, or a number."""

    stages: list[ScoreModel | float]

    @property
    def scores(self) -> list[ScoreModel]:
        """The stages that have trees."""
        return [stage for stage in self.stages if isinstance(stage, ScoreModel)]

    def proba(self, data: Encoded, threads: int | None) -> Floats:
        """Shape (n, K)."""
        matrix = to_matrix(data)
        proba = np.empty((matrix.shape[0], len(self.stages) + 1))
        reach = np.ones(len(proba))
        for k, stage in enumerate(self.stages):
            stop, go_on = (
                stage.proba(matrix, threads).T
                if isinstance(stage, ScoreModel)
                else (stage, 1 - stage)
            )
            proba[:, k] = reach * stop
            reach *= go_on
        proba[:, -1] = reach
        return proba


class Part(NamedTuple):
    """A model in a mixture, and the parameters of the estimator that fitted it."""

    params: Record
    model: Model


@dataclasses.dataclass(eq=False)
class Mixture(Model):
    """A weighted mean of the mean probabilities of each kind of part."""

    parts: dict[str, list[Part]]
    weights: dict[str, float]

    @property
    def scores(self) -> list[ScoreModel]:
        """Those of all parts."""
        return [s for parts in self.parts.values() for part in parts for s in part.model.scores]

    def proba(self, data: Encoded, threads: int | None) -> Floats:
        """Shape (n, K)."""
        matrix = to_matrix(data)
        proba = np.zeros((matrix.shape[0], len(self.levels)))
        for name, parts in self.parts.items():
            for part in parts if self.weights[name] else []:
                proba += self.weights[name] / len(parts) * part.model.proba(matrix, threads)
        return np.minimum(proba, 1)


def warn_if_unsplit(*models: Model) -> None:
    """Say so if no tree has a split."""
    if not any(model.uses_features for model in models):
        warn(
            "No tree could be split, so this is a thresholds-only model that ignores X. Give more "
            "rows or features that vary, or lower min_data_in_leaf and min_sum_hessian_in_leaf."
        )
