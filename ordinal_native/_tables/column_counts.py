"""Count the values in a training table's columns, and tell from them what each one holds."""

import calendar
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self, cast

import numpy as np

from .._common.array_types import Array
from .._common.communicator import Communicator
from .cells import CellKind, is_missing, read_cell
from .column_arguments import positions
from .features import ColumnKind, Features, Key, category_key
from .frames import ArrayColumn, ColumnType, Frame
from .tables import Table, columns_to_read

DECLARED = "unordered", "ordered", "enum"
SHORT_LIST = 20  # so many values may be the answers to a question, or the steps of a scale
_SMALL_CODES = 1024  # or twice the number of codes, if that is more
_MOST_SHARED_VALUES = 500_000  # of a column, among workers; identifiers would bring every row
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

    def record(self, most: int) -> list[object]:
        """Return the tally as JSON can hold it, with the `most` commonest of undeclared values."""
        if self.counts is None:
            return [self.type, None]
        pairs = [*self.counts.items()]
        if len(pairs) > most and self.type not in DECLARED:
            pairs = heapq.nlargest(most, pairs, key=lambda pair: pair[1])
        return [self.type, [(category_key(value), rows) for value, rows in pairs]]

    @classmethod
    def joined(cls, parts: Sequence["Tally"], name: object) -> "Tally":
        """Add up one column's tallies from several parts of a table."""
        counted = [part for part in parts if part.counts is not None]
        if not counted:
            return next((part for part in parts if part.type), parts[0])
        for part in (part for part in parts if part.type and part.counts is None):
            raise ValueError(
                f"Column {name!r} of X has the type {part.type!r} in some partitions and "
                f"{counted[0].type!r} in others: give it one type with astype."
            )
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
            total = {value: total[value] for value in sorted(total, key=sort_key)}
        return cls(counted[0].type, dict(total))


class ColumnCounts(NamedTuple):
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

    def of_all_workers(self, communicator: Communicator) -> "ColumnCounts":
        """Add up the counts of the workers' parts of a table."""
        if communicator.size == 1:
            return self
        most = _MOST_SHARED_VALUES // communicator.size
        own = {i: tally.record(most) for i, tally in self.tallies.items()}
        parts = communicator.listed([self.shape.names, self.shape.count, own])
        if any(part[:2] != parts[0][:2] for part in parts):
            raise ValueError("The partitions of X have different columns: give them the same ones.")
        tallies = {}
        for i in sorted({i for *_, part in parts for i in part}, key=int):
            records = (part[i] for *_, part in parts if i in part)
            found = [Tally(kind, None if rows is None else dict(rows)) for kind, rows in records]
            tallies[int(i)] = Tally.joined(found, self.shape.name_of(int(i)))
        return self._replace(tallies=tallies)


def sort_key(value: object) -> tuple[bool, Key]:
    """Put numbers first, and then text."""
    key = category_key(value)
    return isinstance(key, str), key


def kind_of(tally: Tally, is_chosen: bool, is_in_array: bool) -> ColumnKind | None:
    """Return a column's kind, or None for the ordinary categories of a frame."""
    if tally.type is None:
        return "empty"
    if tally.type in DECLARED:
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
    if is_scale_of_marks or not (is_readable or len(counts) > SHORT_LIST):
        return None
    return cast(ColumnKind, commonest)


def refuse_unsplit_lines(name: object, counts: Mapping[object, float]) -> None:
    """Refuse a table's only column if each cell holds a whole line of a file."""
    for separator in ";\t|" + "," * ("," in str(name)):
        if all(separator in str(value) for value in counts):
            raise ValueError(
                f"X has only the column {name!r}, with {separator!r} in every cell: read the file "
                f"with {separator!r} as its separator. If these are categories, give the column a "
                "category type."
            )
