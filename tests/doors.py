"""Every way to train, behind one signature: ``door(x, y, **params)`` gives a model."""

import lightgbm as lgb
import numpy as np
import pytest

import ordinal_native as on


def _arguments(x, y, levels=None, **params):
    quick = {"verbose": -1, "num_threads": 1, "force_col_wise": True}
    data = lgb.Dataset(x, y)
    return {"params": quick | params, "train_set": data, "num_boost_round": 5, "levels": levels}


def train(x, y, **params):
    return on.train(**_arguments(x, y, **params))


def cv(x, y, **params):
    result = on.cv(**_arguments(x, y, **params), nfold=2, return_cvbooster=True)
    return result["cvbooster"].boosters[0]


def one_score(x, y, **params):
    return on.LGBMOrdinalClassifier(**{"n_estimators": 5, "n_jobs": 1} | params).fit(x, y)


def sequential(x, y, **params):
    return on.SequentialOrdinalClassifier(**{"n_estimators": 5, "n_jobs": 1} | params).fit(x, y)


def blend(x, y, **params):
    return on.BlendedOrdinalClassifier(n_jobs=1, **params).fit(x, y)


def regressor(x, y, **params):
    return on.LGBMOrdinalRegressor(**{"n_estimators": 5, "n_jobs": 1} | params).fit(x, y)


def distribution(model, x):
    """Any model's probabilities. The regressor's are for y rounded up to 0, 1, 2 and so on."""
    if not isinstance(model, on.LGBMOrdinalRegressor):
        return model.predict_proba(x)
    count = min(len(model.thresholds_) + 1, 5)  # the tests' labels are 0..3 or 0..4
    return np.diff(model.predict_cdf(x, range(count)), prepend=0)


def through(*doors):
    return pytest.mark.parametrize("door", doors)


each_door = through(train, cv, one_score, sequential, blend, regressor)
each_door_with_levels = through(train, cv, one_score, sequential, blend)
each_lightgbm_door = through(train, cv, one_score, sequential, blend, regressor)
