"""Check and encode the data among the arguments of an estimator's ``fit``, giving a `Problem`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from .._common.array_types import Array
from .._common.messages import warn
from .arrays import as_offset, as_weight, check_length
from .binning import Binning
from .bins import Bins
from .class_weights import ClassWeight, level_weights, with_level_weights
from .counts import with_counts_repeated
from .data_warnings import warn_if_past_range, warn_of_uneven_weights
from .dependent_rows import read_subjects
from .features import Features
from .frames import Frame
from .given_rows import GivenRows
from .labels import find_levels
from .levels import Levels
from .mistakes import refuse_row_of_totals
from .numeric_labels import NumericLabels
from .problem import Problem
from .rows import Rows
from .sizes import read_relative_to, read_sizes
from .survey import ColumnOptions
from .tables import Encoded, TableLike, as_table
from .target import Target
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
) -> Problem:
    """Check and encode all rows. A model that is continued brings its `earlier_features`."""
    if given.y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if (getattr(given.y, "shape", None) or np.asarray(given.y).shape)[1:] == (1,):
        warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)
    table, is_training_set = as_table(given.X), [_is_same(one, given) for one in given_valid]
    given, rows = given.paired(), table.shape[0]
    weight = as_weight(given.weight, "sample_weight", rows)
    columns, encoded = TrainingColumns.read(table, weight, options, earlier_features)
    named, forms = columns.features.renamed(options.feature_name), list[Bins]()
    if isinstance(levels, Binning):
        forms, target = _read_numeric_target(given.y, weight, levels, encoded, named)
        found = Levels(range(target.level_count))
    else:
        found = find_levels(given.y, levels)
        target = Target.read(found, given.y)
    check_length(target.lowest, "y", rows, "X")
    target = replace(target, weight=weight, offset=as_offset(given.offset, "init_score", rows))
    subjects = None if given.subjects is None else read_subjects(given.subjects, rows)
    frequencies = target.frequencies()
    if target.has_ranges or not forms:  # a regressor takes a constant y
        frequencies.check(found)
    factors = level_weights(given.class_weight, found, frequencies)
    train = with_counts_repeated(Rows(encoded, target))
    if train.target.weight is not None:
        warn_of_uneven_weights(train.target.weight, "sample_weight")
    train = train.weighted(with_level_weights(train.target, factors))
    columns = columns.with_values(encoded, train.select(np.arange(rows)), options)
    if (filled := columns.filled(encoded)) is not encoded:
        train = Rows(filled, train.target, train.index)

    valid = []
    for i, other in enumerate(given_valid):
        if is_training_set[i]:
            valid.append(train)
            continue
        other_table = as_table(other.X)
        if isinstance(other_table, Frame) and not isinstance(table, Frame):
            raise ValueError(
                f"eval_set[{i}] is a frame and X an array, as if only X had been transformed. In a "
                "Pipeline, route eval_X and eval_y as metadata, with transform_input=['eval_X']. "
                "Otherwise give both as arrays, or both as frames."
            )
        source, paired = columns.features.encode(other_table), other.paired(f" of eval_set[{i}]")
        target = _read_validation_target(paired, given, found, forms, source, named, i)
        own_factors = level_weights(other.class_weight, found, frequencies)
        weight = with_level_weights(target, factors if own_factors is None else own_factors)
        valid.append(Rows(columns.filled(source), target).weighted(weight))

    return Problem(
        found,
        columns.features,
        columns.unordered,
        train,
        valid,
        valid_names=[eval_names] if isinstance(eval_names, str) else list(eval_names or ()),
        subjects=subjects,
        column_names=named.stored_names,
        missing=columns.missing,
        forms=forms,
    )


def _is_same(valid: GivenRows, train: GivenRows) -> bool:
    same_weight = valid.weight is None or valid.weight is train.weight
    return valid.X is train.X and valid.y is train.y and same_weight and valid.class_weight is None


def _read_numeric_target(
    y: ArrayLike, weight: Array | None, binning: Binning, source: Encoded, features: Features
) -> tuple[list[Bins], Target]:
    """Return the ways to cut a regressor's outcome into levels, and its ranks in the first."""
    labels, sizes, relative_to = NumericLabels.read(y, "y"), None, None
    check_length(labels.low, "y", source.shape[0], "X")
    if labels.are_exact:
        refuse_row_of_totals(labels.low, weight, "y")
    if binning.relative_to is not None:
        relative_to = read_relative_to(binning.relative_to, source, features, labels.epsilon)
        sizes = read_sizes(source, relative_to.column, features, "X", weight=weight)
    forms = binning.forms(labels, weight, sizes, relative_to)
    return forms, _in_first_form(forms, labels, sizes)


def _in_first_form(forms: Sequence[Bins], labels: NumericLabels, sizes: Array | None) -> Target:
    return replace(forms[0].target(labels, sizes), numbers=labels if len(forms) > 1 else None)


def _read_validation_target(
    valid: GivenRows,
    train: GivenRows,
    levels: Levels,
    forms: Sequence[Bins],
    source: Encoded,
    features: Features,
    i: int,
) -> Target:
    """Read the outcomes of ``eval_set[i]``, whose encoded X is `source`."""
    name, y, rows = f"y of eval_set[{i}]", valid.y, source.shape[0]
    if rows == 0:
        raise ValueError(f"eval_set[{i}] has no rows: leave it out.")
    weight = as_weight(valid.weight, f"eval_sample_weight[{i}]", rows)
    if forms:
        labels, sizes, bins = NumericLabels.read(y, name), None, forms[-1]
        check_length(labels.low, name, rows, "its X")
        if bins.relative_to is not None:
            column = bins.relative_to.column
            sizes = read_sizes(source, column, features, f"eval_set[{i}]", weight=weight)
        low, high, _ = bins.in_own_units(labels, sizes)
        known = bins.low[0], bins.high[-1]
        warn_if_past_range((low, high), known, f"eval_set[{i}]", is_ratio=sizes is not None)
        target = _in_first_form(forms, labels, sizes)
    else:
        target = Target.read(levels, y, name)
        check_length(target.lowest, name, rows, "its X")
    if (valid.offset is None) != (train.offset is None):
        raise ValueError(f"init_score and eval_init_score[{i}] go together: give both, or neither.")
    offset = as_offset(valid.offset, f"eval_init_score[{i}]", rows)
    return replace(target, weight=weight, offset=offset)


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
