"""Read and edit the text in which LightGBM saves a model, and turn its trees into arrays."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .._native.tree_text import bitset_members, read_fields

# LightGBM's missing types: the value that a split treats as missing. Under the first two, a NaN is
# read as 0.
MISSING_NONE, MISSING_ZERO, MISSING_NAN = range(3)
# LightGBM reads anything this small as 0.
TINY = float(np.float32(1e-35))
# A value is read as 0 if it is above the first of these cuts and at most the second.
ZERO_CUTS = np.nextafter(-TINY, -1), TINY

_CATEGORIES_PREFIX = "\npandas_categorical:"  # a stock Booster looks only at the last line
_TREE_FIELDS = (
    *("num_leaves", "split_feature", "threshold", "decision_type", "left_child", "right_child"),
    *("leaf_value", "cat_boundaries", "cat_threshold"),
)


class TreeArrays(NamedTuple):
    """Trees laid end to end in flat arrays. The first seven have an entry for each split."""

    feature: Array
    threshold: Floats  # a value goes left if it is at most this
    missing: Array  # MISSING_NONE, MISSING_ZERO or MISSING_NAN
    missing_left: Array  # whether a missing value goes left
    by_category: Array  # whether the split sends its `members` left, and all other values right
    left: Array  # the child's index within its tree: i for split i, and ~i for leaf i
    right: Array
    leaf_counts: Array  # the number of leaves in each tree
    values: Floats  # the output of each leaf
    members: Array  # shape (m, 2): a split's index, and a category code that it sends left

    def exact_thresholds(self) -> Floats:
        """Return split thresholds with which a plain ``<=`` treats tiny values as LightGBM does."""
        given = self.threshold
        return np.where(np.abs(given) > TINY, given, np.where(given < 0, *ZERO_CUTS))


def without_categories(text: str) -> str:
    """Remove the final ``pandas_categorical`` line, which repeats what `Features` holds."""
    return text.rpartition(_CATEGORIES_PREFIX)[0] if _CATEGORIES_PREFIX in text else text


def with_categories(text: str, categories: Sequence[object]) -> str:
    """Append the ``pandas_categorical`` line that `without_categories` removes."""
    return f"{text}{_CATEGORIES_PREFIX}{json.dumps(categories or None)}\n"


def extra_line_index(text: str) -> int:
    """Return the index in the text at which an extra line does not disturb a stock Booster.

    That is the start of the ``pandas_categorical`` line, or 0 if the text has none.
    """
    return text.rfind(_CATEGORIES_PREFIX) + 1


def starts_like_model(text: str) -> bool:
    """Return whether the text begins as a LightGBM model does, even if it is cut short."""
    return "tree\n".startswith(text[:5])


def without_tree_sizes(text: str) -> str:
    """Remove the optional line of the trees' lengths in bytes, which an edit would falsify."""
    return re.sub(r"\ntree_sizes=.*", "", text, count=1)


def with_base(text: str, base: float) -> str:
    """Add a base score to the first tree's values, where LightGBM's own objectives put theirs."""

    def add_base(line: re.Match[str]) -> str:
        key, values = line.groups()
        return key + " ".join(repr(float(value) + base) for value in values.split())

    through_first_tree, separator, rest = without_tree_sizes(text).partition("\nshrinkage=")
    value_lines = r"(\n(?:leaf_value|leaf_const|internal_value)=)(.*)"
    return re.sub(value_lines, add_base, through_first_tree) + separator + rest


def has_linear_leaves(text: str) -> bool:
    """Return whether the model was trained with ``linear_tree``."""
    first = text.find("\nis_linear=")  # all trees are alike in this
    return text.startswith("\nis_linear=1", first)


def read_covers(*texts: str) -> Floats:
    """Return the number of training rows in each leaf of some models' trees."""
    return read_fields(texts, ["leaf_count="])[0]


def read_trees(*texts: str) -> TreeArrays:
    """Parse the trees of some models without linear leaves into arrays."""
    fields = dict(
        zip(_TREE_FIELDS, read_fields(texts, [f"{name}=" for name in _TREE_FIELDS]), strict=True)
    )
    # Bit 0 marks a category split, bit 1 sends missing values left, and bits 2-3 are their type.
    decision_type = fields["decision_type"].astype(np.int32)
    by_category = (decision_type & 1) == 1
    # Each category split has one bitset of 32-bit words. Their boundaries start at 0 in each tree.
    sizes = np.diff(fields["cat_boundaries"].astype(np.int64))
    words = fields["cat_threshold"].astype(np.uint32)
    return TreeArrays(
        feature=fields["split_feature"].astype(np.int32),
        threshold=fields["threshold"],
        missing=(decision_type >> 2) & 3,
        missing_left=(decision_type & 2) == 2,
        by_category=by_category,
        left=fields["left_child"].astype(np.int32),
        right=fields["right_child"].astype(np.int32),
        leaf_counts=fields["num_leaves"].astype(np.int32),
        values=fields["leaf_value"],
        members=bitset_members(np.flatnonzero(by_category), sizes[sizes > 0], words),
    )


def could_split(text: str) -> bool:
    """Return whether training had a feature that varies, and enough rows for two leaves."""
    ranges = text.partition("\nfeature_infos=")[2].partition("\n")[0].split()
    in_leaf = re.findall(r"\n\[min_data_in_leaf: (\d+)", text)
    varies = any(not re.fullmatch(r"none|\[(.*):\1\]", one) for one in ranges)
    return varies and read_covers(text).sum() >= 2 * int(in_leaf[0])


def split_features(text: str) -> Array:
    """Return the feature of each split."""
    return read_fields([text], ["split_feature="])[0].astype(np.int32)


def monotone_signs(text: str) -> list[int]:
    """Return the monotone constraints that the model was trained with, or [] if there were none."""
    header = text.partition("\nfeature_infos=")[0]
    return [int(sign) for sign in header.partition("\nmonotone_constraints=")[2].split()]


def feature_names(text: str) -> list[str]:
    """Return the feature names as the model text stores them."""
    return text.partition("\nfeature_names=")[2].partition("\n")[0].split(" ")


def has_splits(text: str) -> bool:
    """Return whether any tree has more than one leaf."""
    return re.search(r"\nsplit_feature=\d", text) is not None
