"""The estimators, on labels that are ranges."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from doors import blend, cv, sequential, through, train
from numpy.testing import assert_allclose, assert_array_equal
from sample import NEW, X, Y, draw, loss
from scipy import stats
from sklearn.model_selection import (
    GridSearchCV,
    cross_val_predict,
    cross_val_score,
    train_test_split,
)

import ordinal_native as on

AT_LEAST = on.Ranges(np.minimum(Y, 3), np.where(Y >= 3, np.inf, Y))
MIXED = on.Ranges(*np.where(np.arange(600) % 2, [AT_LEAST.lowest, AT_LEAST.highest], Y))
BOTH = pytest.mark.parametrize("kind", [on.LGBMOrdinalClassifier, on.LGBMOrdinalRegressor])


@BOTH
def test_exact_labels_as_ranges_train_the_same_model(kind):
    plain, ranged = (kind(n_jobs=1).fit(X, y) for y in (Y, on.Ranges(Y, Y)))
    assert_array_equal(ranged.predict_latent(X), plain.predict_latent(X))
    assert_array_equal(ranged.predict(X), plain.predict(X))


@pytest.mark.parametrize("params", [{}, {"init": "linear"}, {"thresholds": "symmetric"}])
def test_two_waves_of_brackets_recover_the_levels(params, rng):
    (x, y), wave = draw(2000, 2), rng.integers(2, size=2000)
    first = (y + wave) // 2 * 2 - wave
    ranges = on.Ranges(first.clip(0), (first + 1).clip(0, 4))
    ranged, exact = (on.LGBMOrdinalClassifier(n_jobs=1, **params).fit(x, t) for t in (ranges, y))
    assert ranged.classes_.tolist() == [0, 1, 2, 3, 4]
    assert loss(ranged) < 1.03 * loss(exact)


def test_stopping_and_scoring_use_the_probability_of_the_range():
    x, new, y, z = train_test_split(X, MIXED, random_state=0)
    model = on.LGBMOrdinalClassifier(n_jobs=1).fit(x, y, eval_set=[(new, z)])
    inside = (z.lowest[:, None] <= range(5)) & (range(5) <= z.highest[:, None])
    expected = -np.log((model.predict_proba(new) * inside).sum(axis=1)).mean()
    assert_allclose(model.best_score_["valid_0"]["ordinal_log_loss"], expected)
    assert_allclose(on.metrics.log_loss(z, model.predict_proba(new)), expected)
    assert_allclose(on.metrics.scorer("log_loss")(model, new, z), -expected)
    assert model.score(new, z) == inside[range(len(z)), model.predict(new).astype(int)].mean()


@BOTH
def test_scikit_learn_splits_ranges(kind):
    scoring, model = on.metrics.scorer("log_loss"), kind(n_jobs=1, n_estimators=30)
    search = GridSearchCV(model, {"learning_rate": [1e-4, 0.1]}, scoring=scoring, cv=2)
    assert search.fit(X, MIXED).best_params_ == {"learning_rate": 0.1}
    assert_allclose(
        cross_val_score(search.best_estimator_, X, MIXED, scoring=scoring, cv=2).mean(),
        search.best_score_,
    )


def test_ends_in_another_order_than_x_are_refused():
    frame, y = pd.DataFrame(X), on.Ranges(pd.Series(MIXED.lowest), pd.Series(MIXED.highest))
    model = on.LGBMOrdinalClassifier(n_estimators=2).fit(frame[::-2], y[::-2])
    with pytest.raises(ValueError, match="index of X in another order"):
        model.fit(frame[::-1], y)


def test_a_tool_that_sorts_labels_is_told_that_it_cannot():
    with pytest.raises(ValueError, match="Ranges have no order"):
        cross_val_predict(on.LGBMOrdinalClassifier(), X, MIXED, method="predict_proba")


def test_long_ranges_among_many_levels_are_learned(rng):
    x = rng.normal(size=(4000, 1))
    y = (stats.norm.cdf((2 * x[:, 0] + rng.normal(size=4000)) / 5**0.5) * 40).astype(int)
    first = y - (y + rng.integers(15, size=4000)) % 15
    ranges = on.Ranges(first.clip(0), (first + 14).clip(0, 39))
    model = on.LGBMOrdinalClassifier(levels=range(40), num_leaves=4, n_jobs=1).fit(x, ranges)
    truth = stats.norm.cdf(5**0.5 * stats.norm.ppf(np.arange(1, 41) / 40) - 2 * x)
    assert np.abs(model.predict_cumulative(x) - truth).mean() < 0.02


def test_rows_without_weight_are_left_out():
    y = on.Ranges(np.r_[MIXED.lowest, [0] * 50], np.r_[MIXED.highest, [2] * 50])
    padded = on.LGBMOrdinalClassifier(n_jobs=1).fit(np.r_[X, X[:50]], y, np.arange(650) < 600)
    assert loss(padded) == loss(on.LGBMOrdinalClassifier(n_jobs=1).fit(X, MIXED))


def test_the_regressor_sees_through_censoring(rng, tmp_path):
    x = rng.normal(size=(4000, 2))
    time = np.exp(x[:, 0] + rng.normal(size=4000))
    leaving = np.minimum(rng.exponential(3, 4000), 4)
    y = on.Ranges(np.minimum(time, leaving), np.where(time <= leaving, time, np.inf))
    model = on.LGBMOrdinalRegressor(n_jobs=1).fit(x, y)
    model = model.save_model(tmp_path / "model").load(tmp_path / "model")
    times = np.array([0.5, 1, 2, 4])
    error = model.predict_cdf(x, times) - stats.norm.cdf(np.log(times) - x[:, :1])
    assert np.abs(error.mean(axis=0)).max() < 0.025
    assert np.abs(error).mean() < 0.05
    assert_array_equal(
        np.isinf(model.predict_interval(x, 0.8)[:, 1]), model.predict_cdf(x, 4) < 0.9
    )


def test_the_regressor_fills_brackets_that_changed(rng):
    x = rng.normal(size=(4000, 2))
    amount = 50 + 10 * x[:, 0] + 10 * rng.normal(size=4000)
    edges = np.r_[-np.inf, 20:90:10, np.inf] + 5 * rng.integers(2, size=(4000, 1))
    place = (amount[:, None] > edges).sum(axis=1)
    y = on.Ranges(edges[range(4000), place - 1], edges[range(4000), place])
    model = on.LGBMOrdinalRegressor("probit", n_jobs=1).fit(x, y)
    assert np.abs(model.predict(x, clip=(20, 85)) - 50 - 10 * x[:, 0]).mean() < 2
    assert model.predict_quantile(x[:1], [0, 1]).tolist() == [[-np.inf, np.inf]]


@pytest.mark.parametrize(
    ("lowest", "highest", "message"),
    [
        ([1, 5], [2, 4], "from 5 down to 4 at row 1"),
        ([1, np.inf], [2, np.inf], "inf at row 1"),
        ([np.nan, 3], [2, 4], "nan at row 0"),
        ([1, 2], [3, np.inf], "All ranges in y overlap"),
    ],
)
def test_bad_numeric_ranges(lowest, highest, message):
    with pytest.raises(ValueError, match=message):
        on.LGBMOrdinalRegressor().fit(X[:2], on.Ranges(lowest, highest))


@through(train, cv, sequential, blend)
def test_other_ways_to_train_say_that_they_cannot(door):
    with pytest.raises((TypeError, ValueError), match=r"Ranges.*LGBMOrdinalClassifier"):
        door(X, MIXED)


def test_whatever_needs_exact_labels_says_so():
    one, regressor = on.LGBMOrdinalClassifier(n_estimators=3), on.LGBMOrdinalRegressor(n_jobs=1)
    one.fit(*NEW), regressor.fit(X, Y)
    for call in [
        lambda: one.conformalize(X, MIXED),
        lambda: regressor.conformalize(X, MIXED),
        lambda: one.fit(X, MIXED, eval_metric="rps"),
        lambda: on.LGBMOrdinalClassifier(class_weight="balanced").fit(X, MIXED),
        lambda: on.metrics.scorer("rps")(one, X, MIXED),
        lambda: on.metrics.scorer("crps")(regressor, X, on.Ranges(Y, Y + 1)),
        lambda: on.metrics.rank_mae(MIXED, Y),
        lambda: on.diagnostics.residuals(one, X, MIXED),
    ]:
        with pytest.raises((TypeError, ValueError), match="Ranges"):
            call()


def test_the_loss_takes_ranges_in_lightgbm_s_own_training():
    objective = on.OrdinalLoss(stats.norm.ppf([0.2, 0.4, 0.6, 0.8]) * 1.71)
    params = {"objective": lambda score, _: objective.sklearn_obj(MIXED, score), "verbose": -1}
    trees = lgb.train(params | {"num_leaves": 4, "num_threads": 1}, lgb.Dataset(X), 40)
    assert objective.nll(trees.predict(NEW[0]), NEW[1]).mean() < 1.2
