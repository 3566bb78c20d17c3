"""Check the labels, weights and offsets of a user's Dataset before LightGBM turns NaN into 0.

Those that LightGBM would misread are overwritten on the Dataset, in a form that it reads right.
"""

import weakref
from collections.abc import Iterable
from typing import Any, Literal

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats, Ranks
from .._inputs.arrays import as_offset, as_vector, as_weight
from .._inputs.given_rows import GivenRows
from .._inputs.labels import distinct_labels, stated_levels, training_levels
from .._inputs.levels import Levels
from .._inputs.target import Target
from . import private_api
from .dataset_features import as_matrices, holds_table
from .threads import lightgbm_threads

_FLOAT32_MAX = float(np.finfo(np.float32).max)
# For each Dataset whose labels we replaced: the user's labels, and the replacement.
_REPLACED: weakref.WeakKeyDictionary[lgb.Dataset, tuple[object, Array]] = (
    weakref.WeakKeyDictionary()
)


def stored_levels(levels: Levels) -> Levels:
    """Return the labels to store: the levels if they stay distinct in float32, else 0..K-1."""
    if levels.numeric and np.abs(levels.values.astype(np.float64)).max() < _FLOAT32_MAX:
        distinct = len(np.unique(levels.values.astype(np.float32))) == len(levels)
        if distinct:
            return levels
    return Levels(range(len(levels)))


def read(dataset: lgb.Dataset, name: str, levels: Iterable[object] | None) -> tuple[Levels, Target]:
    """Return a Dataset's levels and target, and give it labels that LightGBM can hold."""
    found, rank = _read_labels(dataset, name, levels)
    return found, _target(dataset, name, found, rank)


def read_fold(dataset: lgb.Dataset, levels: Levels) -> Target:
    """Return the target of a subset of a Dataset that has been `read`."""
    label = np.asarray(dataset.construct().get_label())
    return _target(dataset, "a fold", levels, stored_levels(levels).ranks(label))


def _target(dataset: lgb.Dataset, name: str, levels: Levels, rank: Ranks) -> Target:
    weight, offset = _weight(dataset, name, len(rank)), _offset(dataset, name, len(rank))
    return Target.exact(len(levels), rank, weight, offset)


def _field(dataset: lgb.Dataset, name: Literal["label", "weight", "init_score"]) -> Any:
    """Return a field. Before the Dataset is built, LightGBM's getters may fail."""
    return (
        getattr(dataset, f"get_{name}")()
        if private_api.is_built(dataset)
        else getattr(dataset, name)
    )


def _labels(dataset: lgb.Dataset, name: str) -> Any:
    """Return the labels as the user gave them, also after `_read_labels` has replaced them."""
    if not isinstance(dataset, lgb.Dataset):
        raise TypeError(f"{name} is a {type(dataset).__name__}: wrap the data in lightgbm.Dataset.")
    if dataset.label is None and not holds_table(dataset):  # a subset or a file brings its own
        whole = dataset.reference
        if whole is not None and whole.label is not None and not private_api.is_built(whole):
            distinct_labels(np.asarray(whole.label), f"The label behind {name}")
        with as_matrices(dataset), lightgbm_threads(None) as num_threads:
            private_api.build(dataset, {"num_threads": num_threads}, None)
    label = _field(dataset, "label")
    if label is None:
        raise ValueError(f"{name} has no labels: give the Dataset label=.")
    given, stored = _REPLACED.get(dataset, (None, None))
    return given if stored is not None and np.array_equal(stored, label) else label


def _read_labels(
    dataset: lgb.Dataset, name: str, levels: Iterable[object] | None
) -> tuple[Levels, Ranks]:
    """Return the levels and ranks. Labels that LightGBM would misread are replaced."""
    given, what = _labels(dataset, name), f"The label of {name}"
    if holds_table(dataset) and not private_api.is_built(dataset):
        fields = vars(dataset)
        rows = GivenRows(dataset.data, given, fields["weight"], offset=fields["init_score"])
        _, given, fields["weight"], _, fields["init_score"], _ = rows.paired(f" of {name}")
    values, stated = as_vector(given, what), stated_levels(given, levels)
    is_numeric = values.dtype.kind in "biuf"
    found = training_levels(stated, lambda: distinct_labels(values, what), what, values)
    if is_numeric and all(isinstance(level, str) for level in found.values):
        rank = found.ranks_in_booster(values, what)
    else:
        rank = found.ranks(values, what)
    can_stay = is_numeric and values is dataset.label and stored_levels(found) is found
    if not can_stay or dataset in _REPLACED:
        stored = stored_levels(found).values.astype(np.float32)[rank]
        dataset.set_label(stored)
        _REPLACED[dataset] = given, stored
    return found, rank


def _weight(dataset: lgb.Dataset, name: str, rows: int) -> Array | None:
    """Check the weights, and return them in float32, as LightGBM holds them."""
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
    """Return the user's init_score; None if absent, or if LightGBM set it from an init_model."""
    given = _field(dataset, "init_score")
    if given is None or private_api.is_continued(dataset):
        return None
    offset = as_offset(given, f"The init_score of {name}", rows)
    if not private_api.is_built(dataset):
        dataset.init_score = offset
    return offset
