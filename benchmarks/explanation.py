"""Time predict_contrib beside LightGBM's pred_contrib and Woodelf, on the same trees.

usage: python benchmarks/explanation.py [--rows N]        (on an idle machine)
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial

import lightgbm as lgb
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from woodelf import WoodelfExplainer

import ordinal_native as on
from common import Array, best_seconds, draw_features, print_table
from ordinal_native._native import runtime

Explain = Callable[[Array], object]
Rows = Iterator[list[object]]
TREES, LEAVES, TRAINING_ROWS, BATCH = 400, 31, 30_000, 3000
LIGHTGBM_ROWS = 300  # its time for a row is the same in any larger batch
HEADER = "ours", "LightGBM", "Woodelf", "LightGBM over ours", "Woodelf over ours"


def fit(x: Array, y: Array, trees: int = TREES, leaves: int = LEAVES) -> on.LGBMOrdinalClassifier:
    """A model with exactly so many trees."""
    return on.LGBMOrdinalClassifier(
        n_estimators=trees, num_leaves=leaves, early_stopping=False, n_jobs=1
    ).fit(x, y)


def microseconds(explain: Explain, x: Array) -> float:
    """The time for a row. A call that takes over half a second is timed only once."""
    start = time.perf_counter()
    explain(x)
    seconds = time.perf_counter() - start
    if seconds < 0.5:
        seconds = best_seconds({"job": partial(explain, x)}, turns=3)["job"]
    return 1e6 * seconds / len(x)


def of_lightgbm(booster: lgb.Booster, x: Array) -> float:
    """LightGBM's time for a row."""
    explain = partial(booster.predict, pred_contrib=True, num_threads=1)
    return microseconds(explain, x[:LIGHTGBM_ROWS])


def compared(model: on.LGBMOrdinalClassifier, x: Array) -> list[float]:
    """The three times for a row, and the others' over ours. No set-up is counted."""
    booster, woodelf = model.booster_.lightgbm, WoodelfExplainer(model.booster_.lightgbm)
    model.predict_contrib(x[:1])

    def with_woodelf(rows: Array) -> object:
        return woodelf.shap_values(pd.DataFrame(rows, columns=model.feature_name_), verbose=False)

    ours = microseconds(model.predict_contrib, x)
    others = of_lightgbm(booster, x), microseconds(with_woodelf, x)
    return [ours, *others, *(other / ours for other in others)]


def by_instruction_set(model: on.LGBMOrdinalClassifier, x: Array) -> Rows:
    """One row for each instruction set."""
    theirs, chosen = of_lightgbm(model.booster_.lightgbm, x), runtime.SIMD
    for runtime.SIMD in on.build_info()["simd_available"]:
        ours = microseconds(model.predict_contrib, x)
        yield [runtime.SIMD, ours, theirs / ours]
    runtime.SIMD = chosen


def of_several_scores(known: Array, y: Array, x: Array) -> Rows:
    """Each model as its defaults make it, beside LightGBM's own for the same job."""
    amount, quiet = y + np.linspace(0, 1, len(y)), {"n_jobs": 1, "verbose": -1}
    pairs = {
        "blend": (on.BlendedOrdinalClassifier(n_jobs=1), lgb.LGBMClassifier(**quiet), y),
        "regressor": (on.LGBMOrdinalRegressor(n_jobs=1), lgb.LGBMRegressor(**quiet), amount),
    }
    for name, (model, peer, target) in pairs.items():
        explain = partial(model.fit(known, target).predict_contrib, output="mean")
        explain(x[:1])
        booster = peer.fit(known, target).booster_
        for rows in x[:1], x:
            ours, theirs = microseconds(explain, rows), of_lightgbm(booster, rows)
            yield [name, f"{len(rows):,}", ours, theirs, theirs / ours]


def main() -> None:
    """Print every table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000, help="the largest batch")
    most, rng = parser.parse_args().rows, np.random.default_rng(0)
    known, y = draw_features(TRAINING_ROWS, 5, rng)
    x = rng.standard_normal((most, known.shape[1]))
    model, batch = fit(known, y), x[:BATCH]
    print(on.build_info(), "LightGBM", lgb.__version__)
    print(f"\n20 features and one thread; unless stated, {TREES} trees of {LEAVES} leaves")

    sizes = [size for size in (1, 30, 1000, 30_000) if size < most] + [most]
    rows = ([f"{size:,}", *compared(model, x[:size])] for size in sizes)
    print_table("µs per row", ["rows", *HEADER], rows)

    title, shapes = (
        f"µs per row; {len(batch):,} rows",
        [(10, 31), (1000, 31), (100, 2), (100, 7), (100, 63)],
    )
    rows = ([*shape, *compared(fit(known, y, *shape), batch)] for shape in shapes)
    print_table(title, ["trees", "leaves", *HEADER], rows)
    print_table(
        title, ["instruction set", "ours", "LightGBM over ours"], by_instruction_set(model, batch)
    )

    header = "model", "rows", "ours", "LightGBM", "LightGBM over ours"
    rows = of_several_scores(known[:5000], y[:5000], batch)
    print_table(
        "µs per row; contributions to the mean, of default models of 5,000 rows", header, rows
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
