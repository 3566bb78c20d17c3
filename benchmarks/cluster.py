"""Training on two local workers: its loss, the time of a round, its traffic and its memory.

usage: make bench-distributed        (which keeps the baseline's ports off the network)
"""

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import lightgbm as lgb
import numpy as np
from distributed import Client, LocalCluster, Security, get_worker
from lightgbm.dask import DaskLGBMRegressor

import ordinal_native as on
from common import draw_features, print_table
from ordinal_native._distributed.connections import SocketCommunicator, distances
from ordinal_native.dask import DaskLGBMOrdinalClassifier, DaskLGBMOrdinalRegressor

ROWS, ROWS_FOR_LOSS, TURNS = 1_000_000, 200_000, 4
PARAMS = {
    "n_estimators": 60,
    "num_leaves": 31,
    "learning_rate": 0.05,
    "bagging_fraction": 1,
    "feature_fraction_bynode": 1,
    "min_data_in_leaf": 20,
    "lambda_l2": 3,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}
PROBABILITIES = np.arange(0.05, 1, 0.1)
OURS = partial(DaskLGBMOrdinalClassifier, early_stopping=False)


@contextlib.contextmanager
def two_workers(**options: Any) -> Iterator[Client]:
    """A new cluster, with one thread in each worker."""
    options |= {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def on_both_workers(client: Client, *arrays: np.ndarray, first: int) -> list[da.Array]:
    """So many rows of each array on the first worker, and the others on the second."""

    def placed(part: np.ndarray, worker: str) -> Any:
        return da.from_delayed(client.scatter(part, workers=worker), part.shape, part.dtype)

    workers = sorted(client.nthreads())
    return [da.concatenate([*map(placed, np.split(one, [first]), workers)]) for one in arrays]


def compare_losses() -> None:
    """Print the held-out loss of each estimator's defaults, on shards that are sorted by label."""
    rng = np.random.default_rng(0)
    x, rank = draw_features(2 * ROWS_FOR_LOSS, 5, rng)
    amount = np.exp(rank / 2 + rng.normal(size=len(x)) / 2) * (
        x[:, 5] + rng.normal(size=len(x)) > -1
    )
    new, rows = slice(ROWS_FOR_LOSS, None), []

    def log_loss(model: Any) -> float:
        return on.metrics.log_loss(rank[new], model.predict_proba(x[new]))

    def crps(model: Any) -> float:
        return on.metrics.crps(amount[new], model.predict_quantile(x[new], PROBABILITIES))

    with two_workers() as client:
        for ours, alone, y, loss in (
            (DaskLGBMOrdinalClassifier, on.LGBMOrdinalClassifier, rank, log_loss),
            (DaskLGBMOrdinalRegressor, on.LGBMOrdinalRegressor, amount, crps),
        ):
            order = np.argsort(y[:ROWS_FOR_LOSS])
            shards = on_both_workers(client, x[order], y[order], first=ROWS_FOR_LOSS // 2)
            found = loss(ours().fit(*shards).to_local()), loss(alone().fit(x[order], y[order]))
            rows.append([ours.__name__, *(f"{one:.4f}" for one in (*found, found[0] / found[1]))])
    header = ["estimator", "two workers", "one machine", "ratio (target: 1.005)"]
    print_table(f"Held-out loss; {ROWS_FOR_LOSS:,} rows", header, rows)


def add_meters(dask_worker: Any) -> None:
    """Log a worker's rounds, and each message's bytes: as histograms, or as gathered values."""
    dask_worker.seconds, dask_worker.sent = [], []
    update, exchange = lgb.Booster.update, SocketCommunicator._exchange

    def timed_update(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = update(*arguments, **options)
        get_worker().seconds.append(time.perf_counter() - start)
        return result

    def counted_exchange(communicator: SocketCommunicator, blocks: list[Any], distance: int) -> Any:
        if 0 < communicator.rounds < PARAMS["n_estimators"]:
            size = sum(map(len, blocks))
            dask_worker.sent.append([size, 0] if distance > 0 else [0, size])
        return exchange(communicator, blocks, distance)

    lgb.Booster.update, SocketCommunicator._exchange = timed_update, counted_exchange


def one_round(client: Client, model: Callable[..., Any], data: list[da.Array]) -> np.ndarray:
    """A round's mean milliseconds, a worker's messages in it, and their two kinds of kilobytes."""
    client.run(lambda dask_worker: (dask_worker.seconds.clear(), dask_worker.sent.clear()))
    model(**PARAMS).fit(*data)
    logs = client.run(lambda dask_worker: (dask_worker.seconds[1:], dask_worker.sent)).values()
    totals = [
        np.r_[1e3 * sum(seconds), len(sent), np.reshape(sent, (-1, 2)).sum(0) / 1e3] / len(seconds)
        for seconds, sent in logs
    ]
    return np.mean(totals, axis=0)


def estimate_traffic(messages: float, histograms: float, gathered: float) -> None:
    """Scale two workers' traffic in a round to more of them, on an assumed network."""
    rows = []
    for workers in 2, 10, 100:
        steps = messages * len(distances(workers))
        kilobytes = 2 * histograms * (1 - 1 / workers) + gathered * (workers - 1)
        rows.append([workers, round(steps), round(kilobytes), 0.1 * steps + kilobytes / 1250])
    header = ["workers", "messages", "kB", "ms at 0.1 ms a message and 10 Gbit/s"]
    print_table("What a worker sends in a round; an estimate past two workers", header, rows)


def compare_rounds() -> None:
    """Print a round's time beside that of the same loss over LightGBM's own sockets."""
    x, rank = draw_features(ROWS, 5, np.random.default_rng(0))
    loss = on.OrdinalLoss(on.fit_thresholds(0 * rank, rank), n_threads=1)
    models, rows = [partial(DaskLGBMRegressor, objective=loss.sklearn_obj), OURS], []
    for name, options in ("plain", {}), ("TLS", {"security": Security.temporary()}):
        with two_workers(**options) as client:
            client.run(add_meters)
            data = on_both_workers(client, x, rank, first=ROWS // 2)
            turns = [[one_round(client, model, data) for model in models] for _ in range(TURNS)]
        (theirs, *_), (ours, *traffic) = np.min(turns, axis=0)
        rows.append([name, theirs, ours, ours / theirs])
    header = ["cluster", "LightGBM's sockets, ms", "ours, ms", "ratio (target: 1.25)"]
    print_table(f"A round on {ROWS:,} rows of {x.shape[1]} features, with 31 leaves", header, rows)
    estimate_traffic(*traffic)


def megabytes(field: str) -> float:
    """One of Linux's figures for this process's memory."""
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text("utf-8"))
    assert found is not None
    return int(found[1]) / 1024


def reset_peak() -> float:
    """Make the present memory the peak, and return it."""
    Path("/proc/self/clear_refs").write_text("5", "utf-8")
    return megabytes("VmRSS")


def compare_memory() -> None:
    """Print what a fit adds to the first worker's memory, by its own rows and the other's."""
    x, rank = draw_features(4 * ROWS, 5, np.random.default_rng(0))
    rows = []
    for own, other in np.array([[1, 1], [1, 7], [4, 4], [7, 1]]) * ROWS // 2:
        with two_workers() as client:
            data = on_both_workers(client, x[: own + other], rank[: own + other], first=own)
            DaskLGBMOrdinalClassifier(n_estimators=1).fit(data[0][::999], data[1][::999])  # imports
            first = min(client.nthreads())
            before = client.run(reset_peak)[first]
            DaskLGBMOrdinalClassifier(n_estimators=5).fit(*data)
            added = client.run(megabytes, "VmHWM")[first] - before
        rows.append([f"{own:,}", f"{other:,}", x[:own].nbytes / 2**20, added])
    print_table(
        "A worker's peak memory", ["own rows", "other rows", "own X, MB", "added, MB"], rows
    )


if __name__ == "__main__":
    compare_losses()
    compare_rounds()
    compare_memory()
