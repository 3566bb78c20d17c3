"""Scripts for ``lightgbm.LGBMClassifier`` run with our class in its place."""

import importlib.util
import inspect
import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from processes import run
from sample import NEW, X, Y
from scipy.stats import norm
from sklearn.metrics import log_loss

import ordinal_native as on

VALID = NEW[0][:400], NEW[1][:400]
QUICK = {"n_estimators": 8, "num_leaves": 4, "learning_rate": 0.2, "n_jobs": 1, "verbose": -1}
HAS_EVAL_X = "eval_X" in inspect.signature(lgb.LGBMClassifier.fit).parameters
WATCHED = {"eval_X": VALID[0], "eval_y": VALID[1]} if HAS_EVAL_X else {"eval_set": [VALID]}
both = pytest.mark.parametrize("cls", [lgb.LGBMClassifier, on.LGBMOrdinalClassifier])
with_several_scores = pytest.mark.parametrize(
    "cls", [on.SequentialOrdinalClassifier, on.BlendedOrdinalClassifier]
)
# LightGBM 4.6 makes up names for an array's columns, and scikit-learn then misses them.
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid .* LGBMClassifier was")


def score_count(cls):
    return 5 if cls is lgb.LGBMClassifier else 1


def trees(model):
    return getattr(model.booster_, "lightgbm", model.booster_)


def ours(**params):
    return on.LGBMOrdinalClassifier(**QUICK | params)


@both
def test_the_fitted_attributes(cls):
    model = cls(**QUICK).fit(X, Y, **WATCHED, feature_name=["age", "body mass", "noise"])
    assert (model.n_estimators_, model.n_classes_, model.n_features_in_) == (8, 5, 3)
    assert model.feature_name_ == trees(model).feature_name() == ["age", "body_mass", "noise"]
    assert cls(**QUICK).fit(X, Y).feature_name_ == ["Column_0", "Column_1", "Column_2"]


@both
@pytest.mark.parametrize("given", [{"eval_metric": "multi_logloss"}, {"metric": "multi_logloss"}])
def test_num_iteration_gives_the_probabilities_of_that_round(cls, given):
    model = cls(**QUICK, metric=given.get("metric"))
    model.fit(X, Y, **WATCHED, eval_metric=given.get("eval_metric"), eval_names=["held"])
    losses = [log_loss(VALID[1], model.predict_proba(VALID[0], num_iteration=n)) for n in (1, 3, 8)]
    assert_allclose(np.take(model.evals_result_["held"]["multi_logloss"], [0, 2, 7]), losses, 1e-6)
    first = model.predict_proba(X, num_iteration=1)
    assert_array_equal(model.predict(X, num_iteration=1), first.argmax(axis=1))
    for everything in (None, 0, -1, 99):
        assert_array_equal(model.predict_proba(X, num_iteration=everything), model.predict_proba(X))


@both
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_scores_leaves_and_contributions_agree(cls, method):
    model, x, scores = cls(**QUICK).fit(X, Y, **WATCHED), X[:10], score_count(cls)
    predict = getattr(model, method)
    for options, rounds in [({}, 8), ({"num_iteration": 3}, 3), ({"start_iteration": 6}, 2)]:
        raw = predict(x, raw_score=True, **options).reshape(10, scores)
        contributions = predict(x, pred_contrib=True, **options).reshape(10, scores, 4)
        assert_allclose(contributions.sum(axis=2), raw, atol=1e-12)
        assert predict(x, pred_leaf=True, **options).shape == (10, rounds * scores)
    leaves = predict(x, pred_leaf=True)[0]
    values = [trees(model).get_leaf_output(tree, int(leaf)) for tree, leaf in enumerate(leaves)]
    assert_allclose(np.reshape(values, (8, -1)).sum(axis=0), predict(x, raw_score=True)[0])
    middle = predict(x, raw_score=True, start_iteration=2, num_iteration=3)
    assert_allclose(np.reshape(values, (8, -1))[2:5].sum(axis=0), middle[0])


@both
def test_an_early_stopping_callback(cls):
    model = cls(**QUICK | {"n_estimators": 200, "learning_rate": 0.6})
    model.fit(X, Y, **WATCHED, callbacks=[lgb.early_stopping(3, verbose=False)])
    [curve] = model.evals_result_["valid_0"].values()
    assert model.n_estimators_ == model.best_iteration_ == np.argmin(curve) + 1 == len(curve) - 3


@both
@pytest.mark.parametrize("form", ["estimator", "booster", "path"])
def test_init_model_keeps_its_trees_and_adds_more(cls, form, tmp_path):
    first = cls(**QUICK | {"n_estimators": 3}).fit(X, Y, **WATCHED)
    first.booster_.save_model(tmp_path / "model")
    earlier = {"estimator": first, "booster": first.booster_, "path": tmp_path / "model"}[form]
    second = cls(**QUICK).fit(X, Y, **WATCHED, init_model=earlier)
    assert (first.n_estimators_, second.n_estimators_) == (3, 11)
    assert_allclose(second.predict_proba(X, num_iteration=3), first.predict_proba(X))
    assert log_loss(Y, second.predict_proba(X)) < log_loss(Y, first.predict_proba(X)) - 0.05


@both
def test_the_trees_learn_what_init_score_leaves(cls):
    def offsets(x):
        slopes = np.linspace(-1.6, 1.6, 5) if score_count(cls) > 1 else 1.2
        return np.multiply.outer(x[:, 0], slopes)

    plain, model = (cls(**QUICK, importance_type="gain") for _ in range(2))
    model.fit(X, Y, **WATCHED, init_score=offsets(X), eval_init_score=[offsets(VALID[0])])
    assert plain.fit(X, Y, **WATCHED).feature_importances_.argmax() == 0
    assert model.feature_importances_.argmax() == 1
    own = {"init_score": 0} if cls is on.LGBMOrdinalClassifier else {}
    score = model.predict(X, raw_score=True, **own).reshape(600, -1)[:, 0]
    assert abs(np.corrcoef(score, X[:, 0])[0, 1]) < 0.4


def test_predictions_take_the_offsets():
    model = ours().fit(X, Y, init_score=X[:, 0])
    score = model.predict(X, raw_score=True, init_score=0) + X[:, 0]
    below = model.predict_proba(X, init_score=X[:, 0]).cumsum(axis=1)[:, :-1]
    assert_allclose(below, norm.cdf(model.thresholds_ - score[:, None]), atol=1e-12)


def test_eval_x_and_eval_y_are_eval_set():
    sets = [VALID, (X[:100], Y[:100])]
    xs, ys = zip(*sets, strict=True)
    expected = ours().fit(X, Y, eval_set=sets).evals_result_
    assert ours().fit(X, Y, eval_X=xs, eval_y=ys).evals_result_ == expected
    for wrong in ({"eval_X": xs}, {"eval_X": xs, "eval_y": ys, "eval_set": sets}):
        with pytest.raises(ValueError, match="both eval_X and eval_y"):
            ours().fit(X, Y, **wrong)


def test_eval_metric_leads_early_stopping():
    model = ours(n_estimators=200, early_stopping=5)
    curves = model.fit(X, Y, **WATCHED, eval_metric="rank_mae").evals_result_["valid_0"]
    assert model.n_estimators_ == np.argmin(curves["rank_mae"]) + 1
    assert model.n_estimators_ != np.argmin(curves["ordinal_log_loss"]) + 1
    error = np.abs(model.predict(VALID[0], "median") - VALID[1]).mean()
    assert_allclose(min(curves["rank_mae"]), error)


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("multi_logloss", "ordinal_log_loss"),
        ("log_loss", "ordinal_log_loss"),
        ("ranked_probability_score", "rps"),
    ],
)
def test_a_metric_is_recorded_once_under_the_user_s_name(alias, name):
    curves = ours(metric=[alias, name]).fit(X, Y, **WATCHED).evals_result_["valid_0"]
    assert curves == {alias: ours(metric=name).fit(X, Y, **WATCHED).evals_result_["valid_0"][name]}


@both
def test_optuna_prunes_a_poor_trial(cls):
    optuna = pytest.importorskip("optuna")
    integration = pytest.importorskip("optuna_integration.lightgbm")

    def objective(trial):
        pruning = integration.LightGBMPruningCallback(trial, "multi_logloss")
        model = cls(**QUICK | {"learning_rate": [0.2, 0.001][trial.number]})
        model.fit(X, Y, **WATCHED, eval_metric="multi_logloss", callbacks=[pruning])
        return log_loss(VALID[1], model.predict_proba(VALID[0]))

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(1, n_warmup_steps=2))
    study.optimize(objective, n_trials=2)
    good, poor = study.trials
    assert (good.state.name, poor.state.name) == ("COMPLETE", "PRUNED")
    assert list(poor.intermediate_values) == [0, 1, 2]
    assert_allclose(good.intermediate_values[7], good.value, rtol=1e-6)


AUTOLOGGED = """
    import json, pathlib
    import lightgbm as lgb, mlflow, numpy as np
    import ordinal_native as on

    x = np.random.default_rng(0).normal(size=(400, 3))
    y = np.digitize(x[:, 0] + x[:, 2], [-1, 1])
    mlflow.set_tracking_uri(pathlib.Path("runs").absolute().as_uri())
    mlflow.set_experiment("both")
    mlflow.lightgbm.autolog(log_models=False, log_datasets=False)
    with mlflow.start_run() as active:
        model = on.LGBMOrdinalClassifier(n_estimators=4, n_jobs=1).fit(x, y)
        on.train({"verbose": -1}, lgb.Dataset(x, y), 2)
        seen = mlflow.get_run(active.info.run_id).data.params
    rps = on.metrics.scorer("rps")
    exec(pathlib.Path("example.py").read_text("utf-8"))
    logged = log_run(model, x, y)
    with mlflow.start_run() as stock:
        lgb.train({"verbose": -1}, lgb.Dataset(x, y), 2)
    opened = mlflow.sklearn.load_model(logged.model_uri)
    is_same = (opened.predict_proba(x) == model.predict_proba(x)).all()
    print(json.dumps([seen, mlflow.get_run(stock.info.run_id).data.params, bool(is_same)]))
"""


def test_mlflow_logs_the_estimator_and_never_sees_its_bare_trees(tmp_path):
    if importlib.util.find_spec("mlflow") is None:
        pytest.skip("needs mlflow")
    page = (Path(__file__).parents[2] / "docs" / "retraining.md").read_text("utf-8")
    example = page.rpartition("```python")[2].partition("```")[0]
    (tmp_path / "example.py").write_text(example, "utf-8")
    done = run(
        AUTOLOGGED,
        tmp_path,
        MLFLOW_DISABLE_TELEMETRY="true",
        DO_NOT_TRACK="true",
        MLFLOW_ALLOW_FILE_STORE="true",
    )
    assert done.returncode == 0, done.stderr
    of_ours, of_lightgbm, is_same = json.loads(done.stdout.splitlines()[-1])
    assert (of_ours, of_lightgbm["num_boost_round"], is_same) == ({}, "2", True)


def test_the_sequential_model_runs_callbacks_for_each_stage():
    rounds = []
    model = on.SequentialOrdinalClassifier(**QUICK)
    model.fit(
        X,
        Y,
        **WATCHED,
        eval_names=["held"],
        eval_metric="multi_logloss",
        callbacks=[lambda env: rounds.append(env)],
    )
    assert [env.iteration for env in rounds] == [*range(8)] * 4
    for env in rounds:
        assert ("held", "multi_logloss") in [result[:2] for result in env.evaluation_result_list]


def test_a_callback_stops_each_stage_as_the_parameter_does():
    params = QUICK | {"n_estimators": 200, "learning_rate": 0.5}
    expected = on.SequentialOrdinalClassifier(**params, early_stopping=3).fit(X, Y, **WATCHED)
    model = on.SequentialOrdinalClassifier(**params, early_stopping=False)
    model.fit(X, Y, **WATCHED, callbacks=[lgb.early_stopping(3, verbose=False)])
    assert max(stage.num_trees() for stage in model.stages_) < 100
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


def test_a_schedule_reaches_a_stage_that_has_no_validation_rows():
    low = VALID[1] < 3
    watched = {"eval_set": [(VALID[0][low], VALID[1][low])]}
    schedule = lgb.reset_parameter(learning_rate=[1e-6] * 8)
    model = on.SequentialOrdinalClassifier(**QUICK).fit(X, Y, **watched, callbacks=[schedule])
    assert np.ptp(model.predict_proba(X), axis=0).max() < 1e-3
    assert model.stages_[-1].num_trees() == 5  # 1 / learning_rate, as without a schedule


def test_the_sequential_model_reports_on_its_training_rows():
    curves = {}
    model = on.SequentialOrdinalClassifier(**QUICK)
    model.fit(X, Y, eval_set=[(X, Y), VALID], callbacks=[lgb.record_evaluation(curves)])
    assert list(curves) == ["training", "valid_1"]


@with_several_scores
@pytest.mark.parametrize("name", ["init_score", "init_model", "eval_metric"])
def test_several_scores_refuse_fit_arguments_for_one(cls, name):
    value = {"init_score": X[:, 0], "eval_metric": "rank_mae"}.get(name)
    with pytest.raises(ValueError, match=f"cannot take {name}.* use LGBMOrdinalClassifier"):
        cls().fit(X, Y, **{name: ours().fit(X, Y) if value is None else value})


@with_several_scores
def test_several_scores_refuse_prediction_options_for_one(cls):
    model = cls(n_jobs=1).fit(X[:60], Y[:60])
    for name in ("raw_score", "start_iteration", "num_iteration", "pred_leaf", "init_score"):
        with pytest.raises(ValueError, match=f"cannot take {name}"):
            model.predict(X, **{name: 1})
    assert_array_equal(model.predict_proba(X, num_iteration=-1), model.predict_proba(X))


def test_what_has_no_ordinal_meaning_is_refused():
    with pytest.raises(ValueError, match=r"init_score has 5 values .* no ordinal meaning"):
        ours().fit(X, Y, init_score=np.zeros((len(Y), 5)))
    with pytest.raises(TypeError, match="LGBMClassifier, which has no thresholds"):
        ours().fit(X, Y, init_model=lgb.LGBMClassifier(**QUICK).fit(X, Y))
    with pytest.raises(ValueError, match="'auc_mu' is not an ordinal metric"):
        ours().fit(X, Y, **WATCHED, eval_metric="auc_mu")
    with pytest.raises(ValueError, match="no ordinal meaning: add raw_score=True"):
        ours().fit(X, Y).predict_proba(X, start_iteration=2)
    with pytest.raises(TypeError, match="eval_group"):
        ours().fit(X, Y, eval_group=[[400]])
