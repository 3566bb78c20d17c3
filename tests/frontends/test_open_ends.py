"""What censored rows cannot tell is infinite, NaN or an error, and never their last bound."""

import ast
import re

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on

RNG = np.random.default_rng(0)
X = np.c_[RNG.normal(size=3000), RNG.uniform(1, 2, 3000)]
TIME = RNG.exponential(3 * np.exp(-X[:, 0] / 2))
LEAVING = RNG.exponential(0.3, 3000)
both_sides = pytest.mark.parametrize("sign", [1, -1], ids=["open above", "open below"])


def fitted(seen, is_exact, sign=1, **params):
    ends = sign * np.array([seen, np.where(is_exact, seen, np.inf)])
    model = on.LGBMOrdinalRegressor(n_jobs=1, num_leaves=4, **params)
    return model.fit(X, on.Ranges(*ends[::sign]))


def followed_to(last, sign=1, **params):
    return fitted(np.minimum(TIME, last), last >= TIME, sign, **params)


def clip_at(value, sign):
    return (None, value) if sign > 0 else (-value, None)


def clip_named_by(caught):
    return ast.literal_eval(re.search(r"clip=(\(.*?\))", str(caught.value))[1])


def in_onnx(model, *arguments, **keywords):
    exported = model.to_onnx(*arguments, **keywords).SerializeToString()
    return onnxruntime.InferenceSession(exported).run(None, {"X": X})


@both_sides
def test_quantiles_and_draws_past_the_bound_are_infinite(sign):
    model, probabilities = followed_to(3, sign), np.array([0.05, 0.5, 0.95])
    known, quantiles = (
        model.predict_cdf(X, sign * 3)[:, None],
        model.predict_quantile(X, probabilities),
    )
    is_past = probabilities > known if sign > 0 else probabilities <= known
    assert_array_equal(quantiles == sign * np.inf, is_past)
    assert 0.2 < is_past.mean() < 0.8
    assert np.isinf(model.sample(X, 9, 0)).mean() == pytest.approx(np.mean(TIME > 3), abs=0.02)
    mean, exported = in_onnx(model, probabilities)
    assert_allclose(exported, quantiles, atol=1e-9)
    assert np.isnan(mean).all()


@both_sides
def test_the_cdf_past_the_bound_is_nan(sign):
    model = followed_to(3.1, sign)
    found = model.predict_cdf(X, sign * np.array([3.1, 3.2, 1e9, np.inf, -np.inf]))
    assert np.isnan(found).mean(axis=0).tolist() == [0, 1, 1, 0, 0]
    assert_allclose(model.predict_cdf(X, np.float32(sign * 3.1)), found[:, 0], atol=1e-6)
    with pytest.raises(ValueError, match=r"at=-?4 is not valid.*3\.1"):
        model.predict_contrib(X, output="cdf", at=sign * 4)


@both_sides
def test_a_mean_needs_the_clip_that_its_error_names(sign):
    model = followed_to(np.pi, sign)
    for ask in model.predict, model.predict_contrib, lambda x, clip: model.to_onnx(clip=clip):
        for clip in None, clip_at(3.2, sign), clip_at(-9, -sign):
            with pytest.raises(ValueError, match="The mean is unknown") as caught:
                ask(X, clip=clip)
    clip = clip_named_by(caught)
    assert clip == clip_at(np.pi, sign)
    mean = model.predict(X, clip=clip)
    assert mean.mean() == pytest.approx(sign * TIME.clip(max=np.pi).mean(), rel=1e-3)
    assert_allclose(model.predict_contrib(X, clip=clip).sum(axis=1), mean)
    assert_allclose(in_onnx(model, clip=clip)[0], mean)


@both_sides
def test_a_small_open_mass_counts_at_its_bound(sign):
    last = np.quantile(TIME, 0.995)
    model = followed_to(last, sign)
    assert_array_equal(model.predict(X), model.predict(X, clip=clip_at(last, sign)))
    assert_allclose(in_onnx(model)[0], model.predict(X))
    assert np.isinf(model.predict_quantile(X, sign > 0)).all()


@both_sides
def test_the_score_and_the_diagnostics_clip_by_themselves(sign):
    model, y = followed_to(3, sign), sign * TIME
    mean, clipped = model.predict(X, clip=clip_at(3, sign)), y.clip(-3, 3)
    assert model.score(X, y) == pytest.approx(1 - np.mean((clipped - mean) ** 2) / clipped.var())
    assert on.diagnostics.concordance(model, X, y) > 0.2
    assert sign * on.diagnostics.marginal_effects(model, X, 0) < -0.1
    assert abs(on.diagnostics.residuals(model, X, y).mean()) < 0.01
    assert np.isfinite(on.metrics.scorer("crps")(model, X, y))


@both_sides
@pytest.mark.parametrize("last_events", [1, 2])
def test_the_end_stays_open_if_the_most_extreme_labels_are_exact(sign, last_events):
    seen, is_exact = np.minimum(TIME, LEAVING), TIME <= LEAVING
    is_exact[np.argsort(seen)[-last_events:]] = True
    low, high = fitted(seen, is_exact, sign).predict_interval(X, 0.9).T
    assert np.mean((low <= sign * TIME) & (sign * TIME <= high)) > 0.87


@both_sides
def test_the_end_stays_open_if_rounded_values_tie_with_the_limit(sign):
    months = np.ceil(4 * TIME)
    model = fitted(np.where(months > 12, 12 - (sign > 0), months), months <= 12, sign)
    low, high = model.predict_interval(X, 0.9).T
    assert np.mean((low <= sign * months) & (sign * months <= high)) > 0.87
    assert np.isnan(model.predict_cdf(X, sign * 13)).all()


def test_an_end_that_many_rows_reach_stays_closed():
    term = np.minimum(TIME, 0.5)
    model = fitted(np.minimum(term, LEAVING), term <= LEAVING)
    assert (model.predict_quantile(X, 1) == 0.5).all()
    assert model.predict(X).mean() == pytest.approx(term.mean(), rel=0.02)


def test_with_sizes_each_row_has_its_own_bound():
    model = followed_to(3, relative_to=1)
    bounds = X[:, 1] * (np.minimum(TIME, 3) / X[:, 1]).max()
    is_past = bounds < 4
    assert_array_equal(np.isnan(model.predict_cdf(X, 4)), is_past)
    with pytest.raises(ValueError, match="times a row's size") as caught:
        model.predict(X, clip=(None, 4))
    assert np.isfinite(model.predict(X, clip=clip_named_by(caught))).all()
    (mean,) = in_onnx(model, clip=(None, 4))
    assert_array_equal(np.isnan(mean), is_past)
    assert_allclose(mean[~is_past], model.predict(X[~is_past], clip=(None, 4)))
    assert np.isfinite(model.predict(X, clip=(None, bounds))).all()
