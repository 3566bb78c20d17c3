"""What users ask of a regressor's distributions: probabilities, values, and bounds to clip to."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats, frozen
from .._tables.tables import TableLike
from .._tables.vectors import as_numbers, check_aligned, check_length
from .numeric_labels import DOUBLE_EPSILON, epsilon_of

Clip: TypeAlias = tuple[ArrayLike | None, ArrayLike | None]

_FLOATS = np.float64, np.float32, np.float16
_FEW = 32  # numbers, which Python checks sooner than NumPy does
# Both of these together are most likely a forgotten per_row, and would fill 2 GB.
_MANY_FOR_A_ROW, _MANY_ANSWERS = 1000, 250_000_000


class Queries(NamedTuple):
    """Some numbers to ask each row about."""

    numbers: Floats  # shape (m,) if all rows share them, and else (n, m)
    is_single: bool = False  # whether the answer has shape (n,), and not (n, 1)
    epsilon: float = DOUBLE_EPSILON  # of the type that they were given in

    def of_rows(self, rows: slice | Array) -> Floats:
        """Return the numbers for some of the rows."""
        return self.numbers if self.numbers.ndim == 1 else self.numbers[rows]

    def shaped(self, answers: Floats) -> Floats:
        """Give answers of shape (n, m) the shape that the user expects."""
        return answers[:, 0] if self.is_single else answers

    def check_probabilities(self) -> None:
        """Refuse numbers that are not probabilities."""
        if self.numbers.size <= _FEW and all(0 <= x <= 1 for x in self.numbers.ravel().tolist()):
            return
        is_probability = (self.numbers >= 0) & (self.numbers <= 1)
        self.refuse(~is_probability, "quantiles", "give probabilities from 0 to 1, such as 0.9")

    def refuse(self, is_wrong: Array, name: str, cure: str) -> None:
        """Raise an error that shows the first wrong number, if there is any."""
        if np.count_nonzero(is_wrong):
            place = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
            where = f" at row {place[0]}" * (self.numbers.ndim == 2)
            raise ValueError(f"{name} holds {self.numbers[place]}{where}: {cure}.")


NO_CLIP = Queries(frozen(np.array([-np.inf, np.inf])), is_single=True)


def check_answer_count(rows: int, count: int, asked: str, cure: str) -> None:
    """Refuse to give each of many rows very many answers."""
    if count > _MANY_FOR_A_ROW and rows * count > _MANY_ANSWERS:
        raise ValueError(
            f"{count:,} {asked} for each of {rows:,} rows are more than the {_MANY_ANSWERS:,} "
            f"answers that one call gives: {cure}."
        )


def read_queries(given: ArrayLike, name: str, per_row: bool, X: TableLike, rows: int) -> Queries:
    """Read numbers for all of the `rows` of X, or for each of them."""
    if not per_row and (listed := _few_floats(given)) is not None:
        return Queries(np.array(listed), type(given) is float)
    shape = np.shape(given)
    if not per_row:
        if len(shape) > 1 and shape[1:] != (1,):
            raise ValueError(
                f"{name} has shape {shape}: give one list for all rows, or add per_row=True if "
                "each row has its own."
            )
        numbers = as_numbers(given, name, _FLOATS)
        cure = "add per_row=True if each row has its own, or ask about fewer rows at a time"
        check_answer_count(rows, len(numbers), name, cure)
        return Queries(numbers.astype(np.float64), not shape, float(np.finfo(numbers.dtype).eps))
    if len(shape) not in (1, 2) or shape[0] != rows:
        raise ValueError(
            f"{name} has shape {shape}, but X has {rows} rows: with per_row=True, give shape "
            f"({rows},) or ({rows}, m)."
        )
    check_aligned(X, given, name)
    columns = [given] if len(shape) == 1 else list(np.asanyarray(given).T)
    numbers = np.array([as_numbers(column, name) for column in columns])
    epsilon = max(map(epsilon_of, columns[:1]), default=DOUBLE_EPSILON)
    return Queries(numbers.reshape(len(columns), rows).T, len(shape) == 1, epsilon)


def _few_floats(given: Any) -> Sequence[float] | None:
    """Return a float, or a short list of floats, as a list. These need none of the slow checks."""
    listed = [given] if type(given) is float else given
    is_short = type(listed) in (list, tuple) and len(listed) <= _FEW
    return listed if is_short and {*map(type, listed)} == {float} else None


def read_clip(clip: Clip | None, X: TableLike, rows: int) -> Queries:
    """Read a lower and an upper bound. Each is None, a number, or one for each row."""
    if clip is None:
        return NO_CLIP
    if not (isinstance(clip, tuple | list) and len(clip) == 2):
        raise ValueError(
            f"clip={clip!r:.60} is not valid: give (low, high), each None, a number, or one for "
            "each row."
        )
    ends = []
    for end, side, open_end in zip(clip, ("low", "high"), (-np.inf, np.inf), strict=True):
        name = f"the {side} end of clip"
        numbers = as_numbers(open_end if end is None else end, name)
        if np.ndim(end):  # type: ignore[arg-type]
            check_length(numbers, name, rows, "X")
            check_aligned(X, end, name)
        one = Queries(numbers[:, None] if len(numbers) != 1 else numbers)
        is_wrong = np.isnan(one.numbers) | (one.numbers == -open_end)
        one.refuse(is_wrong, name, f"give a number, or {open_end} for no bound")
        ends.append(numbers)
    bounds = np.empty((np.broadcast(*ends).size, 2))
    bounds[:, 0], bounds[:, 1] = ends
    if (is_reversed := bounds[:, 0] > bounds[:, 1]).any():
        row = is_reversed.argmax()
        where = f" at row {row}" * (len(bounds) > 1)
        raise ValueError(
            f"clip goes from {bounds[row, 0]} down to {bounds[row, 1]}{where}, so it is reversed: "
            "give the low end first."
        )
    epsilon = max(epsilon_of(0.0 if end is None else end) for end in clip)
    return Queries(bounds[0] if len(bounds) == 1 else bounds, True, epsilon)


def read_shared_clip(clip: Clip | None) -> Queries:
    """Read bounds for rows that are not at hand, which cannot have their own."""
    if isinstance(clip, tuple | list) and any(end is not None and np.ndim(end) for end in clip):
        raise ValueError(
            "clip has an end for each row, which is not possible here: "
            "give one number for each end."
        )
    return read_clip(clip, None, 1)
