"""What the client does: give each worker its partitions, start them all, and watch for failures."""

import functools
import secrets
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any

import distributed

from .._common.array_types import Record
from .._common.progress import Bar
from . import worker
from .connections import LostWorkerError, too_late
from .meeting import Meeting, Place
from .network_options import NetworkOptions
from .worker import PROGRESS_TOPIC, Job, Shard

Blocks = Mapping[str, Sequence[Any]]  # of one set of rows: for X, y and so on, each partition's

_GLANCE_SECONDS, _CHECK_SECONDS = 0.005, 0.5  # between looks at the tasks, and at the workers
_GRACE_SECONDS = 3  # for the cause of a failure to come in, after its consequences


def fit_on_cluster(
    client: distributed.Client,
    estimator: Any,
    sets: Sequence[Blocks | None],
    keywords: Record,
    network: NetworkOptions,
    bar: Bar,
) -> tuple[Any, list[Warning]]:
    """Fit a copy of an estimator on every worker that holds training rows. Return the first's.

    `sets` has the delayed training rows, and then each ``eval_set``, or None if that is the same.
    """
    shards = _shards_by_worker(client, sets, network.seconds)
    names, hosts = [*shards], [worker.host_of(name) for name in shards]
    tasks: list[Any] = []

    def on_each(function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
        started = [
            client.submit(function, *own, workers=[name], pure=False)
            for name, *own in zip(names, *arguments, strict=True)
        ]
        tasks.extend(started)
        return started

    def show_rounds() -> None:
        events = [] if bar.disable else client.get_events(PROGRESS_TOPIC)
        own = [event["rounds"] for _, event in events if event["key"] == fits[0].key]
        bar.update(max([bar.n, *own]) - bar.n)

    try:
        listeners = on_each(worker.listen, network.ports_on(hosts))
        ports = on_each(worker.port_of, listeners)
        _watch(client, dict(zip(names, ports, strict=True)), network.seconds, lambda: None)
        places = list(map(Place, names, hosts, client.gather(ports)))
        meeting = Meeting(places, network.seconds, secrets.token_bytes(32))
        fit = functools.partial(
            worker.fit_shard, Job(estimator, keywords, meeting, not bar.disable)
        )
        fits = on_each(fit, range(len(names)), listeners, [*shards.values()])
        _watch(client, dict(zip(names, fits, strict=True)), network.seconds, show_rounds)
        fitted, warnings, rounds = fits[0].result()
        bar.update(rounds - bar.n)
        return fitted, warnings
    finally:
        client.cancel(tasks)


def _shards_by_worker(
    client: distributed.Client, sets: Sequence[Blocks | None], seconds: float
) -> dict[str, list[Shard | None]]:
    """Compute all partitions, and leave each on a worker that has it, if that one is to train."""
    given = {i: blocks for i, blocks in enumerate(sets) if blocks is not None}
    delayed = [block for blocks in given.values() for one in blocks.values() for block in one]
    futures = iter(client.compute(delayed))  # as one graph, so that they share their inputs
    shards: dict[str, list[Shard | None]] = {}
    for i, blocks in given.items():
        columns = [[next(futures) for _ in one] for one in blocks.values()]
        partitions = [dict(zip(blocks, row, strict=True)) for row in zip(*columns, strict=True)]
        counts = _count_rows(client, partitions, seconds)
        holders, loads = client.who_has(columns[0]), Counter[str]()
        for number in (number for number, rows in enumerate(counts) if rows):
            able = sorted(holders[partitions[number]["X"].key])
            if i > 0:
                able = [name for name in able if name in shards] or sorted(shards)
            name = min(able, key=loads.__getitem__)
            loads[name] += counts[number]
            if name not in shards:
                shards[name] = [None if one is None else {key: {} for key in one} for one in sets]
            shard = shards[name][i]
            assert shard is not None
            for key, future in partitions[number].items():
                shard[key][number] = future
        if not shards:
            raise ValueError("X has no rows: give some to train on.")
    return dict(sorted(shards.items()))


class _Heartbeats:
    """Notices a worker that the scheduler has not heard from for so many seconds."""

    def __init__(self, client: distributed.Client, seconds: float) -> None:
        self._client, self._seconds = client, seconds
        self._noticed: dict[tuple[str, float], float] = {}  # each last heartbeat, by our clock

    def check(self) -> None:
        """Raise if a worker's last heartbeat has been the same for too long."""
        workers, now = self._client.scheduler_info(n_workers=-1)["workers"], time.monotonic()
        last = [(name, state["last_seen"]) for name, state in workers.items()]
        self._noticed = {heartbeat: self._noticed.get(heartbeat, now) for heartbeat in last}
        for (name, _), noticed in self._noticed.items():
            if now > noticed + self._seconds:
                raise RuntimeError(str(too_late(name, self._seconds)))


def _count_rows(
    client: distributed.Client, partitions: Sequence[dict[str, Any]], seconds: float
) -> list[int]:
    """Load and count each partition. That may take any time, but no worker may fall silent."""
    counting = client.map(worker.count_rows, range(len(partitions)), partitions, pure=False)
    heartbeats, checked = _Heartbeats(client, seconds), time.monotonic()
    while not all(task.done() for task in counting):
        time.sleep(_GLANCE_SECONDS)
        if time.monotonic() > checked + _CHECK_SECONDS:
            checked = time.monotonic()
            heartbeats.check()
    try:
        return list(client.gather(counting))
    except CancelledError as error:
        raise RuntimeError(
            "Some partitions are gone, perhaps with a lost worker: load them again."
        ) from error


def _watch(
    client: distributed.Client,
    tasks: Mapping[str, Any],
    seconds: float,
    on_check: Callable[[], object],
) -> None:
    """Wait for each worker's task, or raise the cause of the first failure.

    Dask itself would wait for a lost worker to return. Once one task is done, the others have so
    many `seconds`.
    """
    first_done = first_failed = float("inf")
    checked = time.monotonic()
    while pending := [name for name, task in tasks.items() if task.status != "finished"]:
        time.sleep(_GLANCE_SECONDS)
        now = time.monotonic()
        failed = [name for name in pending if tasks[name].status in ("error", "cancelled")]
        first_done = min(first_done, now) if len(pending) < len(tasks) else first_done
        first_failed = min(first_failed, now) if failed else first_failed
        is_over = len(failed) == len(pending) or now > first_failed + _GRACE_SECONDS
        if is_over or now > checked + _CHECK_SECONDS:
            checked = now
            for name in sorted({*tasks} - {*client.nthreads()}):
                raise RuntimeError(
                    f"Training stopped because the worker {name} was lost. Check its log and its "
                    "memory, and fit again."
                )
            on_check()
        if is_over:
            raise _cause_among({name: _error_of(tasks[name]) for name in failed}, pending)
        if now > first_done + seconds:
            raise RuntimeError(str(too_late(pending[0], seconds)))


def _error_of(task: Any) -> BaseException:
    if task.status == "cancelled":
        return LostWorkerError("Dask cancelled the training, or the rows that it needs.")
    error: BaseException = task.exception()
    return error.with_traceback(task.traceback())


def _cause_among(errors: Mapping[str, BaseException], unfinished: Sequence[str]) -> BaseException:
    """Return the error to raise: that of a worker which failed by itself, if there is one."""
    name = min(errors, key=lambda name: isinstance(errors[name], LostWorkerError))
    error, silent = errors[name], [other for other in unfinished if other not in errors]
    if isinstance(error, TypeError | ValueError):  # about the input, as on one machine
        return error
    which = f" The worker {silent[0]} does not answer." if silent else ""
    raised = RuntimeError(f"Training failed on a worker: {error!r} on {name}.{which}")
    raised.__cause__ = error
    return raised
