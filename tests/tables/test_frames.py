"""Every door reads a table in the same way."""

import pickle
import tracemalloc
from decimal import Decimal

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from doors import (
    blend,
    cv,
    distribution,
    each_door,
    one_score,
    regressor,
    sequential,
    through,
    train,
)
from numpy.testing import assert_allclose, assert_array_equal
from sample import X, Y
from scipy import sparse

import ordinal_native as on

WORDS = ["b", "c", "a"]
EDGES = [-0.5, 0.5, 1.5, 2.5]


def words(codes):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), WORDS)


def categories(codes, ordered=False):
    return pd.Categorical.from_codes([-1 if k is None else k for k in codes], WORDS, ordered)


def decimals(codes):
    return [None if k is None else Decimal(k).scaleb(-1) for k in codes]


def floats(codes):
    return np.array(codes, float)


def flags(codes):
    return [None if k is None else k > 1 for k in codes]


def in_pandas(array):
    return pd.Series(array, dtype=pd.ArrowDtype(array.type))


# A kind of frame, and a column in it and in plain pandas, both from codes that may be None.
NUMBERS = {
    "polars Decimal": (pl.DataFrame, decimals, lambda k: floats(k) / 10),
    "Arrow decimal": (pa.table, decimals, lambda k: floats(k) / 10),
    "ArrowDtype decimal": (
        pd.DataFrame,
        lambda k: in_pandas(pa.array(decimals(k))),
        lambda k: floats(k) / 10,
    ),
    "nullable boolean": (pd.DataFrame, lambda k: pd.array(flags(k)), lambda k: floats(flags(k))),
    "polars boolean": (pl.DataFrame, flags, lambda k: floats(flags(k))),
    "Arrow boolean": (pa.table, flags, lambda k: floats(flags(k))),
    "polars null": (pl.DataFrame, lambda k: [None] * len(k), lambda k: floats(k) * np.nan),
    "Arrow null": (pa.table, lambda k: [None] * len(k), lambda k: floats(k) * np.nan),
}
COLUMNS = NUMBERS | {
    "Arrow dictionary": (pa.table, words, categories),
    "ArrowDtype dictionary": (pd.DataFrame, lambda k: in_pandas(words(k)), categories),
    "pd.cut": (pd.DataFrame, lambda k: pd.cut(floats(k), EDGES), lambda k: categories(k, True)),
}


def both_frames(kind, x):
    table, column, plain = COLUMNS[kind]
    codes = np.where(x[:, 2] > 1, None, np.digitize(x[:, 0], [-0.5, 0.5])).tolist()
    return table({"x": x[:, 1], "c": column(codes)}), pd.DataFrame(
        {"x": x[:, 1], "c": plain(codes)}
    )


@through(train, cv, one_score, regressor)
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_gives_the_model_of_its_plain_form(door, kind):
    given, plain = both_frames(kind, X)
    model, expected = door(given, Y), distribution(door(plain, Y), plain)
    assert_array_equal(distribution(model, given), expected)
    if kind != "pd.cut":
        assert_array_equal(distribution(model, plain), expected)


@pytest.mark.parametrize("kind", COLUMNS)
def test_validation_sets_are_read_as_training_sets_are(kind, xy):
    (fit, _), (held, _), y = both_frames(kind, xy[0][:300]), both_frames(kind, xy[0][300:]), xy[1]
    booster = on.train({"verbose": -1}, lgb.Dataset(fit, y[:300]), 5, [lgb.Dataset(held, y[300:])])
    expected = on.metrics.log_loss(y[300:], booster.predict_proba(held))
    assert_allclose(booster.best_score["valid_0"]["ordinal_log_loss"], expected)


@through(train, one_score, regressor)
def test_a_parquet_file_with_a_dictionary_column(door, small, tmp_path):
    plain = both_frames("Arrow dictionary", small[0])[1]
    plain.to_parquet(tmp_path / "table")
    model = door(pd.read_parquet(tmp_path / "table", dtype_backend="pyarrow"), small[1])
    assert_array_equal(distribution(model, plain), distribution(door(plain, small[1]), plain))


def beside(x, values, dtype=None):
    return pl.DataFrame({"x": x[:, 0], "c": pl.Series(values * len(x), dtype=dtype)})


REFUSED = {
    "Object": (lambda x: beside(x, [object()], pl.Object), "'c'.*Object.*convert"),
    "Struct": (lambda x: beside(x, [{"a": 1}]), "'c'.*Struct.*convert"),
    "List": (lambda x: beside(x, [[1]]), "'c'.*List.*convert"),
    "Arrow struct": (lambda x: beside(x, [{"a": 1}]).to_arrow(), "'c'.*convert"),
    "LazyFrame": (lambda x: beside(x, [1]).lazy(), r"collect\(\)"),
    "no pandas columns": (lambda x: pd.DataFrame(index=range(len(x))), "no columns"),
    "no polars columns": (lambda x: pl.DataFrame(), "no columns"),
    "dict": (lambda x: {"x": x[:, 0], "c": [1] * len(x)}, "dict of columns.*give a frame"),
    "Series": (lambda x: pd.Series({"x": 0.5, "c": "a"}), "give a frame"),
    "object row": (lambda x: np.array([0.5, "a"], object), "give a frame"),
    "object rows": (lambda x: np.array([[0.5, "a"]] * len(x), object), "give a frame"),
}
each_refused = pytest.mark.parametrize(("table", "message"), REFUSED.values(), ids=REFUSED)


@each_door
@each_refused
def test_a_table_that_cannot_be_read_says_what_to_give(door, table, message, small):
    with pytest.raises((TypeError, ValueError), match=message):
        door(table(small[0]), small[1])


@through(train, one_score, regressor)
@each_refused
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_so_it_does_at_prediction(door, table, message, small):
    model = door(beside(small[0], [1]), small[1])
    with pytest.raises((TypeError, ValueError), match=message):
        distribution(model, table(small[0]))


@each_refused
def test_so_it_does_as_a_validation_set(table, message, small):
    (x, y), good = small, beside(small[0], [1])
    with pytest.raises((TypeError, ValueError), match=message):
        on.train({"verbose": -1}, lgb.Dataset(good, y), 1, [lgb.Dataset(table(x), y)])
    for estimator in on.LGBMOrdinalClassifier, on.LGBMOrdinalRegressor:
        with pytest.raises((TypeError, ValueError), match=message):
            estimator().fit(good, y, eval_set=[(table(x), y)])


def peak_memory(call):
    """Of NumPy and Python. LightGBM's own bins are the same for any caller."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


# Not the regressor: the linear start of its extra scores copies X as float64.
@through(train, cv, one_score, sequential)
@pytest.mark.parametrize("kind", ["uint8", "float32 and int8"])
def test_narrow_types_are_not_widened(door, kind, rng):
    x = rng.integers(8, size=(10_000, 100), dtype=np.uint8)
    y = x[:, 0] // 3
    if kind != "uint8":
        x = pd.DataFrame(x, dtype=np.float32).astype({0: np.int8})
    theirs = peak_memory(lambda: lgb.Dataset(x, y, params={"verbose": -1}).construct())
    assert peak_memory(lambda: door(x, y, num_leaves=2)) < 1.5 * theirs


@through(sequential, blend, regressor)
def test_categories_are_stored_once(door, small, tmp_path):
    kind = np.array(["customer-123", "other"])[small[1] // 2]
    model = door(pd.DataFrame({"x": small[0][:, 0], "kind": kind}), small[1])
    model.save_model(tmp_path / "model")
    for stored in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert stored.count(b"customer-123") == 1


@each_door
def test_repeated_entries_and_masks(door):
    halves = np.repeat(X / 2, 2, axis=1).ravel(), np.tile([0, 0, 1, 1, 2, 2], 600)
    repeated = sparse.csr_matrix((*halves, np.arange(0, 3601, 6)))
    masked = np.ma.array(X, mask=X > 1)
    for odd, plain in (repeated, sparse.csr_matrix(X)), (masked, masked.filled(np.nan)):
        assert_array_equal(distribution(door(odd, Y), odd), distribution(door(plain, Y), plain))
    assert repeated.nnz == 3600
