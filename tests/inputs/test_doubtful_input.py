"""Input that runs, but is probably not what was meant."""

import contextlib
import datetime

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from doors import (
    blend,
    distribution,
    each_door,
    each_door_with_levels,
    each_lightgbm_door,
    one_score,
    regressor,
)
from numpy.testing import assert_array_equal
from sample import ESTIMATORS, NEW, X, Y, loss
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ordinal_native as on

FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
REGIONS = np.array(["North", "South", "East"])[np.digitize(X[:, 0], [-0.5, 0.5])]
DAYS = [datetime.date(2020, 3, 1) + datetime.timedelta(int(20 * x)) for x in X[:, 0]]
TEXTS = {
    "thousands": [f"{6e4 + 1e3 * x:,.2f}" for x in X[:, 0]],
    "money": [f"${60 + 9 * x:.0f}" for x in X[:, 0]],
    "percent": [f"{15 + x:.1f}%" for x in X[:, 0]],
    "ISO dates": list(map(str, DAYS)),
    "dates": DAYS,
    "names": [f"person {i}" for i in range(600)],
}


@contextlib.contextmanager
def one_warning(match):
    with pytest.warns(on.DataWarning, match=match) as caught:
        yield
    assert len(caught) == 1
    assert "tests" in caught[0].filename


@each_door
@pytest.mark.parametrize("values", TEXTS.values(), ids=TEXTS)
def test_text_that_is_not_categories(door, values):
    with one_warning("'v' holds .* category dtype"):
        door(FRAME.assign(v=values)[:120], Y[:120])


def test_other_libraries_and_the_cure():
    for table in pa.table({"v": DAYS, "x": X[:, 0]}), pl.DataFrame({"v": TEXTS["money"]}):
        with one_warning("'v' holds numbers as text, or dates"):
            one_score(table, Y)
    assert one_score(FRAME.assign(v=pd.Categorical(TEXTS["money"])), Y).n_features_in_ == 4


def test_spellings_within_a_column():
    with one_warning(r"'v' spells .*\('North', 'north '\)"):
        one_score(FRAME.assign(v=["north ", *REGIONS[1:]]), Y)


@each_door
def test_unseen_categories(door):
    frame = FRAME.assign(v=REGIONS)
    model = door(frame, Y)
    for value in ("north", " North"):
        for rows in (1, 600):
            with one_warning(f"'v' holds '{value}'.*saw 'North'"):
                distribution(model, frame.assign(v=[value, *REGIONS[1:]])[:rows])
    distribution(model, frame.assign(v=["West", *REGIONS[1:]]))  # one new value is ordinary


def test_new_bins_and_changed_types():
    model = one_score(FRAME.assign(a=pd.qcut(X[:, 2], 4).as_unordered()), Y)
    with one_warning("'a' holds .*bin the column"):
        model.predict(FRAME.assign(a=pd.qcut(X[:, 1], 4)))
    mixed = FRAME.assign(v=np.array([1, 2, "more"], object)[Y % 3])
    with one_warning("'v' holds '[12]', '[12]'.*saw [12], [12]"):
        one_score(mixed, Y).predict(mixed.astype({"v": str}))


@each_door
def test_missing_values_that_training_never_saw(door):
    gaps = FRAME.assign(a=FRAME.a.where(FRAME.c > -1))
    model = door(FRAME, Y)
    with one_warning("'a' of X has missing values"):
        found = distribution(model, gaps)
    if door not in (blend, regressor):  # their linear starts read them as the mean
        assert_array_equal(found, distribution(model, gaps.fillna(0)))
    distribution(door(gaps, Y), gaps)


@each_door_with_levels
@pytest.mark.parametrize("code", [99, 9, -9, -1])
def test_survey_codes(door, code):
    x, y = X[:120], np.where(np.arange(120) < 6, code, Y[:120] + 1)
    with one_warning(f"holds {code}, far from the levels 1 to 5"):
        door(x, y)
    door(x, y, levels=sorted({*y}))


@pytest.mark.parametrize(
    "levels", [[0, 1, 2, 3, 5], [10, 20, 30, 40, 50], [0, 1, 3, 7, 12]], ids=str
)
def test_ordinary_gaps(levels):
    assert one_score(X, np.array(levels)[Y]).levels_.tolist() == levels


def test_a_far_number_is_no_code_to_the_regressor():
    model = regressor(X, np.where(np.arange(600) < 30, 99, Y + 1))
    assert model.predict_quantile(X[:1], 1) == 99


def test_overlapping_intervals():
    bands = pd.IntervalIndex.from_tuples([(0, 50), (50, np.inf), (60, 90)])
    for y in (pd.Series(bands[Y % 3]), pd.Categorical.from_codes(Y % 3, bands, ordered=True)):
        with one_warning("which overlap"):
            one_score(X, y)


@pytest.mark.parametrize("estimator", [on.LGBMOrdinalClassifier, on.LGBMOrdinalRegressor])
def test_one_huge_weight(estimator, rng):
    weight = np.where(np.arange(600) == 7, 1e6, 1)
    with pytest.warns(on.DataWarning) as caught:
        estimator().fit(X, Y, weight)
    assert "1e+06 at row 7" in str(caught[0].message)
    with one_warning("at row 7"):
        on.fit_thresholds(X[:, 0], Y, weight)
    estimator().fit(X, Y, rng.lognormal(size=600))


@pytest.mark.parametrize("stopping", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        on.LGBMOrdinalClassifier(thresholds=[1e4, 2e4, 5e4, 1e5]),
        on.LGBMOrdinalClassifier(learning_rate=5),
        on.SequentialOrdinalClassifier(learning_rate=9),
        on.LGBMOrdinalRegressor(learning_rate=9),
    ],
    ids=str,
)
def test_a_model_worse_than_the_frequencies(model, stopping):
    with one_warning(r"worse than the 1\.6\d* of always"):
        sklearn.clone(model).set_params(early_stopping=stopping).fit(X, Y)


def test_the_guard_in_train_and_cv():
    params = {"verbose": -1, "learning_rate": 1, "metric": "rps"}
    with one_warning("held-out log loss"):
        on.train(params, lgb.Dataset(X, Y), 200, [lgb.Dataset(*NEW)])
    with one_warning("held-out log loss"):
        on.cv(params, lgb.Dataset(X, Y), 200)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, on.LGBMOrdinalRegressor])
def test_noise_is_not_clearly_worse(estimator, rng):
    assert loss(estimator().fit(X, rng.permutation(Y))) < 1.7


@each_door
def test_a_permuted_index(door):
    frame, y = FRAME[:120], pd.Series(Y[:120]).sample(frac=1, random_state=0)
    with one_warning(r"another order.*\.loc"):
        door(frame, y)
    door(frame.loc[y.index], y)
    door(frame, pd.Series(Y[:120], index=np.arange(120) + 5))


@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
def test_a_pipeline_leaves_eval_set_as_it_is(form):
    x, new = form(X * 10 + 500), form(NEW[0] * 10 + 500)
    with one_warning("transform_input"):
        pipeline = make_pipeline(StandardScaler(), on.LGBMOrdinalClassifier())
        pipeline.fit(x, Y, lgbmordinalclassifier__eval_set=[(new, NEW[1])])
    with sklearn.config_context(enable_metadata_routing=True):
        model = on.LGBMOrdinalClassifier().set_fit_request(eval_X=True, eval_y=True)
        pipeline = make_pipeline(StandardScaler(), model, transform_input=["eval_X"])
        assert loss(pipeline.fit(x, Y, eval_X=new, eval_y=NEW[1]), new) < 1.3


@each_lightgbm_door
def test_negative_codes(door):
    codes = np.array([-9, -8, -1, 1, 2])[Y]
    with one_warning("'v' is in categorical_feature and holds -9"):
        door(FRAME.assign(v=codes), Y, categorical_feature=[3])
    door(FRAME.assign(v=Y - 1), Y, categorical_feature=[3])  # -1 for missing is LightGBM's way


@each_door
def test_repeated_entries_and_masks(door):
    halves = np.repeat(X / 2, 2, axis=1).ravel(), np.tile([0, 0, 1, 1, 2, 2], 600)
    repeated = sparse.csr_matrix((*halves, np.arange(0, 3601, 6)))
    masked = np.ma.array(X, mask=X > 1)
    for odd, plain in (repeated, sparse.csr_matrix(X)), (masked, masked.filled(np.nan)):
        assert_array_equal(distribution(door(odd, Y), odd), distribution(door(plain, Y), plain))
    assert repeated.nnz == 3600
