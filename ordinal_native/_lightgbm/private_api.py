"""Every use of LightGBM's private names."""

import ctypes
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import lightgbm as lgb
import numpy as np
from lightgbm import basic

from .._common.array_types import Array
from .._native.runtime import is_forked

_FORCED_BINS = "forcedbins_filename"
_LIB = basic._LIB  # type: ignore[attr-defined]
_memory_of: Callable[[Any], object] = (ctypes.c_char * 0).from_buffer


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
        basic._safe_call(_LIB.LGBM_GetSampleCount(1, basic._c_str(text), count))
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
        dataset.categorical_feature = like.categorical_feature
        dataset.set_reference(like)
    dataset.construct()


def subset(dataset: lgb.Dataset, positions: Array, num_threads: int) -> lgb.Dataset:
    """Copy the bins of some rows, whose positions are sorted and may repeat, to a new Dataset."""
    part = dataset.subset([], {**(dataset.params or {}), "num_threads": num_threads})
    # `subset` would sort them as a Python list, which takes longer than the copy.
    part.used_indices = positions.astype(np.int32)  # type: ignore[assignment]
    part.construct().used_indices = []
    return part


class QuickBooster(lgb.Booster):
    """A Booster that hands scores and gradients across without NumPy's ``ctypes`` helpers.

    On a thousand rows, those take 6% of a round. Any unusual call goes the usual way.
    """

    _Booster__inner_predict_buffer: list[Array | None]
    _Booster__is_predicted_cur_iter: list[bool]

    def _Booster__inner_predict(self, data_idx: int) -> Any:
        score = self._Booster__inner_predict_buffer[data_idx]
        if score is None:
            return super()._Booster__inner_predict(data_idx=data_idx)  # type: ignore[misc]
        if not self._Booster__is_predicted_cur_iter[data_idx]:
            length = ctypes.byref(ctypes.c_int64())
            basic._safe_call(
                _LIB.LGBM_BoosterGetPredict(self._handle, data_idx, length, _memory_of(score))
            )
            self._Booster__is_predicted_cur_iter[data_idx] = True
        return score

    def _Booster__boost(self, grad: Any, hess: Any) -> Any:
        score = self._Booster__inner_predict_buffer[0]
        if score is None or not (_fits(grad, score) and _fits(hess, score)):
            return super()._Booster__boost(grad=grad, hess=hess)  # type: ignore[misc]
        is_empty, pair = ctypes.c_int(), (_memory_of(grad), _memory_of(hess))
        basic._safe_call(
            _LIB.LGBM_BoosterUpdateOneIterCustom(self._handle, *pair, ctypes.byref(is_empty))
        )
        self._Booster__is_predicted_cur_iter = [False] * len(self._Booster__inner_predict_buffer)
        return bool(is_empty)


def _fits(values: object, score: Array) -> bool:
    """Return whether LightGBM can read the values as they are, as one float32 for each score."""
    return (
        isinstance(values, np.ndarray)
        and (values.dtype.char, values.shape) == ("f", score.shape)
        and values.flags.carray
    )


def without_forced_bins(params: Mapping[str, object]) -> dict[str, Any]:
    """Drop the one parameter that a built Dataset refuses even if it is unchanged."""
    return {name: value for name, value in params.items() if name != _FORCED_BINS}


def join_network(size: int, worker_index: int, reduce_scatter: object, all_gather: object) -> None:
    """Make this thread's trainings one worker's part, with two C functions for the collectives."""
    basic._safe_call(
        _LIB.LGBM_NetworkInitWithFunctions(size, worker_index, reduce_scatter, all_gather)
    )


def leave_network() -> None:
    """Free LightGBM's network, which the next training in this thread would otherwise inherit."""
    _LIB.LGBM_NetworkFree()


@functools.cache
def openmp_function(name: str) -> Callable[..., int] | None:
    """Find a function in the OpenMP runtime that LightGBM is linked to. Windows finds none."""
    return getattr(_LIB, name, None)


def limit_threads_after_fork() -> None:
    """Limit LightGBM to one thread in a forked child, where OpenMP would hang with more.

    The parameter ``num_threads`` is not enough, since much of LightGBM ignores it.
    """
    if is_forked():
        _LIB.LGBM_SetMaxThreads(1)


def booster_from(text: str) -> lgb.Booster:
    """Load model text into a stock Booster, and fill its `params` from the text."""
    booster = lgb.Booster(model_str=text)
    booster.params = booster._get_loaded_param()
    return booster
