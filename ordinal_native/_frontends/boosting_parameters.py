"""From an estimator's parameters to LightGBM's: our defaults for them, and their checks."""

import difflib
import inspect
import numbers
from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from .._common.array_types import Record
from .._common.messages import warn
from .._common.options import TAKEN_BY, not_taken, our_class_name
from .._lightgbm.parameters import Params, Settings, is_set, warn_if_different, with_main_names
from .._lightgbm.private_api import main_names
from .estimator import seed_from, threads_from_n_jobs
from .mixins import StopsEarly, lightgbm_params

ONE_SCORE_DEFAULTS = {
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "lambda_l2": 3,
    "boost_from_average": True,
}
_PATIENCE = 50
# Our parameters that are also LightGBM's, with its main names for them.
_MAIN_NAME_OF_OWN = {
    "learning_rate": "learning_rate",
    "n_estimators": "num_iterations",
    "early_stopping": "early_stopping_round",
    "random_state": "seed",
    "n_jobs": "num_threads",
}


def settings_of(estimator: StopsEarly, defaults: Mapping[str, object]) -> Settings:
    """Check an estimator's parameters, and add the defaults. The round limit may stay open."""
    spelled = lightgbm_params(estimator)
    _check_own(estimator)
    _check_keywords(estimator, spelled)
    given = with_main_names(spelled)
    own: Record = {
        "learning_rate": estimator.learning_rate,
        "num_iterations": estimator.n_estimators,
        "early_stopping_round": estimator.early_stopping,
        "seed": seed_from(estimator.random_state),
        "num_threads": threads_from_n_jobs(estimator.n_jobs),
        "verbosity": -1,
        "first_metric_only": True,
        # LightGBM otherwise picks its layout by a stopwatch, and the sums differ in rounding.
        "force_col_wise": not is_set(given.get("force_row_wise")),
        "deterministic": True,
        # LightGBM's own values keep categories of under 100 rows from being split off.
        "min_data_per_group": 10,
        "cat_smooth": 5,
    }
    if "goss" in (str(given.get(name)).lower() for name in ("boosting", "data_sample_strategy")):
        own |= {"bagging_fraction": 1, "bagging_freq": 0}  # it refuses bagging
    if is_set(given.get("use_quantized_grad")):  # its sums go wrong on a sample of rows or columns
        own |= {"bagging_fraction": 1, "bagging_freq": 0, "feature_fraction": 1}
    params = {**defaults, **own, **given}
    usual_patience = defaults.get("early_stopping_round", _PATIENCE)
    params["early_stopping_round"] = _patience(params["early_stopping_round"], usual_patience)
    present = {name: value for name, value in params.items() if value is not None}
    return Settings.of(present, [*_MAIN_NAME_OF_OWN, *spelled])


def _patience(early_stopping: object, usual: object) -> int:
    """Return the rounds to wait for a better loss, with 0 for no early stopping."""
    is_true = early_stopping is True or early_stopping is np.True_
    patience = usual if is_true else early_stopping or 0
    if not isinstance(patience, numbers.Integral):
        raise ValueError(f"early_stopping={patience!r} is not valid: give a bool or a patience.")
    return int(patience)


def _check_own(estimator: StopsEarly) -> None:
    """Check the parameters that LightGBM never sees."""
    share = estimator.validation_fraction
    if not (isinstance(share, numbers.Real) and 0 < share < 1):
        raise ValueError(f"validation_fraction={share!r} is not valid: give a share in (0, 1).")
    for name in ("refit", "progress"):
        if (value := getattr(estimator, name)) not in (True, False, None):
            warn(f"{name}={value!r} is taken as {bool(value)}: give True or False.")
    if estimator.importance_type not in ("split", "gain"):
        warn(f"importance_type={estimator.importance_type!r} is unknown: use 'split' or 'gain'.")


def _check_keywords(estimator: StopsEarly, keywords: Params) -> None:
    """Refuse a keyword that LightGBM lacks, and warn of one that overrides a parameter of ours."""
    declared = inspect.signature(type(estimator)).parameters
    for keyword, value in keywords.items():
        if keyword not in main_names():
            _refuse_unknown(estimator, keyword)
        for name in _MAIN_NAME_OF_OWN.keys() & declared.keys():
            own = getattr(estimator, name)
            overrides = _MAIN_NAME_OF_OWN[name] == main_names()[keyword] and value is not None
            if overrides and own != declared[name].default:
                warn_if_different(keyword, value, name, own)


def _refuse_unknown(estimator: StopsEarly, name: str) -> NoReturn:
    if name in TAKEN_BY and our_class_name(estimator) not in TAKEN_BY[name]:
        raise not_taken(estimator, name)
    known = [*(estimator.get_params().keys() - {name}), *main_names()]
    guess = "".join(f" Did you mean {x}?" for x in difflib.get_close_matches(name, known, 1))
    raise ValueError(f"{name} is not a parameter of {type(estimator).__name__} or LightGBM.{guess}")
