"""Write the fixtures of a release: its pickles, model files and predictions.

usage: python tools/fixtures.py FOLDER

It uses public names only, so it runs with any release. Files that exist are left as they are.
"""

import json
import pickle
import sys
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

import ordinal_native as on

LEVELS = ["low", "mid", "high"]
SMALL = {"n_estimators": 3, "num_leaves": 3, "n_jobs": 1}
PARAMS = {"verbose": -1, "num_threads": 1, "num_leaves": 3}


def sample() -> tuple[pd.DataFrame, np.ndarray]:
    """A number with missing values, a text column, and ranks."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    rank = np.digitize(x.sum(axis=1) + rng.normal(size=200), [-1, 1])
    kind = np.array(["a", "b", "c"])[np.digitize(x[:, 1], [-0.5, 0.5])]
    return pd.DataFrame({"x": np.where(x[:, 0] > 1.5, np.nan, x[:, 0]), "kind": kind}), rank


def models(X: pd.DataFrame, rank: np.ndarray) -> dict[str, Any]:
    """One fitted model of each class."""
    y, shared = np.array(LEVELS)[rank], {"levels": LEVELS, "n_jobs": 1}
    estimators = [
        on.LGBMOrdinalClassifier(
            "logit", LEVELS, on.ScaledEdges([1, 2]), init="linear", class_weight={"low": 2}, **SMALL
        ),
        on.SequentialOrdinalClassifier(levels=[*LEVELS, "unused"], **SMALL),
    ]
    fitted = [model.fit(X, y) for model in estimators]
    fitted.append(on.BlendedOrdinalClassifier(**shared).fit(X, y, eval_set=[(X[:60], y[60:120])]))
    fitted = [model.conformalize(X.assign(x=X.x + 0.01), y) for model in fitted]
    if hasattr(on, "LGBMOrdinalRegressor"):  # enough rows beside the spike for a second score
        twice = pd.concat([X, X], ignore_index=True)
        amount = np.tile(rank, 2) * np.random.default_rng(0).lognormal(size=len(twice))
        regressor = on.LGBMOrdinalRegressor(n_levels=8, early_stopping=False, **SMALL)
        fitted.append(
            regressor.fit(twice, amount).conformalize(X.assign(x=X.x + 0.01), amount[:200])
        )
    fitted.append(on.train(PARAMS, lgb.Dataset(X, y), 3, link="cloglog", levels=LEVELS))
    named = {type(model).__name__: model for model in fitted}
    if hasattr(on, "Ranges"):
        grouped = on.LGBMOrdinalClassifier(thresholds_by="kind", **SMALL)
        named["grouped"] = grouped.fit(X, on.Ranges(rank, np.maximum(rank, np.arange(len(X)) % 2)))
    if hasattr(on, "LGBMOrdinalRegressor") and "relative_to" in regressor.get_params():
        relative = on.LGBMOrdinalRegressor(n_levels=8, relative_to="size", **SMALL)
        named["relative"] = relative.fit(with_size(X), rank + 1)
        untidy = on.LGBMOrdinalClassifier(n_estimators=30, early_stopping=False, n_jobs=1)
        named["untidy"] = untidy.fit(as_typed(X), rank, categorical_feature=["shop"])
    return named


def numeric_models(X: pd.DataFrame, rank: np.ndarray) -> dict[str, Any]:
    """Regressors of censored times, of counts with an exposure, and of an outcome with spikes."""
    rng, rows = np.random.default_rng(0), with_size(pd.concat([X] * 4, ignore_index=True))
    time = rng.lognormal(np.tile(rank, 4))
    outcomes = {
        "censored": (on.Ranges(time.clip(max=6), np.where(time > 6, np.inf, time)), None),
        "exposure": (rng.poisson(rows["size"] * (1 + np.tile(rank, 4)) / 8), "size"),
        "spikes": (time.clip(1, 9), None),
    }
    return {
        name: on.LGBMOrdinalRegressor(n_levels=8, relative_to=size, **SMALL).fit(rows, y)
        for name, (y, size) in outcomes.items()
    }


def with_size(X: pd.DataFrame) -> pd.DataFrame:
    """The rows with a column of sizes."""
    return X.assign(size=1 + np.arange(len(X)) % 5)


def as_typed(X: pd.DataFrame) -> pd.DataFrame:
    """The rows with dates and numbers as text, large codes, addresses and an empty column."""
    step = (3 * X.x.fillna(0)).round().astype(int)
    return pd.DataFrame(
        {
            "day": [f"2020-01-{15 + days:02}" for days in step],
            "dose": [f"{0.5 * ord(kind)}" for kind in X.kind],
            "shop": 2000 + X.index % 3,
            "mail": [f"person{row}@example.org" for row in X.index],
            "remark": np.nan,
            "x": X.x.fillna(2),
        }
    )


def others(X: pd.DataFrame, rank: np.ndarray) -> dict[str, Any]:
    """Everything else that pickles."""
    loss = on.OrdinalLoss([-1, 1], "logit", [1, 2, 3], n_threads=1)
    regressor = lgb.LGBMRegressor(objective=loss.sklearn_obj, verbose=-1, **SMALL)
    bands = pd.Categorical.from_codes(rank, pd.interval_range(0, 3), ordered=True)
    newer = {"Ranges": on.Ranges([1, 2], [2, np.inf])} if hasattr(on, "Ranges") else {}
    return newer | {
        "OrdinalLoss": loss,
        "OrdinalProbitLoss": on.OrdinalProbitLoss([-1, 1], eps=1e-3),
        "ScaledEdges": on.ScaledEdges([10, 20, 50]),
        "scorer": on.metrics.scorer("rps", LEVELS),
        "folds": on.cv(PARAMS, lgb.Dataset(X, rank), 3, nfold=2, return_cvbooster=True),
        "regressor": regressor.fit(X[["x"]], rank + 1),
        "intervals as levels": on.LGBMOrdinalClassifier(**SMALL).fit(X, bands),
        "unfitted": on.LGBMOrdinalClassifier(random_state=np.random.RandomState(1), **SMALL),
        "names": {name: getattr(on, name) for name in on.__all__ if callable(getattr(on, name))},
    }


def on_a_cluster(X: pd.DataFrame, rank: np.ndarray) -> Any:
    """A fitted Dask estimator. Run this where only loopback is up, as the cluster tests are."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    parts = dd.from_pandas(X.assign(y=rank), npartitions=2)
    private = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, host="127.0.0.1", **private) as cluster, Client(cluster):
        return on.dask.DaskLGBMOrdinalClassifier(**SMALL).fit(parts[list(X)], parts.y)


def main(folder: Path) -> None:
    """Write whatever the folder lacks."""
    X, rank = sample()
    new, fitted = X[:12], models(X, rank)
    clustered = on_a_cluster(X, rank)
    pickled = fitted | others(X, rank) | {type(clustered).__name__: clustered}
    expected: dict[str, Any] = {"X": new.to_dict("list")}
    for name, model in (fitted | {type(clustered).__name__: clustered.to_local()}).items():
        if name == "untidy":  # with values that training lacked
            rows = as_typed(new).assign(x=new.x.mask(new.index % 2 == 0))
            expected[name] = {
                "X": rows.to_dict("list"),
                "proba": model.predict_proba(rows).tolist(),
            }
            continue
        if hasattr(model, "predict_proba"):
            expected[name] = {"proba": model.predict_proba(new).tolist()}
        elif name == "relative":
            expected[name] = {"mean": model.predict(with_size(new)).tolist()}
            continue
        else:
            expected[name] = {
                "mean": model.predict(new).tolist(),
                "quantiles": model.predict_quantile(new, [0.1, 0.5, 0.9]).tolist(),
            }
        if hasattr(model, "predict_interval"):
            expected[name]["interval"] = model.predict_interval(new, 0.8).tolist()
    expected["folds"] = [p.tolist() for p in pickled["folds"]["cvbooster"].predict_proba(new)]

    (folder / "pickles").mkdir(parents=True, exist_ok=True)
    files = {
        f"pickles/{name.replace(' ', '_')}.pkl": pickle.dumps(x) for name, x in pickled.items()
    }
    files["pickles/expected.json"] = json.dumps(expected).encode() + b"\n"
    files["expected.json"] = files["pickles/expected.json"]
    if "relative" in fitted:
        numeric = numeric_models(X, rank)
        answers = {
            name: {
                "mean": model.predict(with_size(new), clip=(None, 6)).tolist(),
                "cdf": model.predict_cdf(with_size(new), [0, 1, 2.5, 6]).tolist(),
                "quantiles": model.predict_quantile(with_size(new), 0.2).tolist(),
            }
            for name, model in numeric.items()
        }
        files["numeric.json"], fitted = json.dumps(answers).encode() + b"\n", fitted | numeric
    for name, content in files.items():
        if not (folder / name).exists():
            (folder / name).write_bytes(content)
    for name, model in fitted.items():
        if not (folder / f"{name}.txt").exists():
            model.save_model(folder / f"{name}.txt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
