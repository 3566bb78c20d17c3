"""A small sample of the training rows' hashes, to notice when those rows are given as new ones."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from .._common.array_types import Array
from .dependent_rows import hashes_of, originals
from .problem import Rows

_KEPT = 256  # hashes: some of them are then found among any few percent of the rows
_FRACTION_TO_REFUSE = 0.25  # of the rows that would otherwise be new
_FALSE_ALARMS = 1e-3
_MANY_DUPLICATES = 0.1  # with such a fraction of duplicates, look whether they are copies


class Fingerprint(NamedTuple):
    """The smallest hashes of the training rows, and the fraction of new rows that would match.

    It must never be stored: anyone could find the rows by trying values until the hashes match.
    """

    smallest: Array
    natural_fraction: float

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Hash the rows, and estimate the chance that a new row equals one (Good-Turing)."""
        distinct, counts = np.unique(hashes_of(rows), return_counts=True)
        with_duplicate = int(counts[counts > 1].sum())
        if with_duplicate > _MANY_DUPLICATES * len(rows) and originals(rows) is not None:
            with_duplicate = 0  # they are copies, and say nothing about new rows
        return cls(distinct[:_KEPT].copy(), (with_duplicate + 1) / (len(rows) + 1))

    def refuse_if_seen(self, hashes: Array, name: str) -> None:
        """Refuse the rows with these `row_hashes` if many of them are training rows."""
        comparable = np.unique(hashes[hashes <= self.smallest[-1]])
        seen, natural = int(np.isin(comparable, self.smallest).sum()), self.natural_fraction
        is_many = seen > len(comparable) * (natural + _FRACTION_TO_REFUSE * (1 - natural))
        if is_many and special.bdtrc(seen - 1, len(comparable), natural) < _FALSE_ALARMS:
            raise ValueError(
                f"{name} holds rows that the model was trained on, so the intervals would be too "
                "narrow: calibrate on rows that fit has not seen."
            )
