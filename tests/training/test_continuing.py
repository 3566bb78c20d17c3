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


def test_a_top_coded_batch_leaves_the_levels_within_its_range(old):
    x, y = draw(900, 1)
    model = by_fit(x, on.Ranges(y.clip(max=3), np.where(y >= 3, 4, y)), old)
    assert_allclose(*(one.predict_proba(NEW).mean(axis=0) for one in (model, old)), rtol=0.3)


def test_a_simulated_feature_does_not_predict_the_drawn_labels(old):
    x, y = draw(2000, 1)
    x, y = x[y < 4], y[y < 4]
    x["a"] = np.random.default_rng(0).random(len(y))
    assert by_train(x, y, old).predict_proba(x.assign(a=0.999))[:, 4].mean() < 0.2


def test_renumbered_codes_stay_categories(rng):
    def batch(codes):
        x = pd.DataFrame({"code": rng.choice(codes, 600)})
        return x, np.digitize(x.code % 3 + rng.normal(size=600) / 2, [0.5, 1.5])

    old = on.LGBMOrdinalClassifier().fit(*batch([3000, 10**8, 5003]), categorical_feature=["code"])
    model = by_fit(*batch([3000, 10**8, 5003, 9000, 9002]), old)
    assert model.predict([{"code": 9000}, {"code": 9002}]).tolist() == [0, 2]


def test_a_constructed_dataset_whose_codes_moved_is_refused(rng):
    def dataset(first, second):
        columns = {"p": rng.choice([*first], 300), "q": rng.choice([*second], 300)}
        frame, quiet = pd.DataFrame(columns).astype("category"), {"verbose": -1}
        y = frame.p.cat.codes % 2 + frame.q.cat.codes % 2
        return lgb.Dataset(frame, y, params=quiet, free_raw_data=False)

    old = on.train({"verbose": -1}, dataset("BCD", "BCD"), 9)
    with pytest.raises(ValueError, match="differs from init_model"):
        on.train({"verbose": -1}, dataset("ABCD", "BCDE").construct(), 3, init_model=old)
