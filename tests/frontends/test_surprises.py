"""What would quietly give a wrong result brings a warning or a clear error."""

import copy
import json
import re

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from doors import blend, each_lightgbm_door, one_score, regressor, through
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on


@each_lightgbm_door
@pytest.mark.parametrize("option", ["zero_as_missing", "linear_tree"])
def test_options_that_break_monotone_constraints(door, option, small):
    with pytest.warns(on.DataWarning, match=f"will not hold for column 1, .*{option}"):
        door(*small, monotone_constraints=[0, 1, 0], **{option: True})


def test_an_earlier_model_or_groups_that_break_constraints(small):
    x, y = small
    model = on.LGBMOrdinalClassifier(n_estimators=3, monotone_constraints=[1, 0, 0])
    model.fit(x, y, init_model=one_score(x, y, monotone_constraints=[1, 1, 0]))
    with pytest.warns(on.DataWarning, match="column 0, because init_model"):
        model.fit(x, y, init_model=one_score(x, y))
    frame = pd.DataFrame({"size": pd.cut(x[:, 0], 3), "x": x[:, 1]})
    with pytest.warns(on.DataWarning, match="column 'size', because thresholds_by"):
        one_score(frame, y, thresholds_by="size", monotone_constraints=[1, 0])


def test_every_method_warns_of_offsets_that_are_left_out(xy):
    x, y = xy
    model = on.LGBMOrdinalClassifier(n_estimators=3).fit(x[:600], y[:600], init_score=x[:600, 0])
    x, y = x[600:], y[600:]
    for call in (
        lambda **offset: model.predict_cumulative(x, **offset),
        lambda **offset: model.score(x, y, **offset),
        lambda **offset: model.conformalize(x, y, **offset).predict_interval(x, init_score=0),
        lambda **offset: model.predict_interval(x, **offset),
        lambda **offset: next(model.staged_predict(x, **offset)),
        lambda **offset: next(model.staged_predict_proba(x, **offset)),
    ):
        with pytest.warns(on.DataWarning, match="fitted with init_score"):
            without = call()
        assert_array_equal(call(init_score=0), without)
        assert not np.array_equal(call(init_score=x[:, 0]), without)
    assert_allclose(model.predict_latent(x, init_score=2), model.predict_latent(x) + 2)


def test_a_training_leaves_no_thresholds_on_its_datasets(small):
    data, metric = lgb.Dataset(*small), on.metrics.lgb_metric("rps")
    on.train({"verbose": -1}, data, 2, [data], feval=metric)
    with pytest.raises(ValueError, match="has no thresholds here"):
        metric(np.zeros(300), data)


@through(one_score, regressor)
def test_calibrating_on_training_rows(door, xy, tmp_path):
    x, y = xy
    model = door(x[:800], y[:800]).save_model(tmp_path / "model").load(tmp_path / "model")
    model.conformalize(x[800:], y[800:])
    for rows in slice(800), slice(100), slice(None):
        with pytest.warns(on.DataWarning, match="trained on"):
            model.conformalize(x[rows], y[rows])
    few_distinct = np.round(x)  # so that new rows have twins by nature
    door(few_distinct[:800], y[:800]).conformalize(few_distinct[800:], y[800:])


def test_a_row_of_totals(small, rng):
    for amount in rng.lognormal(7, 1, 300), rng.normal(0.4, 1, 300):
        regressor(small[0], amount)
        amount[-1] = amount[:-1].sum()
        for y in amount, on.Ranges(amount, amount):
            with pytest.warns(on.DataWarning, match="at row 299, which alone decides"):
                regressor(small[0], y)


def test_an_empty_array_of_constraints_is_none(small):
    models = one_score(*small, monotone_constraints=np.zeros(0)), one_score(*small)
    assert_array_equal(*(model.predict_proba(small[0]) for model in models))


def test_spreadsheet_errors_among_fewer_numbers(small):
    cells = np.array(["#REF!", "#VALUE!", *["1"] * 298], object)
    with pytest.warns(on.DataWarning, match="'#REF!' at row 0"):
        one_score(pd.DataFrame({"a": small[0][:, 0], "b": cells}), small[1])


@pytest.mark.parametrize("distinct", [2, 250])
def test_messages_show_the_one_bad_cell(distinct, small):
    x, y = small
    cells = (np.arange(300) % distinct).astype(str).astype(object)
    cells[77], shown = "#DIV/0!", re.escape("'#DIV/0!' at row 77")
    numbers = pd.DataFrame({"a": x[:, 0], "b": x[:, 1]})
    with pytest.warns(on.DataWarning, match=shown):
        one_score(numbers.assign(b=cells), y)
    with pytest.warns(on.DataWarning, match=shown):
        one_score(x, cells, n_estimators=1, learning_rate=1e-3)
    for call in (
        lambda: regressor(x, cells),
        lambda: regressor(x, cells.astype(str)),
        lambda: one_score(np.c_[x, cells], y),
        lambda: one_score(numbers, y).predict(numbers.assign(b=cells)),
    ):
        with pytest.raises((TypeError, ValueError), match=shown):
            call()


def test_setting_the_weights_of_a_copy(small):
    model = blend(*small)
    before, twin = model.predict_proba(small[0]), copy.copy(model)
    twin.weights_ = {"one_score": 0.0, "sequential": 1.0}
    assert_array_equal(model.predict_proba(small[0]), before)
    assert not np.array_equal(twin.predict_proba(small[0]), before)


def test_errors_give_cause_and_cure(small):
    x, y = small
    infinite = np.where(x > 2, np.inf, x)
    for message, call in [
        ("scorer\\('crps'\\)", lambda: on.metrics.scorer("rps")(regressor(x, y), x, y)),
        ("list of dicts", lambda: one_score(x, y).predict([{"a": 1.0}])),
        ("bagging_fraction=0.001 leaves", lambda: one_score(x, y, bagging_fraction=0.001)),
        ("inf .*linear_tree", lambda: one_score(infinite, y, linear_tree=True)),
        ("inf .*linear_tree", lambda: one_score(x, y, linear_tree=True).predict(infinite)),
        ("the limit is 1,000,000", lambda: on.OrdinalLoss(np.arange(10**6 + 1))),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


@each_lightgbm_door
def test_forced_bins(door, small, tmp_path):
    path = tmp_path / "bins.json"
    path.write_text(json.dumps([{"feature": 0, "bin_upper_bound": [0.375]}]))
    model = door(*small, forcedbins_filename=str(path), max_bin=4)
    assert any(
        re.search(r"threshold=.*0\.375\b", one.trees.text) for one in model.__ordinal_model__.scores
    )


def test_a_label_between_two_levels_is_a_miss(small):
    model = one_score(*small)
    predicted = model.predict(small[0])
    assert model.score(small[0], predicted + 0.5 * (np.arange(300) < 30)) == 0.9


@through(one_score, blend)
def test_a_file_may_lose_or_gain_its_final_newline(door, small, tmp_path):
    model, path = door(*small), tmp_path / "model"
    model.save_model(path)
    for content in path.read_bytes()[:-1], path.read_bytes() + b"\n", path.read_bytes() + b"\r\n":
        path.write_bytes(content)
        assert_array_equal(model.load(path).predict_proba(small[0]), model.predict_proba(small[0]))


def test_progress_names_each_training_and_promises_only_known_rounds(xy, capfd):
    model = on.LGBMOrdinalClassifier(progress=True).fit(*xy)
    searching, final = (line.split("\r")[-1] for line in capfd.readouterr().err.strip().split("\n"))
    assert re.fullmatch(r"Score, finding the number of rounds: \d+ rounds \[[\d:]+\] *", searching)
    assert "training on all rows: 100%" in final
    assert f" {model.n_estimators_}/{model.n_estimators_} " in final
