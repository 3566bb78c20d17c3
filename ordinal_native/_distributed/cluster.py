"""Training through ``lightgbm.dask``, with the threshold sums added up in a Dask actor."""

import asyncio
import contextlib
import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import distributed
import numpy as np
from dask.delayed import delayed
from scipy import sparse

from .._common.array_types import Array, Floats
from .._common.progress import Bar
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.survey import ColumnOptions
from .._inputs.tables import Matrix
from .._inputs.target import Frequencies, Target
from .._inputs.training_columns import TrainingColumns
from .._lightgbm import private_api
from .._lightgbm.parameters import Params, Settings
from .._loss.links import LinkName, get_link
from .._loss.structures import Structure
from .._models.model import Model
from .._saving.records import from_record, to_record
from .._training.binned_rows import BinnedRows
from .._training.fit_kappa import with_kappa_rule
from .._training.fit_score import Cluster, fit_score
from .._training.plan import Plan
from . import preparation
from .preparation import PreparedData

NETWORK = "machines", "local_listen_port", "time_out", "tree_learner"  # lightgbm.dask settles these
_POLL_SECONDS = 0.5


class Hub:
    """The actor that adds up the workers' sums. As coroutines, its methods need no thread."""

    def __init__(self, samples: list[Matrix]) -> None:
        stack: Callable[..., Matrix] = sparse.vstack if sparse.issparse(samples[0]) else np.vstack
        self._sample: Matrix = stack(samples)
        self._parts: dict[str, Floats] = {}
        self._total: asyncio.Future[Floats | None] | None = None
        self._stopped = False
        self._rounds = 0

    async def sample(self) -> Matrix:
        """Return the rows that were sampled from all partitions."""
        return self._sample

    async def rounds(self) -> int:
        """Return how many exchanges are complete."""
        return self._rounds

    async def add(self, worker: str, sums: Floats, workers: int) -> Floats | None:
        """Wait for all workers, and give each the total; None once training is stopped."""
        if self._stopped:
            return None
        total = self._total = self._total or asyncio.get_running_loop().create_future()
        self._parts[worker] = sums
        if len(self._parts) == workers:
            total.set_result(np.sum([self._parts[name] for name in sorted(self._parts)], axis=0))
            self._parts, self._total, self._rounds = {}, None, self._rounds + 1
        return await asyncio.shield(total)

    async def stop(self) -> None:
        """Release the workers that wait for one that will not come."""
        self._stopped = True
        if self._total is not None and not self._total.done():
            self._total.set_result(None)


class Job(NamedTuple):
    """What every worker is told."""

    problem: Problem  # without rows
    settings: Settings
    link: LinkName
    structure: Structure
    frequencies: Frequencies
    options: ColumnOptions


class _Briefing:
    """The job and the actor, in a wrapper that LightGBM does not copy and Dask does not search."""

    def __init__(self, job: Job, hub: Any) -> None:
        self.job, self.hub = job, hub

    def __deepcopy__(self, memo: object) -> "_Briefing":
        return self


class _WorkerModel:
    """Stands where ``lightgbm.dask`` expects one of LightGBM's estimators."""

    def __init__(self, briefing: _Briefing, **network: Any) -> None:
        self._briefing, self._network = briefing, network
        self._other_params: Params = {}

    def fit(self, matrix: Matrix, rank: Array, sample_weight: Floats | None, **_: object) -> None:
        """Train on this worker's rows, by the same path as on one machine."""
        job, hub, network = self._briefing.job, self._briefing.hub, self._network
        del self._briefing  # this object goes back to the client
        address, seconds = distributed.get_worker().address, 60 * network["time_out"]

        def exchange(sums: Floats) -> Floats:
            total: Floats | None = hub.add(address, sums, network["num_machines"]).result(seconds)
            if total is None:
                raise RuntimeError("Training was stopped, because another worker failed.")
            return total.copy()  # what comes off the network may be unaligned

        target = Target.exact(len(job.problem.levels), rank, sample_weight)
        # These are from all machines. LightGBM would bin by one machine's, which may be sorted.
        sampled = hub.sample().result(seconds)
        unlabelled = Target.exact(target.level_count, np.zeros(sampled.shape[0], np.int32))
        columns = TrainingColumns(job.problem.features, job.problem.unordered_columns)
        columns = columns.with_values(sampled, np.arange(sampled.shape[0]), job.options)
        rows, sample = (
            Rows(columns.filled(matrix), target),
            Rows(columns.filled(sampled), unlabelled),
        )
        problem = dataclasses.replace(job.problem, train=rows, missing=columns.missing)
        threads = job.settings.threads or network["num_threads"]
        own = {name: value for name, value in network.items() if name != "num_threads"}
        params = own | job.settings.params
        settings = dataclasses.replace(job.settings, params=params, threads=threads)
        binned = BinnedRows(problem, settings, sample)
        link, callbacks = get_link(job.link), [private_api.disown_network]
        plan = Plan(settings, link, job.structure, callbacks=callbacks, binned=binned)
        try:
            trained = fit_score(problem, plan, Cluster(job.frequencies, exchange))
        finally:
            private_api.leave_network()
        model = with_kappa_rule(trained.model, sample, job.frequencies, threads)
        self.record, self.check = to_record(model), trained.check


class _Partitions(NamedTuple):
    """Stands where ``lightgbm.dask`` expects a Dask collection."""

    blocks: Sequence[Any]
    field: str

    def to_delayed(self) -> list[Any]:
        """Return one field of each block of rows."""
        return [delayed(operator.attrgetter(self.field))(block) for block in self.blocks]


class _WatchedClient:
    """A client that gives up when a worker is lost. Dask's own would wait for its return."""

    def __init__(self, client: distributed.Client, on_poll: Callable[[], object]) -> None:
        self._client, self._on_poll = client, on_poll
        self._workers: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def submit(self, *args: Any, **options: Any) -> Any:
        """Submit a task, and note the workers that it is tied to."""
        self._workers.update(options.get("workers", ()))
        return self._client.submit(*args, **options)

    def gather(self, futures: Any) -> Any:
        """Wait for the tasks. Return their results, or raise the first failure."""
        tasks = list(futures.values() if isinstance(futures, dict) else futures)
        try:
            while not all(task.done() for task in tasks):
                with contextlib.suppress(TimeoutError):
                    distributed.wait(tasks, _POLL_SECONDS)
                self._check(tasks)
                self._on_poll()
            self._check(tasks)
            return self._client.gather(futures)
        except BaseException:
            self._client.cancel(tasks)
            raise

    def _check(self, tasks: list[Any]) -> None:
        lost = sorted(self._workers - set(self._client.nthreads()))
        if lost:
            raise RuntimeError(
                f"Training stopped because the worker {lost[0]} was lost. Check its log and its "
                "memory. Restart any other worker that stays busy waiting for it, and fit again."
            )
        for task in tasks:
            if task.status == "error":
                error = task.exception()
                raise RuntimeError(f"Training failed on a worker: {error!r}") from error


def train(client: distributed.Client, job: Job, data: PreparedData, bar: Bar) -> Model:
    """Train on all workers that hold rows."""
    params = dict(job.settings.params)
    blocks, seed = data.blocks, params["seed"]
    share = int(params.get("bin_construct_sample_cnt", 200_000)) / data.frequencies.rows
    samples = [
        client.submit(preparation.sample, block, share, (seed, i)) for i, block in enumerate(blocks)
    ]
    lease = client.submit(Hub, samples, actor=True, pure=False)  # the actor lives as long as this
    with client.as_current():  # or its handle would talk through the default client
        hub: Any = lease.result()  # a proxy, whose methods return futures

    def show_progress() -> None:
        if not bar.disable:
            bar.update(hub.rounds().result(60) - bar.n)

    network = {name: params.pop(name) for name in NETWORK if name in params}
    job = job._replace(settings=dataclasses.replace(job.settings, params=params))
    try:
        fitted = private_api.train_on_cluster(
            client=_WatchedClient(client, show_progress),
            data=_Partitions(blocks, "source"),
            label=_Partitions(blocks, "target.lowest"),
            sample_weight=_Partitions(blocks, "target.weight") if data.weighted else None,
            params={"briefing": _Briefing(job, hub), "time_out": 10} | network,
            model_factory=_WorkerModel,
        )
    except BaseException:
        with contextlib.suppress(Exception):  # the actor may have gone with its worker
            hub.stop().result(5)
        raise
    fitted.check.warn_if_poor()
    return from_record(fitted.record)
