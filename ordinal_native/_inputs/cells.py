"""What single values mean: whether one is missing, and whether one spells a number."""

import numbers
import re
from collections.abc import Iterable

import numpy as np


def is_missing(value: object) -> bool:
    """Return whether a value is None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_python(value: object) -> object:
    """Convert a NumPy number, boolean or string to Python's type. Leave other values alone."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def as_numeral(value: object) -> float | None:
    """Return the finite number that a value is or spells, or None."""
    try:
        number = float(value) if isinstance(value, str | numbers.Real) else np.nan
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def spoils_numbers(value: object) -> bool:
    """Return whether a value would keep a column from being read as numbers."""
    if is_missing(value):
        return False
    try:
        float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return True
    return False


def show_bad_cell(cells: Iterable[object], first_row: int = 0) -> str | None:
    """Describe the first cell that `spoils_numbers`, as "'n/a' at row 7"; None if none does."""
    for row, value in enumerate(cells, first_row):
        if spoils_numbers(value):
            return f"{as_python(value)!r:.60} at row {row}"
    return None


def is_spreadsheet_error(value: object) -> bool:
    """Return whether a value is text such as "#DIV/0!" or "#N/A"."""
    return re.fullmatch(r"#[A-Z][A-Z/0]*[!?]|#N/A|##+", str(value)) is not None


def are_spoilt_numbers(distinct: Iterable[object]) -> bool:
    """Return whether a column's distinct values are mostly numbers, but not all."""
    present = [value for value in distinct if not is_missing(value)]
    words = [value for value in present if spoils_numbers(value)]
    number_count = len(present) - len(words)
    needed = 1 if all(map(is_spreadsheet_error, words)) else max(len(words), 2)
    return bool(words) and number_count >= needed
