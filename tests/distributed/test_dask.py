"""The estimators on a real cluster of worker processes."""

import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from clusters import EXACT, X_NEW, Y_NEW, X, Y, new_client, scatter, spying
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from surface import run_examples

import ordinal_native as on
from ordinal_native.dask import DaskLGBMOrdinalClassifier, DaskLGBMOrdinalRegressor

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this file

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
WORDS = ["low", "medium", "high", "top"]
FOUR = 0, 1, 2, 3


@pytest.fixture(autouse=True)
def _computing_on_the_cluster(client):
    with client.as_current(), dask.config.set(scheduler=client.get):
        yield


def note(objective):
    from distributed import get_worker

    vars(get_worker()).setdefault("noted", []).append(objective.thresholds)


@pytest.mark.parametrize(
    "placing",
    [{}, {"on_workers": FOUR}, {"on_workers": FOUR, "cuts": [3, 40, 19_000]}],
    ids=["two", "four", "very uneven"],
)
def test_sorted_shards_match_one_machine(client, placing):
    with spying(client, note):
        model = DaskLGBMOrdinalClassifier().fit(*scatter(client, X, Y, **placing))
    noted = client.run(lambda dask_worker: vars(dask_worker).pop("noted", None)).values()
    first, *others = filter(None, noted)
    assert len(others) == len(placing.get("on_workers", "01")) - 1
    for other in others:
        assert_array_equal(other, first)
    alone = on.LGBMOrdinalClassifier().fit(X, Y)
    assert model.params_ | {"refit": None} == alone.params_ | {"refit": None}
    assert len(model.evals_result_["valid_0"]["ordinal_log_loss"]) > model.n_estimators_ > 20
    lazy = model.predict_proba(da.from_array(X_NEW, (7000, 2)))
    assert isinstance(lazy, da.Array)
    losses = [on.metrics.log_loss(Y_NEW, p) for p in (lazy.compute(), alone.predict_proba(X_NEW))]
    assert_allclose(*losses, rtol=0.005)


def test_an_eval_set_on_other_workers_stops_the_training(client):
    x, y = scatter(client, X, Y, on_workers=(0, 1, 2))
    valid = scatter(client, X_NEW, Y_NEW, on_workers=(3, 1))
    model = DaskLGBMOrdinalClassifier(init="linear", early_stopping=5)
    model.fit(x, y, eval_set=[(x, y), valid], eval_names=["seen", "new"])
    found = on.metrics.log_loss(Y_NEW, model.to_local().predict_proba(X_NEW))
    assert model.best_score_["new"]["ordinal_log_loss"] == pytest.approx(found, rel=1e-9)
    assert len(model.evals_result_["seen"]["ordinal_log_loss"]) == model.best_iteration_ + 5


def test_groups_that_span_workers_stop_the_memorising(client, rng):
    groups = rng.integers(200, size=6000)
    x = rng.normal(size=(200, 3))[groups] + 1e-3 * X[:6000, :3]
    x, y, groups = scatter(client, x, rng.integers(3, size=200)[groups], groups)
    model = DaskLGBMOrdinalClassifier(n_estimators=60, early_stopping=5, validation_fraction=0.4)
    assert model.fit(x, y, groups=groups).n_estimators_ < 30 < 55 < model.fit(x, y).n_estimators_


def test_the_regressor_reads_parquet_with_text_and_matches_one_machine(client, tmp_path, rng):
    def rows(x):
        town = np.array(["Oslo", "Rome", "Bern"])[rng.integers(3, size=len(x))]
        amount = np.exp(x[:, 1] / 2 + (town == "Rome") + rng.normal(size=len(x)) / 2).round(2)
        frame = pd.DataFrame({"x": x[:, 0], "z": x[:, 1], "town": town})
        return frame, amount * (x[:, 0] + rng.normal(size=len(x)) > 0)

    (x, y), (new, truth) = rows(X), rows(X_NEW)
    dd.from_pandas(x.assign(y=y).sort_values("y"), 6, sort=False).to_parquet(tmp_path)
    parts, probabilities = dd.read_parquet(tmp_path, split_row_groups=True), np.arange(0.05, 1, 0.1)
    model = DaskLGBMOrdinalRegressor().fit(parts[list(x)], parts.y)
    local, lazy = pickle.loads(pickle.dumps(model)).to_local(), dd.from_pandas(new, 3)
    assert type(local) is on.LGBMOrdinalRegressor
    quantiles = model.predict_quantile(lazy, probabilities).compute()
    assert_array_equal(quantiles, local.predict_quantile(new, probabilities))
    assert_array_equal(model.predict_cdf(lazy, 0).compute(), local.predict_cdf(new, 0))
    assert_array_equal(model.predict(lazy, clip=(1, 3)).compute(), local.predict(new, clip=(1, 3)))
    alone = on.LGBMOrdinalRegressor().fit(x, y).predict_quantile(new, probabilities)
    assert_allclose(on.metrics.crps(truth, quantiles), on.metrics.crps(truth, alone), rtol=0.005)
    with pytest.raises(ValueError, match="quantiles holds 95"):
        model.predict_quantile(lazy, 95)


def test_only_the_needed_columns_are_read_and_a_shuffle_keeps_x_with_y(client, tmp_path):
    frame = pd.DataFrame(X, columns=[*"abcd"]).assign(y=Y, key=np.arange(len(Y)) % 97)
    dd.from_pandas(frame, 6).to_parquet(tmp_path)
    parts = dd.read_parquet(tmp_path)
    for path in tmp_path.iterdir():  # after this, reading column d fails
        column = pq.read_metadata(path).row_group(0).column(3)
        with path.open("r+b") as file:
            file.seek(column.dictionary_page_offset)
            file.write(b"\xff" * 64)
    for rows in parts, parts.merge(dd.from_pandas(pd.DataFrame({"key": range(97)}), 6), on="key"):
        model = DaskLGBMOrdinalClassifier(**EXACT).fit(rows[["a", "b"]], rows.y)
        accuracy = model.to_local().score(frame[["a", "b"]], Y)
        assert model.score(rows[["a", "b"]], rows.y) == pytest.approx(accuracy)
        assert accuracy > 0.55
    model.fit(parts[["a"]].values, parts.y).set_params(rule="median")
    assert model.to_local().rule == "median"
    with pytest.raises(OSError, match="deserialize"):
        parts.d.compute()


def test_the_regressor_s_score_is_that_of_all_rows(client):
    x, y, weight = scatter(client, X, X[:, 0] + Y, Y + 1.0, on_workers=(0, 1, 2), cuts=[0, 900])
    model = DaskLGBMOrdinalRegressor(n_estimators=3, num_threads=2).fit(x, y)
    expected = model.to_local().score(X, X[:, 0] + Y, Y + 1.0)
    assert model.score(x, y, weight) == pytest.approx(expected)


def test_two_trainings_at_once_share_the_workers(client):
    shards = scatter(client, X, Y, on_workers=FOUR)

    def fit(link):
        return DaskLGBMOrdinalClassifier(link, client=client, **EXACT).fit(*shards).thresholds_

    with ThreadPoolExecutor(2) as pool:
        assert_array_equal([*pool.map(fit, ["logit", "probit"])], [fit("logit"), fit("probit")])


@pytest.mark.filterwarnings("ignore:Couldn't detect a suitable IP")
def test_workers_that_are_threads_of_one_process():
    with new_client(processes=False, host=None) as client:
        model = DaskLGBMOrdinalClassifier(client=client, **EXACT).fit(*scatter(client, X, Y))
    assert_allclose(
        model.thresholds_, on.LGBMOrdinalClassifier(**EXACT).fit(X, Y).thresholds_, 1e-3
    )


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"class_weight": "balanced", "link": "logit", "thresholds": "equidistant"},
        {"thresholds": [-1, 0, 1], "tree_learner": "voting"},
    ],
    ids=str,
)
def test_weights_give_the_model_of_one_machine(client, params):
    weight = 1e-6 * np.random.default_rng(0).integers(4, size=len(Y))
    weight[:5000] = 0  # a whole partition, and with it a level
    shards = scatter(client, X, Y, weight, on_workers=(0, 0, 1, 1))
    model = DaskLGBMOrdinalClassifier(**EXACT, **params).fit(*shards)
    alone = on.LGBMOrdinalClassifier(**EXACT, **params).fit(X, Y, weight)
    assert_allclose(model.thresholds_, alone.thresholds_, atol=1e-4)
    assert_allclose(model.to_local().predict_proba(X_NEW), alone.predict_proba(X_NEW), atol=1e-3)


def test_a_worker_without_data(client):
    model = DaskLGBMOrdinalClassifier(**EXACT).fit(*scatter(client, X, Y, on_workers=(1, 1)))
    alone = on.LGBMOrdinalClassifier(**EXACT).fit(X, Y)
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
    assert "20 rounds" in capfd.readouterr().err
    x, y = frame.drop(columns="label")[4000:], frame.label[4000:]
    alone = on.LGBMOrdinalClassifier(**EXACT).fit(x, y)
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
        model = DaskLGBMOrdinalClassifier(**EXACT).fit(*scatter(client, 0 * X, Y))
    assert_allclose(model.to_local().predict_proba(X[:1])[0], np.bincount(Y) / len(Y))


@pytest.mark.parametrize(("column", "value"), [("y", np.nan), ("y", 7), ("sample_weight", -1)])
def test_a_bad_value_is_reported_with_its_partition_and_row(client, column, value):
    columns = {"y": Y.astype(float), "sample_weight": np.ones(len(Y))}
    columns[column][10_003] = value
    good, model = scatter(client, X, Y), DaskLGBMOrdinalClassifier(levels=range(4))
    x, y, weight = scatter(client, X, *columns.values(), on_workers=(0, 1, 0, 1))
    with pytest.raises(ValueError, match=f"partition 2: {column} is {value}.* at row 3\\b"):
        model.fit(x, y, weight)
    with pytest.raises(ValueError, match=rf"partition 2.* of eval_set\[0\].*{value}.* at row 3\b"):
        model.fit(*good, eval_set=[(x, y)], eval_sample_weight=[weight])


@pytest.mark.parametrize(
    "option",
    [
        {"linear_tree": True},
        {"tree_learner": "feature"},
        {"boosting": "dart"},
        {"validation": "last"},
        {"thresholds_by": 0},
        {"cegb_penalty_feature_coupled": [1, 1, 1, 1]},
        {"use_quantized_grad": True},
        {"use_quantized_grad": True, "tree_learner": "voting"},
        {"interaction_constraints": [[0], [1, 2]]},
        {"time_out": 0},
        {"local_listen_port": 70_000},
    ],
    ids=str,
)
def test_an_impossible_option_is_refused_by_name(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}="):
        DaskLGBMOrdinalClassifier(**option).fit(da.from_array(X), da.from_array(Y))


def test_other_mistakes(client):
    x, y = da.from_array(X, (5000, 4)), da.from_array(Y)
    with pytest.raises(TypeError, match="init_score"):
        DaskLGBMOrdinalClassifier().fit(x, y, init_score=y)
    with pytest.raises(ValueError, match="In partition 0, y has 4999 rows but X has 5000"):
        DaskLGBMOrdinalClassifier().fit(x, da.from_array(Y, 5000)[1:])
    with pytest.raises(TypeError, match="y is a ndarray"):
        DaskLGBMOrdinalClassifier().fit(x, Y)
    with pytest.raises(ValueError, match="y has 1 partitions but X has 4"):
        DaskLGBMOrdinalClassifier().fit(x, y[1:])


def test_the_example_in_the_docs(client):
    page = (Path(__file__).parents[2] / "docs" / "dask.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    names = {}
    exec(code.replace("tcp://scheduler:8786", client.scheduler.address), names)
    assert names["proba"].shape == (20_000, 4)
    names["client"].close()


@pytest.mark.parametrize("name", [f"dask.{name}" for name in on.dask.__all__])
def test_examples_in_docstrings(client, name):
    assert run_examples(name, client=client) == ""


@pytest.mark.parametrize(
    "params",
    [{"interaction_constraints": [[0], [99]]}, {"feature_contri": [1]}, {"learning_rate": -1}],
    ids=str,
)
def test_a_bad_parameter_is_refused_before_training(client, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        DaskLGBMOrdinalClassifier(**params).fit(*scatter(client, X, Y))


def test_a_rare_flag_survives_the_sampling_of_bins(client, rng):
    flag = rng.random(60_000) < 0.01
    x = np.column_stack([flag, rng.normal(size=60_000)])
    y = np.where(flag, 2, rng.integers(3, size=60_000))
    params = EXACT | {"learning_rate": 0.3, "min_data_in_leaf": 200, "subsample_for_bin": 6000}
    model = DaskLGBMOrdinalClassifier(**params).fit(*scatter(client, x, y))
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
    alone = on.LGBMOrdinalClassifier(**params).fit(frame, Y)
    assert ours.__ordinal_model__.features.categories[0] == ["Bern", "Oslo", "Rome"]
    new = frame.assign(age=frame.age.mask(row % 2 == 0))
    assert np.abs(ours.predict_proba(new) - alone.predict_proba(new)).mean() < 0.01


def test_one_hot_columns_train_as_on_one_machine(client, rng):
    kind = rng.integers(200, size=8000)
    x, y = np.eye(200)[kind], np.digitize(kind % 3 + rng.normal(size=8000), [0.5, 1.5])
    ours = DaskLGBMOrdinalClassifier(**EXACT).fit(*scatter(client, x, y)).to_local()
    alone = on.LGBMOrdinalClassifier(**EXACT).fit(x, y)
    losses = [on.metrics.log_loss(y, model.predict_proba(x)) for model in (ours, alone)]
    assert_allclose(*losses, rtol=0.01)
