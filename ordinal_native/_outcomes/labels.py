"""Find the levels of training labels: from the user, their type, or their values."""

import itertools
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array
from .._common.communicator import ONE_MACHINE, Communicator
from .._common.messages import first_few
from .._tables.cells import as_python, is_missing, merge_spellings, read_cell, spelling
from .._tables.frames import declared_order
from .._tables.vectors import as_vector
from .levels import Levels, missing_label_error
from .ranges import Ranges, open_ends

MAX_LEVELS = 1000

_POSITIVE_CODES = 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9999
_SURVEY_CODES = {*_POSITIVE_CODES, *(-code for code in _POSITIVE_CODES), -7, -8, -9}
_HIGHEST_ON_A_SCALE = 12


def missing_rows(values: Array) -> Array:
    """Return the positions of the missing values."""
    if values.dtype.kind not in "OU":
        return np.flatnonzero(values != values)
    cells = values.tolist()
    has_any = any(map(is_missing, set(cells)))
    return np.flatnonzero(list(map(is_missing, cells if has_any else ())))


def distinct_labels(y: ArrayLike, name: str = "y") -> list[Any]:
    """List the distinct labels, in no set order. A missing label is an error."""
    if isinstance(y, Ranges):
        return _distinct_ends(y, name)
    labels = as_vector(y, name)
    if labels.dtype.kind in "iuf" and len(labels):
        low, high = float(labels.min()), float(labels.max())
        if -1e6 < low <= high < 1e6:  # counting is 5 times faster than sorting
            whole = labels.astype(np.int32)
            if (whole == labels).all():
                present = np.flatnonzero(np.bincount(whole - int(low))) + int(low)
                return list(present.astype(labels.dtype).tolist())
    found = list(set(labels.tolist()) if labels.dtype.kind == "O" else np.unique(labels))
    if any(map(is_missing, found)):
        row = missing_rows(labels)[0]
        raise missing_label_error(name, row, labels[row])
    return [as_python(label) for label in found]


def _distinct_ends(y: Ranges, name: str) -> list[Any]:
    """List the distinct ends of range labels, leaving out the open ends."""
    open_below, open_above = open_ends(y, name)
    found = [
        *distinct_labels(y.lowest[~open_below], name),
        *distinct_labels(y.highest[~open_above], name),
    ]
    # If one side holds integers, the other is taken to be float only in order to hold infinity.
    if y.lowest.dtype.kind in "iu" or y.highest.dtype.kind in "iu":
        found = [int(end) if isinstance(end, float) and end.is_integer() else end for end in found]
    return list(set(found))


def order_labels(found: list[Any], name: str = "y", cells: Iterable[object] = ()) -> Levels:
    """Sort distinct labels into levels. Refuse fractions, and labels with no order of their own.

    Of several spellings of a label, the commonest among the `cells` becomes the level.
    """
    if all(isinstance(label, numbers.Real) for label in found):
        fraction = next((label for label in found if not float(label).is_integer()), None)
        if fraction is not None:
            raise ValueError(
                f"Unknown label type: {name} looks continuous, with the value {fraction}. If it "
                "has a few ordered values, list them in levels=; otherwise use regression with "
                "LGBMOrdinalRegressor."
            )
    if any(isinstance(label, str | bytes) for label in found):
        return _order_text(found, name, cells)
    _check_level_count(len(found), name, str(len(found)))
    try:
        return Levels(sorted(found))
    except TypeError:
        raise TypeError(
            f"{name} mixes labels that have no common order, {Levels(sorted(found, key=repr))}: "
            "give them one type, or list them, lowest first, in levels=."
        ) from None


def _order_text(found: list[Any], name: str, cells: Iterable[object]) -> Levels:
    """Sort labels by the numbers or times that they spell. Two words may have either order."""
    if len(set(map(spelling, found))) < len(found):
        counts = Counter(map(as_python, cells))
        found = list(merge_spellings({label: counts[label] for label in found}))
    found = sorted(found, key=str)
    readings = {label: read_cell(label) for label in found}
    odd = [label for label in found if readings[label][0] in ("missing", "word")]
    if 0 < 2 * len(odd) < len(found):
        row = next((f" at row {i}" for i, cell in enumerate(cells) if cell == odd[0]), "")
        raise ValueError(
            f"{name} holds numbers or times, but is {odd[0]!r}{row}: correct or drop such "
            "rows, or list every label, lowest first, in levels=."
        )
    _check_level_count(len(found), name, str(len(found)))
    if not odd and len({kind for kind, _ in readings.values()}) == 1:
        by_value = {
            readings[label]: label for label in reversed(found)
        }  # "1" also stands for "1.0"
        return Levels(by_value[reading] for reading in sorted(by_value))
    if len(found) > 2:
        raise ValueError(
            f"{name} holds words with no stated order. List them, lowest first, in levels=, or "
            f"give them an ordered category type. In alphabetical order, levels={found[:100]}."
        )
    levels = Levels(found)
    levels.has_direction = False
    return levels


def _check_level_count(count: int, name: str, shown: str) -> None:
    if count > MAX_LEVELS:
        raise ValueError(
            f"{name} has {shown} levels, and the limit is {MAX_LEVELS}: "
            "use regression with LGBMOrdinalRegressor, or merge neighbouring levels."
        )


def stated_levels(y: object, levels: Iterable[object] | None) -> Levels | None:
    """Return the levels that `levels` or else the type of y lists, or None if neither does."""
    stated = levels
    if stated is None:
        stated = y.__ordinal_order__ if isinstance(y, Ranges) else declared_order(y)
    if stated is None:
        return None
    found = Levels(stated, MAX_LEVELS)
    shown = str(len(stated)) if isinstance(stated, Sized) else f"over {MAX_LEVELS}"
    _check_level_count(len(found), "y" if levels is None else "levels", shown)
    return found


def find_levels(
    y: ArrayLike, levels: Iterable[object] | None, communicator: Communicator = ONE_MACHINE
) -> Levels:
    """Return the levels of training labels: the stated ones, or else the sorted distinct labels."""
    stated = stated_levels(y, levels)
    if communicator.size == 1:
        return training_levels(stated, lambda: distinct_labels(y), "y", y)
    if len({*communicator.listed(stated and ascii(stated.values.tolist()))}) > 1:
        raise ValueError("The partitions of y declare different orders: state one in levels=.")
    return training_levels(stated, lambda: _labels_of_all_workers(y, communicator), "y")


def _labels_of_all_workers(y: ArrayLike, communicator: Communicator) -> list[Any]:
    own = distinct_labels(y)
    if len(own) > MAX_LEVELS:
        order_labels(own)  # refuses them here, so that they do not travel
    for label in (label for label in own if not isinstance(label, str | int | float)):
        raise TypeError(f"y holds {label!r}. On a cluster, list such labels in levels=.")
    return sorted({label for part in communicator.listed(own) for label in part}, key=ascii)


def training_levels(
    stated: Levels | None, distinct: Callable[[], list[Any]], name: str, y: ArrayLike = ()
) -> Levels:
    """Return the `stated` levels, or else sort the `distinct` labels of y, if that is at hand."""
    if stated is None:
        cells = y.lowest if isinstance(y, Ranges) else as_vector(y, name)
        stated = order_labels(distinct(), name, cells)
        refuse_survey_codes(stated, name)
    refuse_overlapping_intervals(stated, name)
    return stated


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
