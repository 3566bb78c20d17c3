"""The model that goes up the levels one at a time, and stops at one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Floats, Record
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._loss.likelihood import Likelihood
from .._onnx.graph import Value
from .batches import Batch
from .model import Model
from .score import Score

STAGE_LEVELS = Levels([0, 1])  # stopping, and going on
_THRESHOLD_AT_ZERO = np.zeros(1)


class _Stages(NamedTuple):
    """A chain's stages, arranged so that one call of the kernel serves them all."""

    with_trees: Array  # the positions of the stages that are scores
    thresholds: Floats  # of those, shape (scores, 1)
    constants: Floats  # the others' probabilities of stopping and going on, shape (K - 1, 1, 2)


@dataclass(frozen=True, eq=False)
class Chain(Model):
    """For each rank but the last, the probability that a row which reaches it stops there."""

    kind = "chain"

    stages: tuple[Score | float, ...]  # a score with `STAGE_LEVELS`, or the probability itself

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List the stages that have trees, each under the level at which it stops."""
        stages = zip(self.levels.values.tolist(), self.stages, strict=False)
        return [(level, stage) for level, stage in stages if isinstance(stage, Score)]

    @cached_property
    def _arranged(self) -> _Stages:
        with_trees, constants = [], np.zeros((len(self.stages), 1, 2))
        for k, stage in enumerate(self.stages):
            if isinstance(stage, Score):
                with_trees.append(k)
            else:
                constants[k] = stage, 1 - stage
        thresholds = np.array([score.thresholds for score in self.scores])
        return _Stages(np.array(with_trees, np.intp), thresholds, constants)

    def _stop_or_go_on(self, batch: Batch) -> Floats:
        """Return each stage's two probabilities for each row, shape (K - 1, n, 2)."""
        with_trees, thresholds, constants = self._arranged
        rows = len(batch)
        if len(with_trees) == 0:
            return constants.repeat(rows, axis=1)
        likelihood = Likelihood(self.scores[0].link, batch.threads)
        above_threshold = batch.values_in(self) - thresholds
        found = likelihood.proba(_THRESHOLD_AT_ZERO, above_threshold.ravel())
        found = found.reshape(len(with_trees), rows, 2)
        if len(with_trees) == len(constants):
            return found
        every_stage = constants.repeat(rows, axis=1)
        every_stage[with_trees] = found
        return every_stage

    def proba(self, batch: Batch) -> Floats:
        """Multiply the probability of reaching each level by that of stopping there."""
        both = self._stop_or_go_on(batch)
        stop, go_on = both[:, :, 0], both[:, :, 1]
        by_level = np.empty((len(both) + 1, both.shape[1]))
        by_level[0] = 1
        np.multiply.accumulate(go_on, out=by_level[1:])
        by_level[:-1] *= stop
        return np.ascontiguousarray(by_level.T)

    def proba_in_onnx(self, x: Value) -> Value:
        """Add the stages to the graph one after the other."""
        columns, reached = [], x.filled(1)
        for stage in self.stages:
            stop = stage.cumulative_in_onnx(x) if isinstance(stage, Score) else stage
            columns.append(reached * stop)
            reached -= columns[-1]
        return Value.beside(*columns, reached)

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
