"""LightGBM's trees as one TreeEnsemble node of ONNX."""

import numpy as np

from .._common.array_types import Array, Floats
from .._lightgbm.model_text import MISSING_NONE, MISSING_ZERO, TINY, TreeArrays
from .graph import Value

_AT_MOST, _MEMBER = 0, 6  # TreeEnsemble's modes
_CODE_LIMIT = 2.0**31  # LightGBM's codes are int32


def tree_sum(x: Value, trees: TreeArrays) -> Value:
    """Return the sum of the trees' leaves for each row of x, shape (n, 1)."""
    trees = _with_roots(trees)
    split_counts = trees.leaf_counts - 1
    # ONNX Runtime 1.23 sums wrongly if a leaf and a split beside it have the same number. Unused
    # leaves at the start put each tree's leaves above its splits.
    leaves = np.r_[np.zeros(split_counts.max()), trees.values]
    roots = split_counts.cumsum() - split_counts
    first_leaves = split_counts.max() + trees.leaf_counts.cumsum() - trees.leaf_counts

    def places(child: Array) -> Array:
        """Renumber children, from within their own tree to among all splits or all leaves."""
        leaf, split = first_leaves.repeat(split_counts) + ~child, roots.repeat(split_counts) + child
        return np.asarray(np.where(child < 0, leaf, split))

    table, column = _split_columns(x, trees)
    thresholds = trees.exact_thresholds()
    nan_left = np.where(trees.missing == MISSING_NONE, thresholds >= 0, trees.missing_left)
    sets = {"membership_values": _sets(trees)} if trees.by_category.any() else {}
    return table.op(
        "TreeEnsemble",
        n_targets=1,
        tree_roots=roots.tolist(),
        nodes_featureids=column.tolist(),
        nodes_modes=np.where(trees.by_category, _MEMBER, _AT_MOST).astype(np.uint8),
        nodes_splits=thresholds,
        nodes_missing_value_tracks_true=(nan_left & ~trees.by_category).astype(int).tolist(),
        nodes_truenodeids=places(trees.left).tolist(),
        nodes_trueleafs=(trees.left < 0).astype(int).tolist(),
        nodes_falsenodeids=places(trees.right).tolist(),
        nodes_falseleafs=(trees.right < 0).astype(int).tolist(),
        leaf_targetids=[0] * len(leaves),
        leaf_weights=leaves,
        **sets,
    )


def _with_roots(trees: TreeArrays) -> TreeArrays:
    """Give every tree a split, as ONNX wants, by turning a lone leaf into two equal ones.

    The standard allows both branches to share a leaf, but ONNX Runtime 1.26 then sums wrongly.
    """
    lone = trees.leaf_counts == 1
    new_split = (trees.leaf_counts - 1).cumsum()[lone]
    split, code = trees.members.T
    return trees._replace(
        feature=np.insert(trees.feature, new_split, 0),
        threshold=np.insert(trees.threshold, new_split, 0),
        missing=np.insert(trees.missing, new_split, MISSING_NONE),
        missing_left=np.insert(trees.missing_left, new_split, False),
        by_category=np.insert(trees.by_category, new_split, False),
        left=np.insert(trees.left, new_split, ~0),
        right=np.insert(trees.right, new_split, ~1),
        leaf_counts=trees.leaf_counts + lone,
        values=trees.values.repeat(1 + lone.repeat(trees.leaf_counts)),
        members=np.column_stack([split + new_split.searchsorted(split, "right"), code]),
    )


def _sets(trees: TreeArrays) -> Floats:
    """List the codes that each category split sends left, with NaN after each set."""
    split, code = trees.members.T
    ends = split.searchsorted(np.flatnonzero(trees.by_category), "right")
    return np.insert(code.astype(np.float64), ends, np.nan)


def _split_columns(x: Value, trees: TreeArrays) -> tuple[Value, Array]:
    """Return a table of the features as the splits read them, and each split's column in it."""
    zero = (trees.missing == MISSING_ZERO) & ~trees.by_category
    readings = [
        (~zero & ~trees.by_category, _as_given),
        (zero, _zero_as_nan),
        (trees.by_category, _whole_codes),
    ]
    blocks, column, width = [], np.zeros(len(zero), int), 0
    for splits, read in readings:
        features, place = np.unique(trees.feature[splits], return_inverse=True)
        if len(features):
            blocks.append(read(x.columns(features)))
            column[splits] = width + place
            width += len(features)
    return Value.beside(*blocks), column


def _as_given(x: Value) -> Value:
    return x


def _zero_as_nan(x: Value) -> Value:
    return x.op("Abs").op("Greater", TINY).where(x, np.nan)


def _whole_codes(x: Value) -> Value:
    """Truncate towards 0, as LightGBM does. What is no code becomes -1, which is in no set."""
    valid = x.op("Greater", -1.0).op("And", x.op("Less", _CODE_LIMIT))
    return valid.where(x.op("Abs").op("Floor"), -1.0)
