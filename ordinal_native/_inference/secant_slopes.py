"""How much of an output's change is due to each of a model's scores. docs/maths.md has the rule."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._common.array_types import Array, Floats
from .._models.combined import Chain
from .._models.model import Model, Score
from .batches import Batch

Output: TypeAlias = Callable[[Batch], Floats]  # one number for each row

_NO_DISTANCE = 1e-13  # a score this near its base has only rounding to explain
_MOST_TURNS = 48  # a blend of 12 levels has so many scores
_CELLS_AT_ONCE = 1 << 16  # small batches share one evaluation, and its fixed cost, up to this size


def secant_slopes(batch: Batch, output: Output, at_bases: Floats) -> tuple[Floats, Floats]:
    """Return the output with all scores at their bases, and its slope in each score.

    The scores move from their bases to the row's values one at a time, so that the changes add up
    exactly. Each change is averaged over that order and its reverse. `at_bases` and the slopes have
    shape (scores, n).
    """
    scores = batch.scores()
    distance = scores - at_bases
    turn = _turns(batch.model, distance > 0)
    count = int(turn.max(initial=-1)) + 1
    # Row i says which turns have been taken after i steps. The reverse order has the same two ends.
    forward = np.tri(count + 1, count, -1, bool)
    outputs = _outputs_at(batch, output, at_bases, turn, np.vstack([forward, ~forward[1:-1]]))
    after_forward = outputs[: count + 1]
    before_reverse = np.vstack([outputs[count], *outputs[count + 1 :], outputs[0]])[: count + 1]
    changes = (np.diff(after_forward, axis=0) - np.diff(before_reverse, axis=0)) / 2
    places, moved = (turn, np.arange(len(batch))), np.zeros_like(changes)
    np.add.at(moved, places, distance)
    has_moved = np.abs(moved) > _NO_DISTANCE
    return outputs[0], np.divide(changes, moved, out=np.zeros_like(moved), where=has_moved)[places]


def _turns(model: Model, is_rising: Array) -> Array:
    """Return the turn in which each score moves, shape (scores, 1) or (scores, n).

    Each turn costs a pass over all scores. So of very many stages, neighbours share a turn and a
    slope: those that rise, and apart from them those that fall, so that none cancel.
    """
    size = math.ceil(len(model.scores) / _MOST_TURNS)
    chains = [part.scores for part in model.nested if isinstance(part, Chain)]
    if size <= 1 or not chains:
        return np.arange(len(model.scores))[:, None]
    leader = {stage: one[i - i % size] for one in chains for i, stage in enumerate(one)}
    numbers: dict[Score, int] = {}
    group = [numbers.setdefault(leader.get(one, one), len(numbers)) for one in model.scores]
    return np.asarray(2 * np.array(group)[:, None] + is_rising)


def _outputs_at(
    batch: Batch, output: Output, at_bases: Floats, turn: Array, taken: Array
) -> Floats:
    """Return the rows' outputs for each row of `taken`, which picks the turns that were taken."""
    rows, scores = len(batch), batch.scores()
    together = max(_CELLS_AT_ONCE // max(rows * batch.model.numbers_per_row, 1), 1)
    outputs = np.empty((len(taken), rows))
    for first in range(0, len(taken), together):
        choices = taken[first : first + together]
        mixed = np.where(choices[:, turn].swapaxes(0, 1), scores[:, None], at_bases[:, None])
        side_by_side = np.ascontiguousarray(mixed).reshape(len(scores), len(choices) * rows)
        copies = batch.repeated(len(choices)).with_scores(side_by_side)
        outputs[first : first + together] = output(copies).reshape(len(choices), rows)
    return outputs
