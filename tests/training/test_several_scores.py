"""What is particular to the sequential model and the blend."""

import lightgbm as lgb
import numpy as np
import pytest
from doors import blend
from numpy.testing import assert_allclose
from scipy import special

import ordinal_native as on

rps = on.metrics.ranked_probability_score


def two_axes(rng, rows=3000):
    """One feature says whether a row is in the middle, the other hints at its end if not."""
    x = rng.normal(size=(rows, 2))
    noisy = x + [0.3, 2] * rng.normal(size=x.shape)
    return x, np.where(noisy[:, 0] > 0, 1, np.where(noisy[:, 1] > 0, 2, 0))


def test_stages_are_lightgbm_s_binary_models(xy, rng):
    (x, y), weight = xy, rng.choice([0.5, 1.5], 1200)
    weight /= weight.mean()
    params = {
        "n_estimators": 10,
        "learning_rate": 0.1,
        "num_leaves": 4,
        "feature_fraction": 1,
        "lambda_l2": 1,
        "min_data_in_leaf": 20,
    }
    model = on.SequentialOrdinalClassifier(early_stopping=False, **params).fit(x, y, weight)
    proba = model.predict_proba(x)
    assert_allclose(proba.sum(axis=1), 1, rtol=1e-14)
    bins = lgb.Dataset(x)
    for k in range(3):
        data = lgb.Dataset(x[y >= k], y[y >= k] == k, weight=weight[y >= k], reference=bins)
        binary = lgb.train(params | {"objective": "binary", "verbose": -1}, data)
        assert_allclose(proba[:, k] / proba[:, k:].sum(axis=1), binary.predict(x), atol=1e-5)


def test_the_blend_leans_to_the_part_that_suits_the_data(xy, rng):
    one_axis = on.BlendedOrdinalClassifier(n_jobs=1).fit(*xy)
    assert one_axis.weights_["one_score"] > 0.7
    blend, (x, y) = on.BlendedOrdinalClassifier(n_jobs=1).fit(*two_axes(rng)), two_axes(rng)
    assert blend.weights_["sequential"] > 0.5
    parts = {
        name: np.mean([m.predict_proba(x) for m in models], axis=0)
        for name, models in blend.parts_.items()
    }
    mixture = sum(blend.weights_[name] * parts[name] for name in parts)
    slope, shifts = blend.__ordinal_model__.sharpening
    below = special.expit(shifts + slope * special.logit(mixture[:, :-1].cumsum(axis=1)))
    sharp = np.diff(np.maximum.accumulate(below, axis=1), prepend=0, append=1)
    assert_allclose(blend.predict_proba(x), 0.9 * sharp + 0.1 * mixture, atol=1e-10)
    assert rps(y, blend.predict_proba(x)) < 1.002 * rps(y, mixture)
    assert rps(y, blend.predict_proba(x)) < 1.01 * min(rps(y, proba) for proba in parts.values())


def test_the_weight_is_the_best_on_the_held_out_rows(xy, rng):
    x, y, weight = xy[0][600:], xy[1][600:], rng.random(600)
    blend = on.BlendedOrdinalClassifier(n_jobs=1)
    blend.fit(xy[0][:600], xy[1][:600], eval_set=[(x, y)], eval_sample_weight=[weight])
    one, other = (models[0].predict_proba(x) for models in blend.parts_.values())
    weights = np.linspace(0, 1, 101)
    scores = [rps(y, s * one + (1 - s) * other, sample_weight=weight) for s in weights]
    assert_allclose(blend.weights_["one_score"], weights[np.argmin(scores)], atol=0.006)


def test_stages_are_refitted_on_all_the_rows_that_reach_them(xy):
    x, y = xy
    for refit in (True, False):
        model = on.SequentialOrdinalClassifier(n_estimators=5, refit=refit, n_jobs=1).fit(x, y)
        for k, stage in enumerate(model.stages_):
            rows = stage.lightgbm.dump_model()["tree_info"][0]["tree_structure"]["internal_count"]
            assert_allclose(rows, np.sum(y >= k) * (1 if refit else 0.85), atol=0 if refit else 2)


def test_a_blend_s_weights_cannot_be_changed(small):
    model = blend(*small)
    model.weights_.clear()
    assert sum(model.weights_.values()) == pytest.approx(1)
    with pytest.raises(AttributeError):
        model.weights_ = {}
