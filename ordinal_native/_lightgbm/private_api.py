"""Every use of LightGBM's private names."""

import ctypes
import functools
import importlib
import re
from collections.abc import Callable, Mapping
from typing import Any

import lightgbm as lgb
import numpy as np
from lightgbm import basic

from .._common.array_types import Array
from .._native.runtime import is_forked

_FORCED_BINS = "forcedbins_filename"


@functools.cache
def main_names() -> dict[str, str]:
    """Map every parameter name that LightGBM knows, aliases included, to its main name."""
    aliases = basic._ConfigAliases._get_all_param_aliases()
    return {alias: main for main, names in aliases.items() for alias in names}


def parameter_error(params: Mapping[str, object]) -> str | None:
    """Return the error that LightGBM's own parser gives for these parameters, or None."""
    try:
        text = basic._param_dict_to_str(dict(params))
        count = ctypes.byref(ctypes.c_int())
        # This cheap call is made only because it parses the parameters.
        basic._safe_call(basic._LIB.LGBM_GetSampleCount(1, basic._c_str(text), count))  # type: ignore[attr-defined]
    except (basic.LightGBMError, TypeError) as error:
        return re.sub(r" at \S+, line \d+ \.", "", str(error)).strip()
    return None


def is_built(dataset: lgb.Dataset) -> bool:
    """Return whether LightGBM has constructed the Dataset, and so binned its rows."""
    return dataset._handle is not None


def is_continued(dataset: lgb.Dataset) -> bool:
    """Return whether the Dataset's init_score comes from an init_model, not from the user."""
    return dataset._predictor is not None


def build(dataset: lgb.Dataset, params: Mapping[str, object], like: lgb.Dataset | None) -> None:
    """Construct a training set, or with `like` a validation set, as ``lgb.train`` would."""
    params = dict(params)
    if is_built(dataset) and params.get(_FORCED_BINS) == dataset.get_params().get(_FORCED_BINS):
        params = without_forced_bins(params)
    dataset._update_params(params)
    if like is not None:
        dataset.set_reference(like)
    dataset.construct()


def subset(dataset: lgb.Dataset, positions: Array, num_threads: int) -> lgb.Dataset:
    """Copy the bins of some rows, whose positions are sorted and may repeat, to a new Dataset."""
    part = dataset.subset([], {**(dataset.params or {}), "num_threads": num_threads})
    # `subset` would sort them as a Python list, which takes longer than the copy.
    part.used_indices = positions.astype(np.int32)  # type: ignore[assignment]
    part.construct().used_indices = []
    return part


def without_forced_bins(params: Mapping[str, object]) -> dict[str, Any]:
    """Drop the one parameter that a built Dataset refuses even if it is unchanged."""
    return {name: value for name, value in params.items() if name != _FORCED_BINS}


def train_on_cluster(**arguments: object) -> Any:
    """Run the training routine of ``lightgbm.dask``, and return what ``model_factory`` made."""
    return importlib.import_module("lightgbm.dask")._train(**arguments)


def leave_network() -> None:
    """Free LightGBM's network, which the next training in this thread would otherwise inherit."""
    basic._LIB.LGBM_NetworkFree()  # type: ignore[attr-defined]


@functools.cache
def openmp_function(name: str) -> Callable[..., int] | None:
    """Find a function in the OpenMP runtime that LightGBM is linked to. Windows finds none."""
    return getattr(basic._LIB, name, None)  # type: ignore[attr-defined]


def limit_threads_after_fork() -> None:
    """Limit LightGBM to one thread in a forked child, where OpenMP would hang with more.

    The parameter ``num_threads`` is not enough, since much of LightGBM ignores it.
    """
    if is_forked():
        basic._LIB.LGBM_SetMaxThreads(1)  # type: ignore[attr-defined]


def booster_from(text: str) -> lgb.Booster:
    """Load model text into a stock Booster, and fill its `params` from the text."""
    booster = lgb.Booster(model_str=text)
    booster.params = booster._get_loaded_param()
    return booster
