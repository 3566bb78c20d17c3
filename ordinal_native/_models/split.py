"""The model in two steps: in which span of levels a row lies, and then where in that span."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._common.array_types import Floats, Record
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._onnx.graph import Value
from .batches import Batch
from .model import Model


@dataclass(frozen=True, eq=False)
class Split(Model):
    """The `outer` model, with its probability of some spans of levels shared out by inner ones.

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

    def proba(self, batch: Batch) -> Floats:
        """Put the inner probabilities, times their span's, between the other outer ones."""
        outer, columns = batch.proba(self.outer), []
        for span, inner in self.runs():
            own = outer[:, span.start : span.stop]
            columns.append(own if inner is None else batch.proba(inner) * own.sum(1, keepdims=True))
        return np.concatenate(columns, axis=1)

    def proba_in_onnx(self, x: Value) -> Value:
        """Add all the models to the graph, and join their columns as `proba` does."""
        outer, columns = self.outer.proba_in_onnx(x), []
        for span, inner in self.runs():
            own = outer.columns(span)
            columns.append(own if inner is None else inner.proba_in_onnx(x) * own.row_sums())
        return Value.beside(*columns)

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
