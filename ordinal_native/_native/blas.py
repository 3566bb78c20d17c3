"""A limit of one BLAS thread.

SciPy's L-BFGS wakes BLAS's threads for tiny matrices, and they then spin on cores that other work
needs.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = contextlib.ExitStack()
_open_blocks = 0  # the `one_blas_thread` blocks now open, in all Python threads


@functools.cache
def _thread_controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread within a ``with`` block.

    The limit applies to the whole process, so the last Python thread to leave lifts it.
    """
    global _open_blocks
    with _lock:
        if not _open_blocks:
            _limit.enter_context(_thread_controller().limit(limits=1, user_api="blas"))
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if not _open_blocks:
                _limit.close()
