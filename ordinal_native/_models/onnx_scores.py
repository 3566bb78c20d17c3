"""Scores in ONNX: LightGBM's trees as one TreeEnsemble, and the linear start."""

import numpy as np

from .._common.array_types import Array, Floats
from .._lightgbm import model_text
from .._lightgbm.tree_arrays import NOTHING, TINY, ZERO, TreeArrays
from .._onnx.graph import Value
from .linear_score import LinearScore
from .models import Score

_AT_MOST, _MEMBER = 0, 6  # TreeEnsemble's modes
_CODE_LIMIT = 2.0**31  # LightGBM's codes are int32


def latent(model: Score, x: Value) -> Value:
    """Shape (n, 1)."""
    if model_text.has_linear_leaves(model.trees.text):
        raise ValueError("ONNX has no trees with linear leaves: fit without linear_tree=True.")
    total = _tree_sum(x, model_text.read_trees(model.trees.text))
    return total if model.linear is None else total + _linear(x, model.linear)


def _tree_sum(x: Value, trees: TreeArrays) -> Value:
    """Shape (n, 1)."""
    trees = _with_roots(trees)
    sizes = trees.leaf_counts - 1
    # ONNX Runtime 1.23 sums wrongly if a leaf and a split beside it have the same number. Unused
    # leaves at the start put each tree's leaves above its splits.
    leaves = np.r_[np.zeros(sizes.max()), trees.values]
    roots = sizes.cumsum() - sizes
    first_leaves = sizes.max() + trees.leaf_counts.cumsum() - trees.leaf_counts

    def places(child: Array) -> Array:
        leaf, split = first_leaves.repeat(sizes) + ~child, roots.repeat(sizes) + child
        return np.asarray(np.where(child < 0, leaf, split))

    table, column = _split_columns(x, trees)
    thresholds = trees.exact_thresholds()
    nan_left = np.where(trees.missing == NOTHING, thresholds >= 0, trees.missing_left)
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
    """ONNX wants a split in every tree, so a lone leaf becomes two equal ones.

    The standard allows both branches to share a leaf, but ONNX Runtime 1.26 then sums wrongly.
    """
    lone = trees.leaf_counts == 1
    at = (trees.leaf_counts - 1).cumsum()[lone]
    split, code = trees.members.T
    return trees._replace(
        feature=np.insert(trees.feature, at, 0),
        threshold=np.insert(trees.threshold, at, 0),
        missing=np.insert(trees.missing, at, NOTHING),
        missing_left=np.insert(trees.missing_left, at, False),
        by_category=np.insert(trees.by_category, at, False),
        left=np.insert(trees.left, at, ~0),
        right=np.insert(trees.right, at, ~1),
        leaf_counts=trees.leaf_counts + lone,
        values=trees.values.repeat(1 + lone.repeat(trees.leaf_counts)),
        members=np.column_stack([split + at.searchsorted(split, "right"), code]),
    )


def _sets(trees: TreeArrays) -> Floats:
    """The codes that each category split sends left, with NaN after each set."""
    split, code = trees.members.T
    ends = split.searchsorted(np.flatnonzero(trees.by_category), "right")
    return np.insert(code.astype(np.float64), ends, np.nan)


def _split_columns(x: Value, trees: TreeArrays) -> tuple[Value, Array]:
    """The features as the splits read them, and each split's column there."""
    zero = (trees.missing == ZERO) & ~trees.by_category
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
    """LightGBM truncates towards 0. What is no code becomes -1, which is in no set."""
    valid = x.op("Greater", -1.0).op("And", x.op("Less", _CODE_LIMIT))
    return valid.where(x.op("Abs").op("Floor"), -1.0)


def _linear(x: Value, linear: LinearScore) -> Value:
    """`LinearScore.score`."""
    terms = x.op("Max", linear.low).op("Min", linear.high) * linear.slope
    terms = x.op("IsNaN").where(linear.if_missing, terms) - linear.mean
    total = terms.op("ReduceSum", np.ones(1, np.int64))
    for column, (codes, effects) in linear.effects.items():
        values = x.columns([column])
        known = values.op("GreaterOrEqual", 0.0).op("And", values.op("Less", np.inf))
        total += known.where(values, -1.0).op(
            "LabelEncoder",
            keys_tensor=codes.astype(np.float64),
            values_tensor=effects,
            default_tensor=np.zeros(1),
        )
    return total
