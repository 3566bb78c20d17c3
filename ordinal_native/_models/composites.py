"""Models that are made of several scores."""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats, Record
from .._inputs.bins import Bins
from .._loss.likelihood import Likelihood
from .._probabilities.distributions import Distributions
from .models import Model, Score
from .sharpening import Sharpening

_ZERO = np.zeros(1)


@dataclasses.dataclass(eq=False)
class Chain(Model):
    """For each rank but the last, the probability of stopping there: a model of it, or a number."""

    stages: list[Score | float]

    @property
    def scores(self) -> list[Score]:
        """The stages that have trees."""
        return [stage for stage in self.stages if isinstance(stage, Score)]

    @cached_property
    def _layout(self) -> tuple[Array, Floats, Floats]:
        """Which stages have trees, their thresholds, and the others' two probabilities."""
        fitted = np.flatnonzero([isinstance(stage, Score) for stage in self.stages])
        fixed = [(0, 0) if isinstance(s, Score) else (s, 1 - s) for s in self.stages]
        thresholds = np.array([score.history[-1] for score in self.scores])
        return fitted, thresholds, np.array(fixed, np.float64)[:, None, :]

    def combine(self, latents: Floats, threads: int | None) -> Floats:
        """Shape (n, K)."""
        (fitted, thresholds, fixed), rows = self._layout, latents.shape[1]
        both = np.empty((0, rows, 2))
        if len(fitted):  # all in one call, with their thresholds moved to 0
            likelihood = Likelihood(self.scores[0].link, threads)
            both = likelihood.proba(_ZERO, (latents - thresholds).ravel())
            both = both.reshape(len(fitted), rows, 2)
        if len(fitted) < len(fixed):
            found, both = both, fixed.repeat(rows, axis=1)
            both[fitted] = found
        proba = np.empty((len(fixed) + 1, rows))
        proba[0] = 1
        np.multiply.accumulate(both[:, :, 1], out=proba[1:])
        proba[:-1] *= both[:, :, 0]
        return np.ascontiguousarray(proba.T)


@dataclasses.dataclass(eq=False)
class Refined(Model):
    """The mean of a score for all levels and, if there is a second score, a model in two steps.

    The second score's levels are some of the ranks, and it shares out their mass. That mass is the
    main score's; or, beside a spike, it comes from a score for the two sides.
    """

    main: Score
    second: Score | None = None
    gate: Score | None = None

    @property
    def scores(self) -> list[Score]:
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
    def scores(self) -> list[Score]:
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
