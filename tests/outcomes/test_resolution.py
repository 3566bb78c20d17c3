"""Outcomes on a grid stay on it, and float32 ones answer as float64 ones do."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_regressors import distributions_with
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on
from ordinal_native._outcomes.bins import Bins
from ordinal_native._outcomes.numeric_labels import Resolution

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 2))
COUNTS = RNG.negative_binomial(3, 3 / (3 + 40 * np.exp(X[:, 0] / 2)))
PROBABILITIES = np.linspace(0, 1, 201)


def fitted(y, **params):
    quick = {"n_estimators": 8, "num_leaves": 4, "n_levels": 32, "n_jobs": 1}
    return on.LGBMOrdinalRegressor(**quick | params).fit(X, y)


@pytest.mark.parametrize(
    ("values", "step", "decimals"),
    [
        ([0, 1, 2, 7, 10**9], 1, 0),
        ([3, 13, 28, 53], 5, 0),
        ([0.5, 1.5, 4.5], 1, 1),
        ([-0.07, 0.12, 19.99, 20.01], 0.01, 2),
        (np.array([1, 2, 4, 900]) / 3, 1 / 3, None),
        ([0.1, 0.2, 0.3, 0.1 + 0.2, 0.5], 0.1, None),
        ([0, 1, np.pi, 10], 0, None),
        ([0, 1, 1e30], 0, None),
        ([-1e308, 0, 1e308], 0, None),
        (np.sort(RNG.normal(size=100_000)), 0, None),
        ([5], 0, None),
    ],
)
def test_the_grid_is_found_from_the_gaps(values, step, decimals):
    found = Resolution.of(np.array(values, float), np.finfo(float).eps)
    assert (found.step, found.decimals) == (pytest.approx(step), decimals)


def test_counts_stay_whole_and_every_common_one_has_mass():
    model, points = pickle.loads(pickle.dumps(fitted(COUNTS))), np.arange(-1, COUNTS.max() + 1)
    for values in (
        model.predict_quantile(X, PROBABILITIES),
        model.sample(X),
        model.predict_interval(X),
    ):
        assert_array_equal(values, values.round())
    cdf = model.predict_cdf(X[:20], points)
    assert_array_equal(model.predict_cdf(X[:20], np.nextafter(points + 1, -9)), cdf)
    mass = np.diff(cdf)
    assert (mass[:, [*{*COUNTS, *range(200)}]] > 0).all()
    assert_allclose(mass @ points[1:], model.predict(X[:20]), rtol=1e-12)
    is_likely = mass[0] > 1e-9
    assert_array_equal(
        model.predict_quantile(X[:1], cdf[0, 1:][is_likely])[0], points[1:][is_likely]
    )


@pytest.mark.parametrize("points", [2, 3, 31, 32, 33, 1000, 10**6])
@pytest.mark.parametrize("position", [1e-9, 0.01, 0.3, 0.5, 0.9])
def test_the_points_of_a_level_have_its_mean(points, position):
    mean = position * (points - 1)
    bins = Bins([0, points], [mean, points], [points - 1, points], Resolution(1.0, 0))
    cdf = distributions_with(bins, [1.0, 0]).cdf(np.arange(points, dtype=float))
    assert np.sum(1 - cdf) == pytest.approx(mean, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize(("factor", "shift"), [(0.1, 0), (0.37, -5), (1e-200, 0), (1 / 3, 1e3)])
def test_rescaling_counts_rescales_the_answers(factor, shift):
    y = factor * COUNTS + shift
    plain, scaled = fitted(COUNTS), fitted(y)
    found = (scaled.predict_quantile(X[:50], PROBABILITIES) - shift) / factor
    assert_allclose(found, plain.predict_quantile(X[:50], PROBABILITIES), atol=1e-9)
    assert_allclose(scaled.predict_cdf(X[:9], y), plain.predict_cdf(X[:9], COUNTS), atol=1e-9)
    (low, high), (least, most) = scaled.predict_interval(X, 0.5).T, plain.predict_interval(X, 0.5).T
    assert_array_equal((low <= y) & (y <= high), (least <= COUNTS) & (most >= COUNTS))


def test_decimals_come_back_to_the_last_bit():
    found = fitted(COUNTS / 100).predict_quantile(X, PROBABILITIES)
    assert_array_equal(found, fitted(COUNTS).predict_quantile(X, PROBABILITIES) / 100)


def test_censored_counts_stay_whole():
    y = on.Ranges(np.minimum(COUNTS, 90), np.where(COUNTS > 90, np.inf, COUNTS))
    model = fitted(y)
    found = model.predict_quantile(X, PROBABILITIES)
    assert_array_equal(found, found.round())
    assert (model.predict_cdf(X, 90) < 1).all()


@pytest.mark.parametrize("holder", [np.asarray, pd.Series, pl.Series])
@pytest.mark.parametrize(
    "y",
    [COUNTS // 20 / 10, COUNTS / 10, np.array([0, 0.1, 0.7, np.pi, 9.3])[COUNTS % 5]],
    ids=["few tenths", "many tenths", "no grid"],
)
def test_float32_answers_as_float64_does(y, holder):
    values, single = np.unique(y), fitted(holder(y.astype(np.float32)))
    expected = fitted(y).predict_cdf(X[:9], values)
    for asked in values, values.astype(np.float32):
        assert_allclose(single.predict_cdf(X[:9], asked), expected, atol=1e-5)


@pytest.mark.parametrize("holder", [np.asarray, pd.Series, pl.Series])
@pytest.mark.parametrize(
    "y", [COUNTS / 10, np.array([0, 0.1, 0.7, np.pi, 9.3])[COUNTS % 5]], ids=["tenths", "no grid"]
)
def test_a_float64_model_may_be_asked_in_float32(y, holder):
    model, new = fitted(y), -X

    def answers(y):
        return [
            model.predict_cdf(new[:9], y),
            model.predict_cdf(new, y, per_row=True),
            model.predict_contrib(new[:9], output="cdf", at=np.asarray(y)[0]),
            on.diagnostics.residuals(model, new, y),
            on.metrics.scorer("log_loss")(model, new, y),
            model.conformalize(new, y).predict_interval(new, 0.5),
        ]

    for single, double in zip(answers(holder(y.astype(np.float32))), answers(y), strict=True):
        assert_allclose(single, double, atol=1e-12)


def test_a_spike_at_a_power_of_two_is_told_from_the_float32_below_it():
    y = np.where(COUNTS > 40, 1, RNG.random(2000)).astype(np.float32)
    y[0] = np.nextafter(np.float32(1), np.float32(0))
    assert fitted(y).predict_cdf(X, y[0]).mean() == pytest.approx(np.mean(y < 1), abs=1e-3)


def test_a_constant_in_float32_answers_as_in_float64():
    x = np.arange(50.0)[:, None]
    model = on.LGBMOrdinalRegressor().fit(x, np.full(50, 0.1, np.float32))
    assert model.predict_cdf(x[:1], [0.0999, 0.1]).tolist() == [[0, 1]]
