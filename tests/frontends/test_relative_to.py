"""A regressor with a column of sizes: of y over that column, or of y itself."""

import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ordinal_native as on


def rows(count, seed, sigma=1.5):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"trend": rng.normal(size=count), "size": rng.lognormal(3, sigma, count)})
    return x, (x["size"] * np.exp(x["trend"] / 4 + rng.normal(size=count) / 5)).to_numpy()


X, Y = rows(2000, 0)
NEW, NEW_Y = rows(5000, 1)


def regressor(**params):
    return on.LGBMOrdinalRegressor(**{"relative_to": "size", "n_jobs": 1, "num_leaves": 4} | params)


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(X, Y)


def test_answers_follow_sizes_far_past_the_training_range(fitted):
    huge, y = NEW.assign(size=NEW["size"] * 1e6), NEW_Y * 1e6
    assert np.mean(y <= fitted.predict_quantile(huge, 0.95)) == pytest.approx(0.95, abs=0.03)
    assert fitted.predict_cdf(huge, y, per_row=True).mean() == pytest.approx(0.5, abs=0.06)
    assert np.mean(y / fitted.predict(huge)) == pytest.approx(1, abs=0.05)
    assert np.mean(fitted.sample(huge, 3, random_state=0).T / y) == pytest.approx(1, abs=0.08)


def test_a_clipped_mean_is_in_the_units_of_y(fitted):
    quantiles = fitted.predict_quantile(NEW[:40], (np.arange(20_000) + 0.5) / 20_000)
    expected = quantiles.clip(15, 30).mean(axis=1)
    assert_allclose(fitted.predict(NEW[:40], clip=(15, 30)), expected, rtol=1e-5)
    assert_array_equal(fitted.predict(NEW, clip=(NEW_Y, NEW_Y)), NEW_Y)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["claims", "uneven sizes"])
@pytest.mark.filterwarnings("ignore:.*alone decides")
def test_the_total_balances_in_the_units_of_y(kind, weighted, rng):
    x, y = rows(4000, 2, sigma=2.5)
    if kind == "claims":  # a short exposure has few claims, but as large as any
        x["size"] = np.minimum(rng.uniform(0.01, 1.5, 4000), 1)
        y = rng.poisson(x["size"] * np.exp(x["trend"] / 2) / 5) * rng.lognormal(7, 1, 4000)
    weight = rng.integers(0, 4, 4000) if weighted else np.ones(4000)
    model = regressor().fit(x, y, weight)
    assert weight @ model.predict(x) == pytest.approx(weight @ y, rel=1e-4)


def test_a_shared_ratio_keeps_its_mass_in_the_units_of_y(rng):
    y = np.where(rng.random(2000) < 0.5, 1.1 * X["size"], Y)
    model = regressor().fit(X, y)
    around = np.outer(1.1 * X["size"], [1 - 1e-9, 1])
    mass = np.diff(model.predict_cdf(X, around, per_row=True))
    assert mass.mean() == pytest.approx(0.5, abs=0.03)
    medians = model.predict_quantile(X, 0.5)
    assert (model.predict_cdf(X, medians, per_row=True) >= 0.5 - 1e-6).all()
    low, high = model.predict_interval(X, 0.99).T
    assert ((low <= around[:, 1]) & (around[:, 1] <= high)).mean() > 0.99


@pytest.mark.parametrize(("x_type", "y_type"), [("f4", "f8"), ("f8", "f4")])
def test_a_total_loss_is_the_whole_size_in_float32(x_type, y_type, rng):
    y = X["size"] * np.minimum(rng.uniform(0, 1.6, 2000), 1)
    model = regressor().fit(X.astype(x_type), y.astype(y_type))
    assert_array_equal(model.predict_cdf(X.astype(x_type), X["size"], per_row=True), 1)


def counted(count, seed, rate):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"trend": rng.normal(size=count), "size": rng.uniform(0.02, 2, count)})
    return x, rng.poisson(rate * x["size"] * np.exp(x["trend"] / 4))


@pytest.mark.parametrize("holder", [np.asarray, np.float32, sparse.csr_matrix])
@pytest.mark.parametrize("early_stopping", [True, False])
def test_small_counts_keep_their_own_distribution_at_every_size(holder, early_stopping):
    x, y = counted(8000, 0, rate=1)
    model = regressor(relative_to=1, early_stopping=early_stopping, n_estimators=20)
    model.fit(holder(x.to_numpy()), y)
    sizes = np.array([0.05, 0.3, 1, 1.8])
    found = model.predict_cdf(holder(np.c_[0 * sizes, sizes]), [0, 0.5, 1, 2, 3])
    assert_allclose(found, stats.poisson.cdf([0, 0, 1, 2, 3], sizes[:, None]), atol=0.04)
    assert_allclose(model.predict(holder(np.c_[0 * sizes, sizes])), sizes, rtol=0.2)


@pytest.mark.parametrize("rate", [1, 100])
def test_counts_stay_whole_and_follow_sizes_past_the_training_range(rate):
    model, (new, _) = regressor().fit(*counted(4000, 0, rate)), counted(300, 1, rate)
    new["size"] *= np.tile([1, 1.5, 40], 100)
    draws = model.sample(new, 50, random_state=0)
    assert_array_equal(draws, draws.round())
    assert model.predict(new).sum() == pytest.approx(
        rate * new["size"] @ np.exp(new["trend"] / 4), rel=0.15
    )
    assert_array_equal(*(model.predict_cdf(new, draws + x, per_row=True) for x in (0, 0.9)))
    probabilities = np.linspace(0.01, 0.99, 50)
    quantiles = model.predict_quantile(new, probabilities)
    assert (model.predict_cdf(new, quantiles, per_row=True) >= probabilities - 1e-12).all()
    assert (model.predict_cdf(new, quantiles - 1, per_row=True) < probabilities).all()
    exported = model.to_onnx(probabilities, clip=(0.5, 1.5 * rate)).SerializeToString()
    found = onnxruntime.InferenceSession(exported).run(None, {"X": new.to_numpy()})
    assert_allclose(found[0], model.predict(new, clip=(0.5, 1.5 * rate)), rtol=1e-9)
    assert_array_equal(found[1], quantiles)


@pytest.mark.parametrize("shortest", [1, 0.997, 0.7])
@pytest.mark.parametrize("rate", [0.3, 3])
def test_annual_policies_price_a_month_and_two_years(shortest, rate, rng):
    x = np.c_[rng.normal(size=20_000), rng.uniform(shortest, 1, 20_000)]
    model = regressor(relative_to=1).fit(x, rng.poisson(rate * x[:, 1]))
    sizes = np.array([1 / 12, 2])
    new = np.c_[0 * sizes, sizes]
    assert_allclose(model.predict(new), rate * sizes, rtol=0.25)
    if rate < 1:
        assert_allclose(1 - model.predict_cdf(new, 0), -np.expm1(-rate * sizes), rtol=0.25)


def test_amounts_that_grow_with_the_size_are_ratios_though_many_are_zero(rng):
    model = regressor().fit(X, Y * (rng.random(2000) < 0.5))
    huge = NEW.assign(size=NEW["size"] * 1e3)
    assert np.mean(model.predict_quantile(huge, 0.75) >= NEW_Y * 1e3) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("relative_to", ["size", None])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_cdf_of_a_quantile_reaches_its_probability_where_a_level_is_steep(relative_to, dtype):
    y, probabilities = np.r_[Y[:-1], 1e12].astype(dtype), np.linspace(0.9, 0.999, 99)
    model = regressor(relative_to=relative_to, n_levels=8).fit(X, y)
    found = model.predict_cdf(NEW, model.predict_quantile(NEW, probabilities), per_row=True)
    assert (found >= probabilities - 1e-12).all()


def test_a_constant_ratio_is_predicted():
    assert_allclose(regressor().fit(X, 3 * X["size"]).predict(NEW), 3 * NEW["size"], rtol=1e-13)


def test_ranges_are_in_the_units_of_y():
    model = regressor().fit(X, on.Ranges(np.minimum(Y, 50), np.where(Y > 50, np.inf, Y)))
    small = NEW[NEW["size"] < 30]
    assert_allclose(model.predict(small).sum(), NEW_Y[small.index].sum(), rtol=0.03)


def test_the_size_gets_its_probability_of_a_mean(fitted):
    probabilities = fitted.predict_contrib(NEW, output="mean")
    assert_allclose(probabilities.sum(axis=1), fitted.predict(NEW), rtol=1e-10)
    assert np.corrcoef(probabilities[:, 1], NEW["size"])[0, 1] > 0.95
    assert np.mean(np.sign(probabilities[:, 0]) == np.sign(NEW["trend"])) > 0.9
    assert (np.abs(probabilities[:, 0]) < 1.5 * fitted.predict(NEW)).all()
    assert_allclose(probabilities[:, -1], Y.mean(), rtol=0.1)


def test_inspection_compares_y_in_its_own_units(fitted):
    assert abs(on.diagnostics.residuals(fitted, NEW, NEW_Y).mean()) < 0.05
    assert on.diagnostics.proportional_odds(fitted, NEW, NEW_Y).total < 0.01
    assert on.diagnostics.marginal_effects(fitted, NEW, "size") == pytest.approx(1, abs=0.1)
    assert -on.metrics.scorer("log_loss")(fitted, NEW, NEW_Y) < np.log(128)
    plt.switch_backend("agg")
    legend = on.plot.feature_effect(fitted, NEW, "trend").get_legend()
    assert legend.get_title().get_text() == "y / size"
    size, median = on.plot.quantile_fan(fitted, NEW, "size").lines[0].get_data()
    assert_allclose(median, size, rtol=0.15)
    plt.close("all")


def test_it_works_by_position_in_a_pipeline_and_in_a_search(fitted):
    by_position = regressor(relative_to=1).fit(X.to_numpy(), Y)
    assert_array_equal(by_position.predict(NEW.to_numpy()), fitted.predict(NEW))
    scaling = make_column_transformer((StandardScaler(), ["trend"]), remainder="passthrough")
    search = GridSearchCV(
        make_pipeline(scaling, regressor(n_estimators=20)),
        {"lgbmordinalregressor__relative_to": [None, 1]},
        scoring=on.metrics.scorer("crps"),
        cv=2,
    )
    assert [*search.fit(X, Y).best_params_.values()] == [1]


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf])
def test_a_bad_size_is_an_error_that_names_the_row(fitted, bad):
    x = NEW.copy()
    x.loc[4500, "size"] = bad
    for call, name in [
        (lambda: fitted.predict(x), "X"),
        (lambda: fitted.predict_cdf(x, 1), "X"),
        (lambda: fitted.predict_contrib(x, output="mean"), "X"),
        (lambda: regressor().fit(x, NEW_Y), "X"),
        (lambda: regressor().fit(X, Y, eval_set=[(x, NEW_Y)]), r"eval_set\[0\]"),
    ]:
        with pytest.raises(ValueError, match=f"'size' of {name} is {bad} at row 4500"):
            call()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"relative_to": "sise"}, "not a column of X"),
        ({"relative_to": 3}, "not a column of X"),
        ({"relative_to": ["size"]}, "not a column of X"),
        ({"relative_to": "town"}, "holds categories"),
        ({"monotone_constraints": [0, 1, 0]}, "cannot apply to column 'size'"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        regressor(**params).fit(X.assign(town=["a", "b"] * 1000), Y)


def test_a_rising_outcome_without_it_brings_a_warning(rng):
    x = pd.DataFrame({"size": np.exp(np.arange(400) / 100), "odd": np.arange(400) % 2})
    y = x["size"] * rng.lognormal(0, 0.02, 400) * (1 + x["odd"] / 10)
    for fit in [
        lambda **params: regressor(validation="last", **params).fit(x, y),
        lambda **params: regressor(**params).fit(x[:340], y[:340], eval_set=[(x[340:], y[340:])]),
    ]:
        with pytest.warns(on.DataWarning) as caught:
            fit(relative_to=None)
        assert any("Give relative_to=" in str(one.message) for one in caught)
        fit()
