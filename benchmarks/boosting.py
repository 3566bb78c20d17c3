"""Time a boosting round with learned thresholds beside LightGBM's own objectives.

usage: python benchmarks/boosting.py        (on an idle machine; memory is read on Linux only)
"""

import multiprocessing
from collections.abc import Callable, Iterator
from functools import partial

import lightgbm as lgb
import numpy as np

import ordinal_native as on
from common import added_megabytes, best_seconds, draw_features, print_table

ROWS, ROUNDS = 1_000_000, 20
PARAMS = {"verbose": -1, "num_threads": 2, "force_col_wise": True}
MODELS = "ordinal", "binary", "multiclass"


def training(model: str, classes: int) -> Callable[[], object]:
    """A call that trains on a Dataset that is already built."""
    x, rank = draw_features(ROWS, classes, np.random.default_rng(0))
    label = rank >= classes // 2 if model == "binary" else rank
    data = lgb.Dataset(x, label, params=PARAMS).construct()
    if model == "ordinal":
        return partial(on.train, PARAMS, data, ROUNDS)
    params = {"objective": model, "num_class": 1 if model == "binary" else classes}
    return partial(lgb.train, PARAMS | params, data, ROUNDS)


def training_megabytes(model: str, classes: int) -> float:
    """The peak that training adds to the process."""
    return added_megabytes(training(model, classes))


def rows() -> Iterator[list[object]]:
    """One row for each class count and model."""
    for classes in (5, 20):
        jobs = {model: training(model, classes) for model in MODELS}
        # The close pair needs many turns to be told apart, and multiclass is slow.
        seconds = best_seconds({"multiclass": jobs.pop("multiclass")}, turns=2)
        seconds |= best_seconds(jobs, turns=12)
        for model in MODELS:
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                memory = fresh.apply(training_megabytes, (model, classes))
            ratio = seconds[model] / seconds["ordinal"]
            yield [classes, model, 1e3 * seconds[model] / ROUNDS, ratio, memory]


if __name__ == "__main__":
    header = "K", "objective", "ms per round", "time over ordinal's", "peak MB added"
    print_table(f"{ROWS:,} rows, 20 features, 31 leaves, 2 threads", header, rows())
    print("\ntargets at K = 5: binary 0.95 or more, multiclass 3.5 or more")
