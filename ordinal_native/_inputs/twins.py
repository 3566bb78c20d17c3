"""Count the rows that have the same features, which are called twins, by a hash of each row."""

import math
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Array
from .rows import Rows
from .tables import Encoded, NumericColumns, dense, to_matrix

FEW_TWINS = 0.03  # with a smaller share of the rows, twins cannot mislead a hold-out
_FEW_TIMES = 8
# Among copies, this share of the sets of twins has one label; the others may be twins by nature.
# Large sets of those seldom have one label, so there more can be asked.
_UNANIMOUS, _UNANIMOUS_IF_MANY = 0.75, 0.95
_AGREEMENT_OF_COPIES = 0.5  # of the way from chance to always
_SAMPLED_CELLS = 1 << 20
_HASHED_CELLS = 1 << 16  # at a time


class Twins(NamedTuple):
    """The distinct pairs of features and label in some rows, sorted by their features' hash."""

    keys: Array  # of each row: its hash, with its rank in the lowest `rank_bits`
    rank_bits: np.uint64
    rank: Array  # of each pair
    repeats: Array  # the number of rows with each pair
    first_pairs: Array  # for each distinct row of features, the position of its first pair

    @classmethod
    def of(cls, rows: Rows) -> Self | None:
        """Count with one sort of the rows' keys. Return None if hardly any row has a twin."""
        bits = np.uint64(rows.target.level_count.bit_length())
        keys = hashes_of(rows) >> bits << bits | rows.target.lowest.astype(np.uint64)
        ordered = np.sort(keys)
        with_twin = 2 * np.count_nonzero((ordered[1:] ^ ordered[:-1]) >> bits == 0)
        if with_twin < max(FEW_TWINS * len(rows), 1):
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
        """Whether most rows have twins, and too few with their label, as in a contingency table."""
        sizes, repeats = self.sizes, self.repeats
        agreeing = (repeats * (repeats - 1) / 2).sum()
        by_chance = (sizes * (sizes - 1) / 2).sum() * np.square(self._frequencies).sum()
        is_too_few = agreeing <= max(min(by_chance - 3 * by_chance**0.5, 0.85 * by_chance), 0)
        return bool(is_too_few and np.count_nonzero(sizes == 1) < len(self.keys) / 2)

    @property
    def agree_like_copies(self) -> bool:
        """Whether twins nearly always share their label, and not only because it is common."""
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
        """Return whether new rows will be twins of these, which stand for `total` rows.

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
