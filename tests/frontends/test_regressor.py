import copy
import dataclasses
import pickle
import tracemalloc

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from estimators import expected_failures
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import norm
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import ordinal_native as on

PROBABILITIES = (np.arange(100) + 0.5) / 100


def quick(**params):
    defaults = {"n_estimators": 10, "learning_rate": 0.3, "num_leaves": 7, "n_jobs": 1}
    return on.LGBMOrdinalRegressor(**defaults | params)


def draw(rows, seed=0):
    """Features, and an outcome whose logarithm is normal around the first."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 3))
    return x, np.exp(x[:, 0] + 0.5 * rng.normal(size=rows))


X, Y = draw(800)
X_NEW, Y_NEW = draw(2000, seed=1)


def quantiles(model, x=X_NEW[:50]):
    return model.predict_quantile(x, PROBABILITIES)


def covered(model, x, y, coverage):
    low, high = model.predict_interval(x, coverage).T
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def fitted():
    return on.LGBMOrdinalRegressor(n_jobs=1, num_leaves=4).fit(*draw(4000))


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [on.LGBMOrdinalRegressor(n_estimators=20, n_jobs=1)], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_predictions_are_near_a_known_truth(model):
    centre, probabilities = X_NEW[:, :1], np.array([0.1, 0.5, 0.9])
    logs = np.log(model.predict_quantile(X_NEW, probabilities))
    assert np.abs(logs - norm.ppf(probabilities, centre, 0.5)).mean() < 0.07
    cdf = norm.cdf(np.log([0.5, 1, 3]), centre, 0.5)
    assert np.abs(model.predict_cdf(X_NEW, [0.5, 1, 3]) - cdf).mean() < 0.025
    assert np.abs(np.log(model.predict(X_NEW)) - centre[:, 0] - 0.125).mean() < 0.06
    assert covered(model, X_NEW, Y_NEW, 0.8) == pytest.approx(0.8, abs=0.03)


def test_mean_cdf_quantiles_intervals_and_draws_agree(model):
    x, fine = X_NEW[:3], (np.arange(20_000) + 0.5) / 20_000
    found, draws = model.predict_quantile(x, fine), model.sample(x, 20_000, random_state=0)
    points = np.array([0.5, 1, 2])
    for values, error in (found, 1e-3), (draws, 0.015):
        assert_allclose(values.mean(axis=1), model.predict(x), rtol=error)
        below = (values[:, :, None] <= points).mean(axis=1)
        assert_allclose(below, model.predict_cdf(x, points), atol=error)
    assert_allclose(model.predict_interval(x, 0.8), model.predict_quantile(x, [0.1, 0.9]))


def test_one_number_gives_a_vector_and_a_list_keeps_its_order(model):
    for predict in model.predict_quantile, model.predict_cdf:
        assert_array_equal(predict(X, [0.9, 0.2]).T, [predict(X, 0.9), predict(X, 0.2)])


def test_draws_follow_the_seed_and_differ_between_equal_rows(model):
    x = X[[0] * 9000]  # several pieces
    draws = model.sample(x, random_state=1)
    assert len(np.unique(draws)) > 8900
    assert_array_equal(draws, model.sample(x, random_state=1))
    assert (model.sample(x[:9]) != model.sample(x[:9])).any()


def test_quantiles_never_cross_or_leave_the_training_range(link):
    found = quick(link=link).fit(X, Y).predict_quantile(100 * X[:50], np.linspace(0, 1, 1001))
    assert (np.diff(found) >= 0).all()
    assert (found[:, [0, -1]] == [Y.min(), Y.max()]).all()


@pytest.mark.parametrize("spike", [0.0, 1.1, 99.0], ids=["lowest", "middle", "highest"])
def test_a_shared_value_keeps_its_own_mass(spike, rng):
    y = np.where(rng.random(len(Y)) < 0.3, spike, Y)
    model = quick().fit(X, y)
    mass = np.diff(model.predict_cdf(X, [np.nextafter(spike, -1), spike]))[:, 0]
    assert mass.mean() == pytest.approx(np.mean(y == spike), abs=0.04)
    assert_allclose((quantiles(model, X) == spike).mean(axis=1), mass, atol=0.011)


@pytest.mark.parametrize(("factor", "shift"), [(1e-200, 0), (1e200, 0), (3, -1000)])
def test_rescaling_y_rescales_the_answers(factor, shift):
    plain, scaled = quick().fit(X, Y), quick().fit(X, factor * Y + shift)
    assert_allclose((quantiles(scaled) - shift) / factor, quantiles(plain))
    assert_allclose((scaled.predict(X) - shift) / factor, plain.predict(X))
    assert_allclose(scaled.predict_cdf(X, 2 * factor + shift), plain.predict_cdf(X, 2))


def test_a_rising_transform_of_y_changes_nothing_but_the_shape_within_levels():
    plain, logs = quick().fit(X, Y), quick().fit(X, np.log(Y))
    assert_array_equal(plain.predict_latent(X), logs.predict_latent(X))
    ends = plain.__ordinal_model__.bins.high
    assert_array_equal(plain.predict_cdf(X, ends), logs.predict_cdf(X, np.log(ends)))


@pytest.mark.parametrize("sign", [1, -1], ids=["spike lowest", "spike highest"])
def test_the_second_score_helps_where_whether_and_how_much_have_other_causes(sign, rng):
    x, amount = draw(3000)
    y = sign * amount * (rng.random(3000) < norm.cdf(2 * x[:, 1]))
    model, score = quick(n_estimators=30).fit(x[:2000], y[:2000]), on.metrics.scorer("crps")
    both = -score(model, x[2000:], y[2000:])
    fitted = model.__ordinal_model__
    model.__ordinal_model__ = dataclasses.replace(fitted, mixture=fitted.main)
    assert both < 0.98 * -score(model, x[2000:], y[2000:])


@pytest.mark.parametrize(
    "predict",
    [
        lambda model, x: model.predict(x),
        lambda model, x: model.predict_cdf(x, 1),
        lambda model, x: model.sample(x),
        lambda model, x: model.conformalize(x, np.ones(len(x))).predict_interval(x),
    ],
    ids=["mean", "cdf", "sample", "conformal quantiles"],
)
def test_prediction_never_holds_every_level_of_every_row(model, predict):
    x = np.tile(X_NEW, (20, 1))
    tracemalloc.start()
    try:
        predict(model, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(x) * len(model.thresholds_) * 8 / 2


@pytest.mark.parametrize("tidy", [np.asarray, np.floor], ids=["continuous", "counts"])
def test_conformal_intervals_cover_under_a_wrong_model(tidy):
    model = quick().fit(X, tidy(5 * Y))
    x, y = X_NEW * [-1, 1, 1], tidy(5 * Y_NEW)
    assert covered(model, x, y, 0.8) < 0.6
    model.conformalize(x[:1000], y[:1000])
    for coverage in 0.5, 0.8, 0.95:
        assert coverage <= covered(model, x[:1000], y[:1000], coverage) < coverage + 0.005
        assert covered(model, x[1000:], y[1000:], coverage) == pytest.approx(coverage, abs=0.05)
    assert covered(model.fit(X, tidy(5 * Y)), x, y, 0.8) < 0.6


@pytest.mark.parametrize("y_cal", [Y_NEW[:8], Y_NEW + 100], ids=["few rows", "out of range"])
def test_an_interval_that_cannot_be_promised_is_infinite(model, y_cal):
    model.conformalize(X_NEW[: len(y_cal)], y_cal)
    with pytest.warns(on.DataWarning, match="intervals are infinite"):
        assert model.predict_interval(X[:1], 0.9).tolist() == [[-np.inf, np.inf]]


@pytest.mark.parametrize(
    ("bad", "error"),
    [(np.nan, ValueError), (np.inf, ValueError), (-np.inf, ValueError), (None, TypeError)],
)
def test_a_bad_target_is_refused_by_its_row(model, bad, error):
    y, before = [*Y[:7], bad, *Y[8:]], model.predict(X)
    for call in model.fit, model.conformalize, lambda x, y: model.fit(X, Y, eval_set=[(x, y)]):
        with pytest.raises(error, match="at row 7"):
            call(X, y)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("holder", [np.array, list, pd.Series, pl.Series])
def test_a_target_may_be_numbers_as_text(holder):
    as_text, plain = (quick().fit(X, y) for y in (holder(list(map(str, Y))), Y))
    assert_array_equal(as_text.predict(X), plain.predict(X))
    with pytest.raises(TypeError, match="'two' at row 1"):
        quick().fit(X, holder(["1.5", "two"] * 400))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict_quantile(X, [0.5, 90]), "quantiles holds 90"),
        (lambda model: model.predict_quantile(X, np.nan), "quantiles holds nan"),
        (lambda model: model.predict_cdf(X, [np.nan]), "values holds nan"),
        (lambda model: model.predict_interval(X, 90), "coverage=90"),
        (lambda model: model.sample(X, 1.5), "n=1.5"),
        (lambda model: model.conformalize(X, Y[:5]), "y_cal has 5 rows"),
        (lambda model: quick(n_levels=1).fit(X, Y), "n_levels=1"),
    ],
)
def test_bad_arguments_are_named(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


@pytest.mark.parametrize("rows", [1, 800])
def test_a_constant_is_predicted_exactly(rows):
    model = pickle.loads(pickle.dumps(quick().fit(X[:rows], np.full(rows, 0.1))))
    assert {*model.predict(X), *quantiles(model).flat, *model.sample(X).flat} == {0.1}
    assert model.predict_cdf(X[:1], [0, 0.1]).tolist() == [[0, 1]]
    assert model.conformalize(-X, np.full(800, 0.1)).predict_interval(X[:1]).tolist() == [[0.1] * 2]


def test_two_values_give_only_those_and_a_mean_between():
    model = quick().fit(X, np.where(Y > 1, 7.5, -2))
    assert set(quantiles(model).flat) == {-2, 7.5}
    assert_allclose(model.predict(X), 7.5 - 9.5 * model.predict_cdf(X, 0))
    assert np.mean((model.predict_quantile(X_NEW, 0.5) > 0) == (Y_NEW > 1)) > 0.75


@pytest.mark.parametrize("rows", [2, 3, 5])
def test_a_few_rows_give_their_own_distribution(rows):
    with pytest.warns(on.DataWarning):
        model = quick().fit(X[:rows], Y[:rows])
    assert_allclose(model.predict(X), Y[:rows].mean(), rtol=1e-3)


@pytest.mark.parametrize(("row", "outlier"), [(Y.argmax(), 1e15), (Y.argmin(), -1e15)])
@pytest.mark.filterwarnings("ignore:.*alone decides")
def test_a_huge_outlier_moves_the_mean_but_not_the_quantiles(row, outlier):
    y = np.where(np.arange(800) == row, outlier, Y)
    plain, model = quick().fit(X, Y), quick().fit(X, y)
    assert_array_equal(quantiles(model)[:, 5:-5], quantiles(plain)[:, 5:-5])
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.5)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_with_text_and_missing_values_are_read(frame):
    kind = np.array(["b", "c", "a"])[np.digitize(X[:, 0], [-0.3, 0.3])]
    x = frame({"kind": kind.tolist(), "size": np.where(X[:, 1] > 0.8, np.nan, X[:, 1])})
    model = quick(early_stopping=False, n_estimators=20).fit(x, pd.Series(Y, dtype="Float64"))
    assert model.feature_names_in_.tolist() == ["kind", "size"]
    for name in "abc":
        assert model.predict(x)[kind == name].mean() == pytest.approx(Y[kind == name].mean(), 0.1)


def test_sparse_rows_give_the_same_model():
    x = X * (X > 0)
    assert_allclose(quantiles(quick().fit(sparse.csr_matrix(x), Y)), quantiles(quick().fit(x, Y)))


def test_weights_shift_the_distribution():
    weight = np.where(Y > 1, 5.0, 1)
    below = quick().fit(X, Y, weight).predict_cdf(X, 1)
    assert below @ weight / weight.sum() == pytest.approx(
        np.average(Y <= 1, None, weight), abs=0.03
    )


def test_rows_of_weight_zero_leave_no_trace():
    padded = quick().fit(np.r_[X, X_NEW], np.r_[Y, 1e6 * Y_NEW], np.arange(2800) < 800)
    assert_allclose(quantiles(padded), quantiles(quick().fit(X, Y, np.ones(800))))


def test_groups_stop_the_memorising_of_subjects(rng):
    groups = np.arange(800) // 10
    x, y = rng.normal(size=(80, 3))[groups], rng.normal(size=80)[groups] + 0.1 * Y
    trees = [
        quick(n_estimators=40, early_stopping=5).fit(x + 1e-3 * X, y, groups=given).n_estimators_
        for given in (groups, None)
    ]
    assert trees[0] < 10 < 30 < trees[1]


@pytest.mark.parametrize("by_callback", [False, True])
def test_all_scores_stop_on_an_eval_set(by_callback):
    model = quick(n_estimators=200, early_stopping=not by_callback and 3)
    callbacks = [lgb.early_stopping(3, verbose=False)] * by_callback
    model.fit(X, Y, eval_set=[(X_NEW, Y_NEW)], eval_names=["new"], callbacks=callbacks)
    curve = model.evals_result_["new"]["ordinal_log_loss"]
    assert model.best_iteration_ == np.argmin(curve) + 1 == len(curve) - 3
    assert all(score.tree_count < 30 for score in model.__ordinal_model__.scores[1:])
    assert len(model.__ordinal_model__.scores) > 1


def test_an_eval_set_that_stops_nothing_changes_nothing():
    alone = quick(early_stopping=False).fit(X, Y)
    for rows in 10, 500:
        watched = quick(early_stopping=False).fit(X, Y, eval_set=[(X_NEW[:rows], Y_NEW[:rows])])
        assert_array_equal(quantiles(watched), quantiles(alone))


def test_callbacks_see_each_round_once_and_schedules_reach_all_scores():
    rounds, schedule = [], lgb.reset_parameter(learning_rate=[0.05] * 10)
    callbacks = [lambda env: rounds.append(env.iteration), schedule]
    params = {"early_stopping": False, "feature_fraction": 1}  # a reset would draw other features
    model = quick(**params).fit(X, Y, callbacks=callbacks)
    assert rounds == list(range(10))
    slow = quick(learning_rate=0.05, **params).fit(X, Y)
    assert_allclose(quantiles(model), quantiles(slow))


@pytest.mark.parametrize("ends", [(0, 99), (0.7, 99), (0, 1.5)], ids=["no spike", "low", "high"])
def test_monotone_constraints_hold_for_every_quantile(ends):
    y = (Y * np.exp(X[:, 1] / 2)).clip(*ends)  # against the second constraint
    model = quick(monotone_constraints=[1, -1, 0]).fit(X, y)
    assert len(model.__ordinal_model__.scores) > 1
    for column, sign in (0, 1), (1, -1):
        lines = np.repeat(X[:10], 40, axis=0)
        lines[:, column] = np.tile(np.linspace(-2, 2, 40), 10)
        found = np.c_[quantiles(model, lines), model.predict(lines)].reshape(10, 40, -1)
        assert (sign * np.diff(found, axis=1) >= -1e-12).all()


def test_progress_only_on_request(capfd):
    quick().fit(X, Y)
    assert capfd.readouterr() == ("", "")
    quick(progress=True).fit(X, Y)
    assert "100%" in capfd.readouterr().err


@pytest.mark.parametrize("init", [None, "linear"])
def test_shap_values_sum_to_the_score_and_find_the_cause(init):
    model = quick(init=init).fit(X, Y)
    assert_allclose(model.predict_contrib(X).sum(axis=1), model.predict(X))
    contributions = model.predict_contrib(X, output="latent")
    assert_allclose(contributions.sum(axis=1), model.predict_latent(X), atol=1e-12)
    assert contributions[:, 0].std() > 5 * contributions[:, 1:].std()
    assert_array_equal(
        model.predict_contrib(X, sparse=True, output="latent").toarray(), contributions
    )


def test_files_and_pickles_keep_predictions_parameters_and_calibration(model, tmp_path):
    model.conformalize(X_NEW, 1.3 * Y_NEW).save_model(tmp_path / "model")
    for again in type(model).load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert again.get_params() == model.get_params()
        assert_array_equal(quantiles(again), quantiles(model))
        assert_array_equal(again.predict(X), model.predict(X))
        assert_array_equal(again.predict_interval(X), model.predict_interval(X))
    with pytest.raises(ValueError, match=r"LGBMOrdinalRegressor\.load"):
        on.LGBMOrdinalClassifier.load(tmp_path / "model")


def test_a_saved_model_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for rows in 1000, 10_000:
        model = quick(n_estimators=3, early_stopping=False).fit(*draw(rows))
        model.save_model(tmp_path / "model")
        sizes.append([(tmp_path / "model").stat().st_size, len(pickle.dumps(model))])
    assert_allclose(*sizes, rtol=0.1)


def test_the_scorer_is_the_negated_crps_of_the_quantiles(model, rng):
    weight, scorer = rng.random(800), pickle.loads(pickle.dumps(on.metrics.scorer("crps")))
    crps = on.metrics.crps(Y, quantiles(model, X), sample_weight=weight)
    assert scorer(model, X, Y, sample_weight=weight) == pytest.approx(-crps)
    with pytest.raises(TypeError, match="Ridge lacks"):
        scorer(Ridge().fit(X, Y), X, Y)


def test_the_scorer_works_in_pipelines_cross_validation_and_searches():
    x, scorer = 100 + 50 * X, on.metrics.scorer("crps")
    pipeline = make_pipeline(StandardScaler(), quick())
    scores = cross_val_score(pipeline, x, Y, scoring=scorer, cv=2, error_score="raise")
    for score, (train, test) in zip(scores, KFold(2).split(x), strict=True):
        scaler, final = pipeline.fit(x[train], Y[train])
        crps = on.metrics.crps(Y[test], quantiles(final, scaler.transform(x[test])))
        assert score == pytest.approx(-crps)
    grid = {"lgbmordinalregressor__n_levels": [2, 32]}
    search = GridSearchCV(pipeline, grid, scoring=scorer, cv=2).fit(x, Y)
    assert search.best_index_ == 1
    assert scorer(search, x, Y) == scorer(search.best_estimator_, x, Y)
