"""Check and encode the data among the arguments of an estimator's ``fit``, giving a `Problem`."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from .._common.array_types import Array
from .._common.communicator import ONE_MACHINE, Communicator
from .._common.messages import warn
from .._outcomes.binning import Binning
from .._outcomes.bins import Bins
from .._outcomes.given_rows import GivenRows
from .._outcomes.labels import find_levels
from .._outcomes.levels import Levels
from .._outcomes.numeric_labels import NumericLabels, refuse_row_of_totals
from .._outcomes.sizes import read_relative_to, read_sizes
from .._outcomes.target import ClassWeight, Target, level_weights, with_level_weights
from .._tables.column_counts import ColumnOptions
from .._tables.features import Features
from .._tables.frames import Frame
from .._tables.tables import Encoded, TableLike, as_table
from .._tables.training_columns import TrainingColumns
from .._tables.vectors import as_offset, as_weight, check_length, warn_of_uneven_weights
from .dependent_rows import read_subjects, with_counts_repeated
from .problem import Problem, Rows

Pair: TypeAlias = tuple[TableLike, ArrayLike]
EvalSet: TypeAlias = Sequence[Pair] | Pair | None

_NO_OPTIONS = ColumnOptions()

# Held-out rows past the training range: so many, and such a fraction, are rarely due to chance.
_FEWEST_PAST_RANGE, _FRACTION_PAST_RANGE = 5, 0.1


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


class TargetReader:
    """Turns labels or numbers into ranks. `of_training` comes first, and sets the attributes."""

    levels: Levels
    forms: list[Bins]  # a regressor's ways to cut y into levels, of which the ranks are the first's

    def __init__(self, features: Features, communicator: Communicator) -> None:
        self.features, self._communicator = features, communicator

    def of_training(
        self,
        y: ArrayLike,
        weight: Array | None,
        levels: Iterable[object] | Binning | None,
        source: Encoded,
    ) -> Target:
        """Read the training outcomes, whose encoded X is `source`."""
        if not isinstance(levels, Binning):
            self.levels, self.forms = find_levels(y, levels, self._communicator), []
            target = Target.read(self.levels, y)
            check_length(target.lowest, "y", source.shape[0], "X")
            return target
        labels, sizes, relative_to = NumericLabels.read(y, "y"), None, None
        check_length(labels.low, "y", source.shape[0], "X")
        if labels.are_exact:
            refuse_row_of_totals(labels.low, weight, "y")
        if levels.relative_to is not None:
            relative_to = read_relative_to(
                levels.relative_to, source, self.features, labels.epsilon
            )
            sizes = read_sizes(source, relative_to.column, self.features, "X", weight=weight)
        self.forms = levels.forms(labels, weight, sizes, relative_to, self._communicator)
        self.levels = Levels(range(len(self.forms[0])))
        return self._in_first_form(labels, sizes)

    def of_validation(self, valid: GivenRows, train: GivenRows, source: Encoded, i: int) -> Target:
        """Read the outcomes, weights and offsets of ``eval_set[i]``, whose X is `source`."""
        name, rows, communicator = f"y of eval_set[{i}]", source.shape[0], self._communicator
        if communicator.total(rows) == 0:
            raise ValueError(f"eval_set[{i}] has no rows: leave it out.")
        weight = as_weight(valid.weight, f"eval_sample_weight[{i}]", rows, communicator)
        if self.forms:
            labels, sizes, bins = NumericLabels.read(valid.y, name), None, self.forms[-1]
            check_length(labels.low, name, rows, "its X")
            if bins.relative_to is not None:
                column = bins.relative_to.column
                sizes = read_sizes(source, column, self.features, f"eval_set[{i}]", weight=weight)
            low, high, _ = bins.in_own_units(labels, sizes)
            known, is_ratio = (bins.low[0], bins.high[-1]), sizes is not None
            warn_if_past_range((low, high), known, f"eval_set[{i}]", is_ratio, communicator)
            target = self._in_first_form(labels, sizes)
        else:
            target = Target.read(self.levels, valid.y, name)
            check_length(target.lowest, name, rows, "its X")
        if (valid.offset is None) != (train.offset is None):
            raise ValueError(
                f"init_score and eval_init_score[{i}] go together: give both, or neither."
            )
        offset = as_offset(valid.offset, f"eval_init_score[{i}]", rows)
        return replace(target, weight=weight, offset=offset)

    def _in_first_form(self, labels: NumericLabels, sizes: Array | None) -> Target:
        target = self.forms[0].target(labels, sizes)
        return replace(target, numbers=labels) if len(self.forms) > 1 else target


def warn_if_past_range(
    bounds: tuple[Array, Array],
    known: tuple[float, float],
    name: str,
    is_ratio: bool,
    communicator: Communicator = ONE_MACHINE,
) -> None:
    """Warn if many held-out outcomes, given by their bounds, lie outside the `known` range."""
    is_past = (bounds[0] > known[1]) | (bounds[1] < known[0])
    past, rows = communicator.total([is_past.sum(), len(is_past)])
    if past >= max(_FEWEST_PAST_RANGE, _FRACTION_PAST_RANGE * rows):
        what, which = ("ratios", "better than this one") if is_ratio else ("outcomes", "well")
        warn(
            f"{past / rows:.0%} of the {what} of {name} lie past the range of the other rows, "
            f"which predicted {what} never leave. Give relative_to= a column that follows y "
            f"{which}, such as an earlier value or an exposure."
        )
