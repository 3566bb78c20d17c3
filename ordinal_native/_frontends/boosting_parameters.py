"""From an estimator's parameters to LightGBM's, and their checks."""

import inspect
import numbers
from dataclasses import replace

import numpy as np

from .._common.array_types import Record
from .._common.options import TAKEN_BY, check_taken
from .._lightgbm.parameters import (
    Params,
    Settings,
    check_aliases_agree,
    check_names,
    is_set,
    with_main_names,
)
from .._lightgbm.private_api import main_names
from .estimator import MAIN_NAME_OF_OWN, seed_from, threads_from_n_jobs
from .mixins import StopsEarly, TakesLightGBMParams, lightgbm_params


def given_params(estimator: StopsEarly) -> Params:
    """Check an estimator's parameters, and return those that are set, by LightGBM's main names."""
    spelled = lightgbm_params(estimator)
    _check_own(estimator)
    check_keywords(estimator, spelled)
    own: Record = {
        "learning_rate": estimator.learning_rate,
        "num_iterations": estimator.n_estimators,
        "early_stopping_round": estimator.early_stopping or 0,
        "seed": seed_from(estimator.random_state),
        "num_threads": threads_from_n_jobs(estimator.n_jobs),
    }
    given = own | with_main_names(spelled)
    given["early_stopping_round"] = _patience(given["early_stopping_round"])
    given = {name: value for name, value in given.items() if value is not None}
    # This only checks them, with errors in the user's spelling, before the defaults rely on them.
    Settings.of({"verbosity": -1} | given, [*MAIN_NAME_OF_OWN, *spelled])
    if estimator.initial_leaves is not None:
        given["initial_leaves"] = int(estimator.initial_leaves)
    return given


def settings_of(given: Params, defaults: Params) -> Settings:
    """Add to the given parameters those of the defaults that go with them."""
    own: Record = {
        "verbosity": -1,
        "first_metric_only": True,
        "boost_from_average": True,
        "bagging_freq": 1,
        "deterministic": True,
        # The filter would go by all rows, and a stage or a cluster's sample has other counts.
        "feature_pre_filter": False,
        # LightGBM's own values keep categories of under 100 rows from being split off.
        "min_data_per_group": 10,
        "cat_smooth": 5,
    }
    params = own | {name: value for name, value in defaults.items() if name in main_names()}
    if is_set(given.get("force_row_wise")):
        params["force_col_wise"] = False
    if "goss" in (str(given.get(name)).lower() for name in ("boosting", "data_sample_strategy")):
        params |= {"bagging_fraction": 1, "bagging_freq": 0}  # it refuses bagging
    if is_set(given.get("use_quantized_grad")):  # its sums go wrong on a sample of rows or columns
        params |= {"bagging_fraction": 1, "bagging_freq": 0}
        params |= {"feature_fraction": 1, "feature_fraction_bynode": 1}
    params |= given
    usual = params["num_leaves"] if "num_leaves" in given else defaults["initial_leaves"]
    initial_leaves = int(params.pop("initial_leaves", usual))
    if "num_leaves" not in given:
        params["num_leaves"] = max(params["num_leaves"], initial_leaves)
    if initial_leaves > int(params["num_leaves"]):
        raise ValueError(
            f"initial_leaves={initial_leaves} exceeds num_leaves={params['num_leaves']}, which is "
            "the most that a tree may have: lower the first, or raise the second."
        )
    return replace(Settings.of(params), initial_leaves=initial_leaves)


def _patience(early_stopping: object) -> int | None:
    """Return the rounds to wait for a better loss: 0 for no stopping, and None for the default."""
    if early_stopping is True or early_stopping is np.True_:
        return None
    patience = early_stopping or 0
    if not isinstance(patience, numbers.Integral):
        raise ValueError(f"early_stopping={patience!r} is not valid: give a bool or a patience.")
    return max(int(patience), 0)


def _check_own(estimator: StopsEarly) -> None:
    """Check the parameters that LightGBM never sees."""
    share = estimator.validation_fraction
    if not (share is None or (isinstance(share, numbers.Real) and 0 < share < 1)):
        raise ValueError(f"validation_fraction={share!r} is not valid: give a share in (0, 1).")
    leaves = estimator.initial_leaves
    if not (leaves is None or (isinstance(leaves, numbers.Integral) and leaves >= 2)):
        raise ValueError(
            f"initial_leaves={leaves!r} is not valid: give a whole number of at least 2."
        )
    for name in ("refit", "progress"):
        if (value := getattr(estimator, name)) not in (True, False, None):
            raise ValueError(f"{name}={value!r} is not valid: give True or False.")
    if estimator.importance_type not in ("split", "gain"):
        raise ValueError(
            f"importance_type={estimator.importance_type!r} is unknown: use 'split' or 'gain'."
        )


def check_keywords(estimator: TakesLightGBMParams, keywords: Params) -> None:
    """Refuse a keyword that LightGBM lacks, or that contradicts a parameter of ours."""
    check_taken(estimator, keywords.keys() & TAKEN_BY.keys() - main_names().keys())
    check_names(keywords, type(estimator).__name__, estimator.get_params())
    declared = inspect.signature(type(estimator)).parameters
    for keyword, value in keywords.items():
        for name in MAIN_NAME_OF_OWN.keys() & declared.keys():
            own = getattr(estimator, name)
            is_alias = MAIN_NAME_OF_OWN[name] == main_names()[keyword] and value is not None
            if is_alias and own != declared[name].default:
                check_aliases_agree(keyword, value, name, own)
