"""The regressor's model: its log-scale, its weights, its totals, and its use of ranges."""

import dataclasses
import threading

import lightgbm as lgb
import numpy as np
import onnxruntime
import pytest
from made_regressors import ranks_in
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import ordinal_native as on
from ordinal_native._inference.batches import Batch
from ordinal_native._inference.predictor import Predictor
from ordinal_native._lightgbm import model_text
from ordinal_native._onnx.export import export_classifier
from ordinal_native._training.fit_weights import most_likely_weights
from ordinal_native._training.side_by_side import side_by_side, stop_if_abandoned

PROBABILITIES = np.arange(0.05, 1, 0.1)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
NOISE = RNG.normal(size=3000)
WIDENING = X[:, 0] + np.where(X[:, 1] > 0, 4, 1) * NOISE
OUTCOMES = {
    "widening": WIDENING,
    "skewed": np.exp(X[:, 0] + NOISE * np.exp(X[:, 1] / 3)),
    "mostly zero": (RNG.random(3000) < 0.2 + 0.2 * (X[:, 0] > 0)) * np.exp(X[:, 1] + NOISE),
    "capped": np.minimum(np.exp(X[:, 0] + NOISE), 2),
}


def regressor(**params):
    return on.LGBMOrdinalRegressor(**{"n_jobs": 1, "num_leaves": 8, "n_levels": 48} | params)


def weights_of(model):
    return model.__ordinal_model__.mixture.weights


def test_intervals_are_as_wide_as_the_noise(rng):
    model, x = regressor().fit(X, WIDENING), rng.normal(size=(8000, 3))
    is_noisy = x[:, 1] > 0
    y = x[:, 0] + np.where(is_noisy, 4, 1) * rng.normal(size=8000)
    low, high = model.predict_interval(x).T
    covered = (low <= y) & (y <= high)
    assert_allclose([covered[is_noisy].mean(), covered[~is_noisy].mean()], 0.9, atol=0.05)


def test_a_part_without_weight_is_dropped_before_the_refit(monkeypatch):
    trainings, train = [], lgb.engine.train
    monkeypatch.setattr(
        lgb.engine, "train", lambda **given: trainings.append(1) or train(**given), raising=True
    )
    model = regressor().fit(X, X[:, 0] + np.where(X[:, 1] > 0, 5, 0.2) * NOISE)
    assert weights_of(model) == {"main": 0, "spread": 1}
    assert len(trainings) == 3 + 2
    assert model.booster_.num_trees() > 0


@pytest.mark.parametrize(("slope", "least_gain"), [(2, 20), (0, 5)])
def test_the_log_scale_is_learned_where_the_score_finds_few_splits_or_none(slope, least_gain):
    rng = np.random.default_rng(1)
    x = rng.uniform(size=(4000, 4))
    is_noisy = x[:, 0] > 0.5
    y = rng.normal(0, np.where(is_noisy, 3, 0.3)) + slope * x[:, 1]
    model = on.LGBMOrdinalRegressor(n_jobs=1, min_split_gain=least_gain).fit(x, y)
    low, high = model.predict_interval(x).T
    covered = (low <= y) & (y <= high)
    assert_allclose([covered[is_noisy].mean(), covered[~is_noisy].mean()], 0.9, atol=0.07)


def test_a_main_score_without_weight_has_no_part_in_the_importances():
    model = regressor().fit(X, np.where(X[:, 1] > 0, 5, 0.2) * NOISE)
    assert weights_of(model) == {"main": 0, "spread": 1}
    others = model.__ordinal_model__.scores[1:]
    assert_array_equal(model.feature_importances_, sum(one.importances(False) for one in others))


@pytest.mark.parametrize("seed", range(3))
def test_quantized_gradients_train(seed):
    model = regressor(use_quantized_grad=True, num_leaves=31, random_state=seed).fit(X, WIDENING)
    assert np.corrcoef(model.predict(X), X[:, 0])[0, 1] > 0.9


def test_how_often_and_how_much_have_their_own_causes(rng):
    x = rng.integers(2, size=(30_000, 2))
    has_claim = rng.random(len(x)) < np.where(x[:, 0], 0.3, 0.1)
    y = has_claim * np.where(x[:, 1], 4000, 1000) * rng.lognormal(0, 0.5, len(x))
    cell = x @ [2, 1]
    means = regressor().fit(x, y).predict(x)
    assert_allclose(np.bincount(cell, means), np.bincount(cell, y), rtol=0.08)


@pytest.mark.parametrize(("rows", "error"), [(600, 0.6), (1500, 0.05), (3000, 0.05)])
def test_a_flag_that_picks_the_side_of_a_gap_leaves_no_chance_of_the_other(rows, error):
    is_big = X[:rows, 0] > 0
    y = np.where(is_big, 1000, 10) * np.exp(NOISE[:rows] / 5)
    x = np.c_[is_big, X[:rows, 1:]]
    assert regressor().fit(x, y).predict(x[~is_big]).mean() == pytest.approx(10.2, rel=error)


def test_the_main_score_stays_where_small_segments_share_an_effect():
    y = 10 * np.digitize(X[:, 0], [-0.8, -0.25, 0.25, 0.8]) + 2 * np.sin(2 * X[:, 1]) + NOISE / 3
    model = on.LGBMOrdinalRegressor(n_jobs=1).fit(X[:600], y[:600])
    assert np.median(np.abs(model.predict_quantile(X[600:], 0.5) - y[600:])) < 0.5


def test_a_segment_with_too_few_rows_for_trees_is_linear(rng):
    y = (rng.random(3000) < 0.04) * np.exp(X[:, 0] + NOISE / 3)
    model = regressor().fit(X, y)
    given_a_payment = model.predict(X) / (1 - model.predict_cdf(X, 0))
    assert np.corrcoef(np.log(given_a_payment), X[:, 0])[0, 1] > 0.9


def test_without_held_out_rows_the_weights_are_equal():
    model = regressor(early_stopping=False, n_estimators=5).fit(X, WIDENING)
    assert weights_of(model) == dict.fromkeys(["main", "spread", "split"], 1 / 3)


def test_the_weights_maximise_the_likelihood_and_few_rows_keep_them_near_equal(rng):
    likelihood = rng.lognormal([[0], [0.3], [-0.5]], 0.7, (3, 2000))

    def loss(logits):
        weights = np.exp(logits) / np.exp(logits).sum()
        return -np.log(weights @ likelihood).sum() - np.log(weights).sum()

    best = np.exp(optimize.minimize(loss, np.zeros(3)).x)
    assert_allclose(most_likely_weights(likelihood, np.ones(2000)), best / best.sum(), atol=1e-4)
    assert_allclose(most_likely_weights(likelihood[:, :5], np.ones(5)), 1 / 3, atol=0.1)
    one_heavy = np.r_[1e6, np.ones(1999)]
    assert_allclose(most_likely_weights(likelihood, one_heavy), 1 / 3, atol=0.1)


@pytest.mark.parametrize("name", OUTCOMES)
@pytest.mark.parametrize("weighted", [False, True])
def test_every_part_gives_the_training_rows_their_frequencies_and_total(name, weighted, rng):
    y, weight = OUTCOMES[name] + 3, rng.random(3000) if weighted else np.ones(3000)
    model = regressor(early_stopping=False, n_estimators=15).fit(X, y, weight)
    assert model.predict(X) @ weight == pytest.approx(y @ weight, rel=1e-3)
    mixture = model.__ordinal_model__.mixture
    frequencies = np.bincount(ranks_in(model.__ordinal_model__.bins, y), weight)
    assert "split" in mixture.parts
    for _, part in mixture.named_parts():
        assert_allclose(
            weight @ Batch(Predictor(mixture), X, 1).proba_of(part), frequencies, rtol=0.01
        )


def test_every_link_balances(link):
    y = OUTCOMES["skewed"]
    assert regressor(link=link).fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=5e-3)


def test_the_log_scale_uses_no_monotone_feature():
    params = {"early_stopping": False, "n_estimators": 20}
    model = regressor(monotone_constraints=[0, 1, 0], **params).fit(X, WIDENING)
    log_scale = model.__ordinal_model__.mixture.parts["spread"][0].model.log_scale
    assert {*model_text.split_features(log_scale.trees.text)} == {0, 2}
    line = np.c_[np.zeros(50), np.linspace(-2, 2, 50), np.zeros(50)]
    assert (np.diff(model.predict_quantile(line, PROBABILITIES), axis=0) >= -1e-12).all()
    model = regressor(monotone_constraints=[1, 1, -1], **params).fit(X, WIDENING)
    assert "spread" not in weights_of(model)


@pytest.mark.filterwarnings("ignore:The training log loss")  # the main score may overshoot
@pytest.mark.parametrize(("rate", "rounds"), [(0.1, 400), (1, 150)])
def test_an_outcome_without_noise_stays_finite(link, rate, rounds):
    x, params = X[:400].round(), {"early_stopping": False, "n_estimators": rounds, "lambda_l2": 0}
    y = x[:, 0] + 2 * (x[:, 1] > 0)
    model = regressor(link=link, learning_rate=rate, min_data_in_leaf=1, **params).fit(x, y)
    assert np.isfinite(model.predict_contrib(x, output="mean")).all()
    mixture = model.__ordinal_model__.mixture
    with_log_scale = Batch(Predictor(mixture), x, 1).proba_of(mixture.parts["spread"][0].model)
    assert np.mean(model.__ordinal_model__.bins.mean[with_log_scale.argmax(axis=1)] == y) > 0.95


def test_the_graph_of_a_log_scale_gives_its_probabilities(link):
    model = regressor(link=link, early_stopping=False, n_estimators=9).fit(X, WIDENING)
    mixture = model.__ordinal_model__.mixture
    exported = export_classifier(mixture)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    assert_allclose(
        session.run(None, {"X": X})[0], Batch(Predictor(mixture), X, 1).proba(), atol=1e-12
    )


def censored(time, leaving):
    return on.Ranges(np.minimum(time, leaving), np.where(time <= leaving, time, np.inf))


def test_survival_curves_can_cross(rng):
    arm = rng.integers(2, size=(6000, 1))
    time = rng.weibull(np.where(arm[:, 0], 3, 0.7))
    model = regressor().fit(arm, censored(time, rng.exponential(3, 6000)))
    times = np.array([0.3, 1, 1.5])
    assert_allclose(
        model.predict_cdf([[0], [1]], times), 1 - np.exp(-(times ** [[0.7], [3]])), atol=0.04
    )


def test_one_censored_row_leaves_the_model_much_as_it_was():
    y, params = OUTCOMES["skewed"], {"early_stopping": False, "n_estimators": 20}
    exact = regressor(**params).fit(X, y)
    almost = regressor(**params).fit(X, on.Ranges(y, np.r_[np.inf, y[1:]]))
    assert weights_of(almost) == weights_of(exact)
    assert np.abs(almost.predict_cdf(X, 1) - exact.predict_cdf(X, 1)).mean() < 0.015


@pytest.mark.parametrize("end_of_study", [2.0, 50.0], ids=["gate", "upper half"])
def test_ranges_across_the_split_bias_no_score(end_of_study, rng):
    group = rng.integers(2, size=(12_000, 1))
    rate = np.where(group[:, 0], 1.0, 0.4)
    leaving = np.minimum(rng.exponential(np.where(group[:, 0], 1.5, 12)), end_of_study)
    model = regressor(early_stopping=False, n_estimators=60)
    model.fit(group, censored(rng.exponential(1 / rate), leaving))
    fitted, times = model.__ordinal_model__, np.array([0.3, 1, 1.9])
    split = fitted.mixture.parts["split"][0].model
    assert (split.outer is fitted.main) == (end_of_study == 50)
    model.__ordinal_model__ = dataclasses.replace(fitted, mixture=split)
    truth = 1 - np.exp(-times * [[0.4], [1]])
    assert_allclose(model.predict_cdf([[0], [1]], times), truth, atol=0.04)


@pytest.mark.parametrize("name", ["mostly zero", "ranges"])
def test_trainings_run_side_by_side_with_the_same_result(name, monkeypatch):
    y = censored(OUTCOMES["skewed"], 4 * RNG.random(3000)) if name == "ranges" else OUTCOMES[name]
    alone, threads, train = regressor().fit(X, y), set(), lgb.engine.train
    monkeypatch.setattr(
        lgb.engine, "train", lambda **given: threads.add(threading.get_ident()) or train(**given)
    )
    together = regressor(n_jobs=2).fit(X, y)
    assert_array_equal(together.predict_cdf(X, PROBABILITIES), alone.predict_cdf(X, PROBABILITIES))
    assert threads - {threading.get_ident()}


@pytest.mark.parametrize("failing", [0, 1])
def test_one_failure_ends_the_trainings_beside_it(failing):
    started = threading.Barrier(2)

    def job(number):
        started.wait(10)
        while number != failing:
            stop_if_abandoned()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        side_by_side(job, [0, 1, 2], at_once=2)
    stop_if_abandoned()  # later trainings in this thread go on
