"""Run several trainings at once, in Python threads."""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .._lightgbm import private_api
from .._lightgbm.threads import training_threads
from .._native.runtime import thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each training has a copy of its rows while it bins them. Together they stay within about 128 MB.
_MOST_CELLS_AT_ONCE = 1 << 24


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

    `on_done` is called after each result. Python threads suffice, since LightGBM releases the GIL,
    and unlike OpenMP's they never spin while they wait.
    """
    results = []
    with ThreadPoolExecutor(workers, initializer=_unpin_thread) as pool:
        # On an error, the pool's map cancels the jobs that have not started.
        map_jobs = pool.map if workers > 1 else map
        for result in map_jobs(function, jobs):
            results.append(result)
            on_done()
    return results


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
