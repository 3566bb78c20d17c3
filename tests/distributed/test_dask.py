"""A real cluster of two processes. Run with `make test-distributed`."""

import fcntl
import logging
import os
import pickle
import re
import socket
import sys
import time
from pathlib import Path

import cloudpickle
import dask.array as da
import dask.dataframe as dd
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from surface import DEFINITIONS, run_examples

import ordinal_native as on
from ordinal_native.dask import DaskLGBMOrdinalClassifier

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this file

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
WORDS = ["low", "medium", "high", "top"]
EXACT = {"n_estimators": 20, "bagging_fraction": 1, "feature_fraction_bynode": 1, "num_leaves": 7}
PRIVATE = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "silence_logs": 60,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # its health routes
}


def new_client():
    assert [name for _, name in socket.if_nameindex() if is_up(name)] == ["lo"], __doc__
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **PRIVATE) as cluster,
        Client(cluster) as client,
    ):
        yield client


def is_up(name):
    with socket.socket() as probe:  # SIOCGIFFLAGS
        return fcntl.ioctl(probe, 0x8913, name.encode().ljust(40, b"\0"))[16] & 1


client = pytest.fixture(new_client, scope="module", name="client")
own_client = pytest.fixture(new_client, name="own_client")


def draw(rows, seed):
    """Sorted by label."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    y = np.digitize(2 * x[:, 0] + np.sin(2 * x[:, 1]) + rng.normal(size=rows), [-2, 0, 1.5])
    return x[np.argsort(y, kind="stable")], np.sort(y)


X, Y = draw(20_000, 0)
X_NEW, Y_NEW = draw(20_000, 1)


def spread(client, *arrays, on_workers=(0, 1)):
    """Consecutive, equal pieces of each array, placed on those workers."""
    workers = sorted(client.nthreads())
    return [
        da.concatenate(
            [
                da.from_delayed(
                    client.scatter(piece, workers=workers[i], hash=False), piece.shape, piece.dtype
                )
                for piece, i in zip(np.array_split(array, len(on_workers)), on_workers, strict=True)
            ]
        )
        for array in arrays
    ]


def spy(action):
    """On a worker: call `action(objective)` before each gradient pass, or stop doing so."""
    from ordinal_native._training.objective import Objective

    plain = Objective.plain = getattr(Objective, "plain", Objective.derivatives)
    Objective.derivatives = (
        plain if action is None else lambda self, *data: (action(self), plain(self, *data))[1]
    )


@pytest.fixture
def spied(client):
    yield lambda action, **options: client.run(lambda: spy(action), **options)
    client.run(spy, None)


def note(objective):
    from distributed import get_worker

    vars(get_worker()).setdefault("noted", []).append(objective.thresholds)


def test_sorted_shards_match_one_machine(client, spied):
    spied(note)
    model = DaskLGBMOrdinalClassifier().fit(*spread(client, X, Y))
    first, second = client.run(lambda dask_worker: vars(dask_worker).pop("noted")).values()
    assert_array_equal(first, second)
    assert_array_equal(first, model.booster_.__ordinal_model__.history[:-1])
    alone = on.LGBMOrdinalClassifier(n_estimators=100, early_stopping=False).fit(X, Y)
    lazy = model.predict_proba(da.from_array(X_NEW, (7000, 2)))
    assert isinstance(lazy, da.Array)
    losses = [on.metrics.log_loss(Y_NEW, p) for p in (lazy.compute(), alone.predict_proba(X_NEW))]
    assert_allclose(*losses, rtol=0.005)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"class_weight": "balanced", "link": "logit", "thresholds": "equidistant"},
        {"thresholds": [-1, 0, 1]},
    ],
    ids=str,
)
def test_weights_give_the_model_of_one_machine(client, params):
    weight = 1e-6 * np.random.default_rng(0).integers(4, size=len(Y))
    weight[:5000] = 0  # a whole partition, and with it a level
    shards = spread(client, X, Y, weight, on_workers=(0, 0, 1, 1))
    model = DaskLGBMOrdinalClassifier(**EXACT, **params).fit(*shards)
    alone = on.LGBMOrdinalClassifier(**EXACT, **params, early_stopping=False).fit(X, Y, weight)
    assert_allclose(model.thresholds_, alone.thresholds_, atol=1e-4)
    assert_allclose(model.to_local().predict_proba(X_NEW), alone.predict_proba(X_NEW), atol=1e-3)


def test_a_worker_without_data(client):
    model = DaskLGBMOrdinalClassifier(**EXACT).fit(*spread(client, X, Y, on_workers=(1, 1)))
    alone = on.LGBMOrdinalClassifier(**EXACT, early_stopping=False).fit(X, Y)
    assert_allclose(model.thresholds_, alone.thresholds_, atol=1e-4)


def test_frames_with_categories_text_and_an_empty_partition(client, tmp_path, capfd):
    frame = pd.DataFrame(
        {"x": X[:, 1], "text": np.array(list("abc"))[np.digitize(X[:, 0], [-2, 2])]}
    )
    frame["kind"] = pd.Categorical(np.where(X[:, 0] > 0, "u", "v"))
    frame["label"] = pd.Categorical.from_codes(Y, WORDS, ordered=True)
    parts = dd.from_pandas(frame, npartitions=5)
    parts = parts.map_partitions(lambda part: part.loc[4000:])
    model = DaskLGBMOrdinalClassifier(**EXACT, client=client, progress=True, time_out=1)
    model = clone(model).fit(parts.drop(columns="label"), parts.label)
    assert "20/20" in capfd.readouterr().err
    x, y = frame.drop(columns="label")[4000:], frame.label[4000:]
    alone = on.LGBMOrdinalClassifier(**EXACT, early_stopping=False).fit(x, y)
    assert (model.levels_.tolist(), model.classes_.tolist()) == (WORDS, sorted(WORDS))
    assert_allclose(
        model.predict_proba(parts.drop(columns="label")).compute(),
        alone.predict_proba(x),
        atol=1e-3,
    )

    local = pickle.loads(pickle.dumps(model)).to_local()
    assert type(local) is on.LGBMOrdinalClassifier
    assert_array_equal(
        model.predict(parts.drop(columns="label"), "median").compute(), local.predict(x, "median")
    )
    loaded = local.save_model(tmp_path / "model.txt").load(tmp_path / "model.txt")
    assert_array_equal(loaded.predict_proba(x), local.predict_proba(x))
    assert_array_equal(clone(local).fit(x, y).predict_proba(x), alone.predict_proba(x))


def test_nothing_to_split(client):
    with pytest.warns(UserWarning, match="thresholds-only"):
        model = DaskLGBMOrdinalClassifier(n_estimators=3).fit(*spread(client, 0 * X, Y))
    assert_allclose(model.to_local().predict_proba(X[:1])[0], np.bincount(Y) / len(Y))


@pytest.mark.parametrize(("column", "value"), [("y", np.nan), ("y", 7), ("sample_weight", -1)])
def test_bad_input_is_reported_before_training(client, spied, column, value):
    spied(note)
    columns = {"y": Y.astype(float), "sample_weight": np.ones(len(Y))}
    columns[column][10_003] = value
    with pytest.raises(ValueError, match=f"partition 1: {column} is {value}.* at row 3"):
        DaskLGBMOrdinalClassifier(levels=range(4)).fit(*spread(client, X, *columns.values()))
    assert not any(client.run(lambda dask_worker: "noted" in vars(dask_worker)).values())


@pytest.mark.parametrize(
    "option",
    [
        {"early_stopping_rounds": 5},
        {"linear_tree": True},
        {"tree_learner": "feature"},
        {"init": "linear"},
        {"boosting": "dart"},
    ],
    ids=str,
)
def test_an_impossible_option_is_refused_by_name(client, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}="):
        DaskLGBMOrdinalClassifier(**option).fit(da.from_array(X), da.from_array(Y))


def test_other_mistakes(client):
    x, y = da.from_array(X, (5000, 4)), da.from_array(Y)
    with pytest.raises(TypeError, match="eval_set"):
        DaskLGBMOrdinalClassifier().fit(x, y, eval_set=[(x, y)])
    with pytest.raises(TypeError, match="y is a ndarray"):
        DaskLGBMOrdinalClassifier().fit(x, Y)
    with pytest.raises(ValueError, match="y has 1 partitions but X has 4"):
        DaskLGBMOrdinalClassifier().fit(x, y[1:])


def test_an_exception_on_one_worker_reaches_the_caller(client, spied):
    def fail(objective):
        if len(objective._rounds) == 3:
            raise MemoryError("out of luck")

    shards = spread(client, X, Y)
    spied(fail, workers=[max(client.nthreads())])
    with pytest.raises(RuntimeError, match=r"failed on a worker: MemoryError.*out of luck"):
        DaskLGBMOrdinalClassifier().fit(*shards)
    spied(None)
    assert DaskLGBMOrdinalClassifier(**EXACT, time_out=1).fit(*shards).booster_.num_trees() == 20


@pytest.mark.parametrize("victim", [min, max])  # one of them holds the actor
def test_a_killed_worker_reaches_the_caller(own_client, victim):
    worker = victim(own_client.nthreads())
    own_client.run(
        spy, lambda objective: len(objective._rounds) == 3 and os._exit(1), workers=[worker]
    )
    start = time.monotonic()
    with pytest.raises(RuntimeError, match=f"{worker} was lost"):
        DaskLGBMOrdinalClassifier(client=own_client).fit(*spread(own_client, X, Y))
    assert time.monotonic() - start < 120  # LightGBM alone would wait for 2 hours


def test_a_client_that_is_not_the_default(client):
    with LocalCluster(n_workers=0, **PRIVATE) as other, Client(other):
        model = DaskLGBMOrdinalClassifier(client=client, progress=True, time_out=1, **EXACT)
        assert model.fit(*spread(client, X, Y)).to_local().booster_.num_trees() == 20


def test_the_example_in_the_docs(client):
    page = (Path(__file__).parents[2] / "docs" / "dask.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    names = {}
    exec(code.replace("tcp://scheduler:8786", client.scheduler.address), names)
    assert names["proba"].shape == (20_000, 4)
    names["client"].close()


@pytest.mark.parametrize(
    "name", [name for name in DEFINITIONS if name == "dask.DaskLGBMOrdinalClassifier"]
)
def test_examples_in_docstrings(client, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lgb.basic, "_LOGGER", logging.getLogger(__name__))  # it prints of its ports
    with client.as_current():
        assert run_examples(name, client=client) == ""


@pytest.mark.parametrize(
    "params",
    [{"interaction_constraints": [[0], [99]]}, {"feature_contri": [1]}, {"learning_rate": -1}],
    ids=str,
)
def test_a_bad_parameter_is_refused_before_training(client, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        DaskLGBMOrdinalClassifier(**params).fit(*spread(client, X, Y))


def test_a_rare_flag_survives_the_sampling_of_bins(client, rng):
    flag = rng.random(60_000) < 0.01
    x = np.column_stack([flag, rng.normal(size=60_000)])
    y = np.where(flag, 2, rng.integers(3, size=60_000))
    params = EXACT | {"learning_rate": 0.3, "min_data_in_leaf": 200, "subsample_for_bin": 6000}
    model = DaskLGBMOrdinalClassifier(**params).fit(*spread(client, x, y))
    assert model.to_local().predict_proba([[1, 0]])[0, 2] > 0.85


def test_mistakes_and_warnings_reach_the_client(client):
    frame = pd.DataFrame({"x": X[:, 0], "price": [f"${x:.1f}" for x in X[:, 1]], "y": Y})
    parts = dd.from_pandas(frame.assign(coded=np.where(Y == 3, 99, Y)), npartitions=2)
    model = DaskLGBMOrdinalClassifier(thresholds=[1e4, 2e4, 5e4], **EXACT)
    with pytest.raises(ValueError, match="holds 99"):
        model.fit(parts[["x"]], parts.coded)
    with pytest.raises(TypeError, match=r"In partition .*'price' of X is"):
        model.fit(parts[["x", "price"]], parts.y)
    with pytest.warns(on.DataWarning, match="label frequencies"):
        model.fit(parts[["x"]], parts.y)


def test_partitions_are_read_as_one_table(client):
    row = np.arange(len(Y))
    frame = pd.DataFrame(
        {
            "age": np.where(row == 7, "?", (50 + 9 * X[:, 0]).astype(int).astype(str)),
            "day": pd.Timestamp(0) + pd.to_timedelta(X[:, 1].round(1), "D"),
            "town": np.where(row % 5, np.where(Y > 1, "Oslo", "Rome"), "OSLO "),
            "shop": 10**9 + row % 3,
        }
    )
    frame.loc[[0, len(Y) - 1], "town"], frame.loc[1, "town"] = "Bern", "only once"
    parts, params = dd.from_pandas(frame.assign(y=Y), 2), EXACT | {"categorical_feature": ["shop"]}
    ours = DaskLGBMOrdinalClassifier(**params).fit(parts[list(frame)], parts.y).to_local()
    alone = on.LGBMOrdinalClassifier(early_stopping=False, **params).fit(frame, Y)
    assert ours.__ordinal_model__.features.categories[0] == ["Bern", "Oslo", "Rome"]
    new = frame.assign(age=frame.age.mask(row % 2 == 0))
    assert np.abs(ours.predict_proba(new) - alone.predict_proba(new)).mean() < 0.01


def test_one_hot_columns_train_as_on_one_machine(client, rng):
    kind = rng.integers(200, size=8000)
    x, y = np.eye(200)[kind], np.digitize(kind % 3 + rng.normal(size=8000), [0.5, 1.5])
    ours = DaskLGBMOrdinalClassifier(**EXACT).fit(*spread(client, x, y)).to_local()
    alone = on.LGBMOrdinalClassifier(early_stopping=False, **EXACT).fit(x, y)
    losses = [on.metrics.log_loss(y, model.predict_proba(x)) for model in (ours, alone)]
    assert_allclose(*losses, rtol=0.01)
