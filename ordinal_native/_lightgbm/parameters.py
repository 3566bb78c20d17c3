"""LightGBM's parameters: under their main names, and checked once."""

import dataclasses
import difflib
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from .._loss.likelihood import METRIC_NAME
from .._probabilities.measures import distinct_metrics
from .._tables.column_counts import ColumnOptions
from . import private_api

Params: TypeAlias = dict[str, Any]

# LightGBM's ways to say that there is no built-in objective or metric.
_NAMES_FOR_NONE = ("none", "null", "custom", "na")
# Parameters that only LightGBM's own objectives read, with their defaults.
_IGNORED_DEFAULTS: Params = {
    "pos_bagging_fraction": 1,
    "neg_bagging_fraction": 1,
    "sigmoid": 1,
    "alpha": 0.9,
    "fair_c": 1,
    "poisson_max_delta_step": 0.7,
    "tweedie_variance_power": 1.5,
    "reg_sqrt": False,
    "label_gain": "",
    "lambdarank_norm": True,
    "lambdarank_truncation_level": 30,
    "lambdarank_position_bias_regularization": 0,
}
# These may name columns, so `column_arguments.py` checks them, and not LightGBM's parser.
_COLUMN_PARAMS = {"categorical_feature", "interaction_constraints", "monotone_constraints"}


def with_main_names(params: Mapping[str, object]) -> Params:
    """Copy the parameters under their main names, and drop those that are None."""
    used_name: dict[str, str] = {}
    for name, value in params.items():
        if value is not None:
            earlier = used_name.setdefault(private_api.main_names().get(name, name), name)
            check_aliases_agree(name, value, earlier, params[earlier])
    return {main: params[name] for main, name in used_name.items()}


def check_aliases_agree(name: str, value: object, alias: str, other: object) -> None:
    """Refuse two names of one parameter with different values."""
    if name != alias and not np.array_equal(np.asarray(value, object), np.asarray(other, object)):
        raise ValueError(
            f"{alias}={other!r} and {name}={value!r} set the same parameter: give only one."
        )


def check_names(names: Iterable[str], owner: str = "", own_names: Iterable[str] = ()) -> None:
    """Refuse a name that LightGBM does not know, and suggest one of its own or of an `owner`."""
    for name in (name for name in names if name not in private_api.main_names()):
        known = [*({*own_names} - {name}), *private_api.main_names()]
        guess = "".join(f" Did you mean {x}?" for x in difflib.get_close_matches(name, known, 1))
        raise ValueError(f"{name} is not a parameter of {owner and f'{owner} or '}LightGBM.{guess}")


def column_options(
    params: Params, categorical_feature: object, feature_name: Sequence[str] | str | None
) -> ColumnOptions:
    """Gather the arguments, and the parameters by main name, that bear on reading the columns."""
    return ColumnOptions(
        (categorical_feature, params.get("categorical_feature")),
        params.get("monotone_constraints"),
        feature_name,
        is_set(params.get("zero_as_missing")) or not is_set(params.get("use_missing", True)),
    )


def is_set(value: object) -> bool:
    """Return whether a boolean parameter is true. As in LightGBM, it may be text."""
    return value.lower() in ("true", "+") if isinstance(value, str) else bool(value)


def metric_list(metric: str | Iterable[str]) -> list[str]:
    """List the names in the parameter ``metric``, which is a list or text with commas."""
    return [name.strip() for name in (metric.split(",") if isinstance(metric, str) else metric)]


def check_rounds(rounds: object, name: str) -> None:
    """Refuse a number of rounds that is not a positive integer."""
    if not (isinstance(rounds, numbers.Integral) and int(rounds) > 0):
        raise ValueError(f"{name}={rounds!r} is not valid: give a whole number of at least 1.")


@dataclasses.dataclass(frozen=True)
class Settings:
    """The checked parameters of a training: LightGBM's, the metrics and the thread count."""

    params: Params  # passed to LightGBM
    metrics: list[str]  # computed by this package, not by LightGBM
    threads: int | None  # None to choose by the size of the job
    initial_leaves: int | None = None  # of the first tree, if the trees grow to ``num_leaves``

    @classmethod
    def of(cls, params: Params, spelled: Iterable[str] = ()) -> Self:
        """Check parameters that `with_main_names` returned, and split off metrics and threads.

        `spelled` lists the names as the user wrote them, for error messages.
        """
        params = dict(params)
        names = metric_list(params.pop("metric", None) or METRIC_NAME)
        metrics = distinct_metrics(name for name in names if name.lower() not in _NAMES_FOR_NONE)
        user_names = {private_api.main_names().get(name, name): name for name in spelled}
        _check_ordinal(params.pop("objective", "none"), params)
        check_names(params)
        _check_values(params, user_names)
        threads = max(int(params.pop("num_threads", 0)), 0) or None
        return cls(params | {"metric": "none"}, metrics, threads)

    def with_metrics_first(self, names: Iterable[str]) -> Self:
        """Return a copy with these metrics first, where early stopping looks."""
        return dataclasses.replace(self, metrics=distinct_metrics([*names, *self.metrics]))

    def changed(self, **params: object) -> Self:
        """Return a copy with these LightGBM parameters replaced, without checking them."""
        return dataclasses.replace(self, params=self.params | params)


def _check_ordinal(objective: object, params: Params) -> None:
    """Refuse parameters that an ordinal objective cannot honour, or would ignore."""
    if not (isinstance(objective, str) and objective.lower() in _NAMES_FOR_NONE):
        raise ValueError(
            f"objective={objective!r} would replace the ordinal objective: remove it. "
            "link= and thresholds= choose the loss."
        )
    if misplaced := sorted(params.keys() & {"link", "levels", "thresholds"}):
        name = misplaced[0]
        raise ValueError(f"params holds {name!r}, which LightGBM would ignore: pass it as {name}=.")
    for name in ("num_class", "scale_pos_weight"):
        if float(params.get(name, 1)) != 1:
            raise ValueError(
                f"{name}={params[name]!r} does not apply to the ordinal objective, which has one "
                "score for each row: remove it."
            )
    if is_set(params.get("is_unbalance")):
        raise ValueError("is_unbalance=True does not apply to ordinal labels: weight the rows.")
    if str(params.get("boosting", "gbdt")).lower() in ("dart", "rf", "random_forest"):
        raise ValueError(
            f"boosting={params['boosting']!r} cannot learn thresholds, because the objective "
            "never sees the model's real scores: use 'gbdt'."
        )
    for name, default in _IGNORED_DEFAULTS.items():
        if name in params and not np.array_equal(params[name], default):
            raise ValueError(f"{name}={params[name]!r} is for another objective: remove it.")


def _check_values(params: Params, user_names: Mapping[str, str]) -> None:
    """Have LightGBM parse the parameters before any work is done, and name those it refuses."""
    if "num_iterations" in params:
        check_rounds(params["num_iterations"], user_names.get("num_iterations", "num_iterations"))
    if isinstance(params.get("num_threads"), numbers.Integral):
        params["num_threads"] = min(params["num_threads"], 1 << 16)
    known = params.keys() - _COLUMN_PARAMS
    reason = private_api.parameter_error({name: params[name] for name in known})
    if reason is None:
        return
    culprits = [name for name in sorted(known) if private_api.parameter_error({name: params[name]})]
    listed = ", ".join(f"{user_names.get(name, name)}={params[name]!r}" for name in culprits)
    raise ValueError(
        f"LightGBM refuses {listed or 'these parameters together'} ({reason}): "
        "see LightGBM's documentation for the values that it allows."
    )


def bag_fraction(params: Params) -> float:
    """Return the fraction of the rows that each tree is grown on."""
    return float(params.get("bagging_fraction", 1)) if int(params.get("bagging_freq", 0)) > 0 else 1
