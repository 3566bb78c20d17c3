"""A worker that fails, dies or stalls ends the fit, and leaves the others free for the next."""

import os
import signal
import sys
import time

import cloudpickle
import pytest
from clusters import EXACT, X, Y, new_client, scatter, spy, spying

from ordinal_native.dask import DaskLGBMOrdinalClassifier

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this file

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
FOUR = 0, 1, 2, 3
WITHIN_A_TREE = "_distributed.connections.SocketCommunicator.reduce_scatter"


def fit(client, shards, **params):
    return DaskLGBMOrdinalClassifier(client=client, **EXACT | params).fit(*shards)


def assert_none_stays_busy(client):
    deadline = time.monotonic() + 20
    while any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def in_round_three(action):
    return lambda communicator: communicator.rounds == 3 and action()


def run_out_of_memory():
    raise MemoryError("out of luck")


def freeze():
    """Stop this process at once.

    After `os.kill`, this thread could run on to its next call, and stop again when it is woken.
    """
    signal.raise_signal(signal.SIGSTOP)


def test_an_exception_reaches_the_caller_and_the_next_fit_works(client):
    shards, victim = scatter(client, X, Y, on_workers=FOUR), sorted(client.nthreads())[2]
    with (
        spying(client, in_round_three(run_out_of_memory), WITHIN_A_TREE, workers=[victim]),
        pytest.raises(RuntimeError, match=f"MemoryError.*out of luck.* on {victim}"),
    ):
        fit(client, shards)
    assert_none_stays_busy(client)
    assert fit(client, shards).booster_.num_trees() == 20


def test_a_late_worker_is_waited_for_until_time_out(client):
    shards, victim = scatter(client, X, Y), min(client.nthreads())
    late = "_training.binned_rows.BinnedRows._bin_tables"
    with spying(client, lambda _: time.sleep(2), late, workers=[victim]):
        assert fit(client, shards).booster_.num_trees() == 20
        with pytest.raises(RuntimeError, match=f"{victim} kept the others waiting.*time_out"):
            fit(client, shards, time_out=1 / 60)
    assert_none_stays_busy(client)


def test_an_interrupted_caller_frees_the_workers(client):
    def interrupt(*_):
        raise KeyboardInterrupt

    shards, previous = scatter(client, X, Y), signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(1)
    with pytest.raises(KeyboardInterrupt):
        fit(client, shards, n_estimators=10**6, learning_rate=1e-4)
    signal.signal(signal.SIGALRM, previous)
    assert_none_stays_busy(client)


def test_a_frozen_worker_and_a_killed_one():
    with new_client(3) as client:
        shards, pids = scatter(client, X, Y, on_workers=(0, 1, 2)), client.run(os.getpid)
        victim = min(pids)
        fit(client, shards)  # the first import on a worker takes longer than this test waits
        with spying(client, in_round_three(freeze), WITHIN_A_TREE, workers=[victim]):
            try:
                with pytest.raises(RuntimeError, match=f"{victim} does not answer"):
                    fit(client, shards, time_out=1 / 60)
                with pytest.raises(RuntimeError, match=f"{victim} kept the others waiting"):
                    fit(client, shards, time_out=1 / 60)
            finally:
                os.kill(pids[victim], signal.SIGCONT)
        assert_none_stays_busy(client)

        client.run(spy, in_round_three(lambda: os._exit(1)), WITHIN_A_TREE, workers=[victim])
        with pytest.raises(RuntimeError, match=f"{victim} was lost"):
            fit(client, shards, time_out=600)
        assert_none_stays_busy(client)
        assert fit(client, scatter(client, X, Y)).booster_.num_trees() == 20
