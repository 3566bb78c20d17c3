"""The model in which a second score widens or narrows each row's distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from .._common.array_types import Floats, Record
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._loss.likelihood import Likelihood
from .._native import runtime
from .._onnx.cdfs import cdf
from .._onnx.graph import Value
from .batches import Batch
from .model import Model
from .score import Score


@dataclass(frozen=True, eq=False)
class Spread(Model):
    """``P(rank <= k) = F((thresholds[k] - score) / exp(spread))``: the scale model of R's clm."""

    kind = "spread"

    score: Score  # has the link and the thresholds
    spread: Score  # only its value counts

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List the two scores."""
        return [("score", self.score), ("spread", self.spread)]

    def proba(self, batch: Batch) -> Floats:
        """Return the levels' probabilities under each row's own scale of noise."""
        score, spread = batch.values_of(self.score), batch.values_of(self.spread)
        likelihood = Likelihood(self.score.link, batch.threads)
        return likelihood.proba(self.score.thresholds, score, spread=spread)

    def proba_in_onnx(self, x: Value) -> Value:
        """Add both scores to the graph, with the kernels' limit on the spread."""
        limit = runtime.kernels.LARGEST_SPREAD
        scale = self.spread.value_in_onnx(x).op("Clip", -limit, limit).op("Exp")
        return cdf(self.score.link, self.score.bounds_in_onnx(x) / scale).level_proba()

    def record(self, places: Mapping[Model, int]) -> Record:
        """Return the two scores' places."""
        return {"score": places[self.score], "spread": places[self.spread]}

    @classmethod
    def from_record(
        cls, record: Record, models: Sequence[Model], levels: Levels, features: Features
    ) -> Self:
        """Rebuild the model from its `record`."""
        score, spread = (models[record[name]].scores[0] for name in ("score", "spread"))
        return cls(levels, features, score, spread)
