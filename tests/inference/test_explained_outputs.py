"""Contributions in the mean and in a cumulative probability."""

import functools

import numpy as np
import pandas as pd
import pytest
import shapley
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on
from ordinal_native._inference import contributions

RNG = np.random.default_rng(0)
X = np.c_[RNG.normal(size=(1500, 3)), np.zeros(1500)]
LATENT = X[:, 0] - np.abs(X[:, 1]) / 2 + X[:, 2] / 4 + RNG.normal(size=1500) / 2
WORDS = np.array(["poor", "fair", "good", "best"])
RANK = np.digitize(LATENT, [-1.3, -0.4, 0.5])
MODELS = {
    "one score": on.LGBMOrdinalClassifier(levels=WORDS, num_leaves=7, learning_rate=0.2),
    "sequential": on.SequentialOrdinalClassifier(levels=WORDS, num_leaves=7, learning_rate=0.2),
    "blend": on.BlendedOrdinalClassifier(levels=WORDS),
    "regressor": on.LGBMOrdinalRegressor(n_levels=32, num_leaves=7),
}
each_model = pytest.mark.parametrize("name", MODELS)


@functools.cache
def fitted(name):
    y = 100 * np.exp(LATENT / 2) if name == "regressor" else WORDS[RANK]
    return MODELS[name].set_params(n_jobs=1).fit(X, y)


def arguments_and_function(name, output):
    model = fitted(name)
    if name == "regressor" and output == "cdf":
        return {"at": 80}, lambda x: model.predict_cdf(x, 80)
    if output == "cdf":
        return {"at": "fair"}, lambda x: model.predict_cumulative(x)[:, 1]
    if name == "regressor":
        return {}, model.predict
    return {}, lambda x: (1 - model.predict_cumulative(x)).sum(axis=1)


@each_model
@pytest.mark.parametrize("output", ["mean", "cdf"])
def test_contributions_add_up_and_lie_near_the_shapley_values(name, output):
    arguments, function = arguments_and_function(name, output)
    contributions = fitted(name).predict_contrib(X[:30], output=output, **arguments)
    assert_allclose(contributions.sum(axis=1), function(X[:30]), atol=1e-10)
    assert_array_equal(contributions[:, 3], 0)
    assert_allclose(contributions[:, -1], contributions[0, -1])
    truth = shapley.of_output(function, X[:30], X[-150:])[:, :-1]
    assert np.corrcoef(contributions[:, :-1].ravel(), truth.ravel())[0, 1] > 0.9
    assert np.abs(contributions[:, :-1] - truth).sum() < 0.5 * np.abs(truth).sum()
    far = np.abs(X[:30, 0]) > 0.7
    assert_array_equal(
        np.sign(contributions[far, 0]), np.sign(X[:30][far, 0]) * (1 if output == "mean" else -1)
    )


def test_late_stages_do_not_bias_the_contributions_of_many_levels(tmp_path):
    rank = np.searchsorted(np.quantile(LATENT, np.arange(1, 12) / 12), LATENT)
    params = {"num_leaves": 7, "learning_rate": 0.2, "min_data_in_leaf": 20, "lambda_l2": 3}
    model = on.SequentialOrdinalClassifier(**params, n_jobs=1).fit(X, rank)
    contributions = model.predict_contrib(X[:200], output="mean")
    truth = shapley.of_output(lambda x: model.predict_proba(x) @ range(12), X[:200], X[-200:])
    clear = np.abs(truth[:, 0]) > 0.7
    assert_array_equal(np.sign(contributions[clear, 0]), np.sign(truth[clear, 0]))
    assert abs(np.mean(contributions[:, 0] - truth[:, 0])) < 0.4
    model.save_model(tmp_path / "model.txt")
    loaded = model.load(tmp_path / "model.txt")
    assert_array_equal(loaded.predict_contrib(X[:200], output="mean"), contributions)


@each_model
def test_any_batch_gives_the_same_contributions(name):
    explain = functools.partial(fitted(name).predict_contrib, output="mean")
    whole = explain(np.tile(X, (3, 1)))
    assert_allclose(explain(X[5:6]), whole[5:6], atol=1e-9)
    assert_allclose(explain(X[:9], sparse=True).toarray(), whole[:9], atol=1e-9)
    assert explain(X[:0]).shape == (0, 5)


def test_the_last_level_and_values_beyond_the_data_leave_nothing_to_explain():
    for name, at, base in ("blend", "best", 1), ("regressor", np.inf, 1), ("regressor", -5, 0):
        contributions = fitted(name).predict_contrib(X[:2], output="cdf", at=at)
        assert_array_equal(contributions, [[0, 0, 0, 0, base]] * 2)


def test_a_group_s_thresholds_count_for_its_column(rng):
    rater = rng.integers(2, size=1500)  # the second one avoids the ends of the scale
    rank = np.digitize((LATENT + 0.4) / (1 + rater), [-0.6, 0, 0.6])
    frame = pd.DataFrame({"x": X[:, 0], "rater": pd.Categorical(rater)})
    model = on.LGBMOrdinalClassifier(thresholds_by="rater", n_jobs=1).fit(frame, rank)
    contributions = model.predict_contrib(frame, output="cdf", at=0)
    assert_allclose(contributions.sum(axis=1), model.predict_proba(frame)[:, 0], atol=1e-12)
    assert_allclose(contributions[:, -1], contributions[0, -1])
    assert contributions[rater == 0, 1].mean() > 0.03 > -0.03 > contributions[rater == 1, 1].mean()


def test_offsets_count_toward_the_base():
    offset = X[:, 2] / 2
    model = on.LGBMOrdinalClassifier(n_estimators=9, n_jobs=1).fit(X, RANK, init_score=offset)
    change = model.predict_contrib(X, init_score=offset) - model.predict_contrib(X)
    assert_allclose(change, np.c_[0 * X, offset], atol=1e-15)
    contributions = model.predict_contrib(X, output="mean", init_score=offset)
    assert_allclose(contributions.sum(axis=1), model.predict_proba(X, init_score=offset) @ range(4))
    with pytest.raises(ValueError, match="init_score"):
        model.predict_contrib(X, output="mean")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("blend", {"output": "median"}, "output='median' is unknown"),
        ("blend", {"output": ["mean"]}, "is unknown"),
        ("blend", {"at": "fair"}, "add output='cdf'"),
        ("regressor", {"output": "mean", "at": 0}, "add output='cdf'"),
        ("one score", {"output": "cdf"}, r"at=None .* \['poor', 'fair'"),
        ("one score", {"output": "cdf", "at": 1}, "at=1 .* levels"),
        ("one score", {"output": "cdf", "at": ["fair"]}, "for one of the levels"),
        ("regressor", {"output": "cdf", "at": np.nan}, "at=nan .* number"),
        ("regressor", {"output": "cdf", "at": "high"}, "at='high' .* number"),
        pytest.param("regressor", {"output": "cdf", "at": 10**400}, "for one number", id="huge"),
        ("regressor", {"output": "cdf", "at": [1, 2]}, "for one number"),
    ],
)
def test_wrong_arguments(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted(name).predict_contrib(X[:2], **arguments)


def test_stages_that_share_a_turn_get_nearly_the_values_of_one_turn_each(rng, monkeypatch):
    x = rng.normal(size=(3000, 4))
    y = np.argsort(np.argsort(x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=3000))) // 20
    model = on.SequentialOrdinalClassifier(n_estimators=8, num_leaves=4, n_jobs=1).fit(x, y)
    together = model.predict_contrib(x[:50])
    assert_allclose(together.sum(axis=1), model.predict_proba(x[:50]) @ model.classes_)
    monkeypatch.setattr(contributions, "_MOST_TURNS", 1000)
    apart = model.predict_contrib(x[:50])[:, :-1]
    assert 0 < np.abs(together[:, :-1] - apart).mean() < 0.05 * np.abs(apart).mean()
