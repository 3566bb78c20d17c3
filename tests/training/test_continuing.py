"""A model that is continued on a new batch keeps its levels, and learns new categories."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ordinal_native as on


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"a": rng.normal(size=rows), "town": rng.choice(["Oslo", "Rome"], rows)})
    return x, np.digitize(x.a + (x.town == "Oslo") + rng.normal(size=rows), [-1, 0.5, 0.6, 3.4])


def by_fit(x, y, old):
    return on.LGBMOrdinalClassifier(n_jobs=1).fit(x, y, init_model=old)


def by_train(x, y, old):
    params = {"verbose": -1, "num_threads": 1, "num_leaves": 4}
    return on.train(params, lgb.Dataset(x, y), 30, init_model=old)


NEW = draw(2000, 9)[0]
each_way = pytest.mark.parametrize("continued", [by_fit, by_train])


@pytest.fixture(scope="module")
def old():
    return on.LGBMOrdinalClassifier(n_jobs=1).fit(*draw(4000, 0))


@each_way
@pytest.mark.parametrize("level", [0, 2, 4])
def test_a_level_that_the_batch_lacks_keeps_about_its_probability(old, continued, level):
    x, y = draw(600, 1)
    model = continued(x[y != level], y[y != level], old)
    before, after = (one.predict_proba(NEW)[:, level].mean() for one in (old, model))
    assert after == pytest.approx(before, rel=0.3)


@each_way
def test_a_new_category_is_learned_and_the_known_ones_keep_their_codes(old, continued, tmp_path):
    x, y = draw(900, 1)
    x.loc[:299, "town"], y[:300] = "Lima", 4
    x["town"] = x.town.replace("Rome", " rome")
    continued(x, y, old).save_model(tmp_path / "model")
    model, trees = on.load(tmp_path / "model"), old.n_estimators_
    lima, unseen = (
        model.predict_proba(NEW.assign(town=one))[:, 4].mean() for one in ("Lima", "Ulm")
    )
    assert lima > unseen + 0.3
    assert model.__ordinal_model__.features.categories == [["Oslo", "Rome", "Lima"]]
    assert_allclose(model.predict_proba(x, num_iteration=trees), old.predict_proba(x))
