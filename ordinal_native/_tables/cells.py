"""What a single value means, however it was typed: a number, a date, a duration or a word."""

import contextlib
import datetime
import itertools
import math
import numbers
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, TypeAlias, TypeVar, cast

import numpy as np

from .._common.array_types import Array, Floats

CellKind: TypeAlias = Literal["missing", "number", "date", "duration", "word"]
T = TypeVar("T")

# NumPy converts these to floats as `read_cell` would, and much faster.
PLAIN_TYPES = {float, int, bool, type(None), np.float64, np.float32, np.int64, np.bool_}

# A mark without a letter or digit, or a spreadsheet's error.
_MISSING_MARK = re.compile(r"[\W_]*|#[A-Z][A-Z/0]*[!?]|#N/A")
_NUMBER_OR_DURATION_START = re.compile(r"(?i:inf|nan)|P[T\d]")  # any other letter starts a word
_MONTH = re.compile(r"(19|20)\d\d-\d\d")
# Python has no parser for durations. Both forms capture days, hours, minutes and seconds.
_ISO_DURATION = re.compile(r"P(?=.*\d)(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+\.?\d*)S)?)?")
_CLOCK_DURATION = re.compile(
    r"(?:(-?\d+) days?(?:,? \+?|$))?"  # as Python and pandas print it
    r"(?:(\d+(?=:\d\d:)|[01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d\.?\d*))?)?"
)


def is_missing(value: object) -> bool:
    """Return whether a value is None, NaN, NaT, pandas' NA or blank text."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_python(value: object) -> object:
    """Convert a NumPy number, boolean or string to Python's type. Leave other values alone."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in "biufcU" else value


def in_seconds(times: Array) -> Floats:
    """Convert durations to seconds, and dates to seconds since 1970. NaT becomes NaN."""
    if np.datetime_data(times.dtype)[0] in "YM":  # which NumPy does not divide by seconds
        times = times.astype(f"{times.dtype.kind}8[s]")
    origin = np.datetime64(0, "s") if times.dtype.kind == "M" else np.timedelta64(0, "s")
    return np.asarray((times - origin) / np.timedelta64(1, "s"))


def read_cell(value: object) -> tuple[CellKind, float]:
    """Return a value's kind and its number, which is NaN for a word. Times are `in_seconds`."""
    if is_missing(value):
        return "missing", math.nan
    if isinstance(value, np.timedelta64):
        return "duration", float(in_seconds(np.asarray(value)))
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return "word", math.nan
    if not isinstance(value, str) and isinstance(value, numbers.Real | np.bool_):
        return "number", float(value)
    text = str(value).strip()  # decimals, dates and durations print in forms that are read below
    if _MISSING_MARK.fullmatch(text):
        return "missing", math.nan
    if text.lower() in ("false", "true"):
        return "number", float(text.lower() == "true")
    if text[0].isalpha() and not _NUMBER_OR_DURATION_START.match(text):
        return "word", math.nan
    with contextlib.suppress(ValueError):
        if "_" not in text:  # which Python allows between digits
            number = float(text)
            return "missing" if math.isnan(number) else "number", number
    with contextlib.suppress(ValueError):
        if text[4:5] == "-":  # without it, many identifiers are ISO dates
            moment = datetime.datetime.fromisoformat(text + "-01" * bool(_MONTH.fullmatch(text)))
            return "date", moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    if match := _ISO_DURATION.fullmatch(text) or _CLOCK_DURATION.fullmatch(text):
        days, hours, minutes, seconds = map(float, match.groups("0"))
        return "duration", ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return "word", math.nan


def spelling(value: object) -> str:
    """Return a value's text in a form that ignores Unicode variants, case and outer spaces."""
    return unicodedata.normalize("NFKC", str(value)).casefold().strip()


def merge_spellings(counts: Mapping[T, float]) -> dict[T, float]:
    """Add up the counts of the values that have one `spelling`, under the commonest of them."""
    commonest: dict[str, T] = {}
    merged: dict[T, float] = {}
    for value in sorted(counts, key=lambda value: (-counts[value], str(value))):
        kept = commonest.setdefault(spelling(value), value)
        merged[kept] = merged.get(kept, 0) + counts[value]
    return merged


def _loose_forms(value: object) -> Iterator[object]:
    """Yield a value's `spelling`, and then any number or time that it stands for."""
    yield spelling(value)
    kind, number = read_cell(value)
    is_whole = value.isdecimal() if isinstance(value, str) else isinstance(value, numbers.Integral)
    if kind == "number" and is_whole and math.isfinite(number):
        yield kind, int(cast(int, value))  # a float would round a long code
    elif kind == "number" and number % 1 > 0:
        yield kind, float(np.float32(number))
    elif not math.isnan(number):
        yield kind, number


def types_among(values: Iterable[object]) -> set[str]:
    """Tell whether the first of some values include text, and whether they spell numbers."""
    first = [*itertools.islice(values, 100)]
    found = {"text" for value in first if isinstance(value, str)}
    return found | {"number" for value in first if read_cell(value)[0] == "number"}


class Lookup:
    """Finds labels, categories or column names: by an exact match, or else by a loose one."""

    def __init__(self, known: Iterable[object]) -> None:
        self.exact: dict[object, int] = {}
        for place, value in enumerate(known):
            self.exact.setdefault(value, place)

    @cached_property
    def types(self) -> set[str]:
        """The `types_among` the known values."""
        return types_among(self.exact)

    @cached_property
    def _loose(self) -> dict[object, int]:
        places: dict[object, int] = {}
        for value, place in self.exact.items():
            for form in _loose_forms(value):
                places[form] = -1 if form in places else place
        return places

    def find(self, value: object) -> int:
        """Return a value's place among the known ones, or -1 if it matches none or several."""
        if (place := self.exact.get(value)) is not None:
            return place
        forms = () if is_missing(value) else _loose_forms(value)
        return next((self._loose[form] for form in forms if form in self._loose), -1)
