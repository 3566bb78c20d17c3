"""What would quietly give a wrong result brings a clear error."""

import json
import re

import lightgbm as lgb
import numpy as np
import pytest
from doors import blend, each_lightgbm_door, one_score, regressor, through
from numpy.testing import assert_array_equal

import ordinal_native as on


def test_a_training_leaves_no_thresholds_on_its_datasets(small):
    data, metric = lgb.Dataset(*small), on.metrics.lgb_metric("rps")
    on.train({"verbose": -1}, data, 2, [data], feval=metric)
    with pytest.raises(ValueError, match="has no thresholds here"):
        metric(np.zeros(300), data)


def test_an_empty_array_of_constraints_is_none(small):
    models = one_score(*small, monotone_constraints=np.zeros(0)), one_score(*small)
    assert_array_equal(*(model.predict_proba(small[0]) for model in models))


def test_errors_give_cause_and_cure(small):
    x, y = small
    infinite = np.where(x > 2, np.inf, x)
    for message, call in [
        ("scorer\\('crps'\\)", lambda: on.metrics.scorer("rps")(regressor(x, y), x, y)),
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


def test_a_blend_s_weights_cannot_be_changed(small):
    model = blend(*small)
    model.weights_.clear()
    assert sum(model.weights_.values()) == pytest.approx(1)
    with pytest.raises(AttributeError):
        model.weights_ = {}


def test_a_misspelt_keyword_is_refused_even_if_it_is_none(small):
    with pytest.raises(TypeError, match="sampel_weight"):
        on.LGBMOrdinalClassifier().fit(*small, sampel_weight=None)
