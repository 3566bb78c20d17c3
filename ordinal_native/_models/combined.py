"""The models that combine several scores."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Floats, Record
from .._outcomes.levels import Levels
from .._tables.features import Features
from .model import Model, Score

STAGE_LEVELS = Levels([0, 1])  # stopping, and going on
MAIN = "main"  # the part of this name, which must come first, is a mixture's main score
# Logits stretched about different centres can cross, which would leave a level with nothing. So
# this fraction of the probabilities is not sharpened.
UNSHARPENED = 0.1
LOGIT_EDGE = 1e-12  # keeps logits finite


@dataclass(frozen=True, eq=False)
class Chain(Model):
    """For each rank but the last, the probability that a row which reaches it stops there."""

    kind = "chain"

    stages: tuple[Score | float, ...]  # a score with `STAGE_LEVELS`, or the probability itself

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List the stages that have trees, each under the level at which it stops."""
        stages = zip(self.levels.values.tolist(), self.stages, strict=False)
        return [(level, stage) for level, stage in stages if isinstance(stage, Score)]

    def record(self, places: Mapping[Model, int]) -> Record:
        """Return each stage as the place of its score, or as its probability."""
        stages = [
            {"model": places[stage]} if isinstance(stage, Score) else {"probability": stage}
            for stage in self.stages
        ]
        return {"stages": stages}

    @classmethod
    def from_record(
        cls, record: Record, models: Sequence[Model], levels: Levels, features: Features
    ) -> Self:
        """Rebuild a chain from its `record`."""
        stages = [
            models[stage["model"]] if "model" in stage else stage["probability"]
            for stage in record["stages"]
        ]
        return cls(levels, features, tuple(stages))


@dataclass(frozen=True, eq=False)
class ScaledScore(Model):
    """``P(rank <= k) = F((thresholds[k] - score) / exp(log_scale))``, as in clm's scale model."""

    kind = "spread"

    score: Score  # has the link and the thresholds
    log_scale: Score  # only its value counts

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List the two scores."""
        return [("score", self.score), ("spread", self.log_scale)]

    def record(self, places: Mapping[Model, int]) -> Record:
        """Return the two scores' places."""
        return {"score": places[self.score], "spread": places[self.log_scale]}

    @classmethod
    def from_record(
        cls, record: Record, models: Sequence[Model], levels: Levels, features: Features
    ) -> Self:
        """Rebuild the model from its `record`."""
        score, log_scale = (models[record[name]].scores[0] for name in ("score", "spread"))
        return cls(levels, features, score, log_scale)


@dataclass(frozen=True, eq=False)
class Split(Model):
    """The `outer` model, with its probability of some spans of levels divided by inner ones.

    An inner model's levels take its span's place, and may be more. So an outer model of two
    levels is a gate, which can leave all the levels on each of its sides to an inner one.
    """

    kind = "split"

    outer: Model
    inners: Mapping[range, Model]  # by the span of the outer model's ranks, in rising order

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List the inner models, and then the outer one."""
        return [*(("inner", inner) for inner in self.inners.values()), ("outer", self.outer)]

    def runs(self) -> Iterator[tuple[range, Model | None]]:
        """Yield the outer model's ranks in runs, each with its inner model if it has one."""
        ends = {end for span in self.inners for end in (span.start, span.stop)}
        for start, stop in itertools.pairwise(sorted({0, *ends, len(self.outer.levels)})):
            yield range(start, stop), self.inners.get(range(start, stop))

    def record(self, places: Mapping[Model, int]) -> Record:
        """Return the models' places, and each span's first rank and the one after its last."""
        inners = [[span.start, span.stop, places[inner]] for span, inner in self.inners.items()]
        return {"outer": places[self.outer], "inners": inners}

    @classmethod
    def from_record(
        cls, record: Record, models: Sequence[Model], levels: Levels, features: Features
    ) -> Self:
        """Rebuild a split from its `record`."""
        inners = {range(start, stop): models[place] for start, stop, place in record["inners"]}
        return cls(levels, features, models[record["outer"]], inners)


class Sharpening(NamedTuple):
    """Stretches a mixture's cumulative logits, which early stopping and averaging leave too flat.

    Each ``logit P(rank <= k)`` becomes ``shifts[k] + slope * logit``, or the one before it if that
    is larger. A monotone constraint that held still holds.
    """

    slope: float
    shifts: Floats

    @property
    def numbers(self) -> Floats:
        """All that the kernel needs, in one vector."""
        return np.concatenate([[UNSHARPENED, LOGIT_EDGE, self.slope], self.shifts])


class Member(NamedTuple):
    """One model in a mixture."""

    model: Model
    params: Record | None = None  # for rebuilding it as an estimator in a blend's ``parts_``


@dataclass(frozen=True, eq=False)
class Mixture(Model):
    """Named parts, each with a weight that its members share equally."""

    kind = "mixture"

    parts: Mapping[str, Sequence[Member]]
    weights: dict[str, float]
    sharpening: Sharpening | None = None  # applied to the mean

    def __post_init__(self) -> None:
        assert MAIN not in list(self.parts)[1:], "offsets are added to scores[0]"

    @classmethod
    def with_equal_weights(cls, models: Mapping[str, Model]) -> Self:
        """Mix named models that have the same levels."""
        first = next(iter(models.values()))
        parts = {name: [Member(model)] for name, model in models.items()}
        return cls(first.levels, first.features, parts, dict.fromkeys(parts, 1 / len(parts)))

    @property
    def main(self) -> Score | None:
        """The score of the part that is named `MAIN`, if there is one."""
        return self.parts[MAIN][0].model.main if MAIN in self.parts else None

    @property
    def scores_in_use(self) -> list[Score]:
        """The scores of the members that have a weight."""
        used = (model for weight, model in self.weighted_members() if weight)
        return [*dict.fromkeys(score for model in used for score in model.scores_in_use)]

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List every member under the name of its part."""
        return [(name, one.model) for name, members in self.parts.items() for one in members]

    def weighted_members(self) -> Iterator[tuple[float, Model]]:
        """Yield every member's model, after its own fraction of its part's weight."""
        for name, members in self.parts.items():
            for member in members:
                yield self.weights[name] / len(members), member.model

    def record(self, places: Mapping[Model, int]) -> Record:
        """Return the weights, the members' places and parameters, and the sharpening."""
        parts = {
            name: [{"model": places[one.model], "params": one.params} for one in members]
            for name, members in self.parts.items()
        }
        sharp = self.sharpening
        sharpening = None if sharp is None else [sharp.slope, sharp.shifts.tolist()]
        return {"weights": self.weights, "parts": parts, "sharpening": sharpening}

    @classmethod
    def from_record(
        cls, record: Record, models: Sequence[Model], levels: Levels, features: Features
    ) -> Self:
        """Rebuild a mixture from its `record`."""
        parts = {
            name: [Member(models[one["model"]], one["params"]) for one in members]
            for name, members in record["parts"].items()
        }
        sharp = record["sharpening"]
        sharpening = None if sharp is None else Sharpening(sharp[0], np.array(sharp[1]))
        return cls(levels, features, parts, record["weights"], sharpening)
