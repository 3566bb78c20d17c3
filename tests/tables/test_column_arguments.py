"""Parameters that name columns, or give a value for each. LightGBM may crash on a wrong one."""

import json
import re

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from doors import (
    cv,
    distribution,
    each_door,
    each_lightgbm_door,
    one_score,
    regressor,
    sequential,
    through,
    train,
)
from numpy.testing import assert_array_equal

import ordinal_native as on

ONE_EACH = [
    "monotone_constraints",
    "feature_contri",
    "feature_penalty",  # an alias
    "max_bin_by_feature",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
]


@each_lightgbm_door
@pytest.mark.parametrize(
    "groups", [[[0], [99]], [[0], [3]], [[0, -1]], "[0],[99]", [[0], ["z"]], [[0.5]]], ids=str
)
def test_an_interaction_with_an_unknown_column(door, groups, small):
    with pytest.raises(ValueError, match=r"interaction_constraints holds .* 3 columns"):
        door(*small, interaction_constraints=groups)


# Not the regressor: the linear start of its extra scores uses a column that is in no group.
@through(train, cv, one_score, sequential)
def test_interactions_by_position_text_or_name(door, small):
    x, y = pd.DataFrame(small[0], columns=list("abc")), small[1]
    expected = distribution(door(x, y, interaction_constraints=[[1], [2]]), x.assign(a=0))
    for groups in ([[1], [2]], "[1],[2]", [["b"], ["c"]]):
        assert_array_equal(distribution(door(x, y, interaction_constraints=groups), x), expected)


@each_lightgbm_door
@pytest.mark.parametrize("name", ONE_EACH)
@pytest.mark.parametrize("count", [2, 4])
def test_a_list_needs_a_value_for_each_column(door, name, count, small):
    values = [15 if "bin" in name else 1] * count
    with pytest.raises(ValueError, match="for each of the 3 features"):
        door(*small, **{name: values})


@pytest.mark.parametrize("function", [on.train, on.cv])
def test_so_it_does_among_a_dataset_s_parameters(function, small):
    data = lgb.Dataset(*small, params={"max_bin_by_feature": [15, 15]})
    with pytest.raises(ValueError, match="for each of the 3 features"):
        function({"verbose": -1}, data)


@each_door
def test_monotone_constraints_of_the_wrong_length(door, small):
    with pytest.raises(ValueError, match=r"monotone_constraints=\[1\]"):
        door(*small, monotone_constraints=[1])


@each_lightgbm_door
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("forcedsplits_filename", {"feature": 99, "threshold": 0}),
        (
            "forcedsplits_filename",
            {"feature": 0, "threshold": 0, "left": {"feature": 99, "threshold": 0}},
        ),
        ("forcedbins_filename", [{"feature": 99, "bin_upper_bound": [0]}]),
    ],
)
def test_a_file_that_names_an_unknown_column(door, name, content, small, tmp_path):
    (tmp_path / "forced.json").write_text(json.dumps(content), "utf-8")
    with pytest.raises(ValueError, match=f"{name} holds 99"):
        door(*small, **{name: str(tmp_path / "forced.json")})


@through(train, cv, one_score, sequential, regressor)
def test_an_unknown_categorical_feature_is_refused(door, small):
    with pytest.raises(ValueError, match="categorical_feature holds 99"):
        door(*small, categorical_feature=[99])


def test_an_empty_array_of_constraints_is_none(small):
    models = one_score(*small, monotone_constraints=np.zeros(0)), one_score(*small)
    assert_array_equal(*(model.predict_proba(small[0]) for model in models))


@each_lightgbm_door
def test_forced_bins(door, small, tmp_path):
    path = tmp_path / "bins.json"
    path.write_text(json.dumps([{"feature": 0, "bin_upper_bound": [0.375]}]))
    model = door(*small, forcedbins_filename=str(path), max_bin=4)
    assert any(
        re.search(r"threshold=.*0\.375\b", one.trees.text) for one in model.__ordinal_model__.scores
    )
