"""Which training rows are held out, to stop on and to weigh models by.

Rows that depend on one another form a unit, which stays on one side. The units are put in an
order, called the queue. A random hold-out is a systematic sample: every n-th unit of a queue that
is sorted by label. A hold-out in time order takes the last units.

On a cluster each worker has its own queue, unless units can span workers: then their hashes decide.
"""

from typing import Literal, TypeAlias

import numpy as np

from .._common.array_types import Array, Floats
from .._common.messages import warn
from .dependent_rows import as_uniform, dependent_units, shared_units
from .problem import Problem, Rows

Validation: TypeAlias = Literal["random", "last"]

_FEWEST_HELD_OUT = 20  # with fewer rows, the stopping round would be mostly noise
_MUST_TRAIN = -1  # the place of a unit that has most of the rows


def hold_out(problem: Problem, fraction: float, seed: int, validation: Validation) -> Array | None:
    """Return a mask of about that fraction of the training rows; None if they would be too few."""
    rows = problem.train
    if rows.communicator.size > 1 and (units := shared_units(rows)) is not None:
        held = _by_hash(rows, as_uniform(units, seed), fraction)
    else:
        held = _from_queue(problem, fraction, seed, validation) if len(rows) else np.zeros(0, bool)
    return held if rows.communicator.total(held.sum()) >= _FEWEST_HELD_OUT else None


def _from_queue(problem: Problem, fraction: float, seed: int, validation: Validation) -> Array:
    place = _places_in_queue(problem, seed if validation == "random" else None)
    if validation == "last":
        rows = max(round(fraction * len(place)), 1)
        return np.asarray(place >= max(np.sort(place)[-rows], 0))
    if (place.max() + 1) * fraction < 1:  # the fraction is less than one unit
        return np.asarray(place == 0)
    is_nth = np.floor((place + 1) * fraction) > np.floor(place * fraction)
    return np.asarray((place >= 0) & is_nth)


def _by_hash(rows: Rows, uniform: Floats, fraction: float) -> Array:
    """Hold out units that may span workers, by a random number of each; at least one.

    As in the queue, one unit with each rank stays in training, and so does one with most rows.
    """
    communicator, last_by_rank = rows.communicator, np.full(rows.target.level_count, -1.0)
    np.maximum.at(last_by_rank, rows.target.lowest, uniform)
    # A unit with most of all rows has most of some worker's, and so is that worker's median.
    medians = communicator.joined(np.sort(uniform)[len(uniform) // 2 :][:1])
    sizes = communicator.total([np.count_nonzero(uniform == median) for median in medians])
    kept = [*communicator.joined(last_by_rank[None]).max(axis=0), *medians[sizes > rows.count / 2]]
    may_be_held = ~np.isin(uniform, kept)
    first = communicator.extremes(uniform[may_be_held])[0]
    if first == np.inf and rows.subjects is not None:
        _warn_of_few_groups("few")
    return np.asarray(may_be_held & (uniform <= max(fraction, first)))


def _warn_of_few_groups(count: object) -> None:
    warn(
        f"groups has {count} distinct values, too few to hold one out and still train on "
        "every level, so there is no early stopping. Give finer groups, or an eval_set."
    )


def fold_masks(
    problem: Problem, count: int, seed: int, fraction: float, however_small: bool = False
) -> list[Array]:
    """Return disjoint masks of about that fraction of the training rows each; none if too few."""
    place, rank = _places_in_queue(problem, seed), problem.train.target.lowest
    in_queue = place >= 0
    if np.count_nonzero(in_queue) * fraction < (1 if however_small else _FEWEST_HELD_OUT):
        return []
    pieces = min(round(1 / fraction), place.max() + 1)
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
    rank, unit = problem.train.target.lowest, dependent_units(problem.train)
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
    if len(queue) == 0 and problem.train.subjects is not None:
        _warn_of_few_groups(len(sizes))
    place = _MUST_TRAIN - 1 - turn
    place[queue] = np.arange(len(queue))
    return np.asarray(place[unit])
