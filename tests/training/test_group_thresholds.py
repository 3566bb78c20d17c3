"""One score, and thresholds for each value of a column."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import ordinal_native as on

BASE = np.array([-1, -0.3, 0.3, 1])


def draw(rows, stretches, seed):
    """Each rater stretches the scale about its middle."""
    rng = np.random.default_rng(seed)
    x, rater = rng.normal(size=rows), rng.integers(len(stretches), size=rows)
    y = ((x + rng.normal(size=rows))[:, None] > np.outer(stretches, BASE)[rater]).sum(axis=1)
    names = [f"r{i}" for i in range(len(stretches))]
    return pd.DataFrame({"x": x, "rater": pd.Categorical.from_codes(rater, names)}), y


def grouped(**params):
    return on.LGBMOrdinalClassifier(**{"thresholds_by": "rater", "n_jobs": 1} | params)


def gain(rows, stretches, **params):
    """The fraction of the plain model's log loss on new rows that the groups save."""
    (x, y), (new, z) = draw(rows, stretches, 0), draw(5000, stretches, 1)
    models = (grouped(thresholds_by=by, **params).fit(x, y) for by in (None, "rater"))
    plain, own = (on.metrics.log_loss(z, model.predict_proba(new)) for model in models)
    return 1 - own / plain


X, Y = draw(3000, [0.4, 1, 2], 0)
NEW = X[:200].assign(rater=["r0", "r1", "r2"] * 66 + [None, "unseen"])


@pytest.fixture(scope="module")
def model():
    return grouped(num_leaves=4).fit(X, Y)


def test_each_group_s_widths_are_found(model):
    assert list(model.group_thresholds_) == ["r0", "r1", "r2"]
    for stretch, found in zip([0.4, 1, 2], model.group_thresholds_.values(), strict=True):
        assert_allclose(np.diff(found), stretch * np.diff(BASE), rtol=0.2)


def test_rows_get_their_group_s_thresholds_or_else_the_shared_ones(model):
    own = np.array([model.group_thresholds_.get(name, model.thresholds_) for name in NEW.rater])
    expected = norm.cdf(own - model.predict_latent(NEW)[:, None])
    assert_allclose(model.predict_cumulative(NEW)[:, :-1], expected, rtol=1e-11)
    assert_array_equal(model.predict_proba(NEW[5:6]), model.predict_proba(NEW)[5:6])
    assert model.predict_proba(NEW[:0]).shape == (0, 5)


def test_every_way_to_keep_or_serve_a_model_has_the_groups(model, tmp_path):
    expected, path = model.predict_proba(NEW), tmp_path / "model"
    loaded = model.save_model(path).load(path)
    assert_array_equal(loaded.group_thresholds_["r2"], model.group_thresholds_["r2"])
    for same in loaded, pickle.loads(pickle.dumps(model)), on.OrdinalBooster.load(path):
        assert_array_equal(same.predict_proba(NEW), expected)
    *_, before, last = model.staged_predict_proba(NEW)
    assert_allclose(last, expected)
    assert_allclose(before, model.predict_proba(NEW, num_iteration=model.n_estimators_ - 1))
    assert_allclose(before, expected, atol=0.02)
    codes = np.column_stack([NEW.x, [0, 1, 2] * 66 + [np.nan, 17]])
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(None, {"X": codes})[0], expected, atol=1e-12)


def test_validation_metrics_see_the_groups():
    def top(y_true, y_proba):
        return "top", y_proba[:, -1].std(), True

    new, z = draw(500, [0.4, 1, 2], 1)
    model = grouped().fit(X, Y, eval_set=[(new, z)], eval_metric=["log_loss", "rps", top])
    proba, scores = model.predict_proba(new), model.best_score_["valid_0"]
    assert_allclose(scores["log_loss"], on.metrics.log_loss(z, proba))
    assert_allclose(scores["rps"], on.metrics.ranked_probability_score(z, proba))
    assert_allclose(scores["top"], proba[:, -1].std())


@pytest.mark.parametrize("link", ["logit", "cloglog", "cauchit"])
def test_groups_that_differ_gain_with_any_link(link):
    assert gain(2000, [0.4, 1, 2], link=link, num_leaves=4) > 0.03


def test_a_thousand_small_groups_gain_if_they_differ_and_cost_nothing_if_not(rng):
    assert gain(10_000, np.exp(0.6 * rng.normal(size=1000)), num_leaves=4) > 0.02
    assert abs(gain(5000, np.ones(1000), num_leaves=4)) < 0.002


def test_tiny_absent_and_one_sided_groups_are_safe():
    x = X.assign(rater=X.rater.cat.add_categories(["tiny", "absent", "harsh"]))
    x.loc[:1, "rater"], x.loc[2:300, "rater"], x.loc[301:400, "rater"] = "tiny", "harsh", None
    model = grouped(levels=range(-1, 6), num_leaves=4).fit(x, np.where(x.rater == "harsh", 0, Y))
    assert (np.diff(list(model.group_thresholds_.values())) > 0).all()
    assert "absent" not in model.group_thresholds_
    assert model.predict_proba(x[:2])[:, 1:-1].min() > 0.005
    assert model.predict_proba(x[2:301])[:, 1].mean() > 0.9


def test_rows_without_a_group_train_the_shared_thresholds():
    x = X.assign(rater=X.rater.cat.remove_categories("r2"))
    model = grouped(num_leaves=4).fit(x, Y)
    assert_allclose(np.diff(model.thresholds_), 2 * np.diff(BASE), rtol=0.15)
    assert_allclose(np.diff(model.group_thresholds_["r0"]), 0.4 * np.diff(BASE), rtol=0.25)


def test_groups_go_with_ranges_weights_and_a_linear_start(model, rng):
    wide = rng.random(3000) < 0.5
    y = on.Ranges(np.where(wide, Y // 3 * 3, Y), np.where(wide, np.minimum(Y // 3 * 3 + 2, 4), Y))
    ranged = grouped(init="linear", num_leaves=4).fit(X, y, rng.uniform(1, 2, 3000))
    assert np.abs(ranged.predict_proba(NEW) - model.predict_proba(NEW)).mean() < 0.03


def test_one_group_is_the_plain_model():
    x = X.assign(rater="only")
    plain = grouped(thresholds_by=None, n_estimators=20).fit(x, Y)
    assert not hasattr(plain, "group_thresholds_")
    assert_allclose(grouped(n_estimators=20).fit(x, Y).predict_proba(x), plain.predict_proba(x))


def test_what_cannot_have_groups(model):
    many = X.assign(rater=pd.Categorical(range(3000), range(30_000), ordered=True))
    for message, call in {
        "'x' is not a text or category column": lambda: grouped(thresholds_by="x").fit(X, Y),
        "'nope' is not a column": lambda: grouped(thresholds_by="nope").fit(X, Y),
        "the limit is 100000": lambda: grouped().fit(many, Y),
        "learned freely": lambda: grouped(thresholds="equidistant").fit(X, Y),
        "cannot be continued": lambda: grouped(thresholds_by=None).fit(X, Y, init_model=model),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("init", [None, "linear"])
def test_hundreds_of_unlike_raters_keep_every_level_open(init, rng):
    rater, x = rng.integers(200, size=8000), rng.normal(size=8000)
    own = np.linspace(-2, 2, 9) * rng.lognormal(0, 0.6, (200, 1)) + 3 * rng.normal(size=(200, 1))
    y = ((x + rng.normal(size=8000))[:, None] > own[rater]).sum(axis=1)
    model = on.LGBMOrdinalClassifier(thresholds_by="rater", init=init, early_stopping=False)
    model.fit(pd.DataFrame({"x": x, "rater": pd.Categorical(rater)}), y)
    assert np.diff(list(model.group_thresholds_.values())).min() > 1e-3
