"""What a release wrote still opens."""

import copy
import io
import json
import pickle
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from surface import HAS_DASK, MODULES, need_dask

import ordinal_native as on
from ordinal_native._common import pickling

RELEASES = sorted((Path(__file__).parents[1] / "data").glob("format_*"))
MODELS = [
    "OrdinalBooster",
    "LGBMOrdinalClassifier",
    "SequentialOrdinalClassifier",
    "BlendedOrdinalClassifier",
]
REGRESSOR = "LGBMOrdinalRegressor"  # from format 2 on
KINDS = [
    *MODELS,
    REGRESSOR,
    "OrdinalLoss",
    "OrdinalProbitLoss",
    "ScaledEdges",
    "unfitted",
    "folds",
    "regressor",
    "DaskLGBMOrdinalClassifier",
]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def unpickled(release, name):
    if "Dask" in name:
        need_dask()
    return pickle.loads((release / "pickles" / f"{name}.pkl").read_bytes())


def check_predictions(model, expected, name):
    x = pd.DataFrame(expected["X"])
    assert_allclose(model.predict_proba(x), expected[name]["proba"], rtol=1e-10)
    if "interval" in expected[name]:
        assert model.predict_interval(x, 0.8).tolist() == expected[name]["interval"]


@each_release
@pytest.mark.parametrize("name", MODELS)
def test_files_open(release, name, tmp_path):
    model = getattr(on, name).load(release / f"{name}.txt")
    saved_again = model.save_model(tmp_path / "again").load(tmp_path / "again")
    for opened in (model, saved_again):
        check_predictions(opened, read_json(release / "expected.json"), name)


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_group_thresholds_open(release):
    for model in (
        on.LGBMOrdinalClassifier.load(release / "grouped.txt"),
        unpickled(release, "grouped"),
    ):
        assert list(model.group_thresholds_) == ["a", "b", "c"]
        check_predictions(model, read_json(release / "expected.json"), "grouped")
    assert unpickled(release, "Ranges").highest.tolist() == [2, np.inf]


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name)
def test_a_relative_regressor_opens(release):
    expected = read_json(release / "expected.json")
    x = pd.DataFrame(expected["X"]).assign(size=lambda x: 1 + x.index % 5)
    for model in (
        on.LGBMOrdinalRegressor.load(release / "relative.txt"),
        unpickled(release, "relative"),
    ):
        assert_allclose(model.predict(x), expected["relative"]["mean"], rtol=1e-11)


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name)
@pytest.mark.parametrize("name", ["censored", "exposure", "spikes"])
def test_a_stored_regressor_predicts_as_before_except_past_an_open_end(release, name, tmp_path):
    x = pd.DataFrame(read_json(release / "expected.json")["X"]).assign(
        size=lambda x: 1 + x.index % 5
    )
    then = read_json(release / "numeric.json")[name]
    opened = on.LGBMOrdinalRegressor.load(release / f"{name}.txt")
    for model in opened, opened.save_model(tmp_path / "again").load(tmp_path / "again"):
        assert_allclose(model.predict(x, clip=(None, 6)), then["mean"], rtol=1e-11)
        assert_allclose(model.predict_cdf(x, [0, 1, 2.5, 6]), then["cdf"], rtol=1e-11)
        assert_allclose(model.predict_quantile(x, 0.2), then["quantiles"], rtol=1e-11)
    if name == "censored":
        assert np.isinf(opened.predict_quantile(x, 0.999)).all()
        with pytest.raises(ValueError, match=r"clip=\(None, 6\.0\)"):
            opened.predict(x)


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name)
def test_a_stored_model_reads_text_codes_and_gaps_as_it_did(release, tmp_path):
    expected = read_json(release / "expected.json")["untidy"]
    opened = on.LGBMOrdinalClassifier.load(release / "untidy.txt")
    saved_again = opened.save_model(tmp_path / "again").load(tmp_path / "again")
    for model in opened, saved_again, unpickled(release, "untidy"):
        assert_allclose(model.predict_proba(pd.DataFrame(expected["X"])), expected["proba"], 1e-10)


def test_saving_an_old_model_again_drops_its_hashes_and_unused_categories(tmp_path):
    release, secrets = RELEASES[2], (b"smallest", b"example.org")
    assert all(secret in (release / "untidy.txt").read_bytes() for secret in secrets)
    for model in (
        on.LGBMOrdinalClassifier.load(release / "untidy.txt"),
        unpickled(release, "untidy"),
    ):
        model.save_model(tmp_path / "again")
        stored = (tmp_path / "again").read_bytes() + pickle.dumps(model)
        assert not any(secret in stored for secret in secrets)


@each_release
@pytest.mark.parametrize("name", [*MODELS, "DaskLGBMOrdinalClassifier"])
def test_pickled_models_open(release, name):
    model = unpickled(release, name)
    for opened in (model, pickle.loads(pickle.dumps(model))):
        local = opened.to_local() if "Dask" in name else opened
        check_predictions(local, read_json(release / "pickles/expected.json"), name)


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_the_regressor_s_file_and_pickle_open(release):
    expected = read_json(release / "expected.json")
    x, then = pd.DataFrame(expected["X"]), expected[REGRESSOR]
    saved = on.LGBMOrdinalRegressor.load(release / f"{REGRESSOR}.txt")
    for model in (saved, unpickled(release, REGRESSOR)):
        scores = {"format_2": 3, "format_3": 5}.get(release.name, 6)
        assert (model.n_levels, len(model.__ordinal_model__.scores)) == (8, scores)
        assert_allclose(model.predict(x), then["mean"], rtol=1e-11)
        assert_allclose(model.predict_quantile(x, [0.1, 0.5, 0.9]), then["quantiles"], rtol=1e-11)
        assert_allclose(model.predict_interval(x, 0.8), then["interval"], rtol=1e-11)


@each_release
def test_pickled_models_are_whole(release):
    one, blend = (unpickled(release, name) for name in MODELS[1::2])
    x = pd.DataFrame(read_json(release / "pickles/expected.json")["X"])
    assert (one.get_params()["num_leaves"], one.thresholds) == (3, on.ScaledEdges([1, 2]))
    curve = one.evals_result_["valid_0"]["ordinal_log_loss"]
    assert (len(curve), one.best_iteration_) == (3, 1 + np.argmin(curve))
    assert one.best_score_["valid_0"]["ordinal_log_loss"] > 0
    assert one.feature_names_in_.tolist() == ["x", "kind"]
    assert_allclose(one.predict_contrib(x).sum(axis=1), one.predict_latent(x))
    assert sum(blend.weights_.values()) == pytest.approx(1)
    part = blend.parts_["sequential"][0]
    assert (part.get_params()["num_leaves"], len(part.stages_)) == (80, 2)
    assert part.predict_proba(x).shape == (12, 3)


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 cannot read NumPy 2's RandomState")
@each_release
def test_other_pickles_open(release):
    expected = read_json(release / "pickles/expected.json")
    x = pd.DataFrame(expected["X"])
    loss = unpickled(release, "OrdinalLoss")
    assert (repr(loss), loss.n_threads) == (repr(on.OrdinalLoss([-1, 1], "logit", [1, 2, 3])), 1)
    assert unpickled(release, "OrdinalProbitLoss").eps == 1e-3
    assert unpickled(release, "ScaledEdges") == on.ScaledEdges([10, 20, 50])
    assert_allclose(unpickled(release, "folds")["cvbooster"].predict_proba(x), expected["folds"])
    objective = unpickled(release, "regressor").objective
    assert_array_equal(objective([1], [0.5]), loss.sklearn_obj([1], [0.5]))
    assert set(unpickled(release, "intervals_as_levels").levels_) == set(pd.interval_range(0, 3))
    scorer, model = (unpickled(release, name) for name in ("scorer", MODELS[1]))
    assert -1 < scorer(model, x, ["low"] * 12) < 0
    unfitted, column = unpickled(release, "unfitted"), np.arange(99)
    assert unfitted.fit(column[:, None], column // 50).booster_.num_trees() == 3
    assert all(getattr(on, name) is value for name, value in unpickled(release, "names").items())


@pytest.fixture(scope="module")
def new(xy):
    """An object of every kind that can be pickled."""
    x, y = pd.DataFrame({"x": xy[0][:300, 0], "kind": ["a", "b"] * 150}), xy[1][:300]
    loss, edges, params = on.OrdinalLoss([-1, 0, 1]), on.ScaledEdges([1, 2, 4]), {"verbose": -1}
    one = on.LGBMOrdinalClassifier(thresholds=edges, n_estimators=3, init="linear")
    regressor = lgb.LGBMRegressor(n_estimators=2, objective=loss.sklearn_obj, **params)
    return {
        "OrdinalLoss": loss,
        "OrdinalProbitLoss": on.OrdinalProbitLoss([0]),
        "ScaledEdges": edges,
        "OrdinalBooster": on.train(params, lgb.Dataset(x, y), 3),
        "LGBMOrdinalClassifier": one.fit(x, y).conformalize(x.assign(x=-x.x), y),
        "SequentialOrdinalClassifier": on.SequentialOrdinalClassifier(n_estimators=3).fit(x, y),
        "BlendedOrdinalClassifier": on.BlendedOrdinalClassifier(n_jobs=1).fit(x, y),
        REGRESSOR: unpickled(RELEASES[-1], REGRESSOR),
        "DaskLGBMOrdinalClassifier": HAS_DASK and unpickled(RELEASES[0], KINDS[-1]),
        "unfitted": on.LGBMOrdinalClassifier(num_leaves=3),
        "folds": on.cv(params, lgb.Dataset(x, y), 2, nfold=2, return_cvbooster=True),
        "regressor": regressor.fit(x[["x"]], y),
        "scorer": on.metrics.scorer("rps"),
        "names": list(filter(callable, (getattr(m, name) for m in MODULES for name in m.__all__))),
    }


def pickled(new, name):
    if "Dask" in name:
        need_dask()
    return pickle.dumps(new[name])


@pytest.mark.parametrize("name", [*KINDS, "scorer", "names"])
def test_new_pickles_name_only_stable_paths(new, name):
    modules = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Reader(io.BytesIO(pickled(new, name))).load()
    ours = {module for module in modules if module.startswith("ordinal_native")}
    assert ours
    assert ours <= {module.__name__ for module in MODULES}


@pytest.mark.parametrize("name", KINDS)
def test_a_pickle_of_a_newer_version_is_refused(new, name, monkeypatch):
    data, version = pickled(new, name), pickling.FORMAT_VERSION
    monkeypatch.setattr(pickling, "FORMAT_VERSION", version - 1)  # as an earlier release sees it
    with pytest.raises(ValueError, match=f"newer format version {version}.*upgrade"):
        pickle.loads(data)


class OwnLoss(on.OrdinalLoss):
    pass


class OwnRecipe(on.OrdinalProbitLoss):
    pass


class OwnClassifier(on.LGBMOrdinalClassifier):
    def predict(self, X):
        return super().predict(X, "median")


def test_subclasses_survive_pickling(xy):
    for loss in (OwnLoss([0], "logit"), OwnRecipe([0])):
        loss.note = "mine"
        again = pickle.loads(pickle.dumps(loss))
        assert (type(again), again.link, again.note) == (type(loss), loss.link, "mine")
    model = OwnClassifier(n_estimators=3, num_leaves=3).fit(*xy)
    again = pickle.loads(pickle.dumps(model))
    assert (type(again), again.get_params()) == (OwnClassifier, model.get_params())
    assert_array_equal(again.predict(xy[0]), model.predict(xy[0]))


@pytest.mark.parametrize("name", [*MODELS, REGRESSOR, "unfitted"])
def test_a_user_s_attributes_survive_pickling(new, name):
    model, own = copy.copy(new[name]), {"note": "mine", "_hidden": [1], "cutoff_": 0.5}
    for key, value in own.items():
        setattr(model, key, value)
    again = pickle.loads(pickle.dumps(model))
    assert {key: getattr(again, key) for key in own} == own


def test_blank_text_stays_a_level_or_category_where_it_is_listed(small):
    x, rank = small
    frame, levels = pd.DataFrame({"kind": np.array(["a", "b"])[rank // 2], "x": x[:, 1]}), ["", "+"]
    model = on.LGBMOrdinalClassifier(levels=levels, n_estimators=9, n_jobs=1)
    state = model.fit(frame, np.array(levels)[rank // 2]).__getstate__()
    for blank in "a", "b":  # earlier releases could store a blank category
        state["_model"]["features"]["categories"] = [[x.replace(blank, "") for x in "ab"]]
        opened = on.LGBMOrdinalClassifier()
        opened.__setstate__(state)
        for rows in frame[:12], frame:
            found = opened.predict_proba(rows.replace(blank, ""))
            assert_array_equal(found, model.predict_proba(rows))
