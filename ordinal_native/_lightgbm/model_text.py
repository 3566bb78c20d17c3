"""Reading and editing the text in which LightGBM saves a model."""

import json
import re
from collections.abc import Sequence

import numpy as np

from .._common.array_types import Array
from .tree_arrays import TreeArrays

_CATEGORIES = "\npandas_categorical:"  # a stock Booster finds this only on the last line


def without_categories(text: str) -> str:
    """Model text less its last line, which repeats what `Features` holds."""
    return text.rpartition(_CATEGORIES)[0] if _CATEGORIES in text else text


def with_categories(text: str, categories: Sequence[object]) -> str:
    """The inverse of `without_categories`."""
    return f"{text}{_CATEGORIES}{json.dumps(categories or None)}\n"


def spare_line(text: str) -> int:
    """Where a line of ours can stand without disturbing a stock Booster."""
    return text.rfind(_CATEGORIES) + 1


def starts_like_model(text: str) -> bool:
    """Whether this is model text, or a piece of its beginning."""
    return "tree\n".startswith(text[:5])


def with_base(text: str, base: float) -> str:
    """The text with a constant in its first tree, where LightGBM's own objectives put theirs."""

    def raised(line: re.Match[str]) -> str:
        return line[1] + " ".join(repr(float(x) + base) for x in line[2].split())

    first, separator, rest = re.sub(r"\ntree_sizes=.*", "", text).partition("\nshrinkage=")
    values = r"(\n(?:leaf_value|leaf_const|internal_value)=)(.*)"
    return re.sub(values, raised, first) + separator + rest


def has_linear_leaves(text: str) -> bool:
    """Whether it was trained with ``linear_tree``."""
    return "\nis_linear=1\n" in text


def read_trees(text: str) -> TreeArrays:
    """The trees of a model without linear leaves."""
    body = text.partition("\nend of trees")[0]

    def field(name: str, dtype: type) -> Array:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", body)).split(), dtype)

    kind, threshold = field("decision_type", np.int32), field("threshold", np.float64)
    by_category = kind & 1 == 1
    # Each category split has a bit set, in the order of the splits. A tree's boundaries start at 0.
    steps = np.diff(field("cat_boundaries", np.int64))
    ends, words = steps[steps > 0].cumsum(), field("cat_threshold", np.uint32)
    used = np.flatnonzero(words)
    word, bit = np.nonzero(words[used, None] >> np.arange(32, dtype=np.uint32) & 1)
    owner = ends.searchsorted(used[word], "right")
    category = 32 * (used[word] - np.r_[0, ends][owner]) + bit
    return TreeArrays(
        feature=field("split_feature", np.int32),
        threshold=threshold,
        missing=kind >> 2 & 3,
        missing_left=kind & 2 == 2,
        by_category=by_category,
        left=field("left_child", np.int32),
        right=field("right_child", np.int32),
        leaf_counts=field("num_leaves", np.int32),
        values=field("leaf_value", np.float64),
        members=np.column_stack([np.flatnonzero(by_category)[owner], category]),
    )


def ignores_missing(text: str) -> bool:
    """Whether the user asked for NaN to be read as 0."""
    return "\n[use_missing: 0]" in text


def feature_names(text: str) -> list[str]:
    """As LightGBM stores them."""
    return text.partition("\nfeature_names=")[2].partition("\n")[0].split(" ")


def has_splits(text: str) -> bool:
    """Whether any tree has more than one leaf."""
    return re.search(r"\nsplit_feature=\d", text) is not None
