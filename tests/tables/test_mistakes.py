"""Input that could be trained on, but would give a wrong answer, is refused with a cure."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import sklearn
from doors import (
    blend,
    each_door,
    each_door_with_levels,
    each_lightgbm_door,
    one_score,
    regressor,
    sequential,
    through,
)
from numpy.testing import assert_allclose, assert_array_equal
from sample import NEW, X, Y, loss
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ordinal_native as on

FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
TWO_WORDS = np.array(["no", "bad"])[Y // 3]


@each_door_with_levels
@pytest.mark.parametrize("code", [99, 888, -9, -77])
def test_survey_codes(door, code):
    x, y = X[:120], np.where(np.arange(120) < 6, code, Y[:120] + 1)
    for labels in y, y.astype(str):
        with pytest.raises(ValueError, match=f"holds {code}, far from the levels 1 to 5"):
            door(x, labels)
    door(x, y, levels=sorted({*y}))


@pytest.mark.parametrize(
    "levels",
    [
        [0, 1, 2, 3, 9],
        [10, 20, 30, 40, 99],
        [-1, 0, 1, 2, 3],
        [-9, -8, 0, 8, 9],
        [95, 96, 97, 98, 99],
    ],
    ids=str,
)
def test_ordinary_scales(levels):
    assert one_score(X, np.array(levels)[Y]).levels_.tolist() == levels


def test_a_far_number_is_no_code_to_the_regressor():
    model = regressor(X, np.where(np.arange(600) < 30, 99, Y + 1))
    assert model.predict_quantile(X[:1], 1) == 99


def test_overlapping_intervals():
    bands = pd.IntervalIndex.from_tuples([(0, 50), (50, np.inf), (60, 90)])
    for y in (pd.Series(bands[Y % 3]), pd.Categorical.from_codes(Y % 3, bands, ordered=True)):
        with pytest.raises(ValueError, match="which overlap"):
            one_score(X, y)


def test_rows_of_totals(rng):
    for amount in rng.lognormal(7, 1, 600), rng.normal(0.6, 1, 600), -rng.poisson(2, 600):
        regressor(X, np.r_[amount[:-1], 1.01 * amount[:-1].sum()])  # merely an outlier
        for y, row in [
            (np.r_[amount[:-1], amount[:-1].sum()], 599),
            (np.r_[amount[1:].sum(), amount[1:]], 0),
            (np.r_[amount[:299], amount[:299].sum(), amount[300:-1], amount[300:-1].sum()], 299),
        ]:
            with pytest.raises(ValueError, match=f"at row {row}, which is the sum of"):
                regressor(X, y)
    weight = np.arange(600) < 599
    on.LGBMOrdinalRegressor(n_estimators=1).fit(X, np.r_[Y[:-1], Y[:-1].sum()], weight)


@each_door
def test_a_permuted_index(door):
    frame, y = FRAME[:120], pd.Series(Y[:120]).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"another order.*\.loc"):
        door(frame, y)
    door(frame.loc[y.index], y)
    door(frame, y.sort_index().set_axis(np.arange(120) + 5))


def test_a_permuted_index_anywhere_else():
    one, numeric, permuted = one_score(FRAME, Y), regressor(FRAME, Y), pd.Series(Y + 1.0)[::-1]
    new = on.LGBMOrdinalClassifier(n_estimators=1)
    labels, proba = pd.Series(Y), one.predict_proba(FRAME)
    for call in (
        lambda: new.fit(FRAME, Y, permuted),
        lambda: new.fit(FRAME, Y, init_score=permuted),
        lambda: new.fit(FRAME, Y, groups=permuted),
        lambda: new.fit(FRAME, Y, eval_set=[(FRAME[:], Y)], eval_sample_weight=[permuted]),
        lambda: on.train({}, lgb.Dataset(FRAME, Y, weight=permuted)),
        lambda: one.predict(FRAME, init_score=permuted),
        lambda: one.score(FRAME, permuted),
        lambda: numeric.score(FRAME, Y, permuted),
        lambda: numeric.conformalize(FRAME + 1, permuted),
        lambda: on.metrics.scorer("rps")(one, FRAME, permuted),
        lambda: on.metrics.scorer("crps")(numeric, FRAME, permuted),
        lambda: on.metrics.rank_mae(labels, permuted),
        lambda: on.metrics.rank_mae(labels, Y, sample_weight=permuted),
        lambda: on.metrics.log_loss(labels, proba, sample_weight=permuted),
        lambda: on.metrics.ranked_probability_score(labels, proba, sample_weight=permuted),
        lambda: on.metrics.crps(labels, Y, sample_weight=permuted),
        lambda: on.diagnostics.residuals(numeric, FRAME, permuted),
    ):
        with pytest.raises(ValueError, match="in another order"):
            call()


def test_every_method_refuses_to_leave_out_the_offsets():
    model = on.LGBMOrdinalClassifier(n_estimators=3).fit(X, Y, init_score=X[:, 0])
    x, y = NEW
    for call in (
        lambda **offset: model.predict(x, raw_score=True, **offset),
        lambda **offset: model.predict_latent(x, **offset),
        lambda **offset: model.booster_.predict_proba(x, **offset),
        lambda **offset: model.predict_cumulative(x, **offset),
        lambda **offset: model.score(x, y, **offset),
        lambda **offset: model.conformalize(x, y, **offset).predict_interval(x, init_score=0),
        lambda **offset: model.predict_interval(x, **offset),
        lambda **offset: next(model.staged_predict(x, **offset)),
        lambda **offset: next(model.staged_predict_proba(x, **offset)),
    ):
        with pytest.raises(ValueError, match="fitted with init_score"):
            call()
        assert not np.array_equal(call(init_score=x[:, 0]), call(init_score=0))
    for judge in (
        on.metrics.scorer("rps"),
        on.diagnostics.residuals,
        on.diagnostics.concordance,
        on.diagnostics.proportional_odds,
        lambda model, x, _: on.diagnostics.marginal_effects(model, x, 1),
    ):
        with pytest.raises(ValueError, match="offset as a feature"):
            judge(model, x, y)


@through(one_score, blend, regressor)
def test_calibrating_on_training_rows(door, xy):
    x, y = xy
    model = door(x[:800], y[:800])
    before = model.conformalize(x[800:], y[800:]).predict_interval(x)
    for rows in slice(800), slice(100), slice(None):
        with pytest.raises(ValueError, match="trained on"):
            model.conformalize(x[rows], y[rows])
    assert_array_equal(model.predict_interval(x), before)
    few_distinct = np.round(x)  # so that new rows have duplicates by nature
    door(few_distinct[:800], y[:800]).conformalize(few_distinct[800:], y[800:])


@each_door_with_levels
def test_two_words_need_no_order_until_it_matters(door):
    assert_allclose(
        door(X, TWO_WORDS).predict_proba(X), door(X, 1 - Y // 3).predict_proba(X), atol=1e-12
    )
    with pytest.raises(ValueError, match=r"monotone_constraints depends .* levels="):
        door(X, TWO_WORDS, monotone_constraints=[1, 0, 0])
    door(X, TWO_WORDS, monotone_constraints=[1, 0, 0], levels=["no", "bad"])


def test_what_else_depends_on_the_order_of_two_words(tmp_path):
    model, costs = one_score(X, TWO_WORDS).save_model(tmp_path / "model"), [[0, 1], [5, 0]]
    assert_array_equal(model.predict(X, [[0, 1], [1, 0]]), model.predict(X))
    for call in (
        lambda: model.load(tmp_path / "model").predict(X, costs),
        lambda: sequential(X, TWO_WORDS, rule=costs),
        lambda: one_score(X, TWO_WORDS, thresholds=[1]),
        lambda: model.fit(X, TWO_WORDS, init_score=X[:, 0]),
        lambda: on.fit_thresholds(X[:, 0], TWO_WORDS),
    ):
        with pytest.raises(ValueError, match="is the higher"):
            call()


def test_tools_that_renumber_the_labels_are_named():
    words = np.array(["poor", "fair", "good", "great", "superb"])
    model = on.LGBMOrdinalClassifier(levels=words, n_estimators=1)
    for call in (
        VotingClassifier([("ours", model)]).fit,
        BaggingClassifier(model).fit,
        lambda x, y: cross_val_predict(model, x, y, method="predict_proba"),
    ):
        with pytest.raises(ValueError, match=r"renumber labels .* the ranks"):
            call(X, words[Y])


@each_door
def test_values_that_lightgbm_reads_as_zero(door):
    p_values = 10 ** (-100 - 20 * X[:, 0])
    with pytest.raises(ValueError, match=r"'a' .* logarithm"):
        door(FRAME.assign(a=p_values), Y)
    door(FRAME.assign(a=np.where(X[:, 0] > 1, p_values, X[:, 1])), Y)


def test_a_pipeline_leaves_eval_set_as_it_is():
    x, new = pd.DataFrame(X * 10 + 500), pd.DataFrame(NEW[0] * 10 + 500)
    pipeline = make_pipeline(StandardScaler(), on.LGBMOrdinalClassifier())
    with pytest.raises(ValueError, match="transform_input"):
        pipeline.fit(x, Y, lgbmordinalclassifier__eval_set=[(new, NEW[1])])
    with sklearn.config_context(enable_metadata_routing=True):
        model = on.LGBMOrdinalClassifier().set_fit_request(eval_X=True, eval_y=True)
        pipeline = make_pipeline(StandardScaler(), model, transform_input=["eval_X"])
        assert loss(pipeline.fit(x, Y, eval_X=new, eval_y=NEW[1]), new) < 1.3


@each_lightgbm_door
@pytest.mark.parametrize("option", ["zero_as_missing", "linear_tree"])
def test_options_that_break_monotone_constraints(door, option, small):
    with pytest.raises(ValueError, match=f"would not hold for column 1, .*{option}"):
        door(*small, monotone_constraints=[0, 1, 0], **{option: True})


def test_an_earlier_model_or_groups_that_break_constraints(small):
    x, y = small
    model = on.LGBMOrdinalClassifier(n_estimators=3, monotone_constraints=[1, 0, 0])
    model.fit(x, y, init_model=one_score(x, y, monotone_constraints=[1, 1, 0]))
    with pytest.raises(ValueError, match="column 0, because init_model"):
        model.fit(x, y, init_model=one_score(x, y))
    frame = pd.DataFrame({"size": pd.cut(x[:, 0], 3), "x": x[:, 1]})
    with pytest.raises(ValueError, match="column 'size', because thresholds_by"):
        one_score(frame, y, thresholds_by="size", monotone_constraints=[1, 0])
