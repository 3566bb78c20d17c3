"""A user's Dataset: its features go the estimators' way, and LightGBM sees only numbers."""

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

_KNOWN: weakref.WeakKeyDictionary[lgb.Dataset, TrainingColumns] = weakref.WeakKeyDictionary()


def holds_table(dataset: lgb.Dataset) -> bool:
    """Whether it has rows of its own in memory. Files and sequences are left to LightGBM."""
    others = isinstance(dataset.data, str | os.PathLike | list | lgb.Sequence | None)
    return not others and dataset.used_indices is None


def describe(
    dataset: lgb.Dataset, params: Mapping[str, object], earlier: Features | None = None
) -> TrainingColumns | None:
    """None if only building it can tell. The categories of an `earlier` model keep their codes."""
    if private_api.is_built(dataset) and dataset in _KNOWN:
        return _KNOWN[dataset]
    if dataset.reference is not None:
        return describe(dataset.reference, params, earlier)
    listed = [list(map(category_key, values)) for values in dataset.pandas_categorical or []]
    if holds_table(dataset):
        table = as_table(dataset.data)
        described = TrainingColumns.of(table)
        described.check_text(table.shape[0])
        features, unordered, _ = described
        listed = listed or ([] if earlier is None else earlier.categories)
        if len(listed) == len(features.categories):
            features = dataclasses.replace(features, categories=listed)
    elif private_api.is_built(dataset):
        features, unordered = (
            Features(dataset.num_feature(), None, listed, None if listed else []),
            [],
        )
    else:
        return None

    given = dataset.get_feature_name() if private_api.is_built(dataset) else dataset.feature_name
    named = features
    if not isinstance(given, str) and list(given) != [f"Column_{i}" for i in range(len(given))]:
        named = dataclasses.replace(features, names=list(given))
    chosen: object = dataset.categorical_feature
    if isinstance(chosen, str) and not unordered:
        chosen = (with_main_names(dataset.params or {}) | dict(params)).get("categorical_feature")
    if chosen is not None and not (isinstance(chosen, str) and chosen == "auto"):
        unordered = positions(chosen, named, "categorical_feature", lenient=True)
    if features.names is None and named.names is not None:
        features = dataclasses.replace(named, names=[n.replace(" ", "_") for n in named.names])
    _KNOWN[dataset] = TrainingColumns(features, unordered, [])
    return _KNOWN[dataset]


@contextlib.contextmanager
def as_matrices(dataset: lgb.Dataset, described: TrainingColumns | None = None) -> Iterator[None]:
    """Meanwhile the Dataset, and any that it refers to, holds its table as a matrix."""
    described = described or describe(dataset, {})
    with contextlib.ExitStack() as stack:
        link: lgb.Dataset | None = dataset
        while link is not None and described is not None:
            if holds_table(link):
                stack.enter_context(_as_matrix(link, described))
            link = link.reference
        yield


@contextlib.contextmanager
def _as_matrix(dataset: lgb.Dataset, described: TrainingColumns) -> Iterator[None]:
    given, chosen, features = dataset.data, dataset.categorical_feature, described.features
    table = as_table(given)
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
        dataset.categorical_feature = chosen
        freed = dataset.free_raw_data and private_api.is_built(dataset)
        dataset.data = None if freed else given  # type: ignore[assignment]
