"""Rewrite finished trees, so that a value which training lacked goes with the typical rows.

LightGBM would read such a NaN as 0, and send a missing or unseen category to the right. The new
routes are part of the model's text, so they serve LightGBM, our kernels, SHAP and ONNX alike.
"""

import itertools
import re
from collections.abc import Mapping

import numpy as np

from .._common.array_types import Array
from .._native.tree_text import read_fields
from .._tables.missing_values import MissingValues
from .model_text import MISSING_NAN, MISSING_NONE, TreeArrays, read_trees, without_tree_sizes


def with_missing_routes(text: str, missing: MissingValues, first_tree: int) -> str:
    """Return the text of a model with new routes in its trees from `first_tree` on."""
    earlier, mark, rest = without_tree_sizes(text).partition(f"\nTree={first_tree}\n")
    trees = read_trees(rest)
    if len(trees.feature) == 0:
        return text
    ends, fill_value = (trees.leaf_counts - 1).cumsum(), missing.fill_values[trees.feature]
    is_left_larger = _is_left_larger(rest, trees)
    has_no_missing_rule = (trees.missing == MISSING_NONE) & ~trees.by_category
    goes_left = np.where(np.isnan(fill_value), is_left_larger, fill_value <= trees.threshold)
    decision_type = np.where(
        has_no_missing_rule,
        MISSING_NAN << 2 | goes_left << 1,
        trees.missing << 2 | trees.missing_left << 1 | trees.by_category,
    )
    rest = _with_field(rest, "decision_type", decision_type, ends)
    is_swapped = trees.by_category & is_left_larger & np.isin(trees.feature, [*missing.codes])
    if is_swapped.any():
        rest = _with_field(rest, "left_child", np.where(is_swapped, trees.right, trees.left), ends)
        rest = _with_field(rest, "right_child", np.where(is_swapped, trees.left, trees.right), ends)
        rest = _with_complements(rest, trees, is_swapped, missing.codes)
    return earlier + mark + rest


def _is_left_larger(text: str, trees: TreeArrays) -> Array:
    """Return, for each split, whether most of its training rows went left."""
    in_splits, in_leaves = read_fields([text], ["internal_count=", "leaf_count="])
    splits = trees.leaf_counts - 1
    first_split = (splits.cumsum() - splits).repeat(splits)
    first_leaf = len(in_splits) + (trees.leaf_counts.cumsum() - trees.leaf_counts).repeat(splits)
    child = np.where(trees.left < 0, first_leaf + ~trees.left, first_split + trees.left)
    return np.asarray(2 * np.r_[in_splits, in_leaves][child] > in_splits)


def _with_complements(
    text: str, trees: TreeArrays, is_swapped: Array, codes: Mapping[int, Array]
) -> str:
    """Make each turned split list the known categories that it did not list before."""
    boundaries, words = read_fields([text], ["cat_boundaries=", "cat_threshold="])
    sizes = np.diff(boundaries.astype(int))
    bitsets = np.split(words.astype("<u4"), sizes[sizes > 0].cumsum()[:-1])
    known = {feature: sum(1 << code for code in one.tolist()) for feature, one in codes.items()}
    splits = np.flatnonzero(trees.by_category)
    for i in np.flatnonzero(is_swapped[splits]).tolist():
        bits = known[trees.feature[splits[i]]] & ~int.from_bytes(bitsets[i].tobytes(), "little")
        word_count = max(bits.bit_length() - 1, 0) // 32 + 1
        bitsets[i] = np.frombuffer(bits.to_bytes(4 * word_count, "little"), "<u4")
    # Only the trees with category splits have these lines. Each one's boundaries start at 0.
    is_first = boundaries == 0
    steps = np.zeros(len(boundaries), int)
    steps[~is_first] = [len(bitset) for bitset in bitsets]
    reached, tree_ends = steps.cumsum(), np.r_[np.flatnonzero(is_first)[1:], len(steps)]
    within_tree = reached - np.maximum.accumulate(reached * is_first)
    text = _with_field(text, "cat_boundaries", within_tree, tree_ends)
    return _with_field(text, "cat_threshold", np.concatenate(bitsets), reached[tree_ends - 1])


def _with_field(text: str, name: str, values: Array, ends: Array) -> str:
    """Replace each line of a field by the next run of `values`, which `ends` divide."""
    written, runs = list(map(str, values.tolist())), itertools.pairwise([0, *ends.tolist()])
    lines = [f"\n{name}={' '.join(written[start:end])}" for start, end in runs]
    between = re.split(rf"\n{name}=.*", text)
    return "".join(itertools.chain(*zip(between, [*lines, ""], strict=True)))
