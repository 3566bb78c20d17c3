"""Real clusters of worker processes, and rows placed on them."""

import contextlib
import fcntl
import socket
import sys

import cloudpickle
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this file

EXACT = {
    "n_estimators": 20,
    "early_stopping": False,
    "bagging_fraction": 1,
    "feature_fraction_bynode": 1,
    "num_leaves": 7,
}
PRIVATE = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "silence_logs": 60,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # its health routes
}


def is_up(name):
    with socket.socket() as probe:  # SIOCGIFFLAGS
        return fcntl.ioctl(probe, 0x8913, name.encode().ljust(40, b"\0"))[16] & 1


def require_own_network():
    up = [name for _, name in socket.if_nameindex() if is_up(name)]
    assert up == ["lo"], "These tests open ports: run them with `make test-distributed`."


@contextlib.contextmanager
def new_client(workers=2, **options):
    """A client that is not the default one, which nothing may need."""
    require_own_network()
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **PRIVATE | options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def draw(rows, seed):
    """Sorted by label."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    y = np.digitize(2 * x[:, 0] + np.sin(2 * x[:, 1]) + rng.normal(size=rows), [-2, 0, 1.5])
    return x[np.argsort(y, kind="stable")], np.sort(y)


X, Y = draw(20_000, 0)
X_NEW, Y_NEW = draw(20_000, 1)


def scatter(client, *arrays, on_workers=(0, 1), cuts=None):
    """Consecutive pieces of each array, equal or between `cuts`, placed on those workers."""
    workers = sorted(client.nthreads())

    def placed(piece, i):
        future = client.scatter(piece, workers=workers[i], hash=False)
        return da.from_delayed(future, piece.shape, piece.dtype)

    pieces = (np.array_split(array, cuts or len(on_workers)) for array in arrays)
    return [da.concatenate([*map(placed, one, on_workers)]) for one in pieces]


def spy(action, method="_training.objective.Objective.derivatives"):
    """On a worker: call `action(self)` before a method, by default each gradient pass; or stop."""
    import importlib

    module, owner, name = f"ordinal_native.{method}".rsplit(".", 2)
    owner = getattr(importlib.import_module(module), owner)
    plain = vars(owner).get(f"plain_{name}", getattr(owner, name))
    setattr(owner, f"plain_{name}", plain)
    spied = action and (lambda self, *data: (action(self), plain(self, *data))[1])
    setattr(owner, name, spied or plain)


@contextlib.contextmanager
def spying(client, action, *method, workers=None):
    client.run(lambda: spy(action, *method), workers=workers)
    try:
        yield
    finally:
        client.run(spy, None, *method)
