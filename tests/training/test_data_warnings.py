"""The warnings: the result is what was asked for, but the data limit its worth."""

import contextlib

import lightgbm as lgb
import numpy as np
import pytest
import sklearn
from sample import ESTIMATORS, NEW, X, Y, loss

import ordinal_native as on


@contextlib.contextmanager
def one_warning(match):
    with pytest.warns(on.DataWarning, match=match) as caught:
        yield
    assert len(caught) == 1
    assert "tests" in caught[0].filename


@pytest.mark.parametrize("estimator", [on.LGBMOrdinalClassifier, on.LGBMOrdinalRegressor])
def test_one_huge_weight(estimator, rng):
    weight = np.where(np.arange(600) == 7, 1e6, 1)
    with pytest.warns(on.DataWarning) as caught:
        estimator().fit(X, Y, weight)
    assert "1e+06 at row 7" in str(caught[0].message)
    with one_warning("at row 7"):
        on.fit_thresholds(X[:, 0], Y, weight)
    estimator().fit(X, Y, rng.lognormal(size=600))


@pytest.mark.parametrize("stopping", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        on.LGBMOrdinalClassifier(thresholds=[1e4, 2e4, 5e4, 1e5]),
        on.LGBMOrdinalClassifier(learning_rate=5),
        on.SequentialOrdinalClassifier(learning_rate=9),
        on.LGBMOrdinalRegressor(learning_rate=9),
    ],
    ids=str,
)
def test_a_model_worse_than_the_frequencies(model, stopping):
    with one_warning(r"worse than the 1\.6\d* of always"):
        sklearn.clone(model).set_params(early_stopping=stopping).fit(X, Y)


def test_the_guard_in_train_and_cv():
    params = {"verbose": -1, "learning_rate": 1, "metric": "rps"}
    with one_warning("held-out log loss"):
        on.train(params, lgb.Dataset(X, Y), 200, [lgb.Dataset(*NEW)])
    with one_warning("held-out log loss"):
        on.cv(params, lgb.Dataset(X, Y), 200)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, on.LGBMOrdinalRegressor])
def test_noise_is_not_clearly_worse(estimator, rng):
    assert loss(estimator().fit(X, rng.permutation(Y))) < 1.7


def test_a_hopeless_training_ends_soon():
    with one_warning("worse than"):
        model = on.LGBMOrdinalClassifier(thresholds=[1e4, 2e4, 5e4, 1e5], n_jobs=1).fit(X, Y)
    assert model.n_estimators_ < 5000
