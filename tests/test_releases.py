"""What a release wrote still opens, and what it accepted is still accepted."""

import inspect
import io
import json
import pickle
import pkgutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on

RELEASES = sorted((Path(__file__).parent / "data").glob("format_*"))
MODELS = [
    "OrdinalBooster",
    "LGBMOrdinalClassifier",
    "SequentialOrdinalClassifier",
    "BlendedOrdinalClassifier",
]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_pickle = pytest.mark.parametrize(
    "path",
    [path for release in RELEASES for path in sorted(release.glob("pickles/*.pkl"))],
    ids=lambda path: f"{path.parents[1].name}-{path.stem}",
)


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def unpickled(release, name):
    if "Dask" in name:
        pytest.importorskip("distributed")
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


@each_release
@pytest.mark.parametrize("name", [*MODELS, "DaskLGBMOrdinalClassifier"])
def test_pickled_models_open(release, name):
    model = unpickled(release, name)
    for opened in (model, pickle.loads(pickle.dumps(model))):
        local = opened.to_local() if "Dask" in name else opened
        check_predictions(local, read_json(release / "pickles/expected.json"), name)


@each_release
def test_pickled_models_are_whole(release):
    one, blend = (unpickled(release, name) for name in MODELS[1::2])
    x = pd.DataFrame(read_json(release / "pickles/expected.json")["X"])
    assert (one.get_params()["num_leaves"], one.thresholds) == (3, on.ScaledEdges([1, 2]))
    assert (one.best_iteration_, list(one.evals_result_)) == (3, ["valid_0"])
    assert one.best_score_["valid_0"]["ordinal_log_loss"] > 0
    assert one.feature_names_in_.tolist() == ["x", "kind"]
    assert_allclose(one.predict_contrib(x).sum(axis=1), one.predict_latent(x))
    assert sum(blend.weights_.values()) == pytest.approx(1)
    part = blend.parts_["sequential"][0]
    assert (part.get_params()["num_leaves"], len(part.stages_)) == (80, 2)
    assert part.predict_proba(x).shape == (12, 3)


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
    rng = np.random.default_rng(0)
    unfitted = unpickled(release, "unfitted")
    assert unfitted.fit(rng.random((99, 1)), rng.integers(2, size=99)).booster_.num_trees() == 3
    assert all(getattr(on, name) is value for name, value in unpickled(release, "names").items())


@each_release
def test_released_calls_are_accepted(release):
    for name, parameters in read_json(release / "signatures.json").items():
        if ".dask." in name and not find_spec("distributed"):
            continue
        now = inspect.signature(pkgutil.resolve_name(name))
        in_order = [n for n, kind, _ in parameters if kind == "POSITIONAL_OR_KEYWORD"]
        named = [n for n, kind, _ in parameters if not kind.startswith("VAR")]
        required = [n for n, _, default in parameters if default is None and n in named]
        assert now.bind(*in_order).arguments == dict(zip(in_order, in_order, strict=True)), name
        now.bind(**dict.fromkeys(named))
        now.bind(**dict.fromkeys(required))
        for n, _, default in parameters:
            assert default is None or repr(now.parameters[n].default) == default, (name, n)
