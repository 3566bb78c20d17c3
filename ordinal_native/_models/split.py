"""The model in two steps: whether a row lies in some span of levels, and then where in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._common.array_types import Floats, Record
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._onnx.graph import Value
from .batches import Batch
from .model import Model
from .score import Score
from .segments import Segment


@dataclass(frozen=True, eq=False)
class Split(Model):
    """The `outer` model, with its probability of a span of levels shared out by the `inner` one.

    The inner model's levels take the span's place, and may be more. So an outer model of two
    levels, a spike and the rest, can leave all of the rest to the inner one.
    """

    kind = "split"

    outer: Model
    span: range  # of the outer model's ranks
    inner: Model

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List the two models."""
        return [("inner", self.inner), ("outer", self.outer)]

    def proba(self, batch: Batch) -> Floats:
        """Put the inner probabilities, times the span's, between the other outer ones."""
        outer, start, stop = batch.proba(self.outer), self.span.start, self.span.stop
        in_span = outer[:, start:stop].sum(axis=1, keepdims=True)
        shared_out = batch.proba(self.inner) * in_span
        return np.concatenate([outer[:, :start], shared_out, outer[:, stop:]], axis=1)

    def segments(self) -> list[Segment]:
        """List the outer thresholds below the span, the inner ones, and the outer ones above it."""
        outer, start, stop = self.outer, self.span.start, self.span.stop
        if not (isinstance(outer, Score) and isinstance(self.inner, Score)):
            return super().segments()
        bounds, (inner,) = np.r_[-np.inf, outer.thresholds, np.inf], self.inner.segments()
        return [
            Segment(outer, outer.thresholds[:start]),
            inner._replace(first=start, gate=outer, gate_bounds=(bounds[start], bounds[stop])),
            Segment(outer, outer.thresholds[stop - 1 :], start + len(inner.thresholds)),
        ]

    def proba_in_onnx(self, x: Value) -> Value:
        """Add both models to the graph, and join their columns as `proba` does."""
        outer = self.outer.proba_in_onnx(x)
        columns = [self.inner.proba_in_onnx(x) * outer.columns(self.span).row_sums()]
        if below := range(self.span.start):
            columns.insert(0, outer.columns(below))
        if above := range(self.span.stop, len(self.outer.levels)):
            columns.append(outer.columns(above))
        return Value.beside(*columns)

    def record(self, places: Mapping[Model, int]) -> Record:
        """Return the two models' places, and the span's first rank and the one after its last."""
        span = [self.span.start, self.span.stop]
        return {"outer": places[self.outer], "span": span, "inner": places[self.inner]}

    @classmethod
    def from_record(
        cls, record: Record, models: Sequence[Model], levels: Levels, features: Features
    ) -> Self:
        """Rebuild a split from its `record`."""
        outer, inner = models[record["outer"]], models[record["inner"]]
        return cls(levels, features, outer, range(*record["span"]), inner)
