"""Which training rows are held out, to stop on and to weigh models by.

Rows that depend on one another form a unit, which stays on one side.
"""

from typing import Literal, TypeAlias

import numpy as np

from .._common.array_types import Array
from .._common.messages import warn
from .dependent_rows import dependent_units
from .problem import Problem

Validation: TypeAlias = Literal["random", "last"]

_FEWEST = 20  # with fewer held-out rows, the stopping round would be mostly noise


def check_validation(validation: Validation) -> None:
    """Refuse an unknown way to hold rows out."""
    if not (isinstance(validation, str) and validation in ("random", "last")):
        raise ValueError(f"validation={validation!r} is unknown: use 'random' or 'last'.")


def hold_out(problem: Problem, share: float, seed: int, validation: Validation) -> Array | None:
    """A mask of about that share of the training rows; None if they would be too few."""
    places = _places(problem, seed if validation == "random" else None)
    if validation == "random":
        chosen = np.floor((places + 1) * share) > np.floor(places * share)
        few_units = (places.max() + 1) * share < 1
        held = (places >= 0) & (places == 0 if few_units else chosen)
    else:
        cut = np.sort(places)[-max(round(share * len(places)), 1)]
        held = places >= max(cut, 0)
    return held if held.sum() >= _FEWEST else None


def folds(problem: Problem, count: int, seed: int) -> list[Array]:
    """Masks that share out the training rows; none if they would be too few."""
    places = _places(problem, seed)
    rank, free = problem.train.rank, places >= 0
    if np.count_nonzero(free) < count * _FEWEST:
        return []
    count = min(count, places.max() + 1)
    # The first unit with a rank can be held out too, if two folds have others.
    occurs = np.zeros((rank.max() + 1, count), bool)
    occurs[rank[free], places[free] % count] = True
    needed = places[~free & (occurs.sum(axis=1) < 2)[rank]]
    free = ~np.isin(places, [-1, *needed])
    return [free & (places % count == i) for i in range(count)]


def _places(problem: Problem, seed: int | None) -> Array:
    """For each row, its unit's place.

    That is -1 for a unit with most of the rows, and below for the first unit with each rank.
    With a seed, units are sorted by rank and at random within it, so that every n-th place is a
    stratified sample. Without one, they are in the order of their first rows.
    """
    rank, unit = problem.train.rank, dependent_units(problem.train, problem.groups)
    unit = np.arange(len(rank)) if unit is None else unit
    sizes = np.bincount(unit)
    if seed is None:
        order = np.argsort(np.unique(unit, return_index=True)[1])
    else:
        order = np.random.default_rng(seed).permutation(len(sizes))
    turn = np.empty_like(order)
    turn[order] = np.arange(len(order))
    turn[sizes > len(rank) / 2] = -1  # most of the rows must train
    earliest = np.full(rank.max() + 1, len(order))
    np.minimum.at(earliest, rank, turn[unit])
    order = order[~np.isin(turn[order], earliest)]
    if seed is not None:
        order = order[np.argsort((np.bincount(unit, rank) / sizes)[order], kind="stable")]
    if len(order) == 0 and problem.groups is not None:
        warn(
            f"groups has {len(sizes)} distinct values, too few to hold one out and still train on "
            "every level, so there is no early stopping. Give finer groups, or an eval_set."
        )
    places = -2 - turn
    places[order] = np.arange(len(order))
    return np.asarray(places[unit])
