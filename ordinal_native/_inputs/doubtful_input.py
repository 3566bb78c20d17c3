"""Input that runs, but is probably misread. Nothing here changes the data."""

import itertools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from .._common.array_types import Array
from .._common.messages import first_few, warn
from .frames import pandas_index
from .levels import Levels, as_numeral
from .ranges import Ranges

_FEW_CATEGORIES = 20
# Digits and punctuation, with room for a short unit or month: "$61.11", "15 kg", "1 Mar 2020".
_FIGURES = re.compile(r"\W*(?:[A-Z]{3} )?\d[\d\W]*(?:[A-Za-z]{1,3}[\d\W]*)?")


def spelling(value: object) -> object:
    """What is left of a category when case, spaces and the form of a number are ignored."""
    number = as_numeral(value) if not isinstance(value, bool) else None
    return " ".join(str(value).casefold().split()) if number is None else number


def check_text(name: object, values: Sequence[object], rows: int) -> None:
    """For the distinct values of a column that is taken as categories only because it is text."""
    sample = values[:: len(values) // 200 + 1]
    figures = sum(bool(_FIGURES.fullmatch(str(value))) for value in sample) > 0.9 * len(sample)
    if len(values) > _FEW_CATEGORIES and (figures or len(values) > rows / 2):
        kind = "numbers as text, or dates" if figures else "mostly distinct text"
        warn(
            f"Column {name!r} holds {kind} ({first_few(values)}), so its {len(values)} values are "
            "treated as unordered categories. Convert it to numbers or drop it; a category dtype "
            "says that this is meant."
        )
        return
    first: dict[object, object] = {}
    pairs = [(first[key], v) for v in values if first.setdefault(key := spelling(v), v) is not v]
    if pairs:
        warn(
            f"Column {name!r} spells categories in several ways ({first_few(pairs)}), which are kept "
            "apart. Give each one spelling; a category dtype says that this is meant."
        )


def check_unseen(
    name: object, unseen: Sequence[object], share: float, known: Mapping[object, object]
) -> None:
    """For the categories that a `share` of new rows hold. `known` has training's by `spelling`."""
    alike = [value for value in unseen if spelling(value) in known]
    # Among many categories, some new ones are to be expected.
    if alike or share >= (0.1 if len(known) <= _FEW_CATEGORIES else 0.5):
        expected = [known[spelling(value)] for value in alike] or known.values()
        warn(
            f"Column {name!r} holds {first_few(alike or unseen)}, which training did not see, so they "
            f"count as missing. It saw {first_few(expected)}: spell, type and bin the column as then."
        )


def check_codes(name: object, values: Array) -> None:
    """For a numeric column that is split by category."""
    odd = np.unique(values[(values < 0) | (values > np.floor(values))])
    if len(odd) > 1 or (odd > 0).any():
        warn(
            f"Column {name!r} is in categorical_feature and holds {first_few(odd.tolist())}. LightGBM "
            "merges negative codes with missing values, and drops fractions: use a category dtype."
        )


def check_far_levels(levels: Levels, name: str) -> None:
    """For levels that nobody declared: a few far from a consecutive run are likely codes."""
    values = [as_numeral(level) for level in levels.values.tolist()]
    numbers = np.array([value for value in values if value is not None])
    if len(numbers) < max(len(values), 3):
        return
    steps = np.diff(numbers)
    apart = (steps > 2) | ((steps > 1) & (numbers[:-1] < 0) & (numbers[1:] > 0))
    run = max(np.split(numbers, np.flatnonzero(apart) + 1), key=len)
    distance = np.maximum(run[0] - numbers, numbers - run[-1])
    outside, consecutive = distance > 0, np.count_nonzero(np.diff(run) == 1)
    least = 7 if consecutive == 1 else np.where(numbers < 0, 2, len(run) / 2)
    if consecutive and 0 < outside.sum() <= 4 and (distance >= least)[outside].all():
        warn(
            f"{name} holds {first_few(levels.values[outside].tolist())}, far from the levels {run[0]:g} "
            f'to {run[-1]:g}. If that is a code, as for "don\'t know", drop its rows. If it is a '
            "level, list them all in levels=."
        )


def check_intervals(levels: Levels, name: str) -> None:
    """For levels such as those of ``pd.cut``."""
    values = levels.values.tolist()
    if all(hasattr(level, "overlaps") for level in values):
        for low, high in itertools.pairwise(sorted(values)):
            if low.right > high.left:
                warn(
                    f"{name} holds the intervals {low} and {high}, which overlap, but are taken "
                    "as one below the other. Use intervals that do not overlap."
                )
                return


def check_uneven_weights(weight: Array, name: str) -> None:
    """For weights, of which a few can leave all other rows without a say."""
    share = weight / np.float64(weight.max())
    effective = share.sum() ** 2 / (share @ share)
    if effective < min(np.count_nonzero(weight) / 20, 50):
        warn(
            f"{name} is {weight.max():g} at row {weight.argmax()}, and so uneven that "
            f"{len(weight)} rows count as about {effective:.0f}. Correct or cap the largest."
        )


def check_aligned(X: object, other: object, name: str) -> None:
    """Rows are paired by position, which pandas users may not expect."""
    ours = pandas_index(X)
    for theirs in other.__ordinal_indexes__ if isinstance(other, Ranges) else [pandas_index(other)]:
        if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
            continue
        if theirs.isin(ours).all() and ours.isin(theirs).all():
            warn(
                f"{name} has the index of X in another order ({first_few(theirs)} against "
                f"{first_few(ours)}), but rows are paired by position. Select it with .loc[X.index]; "
                "or, if the positions are right, pass it as an array."
            )
            return
