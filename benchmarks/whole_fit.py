"""Time whole default fits beside the multiclass models of LightGBM, XGBoost and CatBoost.

usage: python benchmarks/whole_fit.py [growth] [peers] [real]
It takes about a quarter of an hour on an idle machine, and needs Linux and 4 GB.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import lightgbm as lgb
import numpy as np
from datasets import LARGE_SOURCES, LargeSource, large_set

import ordinal_native as on
from common import Array, added_megabytes, draw_features, print_table

NEW_ROWS, PATIENCE, TRAINING_FRACTION = 100_000, 20, 0.85
SIZES = [10**power for power in range(3, 8)]
Split = tuple[Any, Array, Any, Array]  # the rows to fit on, and new ones


class Result(NamedTuple):
    """What one fit took, and how it does on new rows."""

    seconds: float
    megabytes: float
    loss: float  # the ranked probability score
    trees: int  # only of our model with one score


def synthetic(rows: int) -> Split:
    """Twenty features and five levels."""
    x, y = draw_features(rows + NEW_ROWS, 5, np.random.default_rng(0))
    return x[:rows], y[:rows], x[rows:], y[rows:]


def real(source: LargeSource) -> Split:
    """Four fifths of a real set to fit on."""
    x, y = large_set(source)
    rows = len(y) * 4 // 5
    return x[:rows], y[:rows], x[rows:], y[rows:]


def stopping_split(x: Any, y: Array) -> tuple[tuple[Any, Array], tuple[Any, Array]]:
    """The rows that a peer trains on, and those that it stops on."""
    cut = int(TRAINING_FRACTION * len(y))
    return (x[:cut], y[:cut]), (x[cut:], y[cut:])


def lightgbm(x: Any, y: Array, threads: int) -> Any:
    """LightGBM's multiclass model, at its own learning rate."""
    train, held = stopping_split(x, y)
    model = lgb.LGBMClassifier(n_estimators=2000, n_jobs=threads, verbose=-1)
    stopping = lgb.early_stopping(PATIENCE, verbose=False)
    return model.fit(*train, eval_X=held[0], eval_y=held[1], callbacks=[stopping])


def xgboost(x: Any, y: Array, threads: int) -> Any:
    """XGBoost's multiclass model, at its own learning rate."""
    train, held = stopping_split(x, y)
    model = import_module("xgboost").XGBClassifier(
        n_estimators=2000, early_stopping_rounds=PATIENCE, enable_categorical=True, n_jobs=threads
    )
    return model.fit(*train, eval_set=[held], verbose=False)


def catboost(x: Any, y: Array, threads: int) -> Any:
    """CatBoost's multiclass model, at its own learning rate.

    Its target statistics for categories take many times as long, so it gets one-hot splits.
    """
    train, held = stopping_split(x, y)
    model = import_module("catboost").CatBoostClassifier(
        early_stopping_rounds=PATIENCE,
        one_hot_max_size=255,
        thread_count=threads,
        verbose=0,
        allow_writing_files=False,
    )
    categories = None if isinstance(x, np.ndarray) else list(x.select_dtypes("category"))
    return model.fit(*train, cat_features=categories, eval_set=held)


MODELS: dict[str, Callable[[Any, Array, int], Any]] = {
    "one score": lambda x, y, threads: on.LGBMOrdinalClassifier(n_jobs=threads).fit(x, y),
    "blend": lambda x, y, threads: on.BlendedOrdinalClassifier(n_jobs=threads).fit(x, y),
    "LightGBM": lightgbm,
    "XGBoost": xgboost,
    "CatBoost": catboost,
}


def _measure(name: str, make: Callable[[], Split], threads: int) -> Result:
    x, y, new, truth = make()
    MODELS[name](*synthetic(200)[:2], threads)  # for its imports
    models = []
    start = time.perf_counter()
    megabytes = added_megabytes(lambda: models.append(MODELS[name](x, y, threads)))
    seconds = time.perf_counter() - start
    proba = models[0].predict_proba(new).astype(np.float64)
    loss = on.metrics.ranked_probability_score(truth, proba, levels=range(proba.shape[1]))
    return Result(seconds, megabytes, loss, models[0].n_estimators_ if name == "one score" else 0)


def measure(name: str, make: Callable[[], Split], threads: int) -> Result:
    """Fit once, in a new process, whose memory holds nothing from another fit."""
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        return fresh.apply(_measure, (name, make, threads))


def growth() -> Iterator[list[object]]:
    """One score at each size, on one thread and on two."""
    for rows in SIZES:
        one, two = (measure("one score", partial(synthetic, rows), threads) for threads in (1, 2))
        assert one.loss == two.loss, "the model depends on the thread count"
        per_tree = 1e9 * one.seconds / (rows * one.trees)
        times = one.seconds, two.seconds, per_tree
        yield [f"{rows:,}", one.trees, *times, two.megabytes, f"{one.loss:.4f}"]


def beside_peers(sets: dict[str, Callable[[], Split]]) -> Iterator[list[object]]:
    """For each set, a row for each measure, with a column for each model."""
    for name, make in sets.items():
        results = [measure(model, make, 2) for model in MODELS]
        yield [name, "seconds", *(result.seconds for result in results)]
        yield ["", "peak MB", *(result.megabytes for result in results)]
        yield ["", "loss", *(f"{result.loss:.4f}" for result in results)]


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["growth", "peers", "real"]
    if "peers" in wanted:
        sizes = {f"{rows:,}": partial(synthetic, rows) for rows in SIZES[:-1]}
        print_table("Synthetic rows, two threads", ["rows", "", *MODELS], beside_peers(sizes))
    if "real" in wanted:
        sets = {
            f"{source.item}, {len(real(source)[1]):,}": partial(real, source)
            for source in LARGE_SOURCES
        }
        print_table("Real sets, two threads", ["set, rows", "", *MODELS], beside_peers(sets))
    if "growth" in wanted:
        seconds = "seconds, 1 thread", "seconds, 2 threads", "ns per row and tree, 1 thread"
        print_table("One score", ["rows", "trees", *seconds, "peak MB", "loss"], growth())
