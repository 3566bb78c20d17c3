"""What users ask of a regressor in order to decide: each row's own questions, and clipped means."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on
from ordinal_native._inference.distributions import Distributions

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5000, 2))  # more than one batch
Y = np.exp(X[:, 0] + RNG.normal(size=5000) / 2) * (RNG.random(5000) < 0.8)
PROBABILITIES = RNG.random((5000, 2))
SOME = [0, 1, 4000, 4999]


@pytest.fixture(scope="module")
def fitted():
    return on.LGBMOrdinalRegressor(n_jobs=1, num_leaves=4, n_estimators=30).fit(X, Y)


@pytest.mark.parametrize("method", ["predict_quantile", "predict_cdf"])
def test_each_row_is_asked_its_own_question(fitted, method):
    ask = getattr(fitted, method)
    found = ask(X, PROBABILITIES, per_row=True)
    assert_array_equal(found[SOME], [ask(X[[row]], PROBABILITIES[row])[0] for row in SOME])
    for holder in list, pd.Series, pl.Series:
        assert_array_equal(
            ask(X, holder(PROBABILITIES[:, 0]), per_row=True), found[:, 0], strict=True
        )
    for holder in np.asfortranarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame:
        assert_array_equal(ask(X, holder(PROBABILITIES), per_row=True), found, strict=True)
    assert ask(X, PROBABILITIES[:, :1], per_row=True).shape == (5000, 1)
    assert ask(X, PROBABILITIES[:, :0], per_row=True).shape == (5000, 0)
    assert ask(X[:0], PROBABILITIES[:0], per_row=True).shape == (0, 2)


@pytest.mark.parametrize(
    ("method", "numbers", "message"),
    [
        ("predict_cdf", 0.5, r"shape \(\), but X has 3 rows"),
        ("predict_cdf", [1, 2], r"shape \(2,\), but X has 3 rows"),
        ("predict_cdf", np.ones((3, 1, 1)), "shape"),
        ("predict_cdf", [1, np.nan, 2], "nan at row 1"),
        ("predict_quantile", [[0, 1], [0, 1], [0, 95]], "95.0 at row 2"),
        ("predict_quantile", [np.nan, 0, 0], "nan at row 0"),
    ],
)
def test_bad_numbers_for_each_row(fitted, method, numbers, message):
    with pytest.raises(ValueError, match=message):
        getattr(fitted, method)(X[:3], numbers, per_row=True)


@pytest.mark.parametrize("method", ["predict_quantile", "predict_cdf"])
def test_without_per_row_every_row_gets_all_numbers(fitted, method):
    assert getattr(fitted, method)(X[:30], PROBABILITIES[:30, 0]).shape == (30, 30)
    with pytest.raises(ValueError, match="per_row=True"):
        getattr(fitted, method)(X[:3], PROBABILITIES[:3])


def test_numbers_in_another_order_than_x_are_refused(fitted):
    frame, own = pd.DataFrame(X[:5]), pd.Series(PROBABILITIES[:5, 0])[::-1]
    with pytest.raises(ValueError, match="another order"):
        fitted.predict_cdf(frame, own, per_row=True)
    with pytest.raises(ValueError, match="another order"):
        fitted.predict(frame, clip=(own, None))


def test_the_parts_on_both_sides_of_a_bound_add_up_to_the_mean(fitted):
    bound, mean = 3 * PROBABILITIES[:, 0], fitted.predict(X)
    below, above = fitted.predict(X, clip=(None, bound)), fitted.predict(X, clip=(bound, None))
    assert_allclose(below + above - bound, mean, rtol=1e-11)
    assert_array_equal(fitted.predict(X, clip=(None, None)), mean)
    assert_array_equal(fitted.predict(X, clip=[bound, bound]), bound)
    assert_array_equal(fitted.predict(X[:2], clip=(1e9, np.inf)), 1e9)


def test_a_clipped_mean_is_that_of_the_clipped_quantiles(fitted):
    quantiles = fitted.predict_quantile(X[SOME], (np.arange(100_000) + 0.5) / 100_000)
    found = fitted.predict(X, clip=(0.3, 1 + PROBABILITIES[:, 0]))[SOME]
    assert_allclose(found, quantiles.clip(0.3, 1 + PROBABILITIES[SOME, :1]).mean(axis=1), rtol=1e-6)


@pytest.mark.parametrize(
    ("clip", "message"),
    [
        (5, r"give \(low, high\)"),
        ((1, 2, 3), r"give \(low, high\)"),
        ((2, 1), "from 2.0 down to 1.0, so it is reversed"),
        (([0, 3, 0], 1), "at row 1, so it is reversed"),
        (([0, 1], None), "low end of clip has 2 rows but X has 3"),
        ((None, [1]), "high end of clip has 1 rows but X has 3"),
        ((np.nan, 1), "low end of clip holds nan: .* -inf for no bound"),
        ((0, [1, 1, np.nan]), "high end of clip holds nan at row 2"),
        ((np.inf, None), "low end of clip holds inf"),
    ],
)
def test_bad_bounds(fitted, clip, message):
    with pytest.raises(ValueError, match=message):
        fitted.predict(X[:3], clip=clip)


@pytest.mark.parametrize("method", ["predict_quantile", "predict_cdf"])
def test_a_forgotten_per_row_on_many_rows_is_refused(fitted, method):
    with pytest.raises(ValueError, match=r"20,000 \w+ for each of 20,000 rows.*per_row=True"):
        getattr(fitted, method)(np.zeros((20_000, 2)), np.linspace(0, 1, 20_000))


def test_too_many_draws_are_refused(fitted):
    with pytest.raises(ValueError, match="100,000 draws for each of 5,000 rows"):
        fitted.sample(X, 100_000)


def test_many_questions_make_small_batches(fitted, monkeypatch):
    sizes, cdf = [], Distributions.cdf
    monkeypatch.setattr(
        Distributions, "cdf", lambda each, *a: sizes.append(len(each)) or cdf(each, *a)
    )
    values = np.linspace(0, 9, 100_000)
    assert_array_equal(
        fitted.predict_cdf(X[:200], values)[:, 7], fitted.predict_cdf(X[:200], values[7])
    )
    assert max(sizes[:-1]) < 100


def test_a_clipped_mean_is_explained(fitted):
    for clip in (None, 2), (PROBABILITIES[:, 0], 3 + PROBABILITIES[:, 1]):
        contributions = fitted.predict_contrib(X, clip=clip)
        assert_allclose(contributions.sum(axis=1), fitted.predict(X, clip=clip), atol=1e-12)
        assert contributions[:, 0].std() > 5 * contributions[:, 1].std()
    with pytest.raises(ValueError, match="clip has no meaning for output='latent'"):
        fitted.predict_contrib(X, output="latent", clip=(None, 2))


@pytest.mark.parametrize("fields", [("dead", "days"), ("days", "dead")])
def test_a_structured_outcome_is_refused_with_the_ranges_to_give(fields):
    y = np.ones(5000, [(name, bool if name == "dead" else float) for name in fields])
    cure = r"Ranges\(y\['days'\], np.where\(y\['dead'\], y\['days'\], np.inf\)\)"
    with pytest.raises(TypeError, match=cure):
        on.LGBMOrdinalRegressor().fit(X, y)
