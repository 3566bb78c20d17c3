"""Refuse the input that could be trained on, but would give a wrong model."""

import itertools

import numpy as np

from .._common.array_types import Array, Floats
from .._common.messages import first_few
from .cells import read_cell
from .frames import pandas_index
from .levels import Levels
from .ranges import Ranges

_POSITIVE_CODES = 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9999
_SURVEY_CODES = {*_POSITIVE_CODES, *(-code for code in _POSITIVE_CODES), -7, -8, -9}
_HIGHEST_ON_A_SCALE = 12
_FEWEST_IN_TOTAL = 20  # nonzero rows; the sum of fewer may be met by chance
_FAR_LARGER = 3  # a total is so many times as large as any of its parts
_MOST_TOTALS = 50
_ROUNDING_OF_TOTAL = 1e-4  # relative, for totals that were taken before their parts were rounded


def refuse_survey_codes(levels: Levels, name: str) -> None:
    """Refuse inferred levels that are a short scale, and codes such as 99 or -9 beside it."""
    numbers = {read_cell(level)[1] for level in levels.values.tolist()}
    codes, scale = numbers & _SURVEY_CODES, numbers - _SURVEY_CODES
    is_scale = len(scale) > 1 and all(0 <= level <= _HIGHEST_ON_A_SCALE for level in scale)
    if codes and is_scale and numbers != {-number for number in numbers}:
        raise ValueError(
            f"{name} holds {first_few(map(int, sorted(codes)))}, far from the levels "
            f'{min(scale):g} to {max(scale):g}. If that is a code, as for "don\'t know", drop its '
            "rows. If it is a level, list them all in levels=."
        )


def refuse_overlapping_intervals(levels: Levels, name: str) -> None:
    """Refuse levels that are pandas intervals, as from ``pd.cut``, if two of them overlap."""
    values = levels.values.tolist()
    if all(hasattr(level, "overlaps") for level in values):
        for low, high in itertools.pairwise(sorted(values)):
            if low.right > high.left:
                raise ValueError(
                    f"{name} holds the intervals {low} and {high}, which overlap, so that neither "
                    "is the lower. Use intervals that do not overlap, or give their ends as Ranges."
                )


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


def check_aligned(X: object, other: object, name: str, x_name: str = "X") -> None:
    """Refuse `other` if it has the pandas index of X in another order.

    Rows are paired by position. To align them would do harm where the positions are right.
    """
    x_index = pandas_index(X)
    indexes = other.__ordinal_indexes__ if isinstance(other, Ranges) else [pandas_index(other)]
    for index in indexes:
        if x_index is None or index is None or len(x_index) != len(index) or x_index.equals(index):
            continue
        if index.isin(x_index).all() and x_index.isin(index).all():
            raise ValueError(
                f"{name} has the index of {x_name} in another order ({first_few(index)} against "
                f"{first_few(x_index)}), but rows are paired by position. Select it with "
                f".loc[{x_name}.index]; or, if the positions are right, pass it as an array."
            )
