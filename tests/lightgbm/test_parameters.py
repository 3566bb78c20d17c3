"""Parameters are checked in the same way at every door."""

import lightgbm as lgb
import numpy as np
import pytest
from doors import distribution, each_lightgbm_door, one_score, regressor, sequential, through
from numpy.testing import assert_array_equal
from sample import ESTIMATORS
from sklearn.base import clone

import ordinal_native as on


def assert_same(model, other, x):
    assert_array_equal(distribution(model, x), distribution(other, x))


@each_lightgbm_door
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learning_rate", -1),
        ("learning_rate", "fast"),
        ("eta", 0),
        ("n_estimators", 2.5),
        ("n_estimators", 0),
        ("num_leaves", 1),
        ("num_leaves", 2.5),
        ("colsample_bytree", 1.5),
    ],
)
def test_a_bad_value_is_named_as_the_user_spelt_it(door, name, value, small):
    with pytest.raises(ValueError, match=f"{name}={value!r}.*(give|see LightGBM's documentation)"):
        door(*small, **{name: value})


@pytest.mark.parametrize("function", [on.train, on.cv])
def test_a_bad_number_of_rounds(function, small):
    with pytest.raises(ValueError, match=r"num_boost_round=2\.5"):
        function({}, lgb.Dataset(*small), 2.5)


@through(one_score, sequential, regressor)
def test_a_refused_value_leaves_the_fitted_model(door, small):
    model = door(*small)
    with pytest.raises(ValueError, match="learning_rate=-1"):
        model.set_params(learning_rate=-1).fit(small[0][:, :2], small[1])
    assert_same(model, door(*small), small[0])


@through(one_score, sequential, regressor)
@pytest.mark.parametrize("wrong", [{"refit": "no"}, {"importance_type": "cover"}, {"n_jobs": 1.5}])
def test_a_bad_value_of_ours_is_refused(door, wrong, small):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))}="):
        door(*small, **wrong)


@pytest.mark.parametrize("cls", [*ESTIMATORS, on.LGBMOrdinalRegressor])
def test_a_user_s_attribute_is_no_parameter(cls, small):
    model = cls(n_jobs=1)
    model.note = "hi"
    assert model.fit(*small).note == "hi"
    assert "note" not in clone(model).get_params()


@through(one_score, sequential, regressor)
def test_a_parameter_can_be_set_as_an_attribute(door, small):
    model = door(*small)
    model.num_leaves = 2
    assert_same(model.fit(*small), door(*small, num_leaves=2), small[0])


@each_lightgbm_door
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"colsample_bytree": 0.4}, {"sub_feature": 0.9}),
        ({"lambda_l2": 50}, {"reg_lambda": 1}),
    ],
    ids=str,
)
def test_two_names_with_different_values_are_refused(door, first, second, small):
    with pytest.raises(
        ValueError, match=f"{next(iter(first))}=.* {next(iter(second))}=.* only one"
    ):
        door(*small, **first, **second)


@through(one_score, sequential, regressor)
def test_an_alias_against_an_argument_of_ours_is_refused(door, small):
    with pytest.raises(ValueError, match=r"learning_rate=0\.2 and eta=0\.3"):
        door(*small, learning_rate=0.2, eta=0.3)


@pytest.mark.parametrize("function", [on.train, on.cv])
def test_misspelt_or_contradicting_parameters_of_train(function, small):
    for params, own in ({"num_leafs": 2}, None), ({}, {"num_leafs": 2}):
        with pytest.raises(ValueError, match=r"num_leafs .* Did you mean num_leaf"):
            function(params, lgb.Dataset(*small, params=own))
    with pytest.raises(ValueError, match="num_iterations=3 and num_boost_round=4"):
        function({"n_estimators": 3}, lgb.Dataset(*small), 4)


@each_lightgbm_door
def test_an_alias_overrides_a_default_in_silence(door, small):
    aliased = door(*small, eta=0.3, reg_lambda=9, colsample_bytree=0.5, sub_feature=0.5)
    assert_same(
        aliased, door(*small, learning_rate=0.3, lambda_l2=9, feature_fraction=0.5), small[0]
    )


@each_lightgbm_door
@pytest.mark.parametrize("name", ["pos_bagging_fraction", "neg_subsample", "sigmoid"])
def test_a_parameter_of_another_objective_is_refused(door, name, small):
    with pytest.raises(ValueError, match=r"=0\.5 is for another objective"):
        door(*small, **{name: 0.5})


@pytest.mark.parametrize("patience", [0, -1])
@pytest.mark.filterwarnings("ignore:.*worse than")
def test_a_patience_of_zero_means_no_early_stopping(patience, small):
    (x, y), params = small, {"verbose": -1, "learning_rate": 1}  # it overfits at once
    off = {"callbacks": [lgb.early_stopping(patience, verbose=False)]}
    booster = on.train(params, lgb.Dataset(x, y), 20, [lgb.Dataset(x, 3 - y)], **off)
    assert (booster.num_trees(), booster.best_iteration) == (20, 0)
    assert len(on.cv(params, lgb.Dataset(x, y), 20, **off)["valid ordinal_log_loss-mean"]) == 20
    for eval_set in (None, [(x, 3 - y)]):
        model = on.LGBMOrdinalClassifier().fit(x, y, eval_set=eval_set, **off)
        assert_same(model, on.LGBMOrdinalClassifier(early_stopping=False).fit(x, y), x)


def test_a_bag_without_rows_is_refused(small):
    with pytest.raises(ValueError, match=r"bagging_fraction=0\.001 leaves"):
        one_score(*small, bagging_fraction=0.001)


def test_linear_trees_refuse_infinity(small):
    x, y = small
    infinite = np.where(x > 2, np.inf, x)
    with pytest.raises(ValueError, match=r"inf .*linear_tree"):
        one_score(infinite, y, linear_tree=True)
    with pytest.raises(ValueError, match=r"inf .*linear_tree"):
        one_score(x, y, linear_tree=True).predict(infinite)
