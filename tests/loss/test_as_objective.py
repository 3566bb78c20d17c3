"""OrdinalLoss inside LightGBM's own training functions."""

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on

QUIET = {"verbose": -1, "num_threads": 1}
BINARY = on.OrdinalLoss([0], link="logit")

# Ten nights of Dana D.'s public Sleep Cycle data (Kaggle): quality, minutes, heart rate.
NIGHTS = np.column_stack(
    [
        [100, 3, 98, 97, 72, 83, 78, 69, 74, 81],
        [512, 16, 510, 546, 404, 432, 438, 447, 455, 559],
        [59, 72, 57, np.nan, 68, 60, 57, 56, 64, 62],
    ]
)
WOKE_HAPPY = np.array([1, 0, 0, 1, 1, 1, 1, 1, 0, 1])
TINY = {**QUIET, "min_data_in_leaf": 1, "min_data_in_bin": 1, "num_leaves": 2}


@pytest.fixture
def data(rng):
    x = rng.normal(size=(1500, 3))
    y = np.digitize(1.5 * x[:, 0] + rng.normal(size=1500), [-1, 0, 1])
    return x, y, rng.uniform(0.1, 3, 1500)


def test_one_stump_has_the_newton_leaves():
    params = {**TINY, "objective": BINARY, "learning_rate": 1}
    score = lgb.train(params, lgb.Dataset(NIGHTS, WOKE_HAPPY), 1).predict(NIGHTS)
    assert len(set(score)) == 2
    for leaf in set(score):
        assert_allclose(leaf, np.mean(WOKE_HAPPY[score == leaf] - 0.5) / 0.25, rtol=1e-6)


@pytest.mark.parametrize("nights", [True, False])
def test_two_classes_match_the_built_in_objective(nights, data, simd):
    x, y, weight = (NIGHTS, WOKE_HAPPY, None) if nights else (data[0], data[1] >= 2, data[2])
    ours, theirs = (
        lgb.train({**TINY, **params}, lgb.Dataset(x, y, weight=weight), 30)
        for params in ({"objective": BINARY}, {"objective": "binary", "boost_from_average": False})
    )
    assert_allclose(ours.predict(x), theirs.predict(x, raw_score=True), atol=1e-5)


def test_early_stopping_on_the_weighted_metric(data):
    (x, y, weight), loss = data, on.OrdinalLoss([-1, 0, 1])
    train, valid = (lgb.Dataset(x[s], y[s], weight=weight[s]) for s in np.s_[:1000, 1000:])
    params = {**QUIET, "objective": loss, "early_stopping_round": 5}
    model = lgb.train(params, train, 500, [valid], feval=loss.lgb_metric)
    held_out = np.average(loss.nll(model.predict(x[1000:]), y[1000:]), weights=weight[1000:])
    assert 5 < model.best_iteration < 400
    assert_allclose(model.best_score["valid_0"]["ordinal_log_loss"], held_out, rtol=1e-6)
    assert held_out < 0.8 * np.log(4)


def test_cv(data):
    loss = on.OrdinalLoss([-1, 0, 1])
    result = lgb.cv({**QUIET, "objective": loss}, lgb.Dataset(*data[:2]), 15, feval=loss.lgb_metric)
    assert (np.diff(result["valid ordinal_log_loss-mean"]) < 0).all()


@pytest.mark.parametrize("whole", [True, False])
def test_regressor_applies_the_weights(whole, data):
    (x, y, weight), loss = data, on.OrdinalLoss([-1, 0, 1], levels=[1, 2, 3, 4])
    model = lgb.LGBMRegressor(objective=loss if whole else loss.sklearn_obj, verbose=-1, n_jobs=1)
    model.fit(x, y + 1, sample_weight=weight)
    expected = lgb.train({**QUIET, "objective": loss}, lgb.Dataset(x, y + 1, weight=weight))
    assert_array_equal(model.booster_.predict(x), expected.predict(x))


def test_outputs_need_no_copy_and_the_scores_are_untouched(data):
    score = data[0][:, 0].copy()
    dataset = lgb.Dataset(*data[:2], params=QUIET).construct()
    for output in on.OrdinalLoss([-1, 0, 1])(score, dataset):
        assert output.dtype == np.float32
        assert output.flags.c_contiguous
    assert_array_equal(score, data[0][:, 0])


def test_ranks_stand_for_text_levels_in_a_dataset(data):
    dataset, score = lgb.Dataset(*data[:2], params=QUIET).construct(), data[0][:, 0]
    named = on.OrdinalLoss([-1, 0, 1], levels=list("dcba"))
    assert_array_equal(named(score, dataset), on.OrdinalLoss([-1, 0, 1])(score, dataset))


def test_a_num_class_that_is_left_over_from_multiclass_is_named(data):
    params = {**QUIET, "objective": on.OrdinalLoss([-1, 0, 1]), "num_class": 4}
    with pytest.raises(ValueError, match="remove num_class"):
        lgb.train(params, lgb.Dataset(*data[:2]))
