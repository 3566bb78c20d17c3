"""The native tree predictor: LightGBM's splits, rewritten as tests on columns of bytes.

Each feature has one sorted list of cuts for all trees, and one search turns a value into a code.
Columns of bytes follow from the codes: one for each 255 cuts and each way to treat missing values,
and one for each 8 sets of categories.
"""

import numpy as np

from .._common.array_types import Array, Floats
from .._lightgbm.tree_arrays import NOTHING, ZERO, ZERO_CUTS, TreeArrays
from .._native import runtime
from .._native.tree_kernels import Predictor

_CUTS_PER_COLUMN = 255
_BLOCK_COLUMNS = 8  # as in src/binning.pxd


class NativePredictor:
    """Sums ranges of trees, with LightGBM's bits."""

    def __init__(self, trees: TreeArrays, features: int) -> None:
        if len({len(array) for array in trees[:7]}) > 1 or np.isnan(trees.threshold).any():
            raise ValueError("The trees are damaged: a split is incomplete. Fit the model again.")
        layout = _Layout(trees)
        self._predictor = Predictor(
            features,
            np.reshape(layout.codings, (-1, 4)),
            np.concatenate([[], *layout.cuts]),
            np.concatenate([np.zeros((0, 3), int), *layout.clamps]),
            np.concatenate([np.zeros(0, np.uint8), *layout.tables]),
            np.column_stack([layout.tests, trees.left, trees.right]),
            trees.leaf_counts,
            trees.values,
        )

    def sums(
        self,
        data: Array | list[Array],
        spans: Array,
        threads: int | None,
        has_nan: Array | None = None,
    ) -> Floats:
        """Shape (spans, rows), for a matrix or its columns. `spans` has int32 ranges of trees.

        `has_nan` has a flag for each feature, which is set if the trees use it and it holds NaN.
        """
        out = np.empty((len(spans), len(data[0] if isinstance(data, list) else data)))
        level = runtime.kernels.SIMD_LEVELS.index(runtime.SIMD)
        self._predictor.predict(data, spans, out, level, runtime.thread_count(threads), has_nan)
        return out


class _Layout:
    """The tables of src/binning.pxd, and each split's column, mask and threshold."""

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
        members = _grouped(trees.feature[trees.members[:, 0]])
        for feature, splits in _grouped(trees.feature).items():
            self._add_feature(feature, splits, trees.members[members.get(feature, [])])

    def _add_feature(self, feature: int, splits: Array, members: Array) -> None:
        by_category = self._trees.by_category[splits]
        numeric, codes = splits[~by_category], np.unique(members[:, 1]).astype(np.float64)
        # LightGBM truncates, so category c is [c, c + 1), and 0 is (-1, 1).
        below = np.where(codes == 0, -1, np.nextafter(codes, -1))
        zero = ZERO_CUTS if (self._trees.missing[numeric] == ZERO).any() else ()
        edges = [self._thresholds[numeric], zero, below, np.nextafter(codes + 1, -1)]
        cuts = np.unique(np.concatenate(edges))
        cuts = cuts if len(cuts) else np.zeros(1)
        clamps = self._add_comparisons(numeric, cuts)
        blocks = self._add_sets(splits[by_category], members, cuts) if by_category.any() else 0
        self.codings.append((feature, len(cuts), clamps, blocks))
        self.cuts.append(cuts)

    def _add_comparisons(self, splits: Array, cuts: Floats) -> int:
        missing, left = self._trees.missing[splits], self._trees.missing_left[splits]
        chunk, threshold = np.divmod(cuts.searchsorted(self._thresholds[splits]), _CUTS_PER_COLUMN)
        offset, zero_code = 1 + chunk * _CUTS_PER_COLUMN, 1 + cuts.searchsorted(0.0)
        byte = np.where(missing == NOTHING, np.clip(zero_code - offset, 0, 255), 255 * ~left)
        key = (offset * 256 + byte) * 2 + (missing == ZERO)
        _, first, column = np.unique(key, return_index=True, return_inverse=True)
        self.tests[splits] = np.stack([self._column_count + column, 0 * column + 255, threshold], 1)
        self.clamps.append(np.stack([offset, zero_code * (missing == ZERO), byte], 1)[first])
        self._column_count += len(first)
        return len(first)

    def _add_sets(self, splits: Array, members: Array, cuts: Floats) -> int:
        """A split has one bit in a table by code, which is set for the codes that go right."""
        column, bit = np.divmod(np.arange(len(splits)), 8)
        self.tests[splits] = np.stack([self._column_count + column, 1 << bit, 0 * bit], 1)
        blocks = int(column[-1]) // _BLOCK_COLUMNS + 1
        named, which = np.unique(members[:, 1], return_inverse=True)
        tables = np.full((blocks, len(named) + 1, _BLOCK_COLUMNS), 255, np.uint8)
        owner = splits.searchsorted(members[:, 0])
        block, within = np.divmod(column[owner], _BLOCK_COLUMNS)
        np.bitwise_and.at(tables, (block, which, within), ~(1 << bit[owner]).astype(np.uint8))
        category = np.trunc(np.r_[np.nan, cuts, np.inf])  # of each code's highest value
        place = np.where(np.isin(category, named), named.searchsorted(category), len(named))
        self.tables.append(tables[:, place].ravel())
        self._column_count += blocks * _BLOCK_COLUMNS
        return blocks


def _grouped(keys: Array) -> dict[int, Array]:
    """The places of each value, in order."""
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))
