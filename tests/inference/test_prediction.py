"""Prediction through the public classes, against a stock LightGBM Booster."""

import datetime
import functools
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from doors import blend, distribution, each_door, one_score, regressor, sequential, through, train
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import ordinal_native as on

# These tests give unseen categories and missing values on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:Column .*(had none in training|did not see)")

QUICK = {"verbose": -1, "num_threads": 1, "force_col_wise": True, "min_data_in_leaf": 3}
TINY = float(np.float32(1e-35))
SMALL = np.array([0, 5e-324, 1e-36, 1e-35, TINY, np.nextafter(TINY, 1), 1e-34])
ODD = np.r_[np.nan, SMALL, -SMALL, np.inf, -np.inf, 1e300, -1e300]
ODD_CODES = np.r_[-0.5, -1, -1.5, -7, 0.5, 2.999, 31, 32, 1e6, 2**31 - 1, 2**31, 2**32 + 1]
LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


def assert_bits(found, expected):
    assert_array_equal(found.view(np.int64), np.asarray(expected).view(np.int64), strict=True)


def stock(booster):
    """LightGBM's own prediction, from the model's text."""
    loaded = lgb.Booster(model_str=booster.lightgbm.model_to_string())
    return functools.partial(loaded.predict, raw_score=True, num_threads=1)


def draw(rows=1500, missing=0.0):
    """Three numbers with many zeros, and a category code."""
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(rows, 3)) * (rng.random((rows, 3)) > 0.2), rng.integers(0, 12, rows)]
    latent = x[:, 0] + np.sin(3 * x[:, 1]) + (x[:, 2] == 0) + np.cos(5 * x[:, 3])
    x[rng.random(x.shape) < missing] = np.nan
    return x, np.digitize(latent + rng.normal(size=rows), [-1, 0, 1])


def fit(x, y, rounds=20, categories="auto", init_score=None, **params):
    data = lgb.Dataset(x, y, categorical_feature=categories, init_score=init_score)
    return on.train(QUICK | params, data, rounds)


def splits_of(booster):
    nodes = [tree["tree_structure"] for tree in booster.lightgbm.dump_model()["tree_info"]]
    for node in nodes:
        if "threshold" in node:
            nodes += node["left_child"], node["right_child"]
            yield node


def awkward(booster, x, rng):
    """The rows, and copies that hold odd values, and values on and beside the thresholds."""
    changed, splits = x[rng.integers(len(x), size=1500)], list(splits_of(booster))
    for i in range(x.shape[1]):
        own = [s for s in splits if s["split_feature"] == i and s["decision_type"] == "<="]
        cuts = np.array([0.0, *(split["threshold"] for split in own)])
        for pool in (ODD, ODD_CODES, cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)):
            chosen = rng.random(len(changed)) < 0.12
            changed[chosen, i] = rng.choice(pool, chosen.sum())
    return np.r_[x[:300], changed]


CASES = {
    "NaN unseen": {},
    "NaN seen": {"missing": 0.15},
    "zero as missing": {"missing": 0.1, "zero_as_missing": True},
    "missing unused": {"missing": 0.1, "use_missing": False},
    "categories": {"categories": [3], "min_data_per_group": 5},
    "categories with NaN": {"categories": [3], "missing": 0.1, "min_data_per_group": 5},
    "one against the rest": {"categories": [3], "max_cat_to_onehot": 20},
    "many bins": {"max_bin": 1000, "min_data_in_bin": 1, "num_leaves": 120, "missing": 0.05},
    "many leaves": {"num_leaves": 300, "rounds": 4, "missing": 0.05, "min_data_in_leaf": 1},
    "stumps": {"num_leaves": 2},
    "linear trees": {"linear_tree": True, "missing": 0.05, "rounds": 5},
}


@functools.cache
def prepared(name):
    params = dict(CASES[name])
    x, y = draw(missing=params.pop("missing", 0))
    booster = fit(x, y, **params)
    x = awkward(booster, x, np.random.default_rng(1))
    if name == "linear trees":  # whose scores would not be finite
        x = x.clip(-1e6, 1e6)
    with np.errstate(over="ignore"):
        tables = x, x.astype(np.float32), np.nan_to_num(x).clip(-99, 99).astype(np.int16)
    return booster, [(table, stock(booster)(table)) for table in tables]


@pytest.mark.parametrize("name", CASES)
def test_scores_have_lightgbm_s_bits(name, simd):
    booster, tables = prepared(name)
    for x, expected in tables:
        assert_bits(booster.predict_latent(x), expected)
        assert_bits(booster.predict_latent(np.asfortranarray(x)), expected)
        alone = [booster.predict_latent(row[None]) for row in x[-40:]]
        assert_bits(np.concatenate(alone), expected[-40:])


def test_the_cases_hold_what_they_are_named_for():
    def seen(name, field):
        return {split[field] for split in splits_of(prepared(name)[0])}

    assert seen("missing unused", "missing_type") == {"None"}
    assert seen("NaN seen", "missing_type") == seen("NaN unseen", "missing_type") == {"NaN"}
    assert seen("zero as missing", "missing_type") == {"Zero"}
    assert "==" in seen("categories", "decision_type")
    assert len(seen("many bins", "threshold")) > 3 * 255
    assert max(seen("many leaves", "split_index")) == 298


def test_thousands_of_categories(rng):
    codes = rng.permutation(5900)[:3000].repeat(4)
    x, y = np.c_[codes, rng.normal(size=len(codes))], codes * 7 % 11 // 4
    loose = {"min_data_per_group": 1, "cat_smooth": 1, "max_cat_threshold": 500, "max_bin": 4000}
    booster = fit(x, y, 4, [0], **loose)
    sets = [s["threshold"].split("||") for s in splits_of(booster) if s["decision_type"] == "=="]
    assert len(set().union(*sets)) > 1000
    x = np.r_[np.c_[-2:6000, np.zeros(6002)], awkward(booster, x, rng)]
    assert_bits(booster.predict_latent(x), stock(booster)(x))


def test_training_continued_with_a_number_as_a_category(rng):
    x, y = draw()
    data = lgb.Dataset(x, y, categorical_feature=[3])
    booster = on.train(QUICK, data, 5, init_model=fit(x, y, 5))
    x = np.r_[awkward(booster, x, rng), x + 0.7]
    assert_bits(booster.predict_latent(x), stock(booster)(x))


def test_integers_are_not_rounded_to_float32():
    x = 2**40 + np.arange(600)[:, None] % 30
    booster = fit(x.astype(float), x[:, 0] % 3)
    assert_bits(booster.predict_latent(x), stock(booster)(x.astype(float)))


@pytest.mark.parametrize("name", ["categories with NaN", "linear trees"])
def test_num_iteration(name, simd):
    booster, [(x, _), *_] = prepared(name)
    predict, x = stock(booster), x[-100:]
    for trees in (-1, 0, 1, 2, 7, 8, 9, 19, 20, 21):
        assert_bits(booster.predict_latent(x, trees), predict(x, num_iteration=trees))


@pytest.mark.parametrize("linear_tree", [False, True])
def test_staged_prediction(linear_tree):
    x, y = draw(600, missing=0.1)
    model = one_score(x, y, n_estimators=35, early_stopping=False, linear_tree=linear_tree)
    stages, predict = list(model.staged_predict_proba(x)), stock(model.booster_)
    assert len(stages) == 35
    for trees, proba in enumerate(stages, 1):
        assert_bits(model.booster_.predict_latent(x, trees), predict(x, num_iteration=trees))
        assert_bits(proba, model.booster_.predict_proba(x, trees))


@pytest.mark.parametrize("zero_as_missing", [False, True])
@pytest.mark.parametrize("empty_columns", [3, 5000])
def test_sparse_matrices(empty_columns, zero_as_missing):
    x, y = draw(600, missing=0.05)
    x = sparse.hstack([sparse.csr_matrix((600, empty_columns)), sparse.csr_matrix(x)], "csr")
    booster = fit(x, y, 10, zero_as_missing=zero_as_missing)
    x.data[::7] = 0  # stored zeros
    for table in (x, x.tocsc(), x.astype(np.float32), x[:1]):
        assert_bits(booster.predict_latent(table), stock(booster)(table.tocsr()))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_job_large_enough_for_threads(threads):
    x, y = draw(missing=0.05)
    model = one_score(x, y, n_estimators=60, num_leaves=100, min_data_in_leaf=2, early_stopping=0)
    assert 75_000 * len(list(splits_of(model.booster_))) > 4e8  # the kernel wants 1e8 for a thread
    found = model.set_params(n_jobs=threads).predict_latent(np.tile(x, (50, 1)))
    assert_bits(found, np.tile(stock(model.booster_)(x), 50))


def as_frame(x):
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1].astype(np.float32)})
    frame["n"] = np.nan_to_num(3 * x[:, 2]).astype(np.int64)
    codes = np.nan_to_num(x[:, 3], nan=-1).astype(int)
    return frame.assign(kind=pd.Categorical.from_codes(codes, list("abcdefghijkl")))


@functools.cache
def on_a_frame(door):
    x, y = draw(400, missing=0.1)
    return door(as_frame(x), y), as_frame(x)


@pytest.mark.parametrize("convert", [None, *LIBRARIES.values()], ids=["array", *LIBRARIES])
def test_more_rows_than_a_piece_with_offsets(convert, rng):
    x, y = draw(missing=0.1)
    table = as_frame(x) if convert else x
    booster = fit(table, y, 10, init_score=rng.normal(size=len(y)) / 4)
    rows = rng.integers(len(x), size=140_001)
    offset = rng.normal(size=len(rows))
    expected = stock(booster)(table)[rows] + offset
    table = convert(table.iloc[rows].reset_index(drop=True)) if convert else x[rows]
    assert_bits(booster.predict_latent(table, init_score=offset), expected)
    proba = on.OrdinalLoss(booster.thresholds, n_threads=1).predict_proba(expected)
    assert_allclose(booster.predict_proba(table, init_score=offset), proba, rtol=1e-12)


@through(train, one_score, sequential, blend, regressor)
def test_one_row_of_an_array_or_a_list(door):
    x, y = draw(300, missing=0.2)
    model = door(x, y)
    for row, expected in zip(x[:20], distribution(model, x), strict=False):
        with_none = [None if np.isnan(value) else value for value in row.tolist()]
        for table in (row[None], [row], [row.tolist()], [with_none]):
            assert_bits(distribution(model, table), expected[None])


@each_library
@through(train, one_score, sequential, blend, regressor)
def test_one_row_of_a_frame(door, convert):
    model, frame = on_a_frame(door)
    expected = distribution(model, frame)
    for rows in [*(slice(i, i + 1) for i in range(12)), slice(16), slice(17)]:
        table = convert(frame[rows].reset_index(drop=True))
        assert_bits(distribution(model, table), expected[rows])


def test_a_few_rows_of_large_integer_categories():
    y = np.arange(600) % 3
    frame = pd.DataFrame({"id": pd.Categorical(2**60 + y)})
    booster = fit(frame, y, 3)
    frame.iloc[0, 0] = np.nan
    assert_bits(booster.predict_latent(frame[:8]), booster.predict_latent(frame)[:8])


def outcome(model, table):
    try:
        return model.predict_proba(table)[0].tolist()
    except (TypeError, ValueError) as error:
        return type(error), str(error)


@each_library
@pytest.mark.parametrize(
    ("column", "value", "dtype", "valid"),
    [
        ("kind", "c", object, True),
        ("kind", "c", "string", True),
        ("kind", "c", "category", True),
        ("kind", "unseen", object, True),
        ("kind", "unseen", "category", True),
        ("kind", None, object, True),
        ("kind", np.nan, float, True),
        ("kind", pd.NA, "string", True),
        ("kind", 2, int, False),
        ("kind", True, bool, False),
        ("a", None, object, True),
        ("a", pd.NA, object, True),
        ("a", pd.NA, "Float64", True),
        ("a", 0.1, object, True),
        ("a", 0.1, "Float32", True),
        ("a", -np.inf, float, True),
        ("a", True, "boolean", True),
        ("n", pd.NA, "Int64", True),
        ("n", 2**64 - 1, np.uint64, True),
        ("a", "text", object, False),
        ("a", "1.5", object, True),
        ("a", datetime.datetime(2020, 1, 1), "datetime64[ns]", False),
        ("a", datetime.timedelta(1), "timedelta64[ns]", False),
        ("n", 2, "category", True),
    ],
)
def test_one_row_fares_as_it_would_in_a_batch(column, value, dtype, valid, convert):
    model, frame = on_a_frame(one_score)
    batch = frame.iloc[[0] * 40].reset_index(drop=True)
    batch[column] = pd.Series([value] * 40, dtype=dtype)
    if (
        column == "n"
        and dtype == "category"
        and convert is pl.from_pandas
        and pl.__version__.startswith("1.0.")
    ):
        pytest.skip("polars 1.0 has only text categories")
    expected = outcome(model, convert(batch))
    assert valid == isinstance(expected, list)
    assert outcome(model, convert(batch[:1])) == expected


@each_door
def test_lightgbm_does_not_predict(door, monkeypatch):
    x, y = draw(200)
    model = door(x, y)
    monkeypatch.delattr(lgb.Booster, "predict")
    for table in (x, x[:1].tolist(), sparse.csr_matrix(x)):
        for name in ("predict", "predict_proba", "predict_latent", "staged_predict_proba"):
            if hasattr(model, name):
                assert len(list(getattr(model, name)(table)))


@pytest.mark.parametrize(
    ("door", "convert", "method"),
    [
        (train, np.asarray, "predict_latent"),
        (train, lambda x: x.astype(np.int32), "predict_proba"),
        (train, sparse.csr_matrix, "predict_latent"),
        (one_score, as_frame, "predict_proba"),
        (one_score, np.asfortranarray, "predict"),
        (sequential, lambda x: pl.from_pandas(as_frame(x)), "predict_proba"),
        (sequential, lambda x: pa.table(as_frame(x)), "predict"),
        (regressor, as_frame, "predict"),
    ],
)
def test_only_the_result_grows_with_the_rows(door, convert, method):
    x, y = draw(1000)
    predict = getattr(door(convert(x), y), method)
    predict(convert(x))

    def overhead(copies):
        table = convert(np.tile(x, (copies, 1)))
        tracemalloc.start()
        try:
            size = predict(table).nbytes
            return tracemalloc.get_traced_memory()[1] - size
        finally:
            tracemalloc.stop()

    assert overhead(800) - overhead(300) < 250_000  # half a byte for each further row


@pytest.mark.parametrize("kind", ["native", "linear trees", "wide sparse"])
def test_threads_may_share_a_model_and_ask_for_different_things(kind):
    x, y = draw(300)
    if kind == "wide sparse":
        x = sparse.hstack([sparse.csr_matrix(x), sparse.csr_matrix((300, 2100))], "csr")

    def questions():
        linear = kind == "linear trees"
        model = one_score(x, y, n_estimators=12, early_stopping=False, linear_tree=linear)
        return [
            lambda: model.predict_proba(x),
            lambda: model.predict_proba(x[:1]),
            lambda: model.booster_.predict_latent(x, 1),
            lambda: model.booster_.predict_proba(x, 7),
            lambda: np.array(list(model.staged_predict_proba(x[:50]))),
            lambda: model.predict_latent(x) if linear else model.predict_contrib(x[:20]),
        ]

    expected = [ask() for ask in questions()]
    start = threading.Barrier(len(expected), timeout=60)

    def repeat(ask, answer):
        start.wait()
        for _ in range(25):
            assert_bits(ask(), answer)

    with ThreadPoolExecutor(len(expected)) as pool:  # on a new model, so that first calls race too
        list(pool.map(repeat, questions(), expected))


def test_the_blend_is_the_same_at_any_n_jobs():
    x, y = draw(400, missing=0.05)
    one, *others = (on.BlendedOrdinalClassifier(n_jobs=n).fit(x, y) for n in (1, 2, None))
    for other in others:
        assert other.weights_ == one.weights_
        assert_bits(other.predict_proba(x), one.predict_proba(x))
