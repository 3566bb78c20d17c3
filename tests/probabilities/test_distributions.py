"""Levels of a numeric outcome, the distributions on them, the CRPS, and scores in known units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import ordinal_native as on
from ordinal_native._inputs.bins import Binning, Bins
from ordinal_native._probabilities.distributions import Distributions

SHARES = (np.arange(2000) + 0.5) / 2000
# A spike, a level with its mean low, a spike, an even level, and one with its mean high.
BINS = Bins([0, 1, 4, 5, 8], [0, 1.5, 4, 6, 11], [0, 3, 4, 7, 12])


@pytest.fixture
def proba(rng):
    return rng.dirichlet(np.ones(5), 20)


def marginal(y, most=128):
    bins = Binning(most).fit(y, None)
    return Distributions(bins, np.bincount(bins.ranks(y))[None] / len(y))


def test_known_quantiles_and_probabilities():
    one = Distributions(BINS, np.array([[0.25, 0.25, 0.125, 0.25, 0.125]]))
    shares, values = np.array([0, 0.25, 0.375, 0.6, 0.75, 1]), np.array([-1, 0, 1.25, 3.5, 4, 6])
    assert_allclose(one.quantile(shares), [[0, 0, 1.25, 4, 6, 12]])
    assert_allclose(one.cdf(values), [[0, 0.25, 0.375, 0.5, 0.625, 0.75]])
    assert_allclose(one.cdf(values, inclusive=False), [[0, 0, 0.375, 0.5, 0.5, 0.75]])
    assert one.cdf(np.array([-np.inf, 12, np.inf])).tolist() == [[0, 1, 1]]


def test_the_mean_is_the_average_of_the_quantiles(proba):
    each = Distributions(BINS, proba)
    assert_allclose(each.quantile(SHARES).mean(axis=1), each.mean(), atol=5e-3)


def test_a_quantile_is_the_least_value_whose_cdf_reaches_the_share(proba):
    each = Distributions(BINS, proba)
    found = each.quantile(SHARES)
    assert (each.cdf(found + 1e-9) >= SHARES).all()
    assert (each.cdf(found - 1e-9) < SHARES).all()


def test_levels_without_probability_are_passed_over():
    each = Distributions(BINS, np.eye(5))
    found = each.quantile(SHARES)
    assert (np.diff(found) >= 0).all()
    assert ((found >= BINS.low[:, None]) & (found <= BINS.high[:, None])).all()


def test_the_coverage_to_hold_a_value_is_just_enough(rng):
    each = Distributions(BINS, rng.dirichlet(np.ones(5), 500))
    values = rng.integers(0, 49, 500) / 4  # on spikes, on edges, in levels and between them
    needed = each.coverage_to_hold(values)

    def held(coverage):
        low, high = each.quantile(0.5 + coverage[:, None] * [-0.5, 0.5]).T
        return (low <= values) & (values <= high)

    assert held(needed).all()
    assert not held(needed - 1e-2)[needed > 1e-2].any()
    assert (each.coverage_to_hold(np.tile([-0.1, 12.1], 250)) > 1).all()


def test_the_widest_floats_do_not_overflow():
    most = np.finfo(float).max
    one = Distributions(Bins([-most, most], [0, most], [0.9 * most, most]), np.array([[0.5, 0.5]]))
    found = one.quantile(SHARES)
    assert np.isfinite(found).all()
    assert_allclose(one.cdf(found[:, :1000])[0], SHARES[:1000])


@pytest.mark.parametrize("outlier", [-1e30, 1e30])
@pytest.mark.filterwarnings("ignore:.*alone decides")
def test_values_in_an_outlier_s_level_are_told_apart(outlier, rng):
    y = np.r_[outlier, rng.normal(size=999)]
    one, values = marginal(y, 16), np.sort(y[1:])[None, [1, 5, 10, -10, -5, -2]]
    assert_allclose(one.quantile(one.cdf(values)), values, atol=1e-6)


def test_the_levels_keep_the_training_values_distribution(rng):
    y = rng.lognormal(size=5000)
    one, shares = marginal(y), np.linspace(0.01, 0.99, 99)
    assert_allclose(one.mean(), y.mean())
    assert_allclose(one.quantile(shares)[0], np.quantile(y, shares), rtol=0.03)
    assert one.quantile(np.array([0.0, 1.0])).tolist() == [[y.min(), y.max()]]


@pytest.mark.parametrize("most", [2, 3, 7, 128])
def test_there_are_at_most_as_many_levels_as_asked_and_none_is_empty(most, rng):
    y = np.r_[rng.normal(size=1000), np.repeat([-1, 0, 1], 500)]
    bins = Binning(most).fit(y, None)
    rank = bins.ranks(y)
    assert most / 2 <= len(bins) == len(set(rank)) <= most
    assert ((bins.low[rank] <= y) & (y <= bins.high[rank])).all()


def test_crps_has_the_closed_form_of_a_normal():
    z = np.array([-2, 0, 0.7])
    exact = 3 * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)
    found = [on.metrics.crps([5 + 3 * one], [norm.ppf(SHARES, 5, 3)]) for one in z]
    assert_allclose(found, exact, rtol=1e-4)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_crps_equals_the_pairwise_formula(count, rng):
    y, draws, weight = rng.normal(size=30), rng.normal(size=(30, count)), rng.random(30)
    spread = np.abs(draws[:, None] - draws[:, :, None]).mean(axis=(1, 2))
    each = np.abs(draws - y[:, None]).mean(axis=1) - spread / 2
    assert_allclose(on.metrics.crps(y, draws), each.mean())
    assert_allclose(on.metrics.crps(y, draws, sample_weight=weight), each @ weight / weight.sum())


def test_crps_of_one_value_a_row_is_the_absolute_error():
    assert on.metrics.crps([1, 2], [2, 5]) == 2


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        ([1, np.nan], [1, 2], "y_true is nan at row 1"),
        ([1, 2], [[1, 2], [np.inf, 2]], "y_pred is inf at row 1"),
        ([1, 2], [[1, 2], [-np.inf, 2]], "y_pred is -inf at row 1"),
        ([1, 2], [[1, 2]], "y_pred has 1 rows"),
        ([1], [[]], "y_pred has shape"),
        ([], [], "y_true is empty"),
    ],
)
def test_crps_refuses_bad_input(y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        on.metrics.crps(y_true, y_pred)


def test_shift_and_scale_recover_the_units_of_a_binned_outcome(rng):
    x, edges = rng.integers(3, size=(4000, 1)), on.ScaledEdges([30, 40, 55, 80])
    y = np.digitize(35 + 15 * x[:, 0] + 12 * rng.normal(size=4000), edges.edges)
    model = on.LGBMOrdinalClassifier(thresholds=edges, learning_rate=0.3).fit(x, y)
    shift, scale = edges.shift_and_scale(model.thresholds_)
    assert 1 / scale == pytest.approx(12, rel=0.05)
    assert_allclose((model.predict_latent([[0], [1], [2]]) - shift) / scale, [35, 50, 65], atol=1.5)


@pytest.mark.parametrize(
    ("edges", "thresholds", "message"),
    [
        ([1, 2, 4], [0, 1, 2], "are not these edges"),
        ([1, 2, 4], [0, 1], "are not these edges"),
        ([1], [0], "scale unknown"),
    ],
)
def test_shift_and_scale_refuse_what_they_cannot_know(edges, thresholds, message):
    with pytest.raises(ValueError, match=message):
        on.ScaledEdges(edges).shift_and_scale(thresholds)
