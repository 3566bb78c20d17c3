"""The number of threads for a training, and several trainings run in parallel."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .._native.runtime import thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

# OpenMP's threads synchronise several times for each leaf. With fewer cells of X each, they gain
# little on an idle machine, and on a busy one each barrier costs a time slice.
_CELLS_PER_THREAD = 1_000_000
# Each training has a copy of its rows while it bins them. Together they stay within about 128 MB.
_MOST_CELLS_AT_ONCE = 1 << 24


def training_threads(asked: int | None, cells: int) -> int:
    """Return the thread count for a training: `asked`, or else one to suit rows times columns."""
    if asked:
        return thread_count(asked)
    useful = max(1, min(thread_count(None), cells // _CELLS_PER_THREAD))
    return thread_count(useful)


def share_threads(asked: int | None, jobs: int, cells: int) -> tuple[int, int]:
    """Return how many of `jobs` trainings to run at once, and the thread count of each."""
    total = thread_count(asked)
    workers = max(1, min(total, jobs, _MOST_CELLS_AT_ONCE // cells))
    return workers, min(total // workers, training_threads(None, cells))


def side_by_side(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int,
    on_done: Callable[[], object],
) -> list[Result]:
    """Run `function` on each job in `workers` threads, and return the results in order.

    `on_done` is called after each result. Python threads suffice, since LightGBM releases the GIL,
    and unlike OpenMP's they never spin while they wait.
    """
    results = []
    with ThreadPoolExecutor(workers) as pool:
        # On an error, the pool's map cancels the jobs that have not started.
        map_jobs = pool.map if workers > 1 else map
        for result in map_jobs(function, jobs):
            results.append(result)
            on_done()
    return results
