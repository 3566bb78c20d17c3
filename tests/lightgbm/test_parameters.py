"""Parameters are checked in the same way at every door."""

import lightgbm as lgb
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
    with pytest.raises(ValueError, match=f"{name}={value!r}.*give"):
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
def test_text_for_a_flag_warns(door, small):
    with pytest.warns(UserWarning, match="refit='no'"):
        door(*small, refit="no")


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
    ("winner", "loser"),
    [
        ({"colsample_bytree": 0.4}, {"sub_feature": 0.9}),
        ({"lambda_l2": 50}, {"reg_lambda": 1}),
    ],
    ids=str,
)
def test_two_names_with_different_values_warn(door, winner, loser, small):
    with pytest.warns(UserWarning, match=f"{next(iter(winner))}=.* {next(iter(loser))}=") as caught:
        model = door(*small, **winner, **loser)
    assert len(caught) == 1
    assert_same(model, door(*small, **winner), small[0])


@each_lightgbm_door
def test_a_main_name_wins_wherever_it_stands(door, small):
    with pytest.warns(UserWarning, match="lambda_l2=50 overrides reg_lambda=1"):
        model = door(*small, reg_lambda=1, lambda_l2=50)
    assert_same(model, door(*small, lambda_l2=50), small[0])


@through(one_score, sequential, regressor)
def test_an_alias_against_an_argument_of_ours_warns(door, small):
    with pytest.warns(UserWarning, match=r"eta=0\.3 overrides learning_rate=0\.2"):
        model = door(*small, learning_rate=0.2, eta=0.3)
    assert_same(model, door(*small, learning_rate=0.3), small[0])


@each_lightgbm_door
def test_an_alias_overrides_a_default_in_silence(door, small):
    aliased = door(*small, eta=0.3, reg_lambda=9, colsample_bytree=0.5, sub_feature=0.5)
    assert_same(
        aliased, door(*small, learning_rate=0.3, lambda_l2=9, feature_fraction=0.5), small[0]
    )


@each_lightgbm_door
@pytest.mark.parametrize("name", ["pos_bagging_fraction", "neg_subsample", "sigmoid"])
def test_a_parameter_without_effect_warns(door, name, small):
    with pytest.warns(UserWarning, match=r"=0\.5 has no effect"):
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
