"""Read a user's Dataset as the estimators read X and y, before LightGBM turns NaN into 0.

What LightGBM would misread is replaced on the Dataset, in a form that it reads rightly.
"""

import contextlib
import dataclasses
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats, Ranks
from .._outcomes.given_rows import GivenRows
from .._outcomes.labels import distinct_labels, stated_levels, training_levels
from .._outcomes.levels import Levels
from .._outcomes.target import Target
from .._tables.column_arguments import positions
from .._tables.column_counts import ColumnOptions
from .._tables.features import Features, category_key
from .._tables.frames import Frame
from .._tables.missing_values import MissingValues
from .._tables.tables import as_table, is_real, to_matrix
from .._tables.training_columns import TrainingColumns
from .._tables.vectors import as_offset, as_vector, as_weight
from . import private_api
from .parameters import column_options, with_main_names
from .threads import lightgbm_threads

# The results of `describe`, kept because a Dataset may free its table once it is constructed.
_DESCRIBED: weakref.WeakKeyDictionary[lgb.Dataset, TrainingColumns] = weakref.WeakKeyDictionary()

_FLOAT32_MAX = float(np.finfo(np.float32).max)
# For each Dataset whose labels we replaced: the user's labels, and the replacement.
_REPLACED: weakref.WeakKeyDictionary[lgb.Dataset, tuple[object, Array]] = (
    weakref.WeakKeyDictionary()
)


def holds_table(dataset: lgb.Dataset) -> bool:
    """Return whether a Dataset has its own table in memory: not a file, sequence or subset."""
    no_table = isinstance(dataset.data, str | os.PathLike | list | lgb.Sequence | None)
    return not no_table and dataset.used_indices is None


def describe(
    dataset: lgb.Dataset, params: Mapping[str, object], earlier: Features | None = None
) -> TrainingColumns | None:
    """Describe a Dataset's columns, or return None if it must be constructed first.

    `earlier` holds the features of a model that is being continued, whose categories keep their
    codes.
    """
    is_built = private_api.is_built(dataset)
    if is_built and dataset in _DESCRIBED:
        return _DESCRIBED[dataset]
    if dataset.reference is not None:
        return describe(dataset.reference, params, earlier)
    if not (is_built or holds_table(dataset)):
        return None
    given = dataset.get_feature_name() if is_built else dataset.feature_name
    is_named = not isinstance(given, str) and [*given] != [f"Column_{i}" for i in range(len(given))]
    all_params = with_main_names(dataset.params or {}) | dict(params)
    if not isinstance(dataset.categorical_feature, str):
        all_params.pop("categorical_feature", None)
    options = column_options(all_params, dataset.categorical_feature, given if is_named else None)
    if is_built:
        columns = _as_built(dataset, options)
    else:
        weight: Array | None = None if dataset.weight is None else np.asarray(dataset.weight)
        columns, data = TrainingColumns.read(as_table(dataset.data), weight, options, earlier)
        rows = np.arange(data.shape[0]) if weight is None else np.flatnonzero(weight)
        columns = columns.with_values(data, rows, options)
    if columns.features.names is None:
        columns = columns._replace(features=columns.features.renamed(options.feature_name))
    _DESCRIBED[dataset] = columns
    return columns


def _as_built(dataset: lgb.Dataset, options: ColumnOptions) -> TrainingColumns:
    """Describe a Dataset that LightGBM has read by its own rules."""
    listed = dataset.pandas_categorical or []
    for values in (values for values in listed if len(values) > max(dataset.num_data() / 2, 20)):
        raise ValueError(
            f"train_set is constructed, with a column of {len(values)} categories such as "
            f"{values[0]!r}, which look like identifiers and would all be stored in the model: "
            "drop that column, or pass a Dataset that is not yet constructed."
        )
    categories = [list(map(category_key, values)) for values in listed]
    features = Features(dataset.num_feature(), None, categories, None if categories else [])
    features = dataclasses.replace(features, is_read_alike_by_lightgbm=categories == listed)
    unordered: set[int] = set()
    if holds_table(dataset) and isinstance(table := as_table(dataset.data), Frame):
        types = dict(enumerate(column.type for column in table.columns()))
        unordered = {i for i, one in types.items() if one == "unordered"}
        with_categories = [i for i, one in types.items() if one in ("unordered", "ordered")]
        features = dataclasses.replace(
            features, names=table.names, category_columns=with_categories
        )
    elif categories and dataset.categorical_feature == "auto":  # the frame has been freed
        found = sorted((dataset.params or {}).get("categorical_column", ()))
        if len(found) == len(categories):  # so none of them is ordered
            features = dataclasses.replace(features, category_columns=found)
    for given in options.categorical_features:
        unordered |= {
            *positions(given, features.renamed(options.feature_name), "categorical_feature")
        }
    missing = None if options.leaves_missing_to_lightgbm else MissingValues.unknown(features.count)
    return TrainingColumns(features, sorted(unordered), missing)


@contextlib.contextmanager
def as_matrices(dataset: lgb.Dataset, described: TrainingColumns | None = None) -> Iterator[None]:
    """Temporarily replace the tables of a Dataset and its references by numeric matrices."""
    described = described or describe(dataset, {})
    with contextlib.ExitStack() as stack:
        current: lgb.Dataset | None = dataset
        while current is not None and described is not None:
            if holds_table(current):
                stack.enter_context(_as_matrix(current, described))
            current = current.reference
        yield


@contextlib.contextmanager
def _as_matrix(dataset: lgb.Dataset, described: TrainingColumns) -> Iterator[None]:
    """Temporarily replace one Dataset's table by a numeric matrix."""
    original_data, original_categorical = dataset.data, dataset.categorical_feature
    features = described.features
    table = features.matched(as_table(original_data))
    if isinstance(table, Frame) or features.takes_arrays or not is_real(table):
        dataset.data = to_matrix(described.filled(features.encode(table)))
    else:  # its categories are codes already
        dataset.data = to_matrix(described.filled(table))
    dataset.pandas_categorical = features.categories or None
    if isinstance(dataset.feature_name, str):
        dataset.feature_name = features.stored_names or "auto"
    if dataset.reference is None:
        dataset.categorical_feature = described.unordered
    try:
        yield
    finally:
        dataset.categorical_feature = original_categorical
        freed = dataset.free_raw_data and private_api.is_built(dataset)
        dataset.data = None if freed else original_data  # type: ignore[assignment]


def stored_levels(levels: Levels) -> Levels:
    """Return the labels to store: the levels if they stay distinct in float32, else 0..K-1."""
    if levels.numeric and np.abs(levels.values.astype(np.float64)).max() < _FLOAT32_MAX:
        distinct = len(np.unique(levels.values.astype(np.float32))) == len(levels)
        if distinct:
            return levels
    return Levels(range(len(levels)))


def read_labels(
    dataset: lgb.Dataset, name: str, levels: Iterable[object] | None
) -> tuple[Levels, Target]:
    """Return a Dataset's levels and target, and give it labels that LightGBM can hold."""
    found, rank = _read_labels(dataset, name, levels)
    return found, _target(dataset, name, found, rank)


def read_fold(dataset: lgb.Dataset, levels: Levels) -> Target:
    """Return the target of a subset of a Dataset that `read_labels` has prepared."""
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
