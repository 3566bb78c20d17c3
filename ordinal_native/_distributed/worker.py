"""What runs on a worker: the ordinary ``fit`` on its own partitions, linked to the others."""

import copy
import re
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import distributed
import numpy as np
from dask.dataframe.dispatch import concat
from distributed.comm.addressing import get_address_host
from scipy import sparse

from .._common.array_types import Record
from .._common.messages import collecting_warnings
from .._frontends.parameters import requested_threads
from .connections import POLL_SECONDS
from .meeting import Encryption, Meeting

PROGRESS_TOPIC = "ordinal-native-rounds"

# A worker's part of one set of rows: for X, y and so on, its blocks by their partitions' numbers.
Shard: TypeAlias = dict[str, dict[int, Any]]


class Job(NamedTuple):
    """What all workers of a training are to do."""

    estimator: Any  # unfitted, and for one machine
    keywords: Record  # of its ``fit``, but for the rows
    meeting: Meeting
    shows_progress: bool


def count_rows(partition: int, blocks: dict[str, Any]) -> int:
    """Return the number of rows in one partition of X, which its other blocks must have too."""
    counts = {name: int(block.shape[0]) for name, block in blocks.items()}
    for name in (name for name in counts if counts[name] != counts["X"]):
        raise ValueError(
            f"In partition {partition}, {name} has {counts[name]} rows but X has {counts['X']}: "
            "partition them alike."
        )
    return counts["X"]


def host_of(address: str) -> str:
    """Return the host in a worker's address. Workers within one process need only loopback."""
    return "127.0.0.1" if address.startswith("inproc:") else str(get_address_host(address))


def listen(port: int) -> socket.socket:
    """Open a port on this worker's own address, or any free one for 0."""
    host = host_of(distributed.get_worker().address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except (OSError, OverflowError) as error:
        raise OSError(
            f"Cannot listen at port {port} of {host} ({error}): give a free one in "
            "local_listen_port or machines, or neither."
        ) from None


def port_of(listener: socket.socket) -> int:
    """Return the port that `listen` opened."""
    return int(listener.getsockname()[1])


def fit_shard(
    job: Job, worker_index: int, listener: socket.socket, shards: list[Shard | None]
) -> tuple[Any, list[Warning], int] | None:
    """Fit with the other workers. The first returns the estimator, its warnings and its rounds.

    `shards` has the training rows, and then each ``eval_set``, or None if that is the same rows.
    """
    worker, estimator = distributed.get_worker(), copy.copy(job.estimator)
    distributed.secede()  # two trainings could otherwise each hold a thread that the other needs
    contexts = worker.security.get_listen_args("worker"), worker.connection_args
    is_encrypted = worker.address.startswith(("tls:", "wss:"))
    encryption = Encryption(*(one["ssl_context"] for one in contexts)) if is_encrypted else None
    on_poll = _watcher(worker, job.shows_progress and worker_index == 0)
    with job.meeting.joined(worker_index, listener, encryption, on_poll) as communicator:
        vars(estimator)["_communicator"] = communicator
        if not (estimator.n_jobs or requested_threads(estimator)):
            estimator.n_jobs = worker.state.nthreads
        try:
            with collecting_warnings() as warnings:
                estimator.fit(**_arguments(shards), **job.keywords)
        except (TypeError, ValueError) as error:
            raise _by_partition(error, shards) from None
    del vars(estimator)["_communicator"]
    estimator.n_jobs = job.estimator.n_jobs
    return (estimator, warnings, communicator.rounds) if worker_index == 0 else None


def _watcher(worker: Any, reports: bool) -> Callable[[int], None]:
    """Return a function that ends this task once it is cancelled, and may report its rounds."""
    key, reported = worker.get_current_task(), 0.0

    def on_poll(rounds: int) -> None:
        nonlocal reported
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            raise RuntimeError("The training was cancelled.")
        if reports and time.monotonic() > reported + POLL_SECONDS:
            reported = time.monotonic()
            worker.log_event(PROGRESS_TOPIC, {"key": key, "rounds": rounds})

    return on_poll


def _arguments(shards: Sequence[Shard | None]) -> Record:
    """Join each set's blocks, and name them as ``fit`` does."""
    assert shards[0] is not None
    train, valid = {name: _joined([*blocks.values()]) for name, blocks in shards[0].items()}, []
    for shard in shards[1:]:
        if shard is None:
            valid.append(train)
        elif shard["X"]:
            valid.append({name: _joined([*blocks.values()]) for name, blocks in shard.items()})
        else:
            valid.append({name: getattr(train[name], "iloc", train[name])[:0] for name in "Xy"})
    return train | {
        "eval_set": [(one["X"], one["y"]) for one in valid],
        "eval_sample_weight": [one.get("sample_weight") for one in valid],
    }


def _joined(blocks: list[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if sparse.issparse(blocks[0]):
        return sparse.vstack(blocks, "csr")
    return np.concatenate(blocks) if isinstance(blocks[0], np.ndarray) else concat(blocks)


def _by_partition(error: Exception, shards: Sequence[Shard | None]) -> Exception:
    """Make an error name a partition and its row, in place of a row among the joined ones."""
    row = re.search(r"(?<=at row )\d+", str(error))
    if row is None:
        return error
    in_eval_set = re.search(r"eval_set\[(\d+)\]", "".join(getattr(error, "__notes__", ())))
    blocks = (shards[1 + int(in_eval_set[1]) if in_eval_set else 0] or {})["X"]
    starts = np.cumsum([0, *(block.shape[0] for block in blocks.values())])
    place = int(np.searchsorted(starts, int(row[0]), "right")) - 1
    message = f"{row.string[: row.start()]}{int(row[0]) - starts[place]}{row.string[row.end() :]}"
    of_set = f" of {in_eval_set[0]}" if in_eval_set and in_eval_set[0] not in message else ""
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"In partition {[*blocks][place]}{of_set}: {message}")
