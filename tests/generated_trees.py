"""Trees of any shape, rows that lie on their thresholds, and what those trees should give."""

import math

import numpy as np

from ordinal_native._lightgbm.model_text import (
    MISSING_NAN,
    MISSING_NONE,
    MISSING_ZERO,
    TINY,
    TreeArrays,
)

FEATURES = 5  # 0 spreads the rows over all leaves, 1 and 2 are numbers, 3 and 4 are categories
SMALL = np.array([0, 5e-324, 1e-36, 1e-35, TINY, np.nextafter(TINY, 1), 1e-34])
EXTREMES = np.r_[SMALL, -SMALL, 1e300, -1e300, np.inf, -np.inf]
NUMBERS = np.r_[EXTREMES, np.arange(-20, 20) / 8]
CODES = np.r_[:12, 31, 32, 33, 255, 256, 257, 70_000, 2**31 - 1]
NO_CODES = np.r_[np.nan, -0.5, -1, -1.5, 0.5, 2.5, np.nextafter(3, 0), 2**31, 2**32, EXTREMES]
# The leaf that split i divides.
SHAPES = {
    "left vine": lambda i, rng: 0,
    "right vine": lambda i, rng: i,
    "balanced": lambda i, rng: i + 1 - 2 ** int(math.log2(i + 1)),
    "random": lambda i, rng: int(rng.integers(i + 1)),
}


def grow(
    rng,
    leaves,
    shape="random",
    features=(1, 2, 3, 4),
    missing=(MISSING_NONE, MISSING_ZERO, MISSING_NAN),
):
    """One tree, numbered as LightGBM does. On feature 0, the leaves divide (0, 1) equally."""
    count = leaves - 1
    children, parents, order = np.zeros((count, 2), np.int32), {}, [0]
    for i in range(count):
        leaf = SHAPES[shape](i, rng)
        if leaf in parents:
            children[parents[leaf]] = i
        children[i] = ~leaf, ~(i + 1)
        parents[leaf], parents[i + 1] = (i, 0), (i, 1)
        order.insert(order.index(leaf) + 1, i + 1)
    feature = rng.choice(features, count).astype(np.int32)
    members = [(i, c) for i in np.flatnonzero(feature > 2) for c in CODES[rng.random(20) < 0.5]]
    even = np.argsort(order)[1:] / leaves
    return TreeArrays(
        feature=feature,
        threshold=np.where(feature == 0, even, rng.choice(NUMBERS, count)),
        missing=rng.choice(missing, count).astype(np.int32),
        missing_left=rng.random(count) < 0.5,
        by_category=feature > 2,
        left=children[:, 0],
        right=children[:, 1],
        leaf_counts=np.array([leaves], np.int32),
        values=rng.normal(size=leaves) * 10.0 ** rng.integers(-4, 4, leaves),  # order matters
        members=np.array(members, np.int64).reshape(-1, 2),
    )


def joined(parts):
    first_splits = np.cumsum([0, *(len(part.feature) for part in parts)])
    renumbered = [
        part._replace(members=part.members + np.array([first_split, 0]))
        for part, first_split in zip(parts, first_splits, strict=False)
    ]
    return TreeArrays(*(np.concatenate(field) for field in zip(*renumbered, strict=True)))


def draw_rows(rng, count, trees):
    """Most values are on a threshold, or next to one."""

    def near(values):
        return np.r_[values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)]

    spread = near(np.r_[0.5, trees.threshold[trees.feature == 0]])
    pools = [np.r_[spread, 0, 2], *[near(NUMBERS)] * 2, *[np.r_[CODES, CODES, NO_CODES]] * 2]
    x = np.column_stack([rng.choice(pool, count) for pool in pools])
    x[rng.random(x.shape) < 0.04] = np.nan
    x[rng.random(x.shape) < 0.04] = 0
    return x


def sides(trees, x):
    """Whether each row goes left at each split, shape (splits, rows), by LightGBM's tree.h."""
    members = set(map(tuple, trees.members.tolist()))
    x = np.where(np.abs(x.astype(float)) <= TINY, 0, x.astype(float))
    goes_left = np.zeros((len(trees.feature), len(x)), bool)
    for i, (feature, threshold, missing, default, by_category) in enumerate(
        zip(*trees[:5], strict=True)
    ):
        values = x[:, feature]
        if by_category:
            goes_left[i] = [math.isfinite(v) and (i, int(v)) in members for v in values.tolist()]
            continue
        if missing != MISSING_NAN:
            values = np.where(np.isnan(values), 0, values)
        absent = np.isnan(values) | ((missing == MISSING_ZERO) & (values == 0))
        goes_left[i] = np.where(absent, default, values <= threshold)
    return goes_left


def leaf_values(trees, x):
    """Shape (trees, rows), by walking from each root."""
    goes_left, rows = sides(trees, x), np.arange(len(x))
    found, first = np.empty((len(trees.leaf_counts), len(x))), 0
    for t, leaves in enumerate(trees.leaf_counts.tolist()):
        node = np.full(len(x), 0 if leaves > 1 else ~0)
        while (node >= 0).any():
            split = first + node.clip(0)
            child = np.where(goes_left[split, rows], trees.left[split], trees.right[split])
            node = np.where(node >= 0, child, node)
        found[t] = trees.values[first + t + ~node]
        first += leaves - 1
    return found
