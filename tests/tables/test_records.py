"""A dict, or a list of dicts, gets the answers of a frame."""

import collections
import datetime
import decimal
import functools
import itertools
import json
import types
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from doors import blend, one_score, regressor, sequential, through, train
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on

RECORD = {
    "age": 31,
    "town": "Oslo",
    "day": "2030-03-01",
    "wait": "PT2H",
    "shop": 700_001,
    "x": None,
}
FORMS = {
    "age": [
        2.5,
        True,
        None,
        np.nan,
        pd.NA,
        "31",
        " 31.5 ",
        "?",
        "",
        np.float32(3),
        np.inf,
        decimal.Decimal("1.5"),
    ],
    "town": ["Bern", " oslo", "Lima", None, np.nan, "", "-"],
    "day": [
        "2030-09",
        "2030-03-01T12:00:00+02:00",
        datetime.date(2031, 1, 1),
        pd.Timestamp("2030-05-05"),
        np.datetime64("2030-07-07"),
        None,
        pd.NaT,
    ],
    "wait": ["0:45:00", datetime.timedelta(hours=9), pd.Timedelta("1h"), None],
    "shop": [700_002.0, "700002", 5, None],
    "x": ["anything", 3],
}


def table(rows=600):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "age": rng.normal(20, 15, rows),
            "town": rng.choice(["Oslo", "Bern", "Rome"], rows),
            "day": pd.Timestamp("2030") + pd.to_timedelta(rng.integers(365, size=rows), "D"),
            "wait": pd.to_timedelta(rng.integers(600, size=rows), "min"),
            "shop": pd.Categorical(700_000 + rng.integers(4, size=rows)),
            "x": np.nan,
        }
    )
    value = x.age / 15 + (x.town == "Oslo") + x.day.dt.month / 4 + x.wait.dt.seconds / 12_000
    value += x.shop.astype(int) % 2 + rng.normal(size=rows)
    return x, np.digitize(value, [4, 5, 6.5])


@functools.cache
def fitted(door):
    return door(*table())


def answers(model, x):
    if isinstance(model, on.LGBMOrdinalRegressor):
        found = [model.predict_quantile(x, [0.2, 0.7]), model.predict_cdf(x, 1.5), model.predict(x)]
        found += [model.predict_interval(x), model.sample(x, 2, 0)]
    else:
        found = [model.predict_proba(x)]
    if hasattr(model, "predict_cumulative"):
        found += [model.predict(x), model.predict_cumulative(x), model.predict_interval(x)]
    if hasattr(model, "predict_latent"):
        found.append(model.predict_latent(x))
    return np.column_stack([*found, model.predict_contrib(x)])


@through(train, one_score, sequential, blend, regressor)
def test_every_form_of_a_value_is_read_as_in_a_long_frame(door):
    records = [RECORD | {key: value} for key, values in FORMS.items() for value in values]
    model, frame = fitted(door), pd.DataFrame(records, dtype=object)
    expected = answers(model, frame)  # which has enough rows to be read column by column
    assert len(np.unique(expected, axis=0)) > 5
    assert_allclose(answers(model, records), expected, rtol=1e-12, atol=1e-13)
    method = getattr(model, "predict_proba", None) or model.predict
    assert_array_equal(np.concatenate([*map(method, records)]), method(frame))


def test_order_extra_keys_spelling_and_the_kind_of_mapping_do_not_matter():
    model = fitted(one_score)
    expected = model.predict_proba(RECORD)
    assert expected.shape == (1, 4)
    for record in (
        dict(reversed(RECORD.items())),
        RECORD | {"extra": {"nested": [1]}, 7: object()},
        {key.upper(): value for key, value in RECORD.items()},
        types.MappingProxyType(RECORD),
        (collections.OrderedDict(RECORD),),
        json.loads(json.dumps([RECORD])),
    ):
        assert_array_equal(model.predict_proba(record), expected)
    assert model.predict_proba([]).shape == (0, 4)


WITHOUT_TOWN = {key: value for key, value in RECORD.items() if key != "town"}


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (WITHOUT_TOWN, "no key 'town'"),
        ({}, "no key 'age'"),
        (collections.defaultdict(int, WITHOUT_TOWN), "no key 'town'"),
        ([RECORD, RECORD, WITHOUT_TOWN], "no key 'town' at row 2"),
        ([RECORD] * 70_000 + [WITHOUT_TOWN], "no key 'town' at row 70000"),
        ([RECORD, 5], "5 at row 1: give a dict"),
        ([RECORD, RECORD | {"age": "old"}], "'age' of X is 'old' at row 1"),
        (RECORD | {"age": [31]}, "'age' of X holds containers"),
        (RECORD | {"town": {"name": "Oslo"}}, "'town' of X holds containers"),
        (RECORD | {"age": 10**400}, "'age' of X holds a whole number too large"),
        (RECORD | {"age": []}, "'age' of X holds containers"),
        (RECORD | {"day": 10**400}, "'day' of X"),
        (RECORD | {"town": 5}, "'town' of X holds 5"),
        (RECORD | {"day": 20300301}, "'day' of X is 20300301"),
        ({key: [value] for key, value in RECORD.items()}, "dict of columns"),
    ],
    ids=itertools.count(),
)
def test_a_bad_record_is_refused_with_its_key(records, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fitted(one_score).predict_proba(records)


def test_a_model_without_names_takes_the_names_that_it_shows(xy):
    x, y = xy
    plain = one_score(x, y)
    record = dict(zip(plain.feature_name_, x[0].tolist(), strict=True))
    assert_array_equal(plain.predict_proba(record), plain.predict_proba(x[:1]))
    with pytest.raises(ValueError, match="no key 'Column_0'"):
        plain.predict_proba({"a": 1.0})
    assert_array_equal(
        plain.booster_.predict_proba(dict(reversed(record.items()))), plain.predict_proba(record)
    )
    numbered = one_score(pd.DataFrame(x), y)
    assert_array_equal(numbered.predict_proba(dict(enumerate(x[0]))), plain.predict_proba(x[:1]))


def test_records_also_train_score_and_calibrate():
    x, y = table()
    records = x.drop(columns="shop").to_dict("records")
    model, of_frame = (
        one_score(records[:400], y[:400]),
        one_score(x.drop(columns="shop")[:400], y[:400]),
    )
    assert_allclose(model.predict_proba(records), of_frame.predict_proba(x), rtol=1e-12)
    assert model.score(records, y) == model.score(x, y)
    assert on.diagnostics.concordance(model, records, y) == on.diagnostics.concordance(model, x, y)
    intervals = model.conformalize(records[400:], y[400:]).predict_interval(x)
    assert_array_equal(intervals, model.conformalize(x[400:], y[400:]).predict_interval(x))


@pytest.mark.parametrize(
    "params", [{"thresholds_by": "town"}, {"init": "linear"}, {"linear_tree": True}], ids=str
)
def test_one_record_has_the_bits_of_a_batch_with_any_option(params):
    x, y = table()
    model = one_score(x, y, **params)
    one_by_one = [model.predict_proba(record) for record in x[:30].to_dict("records")]
    assert_array_equal(np.concatenate(one_by_one), model.predict_proba(x)[:30])


def test_threads_may_share_a_model_from_its_first_request(tmp_path):
    x, _ = table()
    records = [
        one | {"town": f"new {i}"} if i % 3 else one for i, one in enumerate(x.to_dict("records"))
    ]
    expected = fitted(blend).save_model(tmp_path / "model").predict_proba(records)
    with ThreadPoolExecutor(8) as pool:
        found = [*pool.map(on.load(tmp_path / "model").predict_proba, records)]
    assert_array_equal(np.concatenate(found), expected)


def test_a_booster_from_a_constructed_dataset_takes_records():
    x, y = table()
    x = x[["age", "town"]].astype({"town": "category"})
    booster = on.train({"verbose": -1}, lgb.Dataset(x, y, params={"verbose": -1}).construct(), 5)
    records = [{"town": None, "age": "31"}, {"town": "Oslo", "age": 2}]
    frame = pd.DataFrame({"age": [31, 2], "town": pd.Categorical([None, "Oslo"])})
    assert_array_equal(booster.predict_proba(records), booster.predict_proba(frame))
