"""The default settings follow the table, yield to the user's, and learn what small tables hold."""

import itertools
import json
import pickle
import re
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pytest
from doors import distribution
from numpy.testing import assert_allclose, assert_array_equal
from sample import ESTIMATORS, X, Y, draw
from sklearn.base import clone

import ordinal_native as on
from ordinal_native._outcomes.target import Frequencies
from ordinal_native._training.defaults import Kind, default_params
from ordinal_native._training.reading import GivenRows, read_problem

ALL = [*ESTIMATORS, on.LGBMOrdinalRegressor]
each_estimator = pytest.mark.parametrize("estimator", ALL)
each_with_settings = pytest.mark.parametrize(
    "estimator", [one for one in ALL if one is not on.BlendedOrdinalClassifier]
)


def leaves(model):
    return [tree["num_leaves"] for tree in model.booster_.lightgbm.dump_model()["tree_info"]]


@pytest.mark.parametrize("kind", Kind.__args__)
def test_the_defaults_vary_smoothly_with_the_rows(kind):
    problem = read_problem(GivenRows(np.tile(X, 3), Y))
    by_size = [
        default_params(kind, problem, Frequencies(np.ones(5), round(rows)), {})
        for rows in np.geomspace(2, 1e9, 400)
    ]
    for name in by_size[0]:
        values = np.array([params[name] for params in by_size], float)
        step = max(0.21 * np.abs(values).max(), isinstance(by_size[0][name], int))
        assert np.abs(np.diff(values)).max() <= step, name
    assert by_size[-1]["learning_rate"] > 2 * by_size[0]["learning_rate"]


@each_with_settings
def test_params_give_the_same_model_and_are_not_written_back(estimator):
    model = estimator().fit(X, Y)
    assert model.get_params() == estimator().get_params()
    again = estimator(**model.params_).fit(X, Y)
    assert_array_equal(distribution(again, X), distribution(model, X))


@each_estimator
def test_params_are_saved(estimator, tmp_path):
    model = estimator().fit(X, Y)
    model.save_model(tmp_path / "model.txt")
    assert estimator.load(tmp_path / "model.txt").params_ == model.params_
    assert pickle.loads(pickle.dumps(model)).params_ == model.params_


@each_with_settings
def test_a_given_value_wins_under_any_alias(estimator):
    own = {"learning_rate": 0.2, "validation_fraction": 0.3, "refit": False, "early_stopping": 7}
    aliases = {"min_child_samples": 33, "reg_lambda": 0, "subsample": 0.9, "max_leaves": 5}
    main = {"min_data_in_leaf": 33, "lambda_l2": 0, "bagging_fraction": 0.9, "num_leaves": 5}
    params = estimator(**own, **aliases).fit(X, Y).params_
    assert params.items() >= (own | main | {"initial_leaves": 5}).items()


def test_a_given_sample_of_features_is_the_only_one():
    params = on.LGBMOrdinalClassifier(colsample_bytree=0.9).fit(np.tile(X, 2), Y).params_
    assert (params["feature_fraction"], params["feature_fraction_bynode"]) == (0.9, 1)


def test_trees_grow_unless_only_their_size_is_given():
    model = on.LGBMOrdinalClassifier(early_stopping=False, n_estimators=40, learning_rate=0.25)
    x, y = draw(3000, 0)
    growing = leaves(model.set_params(initial_leaves=3, num_leaves=6).fit(x, y))
    assert growing == [min(3 + i // 8, 6) for i in range(40)]
    assert leaves(model.set_params(initial_leaves=None).fit(x, y)) == [6] * 40
    with pytest.raises(ValueError, match="initial_leaves=7 exceeds num_leaves=6"):
        model.set_params(initial_leaves=7).fit(x, y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *itertools.product(["learning_rate"], [0, -1, np.nan, "fast"]),
        *itertools.product(["initial_leaves", "n_folds"], [1, 2.5, "4"]),
    ],
)
def test_bad_settings_are_named(name, value):
    estimator = on.BlendedOrdinalClassifier if name == "n_folds" else on.LGBMOrdinalClassifier
    with pytest.raises(ValueError, match=name):
        estimator(**{name: value}).fit(X, Y)


@each_estimator
def test_a_large_table_gives_the_same_model_at_any_n_jobs(estimator):
    x, y = draw(60_000, 0)
    x = np.column_stack([x, np.random.default_rng(0).integers(9, size=(len(x), 2))])
    one, two = (distribution(estimator(n_jobs=n).fit(x, y), x[:500]) for n in (1, 2))
    assert_array_equal(one, two)


def test_a_large_table_is_binned_once_and_held_out_once(monkeypatch):
    binned, from_matrix = [], lgb.Dataset._lazy_init
    monkeypatch.setattr(
        lgb.Dataset, "_lazy_init", lambda *a, **k: binned.append(1) or from_matrix(*a, **k)
    )
    x, y = draw(120_000, 0)
    blend = on.BlendedOrdinalClassifier().fit(x, y)
    assert (len(binned), blend.params_["n_folds"]) == (1, 1)
    assert_allclose(
        np.isfinite(blend.oof_proba_).mean(), blend.params_["validation_fraction"], 0.01
    )
    assert not on.LGBMOrdinalClassifier().fit(x, y).params_["refit"]


@pytest.mark.parametrize(("folds", "rows"), [(3, 600), (10, 150)])
def test_given_folds_leave_out_every_row(folds, rows):
    blend = on.BlendedOrdinalClassifier(n_folds=folds).fit(X[:rows], Y[:rows])
    assert len(blend.parts_["sequential"]) == folds
    assert np.isfinite(blend.oof_proba_).all()


def test_early_stopping_and_not_a_round_limit_ends_a_slow_training():
    model = on.LGBMOrdinalClassifier(learning_rate=0.001, refit=False).fit(X, Y)
    rounds = len(model.evals_result_["valid_0"]["ordinal_log_loss"])
    assert rounds == model.best_iteration_ + model.params_["early_stopping"] > 2000


@each_estimator
def test_labels_without_noise_end_too(estimator):
    model = estimator().fit(X, np.digitize(X[:, 0], [-1, 0, 1]))
    assert max(score.tree_count for score in model.__ordinal_model__.scores) < 5000


@pytest.mark.parametrize("link", ["probit", "logit", "cloglog", "loglog"])
@pytest.mark.parametrize("level", [0, 4])
def test_a_rare_segment_in_an_end_level_is_found(link, level, rng):
    flag = np.arange(5000) < 50
    y = np.where(flag, level, rng.integers(4, size=5000) + (level == 0))
    x = np.column_stack([flag, rng.normal(size=5000)])
    assert on.LGBMOrdinalClassifier(link).fit(x, y).predict_proba(x[flag])[:, level].mean() > 0.7
    booster = on.train({"verbose": -1}, lgb.Dataset(x, y), link=link)
    assert booster.predict_proba(x[flag])[:, level].mean() > 0.7


@each_estimator
def test_a_flag_on_22_rows_is_found(estimator):
    x, y = draw(2000, 0)
    flag = np.arange(2000) < 22
    x, y = np.column_stack([x, flag]), np.where(flag, 4, y)
    assert distribution(estimator().fit(x, y), x[flag])[:, 4].mean() > 0.7


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_fifty_rows_teach_a_plain_rule_at_any_seed(estimator, rng):
    x = rng.normal(size=(2050, 3))
    y = np.digitize(2 * x[:, 0] + rng.normal(size=2050) / 2, [-1, 1])
    for seed in range(6):
        assert estimator(random_state=seed).fit(x[:50], y[:50]).score(x[50:], y[50:]) > 0.74


@pytest.mark.parametrize("factor", [1e-2, 1e-7, 1e-20])
def test_train_takes_tiny_weights_as_those_of_mean_one(factor, rng):
    weight = rng.uniform(0.5, 1.5, len(Y))
    usual, tiny = (
        on.train({"verbose": -1, "lambda_l2": 1}, lgb.Dataset(X, Y, weight=one), 20)
        for one in (weight / weight.mean(), weight * factor)
    )
    assert_allclose(tiny.predict_proba(X), usual.predict_proba(X), atol=1e-4)


def test_a_clone_chooses_again():
    small = on.LGBMOrdinalClassifier().fit(X, Y)
    large = clone(small).fit(*draw(60_000, 0))
    assert large.params_["learning_rate"] > 3 * small.params_["learning_rate"]


def test_the_table_in_the_docs_is_the_code_s():
    page = (Path(__file__).parents[2] / "docs" / "defaults.md").read_text("utf-8")
    sizes, *lines = re.findall(r"^\| (Setting|`\w+`) \| (.*) \|$", page, re.MULTILINE)
    problem = read_problem(GivenRows(np.tile(X, 3), Y))
    by_size = [
        default_params("one score", problem, Frequencies(np.ones(5), int(rows)), {})
        for rows in sizes[1].replace(",", "").split("|")
    ]
    assert lines
    for name, shown in lines:
        values = [params[name.strip("`")] for params in by_size]
        assert_allclose(
            np.array(shown.split("|"), float), values, 0.3 * ("e-" in shown), err_msg=name
        )


def test_a_loss_that_only_creeps_down_ends_the_training():
    model = on.LGBMOrdinalClassifier().fit(X, Y, eval_set=[(X.copy(), Y)])
    curve = model.evals_result_["valid_0"]["ordinal_log_loss"]
    assert len(curve) < 3000
    assert model.best_score_["valid_0"]["ordinal_log_loss"] == min(curve)
    assert model.params_["validation_fraction"] is None


@pytest.mark.parametrize("params", [{}, {"linear_tree": True}, {"use_quantized_grad": True}])
def test_a_schedule_of_tree_sizes_wins(params):
    sizes = [31] * 3 + [9, 20]
    model = on.LGBMOrdinalClassifier(n_estimators=5, early_stopping=False, **params)
    model.fit(*draw(3000, 0), callbacks=[lgb.reset_parameter(max_leaves=sizes)])
    assert leaves(model) == sizes


def test_the_first_trees_have_room_for_forced_splits(tmp_path):
    def splits(depth):
        below = dict.fromkeys(["left", "right"], splits(depth + 1)) if depth < 2 else {}
        return {"feature": depth, "threshold": 0} | below

    (path := tmp_path / "splits.json").write_text(json.dumps(splits(0)), "utf-8")
    model = on.LGBMOrdinalClassifier(forcedsplits_filename=str(path)).fit(*draw(1500, 0))
    assert min(leaves(model)) >= 8


def test_nothing_is_printed(capfd):
    on.LGBMOrdinalClassifier(max_depth=8, boosting="goss").fit(X, Y)
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("ignore:The held-out log loss", "ignore:No tree could be split")
def test_a_refit_that_finds_fewer_splits_ends():
    """The held-out rows contradict the others, so all rows together give no split."""
    x = (np.arange(1000) % 2)[:, None]
    flipped = np.arange(1000) >= 550
    model = on.LGBMOrdinalClassifier(
        min_gain_to_split=30, validation="last", validation_fraction=0.45
    )
    rounds = []
    count = lgb.reset_parameter(lambda_l2=lambda i: rounds.append(i) or 1)
    own = lgb.early_stopping(20, verbose=False)
    rising = lambda y, proba: ("rounds", min(len(rounds), 5), True)  # noqa: E731
    model.set_params(metric="None").fit(
        x, x[:, 0] ^ flipped, eval_metric=rising, callbacks=[count, own]
    )
    assert model.params_["refit"]
    assert len(rounds) < 200
