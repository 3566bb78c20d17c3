"""Find the rows that are not independent: copies of one another, or rows of one subject.

Rows with the same features are called duplicates, and are found by a hash of each row. A table with
few distinct rows has duplicates by nature, and those are independent. Copies are duplicates that
come from repeating rows, as oversampling does.
"""

import math
import zlib
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._common.array_types import Array, Floats
from .._common.communicator import Communicator
from .._outcomes.labels import missing_rows
from .._tables.tables import Encoded, NumericColumns, dense, to_matrix
from .._tables.vectors import as_vector, check_length
from .problem import Rows

FEW_DUPLICATES = 0.03  # with a smaller fraction of the rows, duplicates cannot mislead a hold-out
_FEW_TIMES = 8
# Among copies, this fraction of the sets of duplicates has one label; the others may be duplicates
# by nature. Large sets of those seldom have one label, so there more can be asked.
_UNANIMOUS, _UNANIMOUS_IF_MANY = 0.75, 0.95
_AGREEMENT_OF_COPIES = 0.5  # of the way from chance to always
_SAMPLED_CELLS = 1 << 20
_HASHED_CELLS = 1 << 16  # at a time

_FEWEST_DISTINCT = 20  # with fewer distinct rows, their counts may share a factor by chance
_SAMPLED_ROWS = 10_000
_FEWEST_UNITS = 10  # if copies tie the subjects into fewer units, the subjects alone count

# Enough rows to learn a small table's frequencies from. What is left of a count stays a weight.
_ENOUGH_ROWS, _ENOUGH_VALUES = 50_000, 500_000
_MEAN_REPEATS_IN_LARGE_TABLE = 4


class Duplicates(NamedTuple):
    """The distinct pairs of features and label in some rows, sorted by their features' hash."""

    keys: Array  # of each row: its hash, with its rank in the lowest `rank_bits`
    rank_bits: np.uint64
    rank: Array  # of each pair
    repeats: Array  # the number of rows with each pair
    first_pairs: Array  # for each distinct row of features, the position of its first pair

    @classmethod
    def of(cls, rows: Rows) -> Self | None:
        """Count with one sort of the rows' keys. Return None if hardly any row has a duplicate."""
        bits = np.uint64(rows.target.level_count.bit_length())
        keys = hashes_of(rows) >> bits << bits | rows.target.lowest.astype(np.uint64)
        ordered = np.sort(keys)
        with_duplicate = 2 * np.count_nonzero((ordered[1:] ^ ordered[:-1]) >> bits == 0)
        if with_duplicate < max(FEW_DUPLICATES * len(rows), 1):
            return None
        starts = _starts_of_runs(ordered)
        pairs = ordered[starts]
        rank: Array = (pairs - (pairs >> bits << bits)).astype(np.intp)
        repeats = np.diff(starts, append=len(keys))
        return cls(keys, bits, rank, repeats, _starts_of_runs(pairs >> bits))

    @property
    def sizes(self) -> Array:
        """The number of rows with each distinct row of features."""
        return np.add.reduceat(self.repeats, self.first_pairs)

    @property
    def label_counts(self) -> Array:
        """The number of different labels with each distinct row of features."""
        return np.diff(self.first_pairs, append=len(self.repeats))

    @property
    def _frequencies(self) -> Array:
        return np.bincount(self.rank, self.repeats) / len(self.keys)

    @property
    def are_cells(self) -> bool:
        """Whether most rows have duplicates with other labels, as in a contingency table."""
        sizes, repeats = self.sizes, self.repeats
        agreeing = (repeats * (repeats - 1) / 2).sum()
        by_chance = (sizes * (sizes - 1) / 2).sum() * np.square(self._frequencies).sum()
        is_too_few = agreeing <= max(min(by_chance - 3 * by_chance**0.5, 0.85 * by_chance), 0)
        return bool(is_too_few and np.count_nonzero(sizes == 1) < len(self.keys) / 2)

    @property
    def agree_like_copies(self) -> bool:
        """Whether duplicates nearly always share their label, and not only because it is common."""
        sizes, label_counts = self.sizes, self.label_counts
        needed = _UNANIMOUS if np.median(sizes) <= _FEW_TIMES else _UNANIMOUS_IF_MANY
        if np.mean(label_counts[sizes > 1] == 1) < needed:
            return False
        others = sizes.repeat(label_counts) - 1
        repeats, rank, others = self.repeats[others > 0], self.rank[others > 0], others[others > 0]
        agreement = np.average((repeats - 1) / others, weights=repeats)
        chance = np.average(self._frequencies[rank], weights=repeats)
        return bool(agreement - chance > _AGREEMENT_OF_COPIES * (1 - chance))

    def will_recur(self, rows: Rows, total: float) -> bool:
        """Return whether new rows will be duplicates of these, which stand for `total` rows.

        They will if a few distinct rows come very often, or if the features allow few others.
        """
        distinct = len(self.first_pairs)
        if total / distinct > max(_FEW_TIMES, distinct / 4):
            return True
        distinct_rows = np.unique(self.keys >> self.rank_bits, return_index=True)[1]
        step = distinct * rows.source.shape[1] // _SAMPLED_CELLS + 1
        sample = dense(rows.take(distinct_rows[::step]).matrix())
        log_possible_rows = sum(math.log(len(np.unique(column))) for column in sample.T)
        return log_possible_rows <= math.log(4 * distinct)


def _starts_of_runs(ordered: Array) -> Array:
    return np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])


def hashes_of(rows: Rows) -> Array:
    """Return these rows' `row_hashes`. Their table is hashed only once."""
    if "hashes" not in rows.of_source:
        rows.of_source["hashes"] = row_hashes(rows.source)
    return rows.select(rows.of_source["hashes"])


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


def with_all_duplicates(rows: Rows) -> Rows:
    """Return the rows, or on a cluster a sample by hash, which keeps duplicates together."""
    if rows.communicator.size == 1:
        return rows
    fraction = _SAMPLED_ROWS / rows.count
    chosen = np.flatnonzero(as_uniform(hashes_of(rows), 0) < fraction)
    return rows.take(chosen[: int(4 * fraction * len(rows)) + 1]).gathered()


def shared_units(rows: Rows) -> Array | None:
    """Hash the rows alike on all workers where they must stay together; None if none must."""
    sample = with_all_duplicates(rows)
    original = originals(sample) if len(sample) else None
    if rows.subjects is None:
        return None if original is None else hashes_of(rows)
    if original is not None and sample.subjects is not None:
        first_copies = np.unique(original, return_index=True)[1][original]
        if np.mean(sample.subjects != sample.subjects[first_copies]) > FEW_DUPLICATES:
            raise ValueError(
                "X has copies of rows in different groups, which a cluster cannot hold out "
                "together. Give the copies one group, use sample_weight in their place, or pass "
                "an eval_set."
            )
    return rows.select(rows.subjects)


def as_uniform(hashes: Array, seed: int) -> Floats:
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
    duplicates = Duplicates.of(rows)
    if duplicates is None:
        return None
    # The cells of a contingency table have equal features and different labels, so to hold out
    # only some of them would bias the validation loss.
    if duplicates.are_cells or (
        duplicates.agree_like_copies and not duplicates.will_recur(rows, len(rows))
    ):
        by_features = np.unique(duplicates.keys >> duplicates.rank_bits, return_inverse=True)[1]
        return _numbered_by_first_row(by_features)
    # A table with duplicates by nature may still have been repeated as a whole.
    times = int(np.gcd.reduce(duplicates.repeats))
    if times == 1 or len(duplicates.repeats) < _FEWEST_DISTINCT:
        return None
    place_when_sorted = np.argsort(np.argsort(duplicates.keys, kind="stable"))
    return _numbered_by_first_row(place_when_sorted // times)


def _numbered_by_first_row(unit: Array) -> Array:
    """Renumber units in the order of their first rows, so that the hash plays no part."""
    first_rows = np.unique(unit, return_index=True)[1]
    return np.asarray(np.argsort(np.argsort(first_rows))[unit])


def with_counts_repeated(rows: Rows) -> Rows:
    """Repeat each row by its weight, if the rows are the cells of a table of features by labels.

    Otherwise a cell would count as one row in the defaults and in a leaf, and a held-out cell would
    take all that is known of its label out of the training.
    """
    weight, communicator = rows.target.weight, rows.communicator
    if weight is None or (largest := communicator.extremes(weight)[1]) <= 1:
        return rows
    cells = rows.take(weight > 0)
    sample = with_all_duplicates(cells)
    duplicates = Duplicates.of(sample) if len(sample) else None
    if duplicates is None or not duplicates.are_cells:
        return rows
    counts, cell_count = weight[weight > 0].astype(np.float64), cells.count
    enough = min(_ENOUGH_ROWS, _ENOUGH_VALUES / rows.source.shape[1])
    most_rows = max(enough, _MEAN_REPEATS_IN_LARGE_TABLE * cell_count)
    fractions = counts / largest  # whose sum cannot overflow
    limits = most_rows * fractions / communicator.total(fractions.sum())
    repeats = np.ceil(np.minimum(counts, limits)).clip(1).astype(np.intp)
    sampled_rows = float(communicator.total(repeats.sum())) * len(sample) / cell_count
    if not duplicates.will_recur(sample, sampled_rows):  # as with the votes on some items
        return rows
    cells = replace(cells, target=replace(cells.target, weight=counts / repeats))
    return cells.take(np.arange(len(cells)).repeat(repeats))
