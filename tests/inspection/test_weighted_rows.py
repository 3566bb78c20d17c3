"""Whole weights give the estimates of repeated rows, and bands follow the effective rows."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    x["town"] = rng.choice(["Oslo", "Bern", "Rome"], rows)
    value = x.a + (x.town == "Oslo") + np.exp(x.b / 2) * rng.normal(size=rows)
    return x, np.digitize(value, [-1, 0, 1.5]), value.to_numpy()


TRAINING, (X, Y, VALUE) = draw(2000, 0), draw(200, 1)
WEIGHT = np.random.default_rng(2).integers(3, size=200) + (Y == 3)
REPEATS = np.arange(200).repeat(WEIGHT)


@pytest.fixture(scope="module", params=["classifier", "regressor"])
def model_and_y(request):
    if request.param == "regressor":
        return on.LGBMOrdinalRegressor(n_jobs=1).fit(TRAINING[0], TRAINING[2]), VALUE
    return on.LGBMOrdinalClassifier(n_jobs=1).fit(*TRAINING[:2]), Y


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def drawn(ax, with_areas):
    """The heights of a plot's curves and bars, and of its areas unless they are bands of error."""
    found = [line.get_ydata() for line in ax.lines]
    if with_areas:
        found += [[bar.get_height() for bar in bars] for bars in ax.containers]
        found += [path.vertices.ravel() for area in ax.collections for path in area.get_paths()]
    return np.concatenate(found)


ESTIMATES = {
    "concordance": lambda m, x, y, **w: on.diagnostics.concordance(m, x, y, **w),
    "effect of a number": lambda m, x, y, **w: on.diagnostics.marginal_effects(m, x, "a", **w),
    "effect of a category": lambda m, x, y, **w: on.diagnostics.marginal_effects(m, x, "town", **w),
    "calibration": lambda m, x, y, **w: drawn(on.plot.calibration(m, x, y, **w), y.dtype == float),
    "residuals": lambda m, x, y, **w: drawn(on.plot.residuals(m, x, y, "a", **w), False),
    "by category": lambda m, x, y, **w: drawn(on.plot.residuals(m, x, y, "town", **w), False),
    "feature_effect": lambda m, x, y, **w: drawn(on.plot.feature_effect(m, x, "a", **w), True),
    "levels": lambda m, x, y, **w: drawn(on.plot.level_probabilities(m, X=x, **w), False),
    "fan": lambda m, x, y, **w: drawn(
        (on.plot.quantile_fan if y.dtype == float else on.plot.feature_effect)(m, x, "town", **w),
        True,
    ),
}


@pytest.mark.parametrize("estimate", ESTIMATES.values(), ids=ESTIMATES)
def test_whole_weights_equal_repeated_rows_at_any_scale(model_and_y, estimate):
    model, y = model_and_y
    repeated = estimate(model, X.iloc[REPEATS], y[REPEATS])
    for scale in 1, 1e-200, 3e200:
        assert_allclose(estimate(model, X, y, sample_weight=WEIGHT * scale), repeated, atol=1e-12)
    assert not np.array_equal(estimate(model, X, y), repeated)
    with pytest.raises(ValueError, match="sample_weight has 3 rows but X has 200"):
        estimate(model, X, y, sample_weight=[1, 2, 3])


def survey(rows, seed):
    """A sample that has the top level ten times too seldom, and the weights that mend it."""
    x, y, value = draw(rows, seed)
    kept = (y < 3) | (np.random.default_rng(seed + 9).random(rows) < 0.1)
    return x[kept], y[kept], value[kept], np.where(y[kept] == 3, 10, 1)


def test_bands_follow_the_effective_number_of_rows(model_and_y):
    model, y = model_and_y

    def width(weight):
        ax = on.plot.residuals(model, X, y, "a", bins=1, sample_weight=weight)
        return np.ptp(ax.collections[0].get_segments()[0][:, 1])

    # These weights leave about a quarter of the rows, whatever their size.
    assert width(np.tile([1000, 1, 1, 1], 50)) == pytest.approx(2 * width(None), rel=0.2)
    assert width(np.full(200, 50)) == pytest.approx(width(None))


def test_a_sample_of_many_rows_follows_their_weights(model_and_y):
    x, y, _, weight = survey(8000, 3)
    rows = np.arange(len(y)).repeat(weight)
    weighted, repeated, plain = (
        drawn(on.plot.feature_effect(model_and_y[0], table, "town", sample_weight=w), True)
        for table, w in ((x, weight), (x.iloc[rows], None), (x, None))
    )
    assert np.abs(weighted - repeated).max() < np.abs(plain - repeated).max() / 2


def test_the_cost_of_one_score_is_that_of_the_weighted_population():
    model, (x, y, _) = on.LGBMOrdinalClassifier(n_jobs=1).fit(*TRAINING[:2]), draw(12_000, 4)
    has_one_spread = np.arange(len(y)) % 2 == 0
    y[has_one_spread] = np.digitize(
        x.a + np.random.default_rng(0).normal(size=len(y)), [-1, 0, 1.5]
    )[has_one_spread]
    alone = on.diagnostics.proportional_odds(model, x[~has_one_spread], y[~has_one_spread])
    weighted = on.diagnostics.proportional_odds(
        model, x, y, sample_weight=1 - 0.9999 * has_one_spread
    )
    assert on.diagnostics.proportional_odds(model, x, y).by_feature["b"] < alone.by_feature["b"] / 2
    assert weighted.by_feature["b"] == pytest.approx(alone.by_feature["b"], rel=0.05)
    assert weighted.standard_errors["b"] == pytest.approx(alone.standard_errors["b"], rel=0.05)


def test_a_weighted_interval_covers_the_population_and_is_stored(model_and_y, tmp_path):
    (model, outcome), (new, *truths) = model_and_y, draw(20_000, 6)
    x, *outcomes = draw(60_000, 5)
    weight = np.where(outcomes[0] % 3 == 0, 10, 1)  # the end levels answer ten times too seldom
    kept = np.random.default_rng(0).random(60_000) < 1 / weight
    x, outcomes, weight = x[kept], [one[kept] for one in outcomes], weight[kept]
    y, truth = (pair[outcome.dtype == float] for pair in (outcomes, truths))

    def coverage(**weights):
        low, high = model.conformalize(x, y, **weights).predict_interval(new, 0.85).T
        return np.mean((low <= truth) & (truth <= high))

    assert coverage(sample_weight=np.full(len(y), 0.3)) == coverage()
    assert coverage() < 0.83 < 0.84 < coverage(sample_weight=weight) < 0.87
    model.save_model(tmp_path / "model")
    for opened in on.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(opened.predict_interval(new, 0.85), model.predict_interval(new, 0.85))


def test_a_row_with_most_of_the_weight_guarantees_nothing():
    model = on.LGBMOrdinalClassifier(n_jobs=1).fit(*TRAINING[:2])
    model.conformalize(X, Y, sample_weight=np.r_[1000, np.ones(199)])
    assert (model.predict_interval(X, 0.8) == [0, 3]).all()
    with pytest.raises(ValueError, match="200 rows count as 1,"):
        on.diagnostics.proportional_odds(model, X, Y, sample_weight=np.r_[1000, np.ones(199)])
