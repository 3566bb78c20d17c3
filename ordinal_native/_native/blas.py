"""A limit of one BLAS thread.

SciPy's L-BFGS wakes BLAS's threads for tiny matrices, and they then spin on cores that other work
needs.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController


@functools.cache
def _blas_libraries() -> ThreadpoolController:
    libraries: ThreadpoolController = ThreadpoolController().select(user_api="blas")
    return libraries


@functools.cache
def _lock_of_process(process_id: int) -> threading.RLock:
    """Return a new lock after a fork, since the inherited one may be held by a lost thread."""
    return threading.RLock()


_lock_of_process(os.getpid())  # made now, before two threads can race to make it


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread within a ``with`` block.

    The limit applies to the whole process, and only the thread that set it can lift it. So Python
    threads take turns.
    """
    with _lock_of_process(os.getpid()), _blas_libraries().limit(limits=1):
        yield
