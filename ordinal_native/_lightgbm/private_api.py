"""Every use of LightGBM's private names and of its model text."""

import ctypes
import functools
import importlib
import re
from collections.abc import Mapping
from typing import Any

import lightgbm as lgb
from lightgbm import basic

from .._native.runtime import is_forked


@functools.cache
def main_names() -> dict[str, str]:
    """Every parameter name that LightGBM knows, with the main name that it stands for."""
    aliases = basic._ConfigAliases._get_all_param_aliases()
    return {alias: main for main, names in aliases.items() for alias in names}


def complaint(params: Mapping[str, object]) -> str | None:
    """What LightGBM's own parser has against these parameters, if anything."""
    try:
        text = basic._param_dict_to_str(dict(params))
        count = ctypes.byref(ctypes.c_int())
        basic._safe_call(basic._LIB.LGBM_GetSampleCount(1, basic._c_str(text), count))  # type: ignore[attr-defined]
    except (basic.LightGBMError, TypeError) as error:
        return re.sub(r" at \S+, line \d+ \.", "", str(error)).strip()
    return None


def is_built(dataset: lgb.Dataset) -> bool:
    """Whether LightGBM has binned the rows."""
    return dataset._handle is not None


def is_continued(dataset: lgb.Dataset) -> bool:
    """Whether its init_score comes from an init_model, and not from the user."""
    return dataset._predictor is not None


def build(dataset: lgb.Dataset, params: Mapping[str, object], like: lgb.Dataset | None) -> None:
    """Construct a training set, or with `like` a validation set, as ``lgb.train`` would."""
    dataset._update_params(dict(params))
    (dataset if like is None else dataset.set_reference(like)).construct()


def train_on_cluster(**arguments: object) -> Any:
    """The engine of ``lightgbm.dask``. It returns what ``model_factory`` made."""
    return importlib.import_module("lightgbm.dask")._train(**arguments)


def leave_network() -> None:
    """Otherwise the next model in this thread would inherit the cluster."""
    basic._LIB.LGBM_NetworkFree()  # type: ignore[attr-defined]


def mind_fork() -> None:
    """In a forked child, OpenMP hangs on two threads. Much of LightGBM ignores num_threads."""
    if is_forked():
        basic._LIB.LGBM_SetMaxThreads(1)  # type: ignore[attr-defined]


def booster_from(text: str) -> lgb.Booster:
    """A stock Booster that knows its parameters."""
    booster = lgb.Booster(model_str=text)
    booster.params = booster._get_loaded_param()
    return booster
