"""Run several trainings at once, in Python threads."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar, cast

from .._lightgbm.threads import training_threads
from .._native.runtime import thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each training has a copy of its rows while it bins them. Together they stay within about 128 MB.
_MOST_CELLS_AT_ONCE = 1 << 24

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class _AbandonedError(Exception):
    """Ends a job whose result is no longer wanted."""


def divide_threads(asked: int | None, jobs: int, cells: int) -> tuple[int, int]:
    """Return how many of `jobs` trainings to run at once, and the thread count of each."""
    total = thread_count(asked)
    at_once = max(1, min(total, jobs, _MOST_CELLS_AT_ONCE // cells))
    return at_once, min(total // at_once, training_threads(None, cells))


def side_by_side(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    at_once: int,
    on_done: Callable[[], object] = lambda: None,
) -> list[Result]:
    """Run `function` on each job in threads, so many `at_once`, and return the results in order.

    The calling thread is one of them, and takes the first job. `on_done` is called after each job.
    Python threads suffice, since LightGBM releases the GIL, and unlike OpenMP's they never spin
    while they wait.
    """
    is_abandoned = threading.Event()

    def run(job: Job) -> Result | None:
        """Return a job's result, or None if another job has failed."""
        _abandoned.set(is_abandoned)
        try:
            stop_if_abandoned()
            result = function(job)
        except _AbandonedError:
            return None
        except BaseException:
            is_abandoned.set()
            raise
        on_done()
        return result

    with ThreadPoolExecutor(max(at_once - 1, 1)) as pool:
        try:
            futures = {i: pool.submit(run, job) for i, job in enumerate(jobs) if i and at_once > 1}
            own = {
                i: copy_context().run(run, job)
                for i, job in enumerate(jobs)
                if i not in futures or futures[i].cancel()  # so the pool had not started it
            }
            results = [own[i] if i in own else futures[i].result() for i in range(len(jobs))]
        finally:
            is_abandoned.set()  # in case Ctrl-C came while this thread waited
    return cast(list[Result], results)


def stop_if_abandoned() -> None:
    """End this thread's training if one beside it has failed, or was interrupted."""
    is_abandoned = _abandoned.get()
    if is_abandoned is not None and is_abandoned.is_set():
        raise _AbandonedError
