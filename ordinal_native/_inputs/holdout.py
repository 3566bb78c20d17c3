"""Which training rows are held out, to stop on and to weigh models by."""

import numpy as np

from .arrays import Array
from .rows import Rows

_FEWEST = 20  # with fewer held-out rows, the stopping round would be mostly noise


def _shuffled_places(rows: Rows, seed: int) -> Array:
    """Each row's place when they are sorted by rank, and at random within a rank.

    Every n-th place is a stratified sample. One row of each rank gets -1 and is never held out.
    """
    order = np.random.default_rng(seed).permutation(len(rows))
    order = order[np.argsort(rows.rank[order], kind="stable")]
    places = np.full(len(rows), -1)
    others = order[np.diff(rows.rank[order], prepend=-1) == 0]
    places[others] = np.arange(len(others))
    return places


def hold_out(rows: Rows, share: float, seed: int) -> Array | None:
    """A mask of that share of the rows; None if they would be too few."""
    places = _shuffled_places(rows, seed)
    held = (places >= 0) & (np.floor((places + 1) * share) > np.floor(places * share))
    return held if held.sum() >= _FEWEST else None


def folds(rows: Rows, count: int, seed: int) -> list[Array]:
    """Masks that share out the rows; none if they would be too few."""
    places = _shuffled_places(rows, seed)
    masks = [(places >= 0) & (places % count == i) for i in range(count)]
    return masks if places.max() + 1 >= count * _FEWEST else []
