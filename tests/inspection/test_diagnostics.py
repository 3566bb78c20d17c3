"""The diagnostics agree with their definitions, and find what was put into simulated data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sample import ESTIMATORS
from scipy import sparse, stats

import ordinal_native as on
from ordinal_native.diagnostics import concordance, marginal_effects, proportional_odds, residuals

LEVELS = ["low", "mid", "high", "top"]  # not in sorted order
CUTS = np.array([-1.0, 0, 1])
QUICK = {"n_jobs": 1, "num_leaves": 6, "learning_rate": 0.2, "early_stopping": 10}


@pytest.fixture(scope="module")
def frame(xy):
    x = xy[0][:400]
    kind = pd.Categorical(np.array(["b", "c", "a"])[np.digitize(x[:, 1], [-0.5, 0.5])], [*"cab"])
    return pd.DataFrame({"x": x[:, 0].round(), "kind": kind, "flag": x[:, 0] > 0.2}), xy[1][:400]


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request, frame):
    x, rank = frame
    y = np.array(LEVELS)[rank]
    return request.param(levels=LEVELS, n_jobs=1).fit(x, y), x, y, rank


@pytest.fixture(scope="module")
def regressor(frame):
    x, y = frame[0], frame[1] * np.random.default_rng(0).lognormal(size=400)
    return on.LGBMOrdinalRegressor(n_levels=16, **QUICK).fit(x, y), x, y


def test_residuals(fitted):
    model, x, y, rank = fitted
    below = np.pad(model.predict_cumulative(x), ((0, 0), (1, 0)))
    expected = below[range(400), rank] - (1 - below[range(400), rank + 1])
    assert_allclose(residuals(model, x, y), expected, atol=1e-12)


def test_residuals_of_a_regressor_leave_out_a_spike_s_own_mass(regressor):
    model, x, y = regressor
    at_most = model.predict_cdf(x, y, per_row=True)
    below = model.predict_cdf(x, np.nextafter(y, -1), per_row=True)
    assert (at_most - below)[y == 0].min() > 0.001
    assert_allclose(residuals(model, x, y)[y == 0], (at_most - 1)[y == 0])
    assert_allclose(residuals(model, x, y), below + at_most - 1, atol=0.01)


def test_concordance_with_ties_in_both(fitted):
    model, x, y, rank = fitted
    expected = stats.somersd(rank, -model.predict_cumulative(x).sum(axis=1)).statistic
    assert_allclose(concordance(model, x, y), expected)
    assert concordance(model, x.iloc[[0, 0, 0]], LEVELS[:3]) == 0
    assert abs(concordance(model, x.iloc[[x["x"].argmin(), x["x"].argmax()]], LEVELS[:2])) == 1


def test_concordance_of_a_regressor_compares_numbers(regressor):
    model, x, y = regressor
    outcome, predicted = (np.sign(v[:, None] - v) for v in (y, model.predict(x)))
    assert_allclose(concordance(model, x, y), (outcome * predicted).sum() / np.abs(outcome).sum())


def test_effects_of_categories_and_flags(fitted):
    model, x, _, _ = fitted

    def mean(**changes):
        return model.predict_proba(x.assign(**changes)).mean(axis=0)

    expected = [mean(kind=kind) - mean() for kind in "cab"]
    assert_allclose(marginal_effects(model, x, "kind"), expected, atol=1e-12)
    assert_allclose(marginal_effects(model, x, 2), mean(flag=True) - mean(flag=False), atol=1e-12)


def test_a_regressor_s_effects_are_on_its_mean(regressor):
    model, x, _ = regressor
    change = model.predict(x.assign(flag=True)) - model.predict(x.assign(flag=False))
    assert_allclose(marginal_effects(model, x, "flag"), change.mean())
    assert marginal_effects(model, x, "kind").shape == (3,)


def test_effects_of_numbers_are_the_true_slopes(rng):
    x = np.column_stack([10 * rng.normal(size=8000), rng.integers(0, 5, (8000, 2))])
    score = x @ [0.08, -0.3, 0] + 0.6
    y = np.digitize(score + rng.normal(size=8000), CUTS)
    x[::10, 0] = np.nan
    model = on.LGBMOrdinalClassifier(**QUICK).fit(x, y, categorical_feature=[2])
    slope = -np.diff(np.pad(stats.norm.pdf(CUTS - score[:, None]).mean(axis=0), 1))
    for column, coefficient in enumerate([0.08, -0.3]):
        effect = marginal_effects(model, x, column)
        assert_allclose(effect / coefficient, slope, atol=0.03)
        assert_allclose(marginal_effects(model, sparse.csr_matrix(x), column), effect)
    assert_allclose(marginal_effects(model, x, 2), np.zeros((5, 4)), atol=0.02)


def simulated(departure, rows=6000):
    """A nonlinear score with a product in it; missing values, categories and idle features."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(rows, 8)), columns=[*"abcdefgh"])
    x["group"] = rng.choice([*"pqrs"], rows)
    x.loc[::4, "h"] = np.nan
    score = (x["a"] + np.sin(2 * x["b"]) + 0.7 * x["c"] * x["d"]).to_numpy()
    noise = rng.gumbel(size=rows) if departure == "skew" else rng.normal(size=rows)
    stretch = {
        "spread": np.exp(-0.4 * x["e"]),
        "slopes": 1 + 0.4 * x["a"].clip(-2, 2),
        "category": np.where(x["group"] == "q", 0.3, 1),
        "missing": np.where(x["h"].isna(), 0.3, 1),
    }.get(departure, np.ones(rows))
    cuts = np.outer(stretch, CUTS) - score[:, None] * (
        np.c_[stretch] if departure == "spread" else 1
    )
    truth = np.diff(stats.norm.cdf(cuts), prepend=0, append=1)
    return x, (noise[:, None] > cuts).sum(axis=1), truth


@pytest.mark.parametrize("departure", [None, "skew"])
def test_one_score_costs_nothing_where_it_is_true(departure):
    x, y, _ = simulated(departure)
    model = on.LGBMOrdinalClassifier(**QUICK).fit(x[:3000], y[:3000])
    for rows in slice(3000), slice(3000, None):
        cost = proportional_odds(model, x[rows], y[rows])
        assert max(cost.total, *cost.by_feature.values()) < 0.004


@pytest.mark.parametrize(
    ("departure", "feature", "kind"),
    [
        ("spread", "e", on.LGBMOrdinalClassifier),
        ("slopes", "a", on.LGBMOrdinalClassifier),
        ("category", "group", on.SequentialOrdinalClassifier),
        ("missing", "h", on.LGBMOrdinalRegressor),
    ],
)
def test_the_feature_that_needs_more_than_one_score_stands_out(departure, feature, kind):
    x, y, truth = simulated(departure)
    model = kind(**QUICK).fit(x[:3000], y[:3000])
    cost = proportional_odds(model, x[3000:], y[3000:])
    first, second, *_ = cost.by_feature
    assert first == feature
    assert cost.total >= cost.by_feature[first] > max(0.012, 3 * cost.by_feature[second])
    assert cost.by_feature[first] > 3 * cost.standard_errors[first]
    if kind is on.LGBMOrdinalClassifier:  # no correction can save more than the truth does
        losses = (on.metrics.log_loss(y[3000:], p[3000:]) for p in (model.predict_proba(x), truth))
        assert cost.total < np.subtract(*losses)


def test_thresholds_by_group_remove_the_group_s_cost():
    x, y, _ = simulated("category")
    model = on.LGBMOrdinalClassifier(thresholds_by="group", **QUICK).fit(x[:3000], y[:3000])
    x, y = x[3000:], y[3000:]
    assert proportional_odds(model, x, y).by_feature["group"] < 0.004
    change = model.predict_proba(x.assign(group="q")) - model.predict_proba(x)
    assert_allclose(marginal_effects(model, x, "group")[1], change.mean(axis=0), atol=1e-12)


def test_the_cost_is_the_information_that_one_score_loses(rng):
    """Two groups with mirrored levels: one score can do no better than pool them."""
    group = rng.integers(0, 2, 10_000)
    frequencies = np.array([[0.4, 0.2, 0.4], [0.2, 0.6, 0.2]])
    y = (rng.random((10_000, 1)) > frequencies.cumsum(axis=1)[group]).sum(axis=1)
    model = on.LGBMOrdinalClassifier(n_estimators=3, early_stopping=False).fit(np.c_[group], y)
    table = pd.crosstab(group, y).to_numpy()
    lost = stats.entropy(table.sum(axis=0)) - stats.entropy(table, axis=1) @ table.sum(axis=1) / 1e4
    cost = proportional_odds(model, np.c_[group], y)
    assert_allclose([cost.total, cost.by_feature[0]], lost, atol=0.001)


def test_the_cost_is_the_same_in_any_row_order(fitted):
    model, x, y, _ = fitted
    one, other = (proportional_odds(model, x[::step], y[::step]) for step in (1, -1))
    assert one.standard_errors == pytest.approx(other.standard_errors)
    assert one.by_feature == pytest.approx(other.by_feature)


def test_two_levels_cost_nothing(small):
    model = on.LGBMOrdinalClassifier(**QUICK).fit(small[0], small[1] > 1)
    assert proportional_odds(model, small[0], small[1] > 1)[:2] == (0, {0: 0, 1: 0, 2: 0})


def test_errors_say_what_to_do(regressor):
    model, x, y = regressor
    for check in residuals, concordance, proportional_odds:
        with pytest.raises(TypeError, match="one of our fitted estimators"):
            check(model.booster_, x, y)
        with pytest.raises(ValueError, match="y has 399 rows but X has 400"):
            check(model, x, y[1:])
        with pytest.raises(ValueError, match="X has no rows"):
            check(model, x[:0], y[:0])
    with pytest.raises(ValueError, match="same in every row"):
        concordance(model, x, 0 * y)
    with pytest.raises(ValueError, match="too few rows"):
        proportional_odds(model, x[:12], y[:12])
    with pytest.raises(ValueError, match="one value in X"):
        marginal_effects(model, x.assign(x=1.0), "x")
