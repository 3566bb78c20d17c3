"""Find the rows that are not independent: copies of one another, or rows of one subject.

Rows with the same features are twins. A table with few distinct rows has twins by nature, and
those are independent. Copies are twins that come from repeating rows, as oversampling does.
"""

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

_FEW_TWINS = 0.03  # with a smaller share of the rows, twins cannot mislead a hold-out
# Twins by nature agree in their labels up to about a third of the way from chance to always.
_AGREEMENT_OF_COPIES = 0.5
_FEWEST_DISTINCT = 20  # with fewer distinct rows, their counts may share a factor by chance
_FEWEST_UNITS = 10  # if copies tie the subjects into fewer units, the subjects alone count
_HASHED_CELLS = 1 << 16  # at a time


def read_subjects(groups: ArrayLike, rows: int) -> Array:
    """Check the ``groups`` of ``fit``, and return a number for each row's subject."""
    values = as_vector(groups, "groups")
    check_length(values, "groups", rows, "X")
    if (row := missing_row(values)) is not None:
        raise ValueError(f"groups is {values[row]} at row {row}: give every row a group.")
    if values.dtype != object:
        return np.unique(values, return_inverse=True)[1]
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()])


def dependent_units(rows: Rows, subjects: Array | None) -> Array | None:
    """Number the rows from 0, alike where they must stay together. Return None if none must."""
    original = _originals(rows)
    if subjects is None:
        return original
    subject = np.unique(rows.select(subjects), return_inverse=True)[1]
    if original is None:
        return subject
    # A copy under a new name ties two subjects together. In this graph each row joins the node of
    # its subject to the node of its original.
    subject_count = subject.max() + 1
    nodes = subject_count + original.max() + 1
    # With an array in place of a matrix, SciPy 1.11 silently fails on the 64-bit indices.
    graph = sparse.coo_matrix(
        (np.ones(len(rows)), (subject, subject_count + original)), (nodes, nodes)
    )
    unit: Array = connected_components(graph, directed=False)[1][subject]
    return unit if unit.max() >= min(subject.max(), _FEWEST_UNITS) else subject


def _originals(rows: Rows) -> Array | None:
    """Number the rows from 0, alike for copies of one row. Return None if there are no copies."""
    hashes, rank = rows.select(row_hashes(rows.source)), rows.target.lowest
    ordered = np.sort(hashes)
    if 2 * np.count_nonzero(ordered[1:] == ordered[:-1]) < _FEW_TWINS * len(rows):
        return None
    _, distinct_rows, by_features, twin_counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    _, by_features_and_rank, repeats = np.unique(
        by_features * (int(rank.max()) + 1) + rank, return_inverse=True, return_counts=True
    )
    twins = twin_counts[by_features] - 1
    twins_of_same_rank = repeats[by_features_and_rank] - 1
    has_twin = twins > 0
    agreement = np.mean(twins_of_same_rank[has_twin] / twins[has_twin])
    chance = np.mean(np.bincount(rank)[rank[has_twin]]) / len(rows)
    agree_like_copies = agreement - chance > _AGREEMENT_OF_COPIES * (1 - chance)
    if agree_like_copies and not _few_rows_are_possible(rows, distinct_rows):
        return _numbered_by_first_row(by_features)
    # A table with twins by nature may still have been repeated as a whole.
    times = int(np.gcd.reduce(repeats))
    if times == 1 or len(repeats) < _FEWEST_DISTINCT:
        return None
    place_when_sorted = np.argsort(np.argsort(by_features_and_rank, kind="stable"))
    return _numbered_by_first_row(place_when_sorted // times)


def _numbered_by_first_row(unit: Array) -> Array:
    """Renumber units in the order of their first rows, so that the hash plays no part."""
    first_rows = np.unique(unit, return_index=True)[1]
    return np.asarray(np.argsort(np.argsort(first_rows))[unit])


def _few_rows_are_possible(rows: Rows, distinct_rows: Array) -> bool:
    """Return whether the features' values allow so few rows that new ones will be twins too."""
    cells = len(distinct_rows) * rows.source.shape[1]
    sample = dense(rows.take(distinct_rows[:: cells // (16 * _HASHED_CELLS) + 1]).matrix())
    log_possible_rows = sum(math.log(len(np.unique(column))) for column in sample.T)
    return log_possible_rows <= math.log(4 * len(distinct_rows))


def row_hashes(data: Encoded) -> Array:
    """Hash each row to 64 bits, the same for its dense and its sparse form."""
    count, width = data.shape
    factors = np.asarray(np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)) | 1

    def mixed(values: Array) -> Array:
        bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # -0 becomes 0
        return np.asarray(bits ^ bits >> np.uint64(32))  # round numbers differ only in the top bits

    if not isinstance(data, np.ndarray | NumericColumns):
        running: Array = np.r_[np.uint64(0), (mixed(data.data) * factors[data.indices]).cumsum()]
        return np.diff(running[data.indptr])
    # Separate columns need longer pieces, to repay the cost of fetching each.
    step = _HASHED_CELLS // width + (1024 if isinstance(data, NumericColumns) else 1)
    pieces = (dense(to_matrix(data, slice(i, i + step))) for i in range(0, count or 1, step))
    return np.concatenate([mixed(piece) @ factors for piece in pieces])
