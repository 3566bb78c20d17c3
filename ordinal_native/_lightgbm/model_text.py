"""Reading and editing the text in which LightGBM saves a model."""

import json
import re
from collections.abc import Sequence

import numpy as np

from .._common.array_types import Array
from .tree_arrays import TreeArrays

_CATEGORIES_PREFIX = "\npandas_categorical:"  # a stock Booster looks only at the last line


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


def with_base(text: str, base: float) -> str:
    """Add a base score to the first tree's values, where LightGBM's own objectives put theirs."""

    def add_base(line: re.Match[str]) -> str:
        key, values = line.groups()
        return key + " ".join(repr(float(value) + base) for value in values.split())

    text = re.sub(r"\ntree_sizes=.*", "", text)  # these lengths in bytes would no longer be right
    through_first_tree, separator, rest = text.partition("\nshrinkage=")
    value_lines = r"(\n(?:leaf_value|leaf_const|internal_value)=)(.*)"
    return re.sub(value_lines, add_base, through_first_tree) + separator + rest


def has_linear_leaves(text: str) -> bool:
    """Return whether the model was trained with ``linear_tree``."""
    return "\nis_linear=1\n" in text


def read_covers(*texts: str) -> Array:
    """Return the number of training rows in each leaf of some models' trees."""
    return _field(texts, "leaf_count", np.float64)


def _field(texts: Sequence[str], name: str, dtype: type) -> Array:
    lines = [line for text in texts for line in re.findall(f"\n{name}=(.*)", text.partition("\nend of trees")[0])]
    return np.array(" ".join(lines).split(), dtype)


def read_trees(*texts: str) -> TreeArrays:
    """Parse the trees of some models without linear leaves into arrays."""
    def field(name: str, dtype: type) -> Array:
        return _field(texts, name, dtype)

    # Bit 0 marks a category split, bit 1 sends missing values left, and bits 2-3 are their type.
    decision_type = field("decision_type", np.int32)
    threshold = field("threshold", np.float64)
    by_category = (decision_type & 1) == 1
    bitset, category = _bitset_members(
        field("cat_boundaries", np.int64), field("cat_threshold", np.uint32)
    )
    return TreeArrays(
        feature=field("split_feature", np.int32),
        threshold=threshold,
        missing=(decision_type >> 2) & 3,
        missing_left=(decision_type & 2) == 2,
        by_category=by_category,
        left=field("left_child", np.int32),
        right=field("right_child", np.int32),
        leaf_counts=field("num_leaves", np.int32),
        values=field("leaf_value", np.float64),
        members=np.column_stack([np.flatnonzero(by_category)[bitset], category]),
    )


def _bitset_members(boundaries: Array, words: Array) -> tuple[Array, Array]:
    """Return, for each bit that is set in `words`, its bitset's index and its category code.

    Each category split has one bitset of 32-bit words, in the order of the splits. `boundaries`
    holds the bitsets' word offsets, which start again from 0 in each tree.
    """
    steps = np.diff(boundaries)
    ends = steps[steps > 0].cumsum()  # a step down is the start of another tree
    starts = np.r_[0, ends[:-1]]
    nonzero_words = np.flatnonzero(words)
    bits = (words[nonzero_words, None] >> np.arange(32, dtype=np.uint32)) & 1
    row, bit = np.nonzero(bits)
    word = nonzero_words[row]
    bitset = ends.searchsorted(word, "right")
    return bitset, 32 * (word - starts[bitset]) + bit


def ignores_missing(text: str) -> bool:
    """Return whether the model was trained with ``use_missing=False``, so reads NaN as 0."""
    return "\n[use_missing: 0]" in text


def split_features(text: str) -> Array:
    """Return the feature of each split."""
    return np.array(" ".join(re.findall("\nsplit_feature=(.*)", text)).split(), np.int32)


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
