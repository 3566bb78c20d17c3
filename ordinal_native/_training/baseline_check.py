"""The last guard: a model must not be clearly worse than the labels' frequencies."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats, Ranks
from .._common.messages import warn
from .._inputs.rows import LevelTotals

_CLEARLY_WORSE = 1.1
_STANDARD_ERRORS = 2
# With fixed thresholds, a few rounds may fairly leave the training loss above the frequencies'.
_CLEARLY_WORSE_IN_TRAINING = 1.5


class BaselineCheck(NamedTuple):
    """Weighted sums of log loss over some rows, for a model and for training's frequencies."""

    loss: float
    baseline: float
    variance: float  # of their difference
    weight: float
    held_out: bool = True

    @classmethod
    def of(
        cls,
        losses: Floats,
        rank: Ranks,
        weight: Array | None,
        census: LevelTotals,
        top: Ranks | None = None,
    ) -> "BaselineCheck":
        """`losses` are not weighted."""
        totals = np.maximum(census.totals, census.half_a_row * (census.totals == 0))
        below = np.r_[0, totals.cumsum()]
        held = (
            totals[rank] if top is None else np.maximum(below[top + 1] - below[rank], totals[rank])
        )
        plain = -np.log(held / below[-1])
        weight = np.ones(len(rank)) if weight is None else weight.astype(np.float64)
        losses = np.minimum(losses, 1e100)
        excess = np.minimum(losses - plain, 5)  # or one huge loss would excuse itself
        spread = weight * (excess - np.average(excess, weights=weight))
        loss, baseline = float(weight @ losses), float(weight @ plain)
        return cls(loss, baseline, float(spread @ spread), float(weight.sum()))

    @classmethod
    def joined(cls, trials: Iterable["BaselineCheck"], in_stages: bool = False) -> "BaselineCheck":
        """For several sets of rows; or for stages, whose losses add up on the first one's rows."""
        listed = list(trials)
        listed = [trial for trial in listed if trial.held_out] or listed
        loss, baseline, variance, weight, held_out = np.reshape(listed, (-1, 5)).T
        total = weight.max(initial=0) if in_stages else weight.sum()
        return cls(loss.sum(), baseline.sum(), variance.sum(), total, bool(held_out.any()))

    def warn_if_poor(self) -> None:
        """Tell the user, with the likely causes."""
        factor = _CLEARLY_WORSE if self.held_out else _CLEARLY_WORSE_IN_TRAINING
        if self.loss > max(
            factor * self.baseline, self.baseline + _STANDARD_ERRORS * self.variance**0.5
        ):
            rows = "held-out" if self.held_out else "training"
            warn(
                f"The {rows} log loss is {self.loss / self.weight:.3g}, worse than the "
                f"{self.baseline / self.weight:.3g} of always predicting the label frequencies. "
                "Likely causes: learning_rate is too high; fixed thresholds are not on the noise's "
                "scale of about 1 (use ScaledEdges); there are too many rounds without early "
                "stopping; or the validation rows were prepared differently."
            )
