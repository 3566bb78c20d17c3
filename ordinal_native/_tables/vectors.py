"""Check the arguments that have a value for each row, and turn them into plain vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._common.array_types import FLOAT_TYPES, Array, Floats, frozen
from .._common.communicator import ONE_MACHINE, Communicator
from .._common.messages import first_few, warn
from .cells import as_python
from .frames import Column, pandas_index

_MOST_THRESHOLDS = 1_000_000


def as_vector(values: ArrayLike, name: str) -> Array:
    """Convert a scalar, a sequence or a single column to an array of shape (n,)."""
    if hasattr(type(values), "__ordinal_order__"):  # marks Ranges, whose module imports this one
        raise TypeError(
            f"{name} is Ranges, which cannot be used here: give exact values. Ranges are for "
            "fitting LGBMOrdinalClassifier and LGBMOrdinalRegressor, for OrdinalLoss and "
            "fit_thresholds, and for the log loss, the CRPS and the concordance."
        )
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        row = np.flatnonzero(np.ma.getmaskarray(values))[0]
        raise ValueError(f"{name} is masked at row {row}: drop or fill the masked rows.")
    column = Column.of(values)
    array = np.asarray(values) if column is None else column.values()
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        array = np.asarray(values, dtype=object)  # NumPy would turn 1 or NaN beside text into text
    if array.ndim == 1:
        return array
    if array.ndim == 0 or array.shape[1:] == (1,):
        return array.reshape(-1)
    raise ValueError(f"{name} has shape {array.shape}: give one value for each row, shape (n,).")


def as_numbers(values: ArrayLike, name: str, types: Sequence[DTypeLike] = (np.float64,)) -> Array:
    """Convert values to a contiguous, aligned vector of numbers.

    A dtype among `types` is kept, and any other is converted to ``types[0]``.
    """
    array = as_vector(values, name)
    if array.dtype in types and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.names:
        raise _fields_error(array.dtype, name)
    for row, value in enumerate(array if array.dtype.kind in "OSU" else ()):
        if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
            raise TypeError(
                f"{name} is {as_python(value)!r:.60} at row {row}: every value must be a number."
            )
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{name} has dtype {array.dtype}: convert it to real numbers.")
    return np.require(array, array.dtype if array.dtype in types else types[0], ["C", "A", "E"])


def _fields_error(dtype: np.dtype[np.void], name: str) -> TypeError:
    """Build the error for a structured array, which scikit-survival uses for event and time."""
    fields = sorted(dtype.names or (), key=lambda field: dtype[field].kind != "b")
    event, time = (f"y[{field!r}]" for field in (fields if len(fields) == 2 else ("event", "time")))
    return TypeError(
        f"{name} is a structured array: give plain numbers or, for censored times, "
        f"Ranges({time}, np.where({event}, {time}, np.inf))."
    )


def check_length(array: Array, name: str, rows: int, other: str) -> None:
    """Refuse an array whose length is not `rows`, the length of the argument named `other`."""
    if len(array) != rows:
        raise ValueError(
            f"{name} has {len(array)} rows but {other} has {rows}: give one value for each row."
        )


class NotFiniteError(ValueError):
    """A value is NaN or infinite."""


def check_finite(values: Array, name: str) -> None:
    """Refuse NaN and infinity."""
    finite = np.isfinite(values)
    if not finite.all():
        row = int(finite.argmin())
        raise NotFiniteError(f"{name} is {values[row]} at row {row}: every value must be finite.")


def check_weight(weight: Array, name: str) -> None:
    """Refuse weights that are negative, NaN or infinite."""
    valid = (weight >= 0) & (weight < np.inf)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"{name} is {weight[row]} at row {row}: weights must be finite and not negative. "
            "Use 0 to ignore a row."
        )


def as_weight(
    weight: ArrayLike | None, name: str, rows: int, communicator: Communicator = ONE_MACHINE
) -> Array | None:
    """Convert weights to a checked float vector with a positive total. None stays None."""
    if not communicator.total(weight is not None):
        return None
    array = np.ones(rows) if weight is None else as_numbers(weight, name, FLOAT_TYPES)
    check_length(array, name, rows, "y")
    check_weight(array, name)
    if not communicator.total(array.any()):
        raise ValueError(f"{name} is zero in every row: give some row a positive weight.")
    return array


def warn_of_uneven_weights(
    weight: Array, name: str, communicator: Communicator = ONE_MACHINE
) -> None:
    """Warn if a few weights are so large that the effective number of rows is tiny."""
    largest = communicator.extremes(weight)[1]
    fraction = weight / np.float64(largest)
    sums = fraction.sum(), np.square(fraction).sum(), np.count_nonzero(weight), len(weight)
    total, squares, positive, rows = communicator.total(sums)
    if (effective := total**2 / squares) < min(positive / 20, 50):
        where = f" at row {weight.argmax()}" if communicator.size == 1 else ""
        warn(
            f"{name} is {largest:g}{where}, and so uneven that "
            f"{rows:.0f} rows count as about {effective:.0f}. Correct or cap the largest."
        )


def as_offset(offset: ArrayLike | None, name: str, rows: int) -> Floats | None:
    """Convert offsets to a finite float64 vector of length `rows`. None stays None."""
    if offset is None:
        return None
    if np.size(offset) > rows > 0 and np.size(offset) % rows == 0:
        raise ValueError(
            f"{name} has {np.size(offset) // rows} values for each row, as for multiclass, which "
            "has no ordinal meaning: there is one score, so give one value for each row."
        )
    array = as_numbers(offset, name)
    check_length(array, name, rows, "y")
    check_finite(array, name)
    return array


def as_increasing(values: ArrayLike, name: str) -> Floats:
    """Return a read-only copy of cut points, which must be finite and strictly increasing.

    A leading -inf together with a trailing inf is accepted and removed.
    """
    cuts = as_numbers(values, name)
    if len(cuts) >= 2 and cuts[0] == -np.inf and cuts[-1] == np.inf:
        cuts = cuts[1:-1]
    if len(cuts) > _MOST_THRESHOLDS:
        raise ValueError(
            f"{name} has {len(cuts):,} values, and the limit is {_MOST_THRESHOLDS:,}: give the K-1 "
            "thresholds, and not a value for each row."
        )
    if len(cuts) == 0:
        raise ValueError(f"{name} is empty: K levels need K-1 finite values, so at least one.")
    if not np.isfinite(cuts).all():
        raise ValueError(
            f"{name} holds {cuts[~np.isfinite(cuts)][0]}: give finite values, with or without "
            "one -inf before and one inf after them."
        )
    rising = cuts[1:] > cuts[:-1]
    if not rising.all():
        i = int(rising.argmin())
        raise ValueError(
            f"{name} must be strictly increasing, but {cuts[i]} is followed by {cuts[i + 1]}: "
            "sort the values and remove ties."
        )
    return frozen(cuts)


def check_aligned(X: object, other: object, name: str, x_name: str = "X") -> None:
    """Refuse `other` if it has the pandas index of X in another order.

    Rows are paired by position. To align them would do harm where the positions are right.
    """
    x_index = pandas_index(X)
    indexes = getattr(other, "__ordinal_indexes__", None) or [pandas_index(other)]  # of `Ranges`
    for index in indexes:
        if x_index is None or index is None or len(x_index) != len(index) or x_index.equals(index):
            continue
        if index.isin(x_index).all() and x_index.isin(index).all():
            raise ValueError(
                f"{name} has the index of {x_name} in another order ({first_few(index)} against "
                f"{first_few(x_index)}), but rows are paired by position. Select it with "
                f".loc[{x_name}.index]; or, if the positions are right, pass it as an array."
            )
