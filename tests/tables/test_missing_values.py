"""A missing value that training could not learn from goes with the typical rows."""

import lightgbm as lgb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from doors import blend, distribution, each_door, one_score, regressor, sequential, through, train
from numpy.testing import assert_allclose, assert_array_equal
from sample import NEW, X, Y, loss

import ordinal_native as on

ROW = np.arange(600)
FAR_FROM_ZERO = X + 100


def with_first(x, value):
    return np.c_[np.broadcast_to(value, len(x)), x[:, 1:]]


@each_door
@pytest.mark.parametrize("gaps", [0, 3])
def test_a_missing_number_is_as_good_as_the_median(door, gaps):
    x = with_first(FAR_FROM_ZERO, np.where(gaps > ROW, np.nan, FAR_FROM_ZERO[:, 0]))
    model, median = door(x, Y), np.nanquantile(x[:, 0], 0.5, method="lower")
    empty, filled = (with_first(NEW[0] + 100, value) for value in (np.nan, median))
    assert loss(model, empty) < 1.005 * loss(model, filled)
    if door in (train, one_score):  # a linear start reads it as the mean
        assert_array_equal(distribution(model, empty), distribution(model, filled))


@each_door
def test_enough_missing_values_are_learned(door):
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > -1, "common", "rare")})
    for column in frame:
        gaps = frame.assign(**{column: frame[column].mask(Y == 4)})
        top = distribution(door(gaps, Y), gaps)[:, 4]
        assert top[Y == 4].mean() > 1.5 * top[Y < 4].mean()


def test_a_built_dataset_sends_a_missing_number_with_most_rows():
    data = lgb.Dataset(FAR_FROM_ZERO, Y, params={"verbose": -1}).construct()
    model = on.train({"verbose": -1, "num_leaves": 4}, data, 60)
    empty, filled, zero = (with_first(NEW[0] + 100, value) for value in (np.nan, 100, 0))
    assert loss(model, empty) < 1.05 * loss(model, filled) < 0.9 * loss(model, zero)


@through(train, one_score)
def test_a_user_may_ask_for_missing_values_as_zero(door):
    model = door(FAR_FROM_ZERO, Y, use_missing=False)
    assert_array_equal(*(model.predict_proba(with_first(X + 100, value)) for value in (np.nan, 0)))


def test_validation_rows_are_read_as_prediction_reads_them():
    x, y = with_first(NEW[0] + 100, np.where(NEW[1] % 2, np.nan, NEW[0][:, 0] + 100)), NEW[1]
    model = on.LGBMOrdinalClassifier().fit(FAR_FROM_ZERO, Y, eval_set=[(x, y)])
    assert_allclose(model.best_score_["valid_0"]["ordinal_log_loss"], loss(model, x))


@through(train, one_score, sequential, blend, regressor)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("others", [1, 3, 40])
def test_an_unseen_category_goes_with_most_rows(door, sign, others, rng):
    is_common = rng.random(600) < 0.7
    kind = np.where(
        is_common, "common", np.char.add("k", rng.integers(others, size=600).astype(str))
    )
    y = np.digitize(sign * (2 * is_common - 1) + rng.normal(size=600) / 2, [-1, 0, 1])
    model = door(pd.DataFrame({"kind": kind}), y)
    mean = distribution(model, pd.DataFrame({"kind": ["common", "k0", "new", None]})) @ range(4)
    assert mean[2] == mean[3]
    assert abs(mean[2] - mean[0]) < abs(mean[2] - mean[1])


def test_the_new_routes_change_no_training_row_and_serve_every_engine(simd, rng, monkeypatch):
    frequencies = rng.dirichlet(np.full(70, 0.3))
    kind = np.r_[np.arange(70).repeat(3), rng.choice(70, 2790, p=frequencies)]
    x = np.c_[kind, rng.normal(5, size=3000), rng.integers(3, size=3000)]
    y = np.digitize(rng.normal(size=70)[kind] + x[:, 1] + x[:, 2] % 2, [4, 5, 6])
    params = {"n_estimators": 40, "num_leaves": 20, "categorical_feature": [0, 2]}
    model, odd = one_score(x, y, **params), np.where(rng.random(x.shape) < 0.3, np.nan, x)
    odd[::7, 0] = 99
    stock = model.booster_.lightgbm
    assert_array_equal(model.predict_latent(odd), stock.predict(odd))
    assert_allclose(model.predict_contrib(odd), stock.predict(odd, pred_contrib=True), atol=1e-12)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(None, {"X": odd})[0], model.predict_proba(odd), atol=1e-12)

    monkeypatch.setattr(
        "ordinal_native._training.boosting.with_missing_routes", lambda text, *_: text
    )
    as_trained = one_score(x, y, **params)
    assert_array_equal(model.predict_latent(x), as_trained.predict_latent(x))
    assert (model.predict_latent(odd) != as_trained.predict_latent(odd)).mean() > 0.3


@through(one_score, regressor)
def test_no_split_warns_only_where_none_was_possible(door, rng):
    noise = door(X[:40], rng.permutation(Y[:40]), min_gain_to_split=99)
    assert not noise.feature_importances_.any()
    with pytest.warns(on.DataWarning, match="thresholds-only"):
        door(X[:40], Y[:40], min_data_in_leaf=30)
