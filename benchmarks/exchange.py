"""Time a distributed round beside DaskLGBMRegressor's, on two local workers.

usage: make bench-distributed        (which keeps LightGBM's ports off the network)
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import lightgbm as lgb
import numpy as np
from common import draw_features, print_table
from distributed import Client, LocalCluster, get_worker
from lightgbm.dask import DaskLGBMRegressor

import ordinal_native as on
from ordinal_native._distributed import cluster as machinery
from ordinal_native._training.fit_score import Cluster
from ordinal_native.dask import DaskLGBMOrdinalClassifier

ROWS, TURNS = 1_000_000, 4
PARAMS = {
    "n_estimators": 60,
    "learning_rate": 0.05,
    "bagging_fraction": 1,
    "lambda_l2": 3,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}


def on_both_workers(client: Client, array: np.ndarray) -> da.Array:
    """One half on each."""
    halves = zip(np.array_split(array, 2), client.nthreads(), strict=True)
    return da.concatenate(
        [
            da.from_delayed(client.scatter(half, workers=at), half.shape, half.dtype)
            for half, at in halves
        ]
    )


def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, which now also logs the duration of each call on its worker."""

    def logged(*args: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = function(*args, **options)
        get_worker().durations.setdefault(name, []).append(time.perf_counter() - start)
        return result

    return logged


def add_timers(dask_worker: Any) -> None:
    """Time a worker's rounds, and the exchanges within them."""
    dask_worker.durations = {}
    lgb.Booster.update = timed("round", lgb.Booster.update)
    machinery.Cluster = lambda frequencies, exchange, sample: Cluster(
        frequencies, timed("exchange", exchange), sample
    )


def milliseconds(client: Client, model: Any, data: list[da.Array]) -> list[float]:
    """Mean round and exchange. An exchange counts from the last worker's arrival."""
    client.run(lambda dask_worker: dask_worker.durations.clear())
    model(**PARAMS).fit(*data)
    logs = client.run(lambda dask_worker: dask_worker.durations).values()
    exchanges = np.min([log.get("exchange", [0]) for log in logs], axis=0)
    return [1e3 * np.mean([log["round"][1:] for log in logs]), 1e3 * exchanges.mean()]


def main() -> None:
    """Print the table."""
    x, rank = draw_features(ROWS, 5, np.random.default_rng(0))
    loss = on.OrdinalLoss(on.fit_thresholds(0 * rank, rank), n_threads=1)
    models = {
        "DaskLGBMRegressor, least squares": DaskLGBMRegressor,
        "DaskLGBMRegressor, OrdinalLoss": partial(DaskLGBMRegressor, objective=loss.sklearn_obj),
        "DaskLGBMOrdinalClassifier": DaskLGBMOrdinalClassifier,
    }
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        client.run(add_timers)
        data = [on_both_workers(client, array) for array in (x, rank)]
        turns = [[milliseconds(client, m, data) for m in models.values()] for _ in range(TURNS)]
    best = np.min(turns, axis=0)
    rows = ([name, *times] for name, times in zip(models, best, strict=True))
    print_table(f"ms; {ROWS:,} rows, K = 5", ["model", "round", "of which exchange"], rows)
    print(f"\nexchange over a least-squares round: {best[2, 1] / best[0, 0]:.1%} (target: 10%)")


if __name__ == "__main__":
    main()
