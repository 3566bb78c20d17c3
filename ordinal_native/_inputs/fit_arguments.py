"""Check and encode the data among the arguments of an estimator's ``fit``, giving a `Problem`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from .._common.array_types import Array
from .._common.messages import warn
from .arrays import as_offset, as_weight, check_length
from .bins import Binning, Bins, over_sizes, read_bounds
from .class_weights import ClassWeight, level_weights, with_level_weights
from .column_arguments import ColumnList, positions
from .counts import with_counts_repeated
from .dependent_rows import read_subjects
from .doubtful_input import warn_if_misaligned, warn_if_past_range, warn_of_uneven_weights
from .features import Features, TrainingColumns
from .frames import Frame
from .labels import find_levels
from .levels import Levels
from .problem import Problem
from .ranges import Ranges
from .resolution import epsilon_of
from .rows import Rows
from .sizes import read_relative_to, read_sizes
from .tables import Encoded, TableLike, as_table, dense, to_matrix
from .target import Target

Pair: TypeAlias = tuple[TableLike, ArrayLike]
EvalSet: TypeAlias = Sequence[Pair] | Pair | None

_COMPARED_ROWS = 64  # of the training rows, and of a validation set


class GivenRows(NamedTuple):
    """The training rows, or a validation set, as the user gave them."""

    X: TableLike
    y: ArrayLike
    weight: ArrayLike | None = None
    subjects: ArrayLike | None = None
    offset: ArrayLike | None = None
    class_weight: ClassWeight = None  # a validation set without one takes training's


def read_problem(
    given: GivenRows,
    given_valid: Sequence[GivenRows] = (),
    *,
    levels: Iterable[object] | Binning | None = None,
    categorical_feature: ColumnList = "auto",
    feature_name: Sequence[str] | str | None = None,
    eval_names: Sequence[str] | None = None,
    earlier_features: Features | None = None,
) -> Problem:
    """Check and encode all rows. A model that is continued brings its `earlier_features`."""
    if given.y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if not isinstance(given.y, Ranges) and np.asarray(given.y).shape[1:] == (1,):
        warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)
    table = as_table(given.X)
    columns = TrainingColumns.of(table)
    columns.check_text(table.shape[0], table)
    features = earlier_features or columns.features
    encoded, named = features.encode(table), features.renamed(feature_name)
    y = given.y
    if not isinstance(levels, Binning):
        found = find_levels(y, levels)
    elif levels.relative_to is None:
        found = levels.fit(y, given.weight)
    else:
        relative_to = read_relative_to(levels.relative_to, encoded, named, epsilon_of(y))
        sizes = read_sizes(encoded, relative_to.column, named, "X")
        y = over_sizes(y, sizes, relative_to, "y")
        found = levels.fit(y, given.weight, sizes, relative_to)

    target = _read_training_target(given, Target.read(found, y), table.shape[0])
    subjects = None if given.subjects is None else read_subjects(given.subjects, len(target))
    frequencies = target.frequencies()
    if target.has_ranges or not isinstance(levels, Binning):  # a regressor takes a constant y
        frequencies.check(found)
    factors = level_weights(given.class_weight, found, frequencies)
    train = with_counts_repeated(Rows(encoded, target))
    if train.target.weight is not None:
        warn_of_uneven_weights(train.target.weight, "sample_weight")
    train = train.weighted(with_level_weights(train.target, factors))

    valid = []
    for i, other in enumerate(given_valid):
        if _is_training_set(other, given):
            valid.append(train)
            continue
        other_table = as_table(other.X)
        source = features.encode(other_table)
        target = _read_validation_target(other, given, found, source, named, i)
        own_factors = level_weights(other.class_weight, found, frequencies)
        weight = with_level_weights(target, factors if own_factors is None else own_factors)
        valid.append(Rows(source, target).weighted(weight))
        only_valid_is_frame = isinstance(other_table, Frame) and not isinstance(table, Frame)
        _check_prepared_alike(train, valid[-1], only_valid_is_frame, i)

    problem = Problem(
        found,
        features,
        columns.unordered,
        train,
        valid,
        valid_names=[eval_names] if isinstance(eval_names, str) else list(eval_names or ()),
        subjects=subjects,
        column_names=named.stored_names,
    )
    return problem.with_categorical_feature(
        positions(categorical_feature, named, "categorical_feature")
    )


def _read_training_target(given: GivenRows, target: Target, rows: int) -> Target:
    """Check the training labels against X, and add their weights and offsets."""
    check_length(target.lowest, "y", rows, "X")
    weight = as_weight(given.weight, "sample_weight", rows)
    beside_x = {
        "y": given.y,
        "sample_weight": given.weight,
        "groups": given.subjects,
        "init_score": given.offset,
    }
    for name, values in beside_x.items():
        warn_if_misaligned(given.X, values, name)
    return replace(target, weight=weight, offset=as_offset(given.offset, "init_score", rows))


def _is_training_set(valid: GivenRows, train: GivenRows) -> bool:
    same_weight = valid.weight is None or valid.weight is train.weight
    return valid.X is train.X and valid.y is train.y and same_weight and valid.class_weight is None


def _read_validation_target(
    valid: GivenRows, train: GivenRows, levels: Levels, source: Encoded, features: Features, i: int
) -> Target:
    """Read the outcomes of ``eval_set[i]``, whose encoded X is `source`."""
    name, y, rows = f"y of eval_set[{i}]", valid.y, source.shape[0]
    warn_if_misaligned(valid.X, valid.y, name)
    if isinstance(levels, Bins):
        if levels.relative_to is not None:
            sizes = read_sizes(source, levels.relative_to.column, features, f"eval_set[{i}]")
            y = over_sizes(y, sizes, levels.relative_to, name)
        known, is_ratio = (levels.low[0], levels.high[-1]), levels.relative_to is not None
        warn_if_past_range(read_bounds(y, name), known, f"eval_set[{i}]", is_ratio)
    target = Target.read(levels, y, name)
    check_length(target.lowest, name, rows, "its X")
    if rows == 0:
        raise ValueError(f"eval_set[{i}] has no rows: leave it out.")
    weight = as_weight(valid.weight, f"eval_sample_weight[{i}]", rows)
    if (valid.offset is None) != (train.offset is None):
        raise ValueError(f"init_score and eval_init_score[{i}] go together: give both, or neither.")
    offset = as_offset(valid.offset, f"eval_init_score[{i}]", rows)
    return replace(target, weight=weight, offset=offset)


def _check_prepared_alike(train: Rows, valid: Rows, only_valid_is_frame: bool, i: int) -> None:
    """Warn if ``eval_set[i]`` seems to have missed a transform, as it does in a Pipeline."""

    def evenly_sampled(source: Encoded) -> Array:
        rows = np.linspace(0, source.shape[0] - 1, _COMPARED_ROWS).astype(int)
        return dense(to_matrix(source, rows))

    training, validation = evenly_sampled(train.source), evenly_sampled(valid.source)
    low, high = np.fmin.reduce(training), np.fmax.reduce(training)
    share_outside = ((validation < low) | (validation > high)).mean(axis=0)
    columns_outside = share_outside[low < high] > 0.5  # of those that vary
    if only_valid_is_frame:
        cause = "is a frame and X an array"
    elif columns_outside.sum() > max(len(columns_outside) / 2, 1):
        cause = "lies outside the range of X"
    else:
        return
    warn(
        f"eval_set[{i}] {cause}, as if only X had been transformed. In a Pipeline, pass eval_X "
        "and eval_y, and set transform_input=['eval_X']; otherwise prepare both alike."
    )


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
