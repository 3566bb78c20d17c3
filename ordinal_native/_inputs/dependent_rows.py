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
from .tables import dense
from .twins import Twins

_MOST_COPIES = 8  # of the median row; oversampling repeats only a minority of the rows more often
_UNANIMOUS = 0.75  # the share of the sets of twins with one label; the rest may be twins by nature
_AGREEMENT_OF_COPIES = 0.5  # of the way from chance to always; a common label agrees by chance
_FEWEST_DISTINCT = 20  # with fewer distinct rows, their counts may share a factor by chance
_FEWEST_UNITS = 10  # if copies tie the subjects into fewer units, the subjects alone count
_SAMPLED_CELLS = 1 << 20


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
    twins = Twins.of(rows)
    if twins is None:
        return None
    # Cells of one row of features never agree, so each would punish what the others teach.
    if twins.are_cells or _look_like_copies(twins):
        _, distinct_rows, by_features = np.unique(
            twins.keys >> twins.rank_bits, return_index=True, return_inverse=True
        )
        if twins.are_cells or not _few_rows_are_possible(rows, distinct_rows):
            return _numbered_by_first_row(by_features)
    # A table with twins by nature may still have been repeated as a whole.
    times = int(np.gcd.reduce(twins.repeats))
    if times == 1 or len(twins.repeats) < _FEWEST_DISTINCT:
        return None
    place_when_sorted = np.argsort(np.argsort(twins.keys, kind="stable"))
    return _numbered_by_first_row(place_when_sorted // times)


def _look_like_copies(twins: Twins) -> bool:
    """Return whether twins come a few at a time, and share their label, but not by chance."""
    sizes, label_counts = twins.sizes, twins.label_counts
    if np.median(sizes) > _MOST_COPIES or np.mean(label_counts[sizes > 1] == 1) < _UNANIMOUS:
        return False
    size = sizes.repeat(label_counts)
    repeats, rank, others = twins.repeats[size > 1], twins.rank[size > 1], size[size > 1] - 1
    frequencies = np.bincount(twins.rank, twins.repeats) / len(twins.keys)
    agreement = np.average((repeats - 1) / others, weights=repeats)
    chance = np.average(frequencies[rank], weights=repeats)
    return bool(agreement - chance > _AGREEMENT_OF_COPIES * (1 - chance))


def _numbered_by_first_row(unit: Array) -> Array:
    """Renumber units in the order of their first rows, so that the hash plays no part."""
    first_rows = np.unique(unit, return_index=True)[1]
    return np.asarray(np.argsort(np.argsort(first_rows))[unit])


def _few_rows_are_possible(rows: Rows, distinct_rows: Array) -> bool:
    """Return whether the features' values allow so few rows that new ones will be twins too."""
    cells = len(distinct_rows) * rows.source.shape[1]
    sample = dense(rows.take(distinct_rows[:: cells // _SAMPLED_CELLS + 1]).matrix())
    log_possible_rows = sum(math.log(len(np.unique(column))) for column in sample.T)
    return log_possible_rows <= math.log(4 * len(distinct_rows))
