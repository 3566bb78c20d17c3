"""Check and encode the data among the arguments of an estimator's ``fit``, giving a `Problem`."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from .._common.communicator import ONE_MACHINE, Communicator
from .._common.messages import warn
from .arrays import as_offset, as_weight
from .binning import Binning
from .class_weights import ClassWeight, level_weights, with_level_weights
from .counts import with_counts_repeated
from .data_warnings import warn_of_uneven_weights
from .dependent_rows import read_subjects
from .features import Features
from .frames import Frame
from .given_rows import GivenRows
from .problem import Problem
from .rows import Rows
from .survey import ColumnOptions
from .tables import TableLike, as_table
from .target_reader import TargetReader
from .training_columns import TrainingColumns

Pair: TypeAlias = tuple[TableLike, ArrayLike]
EvalSet: TypeAlias = Sequence[Pair] | Pair | None

_NO_OPTIONS = ColumnOptions()


def read_problem(
    given: GivenRows,
    given_valid: Sequence[GivenRows] = (),
    levels: Iterable[object] | Binning | None = None,
    options: ColumnOptions = _NO_OPTIONS,
    eval_names: Sequence[str] | None = None,
    earlier_features: Features | None = None,
    communicator: Communicator = ONE_MACHINE,
) -> Problem:
    """Check and encode all rows. A model that is continued brings its `earlier_features`."""
    if given.y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if (getattr(given.y, "shape", None) or np.asarray(given.y).shape)[1:] == (1,):
        warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)
    table, is_training_set = as_table(given.X), [_is_same(one, given) for one in given_valid]
    given, rows = given.paired(), table.shape[0]
    weight = as_weight(given.weight, "sample_weight", rows, communicator)
    columns, encoded = TrainingColumns.read(table, weight, options, earlier_features, communicator)
    reader = TargetReader(columns.features.renamed(options.feature_name), communicator)
    target = reader.of_training(given.y, weight, levels, encoded)
    target = replace(target, weight=weight, offset=as_offset(given.offset, "init_score", rows))
    subjects = None if given.subjects is None else read_subjects(given.subjects, rows, communicator)
    train = Rows(encoded, target, None, subjects, communicator)
    found, frequencies = reader.levels, train.frequencies()
    if target.has_ranges or not reader.forms:  # a regressor takes a constant y
        frequencies.check(found)
    factors = level_weights(given.class_weight, found, frequencies)
    train = with_counts_repeated(train)
    if train.target.weight is not None:
        warn_of_uneven_weights(train.target.weight, "sample_weight", communicator)
    train = train.weighted(with_level_weights(train.target, factors))
    columns = columns.with_values(encoded, train.select(np.arange(rows)), options, communicator)
    if (filled := columns.filled(encoded)) is not encoded:
        train = replace(train, source=filled, of_source={})

    valid = []
    for i, other in enumerate(given_valid):
        if is_training_set[i]:
            valid.append(train)
            continue
        with _reading(name := f"eval_set[{i}]"):
            other_table = as_table(other.X)
            if isinstance(other_table, Frame) and not isinstance(table, Frame):
                raise ValueError(
                    f"{name} is a frame and X an array, as if only X had been transformed. In a "
                    "Pipeline, route eval_X and eval_y as metadata, with "
                    "transform_input=['eval_X']. Otherwise give both as arrays, or both as frames."
                )
            source, paired = columns.features.encode(other_table), other.paired(f" of {name}")
            target = reader.of_validation(paired, given, source, i)
        own_factors = level_weights(other.class_weight, found, frequencies)
        weight = with_level_weights(target, factors if own_factors is None else own_factors)
        valid.append(
            Rows(columns.filled(source), target, None, None, communicator).weighted(weight)
        )

    return Problem(
        found,
        columns.features,
        columns.unordered,
        train,
        valid,
        valid_names=[eval_names] if isinstance(eval_names, str) else list(eval_names or ()),
        column_names=reader.features.stored_names,
        missing=columns.missing,
        forms=reader.forms,
    )


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    """Note on an error which set of rows it is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        error.add_note(f"This is about {name}.")
        raise


def _is_same(valid: GivenRows, train: GivenRows) -> bool:
    same_weight = valid.weight is None or valid.weight is train.weight
    return valid.X is train.X and valid.y is train.y and same_weight and valid.class_weight is None


def validation_sets(
    eval_set: EvalSet,
    eval_X: TableLike | tuple[TableLike, ...] | None,
    eval_y: ArrayLike | tuple[ArrayLike, ...] | None,
    weights: Sequence[ArrayLike | None] | None,
    offsets: Sequence[ArrayLike | None] | None = None,
    class_weights: Sequence[ClassWeight] | None = None,
) -> list[GivenRows]:
    """Gather the ``eval_`` arguments of ``fit`` into one `GivenRows` for each validation set."""
    pairs = _validation_pairs(eval_set, eval_X, eval_y)

    def one_each(values: Sequence[Any] | None, name: str) -> Sequence[Any]:
        if values is None:
            return [None] * len(pairs)
        if len(values) != len(pairs):
            raise ValueError(
                f"{name} has {len(values)} entries but eval_set has {len(pairs)}: "
                "give a list with one entry, or None, for each pair."
            )
        return values

    return [
        GivenRows(X, y, weight, offset=offset, class_weight=class_weight)
        for (X, y), weight, offset, class_weight in zip(
            pairs,
            one_each(weights, "eval_sample_weight"),
            one_each(offsets, "eval_init_score"),
            one_each(class_weights, "eval_class_weight"),
            strict=True,
        )
    ]


def _validation_pairs(
    eval_set: EvalSet,
    eval_X: TableLike | tuple[TableLike, ...] | None,
    eval_y: ArrayLike | tuple[ArrayLike, ...] | None,
) -> Sequence[Sequence[Any]]:
    """Return the (X, y) pairs, whichever way they were given."""
    if eval_X is not None or eval_y is not None:
        several = isinstance(eval_X, tuple)
        tables = eval_X if isinstance(eval_X, tuple) else (eval_X,)
        labels: tuple[Any, ...] = eval_y if several and isinstance(eval_y, tuple) else (eval_y,)
        if eval_set is not None or eval_X is None or eval_y is None or len(tables) != len(labels):
            raise ValueError(
                "Give either eval_set, or both eval_X and eval_y; for several sets, as tuples of "
                "one length."
            )
        return list(zip(tables, labels, strict=True))
    listed: Sequence[object] = () if eval_set is None else eval_set
    if isinstance(listed, tuple) and len(listed) == 2 and not isinstance(listed[0], tuple):
        listed = [listed]  # a lone pair
    pairs = [pair for pair in listed if isinstance(pair, tuple | list) and len(pair) == 2]
    if len(pairs) != len(listed):
        raise TypeError("eval_set must be a list of (X, y) pairs.")
    return pairs
