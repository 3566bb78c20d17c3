"""Find the rows that are not independent: copies of one another, or rows of one subject.

Rows with the same features are twins. A table with few distinct rows has twins by nature, and
those are independent. Copies are twins that come from repeating rows, as oversampling does.
"""

import zlib

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._common.array_types import Array, Floats
from .._common.communicator import Communicator
from .arrays import as_vector, check_length
from .labels import missing_rows
from .rows import Rows
from .twins import FEW_TWINS, Twins, hashes_of, row_hashes

_FEWEST_DISTINCT = 20  # with fewer distinct rows, their counts may share a factor by chance
_SAMPLED_ROWS = 10_000
_FEWEST_UNITS = 10  # if copies tie the subjects into fewer units, the subjects alone count


def read_subjects(groups: ArrayLike, rows: int, communicator: Communicator) -> Array:
    """Check the ``groups`` of ``fit``, and return a number for each row's subject.

    On a cluster it is a hash, so that a subject has the same one on every worker.
    """
    values = as_vector(groups, "groups")
    check_length(values, "groups", rows, "X")
    for row in missing_rows(values):
        raise ValueError(f"groups is {values[row]} at row {row}: give every row a group.")
    if values.dtype != object:
        distinct, subject = np.unique(values, return_inverse=True)
    else:
        numbers: dict[object, int] = {}
        subject = np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()])
        distinct = np.fromiter(numbers, object, len(numbers))
    if communicator.size == 1:
        return subject
    if distinct.dtype.kind in "iu":  # in two halves, because a float cannot hold 64 bits
        return row_hashes(np.c_[divmod(distinct.astype(np.int64), 2**32)].astype(float))[subject]
    if distinct.dtype.kind == "f":
        return row_hashes(distinct.astype(np.float64)[:, None])[subject]
    return np.array([zlib.crc32(ascii(x).encode()) for x in distinct.tolist()], np.uint64)[subject]


def with_all_twins(rows: Rows) -> Rows:
    """Return the rows; on a cluster, a shared sample by hash, which has all twins of its rows."""
    if rows.communicator.size == 1:
        return rows
    share = _SAMPLED_ROWS / rows.count
    chosen = np.flatnonzero(as_fractions(hashes_of(rows), 0) < share)
    return rows.take(chosen[: int(4 * share * len(rows)) + 1]).gathered()


def shared_units(rows: Rows) -> Array | None:
    """Hash the rows alike on all workers where they must stay together; None if none must."""
    sample = with_all_twins(rows)
    original = originals(sample) if len(sample) else None
    if rows.subjects is None:
        return None if original is None else hashes_of(rows)
    if original is not None and sample.subjects is not None:
        first_copies = np.unique(original, return_index=True)[1][original]
        if np.mean(sample.subjects != sample.subjects[first_copies]) > FEW_TWINS:
            raise ValueError(
                "X has copies of rows in different groups, which a cluster cannot hold out "
                "together. Give the copies one group, use sample_weight in their place, or pass "
                "an eval_set."
            )
    return rows.select(rows.subjects)


def as_fractions(hashes: Array, seed: int) -> Floats:
    """Turn hashes into numbers that are spread evenly over [0, 1), in an order set by the seed."""
    factors = np.random.default_rng(seed).integers(2**64, size=2, dtype=np.uint64)
    for odd_factor in factors | np.uint64(1):
        hashes = (hashes ^ hashes >> np.uint64(32)) * odd_factor
    return np.asarray((hashes >> np.uint64(11)) / 2**53)


def dependent_units(rows: Rows) -> Array | None:
    """Number the rows from 0, alike where they must stay together. Return None if none must."""
    original = originals(rows)
    if rows.subjects is None:
        return original
    subject = np.unique(rows.select(rows.subjects), return_inverse=True)[1]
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


def originals(rows: Rows) -> Array | None:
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
