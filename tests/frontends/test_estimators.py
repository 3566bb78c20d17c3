"""What every estimator does with the labels and features that users bring."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import ordinal_native as on

WORDS = ["low", "medium", "high", "top"]
ESTIMATORS = {
    "one score": on.LGBMOrdinalClassifier(n_jobs=1),
    "linear start": on.LGBMOrdinalClassifier(init="linear", n_jobs=1),
    "sequential": on.SequentialOrdinalClassifier(n_jobs=1),
    "blend": on.BlendedOrdinalClassifier(n_jobs=1),
}


@pytest.fixture(params=ESTIMATORS.values(), ids=ESTIMATORS)
def model(request):
    return clone(request.param)


def mixed_frame(x):
    text = np.array(["b", "ä, [x]", "c"])[np.digitize(x[:, 0], [-0.5, 0.5])]
    return {"my text": text.tolist(), "größe": x[:, 1], "flag:": x[:, 2] > 0}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(list(ESTIMATORS.values()))
def test_scikit_learn_checks(estimator, check):
    check(estimator)


LABELS = {
    "from 1": ([1, 2, 3, 4], np.array),
    "gaps": ([-1, 3, 5, 70], list),
    "floats": ([1.0, 2.0, 3.0, 4.0], np.array),
    "nullable": ([1, 2, 3, 4], lambda y: pd.Series(y, dtype="Int64")),
    "objects": ([1, 2, 3, 4], lambda y: np.array(y, dtype=object)),
    "numerals": (["8", "9", "10", "11"], pd.Series),
    "Categorical": (WORDS, lambda y: pd.Series(pd.Categorical(y, WORDS, ordered=True))),
    "falling": ([4, 3, 2, 1], lambda y: pd.Categorical(y, [4, 3, 2, 1], ordered=True)),
    "Enum": (WORDS, lambda y: pl.Series(y, dtype=pl.Enum(WORDS))),
    "pd.cut": (
        list(pd.interval_range(0, 4)),
        lambda y: pd.Categorical(y, pd.interval_range(0, 4), ordered=True),
    ),
}


def test_labels_of_any_type_give_the_model_of_their_ranks(model, small):
    x, y = small
    plain = clone(model).fit(x, y)
    for name, (levels, container) in LABELS.items():
        model.fit(x, container([levels[k] for k in y]))
        assert model.levels_.tolist() == levels, name
        assert model.score(x, container([levels[k] for k in y])) == plain.score(x, y), name
        assert model.classes_.tolist() == sorted(levels), name
        columns = [levels.index(label) for label in sorted(levels)]
        assert_array_equal(model.predict_proba(x), plain.predict_proba(x)[:, columns], name)
        for rule in ("mode", "median"):
            assert model.predict(x, rule).tolist() == [levels[k] for k in plain.predict(x, rule)]


def test_booleans(model, small):
    x, y = small
    predicted = model.fit(x, y >= 2).predict(x)
    assert predicted.dtype == bool
    assert np.mean(predicted == (y >= 2)) > 0.75


def test_text_without_an_order_warns(model, small):
    x, y = small
    with pytest.warns(UserWarning, match=r"\['high', 'low', 'medium', 'top'\].*levels=") as caught:
        model.fit(x, np.array(WORDS)[y])
    assert caught[0].filename == __file__


def test_half_stars_need_levels(model, small):
    x, y = small
    with pytest.raises(ValueError, match="levels="):
        model.fit(x, y / 2 + 0.5)
    model.set_params(levels=[0.5, 1, 1.5, 2]).fit(x, y / 2 + 0.5)
    assert model.score(x, y / 2 + 0.5) == np.mean(model.predict(x) == y / 2 + 0.5) > 0.4


@pytest.mark.parametrize("bad", [np.nan, None, pd.NA, "Low "])
def test_a_bad_label_is_shown_and_the_fitted_model_survives(model, small, bad):
    x, y = small
    labels = [WORDS[k] for k in y]
    before = model.set_params(levels=WORDS).fit(x, labels).predict_proba(x)
    wrong = [*labels[:5], bad, *labels[6:]]
    with pytest.raises(ValueError, match=f"y is '?{bad}'? at row 5"):
        model.fit(x[:, :2], wrong)
    with pytest.raises(ValueError, match=rf"eval_set\[0\] is '?{bad}'? at row 5"):
        model.fit(x, labels, eval_set=[(x, wrong)])
    assert_array_equal(model.predict_proba(x), before)


@pytest.mark.parametrize("by_weight", [False, True])
@pytest.mark.parametrize("empty", [0, 2, 4])
def test_a_level_without_rows_keeps_its_column(model, small, empty, by_weight):
    x, y = small
    y, weight = y + (y >= empty), np.ones(300)
    if by_weight:
        y[:20], weight[:20] = empty, 0
    else:
        model.set_params(levels=range(5))
    proba = model.fit(x, y, weight).predict_proba(x)
    assert proba.shape == (300, 5)
    assert proba[:, empty].min() > 0
    assert proba[:, empty].mean() < 0.01


@pytest.mark.parametrize("counts", [[500, 1, 500], [50] * 21, [25] * 41, [3] * 500], ids=len)
def test_rare_and_many_levels_beat_the_frequencies(model, counts, rng):
    y = np.repeat(range(len(counts)), counts)
    x, x_new = (y[:, None] / y.std() + 0.5 * rng.normal(size=(len(y), 2)) for _ in range(2))
    proba = model.fit(x, y).predict_proba(x_new)
    prior = np.tile(np.bincount(y) / len(y), (len(y), 1))
    assert (proba > 0).all()
    assert on.metrics.ranked_probability_score(y, proba) < on.metrics.ranked_probability_score(
        y, prior
    )


def test_too_few_or_too_many_levels(model):
    x = np.zeros((1001, 1))
    with pytest.raises(ValueError, match="only one class, 3"):
        model.fit(x, np.full(1001, 3))
    with pytest.raises(ValueError, match=r"1001 levels.*regression"):
        model.fit(x, np.arange(1001))


@pytest.mark.parametrize("kind", ["30 rows", "zeros", "NaN"])
def test_nothing_to_split_gives_the_frequencies(model, small, kind):
    x, y = small
    x, y = (x[:30], y[:30]) if kind == "30 rows" else (x * (0 if kind == "zeros" else np.nan), y)
    with pytest.warns(UserWarning, match="thresholds-only"):
        model.fit(x, y)
    assert_allclose(model.predict_proba(x[:2]), [np.bincount(y) / len(y)] * 2, atol=1e-9)


def test_sparse_and_frames_equal_the_array(model, small):
    x, y = small
    x = np.column_stack([np.where(x > -0.3, x, 0), np.ones(300)])
    x[::9, 1] = np.nan
    expected = model.fit(x, y).predict_proba(x)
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
        assert_allclose(model.fit(given, y).predict_proba(given), expected, atol=1e-4)


def test_text_columns_are_categories(model, small):
    x, y = small
    frame = pd.DataFrame(mixed_frame(x)).astype({"my text": "category"})
    expected = model.fit(frame, y).predict_proba(frame)
    assert on.metrics.log_loss(y, expected) < 1.1
    assert model.feature_names_in_.tolist() == ["my text", "größe", "flag:"]
    others = [frame.astype({"my text": kind}) for kind in (object, "string")]
    others += [pa.table(mixed_frame(x)), pl.DataFrame(mixed_frame(x))]
    others.append(others[-1].cast({"my text": pl.Categorical}))
    for other in others:
        assert_array_equal(model.predict_proba(other[::-1]), expected[::-1])
        assert_array_equal(clone(model).fit(other, y).predict_proba(other), expected)
    unseen, missing = (frame[:3].assign(**{"my text": value}) for value in ("new", np.nan))
    with pytest.warns(on.DataWarning, match="'new'"):
        assert_array_equal(model.predict_proba(unseen), model.predict_proba(missing))
    assert model.predict_proba(frame[:0]).shape == (0, 4)


def test_wrong_columns_at_predict(model, small):
    x, y = small
    frame = pd.DataFrame(mixed_frame(x))
    model.fit(frame, y)
    for wrong in (frame.iloc[:, ::-1], frame.iloc[:, :2], pa.table(frame.iloc[:, ::-1])):
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(wrong)
    with pytest.raises(TypeError, match="'größe'"):
        model.predict(frame.assign(größe="big"))
    with pytest.raises(TypeError, match="'my text'"):
        model.predict(frame.assign(**{"my text": 1}))
    with pytest.raises(ValueError, match="in that order"):
        model.fit(pd.DataFrame(x), y).predict(pd.DataFrame(x)[[2, 1, 0]])


@pytest.mark.parametrize("names", [["a", 1, 2], ["a", "a", "b"], ["2020", "2021", "2022"]], ids=str)
def test_any_column_names_that_fit_also_predict(model, small, names):
    x, y = small
    frame = pd.DataFrame(x, columns=names)
    expected = model.fit(x, y).predict_proba(x)
    assert_array_equal(model.fit(frame, y).predict_proba(frame), expected)
    assert model.feature_names_in_.tolist() == list(map(str, names))


def test_categorical_feature_equals_a_category_column(model, small):
    x, y = small
    frame = pd.DataFrame({"x": x[:, 1], "code": np.digitize(x[:, 0], [-1, 0, 1]) * 3 % 4})
    typed = frame.astype({"code": "category"})
    expected = model.fit(typed, y).predict_proba(typed)
    assert_array_equal(
        model.fit(frame, y, categorical_feature=["code"]).predict_proba(frame), expected
    )
    with pytest.raises(ValueError, match="names or positions"):
        model.fit(frame, y, categorical_feature=[False, True])


def test_ambiguous_columns_are_named(model, small):
    x, y = small
    with pytest.warns(UserWarning, match="'price' holds numbers as text"):
        model.fit(pd.DataFrame({"price": x[:, 1].astype(str), "x": x[:, 0]}), y)
    with pytest.raises(TypeError, match="'day'"):
        model.fit(pd.DataFrame({"day": pd.date_range("2020", periods=300)}), y)


def test_the_scale_of_the_weights_does_not_matter(model, small, rng):
    x, y = small
    weight = rng.integers(1, 5, 300)
    expected = model.fit(x, y, weight).predict_proba(x)
    for scale in (1e-6, 1000):
        assert_allclose(model.fit(x, y, scale * weight).predict_proba(x), expected, atol=1e-6)
    assert np.abs(model.fit(x, y).predict_proba(x) - expected).max() > 0.01


def test_class_weights_are_row_weights(model, small):
    x, y = small
    labels = np.array(WORDS)[y]
    model.set_params(levels=WORDS)
    for given, weight in [
        ({"top": 4}, np.where(y == 3, 4, 1)),
        ("balanced", 1 / np.bincount(y)[y]),
    ]:
        expected = clone(model).fit(x, labels, weight).predict_proba(x)
        weighted = clone(model).set_params(class_weight=given).fit(x, labels)
        assert_allclose(weighted.predict_proba(x), expected, atol=1e-6)
    with pytest.raises(ValueError, match="class_weight is 'Top'"):
        model.set_params(class_weight={"Top": 2}).fit(x, labels)


def test_copies_predict_the_same(model, small, tmp_path):
    x, y = pd.DataFrame(mixed_frame(small[0])), np.array(WORDS)[small[1]]
    model.set_params(levels=WORDS, class_weight={"top": 2}).fit(x, y).conformalize(x, y)
    loaded = model.save_model(tmp_path / "model").load(tmp_path / "model")
    refitted = [clone(other).fit(x, y).conformalize(x, y) for other in (model, loaded)]
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), loaded, *refitted):
        assert_array_equal(other.predict_interval(x), model.predict_interval(x))
        assert_array_equal(other.predict_proba(x), model.predict_proba(x))
        assert_array_equal(other.predict(x, "median"), model.predict(x, "median"))


def test_scorers_see_text_levels_as_ranks(model, small):
    x, y = small
    for scoring in ("neg_log_loss", on.metrics.scorer("rps")):
        options = {"scoring": scoring, "cv": KFold(2), "error_score": "raise"}
        text = cross_val_score(
            clone(model).set_params(levels=WORDS), x, np.array(WORDS)[y], **options
        )
        assert_allclose(text, cross_val_score(model, x, y, **options))


def test_decision_rules(model, small):
    x, y = small
    model.set_params(levels=WORDS).fit(x, np.array(WORDS)[y])
    distance = np.abs(np.subtract.outer(range(4), range(4)))
    for rule, cost in [("mode", distance > 0), ("median", distance), ("mean", distance**2)]:
        assert_array_equal(model.predict(x, rule=rule), model.predict(x, rule=cost))
    missing_top_is_dear = np.where(np.arange(4)[:, None] == 3, 1e12, 1) * distance
    assert set(model.predict(x[y == 2], rule=missing_top_is_dear)) == {"top"}
    with pytest.raises(ValueError, match="rule='average'"):
        model.predict(x, rule="average")
    with pytest.raises(ValueError, match="4 x 4"):
        model.predict(x, rule=np.eye(3))


def test_progress_only_on_request(model, small, capfd):
    model.fit(*small)
    assert capfd.readouterr() == ("", "")
    model.set_params(progress=True).fit(*small)
    assert "100%" in capfd.readouterr().err


def test_monotone_constraint_against_the_data(model, small):
    x, y = small
    model.set_params(monotone_constraints=[1, -1, 0]).fit(x, y)
    for column, sign in [(0, 1), (1, -1)]:
        lines = np.repeat(x[:10], 60, axis=0)
        lines[:, column] = np.tile(np.linspace(-5, 5, 60), 10)
        above = 1 - model.predict_cumulative(lines).reshape(10, 60, 4)
        assert (sign * np.diff(above, axis=1) >= -1e-15).all()
    with pytest.raises(ValueError, match="0 for unordered categories"):
        model.fit(pd.DataFrame(mixed_frame(x)), y)
    with pytest.raises(ValueError, match="list -1, 0 or 1"):
        model.set_params(monotone_constraints={0: 1, 1: 0}).fit(x[:, :2], y)


@pytest.mark.filterwarnings("ignore:.*worse than")
def test_eval_set_decides_when_to_stop(model, xy, small):
    x, y = xy[0][300:], xy[1][300:]
    helpful, contrary = (clone(model).fit(*small, eval_set=[(x, labels)]) for labels in (y, 3 - y))
    trees = [sum(s.tree_count for s in m.__ordinal_model__.scores) for m in (helpful, contrary)]
    assert trees[0] > 3 * trees[1]
