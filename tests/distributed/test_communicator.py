"""The workers' shared training path, with threads as workers and socket pairs between them."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import ordinal_native as on
from ordinal_native._distributed.connections import LostWorkerError, SocketCommunicator, neighbours
from ordinal_native._outcomes.given_rows import GivenRows
from ordinal_native._training.holdout import hold_out
from ordinal_native._training.reading import read_problem

DRAWS = int(os.environ.get("COMBINATIONS", "12"))
PROBABILITIES = np.arange(0.05, 1, 0.1)


def together(size, work, kind=SocketCommunicator):
    """Run `work(communicator)` as each of so many workers, and return their futures."""
    sockets = [{} for _ in range(size)]
    for rank in range(size):
        for other in neighbours(rank, size) - sockets[rank].keys():
            sockets[rank][other], sockets[other][rank] = socket.socketpair()

    def as_worker(rank):
        try:
            return work(kind(rank, [*map(str, range(size))], sockets[rank], 10, lambda _: None))
        finally:
            for connection in sockets[rank].values():
                connection.close()

    with ThreadPoolExecutor(size) as pool:
        return [pool.submit(as_worker, rank) for rank in range(size)]


def results(futures):
    for error in sorted(filter(None, (f.exception() for f in futures)), key=is_consequence):
        raise error
    return [future.result() for future in futures]


def is_consequence(error):
    return isinstance(error, LostWorkerError)


def fit_shard(model, communicator, *rows, **keywords):
    vars(model)["_communicator"] = communicator
    return model.fit(*rows, **keywords)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 8, 11])
def test_the_collectives_give_what_they_are_defined_as(size, rng):
    lengths = [0, 100_000, *rng.integers(1, 50, size - 2)]  # one is beyond a socket's buffer
    numbers = [[rng.integers(99, size=length) for length in lengths] for _ in range(size)]

    def work(communicator):
        own = [block.copy() for block in numbers[communicator.worker_index]]

        def add(other, i):
            own[i] += np.frombuffer(other, int)

        communicator.reduce_scatter([block.view(np.uint8).data for block in own], add)
        return (
            communicator.joined(own[communicator.worker_index]),
            communicator.total(communicator.worker_index),
            communicator.listed([communicator.worker_index]),
        )

    for joined, total, listed in results(together(size, work)):
        assert_array_equal(joined, sum(map(np.concatenate, numbers)))
        assert (total, listed) == (sum(range(size)), [[rank] for rank in range(size)])


def test_a_failure_at_any_collective_ends_every_worker(rng):
    x = rng.normal(size=(300, 2))
    y, counts = np.digitize(x[:, 0] + rng.normal(size=300), [-1, 1]), []

    def fit_failing_at(call):
        class Failing(SocketCommunicator):
            calls = 0

            def _exchange(self, *arguments):
                self.calls += 1
                if (self.worker_index, self.calls) == (1, call):
                    raise MemoryError
                return super()._exchange(*arguments)

        def work(communicator):
            params = {"n_estimators": 2, "num_leaves": 3, "early_stopping": False, "n_jobs": 1}
            model = on.LGBMOrdinalClassifier(**params)
            fit_shard(
                model,
                communicator,
                x[communicator.worker_index :: 2],
                y[communicator.worker_index :: 2],
            )
            counts.append(communicator.calls)

        return [type(future.exception()) for future in together(2, work, Failing)]

    fit_failing_at(0)
    for call in range(1, counts[0] + 1):
        assert fit_failing_at(call) == [LostWorkerError, MemoryError], call


def drawn_rows(rng, count, is_numeric, shape):
    x = np.c_[rng.normal(size=(count, 3)), rng.uniform(0.1, 2, count), rng.integers(5, size=count)]
    latent = x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 4] % 2 + rng.normal(size=count)
    x[rng.random(count) < 0.05, 2] = np.nan
    if not is_numeric:
        return x, np.digitize(latent, [-2, 0, 1, 3])
    outcomes = [
        latent,
        np.exp(latent / 2).round(2) * (x[:, 1] + rng.normal(size=count) > 0),
        rng.poisson(x[:, 3] * np.exp(latent / 4) / 2),
        np.exp(latent / 4) * x[:, 3] * np.where(latent > 2, 30, 1),
    ]
    return x, outcomes[shape]


@pytest.mark.filterwarnings("ignore:.*lie past the range")
@pytest.mark.parametrize("seed", range(DRAWS))
def test_any_shards_give_every_worker_one_model_like_one_machine_s(seed):
    rng = np.random.default_rng(seed)
    is_numeric, size, shape = seed % 2, int(rng.integers(2, 5)), rng.integers(4)
    (x, y), (new, truth) = (drawn_rows(rng, count, is_numeric, shape) for count in (4000, 8000))
    order = np.argsort(y if rng.random() < 0.5 else x[:, 1])
    x, y, kind = x[order], y[order], rng.integers(3)
    cuts = np.sort(rng.choice([1, 4, 30, 1000, 2500, 3998], size - 1, replace=False))

    def table(x):
        if kind == 0:
            return (
                pd.DataFrame(x)
                .assign(town=[f"town {code:.0f}" for code in x[:, 4]])
                .rename(columns=str)
            )
        return sparse.csr_matrix(x) if kind == 1 else x.astype(np.float32)

    def some(options):
        return {name: value for name, value in options.items() if rng.random() < 0.25}

    params = {"n_jobs": 1, "num_leaves": 6, "learning_rate": 0.3} | some(
        {"init": "linear", "link": "cloglog", "bagging_fraction": 0.5, "refit": False}
        | ({"n_levels": 20} if is_numeric else {"class_weight": "balanced"})
    )
    if is_numeric and shape > 1:
        params["relative_to"] = 3
    weight = rng.integers(1, 4, 4000) * (np.arange(4000) > 30)
    columns = some({"sample_weight": weight, "groups": rng.integers(300, size=4000)})
    valid = 1000 * (rng.random() < 0.3)
    estimator = on.LGBMOrdinalRegressor if is_numeric else on.LGBMOrdinalClassifier

    def fit(model, rows, valid_rows):
        keywords = {name: column[rows] for name, column in columns.items()}
        if valid:
            keywords["eval_set"] = [(table(new[valid_rows]), truth[valid_rows])]
        return model.fit(table(x[rows]), y[rows], **keywords)

    def work(communicator):
        model, rows = (
            estimator(**params),
            np.split(np.arange(4000), cuts)[communicator.worker_index],
        )
        vars(model)["_communicator"] = communicator
        return fit(model, rows, slice(valid * (communicator.worker_index == 1)))

    def answers(model):
        rows = table(new)
        return (
            model.predict_quantile(rows, PROBABILITIES) if is_numeric else model.predict_proba(rows)
        )

    def loss(found):
        return on.metrics.crps(truth, found) if is_numeric else on.metrics.log_loss(truth, found)

    first, *others = map(answers, results(together(size, work)))
    for other in others:
        assert_array_equal(other, first)
    alone = fit(estimator(**params), slice(None), slice(valid))
    assert loss(first) == pytest.approx(loss(answers(alone)), rel=0.03)


def test_the_regressor_s_range_grid_and_total_are_those_of_all_rows(rng):
    x = rng.normal(size=(90_000, 1))
    y = (rng.lognormal(x[:, 0] + 3, 1.5) * (rng.random(90_000) < 0.7)).round(2)
    y[77] = -0.5

    def work(communicator):
        model = on.LGBMOrdinalRegressor(n_jobs=1, n_estimators=3)
        return fit_shard(
            model,
            communicator,
            x[communicator.worker_index :: 3],
            y[communicator.worker_index :: 3],
        )

    model = results(together(3, work))[0]
    quantiles = model.predict_quantile(x[:99], np.r_[0, PROBABILITIES, 1])
    assert_array_equal(quantiles[0, [0, -1]], [y.min(), y.max()])
    assert_array_equal(quantiles, quantiles.round(2))
    assert_allclose(model.predict(x).sum(), y.sum(), rtol=1e-3)


@pytest.mark.parametrize("tie", ["copies", "numbered groups", "named groups"])
def test_rows_that_belong_together_are_held_out_together_across_workers(tie, rng):
    unit = rng.permutation(np.arange(3000).repeat(3))
    x, y = rng.normal(size=(3000, 2))[unit], rng.integers(4, size=3000)[unit]
    groups = {
        "copies": None,
        "numbered groups": 10**18 + unit,
        "named groups": np.char.add("id", unit.astype(str)),
    }[tie]
    x += 0 if groups is None else rng.normal(size=x.shape)

    def work(communicator):
        own = slice(communicator.worker_index, None, 3)
        given = GivenRows(x[own], y[own], None, None if groups is None else groups[own])
        held = hold_out(read_problem(given, communicator=communicator), 0.2, 0, "random")
        return {*unit[own][held]}, {*unit[own][~held]}

    held, kept = (set().union(*sets) for sets in zip(*results(together(3, work)), strict=True))
    assert held.isdisjoint(kept)
    assert len(held) == pytest.approx(600, rel=0.15)


def held_out_on_three_workers(x, y, groups):
    def work(communicator):
        own = slice(communicator.worker_index, None, 3)
        problem = read_problem(
            GivenRows(x[own], y[own], None, groups[own]), communicator=communicator
        )
        return hold_out(problem, 0.2, 0, "random")

    return results(together(3, work))


def test_copies_in_different_groups_are_refused(rng):
    unit = rng.permutation(np.arange(1500).repeat(4))
    x, y = rng.normal(size=(1500, 2))[unit], rng.integers(4, size=1500)[unit]
    assert all(held.any() for held in held_out_on_three_workers(x, y, unit // 2))
    with pytest.raises(ValueError, match="copies of rows in different groups"):
        held_out_on_three_workers(x, y, np.arange(6000))


def test_a_group_with_most_rows_or_a_whole_level_stays_in_training(rng):
    x, y = rng.normal(size=(3000, 2)), rng.integers(3, size=3000)
    y[-90:] = 3
    for name in range(1, 15):
        groups = np.r_[[-name] * 1800, 0:1110, [-99 - name] * 90]
        held = np.column_stack(held_out_on_three_workers(x, y, groups)).ravel()
        assert groups[held].min() >= 0
        assert held.sum() == pytest.approx(222, rel=0.2)


def test_a_table_of_counts_is_recognised_across_workers(rng):
    x = rng.integers(4, size=(20_000, 2))
    y = np.digitize(x[:, 0] * x[:, 1] % 3 + rng.normal(size=20_000) / 2, [0.5, 1.5])
    cells, counts = np.unique(np.c_[x, y], axis=0, return_counts=True)

    def work(communicator):
        own, model = slice(communicator.worker_index, None, 4), on.LGBMOrdinalClassifier(n_jobs=1)
        return fit_shard(model, communicator, cells[own, :2], cells[own, 2], counts[own])

    models = results(together(4, work))[0], on.LGBMOrdinalClassifier().fit(x, y)
    assert_allclose(*(on.metrics.log_loss(y, one.predict_proba(x)) for one in models), rtol=0.005)


def test_missing_values_are_counted_over_all_rows(rng):
    x, y = rng.normal(size=(600_000, 2)), rng.integers(3, size=600_000)
    x[:21, 0] = x[:19, 1] = np.nan

    def work(communicator):
        own = slice(communicator.worker_index, None, 2)
        return read_problem(
            GivenRows(x[own], y[own]), communicator=communicator
        ).missing.fill_values

    assert_array_equal(np.isnan(results(together(2, work))), [[True, False]] * 2)


def test_a_column_of_numbers_on_one_worker_and_text_on_another_is_refused():
    def work(communicator):
        x = pd.DataFrame({"c": [[1, 2], ["3", "7B"]][communicator.worker_index] * 50})
        return read_problem(GivenRows(x, [0, 1] * 50), communicator=communicator)

    with pytest.raises(ValueError, match="'c' of X has the type 'number' in some partitions"):
        results(together(2, work))
