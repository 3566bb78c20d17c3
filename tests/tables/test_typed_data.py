"""Data as people save and type it gives the model of the clean data, or an error that shows why."""

import datetime
import io
import unicodedata

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from doors import (
    blend,
    distribution,
    each_door,
    each_lightgbm_door,
    one_score,
    regressor,
    through,
    train,
)
from numpy.testing import assert_allclose, assert_array_equal
from sample import X, Y
from scipy import sparse

import ordinal_native as on

ROW = np.arange(600)
NUMBERS = pd.Series((50 + 9 * X[:, 0]).round(2)).mask(ROW % 97 == 7)
WHOLE = NUMBERS.round()
DURATIONS = pd.to_timedelta(100 * WHOLE, unit="min")
MOMENTS, DAYS = (pd.Timestamp("2020-01-01") + x for x in (DURATIONS, pd.to_timedelta(WHOLE, "D")))
MONTHS = (pd.Timestamp("2020-01-01") + pd.to_timedelta(31 * WHOLE, "D")).dt.to_period("M")
TOWNS = pd.Series(np.array(["Oslo", "Zürich", "Rome"])[np.digitize(X[:, 0], [-0.5, 0.5])])
CODES = pd.Series(np.digitize(X[:, 0], [-1, -0.3, 0.3, 1]) * 3 % 5 + 1)
WORDS = np.array(["poor", "fair", "good", "très bien", "superb"])


def seconds(times):
    return (times - pd.Timestamp(0)).dt.total_seconds()


def text(values, form="{}", missing=None):
    return values.astype(object).map(form.format, na_action="ignore").where(values.notna(), missing)


def misspelt(values):
    variants = [str, str, str, str.upper, " {} ".format, lambda x: unicodedata.normalize("NFD", x)]
    return pd.Series([variants[row % 6](value) for row, value in enumerate(values)])


def table(column):
    """A frame of the column's own library."""
    if isinstance(column, pd.Series):
        return pd.DataFrame({"v": column, "x": X[:, 1]})
    return (pl.DataFrame if isinstance(column, pl.Series) else pa.table)(
        {"v": column, "x": X[:, 1]}
    )


# A clean column, and other forms of it.
SAME = {
    "numbers": (
        NUMBERS,
        text(NUMBERS),
        NUMBERS.astype(str),
        text(NUMBERS, "{:06.2f}"),
        text(NUMBERS, " {:.6e} ", " "),
        *(text(NUMBERS, missing=mark) for mark in ("?", "-", "", "#DIV/0!", "#N/A")),
        NUMBERS.astype(object).fillna("?"),
        text(NUMBERS).astype("string"),
        pl.Series(text(NUMBERS, missing=".").tolist()),
        pa.array(text(NUMBERS)),
    ),
    "whole numbers": (
        WHOLE,
        text(WHOLE, "{:.0f}", "?"),
        text(WHOLE, "{:.0f}", " "),
        text(WHOLE, " {:.0f}"),
        pl.Series(WHOLE).cast(getattr(pl, "Int128", pl.Int64), strict=False),
    ),
    "days": (
        DAYS,
        DAYS.astype("datetime64[s]"),
        DAYS.dt.date,
        text(DAYS, "{:%Y-%m-%d}", "?"),
        DAYS.dt.to_period("D"),
        pl.Series(DAYS).dt.date(),
        pa.array(DAYS).cast(pa.date32()),
        pa.array(DAYS).cast(pa.date64()),
    ),
    "months": (MONTHS.dt.to_timestamp(), MONTHS, text(MONTHS)),
    "moments": (
        MOMENTS,
        text(MOMENTS),
        text(MOMENTS, "{:%Y-%m-%dT%H:%MZ}"),
        MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        text(MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo")),
        pl.Series(MOMENTS).dt.cast_time_unit("ms").dt.replace_time_zone("UTC"),
        MOMENTS.astype(pd.ArrowDtype(pa.timestamp("us"))),
    ),
    "durations": (
        DURATIONS,
        DURATIONS.astype("timedelta64[s]"),
        text(DURATIONS),
        DURATIONS.map(pd.Timedelta.isoformat, na_action="ignore"),
        DURATIONS.map(lambda one: str(one.to_pytimedelta()), na_action="ignore"),
        pl.Series(DURATIONS),
        pa.array(DURATIONS),
    ),
    "times of day": (
        DURATIONS / 10,
        (pd.Timestamp(0) + DURATIONS / 10).dt.time,
        text(pd.Timestamp(0) + DURATIONS / 10, "{:%H:%M}"),
        pl.Series(pd.Timestamp(0) + DURATIONS / 10).dt.time(),
    ),
    "flags": (NUMBERS > 50, text(NUMBERS > 50), text(NUMBERS > 50).str.upper()),
    "towns": (
        TOWNS,
        misspelt(TOWNS),
        pl.Series(misspelt(TOWNS).tolist()),
        pa.array(misspelt(TOWNS)),
    ),
}
FORMS = [(name, i) for name, forms in SAME.items() for i in range(1, len(forms))]


@through(train, one_score)
@pytest.mark.parametrize(("name", "i"), FORMS)
def test_a_form_gives_the_clean_model_and_the_clean_predictions(door, name, i):
    clean, typed = table(SAME[name][0]), table(SAME[name][i])
    model = door(clean, Y)
    expected = distribution(model, clean)
    assert np.ptp(expected[:, 0]) > 0.1
    assert_allclose(distribution(model, typed), expected, atol=1e-12)
    assert_allclose(distribution(model, typed[5:9]), expected[5:9], atol=1e-12)
    assert_allclose(distribution(door(typed, Y), clean), expected, atol=1e-9)


@through(one_score, blend)
def test_times_are_seconds_also_in_arrays(door):
    expected = door(seconds(DAYS).to_frame(), Y).predict_proba(seconds(DAYS).to_frame())
    days = DAYS.to_numpy()[:, None]
    model = door(days.astype("datetime64[D]"), Y)
    for array in days, days.astype("datetime64[h]").astype(object), days.astype(str):
        array = np.where(array == "NaT", "", array) if array.dtype.kind == "U" else array
        assert_array_equal(model.predict_proba(array), expected)
    with pytest.raises(TypeError, match="not an ISO date"):
        model.predict(days.astype("datetime64[D]").astype(float))
    with pytest.raises(TypeError, match="not a number"):
        door(X[:, :1], Y).predict(days)


UNREADABLE = {
    "money": text(1000 * NUMBERS, "${:,.2f}"),
    "decimal comma": text(NUMBERS).str.replace(".", ","),
    "percent": text(NUMBERS, "{}%"),
    "unit": text(NUMBERS, "{} kg"),
    "attached unit": text(NUMBERS, "{}kg"),
    "currency": text(NUMBERS, "USD {:.2f}"),
    "day first": text(DAYS, "{:%d/%m/%Y}"),
    "month name": text(DAYS, "{:%d-%b-%y}"),
    "a word": text(NUMBERS).mask(ROW == 0, "n/a"),
    "a word among whole numbers": text(WHOLE, "{:.0f}").mask(ROW == 0, "unknown"),
    "a date among numbers": text(NUMBERS).mask(ROW == 0, "2020-01-03"),
}


@each_door
@pytest.mark.parametrize("column", UNREADABLE.values(), ids=UNREADABLE)
def test_unreadable_numbers_are_shown_with_both_cures(door, column):
    with pytest.raises(TypeError, match=r"Convert the column .* category type") as refusal:
        door(table(column), Y)
    assert f"'v' of X is {column[0]!r} at row 0" in str(refusal.value)
    door(table(column.astype("category"))[:100], Y[:100])


@pytest.mark.parametrize(
    "answers",
    [
        ["11", "12", "13", "14", "15"],
        ["01", "02", "03", "04", "?"],
        ["1", "2", "3", "4", "5+"],
        ["0.5", "1", "2", "4", "other"],
        ["--", "-", "0", "+", "++"],
        ["1_1", "1_2", "2_1", "2_2", "3_1"],
    ],
    ids=str,
)
def test_codes_and_short_lists_stay_categories(answers):
    column = pd.Series(np.array(answers)[CODES - 1])
    model = one_score(table(column), Y)
    assert model.__ordinal_model__.features.categories == [sorted(answers)]


def test_one_category_in_another_type():
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(CODES, "D")
    for trained, given in [
        ((CODES / 10).astype("category"), (CODES / 10).astype(np.float32)),
        ((CODES / 10).astype(np.float32).astype("category"), text(CODES / 10)),
        (day.dt.date.astype("category"), day),
        (day.astype("category"), pl.Series(day).dt.date()),
        (text(CODES, "{:03}"), CODES),
        (text(CODES + 10**18), CODES + 10**18),
        (CODES.astype("category"), text(CODES)),
    ]:
        model = one_score(table(trained), Y)
        assert_array_equal(model.predict_proba(table(given)), model.predict_proba(table(trained)))


def test_declared_categories_are_never_merged():
    genotype = pd.Series(np.array(["aa", "Aa", "AA"])[np.digitize(X[:, 0], [-0.5, 0.5])])
    for column in genotype.astype("category"), pl.Series(genotype.tolist()).cast(pl.Categorical):
        proba = one_score(table(column), Y).predict_proba(table(genotype).assign(x=0.0))
        assert len(np.unique(proba[:, 0])) == 3


@each_lightgbm_door
@pytest.mark.parametrize("change", [lambda x: x + 4 * 10**12, lambda x: x - 9, lambda x: x / 10])
def test_codes_that_lightgbm_would_lose_are_renumbered(door, change):
    plain, odd = table(CODES - 1), table(change(CODES))
    expected = distribution(door(plain, Y, categorical_feature=[0]), plain)
    for form in odd, odd.to_numpy(float), sparse.csr_matrix(odd.to_numpy(float)):
        found = distribution(door(form, Y, categorical_feature=[0]), form)
        assert_allclose(found, expected, atol=1e-4)


def test_a_long_enum_is_nominal_unless_it_has_a_constraint(rng):
    shop = rng.integers(30, size=600)
    names, y = np.char.add("s", (10 + np.arange(30)).astype(str)), shop % 3
    plain = pl.Series(names[shop])
    listed = table(plain.cast(pl.Enum(names.tolist())))
    expected = one_score(table(plain), y).predict_proba(listed)
    assert_array_equal(one_score(listed, y).predict_proba(listed), expected)
    rising = one_score(listed, shop // 10, monotone_constraints=[1, 0])
    score = rising.predict_latent(listed.with_columns(x=0.0))
    assert (np.diff(score[shop.argsort()]) >= 0).all()
    assert np.ptp(score) > 0.5


@through(train, one_score, regressor)
def test_a_column_that_was_empty_may_hold_anything(door):
    for empty in pd.Series([np.nan] * 600), pl.Series([None] * 600, dtype=pl.String):
        model = door(table(empty), Y)
        for later in TOWNS, DAYS, NUMBERS:
            for rows in 3, 600:
                found, expected = (distribution(model, table(x)[:rows]) for x in (later, empty))
                assert_array_equal(found, expected)


def test_a_continued_model_learns_a_column_that_it_knew_nothing_of(tmp_path):
    for blank in pd.Series([np.nan] * 600), pd.Series(["one"] * 600):
        one_score(table(blank), Y).save_model(tmp_path / "model")
        model = on.LGBMOrdinalClassifier(n_estimators=9, n_jobs=1)
        model.fit(table(TOWNS)[["x", "v"]], Y, init_model=tmp_path / "model")
        assert model.feature_importances_[0] > 0
        booster = on.train(
            {"verbose": -1}, lgb.Dataset(table(TOWNS), Y), 9, init_model=tmp_path / "model"
        )
        assert booster.lightgbm.feature_importance()[0] > 0


@through(one_score, blend, regressor)
def test_rows_that_are_empty_in_x_and_y_are_left_out(door):
    clean = table(TOWNS).assign(day=DAYS, y=Y)
    read = pd.read_csv(io.StringIO(clean.to_csv(index=False) + ",,,\n" * 3))
    (y, clean_y), model = (read.pop("y"), clean.pop("y")), door(clean, Y)
    assert_allclose(distribution(door(read, y), clean), distribution(model, clean), atol=1e-11)
    assert model.score(read, y) == pytest.approx(model.score(clean, clean_y))
    with pytest.raises(ValueError, match="at row 601"):
        door(read.assign(x=read.x.mask(read.index == 601, 1)), y)


def test_empty_rows_beside_other_arguments():
    x = pd.DataFrame({"size": np.r_[1 + ROW % 3, np.nan], "x": np.r_[X[:, 0], np.nan]})
    y, weight = np.r_[Y, np.nan], np.r_[1 + ROW % 2, np.nan]
    words = pd.Categorical.from_codes(np.r_[Y, -1], WORDS, ordered=True)
    model = on.LGBMOrdinalClassifier(n_estimators=3)
    model.fit(x, words, weight, [(x[:], words)], groups=weight)
    assert model.levels_.tolist() == WORDS.tolist()
    assert on.metrics.scorer("rps")(model, x, words) < 0
    assert_allclose(
        *(regressor(x[:n], y[:n], relative_to="size").predict(x[:600]) for n in (600, 601))
    )
    assert (
        np.abs(np.subtract(*(train(x[:n], words[:n]).predict_proba(x) for n in (600, 601)))).mean()
        < 0.005
    )


@pytest.mark.parametrize("separator", ";\t|,")
@pytest.mark.parametrize("column", [TOWNS, NUMBERS], ids=["words", "numbers"])
def test_a_file_that_was_read_with_the_wrong_separator(column, separator):
    lines = pd.read_csv(io.StringIO(table(column).to_csv(sep=separator, index=False)), sep="~")
    with pytest.raises(ValueError, match="as its separator") as refusal:
        one_score(lines, Y)
    assert repr(separator) in str(refusal.value)


@through(train, one_score, blend)
def test_labels_in_any_spelling(door):
    expected = door(X, WORDS[Y], levels=WORDS).predict_proba(X)
    assert_array_equal(door(X, misspelt(WORDS[Y]), levels=WORDS).predict_proba(X), expected)
    numerals = text(pd.Series(Y + 8)).mask(ROW % 5 == 0, text(pd.Series(Y + 8.0), " {}"))
    assert door(X, numerals).__ordinal_model__.levels.values.astype(float).tolist() == [
        8,
        9,
        10,
        11,
        12,
    ]


def test_spellings_in_scores_and_metrics():
    model, typed = one_score(X, WORDS[Y], levels=WORDS), misspelt(WORDS[Y])
    assert model.score(X, typed) == model.score(X, WORDS[Y]) > 0.3
    assert on.metrics.rank_mae(typed, WORDS[Y], levels=WORDS) == 0
    assert one_score(X, misspelt(WORDS[Y // 3])).classes_.tolist() == ["fair", "poor"]
    with pytest.raises(ValueError, match="'#N/A' at row 7"):
        one_score(X, text(pd.Series(Y)).mask(ROW == 7, "#N/A"))


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="needs the types of a later polars")
def test_types_that_their_own_libraries_stumble_over():
    enum = pl.DataFrame(
        {"y": pl.Series(WORDS[Y]).cast(pl.Enum(WORDS.tolist())), "v": TOWNS.tolist()}
    )
    views = pa.table(enum)
    model = one_score(views, views["y"])
    assert model.levels_.tolist() == WORDS.tolist()
    assert model.predict_proba(views[:0]).shape == (0, 5)
    for dtype in pl.Int128, getattr(pl, "UInt128", pl.Int128):
        wide = pl.Series(Y).cast(dtype)
        for listed in [], [0]:
            models = (
                one_score(table(y), y, categorical_feature=listed) for y in (wide, pd.Series(Y))
            )
            assert_array_equal(*(model.predict_proba(table(wide)) for model in models))
    assert one_score(X, pl.Series(Y.tolist(), dtype=pl.Object)).n_classes_ == 5
    with pytest.raises(TypeError, match="'v' of X holds containers"):
        one_score(table(pd.Series([[datetime.date.min]] * 600)), Y)


@through(train, one_score)
def test_a_lone_surrogate_in_a_name(door, tmp_path):
    frame = pd.DataFrame(X, columns=pd.Index(["a\udce9", "b", "c"], dtype=object))
    model = door(frame, Y).save_model(tmp_path / "model")
    assert_array_equal(
        model.load(tmp_path / "model").predict_proba(frame), model.predict_proba(frame)
    )


@pytest.mark.parametrize("free_raw_data", [True, False])
@pytest.mark.parametrize("has_reference", [True, False])
@pytest.mark.parametrize("codes", [CODES, 5000 * CODES, TOWNS], ids=["small", "large", "text"])
def test_a_validation_set_is_read_once_as_its_training_set_is(codes, has_reference, free_raw_data):
    frame = table(codes)
    data = lgb.Dataset(frame, Y, categorical_feature=["v"], free_raw_data=free_raw_data)
    valid = lgb.Dataset(
        frame[["x", "v"]], Y, data if has_reference else None, free_raw_data=free_raw_data
    )
    for _ in range(2):
        booster = on.train({"verbose": -1}, data, 5, [valid])
        expected = on.metrics.log_loss(Y, booster.predict_proba(frame))
        assert_allclose(booster.best_score["valid_0"]["ordinal_log_loss"], expected)


def test_names_given_to_an_array_s_columns_are_matched():
    model = on.LGBMOrdinalClassifier(n_estimators=5).fit(X, Y, feature_name=["a", "b", "c"])
    turned = pd.DataFrame(X[:, ::-1], columns=["c", "b", "a"])
    assert_array_equal(model.predict_proba(turned), model.predict_proba(X))
