"""Encode the features of a user's Dataset as the estimators do, so LightGBM sees only numbers."""

import contextlib
import dataclasses
import os
import weakref
from collections.abc import Iterator, Mapping

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array
from .._inputs.column_arguments import positions
from .._inputs.features import Features, category_key
from .._inputs.frames import Frame
from .._inputs.missing_values import MissingValues
from .._inputs.survey import ColumnOptions
from .._inputs.tables import as_table, is_real, to_matrix
from .._inputs.training_columns import TrainingColumns
from . import private_api
from .parameters import column_options, with_main_names

# The results of `describe`, kept because a Dataset may free its table once it is constructed.
_DESCRIBED: weakref.WeakKeyDictionary[lgb.Dataset, TrainingColumns] = weakref.WeakKeyDictionary()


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
