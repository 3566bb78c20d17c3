"""Time the kernels beside SciPy and the memory floor. Run it on an idle machine.

usage: python benchmarks/kernel.py [--plot FILE]
"""

import argparse
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import ordinal_native as on
from common import best_seconds, draw_ranks, plain_recipe, print_table, training_pass
from ordinal_native import reference
from ordinal_native._loss.links import LINKS
from ordinal_native._native import runtime

Jobs = dict[str, Callable[[], object]]
MILLION = 1_000_000


class Case:
    """Scores and labels, in the types that LightGBM hands to an objective."""

    def __init__(self, rows: int, classes: int = 5, deviation: float = 1.5) -> None:
        rng = np.random.default_rng(0)
        self.score = deviation * rng.standard_normal(rows)
        self.thresholds, self.rank = draw_ranks(self.score, classes, rng)
        self.label = self.rank.astype(np.float32)

    def loss(self, link: str = "probit", threads: int = 1) -> on.OrdinalLoss:
        """The loss with this case's thresholds."""
        return on.OrdinalLoss(self.thresholds, link, n_threads=threads)

    def jobs(self, *names: str, link: str = "probit") -> Jobs:
        """The named ways to get gradients and Hessians, and the floor under them."""
        one, two = self.loss(link), self.loss(link, threads=2)
        plain = self.thresholds, self.score, self.rank
        out = np.empty((2, len(self.score)), np.float32)

        def move_the_bytes() -> None:
            np.copyto(out[0], self.score, casting="same_kind")
            np.copyto(out[1], self.label)

        jobs: Jobs = {
            "plain recipe": partial(plain_recipe, *plain),
            "reference.py": partial(reference.grad_hess, *plain, link),
            "objective": partial(one.sklearn_obj, self.label, self.score),
            "2 threads": partial(two.sklearn_obj, self.label, self.score),
            "with sums": training_pass(self.thresholds, self.score, self.label, link),
            "float64": partial(one.grad_hess, self.score, self.label),
            "nll": partial(one.nll, self.score, self.label),
            "predict_proba": partial(one.predict_proba, self.score),
            "memory floor": move_the_bytes,
        }
        return {name: jobs[name] for name in names}

    def time(self, *names: str, link: str = "probit") -> list[float]:
        """Nanoseconds for each row."""
        seconds = best_seconds(self.jobs(*names, link=link), turns=5)
        return [1e9 * seconds[name] / len(self.score) for name in names]


def by_rows(plot: str | None) -> None:
    """The main comparison, and its picture."""
    names = "plain recipe", "reference.py", "objective", "2 threads", "with sums", "memory floor"
    sizes = [10**power for power in range(3, 8)]
    times = np.array([Case(rows).time(*names) for rows in sizes])
    rows = ([f"{n:,}", *t, t[0] / t[2]] for n, t in zip(sizes, times, strict=True))
    print_table("ns per row; probit, K = 5", ["rows", *names, "speed-up"], rows)
    print(f"\ntime per row at 1e7 over 1e6: {times[-1, 2] / times[-2, 2]:.2f} (target: under 1.5)")
    if plot:
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.subplots()
        axes.loglog(sizes, times, marker="o", label=names)
        title = f"Probit gradient and Hessian, K = 5, {runtime.SIMD}"
        axes.set(xlabel="rows", ylabel="nanoseconds per row", title=title)
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right center", frameon=False)
        figure.savefig(plot, dpi=110)


def by_instruction_set(names: tuple[str, ...]) -> Iterator[list[object]]:
    """One row for each instruction set and class count."""
    chosen = runtime.SIMD
    for runtime.SIMD in on.build_info()["simd_available"]:
        for classes in (2, 5, 50):
            times = Case(MILLION, classes).time(*names)
            yield [runtime.SIMD, classes, *times, times[0] / times[1]]
    runtime.SIMD = chosen


def peak_bytes(job: Callable[[], object]) -> int:
    """The most memory that one call holds."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    """Print every table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot")
    print(on.build_info())
    by_rows(parser.parse_args().plot)

    case = Case(MILLION)
    names: tuple[str, ...] = "plain recipe", "objective", "2 threads", "float64"
    print_table(
        "ns per row; 1e6 rows",
        ["instruction set", "K", *names, "speed-up"],
        by_instruction_set(names),
    )

    names = "reference.py", "objective", "with sums", "float64", "nll", "predict_proba"
    rows = ([link, *case.time(*names, link=link)] for link in LINKS)
    print_table("ns per row; 1e6 rows, K = 5", ["link", *names], rows)

    names = "plain recipe", "objective", "with sums", "memory floor"
    stages = {"early": case.time(*names), "late": Case(MILLION, deviation=10).time(*names)}
    rows = ([stage, *t, t[0] / t[1], t[0] / t[2], t[1] / t[3]] for stage, t in stages.items())
    header = ["round", *names, "speed-up", "with sums, speed-up", "objective over floor"]
    print_table(
        "ns per row; 1e6 rows, K = 5; late rounds have most rows in easy tails", header, rows
    )

    names = "plain recipe", "reference.py", "objective", "with sums"
    peaks = [peak_bytes(job) / MILLION for job in case.jobs(*names).values()]
    print_table("peak bytes per row; 1e6 rows, K = 5", names, [peaks])


if __name__ == "__main__":
    main()
