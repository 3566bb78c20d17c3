"""The CRPS and the concordance, of exact and of censored outcomes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.model_selection import GridSearchCV

import ordinal_native as on
from ordinal_native._probabilities.measures import somers_d

PROBABILITIES = (np.arange(2000) + 0.5) / 2000


def censored(time, leaving):
    return on.Ranges(np.minimum(time, leaving), np.where(time <= leaving, time, np.inf))


def survival(count):
    rng = np.random.default_rng(0)
    shape, risk = rng.weibull(1.5, count), rng.normal(size=count) / 2
    return risk, shape * np.exp(risk), rng.exponential(2, count)


def test_crps_has_the_closed_form_of_a_normal():
    z = np.array([-2, 0, 0.7])
    exact = 3 * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)
    found = [on.metrics.crps([5 + 3 * one], [norm.ppf(PROBABILITIES, 5, 3)]) for one in z]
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


def test_both_agree_with_scikit_survival():
    """Its 0.28 gave these: integrated_brier_score times the span, and the concordance index."""
    risk, time, leaving = survival(300)
    y = censored(time, leaving)
    quantiles = np.exp(risk)[:, None] * [0.3, 0.6, 1, 1.5]
    assert on.metrics.crps(y, quantiles) == pytest.approx(0.395652, abs=1e-6)
    with_ties = somers_d(risk.round(1), y.lowest.round(1), y.highest.round(1), True, None)
    assert (1 + with_ties) / 2 == pytest.approx(0.7144390127578395, rel=1e-14)


def test_censoring_does_not_bias_the_crps():
    risk, time, leaving = survival(40_000)
    quantiles = np.exp(risk)[:, None] * [0.3, 0.6, 1, 1.5]
    # Whole numbers tie events with censorings, and all rows that remain leave at 8.
    time, leaving = np.ceil(4 * time), np.minimum(np.ceil(4 * leaving), 8)
    expected = on.metrics.crps(time.clip(max=8), (4 * quantiles).clip(max=8))
    assert on.metrics.crps(censored(time, leaving), 4 * quantiles) == pytest.approx(expected, 0.01)


def test_a_weight_counts_as_repeated_rows(rng):
    risk, time, leaving = survival(200)
    y, weight = censored(time.round(1), leaving.round(1)), rng.integers(0, 4, 200)
    rows, predicted = np.arange(200).repeat(weight), np.exp(risk)
    assert on.metrics.crps(y, predicted, sample_weight=weight) == pytest.approx(
        on.metrics.crps(y[rows], predicted[rows])
    )
    assert somers_d(risk, y.lowest, y.highest, True, weight) == pytest.approx(
        somers_d(risk[rows], y.lowest[rows], y.highest[rows], True, None)
    )


@pytest.mark.parametrize("is_numeric", [True, False])
def test_the_concordance_of_ranges_counts_the_pairs_with_a_known_order(is_numeric, xy, rng):
    x, low = xy[0][:400], xy[1][:400]
    high = np.minimum(low + rng.integers(0, 3, 400) * (rng.random(400) < 0.5), 3)
    cls = on.LGBMOrdinalRegressor if is_numeric else on.LGBMOrdinalClassifier
    model = cls(n_estimators=3, num_leaves=3, n_jobs=1).fit(x, low)
    means = model.predict(x) if is_numeric else model.predict_latent(x)
    is_known = (high[:, None] < low) | (is_numeric & (high[:, None] == low) & (low < high))
    expected = np.sign(means - means[:, None])[is_known].mean()
    y = on.Ranges(low, high)
    assert on.diagnostics.concordance(model, x, y) == pytest.approx(expected)
    if is_numeric:
        assert model.score(x, y) == pytest.approx((1 + expected) / 2)
    with pytest.raises(ValueError, match="no pair has an order"):
        on.diagnostics.concordance(model, x[:2], on.Ranges([0, 1], [2, 3]))


def test_a_million_rows_need_no_table_of_pairs():
    risk, time, leaving = survival(1_000_000)
    y = censored(time, leaving)
    assert 0.3 < somers_d(risk, y.lowest, y.highest, True, None) < 0.5
    assert 0 < on.metrics.crps(y, np.exp(risk)) < 1


@pytest.mark.parametrize("scoring", [None, on.metrics.scorer("crps")])
def test_a_search_on_censored_rows_does_not_choose_the_fewest_levels(scoring):
    risk, time, leaving = survival(1500)
    model = on.LGBMOrdinalRegressor(n_jobs=1, num_leaves=4)
    search = GridSearchCV(model, {"n_levels": [2, 32]}, scoring=scoring, cv=3, refit=False)
    search.fit(risk[:, None], censored(time, np.minimum(leaving, 4)))
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_params_ == {"n_levels": 32}


def test_the_scorer_takes_no_event_at_the_model_s_last_bound():
    risk, time, _ = survival(1000)
    x, y = risk[:, None], censored(time, np.full(1000, 2.0))
    model = on.LGBMOrdinalRegressor(n_jobs=1, num_leaves=4).fit(x, censored(time, np.ones(1000)))
    times = (np.arange(1000) + 0.5) / 500
    brier = (model.predict_cdf(x, times.clip(max=1)) - (time[:, None] <= times)) ** 2
    assert -on.metrics.scorer("crps")(model, x, y) == pytest.approx(2 * brier.mean(), rel=5e-3)


def test_an_event_that_never_comes_counts_up_to_the_last_time():
    y = on.Ranges([1, 3], [1, np.inf])
    assert on.metrics.crps(y, [np.inf, np.inf]) == on.metrics.crps(y, [3, 3]) == 1


def test_the_crps_refuses_brackets():
    with pytest.raises(TypeError, match=r"from 2\.0 to 3\.0 at row 1.*right-censored"):
        on.metrics.crps(on.Ranges([1, 2], [1, 3]), [1, 2])
