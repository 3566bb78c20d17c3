"""X and the arrays that go with its rows, as the user gave them."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array
from .._tables.frames import Column
from .._tables.tables import TableLike, as_table, columns_to_read
from .._tables.vectors import as_vector, as_weight, check_aligned, check_length
from .labels import missing_rows
from .ranges import Ranges
from .target import ClassWeight

_ARGUMENTS = {"y": "y", "weight": "sample_weight", "subjects": "groups", "offset": "init_score"}


class GivenRows(NamedTuple):
    """The rows to train, to validate or to score on."""

    X: TableLike
    y: ArrayLike
    weight: ArrayLike | None = None
    subjects: ArrayLike | None = None
    offset: ArrayLike | None = None
    class_weight: ClassWeight = None  # a validation set without one takes training's

    def paired(self, of_what: str = "") -> Self:
        """Check that the arrays are in X's order, and leave out rows that are empty in X and y.

        Such a row gets the weight 0 and another row's label, so that all rows keep their numbers.
        """
        for field, name in _ARGUMENTS.items():
            check_aligned(self.X, getattr(self, field), name + of_what)
        is_empty = self._empty_rows()
        if is_empty is None:
            return self
        rows = np.where(is_empty, is_empty.argmin(), np.arange(len(is_empty)))
        filled: dict[str, Any] = {"weight": np.ones(len(rows))}
        for field, name in _ARGUMENTS.items():
            if hasattr(given := getattr(self, field), "__len__"):  # and is not None, or one number
                values, column = as_vector(given, name + of_what), Column.of(given)
                check_length(values, name + of_what, len(rows), "X")
                filled[field] = column.take(rows) if column and field == "y" else values[rows]
        filled["weight"] = np.where(is_empty, 0, filled["weight"])
        return self._replace(**filled)

    def _empty_rows(self) -> Array | None:
        """Return a mask of the rows that hold nothing, or None if there are none."""
        if isinstance(self.y, Ranges):
            return None
        labels = as_vector(self.y, "y")
        rows = missing_rows(labels)
        if not 0 < len(rows) < len(labels) or (table := as_table(self.X)).shape[0] != len(labels):
            return None
        for column in columns_to_read(table, range(table.shape[1])).values():
            rows = rows[missing_rows(column.values()[rows])]
        return np.isin(np.arange(len(labels)), rows) if len(rows) else None


def weight_of_rows(given: ArrayLike | None, data: object, rows: int, name: str) -> Array | None:
    """Check the ``sample_weight`` for the `rows` of some data, whose argument has that `name`."""
    check_aligned(data, given, "sample_weight", name)
    if given is not None:
        check_length(as_vector(given, "sample_weight"), "sample_weight", rows, name)
    return as_weight(given, "sample_weight", rows)
