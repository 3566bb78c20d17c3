"""What every estimator does with the features that users bring."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from doors import distribution
from estimators import QUICK, REGRESSOR, each, mixed_frame
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import ordinal_native as on

pytestmark = each(QUICK | REGRESSOR)


@pytest.mark.parametrize("kind", ["5 rows", "zeros", "NaN"])
def test_nothing_to_split_gives_the_frequencies(model, small, kind):
    x, y = small
    x, y = (
        (x[:5], np.arange(5) % 4)
        if kind == "5 rows"
        else (x * (0 if kind == "zeros" else np.nan), y)
    )
    with pytest.warns(UserWarning, match="thresholds-only"):
        model.fit(x, y)
    assert_allclose(distribution(model, x[:2]), [np.bincount(y) / len(y)] * 2, atol=1e-7)  # float32


def test_sparse_and_frames_equal_the_array(model, small):
    x, y = small[0][:120], small[1][:120]  # still enough for the blend's folds
    x = np.column_stack([np.where(x > -0.3, x, 0), np.ones(120)])
    x[::9, 1] = np.nan
    expected = distribution(model.fit(x, y), x)
    nullable = pd.DataFrame(x, columns=list("abcd")).astype(
        {"b": "Float64", "c": object, "d": "Int8"}
    )
    for given in (
        sparse.csr_matrix(x),
        sparse.csc_array(x),
        x.tolist(),
        pd.DataFrame(x),
        nullable,
        pl.DataFrame(x),
    ):
        assert_allclose(distribution(model.fit(given, y), given), expected, atol=1e-4)


def test_text_columns_are_categories(model, small):
    x, y = small
    frame = pd.DataFrame(mixed_frame(x)).astype({"my text": "category"})
    expected = distribution(model.fit(frame, y), frame)
    assert on.metrics.log_loss(y, expected) < 1.15  # the frequencies have 1.37
    assert model.feature_names_in_.tolist() == ["my text", "größe", "flag:"]
    others = [frame.astype({"my text": kind}) for kind in (object, "string")]
    others += [pa.table(mixed_frame(x)), pl.DataFrame(mixed_frame(x))]
    others.append(others[-1].cast({"my text": pl.Categorical}))
    for other in others:
        assert_array_equal(distribution(model, other[::-1]), expected[::-1])
        assert_array_equal(distribution(clone(model).fit(other, y), other), expected)
    unseen, missing = (frame[:3].assign(**{"my text": value}) for value in ("new", np.nan))
    assert_array_equal(distribution(model, unseen), distribution(model, missing))
    assert distribution(model, frame[:0]).shape == (0, 4)


def test_wrong_columns_at_predict(model, small):
    x, y = small
    frame = pd.DataFrame(mixed_frame(x))
    model.fit(frame, y)
    expected, turned = distribution(model, frame), frame.iloc[:, ::-1]
    for other in (
        turned,
        pa.table(turned.assign(more=[[1]] * 300)),
        turned.rename(columns=str.upper),
    ):
        assert_array_equal(distribution(model, other), expected)
    with pytest.raises(ValueError, match="lacks the column 'flag:'"):
        model.predict(frame.iloc[:, :2])
    with pytest.raises(ValueError, match="has no single column 'flag:'"):
        model.predict(frame.iloc[:, [0, 1, 2, 2]])
    with pytest.raises(TypeError, match="'größe'"):
        model.predict(frame.assign(größe="big"))
    with pytest.raises(TypeError, match="'my text'"):
        model.predict(frame.assign(**{"my text": 1}))
    numbered = pd.DataFrame(x)
    assert_array_equal(model.fit(numbered, y).predict(numbered[[2, 1, 0]]), model.predict(x))


def test_any_column_names_that_fit_also_predict(model, small):
    x, y = small[0][:120], small[1][:120]
    expected = distribution(model.fit(x, y), x)
    for names in ["a", 1, 2], ["a", "a", "b"], ["2020", "2021", "2022"]:
        frame = pd.DataFrame(x, columns=names)
        assert_array_equal(distribution(model.fit(frame, y), frame), expected, str(names))
        assert model.feature_names_in_.tolist() == list(map(str, names))


def test_categorical_feature_equals_a_category_column(model, small):
    x, y = small
    frame = pd.DataFrame({"x": x[:, 1], "code": np.digitize(x[:, 0], [-1, 0, 1]) * 3 % 4})
    typed = frame.astype({"code": "category"})
    expected = distribution(model.fit(typed, y), typed)
    assert_array_equal(
        distribution(model.fit(frame, y, categorical_feature=["code"]), frame), expected
    )
    with pytest.raises(ValueError, match="names or positions"):
        model.fit(frame, y, categorical_feature=[False, True])
