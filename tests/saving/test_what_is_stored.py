"""A stored model gives away no training rows, and no other tool opens only a part of it."""

import json
import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from doors import distribution, each_door, one_score, regressor, through, train
from numpy.testing import assert_allclose, assert_array_equal
from sample import X, Y

import ordinal_native as on
from ordinal_native._training.dependent_rows import row_hashes

ROW = np.arange(600)
TOWNS = np.array(["Oslo", "Bern", "Rome"], object)[np.digitize(X[:, 0], [-0.5, 0.5])]
MAILS = np.array([f"person{row}@example.org" for row in ROW], object)
FRAME = pd.DataFrame({"town": TOWNS, "x": X[:, 1]})


def stored_forms(model, path):
    model.save_model(path)
    exports = [model.to_onnx().SerializeToString()] if hasattr(model, "to_onnx") else []
    return [path.read_bytes(), pickle.dumps(model), *exports]


@through(one_score, regressor)
def test_no_hash_of_a_row_is_stored(door, tmp_path):
    smallest = int(row_hashes(X).min())
    forms = str(smallest).encode(), smallest.to_bytes(8, "little"), b"smallest"
    for stored in stored_forms(door(X, Y), tmp_path / "model"):
        assert not any(form in stored for form in forms)


@each_door
@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_category_of_one_row_is_missing_and_never_stored(door, dtype, tmp_path):
    frame = FRAME.assign(town=np.where(ROW % 9, TOWNS, MAILS), mail=MAILS)
    frame = frame.astype({"town": dtype, "mail": dtype})
    model, blank = door(frame[:500], Y[:500]), FRAME.assign(town=np.where(ROW % 9, TOWNS, None))
    for stored in stored_forms(model, tmp_path / "model"):
        assert b"Oslo" in stored
        assert b"example.org" not in stored
    assert_array_equal(distribution(model, frame), distribution(model, blank.assign(mail=None)))


def test_a_row_whose_weight_is_a_count_keeps_its_category():
    cells = pd.DataFrame({"town": ["Oslo", "Oslo", "Bern", "Bern", "Rome", "Lima", "Graz"]})
    model = on.LGBMOrdinalClassifier().fit(
        cells, [0, 1, 0, 1, 0, 1, 1], [70, 30, 30, 70, 90, 90, 1]
    )
    assert model.__ordinal_model__.features.categories == [["Bern", "Lima", "Oslo", "Rome"]]
    assert_allclose(model.predict_proba(cells[4:6]), np.eye(2), atol=0.1)


@through(train, one_score, regressor)
def test_a_column_without_use_stores_no_categories(door, tmp_path):
    frame, path = FRAME.assign(mail=MAILS[ROW % 4]), tmp_path / "model"
    model = door(frame, Y, feature_contri=[1, 1, 0])
    for stored in stored_forms(model, path):
        assert b"Oslo" in stored
        assert b"example.org" not in stored
    assert "example.org" not in getattr(model, "booster_", model).lightgbm.model_to_string()
    for rows in frame, frame[:2]:
        assert_array_equal(distribution(model.load(path), rows), distribution(model, rows))


def test_diagnostics_still_see_the_categories_of_an_unused_column(tmp_path, rng):
    x, is_wide = rng.normal(size=4000), rng.random(4000) < 0.5
    frame = pd.DataFrame({"x": x, "rater": np.where(is_wide, "wide", "narrow")})
    y = np.digitize(x + rng.normal(size=4000) * np.where(is_wide, 3, 0.5), [-1, 0, 1])
    model = one_score(frame, y, n_estimators=50, feature_contri=[1, 0]).save_model(tmp_path / "m")
    costs = [
        on.diagnostics.proportional_odds(one, frame, y)
        for one in (model, model.load(tmp_path / "m"))
    ]
    assert costs[0] == costs[1]
    assert costs[0].by_feature["rater"] > 0.05


def test_onnx_lists_times_and_renumbered_codes():
    frame = pd.DataFrame(
        {"day": pd.Timestamp(0) + pd.to_timedelta(X[:, 1], "D"), "shop": 10**9 + Y}
    )
    exported = one_score(frame, Y, categorical_feature=["shop"]).to_onnx()
    found = {entry.key: json.loads(entry.value) for entry in exported.metadata_props}
    assert (found["time_columns"], found["category_columns"]) == ([0], [1])
    assert found["categories"] == [[10**9 + rank for rank in range(5)]]


@through(train, one_score)
def test_a_stock_booster_opens_a_whole_score(door, tmp_path):
    frame = FRAME.assign(mail=MAILS, x=FRAME.x.mask(ROW == 3))
    model = door(frame, Y).save_model(tmp_path / "model")
    new = frame.assign(town=np.where(ROW % 9, TOWNS, "Lima"))
    score = lgb.Booster(model_file=tmp_path / "model").predict(
        new.astype({"town": "category", "mail": "category"})
    )
    assert_array_equal(score, model.predict_latent(new))


PARTS = {
    "linear start": lambda: one_score(X, Y, init="linear"),
    "regressor": lambda: regressor(X, Y),
    "offsets": lambda: on.train({"verbose": -1}, lgb.Dataset(X, Y, init_score=X[:, 0]), 2),
    "dates": lambda: one_score(FRAME.assign(x=pd.to_datetime(ROW, unit="D")), Y),
    "codes": lambda: train(np.c_[X, Y - 9], Y, categorical_feature=[3]),
    "spellings": lambda: one_score(FRAME.assign(town=np.where(ROW % 9, TOWNS, "OSLO")), Y),
    "intervals": lambda: one_score(FRAME.assign(x=pd.cut(X[:, 1], 4)), Y),
}


@pytest.mark.parametrize("fit", PARTS.values(), ids=PARTS)
def test_a_stock_booster_opens_nothing_that_it_would_misread(fit, tmp_path):
    model = fit().save_model(tmp_path / "model")
    model.load(tmp_path / "model").save_model(tmp_path / "again")
    for name in "model", "again":
        with pytest.raises(lgb.basic.LightGBMError):
            lgb.Booster(model_file=tmp_path / name)


def test_a_linear_start_leaves_out_a_column_that_tells_it_nothing():
    model = one_score(FRAME.assign(mail=MAILS[ROW // 2]), Y, init="linear")
    assert b"example.org" not in pickle.dumps(model)


def test_identifiers_in_a_constructed_dataset_are_refused():
    frame = pd.DataFrame({"x": X[:, 0], "mail": pd.Categorical(MAILS)})
    with pytest.raises(ValueError, match="not yet constructed"):
        on.train({}, lgb.Dataset(frame, Y, params={"verbose": -1}).construct())
