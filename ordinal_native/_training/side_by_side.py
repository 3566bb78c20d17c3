"""Run several trainings at once, in Python threads."""

import contextlib
import ctypes
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import TypeVar

from .._lightgbm import private_api
from .._lightgbm.threads import training_threads
from .._native.runtime import thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each training has a copy of its rows while it bins them. Together they stay within about 128 MB.
_MOST_CELLS_AT_ONCE = 1 << 24

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class _AbandonedError(Exception):
    """Ends a job whose result is no longer wanted."""


def share_threads(asked: int | None, jobs: int, cells: int) -> tuple[int, int]:
    """Return how many of `jobs` trainings to run at once, and the thread count of each."""
    total = thread_count(asked)
    workers = max(1, min(total, jobs, _MOST_CELLS_AT_ONCE // cells))
    return workers, min(total // workers, training_threads(None, cells))


def side_by_side(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int,
    on_done: Callable[[], object] = lambda: None,
) -> list[Result]:
    """Run `function` on each job in `workers` threads, and return the results in order.

    The calling thread is one of them, and takes the first job. `on_done` is called after each job.
    Python threads suffice, since LightGBM releases the GIL, and unlike OpenMP's they never spin
    while they wait.
    """
    results: dict[int, Result] = {}
    is_abandoned = threading.Event()
    waiting: SimpleQueue[int | None] = SimpleQueue()
    for place in [*range(1, len(jobs)), *[None] * workers]:  # each worker ends at a None
        waiting.put(place)

    def work(*first: int) -> None:
        """Do jobs until none are left, or one fails in any thread."""
        _abandoned.set(is_abandoned)
        try:
            with _unpinned() if workers > 1 else contextlib.nullcontext():
                for i in itertools.chain(first, iter(waiting.get, None)):
                    stop_if_abandoned()
                    results[i] = function(jobs[i])
                    on_done()
        except _AbandonedError:
            pass
        except BaseException:
            is_abandoned.set()
            raise

    with ThreadPoolExecutor(workers) as pool:
        try:
            others = [pool.submit(work) for _ in range(workers - 1)]
            copy_context().run(work, 0)
            for other in others:
                other.result()
        finally:
            is_abandoned.set()  # in case Ctrl-C came while this thread waited
    return [results[i] for i in range(len(jobs))]


def stop_if_abandoned() -> None:
    """End this thread's training if one beside it has failed, or was interrupted."""
    is_abandoned = _abandoned.get()
    if is_abandoned is not None and is_abandoned.is_set():
        raise _AbandonedError


@contextlib.contextmanager
def _unpinned() -> Iterator[None]:
    """Let this thread run on all of OpenMP's CPUs, within a block."""
    cpus = _cpus_if_pinned()
    if not cpus:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _cpus_if_pinned() -> set[int]:
    """Return all of OpenMP's CPUs, or none if it pins no threads.

    With OMP_PROC_BIND, OpenMP pins every thread that calls it to the same first CPU, once.
    """
    names = "place_num", "num_places", "place_num_procs", "place_proc_ids"
    own_place, place_count, size_of, list_cpus = (
        private_api.openmp_function(f"omp_get_{name}") for name in names
    )
    cpus: set[int] = set()
    if not (own_place and place_count and size_of and list_cpus) or own_place() < 0:
        return cpus  # that call did the pinning, if there is any
    for place in range(place_count() if hasattr(os, "sched_setaffinity") else 0):
        in_place = (ctypes.c_int * size_of(place))()
        list_cpus(place, in_place)
        cpus.update(in_place)
    return cpus
