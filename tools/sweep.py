"""Sweep each instruction set against the exact path, and check the worst points against mpmath.

usage: python tools/sweep.py [--points 1000000] [--seed 0]

Prints the worst error of each link and quantity, as a fraction of what docs/maths.md allows.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ordinal_native as on
from ordinal_native._loss.links import LINKS
from ordinal_native._native import runtime

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import truth

Array = NDArray[Any]
Batch = tuple[Array, Array, Array]
BATCHES = 100
CHECKED = 3  # of each batch, instruction set and quantity


def batches(link: str, points: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Thresholds, scores and ranks: 100 batches for the direct path, then 4 for the table."""
    rows = points // BATCHES
    for width in np.r_[np.geomspace(1e-14, 1e-2, 25), np.geomspace(0.012, 200, BATCHES - 25)]:
        thresholds = rng.normal() + np.array([0, width])
        edges = truth.regime_edges(width)
        near = rng.choice(edges, rows) + rng.normal(size=rows) * 10 ** rng.uniform(-12, 0, rows)
        far = np.exp(rng.uniform(0, np.log(truth.FARTHEST[link]), rows)) * rng.choice([-1, 1], rows)
        kinds = [near, far, 2 * rng.normal(size=rows), rng.uniform(-40, 40, rows)]
        lower = np.choose(rng.integers(4, size=rows), kinds)
        lower = lower.clip(-truth.FARTHEST[link], truth.FARTHEST[link])
        yield thresholds, thresholds[0] - lower, rng.choice(3, rows, p=[0.2, 0.6, 0.2])
    for width in (1e-3, 0.3, 1.5, 6):
        rows = max(points // 4, 150_000)
        thresholds = rng.normal() + np.array([0, width])
        yield thresholds, rng.uniform(-10, 12, rows), rng.integers(3, size=rows)


def with_instruction_set(
    simd: str, loss: on.OrdinalLoss, score: Array, rank: Array
) -> dict[str, Array]:
    """Every quantity at one instruction set."""
    runtime.SIMD = simd
    return truth.computed(loss, score, rank)


def exact_and_allowed(
    loss: on.OrdinalLoss, score: Array, rank: Array
) -> dict[str, tuple[Array, Array]]:
    """What the exact path gives in float64, and the distance from it that is allowed."""
    nudge = 8 * np.spacing(np.maximum(np.abs(score), max(1, *np.abs(loss.thresholds))))
    here, there = (with_instruction_set("scalar", loss, f, rank) for f in (score, score + nudge))
    result = {}
    for name in here:
        exact = here[name.removesuffix("32")]
        if name.endswith("32"):
            result[name] = exact, truth.RTOL32 * np.abs(exact) + truth.ATOL32
        else:
            relative = truth.RTOL.get(name, truth.RTOL["nll"]) * np.abs(exact)
            result[name] = exact, relative + np.abs(there[name] - exact) + 1e-300
    return result


def errors_over_allowance(got: Array, exact: Array, allowed: Array) -> Array:
    """Errors over their allowance. Overflow is right where the exact value is out of range."""
    with np.errstate(over="ignore", invalid="ignore"):
        same = got == exact.astype(got.dtype)
        return np.where(
            same & np.isinf(got), 0, np.nan_to_num(np.abs(got - exact) / allowed, nan=np.inf)
        )


def worst_points(link: str, points: int, seed: int) -> dict[str, tuple[float, str]]:
    """For each quantity, the worst ratio against either judge, and where it arose."""
    suspects: dict[tuple[str, str], list[tuple[float, ...]]] = {}
    for thresholds, score, rank in batches(link, points, np.random.default_rng(seed)):
        loss, bounds = on.OrdinalLoss(thresholds, link), np.r_[-np.inf, thresholds, np.inf]
        exact = exact_and_allowed(loss, score, rank)
        for simd in on.build_info()["simd_available"][1:]:
            for name, got in with_instruction_set(simd, loss, score, rank).items():
                ratio = errors_over_allowance(got, *exact[name])
                for i in np.argpartition(ratio, -CHECKED)[-CHECKED:]:
                    point = ratio[i], got[i], exact[name][0][i], *bounds[rank[i] :][:2], score[i]
                    suspects.setdefault((name, simd), []).append(tuple(map(float, point)))

    worst: dict[str, tuple[float, str]] = {}
    for (name, simd), found in suspects.items():
        for ratio, got, scalar, *where in sorted(found)[-40:]:
            true, allowed = truth.true_and_allowed(name, link, *where)
            for path, value in ((simd, got), ("scalar", scalar)):
                error = max(abs(value - true) / allowed, ratio if ratio > 1 else 0)
                text = f"{abs(value / true - 1) if true else 0:.0e} | {path} | " + " | ".join(
                    map(repr, where)
                )
                worst[name] = max(worst.get(name, (0, "")), (error, text))
    return worst


def main() -> bool:
    """Print the table, and return whether any error is too large."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| link | quantity | fraction | relative | path | lower bound | upper bound | score |")
    print("| --- " * 8 + "|")
    failed = False
    for link in LINKS:
        for name, (ratio, text) in worst_points(link, args.points, args.seed).items():
            print(f"| {link} | {name} | {ratio:.2g} | {text} |", flush=True)
            failed |= ratio > 1
    return failed


if __name__ == "__main__":
    sys.exit(main())
