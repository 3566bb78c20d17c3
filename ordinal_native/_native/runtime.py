"""The compiled extension, and the choices made for it: instruction set and thread counts."""

import contextlib
import functools
import numbers
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

import joblib
from threadpoolctl import ThreadpoolController

from .._common.pickling import exported

try:
    import ordinal_native._native.kernels as kernels
except ModuleNotFoundError as error:
    raise ImportError(
        f"ordinal_native was imported from {Path(__file__).parents[1]}, a source folder whose "
        "kernels are not built. Start Python in another folder to use an installed copy, or build "
        "this one with `pip install -e .`."
    ) from error

__all__ = ["SIMD", "build_info", "check_n_threads", "kernels", "simd_index", "thread_count"]


def _choose_simd() -> str:
    """Return the instruction set that ORDINAL_NATIVE_SIMD names, or else the widest available."""
    available = kernels.simd_available()
    wanted = os.environ.get("ORDINAL_NATIVE_SIMD", "").strip().lower() or available[-1]
    if wanted not in available:
        known = wanted in kernels.INSTRUCTION_SETS
        cause = (
            "this processor or build lacks that instruction set"
            if known
            else "there is no such instruction set"
        )
        raise ValueError(
            f"ORDINAL_NATIVE_SIMD={wanted}: {cause}. Unset it, or use one of {available}."
        )
    return wanted


SIMD = _choose_simd()
_INDEX_OF_SIMD = {name: i for i, name in enumerate(kernels.INSTRUCTION_SETS)}
_WITHOUT_VECTORS = (
    "This build has no vector kernels, which are many times as fast. On Windows for x86-64, add "
    "LLVM or Visual Studio's C++ Clang tools, and install the package again with "
    "`pip install --force-reinstall --no-deps --no-cache-dir`."
)
_MOST_THREADS = 1 << 16  # fits a C int
_process_with_threads = os.getpid()


def simd_index() -> int:
    """Return the instruction set in use, as its index in INSTRUCTION_SETS."""
    return _INDEX_OF_SIMD[SIMD]


@functools.cache
def _cpu_quota() -> int:
    """Count the CPUs that this process may use, under a container's quota that OpenMP ignores."""
    # With these, OpenMP pins the main thread, whose affinity then shows one CPU.
    has_places = bool(os.environ.get("OMP_PLACES") or os.environ.get("GOMP_CPU_AFFINITY"))
    binding = os.environ.get("OMP_PROC_BIND", "").strip().lower()
    is_pinned = binding != "false" and (has_places or bool(binding))
    return _MOST_THREADS if is_pinned else int(joblib.cpu_count())


def is_forked() -> bool:
    """Tell whether this process was forked after the import, and so must not use OpenMP.

    A forked child inherits OpenMP's record of threads that it does not have.
    """
    return os.getpid() != _process_with_threads


def check_n_threads(n_threads: int | None) -> int | None:
    """Return `n_threads` as a positive int or None, and raise for anything else."""
    if n_threads is None:
        return None
    if not isinstance(n_threads, numbers.Integral) or n_threads < 1:
        raise ValueError(
            f"n_threads={n_threads!r} is not valid: give a positive integer, or None for all CPUs."
        )
    return int(n_threads)


def thread_count(n_threads: int | None) -> int:
    """Return the most threads that a call may use. None asks for all available CPUs."""
    if n_threads == 1 or is_forked():
        return 1
    if n_threads is None:
        return min(kernels.max_threads(), _cpu_quota())
    return min(n_threads, _MOST_THREADS)


class BuildInfo(TypedDict):
    """The result of `build_info`."""

    openmp: bool
    simd: str
    simd_available: list[str]
    threads: int
    compiler: str
    advice: str


@exported
def build_info() -> BuildInfo:
    """Report how the kernels were built, and how they run in this process.

    Returns
    -------
    dict
        "openmp": whether there are threads. "simd": the instruction set in use, and
        "simd_available": those that ``ORDINAL_NATIVE_SIMD`` can choose. "threads": the most by
        default. "compiler". "advice": how to get the vector kernels, if this build has none, and
        else empty.

    Examples
    --------
    >>> "scalar" in on.build_info()["simd_available"]
    True
    """
    return {
        "openmp": kernels.OPENMP,
        "simd": SIMD,
        "simd_available": kernels.simd_available(),
        "threads": thread_count(None),
        "compiler": kernels.COMPILED_BY,
        "advice": _WITHOUT_VECTORS if kernels.simd_available() == ["scalar"] else "",
    }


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

    SciPy's L-BFGS wakes BLAS's threads for tiny matrices, and they then spin on cores that other
    work needs.
    """
    with _lock_of_process(os.getpid()), _blas_libraries().limit(limits=1):
        yield
