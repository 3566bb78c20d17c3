"""A user's Dataset: check its labels, weights and offsets before LightGBM turns NaN into 0."""

import weakref
from collections.abc import Iterable
from typing import Any, Literal

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats, Ranks
from .._inputs.arrays import as_offset, as_vector, as_weight
from .._inputs.doubtful_input import check_aligned
from .._inputs.labels import distinct_labels, stated_levels, training_levels
from .._inputs.levels import Levels
from .._training.boosting import Outcome
from . import private_api
from .dataset_features import as_matrices, holds_table

_FLOAT32_MAX = float(np.finfo(np.float32).max)
# Labels as they were given, and what stands for them in the Dataset.
_REPLACED: weakref.WeakKeyDictionary[lgb.Dataset, tuple[object, Array]] = (
    weakref.WeakKeyDictionary()
)


def stored_levels(levels: Levels) -> Levels:
    """What stands for the levels among float32 labels: themselves if they fit, else the ranks."""
    if levels.numeric and np.abs(levels.values.astype(np.float64)).max() < _FLOAT32_MAX:
        distinct = len(np.unique(levels.values.astype(np.float32))) == len(levels)
        if distinct:
            return levels
    return Levels(range(len(levels)))


def read(
    dataset: lgb.Dataset, name: str, levels: Iterable[object] | None
) -> tuple[Levels, Outcome]:
    """The levels and columns of a Dataset, whose labels become ones that LightGBM can hold."""
    found, rank = _read_labels(dataset, name, levels)
    return found, _outcome(dataset, name, rank)


def read_fold(dataset: lgb.Dataset, levels: Levels) -> Outcome:
    """The columns of some rows of a Dataset that has been `read`."""
    label = np.asarray(dataset.construct().get_label())
    return _outcome(dataset, "a fold", stored_levels(levels).ranks(label))


def _outcome(dataset: lgb.Dataset, name: str, rank: Ranks) -> Outcome:
    return Outcome(rank, _weight(dataset, name, len(rank)), _offset(dataset, name, len(rank)))


def _field(dataset: lgb.Dataset, name: Literal["label", "weight", "init_score"]) -> Any:
    return (
        getattr(dataset, f"get_{name}")()
        if private_api.is_built(dataset)
        else getattr(dataset, name)
    )


def _labels(dataset: lgb.Dataset, name: str) -> Any:
    """The user's labels: as given, if they were not changed since `_read_labels` replaced them."""
    if not isinstance(dataset, lgb.Dataset):
        raise TypeError(f"{name} is a {type(dataset).__name__}: wrap the data in lightgbm.Dataset.")
    if dataset.label is None and not holds_table(dataset):  # a subset or a file brings its own
        whole = dataset.reference
        if whole is not None and whole.label is not None and not private_api.is_built(whole):
            distinct_labels(np.asarray(whole.label), f"The label behind {name}")
        with as_matrices(dataset):
            dataset.construct()
    label = _field(dataset, "label")
    if label is None:
        raise ValueError(f"{name} has no labels: give the Dataset label=.")
    given, stored = _REPLACED.get(dataset, (None, None))
    return given if stored is not None and np.array_equal(stored, label) else label


def _read_labels(
    dataset: lgb.Dataset, name: str, levels: Iterable[object] | None
) -> tuple[Levels, Ranks]:
    given, what = _labels(dataset, name), f"The label of {name}"
    values, stated = as_vector(given, what), stated_levels(given, levels)
    check_aligned(dataset.data, given, what)
    numeric = values.dtype.kind in "biuf"
    found = training_levels(stated, lambda: distinct_labels(values, what), what)
    spelled = numeric and all(isinstance(level, str) for level in found.values)
    rank = found.ranks_in_booster(values, what) if spelled else found.ranks(values, what)
    if not (numeric and values is given and stored_levels(found) is found):
        stored = stored_levels(found).values.astype(np.float32)[rank]
        dataset.set_label(stored)
        _REPLACED[dataset] = given, stored
    return found, rank


def _weight(dataset: lgb.Dataset, name: str, rows: int) -> Array | None:
    weight = as_weight(_field(dataset, "weight"), f"The weight of {name}", rows)
    if weight is None:
        return None
    if not 1e-30 < weight.max() < 1e30:
        raise ValueError(
            f"The weight of {name} peaks at {weight.max()}, and LightGBM sums float32: "
            "rescale the weights to a mean near 1."
        )
    if not private_api.is_built(dataset):
        dataset.weight = weight
    return weight.astype(np.float32, copy=False)


def _offset(dataset: lgb.Dataset, name: str, rows: int) -> Floats | None:
    """The user's init_score; None if there is none, or only what an earlier init_model left."""
    given = _field(dataset, "init_score")
    if given is None or private_api.is_continued(dataset):
        return None
    offset = as_offset(given, f"The init_score of {name}", rows)
    if not private_api.is_built(dataset):
        dataset.init_score = offset
    return offset
