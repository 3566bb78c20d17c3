"""Run LightGBM's distributed learners through a `Communicator`, so that it opens no socket."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, POINTER, c_int, c_int32, c_void_p
from typing import Any

from .._common.communicator import Bytes, Communicator
from . import private_api
from .parameters import Params, is_set

# The types of LightGBM's include/LightGBM/meta.h. Sizes are in bytes.
_REDUCER = CFUNCTYPE(None, c_void_p, c_void_p, c_int, c_int32)
_BLOCKS = POINTER(c_int32), POINTER(c_int32), c_int  # their starts, lengths and number
_REDUCE_SCATTER = CFUNCTYPE(
    None, c_void_p, c_int32, c_int, *_BLOCKS, c_void_p, c_int32, POINTER(_REDUCER)
)
_ALL_GATHER = CFUNCTYPE(None, c_void_p, c_int32, *_BLOCKS, c_void_p, c_int32)


def cluster_params(params: Params, workers: int) -> Params:
    """Return the parameters that make the workers train together, with one histogram layout.

    The learner is always the data-parallel one. The voting learner, which only approximates it,
    grows wrong trees on uneven or sorted shards.
    """
    return {
        "tree_learner": "data",
        "num_machines": workers,
        "force_col_wise": not is_set(params.get("force_row_wise")),
    }


@contextlib.contextmanager
def collectives_through(communicator: Communicator) -> Iterator[None]:
    """Let this thread's Boosters grow their trees with the other workers, within a block.

    Datasets must be built before, or LightGBM would look for their bins across the workers.
    """
    if communicator.size == 1:
        yield
        return
    collectives = _Collectives(communicator)
    functions = _REDUCE_SCATTER(collectives.reduce_scatter), _ALL_GATHER(collectives.all_gather)
    private_api.join_network(communicator.size, communicator.worker_index, *functions)
    try:
        yield
    finally:
        private_api.leave_network()
        if collectives.error is not None:  # the cause of whatever LightGBM raised
            raise collectives.error from None


def _memory(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


class _Collectives:
    """The two functions that LightGBM calls. Their input and output may be one buffer.

    An exception cannot pass through C. So after one, the output gets this worker's own data, and
    the network is freed, which makes LightGBM raise at its next collective.
    """

    def __init__(self, communicator: Communicator) -> None:
        self._communicator = communicator
        self.error: BaseException | None = None

    def _attempt(self, collective: Callable[..., Any], *arguments: object) -> Any:
        try:
            return collective(*arguments)
        except BaseException as error:
            self.error = self.error or error
            private_api.leave_network()
            return None

    def reduce_scatter(
        self,
        source: int,
        size: int,
        item_size: int,
        starts: Any,
        lengths: Any,
        count: int,
        output: int,
        _: int,
        reducer: Any,
    ) -> None:
        """Put in the output the sum over the workers of the block at this worker's index."""
        memory, worker_index = _memory(source, size), self._communicator.worker_index
        blocks = [memory[starts[i] : starts[i] + lengths[i]] for i in range(count)]

        def add(other: Bytes, i: int) -> None:
            if len(other) != lengths[i]:
                raise RuntimeError(
                    "The workers' histograms differ: "
                    "install the same version of LightGBM on all of them."
                )
            reducer[0](bytes(other), source + starts[i], item_size, lengths[i])

        self._attempt(self._communicator.reduce_scatter, blocks, add)
        ctypes.memmove(output, source + starts[worker_index], lengths[worker_index])

    def all_gather(
        self, source: int, size: int, starts: Any, lengths: Any, count: int, output: int, _: int
    ) -> None:
        """Put every worker's block in the output."""
        own = ctypes.string_at(source, size)
        for i, block in enumerate(
            self._attempt(self._communicator.all_gather, own) or [own] * count
        ):
            ctypes.memmove(output + starts[i], bytes(block), min(lengths[i], len(block)))
