"""Memory for the gradients and Hessians that the kernels write."""

import collections
import weakref

import numpy as np

from .._common.array_types import Array

_CACHE_LINE = 64  # bytes; streaming stores write whole cache lines
# malloc recycles smaller blocks itself. Larger ones go back to the system, and getting their
# pages again, zeroed, costs half as much as computing the derivatives.
_RECYCLED_BYTES = 1 << 24
_FEW_ROWS = 1 << 14  # below this, aligning the arrays costs more than it saves


class PairPool:
    """Hands out pairs of arrays, and reuses the memory of a large pair once nothing views it."""

    def __init__(self) -> None:
        self._spare: collections.deque[Array] = collections.deque(maxlen=1)

    def take(self, rows: int, dtype: str) -> tuple[Array, Array]:
        """Return two uninitialised, contiguous vectors. Long ones start on cache lines."""
        if rows < _FEW_ROWS:
            return np.empty(rows, dtype), np.empty(rows, dtype)
        size = rows * np.dtype(dtype).itemsize
        padded_size = size + -size % _CACHE_LINE
        memory = self._allocate(2 * padded_size + _CACHE_LINE)
        first = -memory.ctypes.data % _CACHE_LINE
        second = first + padded_size
        return memory[first : first + size].view(dtype), memory[second : second + size].view(dtype)

    def _allocate(self, size: int) -> Array:
        """Return `size` bytes. A large block returns to the pool when its last view is freed."""
        if size < _RECYCLED_BYTES:
            return np.empty(size, np.uint8)
        try:
            block = self._spare.pop()
        except IndexError:
            block = np.empty(0, np.uint8)
        if len(block) != size:
            block = np.empty(size, np.uint8)
        # Every view of `lease` keeps `lease` itself alive, because its base is not an array.
        lease = np.frombuffer(block.data, np.uint8)
        weakref.finalize(lease, self._spare.append, block)
        return lease
