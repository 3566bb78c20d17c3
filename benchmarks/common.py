"""Timing, data and tables for the benchmarks."""

import ctypes
import re
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from ordinal_native._loss.likelihood import Labels, Likelihood
from ordinal_native._loss.links import LINKS

Array = NDArray[Any]


def best_seconds(jobs: Mapping[str, Callable[[], object]], turns: int = 5) -> dict[str, float]:
    """Each job's shortest time. Jobs take turns, so that a slow spell of the machine hits all."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(turns):
        for name, job in jobs.items():
            end_of_turn = time.perf_counter() + 0.04
            while (start := time.perf_counter()) < end_of_turn:
                job()
                times[name].append(time.perf_counter() - start)
    return {name: min(values) for name, values in times.items()}


def added_megabytes(job: Callable[[], object]) -> float:
    """How far one call raises the resident memory of this process, at its peak. Needs glibc."""

    def read(field: str) -> float:
        return (
            int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
            * 1024e-6
        )

    ctypes.CDLL(None).malloc_trim(0)  # or the job would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets the earlier peak
    before = read("VmRSS")
    job()
    return read("VmHWM") - before


def draw_ranks(score: Array, classes: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Thresholds and ranks of equally frequent classes under the probit model."""
    noisy = score + rng.standard_normal(len(score))
    thresholds = np.quantile(noisy, np.linspace(0, 1, classes + 1)[1:-1])
    return thresholds, np.searchsorted(thresholds, noisy)


def draw_features(rows: int, classes: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """20 features, and ranks that depend on four of them."""
    x = rng.standard_normal((rows, 20), np.float32)
    return x, draw_ranks(np.tanh(x[:, 0]) + x[:, 1] ** 2 / 2 + x[:, 2] * x[:, 3], classes, rng)[1]


def training_pass(thresholds: Array, score: Array, label: Array, link: str) -> Callable[[], object]:
    """The objective with the sums that move the thresholds, on one thread."""
    likelihood = Likelihood(LINKS[link], 1)
    return partial(likelihood.training_objective, thresholds, score, Labels(label), True)


def plain_recipe(thresholds: Array, score: Array, rank: Array) -> tuple[Array, Array]:
    """Probit derivatives the usual way, from a clipped difference of CDFs: wrong in the tails."""
    theta = np.concatenate([[-np.inf], thresholds, [np.inf]])
    low, high = theta[rank] - score, theta[rank + 1] - score
    p = (norm.cdf(high) - norm.cdf(low)).clip(1e-16)
    u, v = norm.pdf(low) / p, norm.pdf(high) / p
    low[rank == 0] = high[rank == len(thresholds)] = 0
    return v - u, (v - u) ** 2 + high * v - low * u


def print_table(title: str, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as it comes, with floats to three digits."""

    def line(cells: Iterable[object]) -> None:
        texts = (f"{float(f'{x:.3g}'):g}" if isinstance(x, float) else str(x) for x in cells)
        print("|", " | ".join(texts), "|", flush=True)

    names = list(header)
    print(f"\n{title}\n")
    line(names)
    line(["---"] * len(names))
    for row in rows:
        line(row)
