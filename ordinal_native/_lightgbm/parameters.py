"""LightGBM's parameters: under their main names, and checked once."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from lightgbm.basic import LightGBMError

from .._common.messages import warn
from .._loss.likelihood import METRIC_NAME
from .._probabilities.rank_metrics import reported_names
from . import private_api

Params: TypeAlias = dict[str, Any]

_OFF = ("none", "null", "custom", "na")
# Parameters that only LightGBM's own objectives read, with their defaults.
_IGNORED = {
    "pos_bagging_fraction": 1,
    "neg_bagging_fraction": 1,
    "sigmoid": 1,
    "alpha": 0.9,
    "fair_c": 1,
    "poisson_max_delta_step": 0.7,
    "tweedie_variance_power": 1.5,
    "reg_sqrt": False,
}
# `check_column_params` looks after these.
_ABOUT_COLUMNS = {"categorical_feature", "interaction_constraints", "monotone_constraints"}


class ParameterError(ValueError, LightGBMError):
    """A value that LightGBM refuses. Programs may catch it as either kind."""


def with_main_names(params: Mapping[str, object]) -> Params:
    """A copy under the main names, without None values. A main name beats its aliases."""
    used: dict[str, str] = {}
    for name, value in params.items():
        main = private_api.main_names().get(name, name)
        if value is not None and (other := used.setdefault(main, name)) != name:
            used[main], loser = (name, other) if name == main else (other, name)
            warn_if_different(used[main], params[used[main]], loser, params[loser])
    return {main: params[name] for main, name in used.items()}


def warn_if_different(name: str, value: object, loser: str, lost: object) -> None:
    """For two names of one parameter."""
    if not np.array_equal(np.asarray(value, object), np.asarray(lost, object)):
        warn(f"{name}={value!r} overrides {loser}={lost!r}, the same parameter: give only one.")


def is_set(value: object) -> bool:
    """A flag, which LightGBM also takes as text."""
    return value.lower() in ("true", "+") if isinstance(value, str) else bool(value)


def metric_list(metric: str | Iterable[str]) -> list[str]:
    """The names in a value of the parameter ``metric``."""
    return [name.strip() for name in (metric.split(",") if isinstance(metric, str) else metric)]


def check_rounds(rounds: object, name: str) -> None:
    """Refuse what is not a positive integer."""
    if not (isinstance(rounds, numbers.Integral) and int(rounds) > 0):
        raise ParameterError(f"{name}={rounds!r} is not valid: give a whole number of at least 1.")


@dataclasses.dataclass(frozen=True)
class Settings:
    """Checked parameters."""

    params: Params  # for LightGBM
    metrics: list[str]  # that we compute
    threads: int | None  # None to choose by the size of the job

    @classmethod
    def of(cls, params: Params, spelled: Iterable[str] = ()) -> Self:
        """Check `with_main_names` parameters. Messages use the names that the user `spelled`."""
        params = dict(params)
        names = metric_list(params.pop("metric", None) or METRIC_NAME)
        metrics = reported_names(name for name in names if name.lower() not in _OFF)
        shown = {private_api.main_names().get(name, name): name for name in spelled}
        _check_ordinal(params.pop("objective", "none"), params)
        _check_values(params, shown)
        threads = max(int(params.pop("num_threads", 0)), 0) or None
        return cls(params | {"metric": "none"}, metrics, threads)

    def led_by(self, names: Iterable[str]) -> Self:
        """With these metrics first, where early stopping looks."""
        return dataclasses.replace(self, metrics=reported_names([*names, *self.metrics]))

    def changed(self, **params: object) -> Self:
        """With other values, which are not checked."""
        return dataclasses.replace(self, params=self.params | params)


def _check_ordinal(objective: object, params: Params) -> None:
    """Refuse what an ordinal objective cannot honour."""
    if not (isinstance(objective, str) and objective.lower() in _OFF):
        raise ValueError(
            f"objective={objective!r} would replace the ordinal objective: remove it. "
            "link= and thresholds= choose the loss."
        )
    if misplaced := sorted(params.keys() & {"link", "levels", "thresholds"}):
        name = misplaced[0]
        raise ValueError(f"params holds {name!r}, which LightGBM would ignore: pass it as {name}=.")
    for name in ("num_class", "scale_pos_weight"):
        if float(params.get(name, 1)) != 1:
            raise ValueError(f"{name}={params[name]!r} does not apply to one score: remove it.")
    if is_set(params.get("is_unbalance")):
        raise ValueError("is_unbalance=True does not apply to ordinal labels: weight the rows.")
    if str(params.get("boosting", "gbdt")).lower() in ("dart", "rf", "random_forest"):
        raise ValueError(
            f"boosting={params['boosting']!r} cannot learn thresholds, because the objective "
            "never sees the model's real scores: use 'gbdt'."
        )
    for name, default in _IGNORED.items():
        if params.get(name, default) != default:
            warn(f"{name}={params[name]!r} has no effect with an ordinal objective: remove it.")


def _check_values(params: Params, shown: Mapping[str, str]) -> None:
    """Have LightGBM parse them before any work is done, and name the one that it refuses."""
    if "num_iterations" in params:
        check_rounds(params["num_iterations"], shown.get("num_iterations", "num_iterations"))
    if isinstance(params.get("num_threads"), numbers.Real):
        params["num_threads"] = int(min(params["num_threads"], 1 << 16))
    known = (params.keys() & private_api.main_names()) - _ABOUT_COLUMNS
    if (reason := private_api.complaint({name: params[name] for name in known})) is None:
        return
    culprits = [name for name in sorted(known) if private_api.complaint({name: params[name]})]
    listed = ", ".join(f"{shown.get(name, name)}={params[name]!r}" for name in culprits)
    raise ParameterError(
        f"LightGBM refuses {listed or 'these parameters together'} ({reason}): "
        "give a value that its list of parameters allows."
    )
