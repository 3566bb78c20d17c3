"""Decide what each column of a training table holds: numbers, times or categories."""

import calendar
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, cast

import numpy as np

from .._common.array_types import Array
from .cells import CellKind, is_missing, merge_spellings, read_cell
from .column_arguments import positions, read_monotone_signs
from .features import ColumnKind, Features, Key, category_key
from .frames import ArrayColumn, ColumnType, Frame
from .missing_values import MissingValues, sample_of
from .tables import Encoded, Table, columns_to_read

_DECLARED = "unordered", "ordered", "enum"
_SHORT_LIST = 20  # so many values may be the answers to a question, or the steps of a scale
_SMALL_CODES = 1024  # or twice the number of codes, if that is more
_READ_AS_ZERO = 1e-35  # by LightGBM
_WHOLE = re.compile(r"[+-]?\d+")
_LETTER = re.compile(r"[^\W\d_]")
# Letters that belong to a date or a number, as in "6-Aug-09", "15 kg" and "USD 9.50".
_MONTHS = "|".join(calendar.month_name[1:] + calendar.month_abbr[1:])
_MONTH_OR_UNIT = re.compile(
    rf"(?i:\b({_MONTHS})\W+(?=\d))|(?<=\d)( [a-z]+|[a-z]{{2,3}})$|^[A-Z]{{3}} (?=[\d,]+\.\d)"
)


class ColumnOptions(NamedTuple):
    """The arguments that bear on how columns are read, as the user gave them."""

    categorical_features: Sequence[object] = ()  # each is a list of columns, or "auto"
    monotone_constraints: object = None
    feature_name: Sequence[str] | str | None = None
    leaves_missing_to_lightgbm: bool = False  # by use_missing=False or zero_as_missing=True


class Tally(NamedTuple):
    """A column's type, and its number of rows with each value if the type does not settle all."""

    type: ColumnType | None  # None for a column without values
    counts: dict[object, float] | None = None

    @classmethod
    def of(cls, column: ArrayColumn, row_counts: Array | None, is_chosen: bool) -> Self:
        """Count a column's values if it may hold categories, as one that `is_chosen` does."""
        if column.type in ("number", "date", "duration") and not is_chosen:
            return cls(None if np.isnan(column.numbers()).all() else column.type)
        index, values = column.factorize()
        counts = np.bincount(index + np.intp(1), row_counts, len(values) + 1)[1:].tolist()
        if column.type in ("number", "text") and all(map(is_missing, values)):
            return cls(None)
        # Blank text stays for now: it shows that a file's whole numbers were meant as numbers.
        counted = zip(values, counts, strict=True)
        return cls(
            column.type, {x: n for x, n in counted if isinstance(x, str) or not is_missing(x)}
        )

    @classmethod
    def joined(cls, parts: Sequence["Tally"], name: object) -> "Tally":
        """Add up one column's tallies from several parts of a table."""
        counted = [part for part in parts if part.counts is not None]
        if not counted:
            return next((part for part in parts if part.type), parts[0])
        lists = [list(part.counts or ()) for part in counted]
        total: dict[object, float] = defaultdict(float)
        for part in counted:
            for value, count in (part.counts or {}).items():
                total[value] += count
        if any(listed != lists[0] for listed in lists):
            if counted[0].type == "ordered":
                raise ValueError(
                    f"The partitions of X order the categories of column {name!r} differently: "
                    "give it one CategoricalDtype."
                )
            total = {value: total[value] for value in sorted(total, key=_sort_key)}
        return cls(counted[0].type, dict(total))


class Survey(NamedTuple):
    """What a training table, or one part of it, holds."""

    shape: Features  # only the number and the names of the columns
    chosen: list[int]  # the columns in ``categorical_feature``
    tallies: dict[int, Tally]  # for every column but the plain numbers of an array

    @classmethod
    def of(cls, table: Table, weight: Array | None, options: ColumnOptions) -> Self:
        """Tally a table's columns. Whole weights are numbers of rows."""
        shape = Features(table.shape[1], table.names if isinstance(table, Frame) else None, [], [])
        named, lists = shape.renamed(options.feature_name), options.categorical_features
        chosen = sorted({i for one in lists for i in positions(one, named, "categorical_feature")})
        if weight is not None and (weight != weight.round()).any():
            weight = weight > 0
        columns = columns_to_read(table, chosen).items()
        return cls(shape, chosen, {i: Tally.of(one, weight, i in chosen) for i, one in columns})

    @classmethod
    def joined(cls, parts: Sequence["Survey"]) -> "Survey":
        """Add up the surveys of a table's parts."""
        first = parts[0]
        tallies = {
            i: Tally.joined([part.tallies.get(i, tally) for part in parts], first.shape.name_of(i))
            for i, tally in first.tallies.items()
        }
        return first._replace(tallies=tallies)


class TrainingColumns(NamedTuple):
    """A training table's features, and how the trees are to treat them."""

    features: Features
    unordered: list[int]  # positions of the columns to split by category, and not by order
    missing: MissingValues | None = None  # None leaves missing values to LightGBM

    @classmethod
    def read(
        cls, table: Table, weight: Array | None, options: ColumnOptions, earlier: Features | None
    ) -> tuple["TrainingColumns", Encoded]:
        """Describe and encode a table. A model that is continued brings its `earlier` features."""
        table = table if earlier is None else earlier.matched(table)
        columns = cls.of(Survey.of(table, weight, options), options).continuing(earlier)
        return columns, columns.features.encode(table)

    @classmethod
    def of(cls, survey: Survey, options: ColumnOptions) -> Self:
        """Decide on each column's kind, and on its categories."""
        shape, is_read_alike = survey.shape, True
        signs = read_monotone_signs(options.monotone_constraints, shape.count)
        kinds: dict[int, ColumnKind] = {}
        categories: dict[int, list[Key]] = {}
        unordered = set(survey.chosen)
        for i, (column_type, counts) in survey.tallies.items():
            if shape.count == 1 and column_type == "text" and counts and not survey.chosen:
                _refuse_unsplit_lines(shape.name_of(i), counts)
            kind = _kind_of(Tally(column_type, counts), i in survey.chosen, shape.names is None)
            if kind not in (None, "number"):
                kinds[i] = kind
            if counts is None or kind not in (None, "code"):
                continue
            counts = {value: rows for value, rows in counts.items() if not is_missing(value)}
            # Polars has no fixed categories but its Enum, so a long one is seldom meant as a scale.
            is_scale = len(counts) <= _SHORT_LIST or bool(signs and signs[i])
            if not (column_type == "ordered" or (column_type == "enum" and is_scale)):
                unordered.add(i)
            merged = merge_spellings(counts) if column_type == "text" else counts
            # A category of one row teaches nothing, and may well be a person's name or address.
            kept = [value for value, rows in merged.items() if rows > 1 or i not in unordered]
            keys = list(dict.fromkeys(map(category_key, kept)))
            categories[i] = keys if column_type in _DECLARED else sorted(keys, key=_sort_key)
            is_read_alike &= len(merged) == len(counts) and keys == kept
        features = replace(
            shape,
            categories=[*categories.values()],
            category_columns=[*categories],
            column_kinds=[*kinds.items()],
            is_read_alike_by_lightgbm=is_read_alike and {*kinds.values()} <= {"empty"},
        )
        return cls(features, sorted(unordered))

    def continuing(self, earlier: Features | None) -> Self:
        """Read the columns as an earlier model did, but for those that it knows nothing of."""
        if earlier is None:
            return self
        own = self.features
        own_lists = dict(zip(own.category_columns or [], own.categories, strict=False))
        lists = dict(zip(earlier.category_columns or own_lists, earlier.categories, strict=False))
        blank = {i for i, kind in earlier.column_kinds if kind == "empty"}
        blank |= {i for i, keys in lists.items() if not keys}
        kinds = {i: kind for i, kind in earlier.column_kinds if i not in blank}
        kinds |= {i: kind for i, kind in own.column_kinds if i in blank}
        lists = {i: keys for i, keys in lists.items() if i not in blank}
        lists = dict(sorted((lists | {i: own_lists[i] for i in blank & own_lists.keys()}).items()))
        features = replace(
            earlier,
            categories=[*lists.values()],
            category_columns=[*lists],
            column_kinds=[*kinds.items()],
            is_read_alike_by_lightgbm=earlier.is_read_alike_by_lightgbm
            and own.is_read_alike_by_lightgbm,
        )
        numbers_now = own_lists.keys() - lists.keys() - {*own.kinds}
        return self._replace(features=features, unordered=sorted({*self.unordered} - numbers_now))

    def with_values(self, data: Encoded, rows: Array, options: ColumnOptions) -> Self:
        """Check the encoded values of the training rows, and find stand-ins for missing ones."""
        sample = sample_of(data, rows)
        size = np.abs(sample)
        tiny, others = ((size > 0) & (size < _READ_AS_ZERO)).sum(0), (size >= _READ_AS_ZERO).sum(0)
        for i in np.flatnonzero(tiny > others.clip(len(sample) // 10)).tolist():
            raise ValueError(
                f"Column {self.features.name_of(i)!r} of X holds mostly values under "
                f"{_READ_AS_ZERO:g}, which LightGBM reads as 0: give their logarithm, or rescale."
            )
        if options.leaves_missing_to_lightgbm:
            return self
        return self._replace(missing=MissingValues.of(data, rows, sample, self.unordered))

    def filled(self, data: Encoded) -> Encoded:
        """Return encoded rows as training is to see them."""
        return data if self.missing is None else self.missing.filled(data)


def _sort_key(value: object) -> tuple[bool, Key]:
    """Put numbers first, and then text."""
    key = category_key(value)
    return isinstance(key, str), key


def _kind_of(tally: Tally, is_chosen: bool, is_in_array: bool) -> ColumnKind | None:
    """Return a column's kind, or None for the ordinary categories of a frame."""
    if tally.type is None:
        return "empty"
    if tally.type in _DECLARED:
        return None
    if tally.counts is None:
        return cast(ColumnKind, tally.type)
    if not is_chosen:
        return _kind_of_text(tally.counts) or ("number" if is_in_array else None)
    if tally.type != "number":
        return "code" if is_in_array else None
    codes = np.array([*tally.counts], np.float64)
    are_small = (
        (codes >= 0) & (codes < max(_SMALL_CODES, 2 * len(codes))) & (codes == codes.round())
    )
    return "number" if are_small.all() else "code"


def _kind_of_text(counts: Mapping[object, float]) -> ColumnKind | None:
    """Return what a column's distinct values spell, or None if they are categories.

    Many values with hardly a letter are numbers or times. Encoding then refuses the unreadable.
    """
    kinds: Counter[CellKind] = Counter()
    lettered = 0
    for value in counts:
        kind = read_cell(value)[0]
        kinds[kind] += 1
        lettered += kind == "word" and bool(_LETTER.search(_MONTH_OR_UNIT.sub("", str(value))))
        if lettered > max(len(counts) // 10, 3):
            return None
    whole = [
        value for value in counts if isinstance(value, str) and _WHOLE.fullmatch(value.strip())
    ]
    # Spaces around every number come from a file's layout, which some readers leave in.
    are_codes = len(whole) == len(counts) and any(map(_WHOLE.fullmatch, whole))
    has_padded_code = any(re.match(r"\s*0\d", value) for value in whole)
    if are_codes or (has_padded_code and 2 * len(whole) > kinds["number"]):
        return None
    marks, words = kinds.pop("missing", 0), kinds.pop("word", 0)
    commonest = max(kinds, key=kinds.__getitem__, default="number")
    is_scale_of_marks = marks > 1 and marks >= kinds.total()  # as "--", "-", "0", "+", "++" is
    is_readable = len(kinds) == 1 and not words
    if is_scale_of_marks or not (is_readable or len(counts) > _SHORT_LIST):
        return None
    return cast(ColumnKind, commonest)


def _refuse_unsplit_lines(name: object, counts: Mapping[object, float]) -> None:
    """Refuse a table's only column if each cell holds a whole line of a file."""
    for separator in ";\t|" + "," * ("," in str(name)):
        if all(separator in str(value) for value in counts):
            raise ValueError(
                f"X has only the column {name!r}, with {separator!r} in every cell: read the file "
                f"with {separator!r} as its separator. If these are categories, give the column a "
                "category type."
            )
