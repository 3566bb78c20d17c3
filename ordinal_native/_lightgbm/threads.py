"""How many threads a training gets, and trainings side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .._native.runtime import thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

# OpenMP's threads meet several times for each leaf. With fewer cells of X each, they gain little on
# an idle machine, and on a busy one each meeting costs a time slice.
_CELLS_PER_THREAD = 1_000_000
# Each training has a copy of its rows while it bins them. Together they stay within about 128 MB.
_CELLS_SIDE_BY_SIDE = 1 << 24


def threads_for(asked: int | None, cells: int) -> int:
    """For a training set of this many rows times columns, unless the user has `asked`."""
    return thread_count(asked or max(1, min(thread_count(None), cells // _CELLS_PER_THREAD)))


def share_threads(asked: int | None, jobs: int, cells: int) -> tuple[int, int]:
    """How many trainings to run at once, and the threads of each."""
    total = thread_count(asked)
    workers = max(1, min(total, jobs, _CELLS_SIDE_BY_SIDE // cells))
    return workers, min(total // workers, threads_for(None, cells))


def side_by_side(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int,
    on_done: Callable[[], object],
) -> list[Result]:
    """The results in order. LightGBM releases the GIL, and these threads never spin."""
    results = []
    with ThreadPoolExecutor(workers) as pool:  # on an error, its map cancels the jobs that wait
        for result in (pool.map if workers > 1 else map)(function, jobs):
            results.append(result)
            on_done()
    return results
