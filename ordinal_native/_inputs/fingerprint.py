"""A small sample of the training rows' hashes, to notice when those rows are given as new ones."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from .._common.array_types import Array, Record
from .._common.messages import warn
from .dependent_rows import dependent_units
from .rows import Rows
from .twins import hashes_of

_KEPT = 256  # hashes: some of them are then found among any few percent of the rows
_BITS = 32  # of each hash; too few to tell anything about the row
_SHARE_TO_WARN_OF = 0.25  # of the rows that would otherwise be new
_FALSE_ALARMS = 1e-3
_OFTEN = 0.1


def short_hashes(hashes: Array) -> Array:
    """Cut the results of `row_hashes` to the bits that a `Fingerprint` compares."""
    return hashes >> np.uint64(64 - _BITS)


class Fingerprint(NamedTuple):
    """The smallest hashes of the training rows, and the share of new rows that would match."""

    smallest: list[int]
    natural_share: float

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Hash the rows. By Good and Turing, new rows have twins among them as often as they do."""
        hashes = short_hashes(hashes_of(rows))
        distinct, counts = np.unique(hashes, return_counts=True)
        with_twin = int(counts[counts > 1].sum())
        if with_twin > _OFTEN * len(rows) and dependent_units(rows, None) is not None:
            with_twin = 0  # they are copies, and say nothing about new rows
        return cls(distinct[:_KEPT].tolist(), (with_twin + 1) / (len(rows) + 1))

    def record(self) -> Record:
        """Return the fields as JSON can hold them. ``Fingerprint(**record)`` is the inverse."""
        return self._asdict()

    def warn_if_seen(self, hashes: Array, name: str) -> None:
        """Warn if many of the rows with these `row_hashes` are training rows."""
        distinct = np.unique(short_hashes(hashes))
        comparable = distinct[distinct <= self.smallest[-1]]
        seen, natural = int(np.isin(comparable, self.smallest).sum()), self.natural_share
        is_many = seen > len(comparable) * (natural + _SHARE_TO_WARN_OF * (1 - natural))
        if is_many and special.bdtrc(seen - 1, len(comparable), natural) < _FALSE_ALARMS:
            warn(
                f"{name} holds rows that the model was trained on, so the intervals will be too "
                "narrow. Calibrate on rows that fit has not seen."
            )
