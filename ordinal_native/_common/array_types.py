"""The types of arrays and records that the whole package passes around."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray


class HasArray(Protocol):
    """Any object that NumPy can convert to an array, such as a series."""

    def __array__(self) -> NDArray[Any]: ...


Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ranks: TypeAlias = NDArray[np.int32]
Numbers: TypeAlias = HasArray | Sequence[float]  # unlike ArrayLike, this leaves out text
Record: TypeAlias = dict[str, Any]  # the state of an object, as a model file or pickle stores it
FLOAT_TYPES = np.dtype(np.float64), np.dtype(np.float32)


def frozen(array: Array) -> Array:
    """Return a read-only copy of the array."""
    copy = array.copy()
    copy.flags.writeable = False
    return copy
