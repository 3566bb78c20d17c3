"""Check that a trained model is not clearly worse than predicting the label frequencies."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._common.array_types import Floats
from .._common.messages import warn
from .._inputs.target import Frequencies, Target

_CLEARLY_WORSE = 1.1
_STANDARD_ERRORS = 2
# With fixed thresholds, a few rounds may fairly leave the training loss above the frequencies'.
_CLEARLY_WORSE_IN_TRAINING = 1.5
_LARGEST_LOSS = 1e100  # keeps the sums finite
_LARGEST_EXCESS = 5  # or one huge loss would raise the variance enough to excuse itself


class BaselineCheck(NamedTuple):
    """Weighted sums of log loss over some rows, for a model and for training's frequencies."""

    loss: float
    baseline: float
    variance: float  # of their difference
    weight: float
    held_out: bool = True

    @classmethod
    def of(cls, losses: Floats, target: Target, frequencies: Frequencies) -> "BaselineCheck":
        """Compare a model's unweighted losses on some rows with those of the frequencies."""
        totals = np.where(frequencies.totals == 0, frequencies.half_a_row, frequencies.totals)
        below = np.r_[0, totals.cumsum()]
        in_range = below[target.highest + 1] - below[target.lowest]
        in_range = np.maximum(in_range, totals[target.lowest])  # which rounding may have lost
        baseline = -np.log(in_range / below[-1])
        weight = target.weight_or_ones.astype(np.float64)
        losses = np.minimum(losses, _LARGEST_LOSS)
        excess = np.minimum(losses - baseline, _LARGEST_EXCESS)
        deviations = weight * (excess - np.average(excess, weights=weight))
        sums = np.sum([weight * losses, weight * baseline, deviations**2, weight], axis=1)
        return cls._make([*sums.tolist(), True])

    @classmethod
    def joined(cls, checks: Iterable["BaselineCheck"], in_stages: bool = False) -> "BaselineCheck":
        """Add up the checks of several sets of rows, of only the held-out ones if there are any.

        The losses of a chain's stages add up on the same rows: those of the first stage.
        """
        listed = list(checks)
        listed = [check for check in listed if check.held_out] or listed
        loss, baseline, variance, weight, held_out = np.reshape(listed, (-1, 5)).T
        total = weight.max(initial=0) if in_stages else weight.sum()
        return cls(loss.sum(), baseline.sum(), variance.sum(), total, bool(held_out.any()))

    @property
    def excess(self) -> float:
        """The mean log loss less the baseline's, which is negative for a useful model."""
        return (self.loss - self.baseline) / self.weight

    def warn_if_poor(self) -> None:
        """Warn, with the likely causes, if the model is clearly worse than the baseline."""
        factor = _CLEARLY_WORSE if self.held_out else _CLEARLY_WORSE_IN_TRAINING
        within_noise = self.baseline + _STANDARD_ERRORS * self.variance**0.5
        if self.loss > max(factor * self.baseline, within_noise):
            rows = "held-out" if self.held_out else "training"
            warn(
                f"The {rows} log loss is {self.loss / self.weight:.3g}, worse than the "
                f"{self.baseline / self.weight:.3g} of always predicting the label frequencies. "
                "Likely causes: learning_rate is too high; fixed thresholds are not on the noise's "
                "scale of about 1 (use ScaledEdges); there are too many rounds without early "
                "stopping; or the validation rows were prepared differently."
            )
