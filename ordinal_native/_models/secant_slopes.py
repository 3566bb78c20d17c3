"""How much of an output's change is due to each of a model's scores. docs/maths.md has the rule."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._common.array_types import Floats
from .batches import Batch

Output: TypeAlias = Callable[[Batch], Floats]  # one number for each row

_NO_DISTANCE = 1e-13  # a score this near its base has only rounding to explain
_CELLS_AT_ONCE = 1 << 16  # small batches share one evaluation, and its fixed cost, up to this size


def secant_slopes(batch: Batch, output: Output, at_bases: Floats) -> tuple[Floats, Floats]:
    """Return the output with all scores at their bases, and its slope in each score.

    The scores move from their bases to the row's values one at a time, so that the changes add up
    exactly. Each change is averaged over that order and its reverse. `at_bases` and the slopes have
    shape (scores, n).
    """
    scores = batch.scores()
    count = len(scores)
    # Row i says which scores have moved after i steps. The reverse order has the same two ends.
    forward = np.tri(count + 1, count, -1, bool)
    outputs = _outputs_at(batch, output, at_bases, np.vstack([forward, ~forward[1:-1]]))
    after_forward = outputs[: count + 1]
    before_reverse = np.vstack([outputs[count], *outputs[count + 1 :], outputs[0]])[: count + 1]
    changes = (np.diff(after_forward, axis=0) - np.diff(before_reverse, axis=0)) / 2
    distance = scores - at_bases
    has_moved = np.abs(distance) > _NO_DISTANCE
    return outputs[0], np.divide(changes, distance, out=np.zeros_like(changes), where=has_moved)


def _outputs_at(batch: Batch, output: Output, at_bases: Floats, has_moved: Floats) -> Floats:
    """Return the rows' outputs for each row of `has_moved`, which picks the scores that moved."""
    rows, scores = len(batch), batch.scores()
    together = max(_CELLS_AT_ONCE // max(rows * batch.model.numbers_per_row, 1), 1)
    outputs = np.empty((len(has_moved), rows))
    for first in range(0, len(has_moved), together):
        choices = has_moved[first : first + together]
        mixed = np.where(choices.T[:, :, None], scores[:, None], at_bases[:, None])
        side_by_side = np.ascontiguousarray(mixed).reshape(len(scores), len(choices) * rows)
        copies = batch.repeated(len(choices)).with_scores(side_by_side)
        outputs[first : first + together] = output(copies).reshape(len(choices), rows)
    return outputs
