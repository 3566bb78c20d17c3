"""What is particular to LGBMOrdinalClassifier."""

import re

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from doors import one_score
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import entropy
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ordinal_native as on
from ordinal_native._inference.predictor import Predictor

LOSS = "ordinal_log_loss"


def classifier(**params):
    return on.LGBMOrdinalClassifier(**{"n_jobs": 1, "num_leaves": 7} | params)


def test_stops_early_by_default_and_can_be_told_not_to(xy):
    stopped = classifier().fit(*xy)
    curve = stopped.evals_result_["valid_0"][LOSS]
    assert stopped.best_iteration_ == stopped.booster_.num_trees() == np.argmin(curve) + 1
    assert len(curve) == stopped.best_iteration_ + stopped.params_["early_stopping"]
    for off in ({"early_stopping": False}, {"early_stopping_rounds": 0}):
        model = classifier(**off).fit(*xy)
        assert (model.booster_.num_trees(), model.evals_result_) == (100, {})
    assert classifier().fit(xy[0][:100], xy[1][:100]).evals_result_ == {}


def test_refit_trains_on_all_rows(xy):
    refitted, held = classifier().fit(*xy), classifier(refit=False).fit(*xy)
    whole = classifier(early_stopping=False, n_estimators=held.best_iteration_).fit(*xy)
    assert_array_equal(refitted.predict_proba(xy[0]), whole.predict_proba(xy[0]))
    assert not np.allclose(held.thresholds_, whole.thresholds_)


def test_eval_set_and_staged_predictions(xy):
    x, y, x_valid, y_valid = xy[0][:800], xy[1][:800] + 1, xy[0][800:], xy[1][800:] + 1

    def error(y_true, y_proba):
        return "error", np.mean(y_proba.argmax(axis=1) + 1 != y_true), False

    model = classifier().fit(
        x, y, eval_set=[(x, y), (x_valid, y_valid)], eval_metric=["rps", error]
    )
    assert list(model.evals_result_) == ["training", "valid_1"]
    curves, trees = model.evals_result_["valid_1"], model.best_iteration_
    staged = list(model.staged_predict_proba(x_valid))
    assert_allclose([on.metrics.log_loss(y_valid, p) for p in staged], curves[LOSS][:trees])
    assert_allclose(
        [np.mean(p != y_valid) for p in model.staged_predict(x_valid)], curves["error"][:trees]
    )
    assert_allclose(staged[-1], model.predict_proba(x_valid))
    assert model.best_score_["valid_1"][LOSS] == min(curves[LOSS])


def test_the_training_pair_may_have_weights_of_its_own(xy):
    (x, y), weight = xy, np.where(xy[1] == 0, 100, 1)
    model = classifier(n_estimators=9).fit(x, y, eval_set=[(x, y)], eval_sample_weight=[weight])
    expected = on.metrics.log_loss(y, model.predict_proba(x), sample_weight=weight)
    assert_allclose(model.best_score_["valid_0"][LOSS], expected, rtol=1e-6)


def test_a_metric_without_a_name_is_refused(xy):
    with pytest.raises(TypeError, match="such as 'rps'"):
        classifier().fit(*xy, eval_metric=on.metrics.ranked_probability_score)


@pytest.mark.parametrize("init", [None, "linear"])
def test_the_place_of_fixed_thresholds_does_not_matter(xy, link, init):
    near, far = (
        classifier(link=link, init=init, thresholds=np.add([-1, 0, 1], shift), n_estimators=20).fit(
            *xy
        )
        for shift in (0, 2.5)
    )
    assert_allclose(far.predict_proba(xy[0]), near.predict_proba(xy[0]), atol=1e-4)


def test_n_jobs_also_governs_prediction(xy, monkeypatch):
    model, used = classifier(n_jobs=2, n_estimators=2).fit(*xy), []
    sums = Predictor.tree_sums

    def spy(forest, data, spans, threads):
        used.append(threads)
        return sums(forest, data, spans, threads)

    monkeypatch.setattr(Predictor, "tree_sums", spy)
    model.set_params(n_jobs=1).predict(xy[0])
    model.set_params(nthread=3).predict(xy[0])
    assert used == [1, 3]


def test_weighted_search_with_several_metrics(xy, rng):
    scoring = {"ours": on.metrics.scorer("log_loss"), "theirs": "neg_log_loss"}
    search = GridSearchCV(classifier(n_estimators=5), {}, scoring=scoring, cv=2, refit=False)
    results = search.fit(*xy, sample_weight=rng.random(1200)).cv_results_
    assert_allclose(results["mean_test_ours"], results["mean_test_theirs"])


def test_callbacks_set_the_patience_and_the_schedule(xy):
    model = classifier().fit(*xy, callbacks=[lgb.early_stopping(70, verbose=False)])
    assert len(model.evals_result_["valid_0"][LOSS]) == model.best_iteration_ + 70
    schedule = lgb.reset_parameter(learning_rate=[0.2] * 400)
    scheduled = classifier(n_estimators=400).fit(*xy, callbacks=[schedule])
    trees = scheduled.booster_.lightgbm.dump_model()["tree_info"]
    assert {tree["shrinkage"] for tree in trees} == {0.2}


def test_pipeline_and_search_over_lightgbm_parameters(xy):
    x, y = xy[0], np.array(list("dcba"))[xy[1]]
    pipeline = make_pipeline(StandardScaler(), classifier(levels=list("dcba"), n_estimators=30))
    grid = {"lgbmordinalclassifier__min_split_gain": [100, 0]}
    search = GridSearchCV(pipeline, grid, scoring=on.metrics.scorer("rps"), cv=2).fit(x, y)
    assert search.best_index_ == 1
    assert -0.15 < on.metrics.scorer("rps")(search, x, y) < 0


def test_a_misspelt_parameter_is_refused(xy):
    with pytest.raises(ValueError, match=r"num_leafs .* Did you mean num_leaf"):
        classifier(num_leafs=3).fit(*xy)


def test_aliases_beat_our_defaults(xy):
    model = classifier(subsample=1, reg_lambda=0.5, eta=0.3, num_boost_round=3).fit(*xy)
    used = model.booster_.lightgbm.params
    assert [used[name] for name in ("bagging_fraction", "lambda_l2", "learning_rate")] == [
        1,
        0.5,
        0.3,
    ]
    assert classifier(boosting_type="GOSS", n_estimators=3).fit(*xy).booster_.num_trees() == 3


def test_categorical_feature_by_name_or_position(xy):
    frame = pd.DataFrame({"x": xy[0][:, 1], "code": np.digitize(xy[0][:, 0], [-1, 0, 1]) * 3 % 5})
    for model in (
        classifier(categorical_feature=["code"]).fit(frame, xy[1]),
        classifier().fit(frame, xy[1], categorical_feature=[1]),
    ):
        assert "cat_threshold" in model.booster_.lightgbm.model_to_string()
    with pytest.raises(ValueError, match="'cod'"):
        classifier(categorical_feature=["cod"]).fit(frame, xy[1])


@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix])
def test_contributions_and_importances(xy, layout):
    x = layout(xy[0])
    model = classifier(importance_type="gain").fit(x, xy[1])
    contributions = model.predict_contrib(x)
    assert_allclose(contributions.sum(axis=1), model.predict_latent(x), atol=1e-12)
    assert_array_equal(np.argsort(np.abs(contributions[:, :3]).mean(axis=0)), [2, 1, 0])
    assert_array_equal(np.argsort(model.feature_importances_), [2, 1, 0])
    with pytest.raises(ValueError, match="linear_tree"):
        classifier(linear_tree=True, n_estimators=5).fit(*xy).predict_contrib(xy[0])


@pytest.mark.filterwarnings("ignore:.*had none in training")
def test_linear_start_finds_a_linear_score_and_extrapolates(rng):
    x = rng.normal(size=(3000, 3)) * [1, 1000, 1e-3] + [0, 1e6, 0]
    slopes = np.array([1, -5e-4, 0])
    y = np.digitize((x - x.mean(axis=0)) @ slopes + rng.normal(size=3000), [-1, 0, 1])
    model = classifier(init="linear").fit(x, y)
    assert_allclose(model.__ordinal_model__.linear.slope[:2], slopes[:2], rtol=0.1)
    far = model.predict_latent([[5, 1e6, 0], [7, 1e6, 0], [np.inf, 1e300, np.nan]])
    assert_allclose(far[1] - far[0], 2, rtol=0.1)
    assert np.isfinite(far[2])
    with pytest.raises(ValueError, match="init='ridge'"):
        classifier(init="ridge").fit(x, y)


@pytest.mark.parametrize("thresholds", ["flexible", "equidistant", [-1.3, 0, 0.9]], ids=str)
def test_linear_start_with_categories_and_missing_values(xy, link, thresholds):
    x, y = xy
    kind = np.array(["c", "a", None, "b"])[np.digitize(x[:, 0], [-1, 0, 1])]
    frame = pd.DataFrame({"kind": kind, "x": np.where(x[:, 1] > 0.5, np.nan, x[:, 1])})
    model = classifier(init="linear", link=link, thresholds=thresholds, n_estimators=3).fit(
        frame, y
    )
    assert on.metrics.log_loss(y, model.predict_proba(frame)) < 0.85 * entropy(np.bincount(y))
    contributions = model.predict_contrib(frame)
    assert_allclose(contributions.sum(axis=1), model.predict_latent(frame), atol=1e-12)
    assert_allclose(contributions[:, :2].mean(axis=0), 0, atol=0.02)
    assert_allclose(list(model.staged_predict_proba(frame))[-1], model.predict_proba(frame))


def test_separable_labels_at_learning_rate_one(link):
    x, y = np.repeat(np.arange(4.0), 100)[:, None], np.repeat(range(4), 100)
    model = classifier(link=link, n_estimators=2000, learning_rate=1, early_stopping=False).fit(
        x, y
    )
    assert np.isfinite(model.predict_latent(x)).all()
    assert (np.diff(model.thresholds_) > 0).all()
    assert_array_equal(model.predict(x), y)


def test_class_weights_apply_to_the_validation_rows(xy, small):
    x, y = xy[0][300:], xy[1][300:]
    model = classifier(n_estimators=9, class_weight={0: 10}).fit(*small, eval_set=[(x, y)])
    expected = on.metrics.log_loss(y, model.predict_proba(x), sample_weight=np.where(y, 1, 10))
    assert_allclose(model.best_score_["valid_0"][LOSS], expected, rtol=1e-6)


def test_shift_and_scale_recover_the_units_of_a_binned_outcome(rng):
    x, edges = rng.integers(3, size=(4000, 1)), on.ScaledEdges([30, 40, 55, 80])
    y = np.digitize(35 + 15 * x[:, 0] + 12 * rng.normal(size=4000), edges.edges)
    model = on.LGBMOrdinalClassifier(thresholds=edges, learning_rate=0.3).fit(x, y)
    shift, scale = edges.shift_and_scale(model.thresholds_)
    assert 1 / scale == pytest.approx(12, rel=0.05)
    assert_allclose((model.predict_latent([[0], [1], [2]]) - shift) / scale, [35, 50, 65], atol=1.5)


@pytest.mark.parametrize(
    ("edges", "thresholds", "message"),
    [
        ([1, 2, 4], [0, 1, 2], "are not these edges"),
        ([1, 2, 4], [0, 1], "are not these edges"),
        ([1], [0], "scale cannot be found"),
    ],
)
def test_shift_and_scale_refuse_what_they_cannot_know(edges, thresholds, message):
    with pytest.raises(ValueError, match=message):
        on.ScaledEdges(edges).shift_and_scale(thresholds)


def test_a_label_between_two_levels_is_a_miss(small):
    model = one_score(*small)
    predicted = model.predict(small[0])
    assert model.score(small[0], predicted + 0.5 * (np.arange(300) < 30)) == 0.9


def test_progress_names_each_training_and_promises_only_known_rounds(xy, capfd):
    model = on.LGBMOrdinalClassifier(progress=True).fit(*xy)
    searching, final = (line.split("\r")[-1] for line in capfd.readouterr().err.strip().split("\n"))
    assert re.fullmatch(r"Score, finding the number of rounds: \d+ rounds \[[\d:]+\] *", searching)
    assert "training on all rows: 100%" in final
    assert f" {model.n_estimators_}/{model.n_estimators_} " in final


def test_a_misspelt_keyword_is_refused_even_if_it_is_none(small):
    with pytest.raises(TypeError, match="sampel_weight"):
        on.LGBMOrdinalClassifier().fit(*small, sampel_weight=None)
