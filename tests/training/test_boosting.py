"""`train` and `cv`."""

import copy

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on

PARAMS = {"verbose": -1, "num_threads": 1, "num_leaves": 7, "force_col_wise": True}
LOSS = "ordinal_log_loss"


def split(x, y, **columns):
    return [
        lgb.Dataset(x[rows], y[rows], **{name: values[rows] for name, values in columns.items()})
        for rows in np.s_[:800, 800:]
    ]


def log_loss(booster, x, y, weight=None, **options):
    proba = booster.predict_proba(x, **options)[np.arange(len(y)), y]
    return np.average(-np.log(proba), weights=weight)


def test_learning_beats_frozen_quantiles(xy, link):
    x, y = xy
    frozen = on.fit_thresholds(np.zeros(800), y[:800], link=link)
    learned, fixed = (
        on.train(PARAMS, split(x, y)[0], 60, link=link, thresholds=t) for t in ("flexible", frozen)
    )
    assert_array_equal(fixed.thresholds, frozen)
    assert log_loss(learned, x[800:], y[800:]) < log_loss(fixed, x[800:], y[800:])
    best = on.fit_thresholds(learned.predict_latent(x[:800]), y[:800], link=link)
    assert_allclose(learned.thresholds, best, atol=0.06)


def test_fixed_thresholds_equal_the_plain_objective(xy):
    """Cauchit is the link whose trees grow on the true Hessian in both."""
    ours = on.train(PARAMS, lgb.Dataset(*xy), 10, link="cauchit", thresholds=[-1, 0, 1])
    loss = on.OrdinalLoss([-1, 0, 1], "cauchit")
    plain = lgb.train(PARAMS | {"objective": loss}, lgb.Dataset(*xy), 10)
    assert_array_equal(ours.predict_latent(xy[0]), plain.predict(xy[0]))


@pytest.mark.parametrize("extra", [{"lambda_l2": 3}, {"linear_tree": True}], ids=str)
def test_fixed_thresholds_may_lie_far_from_zero(xy, link, extra, tmp_path):
    (x, y), cuts = xy, np.array([-1.5, 0, 1])
    near = on.train(
        PARAMS | extra | {"boost_from_average": True},
        split(x, y)[0],
        30,
        link=link,
        thresholds=cuts,
    )
    train, valid = split(x, y)
    own = on.OrdinalLoss(cuts + 20, link).lgb_metric
    far = on.train(
        PARAMS | extra | {"metric": "None"},
        train,
        30,
        [valid],
        link=link,
        thresholds=cuts + 20,
        feval=own,
    )
    assert_array_equal(far.thresholds, cuts + 20)
    assert_allclose(far.predict_latent(x), near.predict_latent(x) + 20, atol=1e-4)
    assert_allclose(far.best_score["valid_0"][LOSS], log_loss(far, x[800:], y[800:]))
    far.save_model(tmp_path / "far")
    assert_array_equal(lgb.Booster(model_file=tmp_path / "far").predict(x), far.predict_latent(x))


def test_fixed_thresholds_without_features_give_the_best_constant():
    x, y = np.zeros((100, 1)), np.arange(100) < 30
    with pytest.warns(UserWarning, match="thresholds-only"):
        booster = on.train(PARAMS, lgb.Dataset(x, y), 3, thresholds=[-9])
    assert_allclose(booster.predict_proba(x[:1]), [[0.7, 0.3]])


@pytest.mark.parametrize(
    ("structure", "ratios"),
    [("equidistant", [1, 1]), ("symmetric", [1, 1]), (on.ScaledEdges([10, 20, 50]), [1, 3])],
)
def test_structures_hold(xy, structure, ratios):
    booster = on.train(PARAMS, lgb.Dataset(*xy), 30, thresholds=structure)
    widths = np.diff(booster.thresholds)
    assert_allclose(widths / widths[0], ratios, rtol=1e-9)
    assert widths.sum() > 1.3 * np.ptp(booster.__ordinal_model__.history[0])


@pytest.mark.parametrize("extra", [{}, {"feature_fraction": 0.3, "min_gain_to_split": 8}])
def test_early_stopping_reproduces_its_best_score(xy, extra, rng):
    (x, y), weight, record = xy, rng.integers(1, 4, 1200), {}
    train, valid = split(x, y, weight=weight)
    callbacks = [lgb.early_stopping(15, verbose=False), lgb.record_evaluation(record)]
    booster = on.train(
        PARAMS | extra, train, 500, [train, valid], callbacks, valid_names=["a", "b"]
    )
    curve = record["b"][LOSS]
    assert booster.best_score["b"][LOSS] == min(curve)
    assert_allclose(log_loss(booster, x[800:], y[800:], weight[800:]), min(curve), rtol=1e-12)
    assert booster.best_iteration == booster.num_trees() == booster.lightgbm.num_trees()
    if extra:  # some rounds added no tree
        assert booster.num_trees() < np.argmin(curve)
    else:
        early = log_loss(booster, x[800:], y[800:], weight[800:], num_iteration=5)
        assert_allclose(early, curve[4], rtol=1e-12)


def test_aliases_and_the_callers_params(xy):
    params = {"eta": 0.3, "n_estimators": 7, "n_jobs": 1, "verbosity": -1, "max_leaves": 3}
    given = dict(params)
    booster = on.train(params, lgb.Dataset(*xy))
    assert (booster.num_trees(), booster.lightgbm.feature_importance().sum()) == (7, 14)
    assert params == given
    train, valid = split(*xy)
    assert 0 < on.train(PARAMS | {"n_iter_no_change": 3}, train, 900, valid).best_iteration < 300


def test_named_and_custom_metrics(xy):
    x, y = xy

    def top_fraction(score, data):
        return "top", data.ordinal_loss.predict_proba(score)[:, -1].mean(), True

    train, valid = split(x, y + 1)
    feval = [top_fraction, on.metrics.lgb_metric("quadratic_kappa")]
    booster = on.train(PARAMS | {"metric": "rps,rank_mae"}, train, 20, [valid], feval=feval)
    proba, scores = booster.predict_proba(x[800:]), booster.best_score["valid_0"]
    assert list(scores) == ["rps", "rank_mae", "top", "quadratic_kappa"]
    assert_allclose(scores["rps"], on.metrics.ranked_probability_score(y[800:], proba))
    assert_allclose(scores["top"], proba[:, -1].mean())
    by_the_mean = on.metrics.quadratic_kappa(y[800:], np.rint(proba @ range(4)))
    assert by_the_mean + 0.02 < scores["quadratic_kappa"] < 0.8


@pytest.mark.parametrize(
    "extra",
    [
        {"data_sample_strategy": "goss"},
        {"bagging_fraction": 0.6, "bagging_freq": 1},
        {"use_quantized_grad": True},
        {"linear_tree": True},
    ],
    ids=str,
)
def test_lightgbm_options(xy, extra):
    x, y = xy
    assert log_loss(on.train(PARAMS | extra, split(x, y)[0], 50), x[800:], y[800:]) < 0.95


def test_init_score_is_honoured(xy):
    x, y = xy
    offset = 5 + 1.5 * x[:, 0]
    train, valid = split(x[:, 1:], y, init_score=offset)
    booster = on.train(PARAMS, train, 20, [valid])
    held_out = log_loss(booster, x[800:, 1:], y[800:], init_score=offset[800:])
    assert_allclose(held_out, booster.best_score["valid_0"][LOSS])
    assert held_out < 0.9
    with pytest.raises(ValueError, match="init_score="):
        booster.predict_proba(x[:, 1:])
    with pytest.raises(ValueError, match=r"valid_sets\[0\] has none"):
        on.train(PARAMS, train, 1, [split(x[:, 1:], y)[1]])
    with pytest.raises(
        ValueError, match="cannot be continued, because it was trained with init_score"
    ):
        on.train(PARAMS, lgb.Dataset(x[:, 1:], y), 1, init_model=booster)


def test_init_model_continues(xy, tmp_path):
    x, y = xy
    whole, half = (on.train(PARAMS, split(x, y)[0], rounds) for rounds in (20, 10))
    half.save_model(tmp_path / "half.txt")
    for start in (half, tmp_path / "half.txt"):
        continued = on.train(PARAMS, split(x, y)[0], 10, init_model=start)
        assert_allclose(continued.predict_proba(x), whole.predict_proba(x), atol=1e-6)
        assert_array_equal(continued.predict_proba(x, 10), half.predict_proba(x))
    train, valid = split(x, y)
    stopped = on.train(PARAMS | {"early_stopping": 5}, train, 500, [valid], init_model=half)
    assert_allclose(log_loss(stopped, x[800:], y[800:]), stopped.best_score["valid_0"][LOSS])
    with pytest.raises(ValueError, match="pass link='probit'"):
        on.train(PARAMS, lgb.Dataset(x, y), link="logit", init_model=half)
    with pytest.raises(TypeError, match="no thresholds"):
        on.train(PARAMS, lgb.Dataset(x, y), init_model=half.lightgbm)
    with pytest.raises(ValueError, match="fitted on 3"):
        on.train(PARAMS, lgb.Dataset(x[:, :2], y), init_model=half)


def test_init_model_keeps_its_category_codes(xy):
    x, y = xy
    frame = pd.DataFrame(
        {"c": pd.Categorical(np.array(list("abc"))[np.digitize(x[:, 0], [-1, 1])])}
    )
    first = on.train(PARAMS, lgb.Dataset(frame, y), 10)
    reordered = frame.assign(c=frame.c.cat.reorder_categories(list("cab")))
    same, other = (
        on.train(PARAMS, lgb.Dataset(f, y), 5, init_model=first) for f in (frame, reordered)
    )
    assert_array_equal(same.predict_proba(frame), other.predict_proba(frame))


@pytest.mark.parametrize(
    ("levels", "declared"),
    [
        (["low", "mid", "high", "top"], False),
        (["low", "mid", "high", "top"], True),
        ([40, 30, 20, 10], True),
        ([0.1, 0.2, 0.3, 0.4], False),
        ([20240101, 20240102, 20240103, 20240104], False),
    ],
)
def test_labels_that_lightgbm_cannot_hold(xy, levels, declared):
    x, y = xy
    labels = pd.Categorical.from_codes(y, levels, ordered=True) if declared else np.array(levels)[y]
    expected = on.train(PARAMS, split(x, y)[0], 5).predict_proba(x)
    train, valid = split(x, labels)
    for _ in range(2):  # a Dataset can be used again
        booster = on.train(PARAMS, train, 5, [valid], levels=None if declared else levels)
        assert booster.levels.tolist() == levels
        assert_array_equal(booster.predict_proba(x), expected)


@pytest.mark.parametrize(
    "table",
    [pd.DataFrame, pl.DataFrame, lambda x: pl.DataFrame(x).cast({"c": pl.Categorical}), pa.table],
)
def test_text_columns_are_categories(xy, table):
    x, y = xy
    columns = {"a": x[:, 1], "c": np.array(list("uwv"))[np.digitize(x[:, 0], [-1, 1])].tolist()}
    plain, given = pd.DataFrame(columns).astype({"c": "category"}), table(columns)
    expected = on.train(PARAMS, lgb.Dataset(plain[:800], y[:800]), 9).predict_proba(plain)
    train, valid = lgb.Dataset(given[:800], y[:800]), lgb.Dataset(given[800:], y[800:])
    booster = on.train(PARAMS, train, 9, [valid])
    assert_allclose(booster.predict_proba(given), expected)
    assert_allclose(booster.best_score["valid_0"][LOSS], log_loss(booster, given[800:], y[800:]))


def test_a_validation_set_needs_the_same_columns(xy):
    frame, y = pd.DataFrame(xy[0], columns=list("abc")), xy[1]
    for wrong, cure in [(frame[list("cb")], "lacks the column"), (xy[0][:, :2], "same columns")]:
        with pytest.raises(ValueError, match=cure):
            on.train(PARAMS, lgb.Dataset(frame, y), 1, [lgb.Dataset(wrong, y)])


def test_misplaced_arguments_are_named(xy):
    with pytest.raises(ValueError, match="pass it as link="):
        on.train(PARAMS | {"link": "logit"}, lgb.Dataset(*xy))
    with pytest.raises(TypeError, match="pass it by keyword"):
        on.train(PARAMS, lgb.Dataset(*xy), 1, [lgb.Dataset(*xy)], ["valid"])


def test_built_and_subset_datasets(xy):
    x, y = xy
    frame = pd.DataFrame({"a b": x[:, 0], "c": pd.Categorical(np.where(x[:, 1] > 0, "u", "v"))})
    expected = on.train(PARAMS, lgb.Dataset(frame, y), 5).predict_proba(frame)
    built = lgb.Dataset(frame, y, params=PARAMS).construct()
    for data in (built, built.subset(range(1200))):
        booster = on.train(PARAMS, data, 5)
        assert_array_equal(booster.predict_proba(frame), expected)
    assert_array_equal(booster.predict_proba(frame[["c", "a b"]]), expected)


@pytest.mark.parametrize("column", ["label", "weight", "init_score"])
@pytest.mark.parametrize("where", [0, 1])
def test_nan_is_caught_before_lightgbm_hides_it(xy, column, where):
    columns = {"weight": np.ones(1200), "init_score": np.ones(1200)}
    datasets = split(xy[0], xy[1].astype(float), **columns)
    getattr(datasets[where], column)[7] = np.nan
    with pytest.raises(ValueError, match=f"{column} of .* is nan at row 7"):
        on.train(PARAMS, datasets[0], 1, datasets[1:])


@pytest.mark.parametrize(
    "extra",
    [
        {"boosting_type": "dart"},
        {"boosting": "rf"},
        {"application": "multiclass"},
        {"num_class": 4},
        {"metric": "l2"},
        {"is_unbalance": True},
    ],
    ids=str,
)
def test_refused_parameters(xy, extra):
    with pytest.raises(ValueError, match=str(*extra.values())):
        on.train(PARAMS | extra, lgb.Dataset(*xy))


@pytest.mark.parametrize("fill", [0, np.nan, 3])
def test_useless_features_give_the_frequencies(xy, fill):
    x, y = np.full((1200, 2), float(fill)), xy[1]
    train, valid = split(x, y)
    with pytest.warns(UserWarning, match="thresholds-only"):
        booster = on.train(PARAMS | {"early_stopping": 3}, train, 50, [valid])
    assert_allclose(booster.predict_proba(x[:1])[0], np.bincount(y[:800]) / 800)
    with pytest.warns(UserWarning, match="thresholds-only"):
        result = on.cv(PARAMS, lgb.Dataset(x, y), 2)
    assert_allclose(result[f"valid {LOSS}-mean"], log_loss(booster, x, y), atol=0.01)


def test_separable_labels_at_learning_rate_one(link):
    x = np.linspace(0, 1, 400)[:, None]
    y = np.repeat(range(4), 100)
    booster = on.train(
        PARAMS | {"learning_rate": 1, "max_bin": 500, "min_data_in_bin": 1},
        lgb.Dataset(x, y),
        2000,
        link=link,
    )
    assert np.isfinite(booster.predict_latent(x)).all()
    assert (np.diff(booster.thresholds) > 0).all()
    assert log_loss(booster, x, y) < 0.01


def test_noisy_labels_converge_at_learning_rate_one(xy, link):
    x, y = np.digitize(xy[0][:, :1], [-1, 0, 1]), xy[1]  # 4 cells, so the optimum is reachable
    booster = on.train(PARAMS | {"learning_rate": 1}, lgb.Dataset(x, y), 150, link=link)
    score = booster.predict_latent(x)
    grad = on.OrdinalLoss(booster.thresholds, link).grad_hess(score, y)[0]
    assert_allclose(np.bincount(x[:, 0], grad), 0, atol=1e-2)
    assert_allclose(booster.thresholds, on.fit_thresholds(score, y, link=link), atol=1e-4)


def test_cv_folds_equal_separate_training(xy, tmp_path):
    x, y = xy
    folds = [(np.arange(800), np.arange(800, 1200)), (np.arange(400, 1200), np.arange(400))]
    params = PARAMS | {"early_stopping_round": 5}
    result = on.cv(
        params, lgb.Dataset(x, y), 300, folds, return_cvbooster=True, eval_train_metric=True
    )
    boosters = result["cvbooster"].boosters
    losses = [log_loss(b, x[held], y[held]) for b, (_, held) in zip(boosters, folds, strict=True)]
    assert_allclose(np.mean(losses), result[f"valid {LOSS}-mean"][-1], rtol=1e-12)
    for booster, (fit, _) in zip(boosters, folds, strict=True):
        alone = on.train(PARAMS, lgb.Dataset(x, y).subset(fit), booster.num_trees())
        assert_allclose(booster.thresholds, alone.thresholds, rtol=1e-6)
    for all_folds in result["cvbooster"], copy.deepcopy(result)["cvbooster"]:
        assert_array_equal(all_folds.predict_proba(x)[1], boosters[1].predict_proba(x))
    with pytest.raises(TypeError, match=r"each of \.boosters"):
        result["cvbooster"].save_model(tmp_path / "folds")
    assert not list(tmp_path.iterdir())


def test_cv_with_half_stars_and_a_level_missing_from_a_fold(xy):
    stars = xy[1] / 2 + 0.5
    stars[0] = 2.5
    seen = []

    def note(fit, held, params):
        seen.append(fit)
        return fit, held, params

    with pytest.warns(UserWarning, match="least populated"):
        result = on.cv(
            PARAMS,
            lgb.Dataset(xy[0], stars),
            20,
            nfold=3,
            metrics="rps",
            fpreproc=note,
            levels=[0.5, 1, 1.5, 2, 2.5],
        )
    assert len(seen) == 3
    assert sorted(result) == ["valid rps-mean", "valid rps-stdv"]
    assert (np.diff(result["valid rps-mean"]) < 0).all()


def test_a_dataset_can_be_used_again_with_other_levels(small):
    x, y = small
    data, params = lgb.Dataset(x, y + 1, free_raw_data=False), {"verbose": -1}
    as_text = on.train(params, data, 3, levels=["1", "2", "3", "4"])
    assert_array_equal(on.train(params, data, 3).predict_proba(x), as_text.predict_proba(x))
