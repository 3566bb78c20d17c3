"""Encode the features of a user's Dataset as the estimators do, so LightGBM sees only numbers."""

import contextlib
import dataclasses
import os
import weakref
from collections.abc import Iterator, Mapping

import lightgbm as lgb

from .._inputs.column_arguments import positions
from .._inputs.features import Features, TrainingColumns, category_key, check_category_codes
from .._inputs.frames import Frame
from .._inputs.tables import as_table, to_matrix
from . import private_api
from .parameters import with_main_names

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
    if private_api.is_built(dataset) and dataset in _DESCRIBED:
        return _DESCRIBED[dataset]
    if dataset.reference is not None:
        return describe(dataset.reference, params, earlier)
    categories = [list(map(category_key, values)) for values in dataset.pandas_categorical or []]
    if holds_table(dataset):
        table = as_table(dataset.data)
        described = TrainingColumns.of(table)
        described.check_text(table.shape[0], table)
        features, unordered, _ = described
        categories = categories or ([] if earlier is None else earlier.categories)
        if len(categories) == len(features.categories):
            features = dataclasses.replace(features, categories=categories)
    elif private_api.is_built(dataset):
        category_columns: list[int] | None = None if categories else []  # None means unknown
        features = Features(dataset.num_feature(), None, categories, category_columns)
        unordered = []
    else:
        return None

    given = dataset.get_feature_name() if private_api.is_built(dataset) else dataset.feature_name
    named = features
    if not isinstance(given, str) and list(given) != [f"Column_{i}" for i in range(len(given))]:
        named = dataclasses.replace(features, names=list(given))
    categorical: object = dataset.categorical_feature
    if isinstance(categorical, str) and not unordered:
        all_params = with_main_names(dataset.params or {}) | dict(params)
        categorical = all_params.get("categorical_feature")
    if categorical is not None and not (isinstance(categorical, str) and categorical == "auto"):
        unordered = positions(categorical, named, "categorical_feature", lenient=True)
    if features.names is None and named.names is not None:
        names = [name.replace(" ", "_") for name in named.names]
        features = dataclasses.replace(named, names=names)
    _DESCRIBED[dataset] = TrainingColumns(features, unordered, [])
    return _DESCRIBED[dataset]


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
    table = as_table(original_data)
    if isinstance(table, Frame):
        dataset.data = to_matrix(features.encode(table))
        dataset.pandas_categorical = features.categories or None
    else:  # any categories are codes already
        features.check_columns(table)
        dataset.data = to_matrix(table)
    if isinstance(dataset.feature_name, str):
        dataset.feature_name = features.stored_names or "auto"
    if dataset.reference is None:
        dataset.categorical_feature = described.unordered
        check_category_codes(features, described.unordered, dataset.data)
    try:
        yield
    finally:
        dataset.categorical_feature = original_categorical
        freed = dataset.free_raw_data and private_api.is_built(dataset)
        dataset.data = None if freed else original_data  # type: ignore[assignment]
