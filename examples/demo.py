"""Predict party identification in the 1996 American National Election Studies (public domain)."""

import timeit
from importlib import resources

import lightgbm as lgb
import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

import ordinal_native as on
from ordinal_native import reference

with (resources.files("ordinal_native") / "data" / "anes96_party.csv").open() as file:
    table = np.loadtxt(file, delimiter=",", skiprows=1)
X, y = table[:, :-1], table[:, -1].astype(int)


def multiclass(rows: np.ndarray) -> lgb.Booster:
    """LightGBM's own objective, stopped early in the same way as ours."""
    fit, held = train_test_split(rows, test_size=0.15, stratify=y[rows], random_state=0)
    params = {"objective": "multiclass", "num_class": 7, "learning_rate": 0.05, "verbose": -1}
    params["num_threads"] = 1  # as we choose for so few rows
    train, valid = lgb.Dataset(X[fit], y[fit]), lgb.Dataset(X[held], y[held])
    return lgb.train(params | {"early_stopping_round": 50}, train, 2000, [valid])


names = "LGBMOrdinalClassifier", "BlendedOrdinalClassifier", "LightGBM multiclass"
proba = np.empty((len(names), len(y), 7))
for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
    proba[0, test] = on.LGBMOrdinalClassifier().fit(X[train], y[train]).predict_proba(X[test])
    proba[1, test] = on.BlendedOrdinalClassifier().fit(X[train], y[train]).predict_proba(X[test])
    proba[2, test] = multiclass(train).predict(X[test])

print("Party identification (7 levels) of 944 voters, American National Election Studies 1996")
print(f"{'held out, lower is better':26} {'ranked prob. score':>18} {'log loss':>9}")
for name, p in zip(names, proba, strict=True):
    rps, log_loss = on.metrics.ranked_probability_score(y, p), on.metrics.log_loss(y, p)
    print(f"{name:26} {rps:18.4f} {log_loss:9.3f}")

rng = np.random.default_rng(0)
score, rank = rng.normal(size=1_000_000), rng.choice(y, 1_000_000)
loss, label = on.OrdinalLoss(on.fit_thresholds(0 * y, y), n_threads=1), rank.astype(np.float32)
ours = min(timeit.repeat(lambda: loss.sklearn_obj(label, score), number=1, repeat=20))
scipy = min(timeit.repeat(lambda: reference.grad_hess(loss.thresholds, score, rank), number=1))
print(f"\nGradient and Hessian of a million rows, on one thread with {on.build_info()['simd']}:")
print(f"{1e3 * ours:.1f} ms, {scipy / ours:.0f}x faster than the same maths in SciPy")
