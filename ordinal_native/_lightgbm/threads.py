"""The one place that decides how many threads LightGBM gets, and how it gets them.

LightGBM keeps its parameter ``num_threads`` once for the whole process, and sizes its buffers by
it. So two calls at once with different counts corrupt memory. With ``num_threads=0`` it asks
OpenMP, whose count belongs to the calling thread.
"""

import contextlib
import threading
from collections.abc import Iterator

from .._native.runtime import thread_count
from . import private_api

# OpenMP's threads synchronise several times for each leaf. With fewer cells of X each, they gain
# little on an idle machine, and on a busy one each barrier costs a time slice.
_CELLS_PER_THREAD = 1_000_000

_lock = threading.Lock()
_running_counts: list[int] = []  # one entry, all equal, for each open `_count_of_process` block


def training_threads(asked: int | None, cells: int) -> int:
    """Return the thread count for a training: `asked`, or else one to suit rows times columns."""
    if asked:
        return thread_count(asked)
    return max(1, min(thread_count(None), cells // _CELLS_PER_THREAD))


@contextlib.contextmanager
def lightgbm_threads(asked: int | None) -> Iterator[int]:
    """Run LightGBM on so many threads within a block. Yield the ``num_threads`` to give it."""
    private_api.limit_threads_after_fork()
    count = thread_count(asked)
    set_count = private_api.openmp_function("omp_set_num_threads")
    get_count = private_api.openmp_function("omp_get_max_threads")
    if set_count is None or get_count is None:
        with _count_of_process(count) as shared:
            yield shared
        return
    before = get_count()
    set_count(count)
    try:
        yield 0
    finally:
        set_count(before)


@contextlib.contextmanager
def _count_of_process(count: int) -> Iterator[int]:
    """Yield the count of any call that is already running, or else this one.

    This serves on Windows, whose OpenMP has no count for each thread.
    """
    with _lock:
        shared = _running_counts[0] if _running_counts else count
        _running_counts.append(shared)
    try:
        yield shared
    finally:
        with _lock:
            _running_counts.pop()
