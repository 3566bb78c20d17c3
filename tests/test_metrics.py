"""The metrics, against values worked by hand."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier

import ordinal_native as on
from ordinal_native import metrics

LEVELS, SORTED = ["low", "medium", "high"], ["high", "low", "medium"]
Y = ["low", "high"]
PROBA = np.array([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])
RPS = [(0.5**2 + 0.2**2) / 2, (0.1**2 + 0.2**2) / 2]


def test_probability_metrics_in_either_column_order():
    for proba, classes in [(PROBA, LEVELS), (PROBA[:, [2, 0, 1]], SORTED)]:
        options = {"levels": LEVELS, "classes": classes, "sample_weight": [3, 1]}
        assert_allclose(
            metrics.ranked_probability_score(Y, proba, **options), np.dot(RPS, [0.75, 0.25])
        )
        assert_allclose(metrics.log_loss(Y, proba, **options), -np.log([0.5, 0.8]) @ [0.75, 0.25])


def test_the_column_order_is_never_guessed():
    with pytest.raises(ValueError, match="classes="):
        metrics.log_loss(pd.Categorical(Y, LEVELS, ordered=True), PROBA)
    with pytest.raises(ValueError, match=r"shape \(2, 3\).*levels="):
        metrics.log_loss([1, 3], PROBA)
    with pytest.raises(ValueError, match="row 0"):
        metrics.log_loss([1, 3], 2 * PROBA, levels=[1, 2, 3])


def test_label_metrics_count_levels_not_values():
    assert metrics.rank_mae(Y, ["high", "medium"], levels=LEVELS) == 1.5
    assert metrics.rank_mae([1, 10, 100], [100, 10, 10], levels=[1, 10, 100]) == 1
    assert metrics.rank_mae([10, 20, 30], [30, 20, 20]) == 1
    for metric in metrics.rank_mae, metrics.quadratic_kappa:
        for labels in [1, 2, 5], ["1", "2", "5"], LEVELS:
            with pytest.raises(ValueError, match="levels="):
                metric(labels, labels[::-1])
    # Squared distances: 1 observed, and (0 + 4 + 9 + 1) / 2 expected by chance.
    assert_allclose(metrics.quadratic_kappa([0, 3], [0, 2], levels=range(4)), 1 - 1 / 7)


def test_scorer_for_another_library_s_estimator():
    x, y = np.zeros((4, 1)), ["low", "low", "medium", "high"]
    prior = DummyClassifier().fit(x, y)
    expected = -np.mean([0.25 + 0.0625] * 3 + [0.25 + 0.5625]) / 2
    assert_allclose(metrics.scorer("rps", levels=LEVELS)(prior, x, y), expected)
    with pytest.raises(ValueError, match=r"no scorer 'accuracy'.*crps"):
        metrics.scorer("accuracy")


def test_a_scorer_says_how_to_judge_a_booster(small):
    booster = on.train({"verbose": -1}, lgb.Dataset(*small), 2)
    with pytest.raises(TypeError, match=r"OrdinalBooster.*ranked_probability_score"):
        metrics.scorer("rps")(booster, *small)


def test_lgb_metric_with_a_fixed_loss(xy):
    loss, data = on.OrdinalLoss([-1, 0, 1]), lgb.Dataset(*xy)
    params = {"objective": loss, "verbose": -1, "num_threads": 1}
    model = lgb.train(params, data, 5, [data], feval=metrics.lgb_metric("rps", loss))
    expected = metrics.ranked_probability_score(xy[1], loss.predict_proba(model.predict(xy[0])))
    assert_allclose(model.best_score["training"]["rps"], expected)
    with pytest.raises(ValueError, match="loss="):
        lgb.train(params, data, 1, [data], feval=metrics.lgb_metric("rps"))


def test_a_training_leaves_no_thresholds_on_its_datasets(small):
    data, metric = lgb.Dataset(*small), on.metrics.lgb_metric("rps")
    on.train({"verbose": -1}, data, 2, [data], feval=metric)
    with pytest.raises(ValueError, match="has no thresholds here"):
        metric(np.zeros(300), data)
