"""Rewrite LightGBM's splits as tests on columns of bytes, for src/trees/binning.pxd.

Each feature has one sorted list of cuts for all trees, and one search turns a value into a code: 0
for NaN, and otherwise 1 + the number of cuts below the value. The codes are expanded into columns
of bytes. Numeric splits share a column for each 255 cuts and each way to treat missing values.
Category splits take one bit each, so 8 share a column. Either kind of split sends a row right if
``byte & mask`` is above the split's threshold.

All features are laid out at once. Here a feature is its position among those that the trees use.
"""

from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .._lightgbm.model_text import MISSING_NONE, MISSING_ZERO, ZERO_CUTS, TreeArrays
from .._native.tree_kernels import Predictor
from .._native.tree_text import number_distinct

_CUTS_PER_COLUMN = 255
_BLOCK_COLUMNS = 8  # as in src/trees/binning.pxd


class _Cuts(NamedTuple):
    """All features' cuts, one feature after the other."""

    values: Floats
    counts: Array  # for each feature
    zero_codes: Array  # each feature's code for 0.0
    of_splits: Array  # the position of each split's threshold among its feature's cuts


class _Categories(NamedTuple):
    """The distinct categories that any split sends left, sorted by feature and then by code."""

    feature: Array
    code: Array
    of_members: Array  # the position here of each row of `TreeArrays.members`


def compiled(trees: TreeArrays, feature_count: int) -> Predictor:
    """Check the trees, lay out their columns, and hand them to the extension."""
    _check(trees)
    used, feature = number_distinct(trees.feature.astype(np.int64))
    categories = _distinct_categories(trees.members, feature)
    cuts = _find_cuts(trees, feature, categories)
    tests = np.zeros((len(feature), 3), np.int32)  # each split's column, mask and threshold
    numeric, by_category = np.flatnonzero(~trees.by_category), np.flatnonzero(trees.by_category)
    clamps, clamp_counts, tests[numeric] = _numeric_columns(trees, numeric, feature[numeric], cuts)
    block_counts, tests[by_category] = _category_columns(feature[by_category], len(used))
    tables = _category_tables(trees.members, tests, block_counts, categories, cuts)
    # So far each kind of column counts from 0 in each feature. The numeric ones come first.
    widths = clamp_counts + _BLOCK_COLUMNS * block_counts
    tests[:, 0] += _starts(widths)[feature] + trees.by_category * clamp_counts[feature]
    return Predictor(
        feature_count,
        np.column_stack([used, cuts.counts, clamp_counts, block_counts]),
        cuts.values,
        clamps,
        tables,
        np.column_stack([tests, trees.left, trees.right]),
        trees.leaf_counts,
        trees.values,
    )


def _check(trees: TreeArrays) -> None:
    per_split_arrays, owners = trees[:7], trees.members[:, 0]
    if len({len(array) for array in per_split_arrays}) > 1 or np.isnan(trees.threshold).any():
        raise ValueError("The trees are damaged: a split is incomplete. Fit the model again.")
    is_in_range = len(owners) == 0 or 0 <= owners.min() <= owners.max() < len(trees.feature)
    if not (is_in_range and trees.by_category[owners].all()):
        raise ValueError("The trees are damaged: a category has no split. Fit the model again.")


def _starts(sizes: Array) -> Array:
    """Return where each of some runs starts, if they lie end to end."""
    return np.asarray(sizes.cumsum() - sizes)


def _distinct_categories(members: Array, feature: Array) -> _Categories:
    keys, of_members = number_distinct((feature << 32)[members[:, 0]] + members[:, 1])
    return _Categories(keys >> 32, keys & 0xFFFFFFFF, of_members)


def _find_cuts(trees: TreeArrays, feature: Array, categories: _Categories) -> _Cuts:
    """Collect the thresholds, both ends of each category, and those of zero where it is missing."""
    thresholds = np.where(trees.by_category, -1, trees.exact_thresholds())
    # LightGBM truncates, so category c is [c, c + 1), and 0 is (-1, 1).
    lower = np.where(categories.code == 0, -1, np.nextafter(categories.code, -1.0))
    upper = np.nextafter(categories.code + 1, -1.0)
    # The search needs at least two cuts, so a feature with one threshold gets those of zero too.
    zero_splits = np.bincount(feature, trees.missing == MISSING_ZERO)
    lowest, highest = np.full(len(zero_splits), np.inf), np.full(len(zero_splits), -np.inf)
    np.minimum.at(lowest, feature, thresholds)
    np.maximum.at(highest, feature, thresholds)
    with_zero = np.flatnonzero((zero_splits > 0) | (lowest == highest))
    values = np.concatenate([thresholds, lower, upper, np.tile(ZERO_CUTS, len(with_zero))])
    owner = np.concatenate([feature, *[categories.feature] * 2, with_zero.repeat(2)])
    # One integer for each pair of a feature and a value sorts them by both.
    distinct, value_rank = np.unique(values, return_inverse=True)
    keys, place = np.unique((owner << 32) + value_rank, return_inverse=True)
    cuts, counts = distinct[keys & 0xFFFFFFFF], np.bincount(keys >> 32)
    zero_codes = 1 + np.bincount(keys >> 32, cuts < 0).astype(np.int64)
    return _Cuts(cuts, counts, zero_codes, place[: len(feature)] - _starts(counts)[feature])


def _numeric_columns(
    trees: TreeArrays, splits: Array, feature: Array, cuts: _Cuts
) -> tuple[Array, Array, Array]:
    """Return the clamps of some numeric splits, each feature's number of them, and the tests.

    A column holds ``code - offset``, clamped to a byte, or a fixed byte for a missing value.
    """
    missing, zero_code = trees.missing[splits], cuts.zero_codes[feature]
    chunk, threshold = np.divmod(cuts.of_splits[splits], _CUTS_PER_COLUMN)
    offset = 1 + chunk * _CUTS_PER_COLUMN
    # NaN gets the byte of 0.0 if the split has no missing type. Otherwise a missing value gets the
    # highest byte that all splits which send it left do send left, or else 255, which goes right.
    # So splits that send it where some number goes share one column.
    goes_left = trees.missing_left[splits] & (missing != MISSING_NONE)
    chunks, chunk_of_split = number_distinct((feature << 32) + chunk)
    left_byte = np.full(len(chunks), 255)
    np.minimum.at(left_byte, chunk_of_split[goes_left], threshold[goes_left])
    left_byte = left_byte[chunk_of_split]
    own_byte = np.where(goes_left | (threshold < left_byte), left_byte, 255)
    missing_byte = np.where(missing == MISSING_NONE, (zero_code - offset).clip(0, 255), own_byte)
    missing_code = zero_code * (missing == MISSING_ZERO)
    # Splits with equal clamps share a column.
    keys, clamp = number_distinct(
        (feature << 32) + (chunk * 256 + missing_byte) * 2 + (missing_code > 0)
    )
    clamps = np.empty((len(keys), 3), np.int32)
    clamps[clamp] = np.column_stack([offset, missing_code, missing_byte])
    counts = np.bincount(keys >> 32, minlength=len(cuts.counts))
    column = clamp - _starts(counts)[feature]
    return clamps, counts, np.column_stack([column, np.full_like(column, 255), threshold])


def _category_columns(feature: Array, feature_count: int) -> tuple[Array, Array]:
    """Give each category split a bit. Return each feature's number of blocks, and the tests."""
    counts, order = np.bincount(feature, minlength=feature_count), feature.argsort(kind="stable")
    number = np.empty_like(feature)
    number[order] = np.arange(len(feature)) - _starts(counts).repeat(counts)
    column, bit = np.divmod(number, 8)
    block_counts = -(-counts // (8 * _BLOCK_COLUMNS))  # rounded up
    return block_counts, np.column_stack([column, 1 << bit, np.zeros_like(bit)])


def _category_tables(
    members: Array,
    tests: Array,
    block_counts: Array,
    categories: _Categories,
    cuts: _Cuts,
) -> Array:
    """Return all blocks. Each has `_BLOCK_COLUMNS` bytes for each code, with 1 for going right."""
    # A feature starts with a row of bytes for each of its categories, and a last row for all other
    # values. Every bit is set, and each member clears the bit of its split.
    category_counts = np.bincount(categories.feature, minlength=len(block_counts))
    widths, first_category = _BLOCK_COLUMNS * block_counts, _starts(category_counts)
    sizes = (category_counts + 1) * widths
    first_byte, owner = _starts(sizes), categories.feature
    row_starts = first_byte[owner] + (np.arange(len(owner)) - first_category[owner]) * widths[owner]
    by_category = np.full(sizes.sum(), 255, np.uint8)
    splits, (columns, masks, _) = members[:, 0].astype(np.intp), tests.T
    places = row_starts[categories.of_members] + columns[splits]
    np.subtract.at(by_category, places, masks.astype(np.uint8)[splits])

    # Each code then takes the row of the category of its highest value.
    tables, first_cut = [np.zeros(0, np.uint8)], _starts(cuts.counts)
    for i in np.flatnonzero(block_counts).tolist():
        codes = categories.code[first_category[i] :][: category_counts[i]]
        highest = np.trunc(np.r_[np.nan, cuts.values[first_cut[i] :][: cuts.counts[i]], np.inf])
        nearest = codes.searchsorted(highest)
        row = np.where(np.r_[codes, np.nan][nearest] == highest, nearest, len(codes))
        rows = by_category[first_byte[i] :][: sizes[i]].view(np.uint64).reshape(len(codes) + 1, -1)
        tables.append(rows.T[:, row].ravel().view(np.uint8))
    return np.concatenate(tables)
