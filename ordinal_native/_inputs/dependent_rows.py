"""Find the rows that are not independent: copies of one another, or rows of one subject.

Rows with the same features are twins. A table with few distinct rows has twins by nature, and
those are independent. Copies are twins that come from repeating rows, as oversampling does.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._common.array_types import Array
from .arrays import as_vector, check_length
from .labels import missing_rows
from .rows import Rows
from .twins import Twins

_FEWEST_DISTINCT = 20  # with fewer distinct rows, their counts may share a factor by chance
_FEWEST_UNITS = 10  # if copies tie the subjects into fewer units, the subjects alone count


def read_subjects(groups: ArrayLike, rows: int) -> Array:
    """Check the ``groups`` of ``fit``, and return a number for each row's subject."""
    values = as_vector(groups, "groups")
    check_length(values, "groups", rows, "X")
    for row in missing_rows(values):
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
    # The cells of one row of features never agree, so each would punish what the others teach.
    if twins.are_cells or (twins.agree_like_copies and not twins.will_recur(rows, len(rows))):
        by_features = np.unique(twins.keys >> twins.rank_bits, return_inverse=True)[1]
        return _numbered_by_first_row(by_features)
    # A table with twins by nature may still have been repeated as a whole.
    times = int(np.gcd.reduce(twins.repeats))
    if times == 1 or len(twins.repeats) < _FEWEST_DISTINCT:
        return None
    place_when_sorted = np.argsort(np.argsort(twins.keys, kind="stable"))
    return _numbered_by_first_row(place_when_sorted // times)


def _numbered_by_first_row(unit: Array) -> Array:
    """Renumber units in the order of their first rows, so that the hash plays no part."""
    first_rows = np.unique(unit, return_index=True)[1]
    return np.asarray(np.argsort(np.argsort(first_rows))[unit])
