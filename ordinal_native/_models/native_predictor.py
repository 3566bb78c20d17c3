"""The native tree predictor: LightGBM's splits, rewritten as tests on columns of bytes.

Each feature has one sorted list of cuts for all trees, and one search turns a value into a code: 0
for NaN, and otherwise 1 + the number of cuts below the value. The codes are expanded into columns
of bytes. Numeric splits share a column for each 255 cuts and each way to treat missing values.
Category splits take one bit each, so 8 share a column. Either kind of split sends a row right if
``byte & mask`` is above the split's threshold.
"""

import numpy as np

from .._common.array_types import Array, Floats
from .._lightgbm.tree_arrays import MISSING_NONE, MISSING_ZERO, ZERO_CUTS, TreeArrays
from .._native import runtime
from .._native.tree_kernels import Predictor

_CUTS_PER_COLUMN = 255
_BLOCK_COLUMNS = 8  # as in src/binning.pxd


def compiled(trees: TreeArrays, features: int) -> Predictor:
    """Check the trees, and hand them to the extension."""
    per_split_arrays = trees[:7]
    if len({len(array) for array in per_split_arrays}) > 1 or np.isnan(trees.threshold).any():
        raise ValueError("The trees are damaged: a split is incomplete. Fit the model again.")
    layout = _Layout(trees)
    # The empty arrays let the concatenations succeed if the layout has nothing to add.
    return Predictor(
        features,
        np.reshape(layout.codings, (-1, 4)),
        np.concatenate([[], *layout.cuts]),
        np.concatenate([np.zeros((0, 3), int), *layout.clamps]),
        np.concatenate([np.zeros(0, np.uint8), *layout.tables]),
        np.column_stack([layout.tests, trees.left, trees.right]),
        trees.leaf_counts,
        trees.values,
    )


class NativePredictor:
    """A predictor that sums ranges of trees, with results bit-identical to LightGBM's."""

    def __init__(self, trees: TreeArrays, features: int) -> None:
        self._predictor = compiled(trees, features)

    def sums(
        self,
        data: Array | list[Array],
        spans: Array,
        threads: int | None,
        has_nan: Array | None = None,
    ) -> Floats:
        """Return each row's sum over each range of trees, shape (len(spans), n).

        `data` is a matrix or a list of its columns, and `spans` holds int32 ranges of trees.
        `has_nan` is an output: a feature's flag is set if the trees use that feature and it holds
        NaN.
        """
        out = np.empty((len(spans), len(data[0] if isinstance(data, list) else data)))
        self._predictor.predict(
            data, spans, out, runtime.simd_index(), runtime.thread_count(threads), has_nan
        )
        return out


class _Layout:
    """The tables that src/binning.pxd reads, and each split's test on a column of bytes.

    `codings` and `clamps` hold the fields of its structs Coding and Clamp, and `tables` the lookup
    tables of the category splits. `tests` has a row (column, mask, threshold) for each split.
    """

    def __init__(self, trees: TreeArrays) -> None:
        self._trees, self._thresholds = trees, trees.exact_thresholds()
        self.codings: list[tuple[int, int, int, int]] = []
        self.cuts: list[Floats] = []
        self.clamps: list[Array] = []
        self.tables: list[Array] = []
        self.tests = np.zeros((len(trees.feature), 3), np.int32)
        self._column_count = 0
        if not np.isin(trees.members[:, 0], np.flatnonzero(trees.by_category)).all():
            raise ValueError("The trees are damaged: a category has no split. Fit the model again.")
        member_rows = _indices_by_value(trees.feature[trees.members[:, 0]])
        for feature, splits in _indices_by_value(trees.feature).items():
            self._add_feature(feature, splits, trees.members[member_rows.get(feature, [])])

    def _add_feature(self, feature: int, splits: Array, members: Array) -> None:
        """Lay out one feature, given its splits' indices and its rows of `TreeArrays.members`."""
        by_category = self._trees.by_category[splits]
        numeric_splits, category_splits = splits[~by_category], splits[by_category]
        categories = np.unique(members[:, 1]).astype(np.float64)
        # LightGBM truncates, so category c is [c, c + 1), and 0 is (-1, 1).
        lower_cuts = np.where(categories == 0, -1, np.nextafter(categories, -1))
        upper_cuts = np.nextafter(categories + 1, -1)
        zero_cuts = ZERO_CUTS if (self._trees.missing[numeric_splits] == MISSING_ZERO).any() else ()
        all_cuts = [self._thresholds[numeric_splits], zero_cuts, lower_cuts, upper_cuts]
        cuts = np.unique(np.concatenate(all_cuts))
        if len(cuts) == 0:  # the search needs at least one cut
            cuts = np.zeros(1)
        clamp_count = self._add_numeric_splits(numeric_splits, cuts)
        block_count = 0
        if len(category_splits):
            block_count = self._add_category_splits(category_splits, members, cuts)
        self.codings.append((feature, len(cuts), clamp_count, block_count))
        self.cuts.append(cuts)

    def _add_numeric_splits(self, splits: Array, cuts: Floats) -> int:
        """Add the columns and tests of a feature's numeric splits. Return the number of columns.

        A column holds ``code - offset``, clamped to a byte, or a fixed byte for a missing value.
        """
        missing, missing_left = self._trees.missing[splits], self._trees.missing_left[splits]
        cut_index = cuts.searchsorted(self._thresholds[splits])
        chunk, threshold = np.divmod(cut_index, _CUTS_PER_COLUMN)
        offset = 1 + chunk * _CUTS_PER_COLUMN
        zero_code = 1 + cuts.searchsorted(0.0)
        # NaN gets the byte of 0.0 if the split has no missing type. Otherwise a missing value gets
        # the byte that always goes left, or the one that always goes right.
        zero_byte = np.clip(zero_code - offset, 0, 255)
        missing_byte = np.where(missing == MISSING_NONE, zero_byte, np.where(missing_left, 0, 255))
        missing_code = np.where(missing == MISSING_ZERO, zero_code, 0)
        clamps = np.column_stack([offset, missing_code, missing_byte])
        # Splits with equal clamps share a column. One integer for each clamp is quicker to sort.
        clamp_key = (offset * 256 + missing_byte) * 2 + (missing == MISSING_ZERO)
        _, distinct, column = np.unique(clamp_key, return_index=True, return_inverse=True)
        mask = np.full_like(column, 255)
        self.tests[splits] = np.column_stack([self._column_count + column, mask, threshold])
        self.clamps.append(clamps[distinct])
        self._column_count += len(distinct)
        return len(distinct)

    def _add_category_splits(self, splits: Array, members: Array, cuts: Floats) -> int:
        """Add the tables and tests of a feature's category splits. Return the number of blocks.

        A block is a table with `_BLOCK_COLUMNS` bytes for each code. Each split owns one bit of
        those bytes, which is set for the codes that go right.
        """
        column, bit = np.divmod(np.arange(len(splits)), 8)
        mask, threshold = 1 << bit, np.zeros_like(bit)
        self.tests[splits] = np.column_stack([self._column_count + column, mask, threshold])
        block_count = int(column[-1]) // _BLOCK_COLUMNS + 1

        # The tables start with a row for each category that some split sends left, and a last row
        # for all other values. Every bit is set, and each member clears the bit of its split.
        categories, member_row = np.unique(members[:, 1], return_inverse=True)
        other_row = len(categories)
        tables = np.full((block_count, other_row + 1, _BLOCK_COLUMNS), 255, np.uint8)
        member_split = splits.searchsorted(members[:, 0])
        block, column_in_block = np.divmod(column[member_split], _BLOCK_COLUMNS)
        kept_bits = ~mask[member_split].astype(np.uint8)
        np.bitwise_and.at(tables, (block, member_row, column_in_block), kept_bits)

        # Each code then takes the row of the category of its highest value.
        code_category = np.trunc(np.r_[np.nan, cuts, np.inf])
        has_row = np.isin(code_category, categories)
        code_row = np.where(has_row, categories.searchsorted(code_category), other_row)
        self.tables.append(tables[:, code_row].ravel())
        self._column_count += block_count * _BLOCK_COLUMNS
        return block_count


def _indices_by_value(keys: Array) -> dict[int, Array]:
    """Map each distinct value of `keys` to the indices at which it occurs, both ascending."""
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))
