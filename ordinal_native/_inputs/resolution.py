"""How finely a numeric outcome is recorded: the step of its grid, and its rounding."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Floats
from .arrays import as_vector
from .ranges import Ranges

DOUBLE_EPSILON = float(np.finfo(np.float64).eps)
_GRID_ROUNDINGS = 4  # a value may miss the grid by so many epsilons of the largest value
_CLEAR_STEP = 16  # a grid's step must be so many times the rounding that it allows
_MOST_STEPS_IN_GAP = 64  # in the smallest gap between values
_TRIED_GAPS = 32  # the smallest ones, which settle the step
_MOST_DECIMALS = 15
_SHY = 1 - 1e-6  # keeps half an epsilon from reaching the number just below a power of 2
_LARGEST = 1e300  # sums of larger values could overflow


def epsilon_of(y: ArrayLike) -> float:
    """Return the relative spacing of the numbers that y's type can hold, but at least float64's."""
    dtype = as_vector(y.highest if isinstance(y, Ranges) else y, "y").dtype
    return max(float(np.finfo(dtype).eps) if dtype.kind == "f" else 0, DOUBLE_EPSILON)


class Resolution(NamedTuple):
    """An outcome's grid and rounding. The default is for float64 values on no grid."""

    step: float = 0.0  # between the points of an evenly spaced grid that holds every value
    decimals: int | None = None  # if rounding to so many gives the grid's points to the last bit
    # Otherwise, a number this near to a value stands for that value.
    absolute_slack: float = 0.0
    relative_slack: float = 0.0

    @classmethod
    def of(cls, values: Floats, epsilon: float) -> Self:
        """Look for a grid in sorted, distinct values, by a rule that ignores their unit."""
        size = float(np.abs(values).max(initial=0))
        for error in sorted({DOUBLE_EPSILON, epsilon}) if size < _LARGEST else ():
            slack = _GRID_ROUNDINGS * error * size
            if not (step := _grid_step(values, _GRID_ROUNDINGS * error, slack)):
                continue
            for decimals in range(_MOST_DECIMALS + 1):
                is_clear = 10.0**-decimals > _CLEAR_STEP * slack
                if is_clear and np.array_equal(values.round(decimals), values):
                    return cls(round(step, decimals), decimals)
            return cls(step, absolute_slack=slack)
        return cls(relative_slack=0.0 if epsilon == DOUBLE_EPSILON else epsilon / 2)

    def slack(self, values: Floats, epsilon: float) -> Floats | float:
        """Return how far from each number a value may lie, and still be meant by it.

        The numbers came in a type with that `epsilon`.
        """
        relative = max(self.relative_slack, epsilon / 2) * _SHY
        if relative < DOUBLE_EPSILON:
            return self.absolute_slack
        return np.asarray((relative * np.abs(values)).clip(self.absolute_slack, _LARGEST))

    def moved(self, points: Floats | float, steps: Floats) -> Floats:
        """Return the grid's points that lie so many steps from these."""
        moved = points + steps * self.step
        return moved if self.decimals is None else moved.round(self.decimals)


def _grid_step(values: Floats, rounding: float, slack: float) -> float:
    """Return the widest step of which every gap is a multiple, or 0 if none is found.

    Values within the relative `rounding` of each other count as one.
    """
    gaps = np.diff(values)
    smallest = np.sort(gaps[gaps > rounding * np.abs(values[1:])])[:_TRIED_GAPS]
    if not len(smallest):
        return 0.0
    for step in smallest[0] / np.arange(1, _MOST_STEPS_IN_GAP + 1):
        if step <= _CLEAR_STEP * slack:
            break
        misses = np.abs(smallest - np.rint(smallest / step) * step)
        if (misses > slack * (1 + smallest / smallest[0])).any():
            continue
        # The whole range gives the step more exactly than one gap does.
        positions = np.rint(gaps / step).cumsum()
        exact_step = float((values[-1] - values[0]) / positions[-1])
        if np.abs(values[1:] - values[0] - positions * exact_step).max() <= slack:
            return exact_step
    return 0.0
