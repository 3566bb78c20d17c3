"""Sums and lists over the workers that share a training. On one machine they cost nothing.

Every worker runs the same code on its own rows, and must make the same calls here in the same
order. So a branch around such a call may depend only on what an earlier call gave to all. Nor may a
call be made under a lock, such as that of ``cached_property`` in Python 3.11.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .array_types import Array, Floats

Bytes: TypeAlias = bytes | bytearray | memoryview


class Communicator:
    """The only worker of a training. A subclass adds others, by the methods that pass bytes."""

    size, worker_index = 1, 0  # the number of workers, and this one's place among them

    def all_gather(self, block: Bytes) -> list[Bytes]:
        """Give a block to every worker, and return all workers' blocks in their order."""
        return [block]

    def reduce_scatter(self, blocks: list[Bytes], add: Callable[[Bytes, int], None]) -> None:
        """Add every other worker's block number `worker_index` to this worker's.

        ``add(other, i)`` must add another worker's bytes to ``blocks[i]``, in place.
        """

    def end_round(self) -> None:
        """Note that a round of boosting is complete."""

    def total(self, values: ArrayLike | Sequence[object]) -> Floats:
        """Add up an array that has one shape on all workers. All get the same bits."""
        own = np.asarray(values, np.float64)
        if self.size == 1:
            return own
        parts = [np.frombuffer(block) for block in self.all_gather(own.tobytes())]
        return np.asarray(np.sum(parts, axis=0).reshape(own.shape))

    def average(self, values: Array, weights: Array | None) -> float:
        """Return the weighted mean of all workers' values."""
        if self.size == 1:
            return float(np.average(values, weights=weights))
        weights = np.ones(np.size(values)) if weights is None else weights
        weighted, weight = self.total([np.sum(weights * values, where=weights > 0), weights.sum()])
        return float(weighted / weight)

    def extremes(self, values: Array) -> tuple[float, float]:
        """Return the least and the greatest of all workers' values."""
        found = self.joined(np.array([values.min(), values.max()] if len(values) else [], float))
        return float(found.min(initial=np.inf)), float(found.max(initial=-np.inf))

    def joined(self, array: Array) -> Array:
        """Join all workers' arrays of numbers along their first axis."""
        if self.size == 1:
            return array
        # NumPy's own format is read with the ast module, which is not safe in several threads.
        layouts = self.listed([array.dtype.str, array.shape])
        blocks = self.all_gather(array.tobytes())
        return np.concatenate(
            [
                np.frombuffer(block, dtype).reshape(shape)
                for block, (dtype, shape) in zip(blocks, layouts, strict=True)
            ]
        )

    def listed(self, value: object) -> list[Any]:
        """Return every worker's value, as JSON gives it back. Nothing is ever unpickled."""
        return [json.loads(bytes(block)) for block in self.all_gather(json.dumps(value).encode())]


ONE_MACHINE = Communicator()
