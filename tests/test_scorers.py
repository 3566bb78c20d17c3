"""The metrics inside scikit-learn's and LightGBM's loops."""

import pickle

import lightgbm as lgb
import numpy as np
import pytest
import sklearn
from doors import regressor
from numpy.testing import assert_allclose
from sample import X, Y
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate

import ordinal_native as on
from ordinal_native import metrics

WEIGHT = np.where(Y == 2, 6.0, 1.0)


def quick():
    return on.LGBMOrdinalClassifier(n_estimators=5, early_stopping=False, n_jobs=1)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def routed_scores(scorer, **params):
    model = quick().set_fit_request(sample_weight=False)
    scoring = {"ours": scorer, "unweighted": sklearn.metrics.get_scorer("neg_log_loss")}
    scoring["unweighted"].set_score_request(sample_weight=False)
    scoring["weighted"] = sklearn.metrics.get_scorer("neg_log_loss")
    scoring["weighted"].set_score_request(sample_weight=next(iter(params)))
    found = cross_validate(model, X, Y, cv=2, scoring=scoring, params=params, error_score="raise")
    assert np.abs(found["test_weighted"] - found["test_unweighted"]).min() > 1e-3
    return found


def test_a_scorer_takes_routed_weights(routing):
    found = routed_scores(metrics.scorer("log_loss"), sample_weight=WEIGHT)
    assert_allclose(found["test_ours"], found["test_weighted"])


def test_a_scorer_takes_weights_under_an_alias(routing):
    scorer = metrics.scorer("log_loss").set_score_request(sample_weight="importance")
    found = routed_scores(scorer, importance=WEIGHT)
    assert_allclose(found["test_ours"], found["test_weighted"])


def test_a_scorer_can_decline_the_weights(routing):
    scorer = metrics.scorer("log_loss").set_score_request(sample_weight=False)
    found = routed_scores(scorer, sample_weight=WEIGHT)
    assert_allclose(found["test_ours"], found["test_unweighted"])
    with pytest.raises(UnsetMetadataPassedError):
        routed_scores(scorer.set_score_request(sample_weight=None), sample_weight=WEIGHT)


@pytest.mark.parametrize("routed", [False, True])
def test_a_weighted_search_scores_as_with_scikit_learn_s_scorer(routed):
    with sklearn.config_context(enable_metadata_routing=routed):
        model, theirs = quick(), sklearn.metrics.get_scorer("neg_log_loss")
        if routed:
            model.set_fit_request(sample_weight=True)
            theirs.set_score_request(sample_weight=True)
        ours, expected = (
            GridSearchCV(model, {}, scoring=scorer, cv=2, refit=False)
            .fit(X, Y, sample_weight=WEIGHT)
            .best_score_
            for scorer in (metrics.scorer("log_loss"), theirs)
        )
    assert_allclose(ours, expected)


def test_log_loss_is_exact_for_tiny_probabilities_and_finite_for_0():
    tiny, zero = (metrics.log_loss([0], [[p, 1]], levels=[0, 1]) for p in (1e-89, 0))
    assert_allclose(tiny, 89 * np.log(10))
    assert -np.log(1e-300) < zero < np.inf


@pytest.mark.parametrize("name", ["rps", "log_loss", "rank_mae", "quadratic_kappa"])
def test_lgb_metric_pickles(name):
    loss = on.OrdinalLoss([-1.5, -0.5, 0.5, 1.5])
    data, metric = lgb.Dataset(X, Y, params={"verbose": -1}), metrics.lgb_metric(name, loss)
    data.construct()
    assert pickle.loads(pickle.dumps(metric))(X[:, 0], data) == metric(X[:, 0], data)


def test_lgb_metric_without_a_loss_pickles():
    metric, data = pickle.loads(pickle.dumps(metrics.lgb_metric("rps"))), lgb.Dataset(X, Y)
    model = on.train({"verbose": -1, "num_threads": 1}, data, 3, valid_sets=[data], feval=metric)
    expected = metrics.ranked_probability_score(Y, model.predict_proba(X))
    assert_allclose(model.best_score["training"]["rps"], expected)


@pytest.mark.parametrize("model", [quick(), LogisticRegression()], ids=["ours", "another"])
def test_cross_validation_scores_a_count_that_training_never_saw(model):
    y = np.array([0, 1, 2, 4, 5])[Y]
    y[0], y[-1] = 3, 6  # one between the others, and one above
    expected = []
    for train, test in KFold(2).split(X):
        proba = model.fit(X[train], y[train]).predict_proba(X[test])
        edges = np.unique(y)[:-1]
        below = proba @ (model.classes_[:, None] <= edges)
        expected.append(-np.mean((below - (y[test, None] <= edges)) ** 2))
    scoring = metrics.scorer("rps")
    assert_allclose(cross_val_score(model, X, y, cv=KFold(2), scoring=scoring), expected)


def test_kappa_counts_an_unseen_count_as_a_level():
    model, y = quick().fit(X, 2 * Y), np.r_[3, 2 * Y[1:]]
    expected = sklearn.metrics.cohen_kappa_score(y, model.predict(X, "kappa"), weights="quadratic")
    assert_allclose(metrics.scorer("quadratic_kappa")(model, X, y), expected)


def test_an_unseen_text_label_has_no_place():
    names = np.array(list("abcde"))
    model = quick().set_params(levels=names).fit(X, names[Y])
    with pytest.raises(ValueError, match="'z'"):
        metrics.scorer("rps")(model, X[:2], ["a", "z"])


def test_a_classifier_s_scorer_names_the_one_for_a_regressor(small):
    with pytest.raises((TypeError, ValueError), match=r"scorer\('crps'\)"):
        on.metrics.scorer("rps")(regressor(*small), *small)
