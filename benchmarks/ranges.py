"""Time a boosting round with ranges and with groups, beside one with exact labels.

usage: python benchmarks/ranges.py        (on an idle machine)
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import ordinal_native as on
from common import best_seconds, draw_features, print_table

ROUNDS = 50


def round_seconds(cases: dict[str, tuple[Any, dict[str, Any]]], x: pd.DataFrame) -> list[float]:
    """A long fit less a short one leaves out what a fit does only once."""
    jobs = {
        f"{name} {rounds}": partial(
            on.LGBMOrdinalClassifier(
                n_estimators=rounds, early_stopping=False, n_jobs=1, **params
            ).fit,
            x,
            y,
        )
        for name, (y, params) in cases.items()
        for rounds in (1, 1 + ROUNDS)
    }
    seconds = best_seconds(jobs, turns=4)
    return [(seconds[f"{name} {1 + ROUNDS}"] - seconds[f"{name} 1"]) / ROUNDS for name in cases]


def rows() -> Iterator[list[object]]:
    """Half of the rows become ranges, of any length. There are 100 groups."""
    rng = np.random.default_rng(0)
    for count, classes in (5_000, 5), (5_000, 128), (200_000, 5), (200_000, 128):
        x, rank = draw_features(count, classes, rng)
        frame = pd.DataFrame(x).add_prefix("x")
        frame["group"] = pd.Categorical(rng.integers(100, size=count))
        down, up = rng.integers(classes // 2 + 1, size=(2, count)) * rng.integers(2, size=count)
        ranges = on.Ranges(np.maximum(rank - down, 0), np.minimum(rank + up, classes - 1))
        cases = {
            "exact": (rank, {}),
            "ranges": (ranges, {}),
            "groups": (rank, {"thresholds_by": "group"}),
        }
        exact, *others = round_seconds(cases, frame)
        yield [f"{count:,}", classes, 1e3 * exact, *(other / exact for other in others)]


if __name__ == "__main__":
    header = "rows", "K", "exact labels, ms per round", "ranges over exact", "groups over exact"
    print_table("One thread (target: ranges 1.5 at most)", header, rows())
