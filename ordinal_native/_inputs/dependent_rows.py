"""Rows that are not independent: copies of one another, or of one subject."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._common.array_types import Array
from .arrays import as_vector, check_length
from .labels import missing_row
from .rows import Rows
from .tables import Encoded, NumericColumns, dense, to_matrix

_RARE = 0.03  # with a smaller share of the rows, twins cannot mislead a hold-out
# Twins by nature agree in their labels up to about a third of the way from chance to always.
_AGREEMENT_OF_COPIES = 0.5
_FEWEST_UNITS = 10  # that copies may leave of the groups
_CELLS = 1 << 16  # hashed at a time


def read_subjects(groups: ArrayLike, rows: int) -> Array:
    """A number for each row's group."""
    values = as_vector(groups, "groups")
    check_length(values, "groups", rows, "X")
    if (row := missing_row(values)) is not None:
        raise ValueError(f"groups is {values[row]} at row {row}: give every row a group.")
    if values.dtype != object:
        return np.unique(values, return_inverse=True)[1]
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()])


def dependent_units(rows: Rows, groups: Array | None) -> Array | None:
    """Numbers from 0, equal for rows that must stay together; None if none must."""
    copies = _copies(rows)
    if groups is None:
        return copies
    groups = np.unique(groups if rows.index is None else groups[rows.index], return_inverse=True)[1]
    if copies is None:
        return groups
    # A copy under a new name ties two groups together.
    ends, size = (groups, groups.max() + 1 + copies), groups.max() + copies.max() + 2
    # With an array in place of a matrix, SciPy 1.11 silently fails on the 64-bit indices.
    links = sparse.coo_matrix((np.ones(len(rows)), ends), (size, size))
    joined: Array = connected_components(links, directed=False)[1][groups]
    return joined if joined.max() >= min(groups.max(), _FEWEST_UNITS) else groups


def _copies(rows: Rows) -> Array | None:
    """Twins have the same features. Tables with few distinct rows have them by nature."""
    hashes = _hashes(rows.source)
    hashes = hashes if rows.index is None else hashes[rows.index]
    ordered = np.sort(hashes)
    if 2 * np.count_nonzero(ordered[1:] == ordered[:-1]) < _RARE * len(rows):
        return None
    _, first, cell, size = np.unique(hashes, True, True, True)
    labelled = cell * (int(rows.rank.max()) + 1) + rows.rank
    _, kind, repeats = np.unique(labelled, return_inverse=True, return_counts=True)
    twins = size[cell] > 1
    agreement = np.mean((repeats[kind][twins] - 1) / (size[cell][twins] - 1))
    chance = np.mean(np.bincount(rows.rank)[rows.rank[twins]]) / len(rows)
    if agreement - chance > _AGREEMENT_OF_COPIES * (1 - chance) and not _fill_grid(rows, first):
        return _by_first_row(cell)
    # A table with twins by nature may still have been repeated as a whole.
    times = int(np.gcd.reduce(repeats))
    if times == 1 or len(repeats) < 20:
        return None
    return _by_first_row(np.argsort(np.argsort(kind, kind="stable")) // times)


def _by_first_row(unit: Array) -> Array:
    """Renumbered, so that the hash plays no part."""
    first = np.unique(unit, return_index=True)[1]
    return np.asarray(np.argsort(np.argsort(first))[unit])


def _fill_grid(rows: Rows, distinct: Array) -> bool:
    """Whether the features' values allow so few rows that new ones will be twins too."""
    sample = distinct[:: len(distinct) * rows.source.shape[1] // (16 * _CELLS) + 1]
    matrix = dense(to_matrix(rows.source, sample if rows.index is None else rows.index[sample]))
    grid = sum(math.log(len(np.unique(column))) for column in matrix.T)
    return grid <= math.log(4 * len(distinct))


def _hashes(data: Encoded) -> Array:
    """64 bits for each row, the same for its dense and sparse forms."""
    count, width = data.shape
    factors = np.asarray(np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)) | 1

    def mixed(values: Array) -> Array:
        bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # -0 becomes 0
        return np.asarray(bits ^ bits >> np.uint64(32))  # round numbers differ only in the top bits

    if not isinstance(data, np.ndarray | NumericColumns):
        running: Array = np.r_[np.uint64(0), (mixed(data.data) * factors[data.indices]).cumsum()]
        return np.diff(running[data.indptr])
    step = _CELLS // width + (1024 if isinstance(data, NumericColumns) else 1)
    pieces = (dense(to_matrix(data, slice(i, i + step))) for i in range(0, count, step))
    return np.concatenate([mixed(piece) @ factors for piece in pieces])
