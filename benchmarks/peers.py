"""The models that ours are compared with."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import OneHotEncoder

from common import Array
from ordinal_native.metrics import quadratic_kappa

Predict = Callable[[pd.DataFrame], Array]


class Fitted(NamedTuple):
    """A model's probabilities and its ranks for kappa, where it has them."""

    proba: Predict | None
    ranks: Predict | None = None


Fit = Callable[[pd.DataFrame, Array], Fitted]
PARAMS = {"learning_rate": 0.05, "num_threads": 1, "verbose": -1, "force_col_wise": True}
FOLDS = StratifiedKFold(4, shuffle=True, random_state=0)


def one_split(y: Array) -> list[Array]:
    """The rows to fit on, and a held-out 15%."""
    strata = y if np.bincount(y)[y].min() > 1 else None
    return train_test_split(np.arange(len(y)), test_size=0.15, stratify=strata, random_state=0)


def stopped(params: dict[str, Any], x: pd.DataFrame, y: Array, split: Any = None) -> lgb.Booster:
    """LightGBM with a patience of 50, on the split or else on a held-out 15%."""
    fit, held = split or one_split(y)
    train, valid = (lgb.Dataset(x.iloc[rows], y[rows]) for rows in (fit, held))
    return lgb.train(PARAMS | params | {"early_stopping_round": 50}, train, 2000, [valid])


def softmax_params(y: Array) -> dict[str, Any]:
    """The multiclass objective for these ranks."""
    return {"objective": "multiclass", "num_class": y.max() + 1}


def multiclass(x: pd.DataFrame, y: Array) -> Fitted:
    """The baseline."""
    return Fitted(stopped(softmax_params(y), x, y).predict)


def multiclass_refitted(x: pd.DataFrame, y: Array) -> Fitted:
    """With the refit on all rows that our single estimators make."""
    rounds = stopped(softmax_params(y), x, y).best_iteration
    return Fitted(lgb.train(PARAMS | softmax_params(y), lgb.Dataset(x, y), rounds).predict)


def multiclass_averaged(x: pd.DataFrame, y: Array) -> Fitted:
    """With the average over four folds that our blend takes."""
    models = [stopped(softmax_params(y), x, y, split) for split in FOLDS.split(y, y)]
    return Fitted(lambda new: np.mean([model.predict(new) for model in models], axis=0))


def tuned_cuts(x: pd.DataFrame, y: Array) -> Fitted:
    """Least squares averaged over four folds, with cut-points tuned on the rows left out."""
    models, left_out = [], np.empty(len(y))
    for split in FOLDS.split(y, y):
        models.append(stopped({"objective": "regression"}, x, y, split))
        left_out[split[1]] = models[-1].predict(x.iloc[split[1]])

    def loss(cuts: Array) -> float:
        return -quadratic_kappa(y, np.digitize(left_out, np.sort(cuts)), levels=range(y.max() + 1))

    start = np.quantile(left_out, np.bincount(y).cumsum()[:-1] / len(y))
    cuts = np.sort(minimize(loss, start, method="Nelder-Mead").x)
    return Fitted(None, lambda new: np.digitize(np.mean([m.predict(new) for m in models], 0), cuts))


def catboost(x: pd.DataFrame, y: Array) -> Fitted:
    """Multiclass with its own handling of categories, stopped on the same rows as the baseline."""
    names = list(x.select_dtypes("category"))

    def as_text(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{name: frame[name].cat.codes.astype(str) for name in names})

    model = import_module("catboost").CatBoostClassifier(
        learning_rate=0.1,
        early_stopping_rounds=30,
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    fit, held = ((as_text(x.iloc[rows]), y[rows]) for rows in one_split(y))
    model.fit(*fit, cat_features=names, eval_set=held)
    return Fitted(lambda new: model.predict_proba(as_text(new), thread_count=1))


def binary_models(x: pd.DataFrame, y: Array) -> Fitted:
    """One model for each P(rank <= k), sorted so that no probability is negative."""
    models = [stopped({"objective": "binary"}, x, 1 * (y <= k)) for k in range(y.max())]

    def predict(new: pd.DataFrame) -> Array:
        cumulative = np.sort(np.column_stack([model.predict(new) for model in models]))
        return np.diff(cumulative, prepend=0, append=1)

    return Fitted(predict)


def other_package(module: str, name: str, **params: Any) -> Fit:
    """An estimator with its own defaults, on one-hot categories and imputed numbers."""

    def fit(x: pd.DataFrame, y: Array) -> Fitted:
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        encoder = make_column_transformer(
            (one_hot, make_column_selector(dtype_include="category")), remainder=SimpleImputer()
        )
        model = getattr(import_module(module), name)(**params).fit(encoder.fit_transform(x), y)
        return Fitted(lambda new: model.predict_proba(encoder.transform(new)))

    return fit


PEERS: dict[str, Fit] = {
    "multiclass": multiclass,
    "multiclass, refit": multiclass_refitted,
    "multiclass, 4 folds": multiclass_averaged,
    "K-1 binary": binary_models,
    "CatBoost": catboost,
    "tuned cuts": tuned_cuts,
}
for _module, _name in [("ogboost", "GradientBoostingOrdinal"), ("ordboost", "OrdBoostClassifier")]:
    if find_spec(_module):
        PEERS[_module] = other_package(_module, _name, random_state=0)
