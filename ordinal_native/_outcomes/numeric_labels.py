"""Read a numeric outcome, as numbers or `Ranges`, and find how finely it is recorded."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._tables.cells import read_cell
from .._tables.vectors import as_numbers, as_vector, check_finite
from .ranges import Ranges, open_ends, refuse_reversed

DOUBLE_EPSILON = float(np.finfo(np.float64).eps)
_GRID_ROUNDINGS = 4  # a value may miss the grid by so many epsilons of the largest value
_CLEAR_STEP = 16  # a grid's step must be so many times the rounding that it allows
_MOST_STEPS_IN_GAP = 64  # in the smallest gap between values
_TRIED_GAPS = 32  # the smallest ones, which settle the step
_MOST_DECIMALS = 15
# This keeps half an epsilon from reaching the number just below a power of 2.
_JUST_UNDER_ONE = 1 - 1e-6
_LARGEST = 1e300  # sums of larger values could overflow

_FEWEST_IN_TOTAL = 20  # nonzero rows; the sum of fewer may be met by chance
_FAR_LARGER = 3  # a total is so many times as large as any of its parts
_MOST_TOTALS = 50
_ROUNDING_OF_TOTAL = 1e-4  # relative, for totals that were taken before their parts were rounded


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
        relative = max(self.relative_slack, epsilon / 2) * _JUST_UNDER_ONE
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


def read_numbers(y: ArrayLike, name: str) -> Floats:
    """Convert a numeric outcome to a float64 vector, and refuse NaN and infinity."""
    cells = as_vector(y, name)
    if cells.dtype.kind in "OU":  # any cell that is no number stays, for the error to show
        read = ((cell, *read_cell(cell)) for cell in cells.tolist())
        cells = np.fromiter((x if kind == "number" else cell for cell, kind, x in read), object)
    values: Floats = as_numbers(cells, name)
    check_finite(values, name)
    return values


def read_bounds(y: ArrayLike, name: str) -> tuple[Floats, Floats]:
    """Return each row's bounds, with ``low < y <= high``, or both equal to an exact value."""
    if not isinstance(y, Ranges):
        values = read_numbers(y, name)
        return values, values
    open_below, open_above = open_ends(y, name)
    # 0 stands in for the open ends while the others are checked.
    low = np.where(open_below, -np.inf, read_numbers(np.where(open_below, 0, y.lowest), name))
    high = np.where(open_above, np.inf, read_numbers(np.where(open_above, 0, y.highest), name))
    refuse_reversed(y, low > high, name)
    return low, high


class NumericLabels(NamedTuple):
    """Each row's outcome, as `read_bounds` gives it. If all are exact, `high` is `low` itself."""

    low: Floats
    high: Floats
    epsilon: float  # of the type that they were given in

    @classmethod
    def read(cls, y: ArrayLike, name: str) -> Self:
        """Read numbers or `Ranges`. Errors call them `name`."""
        low, high = read_bounds(y, name)
        return cls(low, low if np.array_equal(low, high) else high, epsilon_of(y))

    @property
    def are_exact(self) -> bool:
        """Whether every row has one value."""
        return self.high is self.low

    def take(self, rows: Array | slice) -> Self:
        """Return the labels of the rows that a mask, some positions or a slice select."""
        low = self.low[rows]
        return self._replace(low=low, high=low if self.are_exact else self.high[rows])


def refuse_row_of_totals(values: Floats, weight: Array | None, name: str) -> None:
    """Refuse a far larger row that is the sum of the ordinary rows, or of the run on one side."""
    values = values if weight is None else values * (weight > 0)
    if len(values) <= _FEWEST_IN_TOTAL or not values.any():
        return
    scaled = values / np.abs(values).max()  # whose sums cannot overflow
    size, count = np.abs(scaled), min(_MOST_TOTALS, len(values) - _FEWEST_IN_TOTAL)
    largest = np.sort(np.partition(size, -count - 1)[-count - 1 :])
    gaps = np.flatnonzero((largest[1:] > _FAR_LARGER * largest[:-1]) & (largest[:-1] > 0))
    for least in largest[gaps + 1]:
        candidates = np.flatnonzero(size >= least)
        runs = np.split(np.where(size >= least, 0, scaled), candidates)
        sums, counts = np.array([(run.sum(), np.count_nonzero(run)) for run in runs]).T
        for i, row in enumerate(candidates):
            for parts in (slice(None), [i], [i + 1]):
                is_sum = abs(sums[parts].sum() - scaled[row]) <= _ROUNDING_OF_TOTAL * size[row]
                if is_sum and counts[parts].sum() >= _FEWEST_IN_TOTAL:
                    raise ValueError(
                        f"{name} is {values[row]:g} at row {row}, which is the sum of "
                        f"{counts[parts].sum():.0f} other rows: drop the rows of totals."
                    )
