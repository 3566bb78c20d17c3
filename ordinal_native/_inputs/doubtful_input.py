"""Warnings about input that runs, but is probably misread. Nothing here changes the data."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from .._common.array_types import Array, Floats
from .._common.messages import first_few, warn
from .cells import (
    are_spoilt_numbers,
    as_numeral,
    is_spreadsheet_error,
    show_bad_cell,
    spoils_numbers,
)
from .frames import pandas_index
from .levels import Levels
from .ranges import Ranges

_FEW_CATEGORIES = 20
_STRAY_SHARE = 0.1
# Held-out rows past the training range: so many, and such a share, are rarely due to chance.
_FEWEST_PAST_RANGE, _SHARE_PAST_RANGE = 5, 0.1
_FEWEST_TO_JUDGE = 20  # rows; among fewer, one often stands out
_DECIDING_SHARE = 0.45  # a row that holds the total of the others has at least a half
_LONE_SHARE = 0.8  # of the squared distances from the median
# Digits and punctuation, with room for a short unit or month: "$61.11", "15 kg", "1 Mar 2020".
_NUMBER_OR_DATE = re.compile(r"\W*(?:[A-Z]{3} )?\d[\d\W]*(?:[A-Za-z]{1,3}[\d\W]*)?")


def spelling(value: object) -> object:
    """Normalise a category so that case, spacing and the way a number is written do not count."""
    number = as_numeral(value) if not isinstance(value, bool) else None
    return " ".join(str(value).casefold().split()) if number is None else number


def check_text(
    name: object, values: Sequence[object], rows: int, cells: Callable[[], Iterable[object]]
) -> None:
    """Warn if a text column looks like numbers, dates or identifiers, or has variant spellings.

    `values` are the distinct values of a column that is categorical only because it is text.
    `cells` gives its rows, or none if they are on other machines.
    """
    if are_spoilt_numbers(values) and _are_mistakes(values, list(cells())):
        bad_cell = show_bad_cell(cells()) or first_few(filter(spoils_numbers, values))
        warn(
            f"Column {name!r} holds numbers as text, and {bad_cell}, so its {len(values)} values "
            "are treated as unordered categories. Make that cell a number or empty, and convert "
            "the column to numbers; or give it a category dtype, ordered if its values are."
        )
        return
    sample = values[:: len(values) // 200 + 1]
    matches = [value for value in sample if _NUMBER_OR_DATE.fullmatch(str(value))]
    looks_numeric = len(matches) > 0.9 * len(sample)
    if len(values) > _FEW_CATEGORIES and (looks_numeric or len(values) > rows / 2):
        kind = "numbers as text, or dates" if looks_numeric else "mostly distinct text"
        warn(
            f"Column {name!r} holds {kind} ({first_few(values)}), so its {len(values)} values are "
            "treated as unordered categories. Convert it to numbers or drop it; a category dtype "
            "says that this is meant."
        )
        return
    first_by_spelling: dict[object, object] = {}
    pairs = []
    for value in values:
        first = first_by_spelling.setdefault(spelling(value), value)
        if first is not value:
            pairs.append((first, value))
    if pairs:
        warn(
            f"Column {name!r} spells categories in several ways ({first_few(pairs)}), which are "
            "kept apart. Give each one spelling; a category dtype says that this is meant."
        )


def _are_mistakes(values: Sequence[object], cells: Sequence[object]) -> bool:
    """Tell stray text among a column's numbers from a category such as "more", which is common."""
    words = {value for value in values if spoils_numbers(value)}
    if len(values) > _FEW_CATEGORIES or any(map(is_spreadsheet_error, words)):
        return True
    return sum(cell in words for cell in cells) < _STRAY_SHARE * len(cells)


def check_unseen(
    name: object, unseen: Sequence[object], share: float, known: Mapping[object, object]
) -> None:
    """Warn of categories that training did not see, if they look misspelt or are common.

    `share` is the share of rows that hold one of the `unseen` categories. `known` maps the
    `spelling` of each training category to that category.
    """
    misspelt = [value for value in unseen if spelling(value) in known]
    # Among many categories, some new ones are to be expected.
    if misspelt or share >= (0.1 if len(known) <= _FEW_CATEGORIES else 0.5):
        expected = [known[spelling(value)] for value in misspelt] or known.values()
        warn(
            f"Column {name!r} holds {first_few(misspelt or unseen)}, which training did not see, "
            f"so they count as missing. It saw {first_few(expected)}: spell, type and bin the "
            "column as then."
        )


def check_codes(name: object, values: Array) -> None:
    """Warn of negative or fractional values in a numeric column that is split by category."""
    invalid = np.unique(values[(values < 0) | (values > np.floor(values))])
    # A single negative value is accepted as the code for "missing".
    if len(invalid) > 1 or (invalid > 0).any():
        warn(
            f"Column {name!r} is in categorical_feature and holds {first_few(invalid.tolist())}. "
            "LightGBM merges negative codes with missing values, and drops fractions: use a "
            "category dtype."
        )


def check_far_levels(levels: Levels, name: str) -> None:
    """Warn if a few inferred levels lie far from the rest, as codes such as 99 or -9 do."""
    values = [as_numeral(level) for level in levels.values.tolist()]
    numbers = np.array([value for value in values if value is not None])
    if len(numbers) < max(len(values), 3):
        return
    # The scale is the longest run of levels that skips neither 0 nor two integers in a row.
    steps = np.diff(numbers)
    skips_zero = (steps > 1) & (numbers[:-1] < 0) & (numbers[1:] > 0)
    runs = np.split(numbers, np.flatnonzero((steps > 2) | skips_zero) + 1)
    scale = max(runs, key=len)
    unit_steps = np.count_nonzero(np.diff(scale) == 1)
    distance = np.maximum(scale[0] - numbers, numbers - scale[-1])
    outside = distance > 0
    # One unit step is weak evidence of a scale, and a negative number strong evidence of a code.
    min_distance = 7 if unit_steps == 1 else np.where(numbers < 0, 2, len(scale) / 2)
    if unit_steps and 0 < outside.sum() <= 4 and (distance >= min_distance)[outside].all():
        warn(
            f"{name} holds {first_few(levels.values[outside].tolist())}, far from the levels "
            f'{scale[0]:g} to {scale[-1]:g}. If that is a code, as for "don\'t know", drop its '
            "rows. If it is a level, list them all in levels=."
        )


def check_intervals(levels: Levels, name: str) -> None:
    """Warn if the levels are pandas intervals, as from ``pd.cut``, and two of them overlap."""
    values = levels.values.tolist()
    if all(hasattr(level, "overlaps") for level in values):
        for low, high in itertools.pairwise(sorted(values)):
            if low.right > high.left:
                warn(
                    f"{name} holds the intervals {low} and {high}, which overlap, but are taken "
                    "as one below the other. Use intervals that do not overlap."
                )
                return


def warn_of_uneven_weights(weight: Array, name: str) -> None:
    """Warn if a few weights are so large that the effective number of rows is tiny."""
    share = weight / np.float64(weight.max())
    effective = share.sum() ** 2 / np.square(share).sum()
    if effective < min(np.count_nonzero(weight) / 20, 50):
        warn(
            f"{name} is {weight.max():g} at row {weight.argmax()}, and so uneven that "
            f"{len(weight)} rows count as about {effective:.0f}. Correct or cap the largest."
        )


def warn_if_one_row_decides(values: Floats, weight: Array | None, name: str) -> None:
    """Warn if one row lies about as far from the median as all others together, as a total does."""
    if len(values) < _FEWEST_TO_JUDGE:
        return
    distance = np.abs(values / 2 - np.median(values / 2))  # halves cannot overflow
    if weight is not None:  # a light row decides less; a heavy one has a warning of its own
        usual = np.median(weight[weight > 0])
        distance = distance * (np.minimum(weight, usual) / usual)
    row = int(distance.argmax())
    if distance[row] == 0:
        return
    relative = distance / distance[row]
    # Values of both signs cancel in a total, which is then nearer, but still far from all others.
    stands_alone = relative @ relative < 1 / _LONE_SHARE
    parts_of_mean = values / len(values)
    is_total = stands_alone and abs(parts_of_mean[row]) > _DECIDING_SHARE * abs(parts_of_mean.sum())
    if is_total or relative.sum() < 1 / _DECIDING_SHARE:
        warn(
            f"{name} is {values[row]:g} at row {row}, which alone decides much of the predicted "
            "means. If that row is a total or a mistake, drop it."
        )


def warn_if_past_range(
    bounds: tuple[Array, Array], known: tuple[float, float], name: str, is_ratio: bool
) -> None:
    """Warn if many held-out outcomes, given by their bounds, lie outside the `known` range."""
    is_past = (bounds[0] > known[1]) | (bounds[1] < known[0])
    if is_past.sum() >= max(_FEWEST_PAST_RANGE, _SHARE_PAST_RANGE * len(is_past)):
        what, which = ("ratios", "better than this one") if is_ratio else ("outcomes", "well")
        warn(
            f"{is_past.mean():.0%} of the {what} of {name} lie past the range of the other rows, "
            f"which predicted {what} never leave. Give relative_to= a column that follows y "
            f"{which}, such as an earlier value or an exposure."
        )


def warn_if_misaligned(X: object, other: object, name: str) -> None:
    """Warn if `other` has the pandas index of X in another order: rows are paired by position."""
    x_index = pandas_index(X)
    indexes = other.__ordinal_indexes__ if isinstance(other, Ranges) else [pandas_index(other)]
    for index in indexes:
        if x_index is None or index is None or len(x_index) != len(index) or x_index.equals(index):
            continue
        if index.isin(x_index).all() and x_index.isin(index).all():
            warn(
                f"{name} has the index of X in another order ({first_few(index)} against "
                f"{first_few(x_index)}), but rows are paired by position. Select it with "
                ".loc[X.index]; or, if the positions are right, pass it as an array."
            )
            return
