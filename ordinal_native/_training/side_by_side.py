"""Run several trainings at once, in Python threads."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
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
    waiting = deque(enumerate(jobs))
    has_failed = threading.Event()

    def work(own_jobs: deque[tuple[int, Job]]) -> None:
        """Do jobs until none are left, or one fails in any thread."""
        token = _abandoned.set(has_failed)
        try:
            while not has_failed.is_set():
                try:
                    i, job = (own_jobs or waiting).popleft()
                except IndexError:
                    return
                results[i] = function(job)
                on_done()
        except _AbandonedError:
            pass
        except BaseException:
            has_failed.set()
            raise
        finally:
            _abandoned.reset(token)

    first_job = deque([waiting.popleft()])
    with ThreadPoolExecutor(workers, initializer=_unpin_thread) as pool:
        try:
            others = [pool.submit(work, deque()) for _ in range(workers - 1)]
            work(first_job)
            for other in others:
                other.result()
        finally:
            has_failed.set()  # if Ctrl-C came while this thread waited
    return [results[i] for i in range(len(jobs))]


def stop_if_abandoned() -> None:
    """End this thread's training if one beside it has failed, or was interrupted."""
    has_failed = _abandoned.get()
    if has_failed is not None and has_failed.is_set():
        raise _AbandonedError


def _unpin_thread() -> None:
    """Let this new thread run on all of OpenMP's CPUs.

    With OMP_PROC_BIND, OpenMP pins every thread that calls it to the same first CPU, once.
    """
    names = "place_num", "num_places", "place_num_procs", "place_proc_ids"
    own_place, place_count, size_of, list_cpus = (
        private_api.openmp_function(f"omp_get_{name}") for name in names
    )
    if not (own_place and place_count and size_of and list_cpus) or own_place() < 0:
        return  # that call did the pinning, if there is any
    cpus: set[int] = set()
    for place in range(place_count()):
        in_place = (ctypes.c_int * size_of(place))()
        list_cpus(place, in_place)
        cpus.update(in_place)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cpus)
