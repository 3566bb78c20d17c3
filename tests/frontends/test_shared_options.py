"""The options and methods that every classifier has."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from estimators import DEFAULT, QUICK, WORDS, each, mixed_frame
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import ordinal_native as on


@each(QUICK)
def test_copies_predict_the_same(model, small, tmp_path):
    x, y = pd.DataFrame(mixed_frame(small[0][:120])), np.array(WORDS)[small[1][:120]]
    unseen = pd.DataFrame(mixed_frame(small[0][120:240])), np.array(WORDS)[small[1][120:240]]
    model.set_params(levels=WORDS, class_weight={"top": 2}).fit(x, y).conformalize(*unseen)
    loaded = model.save_model(tmp_path / "model").load(tmp_path / "model")
    refitted = [clone(other).fit(x, y).conformalize(*unseen) for other in (model, loaded)]
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), loaded, *refitted):
        assert_array_equal(other.predict_interval(x), model.predict_interval(x))
        assert_array_equal(other.predict_proba(x), model.predict_proba(x))
        assert_array_equal(other.predict(x, "median"), model.predict(x, "median"))


@each(QUICK)
def test_decision_rules(model, small):
    x, y = small
    model.set_params(levels=WORDS).fit(x, np.array(WORDS)[y])
    distance = np.abs(np.subtract.outer(range(4), range(4)))
    for rule, cost in [("mode", distance > 0), ("median", distance), ("mean", distance**2)]:
        assert_array_equal(model.predict(x, rule=rule), model.predict(x, rule=cost))
    missing_top_is_dear = np.where(np.arange(4)[:, None] == 3, 1e12, 1) * distance
    assert set(model.predict(x[y == 2], rule=missing_top_is_dear)) == {"top"}
    with pytest.raises(ValueError, match="rule='average'"):
        model.predict(x, rule="average")
    with pytest.raises(ValueError, match="4 x 4"):
        model.predict(x, rule=np.eye(3))


@each(QUICK)
def test_progress_only_on_request(model, small, capfd):
    model.fit(*small)
    assert capfd.readouterr() == ("", "")
    model.set_params(progress=True).fit(*small)
    assert "100%" in capfd.readouterr().err


@each(DEFAULT)
def test_monotone_constraint_against_the_data(model, small):
    x, y = small
    model.set_params(monotone_constraints=[1, -1, 0]).fit(x, y)
    for column, sign in [(0, 1), (1, -1)]:
        lines = np.repeat(x[:10], 60, axis=0)
        lines[:, column] = np.tile(np.linspace(-5, 5, 60), 10)
        above = 1 - model.predict_cumulative(lines).reshape(10, 60, 4)
        assert (sign * np.diff(above, axis=1) >= -1e-15).all()
    with pytest.raises(ValueError, match="0 for unordered categories"):
        model.fit(pd.DataFrame(mixed_frame(x)), y)
    with pytest.raises(ValueError, match="list -1, 0 or 1"):
        model.set_params(monotone_constraints={0: 1, 1: 0}).fit(x[:, :2], y)


@each(DEFAULT)
@pytest.mark.filterwarnings("ignore:.*worse than")
def test_eval_set_decides_when_to_stop(model, xy, small):
    x, y = xy[0][300:], xy[1][300:]
    helpful, contrary = (clone(model).fit(*small, eval_set=[(x, labels)]) for labels in (y, 3 - y))
    trees = [sum(s.tree_count for s in m.__ordinal_model__.scores) for m in (helpful, contrary)]
    assert trees[0] > 3 * trees[1]


def test_the_blend_passes_parameters_to_the_parts_that_they_suit(xy, tmp_path):
    x, y = pd.DataFrame(xy[0]).rename(columns=str).assign(rater=["a", "b", "c"] * 400), xy[1]
    given = {"max_leaves": 3, "eta": 0.3, "n_estimators": 4, "max_bin": 7, "verbose": -1}
    model = on.BlendedOrdinalClassifier(thresholds_by="rater", num_threads=1, **given)
    model = clone(model).set_params(max_leaves=2).fit(x, y)
    assert model.get_params().items() >= (given | {"max_leaves": 2}).items()
    for score in model.__ordinal_model__.scores:
        trees = score.trees.booster.dump_model()["tree_info"]
        assert len(trees) <= 4
        assert {tree["num_leaves"] for tree in trees} <= {1, 2}
    for name, parts in model.parts_.items():
        assert model.params_[name]["learning_rate"] == 0.3
        assert all(hasattr(part, "group_thresholds_") == (name == "one_score") for part in parts)
    model.save_model(tmp_path / "model")
    opened = on.load(tmp_path / "model")
    assert opened.get_params() == model.get_params()
    mean = opened.predict_proba(x) @ model.classes_
    assert_allclose(model.predict_contrib(x).sum(axis=1), mean)
    for wrong, message in ("num_leafs", "BlendedOrdinalClassifier"), ("link", "cannot take link"):
        with pytest.raises(ValueError, match=message):
            on.BlendedOrdinalClassifier(**{wrong: 3}).fit(x, y)


@pytest.mark.parametrize("importance_type", ["split", "gain"])
@pytest.mark.parametrize("kind", [on.LGBMOrdinalClassifier, on.LGBMOrdinalRegressor])
def test_importances_count_the_linear_start(kind, importance_type, rng):
    x = rng.normal(size=(3000, 4))
    y = np.digitize(x[:, 0] + x[:, 1] / 2 + rng.normal(size=3000), [-1, 0, 1])
    model = kind(init="linear", importance_type=importance_type, n_jobs=1).fit(x, y)
    strong, weak, *noise = pickle.loads(pickle.dumps(model)).feature_importances_
    assert 2 * weak < strong < 6 * weak
    assert weak > 4 * max(noise)
    if kind is on.LGBMOrdinalClassifier and importance_type == "gain":
        by_trees = kind(importance_type="gain", n_jobs=1).fit(x, y).feature_importances_
        assert strong == pytest.approx(by_trees[0], rel=0.2)


def test_the_blend_takes_a_constraint_under_any_alias(small):
    by_name, by_alias = (
        on.BlendedOrdinalClassifier(n_jobs=1, **{name: [-1, 0, 0]}).fit(small[0][:, :3], small[1])
        for name in ("monotone_constraints", "mc")
    )
    assert_allclose(by_alias.predict_proba(small[0][:, :3]), by_name.predict_proba(small[0][:, :3]))
