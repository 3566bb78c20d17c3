"""The same loss in XGBoost."""

from importlib import resources

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose

import ordinal_native as on

PARAMS = {"max_depth": 3, "eta": 0.1, "nthread": 1}
OURS = PARAMS | {"base_score": 0, "disable_default_eval_metric": True}


@pytest.mark.parametrize("weighted", [False, True])
def test_two_classes_match_binary_logistic(xy, weighted, rng):
    data = xgb.DMatrix(xy[0], xy[1] >= 2, weight=rng.uniform(0.2, 3, 1200) if weighted else None)
    ours = xgb.train(OURS, data, 20, obj=on.OrdinalLoss([0], "logit").xgb_obj)
    theirs = xgb.train(PARAMS | {"objective": "binary:logistic", "base_score": 0.5}, data, 20)
    assert (ours.predict(data, pred_leaf=True) == theirs.predict(data, pred_leaf=True)).all()
    assert_allclose(ours.predict(data), theirs.predict(data, output_margin=True), atol=1e-5)


def test_five_classes_of_real_data_with_weights_and_early_stopping(rng):
    x = pd.read_csv(resources.files("ordinal_native") / "data" / "anes96_party.csv")
    y = np.array([0, 1, 2, 2, 2, 3, 4])[x.pop("target")]
    weight, parts = rng.integers(1, 3, len(y)), [np.arange(len(y)) % 3 == i for i in range(3)]
    train, valid, test = (xgb.DMatrix(x[rows], y[rows], weight=weight[rows]) for rows in parts)
    loss = on.OrdinalLoss(on.fit_thresholds(np.zeros(parts[0].sum()), y[parts[0]]))
    options = {"evals": [(valid, "valid")], "early_stopping_rounds": 10, "verbose_eval": False}
    model = xgb.train(OURS, train, 500, obj=loss.xgb_obj, custom_metric=loss.xgb_metric, **options)
    best = model[: model.best_iteration + 1]
    assert model.num_boosted_rounds() < 500
    held_out = np.average(loss.nll(best.predict(valid), y[parts[1]]), weights=weight[parts[1]])
    assert_allclose(model.best_score, held_out, atol=1e-5)
    fitted, frequencies = (
        loss.nll(scale * best.predict(test), y[parts[2]]).mean() for scale in (1, 0)
    )
    assert fitted < 0.9 * frequencies
