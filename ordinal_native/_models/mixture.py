"""The model that is a weighted mean of other models' probabilities."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Floats, Record
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._onnx.graph import Value
from .batches import Batch
from .model import Model
from .score import Score
from .sharpening import Sharpening

MAIN = "main"  # the part of this name, which must come first, is the mixture's main score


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
        """Yield every member's model, after its own share of its part's weight."""
        for name, members in self.parts.items():
            for member in members:
                yield self.weights[name] / len(members), member.model

    def proba(self, batch: Batch) -> Floats:
        """Add up the members' weighted probabilities, and sharpen the sum."""
        proba = np.zeros((len(batch), len(self.levels)))
        for weight, model in self.weighted_members():
            if weight:
                proba += weight * batch.proba(model)
        if self.sharpening is not None:
            proba = self.sharpening.apply(proba)
        return np.minimum(proba, 1, out=proba)

    def proba_in_onnx(self, x: Value) -> Value:
        """Add every member to the graph, and then their sharpened sum."""
        terms = [model.proba_in_onnx(x) * weight for weight, model in self.weighted_members()]
        proba = x.graph.add("Sum", *terms)
        return proba if self.sharpening is None else self.sharpening.apply_in_onnx(proba)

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
