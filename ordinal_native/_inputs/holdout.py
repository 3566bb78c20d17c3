"""Which training rows are held out, to stop on and to weigh models by.

Rows that depend on one another form a unit, which stays on one side. Units stand in a queue, from
which every n-th is held out for a random sample, and the last ones for a sample in time order.
"""

from typing import Literal, TypeAlias

import numpy as np

from .._common.array_types import Array
from .._common.messages import warn
from .dependent_rows import dependent_units
from .problem import Problem

Validation: TypeAlias = Literal["random", "last"]

_FEWEST_HELD_OUT = 20  # with fewer rows, the stopping round would be mostly noise
_MUST_TRAIN = -1  # the place of a unit that has most of the rows


def hold_out(problem: Problem, share: float, seed: int, validation: Validation) -> Array | None:
    """Return a mask of about that share of the training rows; None if they would be too few."""
    place = _places_in_queue(problem, seed if validation == "random" else None)
    if validation == "last":
        rows = max(round(share * len(place)), 1)
        held = place >= max(np.sort(place)[-rows], 0)
    elif (place.max() + 1) * share < 1:  # the share is less than one unit
        held = place == 0
    else:
        is_nth = np.floor((place + 1) * share) > np.floor(place * share)
        held = (place >= 0) & is_nth
    return held if held.sum() >= _FEWEST_HELD_OUT else None


def fold_masks(
    problem: Problem, count: int, seed: int, share: float, however_small: bool = False
) -> list[Array]:
    """Return disjoint masks of about that share of the training rows each; none if too few."""
    place, rank = _places_in_queue(problem, seed), problem.train.target.lowest
    in_queue = place >= 0
    if np.count_nonzero(in_queue) * share < (1 if however_small else _FEWEST_HELD_OUT):
        return []
    pieces = min(round(1 / share), place.max() + 1)
    fold = place % pieces
    # The first unit with a rank can be held out too, if two folds have other rows of that rank.
    fold_has_rank = np.zeros((rank.max() + 1, pieces), bool)
    fold_has_rank[rank[in_queue], fold[in_queue]] = True
    is_rare = fold_has_rank.sum(axis=1) < 2
    needed_for_training = place[~in_queue & is_rare[rank]]
    may_be_held = ~np.isin(place, [_MUST_TRAIN, *needed_for_training])
    return [may_be_held & (fold == i) for i in range(min(count, pieces))]


def _places_in_queue(problem: Problem, seed: int | None) -> Array:
    """Return, for each training row, the place of its unit in the queue.

    With a seed, units are sorted by rank and at random within it, so that every n-th place is a
    stratified sample. Without one, they are in the order of their first rows.

    Two kinds of unit stay out of the queue. One with most of the rows gets `_MUST_TRAIN`. The first
    unit with each rank gets a number of its own below that, so that training sees every rank.
    """
    rank, unit = problem.train.target.lowest, dependent_units(problem.train, problem.subjects)
    if unit is None:
        unit = np.arange(len(rank))
    sizes = np.bincount(unit)
    if seed is None:
        first_rows = np.unique(unit, return_index=True)[1]
        queue = np.argsort(first_rows)
    else:
        queue = np.random.default_rng(seed).permutation(len(sizes))
    turn = np.empty_like(queue)  # each unit's index in the queue, before that is sorted by rank
    turn[queue] = np.arange(len(queue))
    turn[sizes > len(rank) / 2] = -1
    first_turn_by_rank = np.full(rank.max() + 1, len(queue))
    np.minimum.at(first_turn_by_rank, rank, turn[unit])
    queue = queue[~np.isin(turn[queue], first_turn_by_rank)]
    if seed is not None:
        mean_rank = np.bincount(unit, rank) / sizes
        queue = queue[np.argsort(mean_rank[queue], kind="stable")]
    if len(queue) == 0 and problem.subjects is not None:
        warn(
            f"groups has {len(sizes)} distinct values, too few to hold one out and still train on "
            "every level, so there is no early stopping. Give finer groups, or an eval_set."
        )
    place = _MUST_TRAIN - 1 - turn
    place[queue] = np.arange(len(queue))
    return np.asarray(place[unit])
