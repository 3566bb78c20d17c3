"""Estimators that take LightGBM's parameters: our defaults for them, and when to stop."""

import dataclasses
import difflib
import inspect
import numbers
from collections.abc import Mapping, Sequence
from typing import Literal, NoReturn, Self, TypeAlias

import numpy as np
from tqdm.auto import tqdm

from .._common.array_types import Array, Record
from .._common.messages import warn
from .._inputs.column_arguments import check_column_params
from .._inputs.holdout import hold_out
from .._inputs.problem import Problem
from .._lightgbm.parameters import Params, Settings, is_set, warn_if_different, with_main_names
from .._lightgbm.private_api import main_names
from .._loss.links import LinkName
from .._training.boosting import Callback, stops_early
from .estimator import Estimator, Versioned, seed_from, thread_limit

ImportanceType: TypeAlias = Literal["split", "gain"]

_ROUNDS_WITH_STOPPING, ROUNDS_WITHOUT_STOPPING = 2000, 100
_PATIENCE = 50
# Our parameters that are also LightGBM's, with its main names for them.
_SHARED = {
    "learning_rate": "learning_rate",
    "n_estimators": "num_iterations",
    "early_stopping": "early_stopping_round",
    "random_state": "seed",
    "n_jobs": "num_threads",
}
_THREAD_NAMES = "num_threads", "num_thread", "nthread", "nthreads"


class TakesLightGBMParams(Versioned):
    """Any keyword that is not the estimator's own is a LightGBM parameter."""

    _keywords: tuple[str, ...] = ()  # tells a misspelt parameter from an attribute of the user's

    def get_params(self, deep: bool = True) -> Params:
        """Our parameters, and those given for LightGBM.

        Parameters
        ----------
        deep : bool, default=True
            As in scikit-learn.

        Returns
        -------
        dict

        Examples
        --------
        >>> on.LGBMOrdinalClassifier(num_leaves=7).get_params()["num_leaves"]
        7
        """
        names = [name for name in vars(self) if name in self._keywords or name in main_names()]
        own: Params = super().get_params(deep)  # type: ignore[no-untyped-call]
        return own | {name: vars(self)[name] for name in names}

    def set_params(self, **lightgbm_params: object) -> Self:
        """Set parameters. ``fit`` checks them.

        Parameters
        ----------
        **lightgbm_params
            Any of LightGBM's, or of ours.

        Returns
        -------
        self

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().set_params(link="logit", num_leaves=7)
        LGBMOrdinalClassifier(link='logit', num_leaves=7)
        """
        for name, value in lightgbm_params.items():
            setattr(self, name, value)
        self._keywords = tuple(sorted({*self._keywords, *lightgbm_params}))
        return self


def lightgbm_params(estimator: TakesLightGBMParams) -> Params:
    """Those of an estimator's parameters that no constructor of its class names."""
    classes = [parent for parent in type(estimator).__mro__ if "__init__" in vars(parent)]
    own = {name for parent in classes[:-1] for name in inspect.signature(parent).parameters}
    return {name: value for name, value in estimator.get_params(False).items() if name not in own}


class Boosted(Estimator, TakesLightGBMParams):
    """The parameters of an estimator that boosts and stops early."""

    link: LinkName
    n_estimators: int | None
    learning_rate: float
    early_stopping: bool | int | None
    validation_fraction: float
    refit: bool
    importance_type: ImportanceType

    def _threads(self) -> int | None:
        given = vars(self)
        for name in _THREAD_NAMES:
            if given.get(name) is not None and int(given[name]) > 0:
                return int(given[name])
        return super()._threads()

    @property
    def feature_importances_(self) -> Array:
        """For each feature, its number of splits, or their gain, by `importance_type`."""
        boosters = [score.trees.booster for score in self.__ordinal_model__.scores]
        if self.importance_type not in ("split", "gain"):
            raise ValueError(f"importance_type={self.importance_type!r}: use 'split' or 'gain'.")
        return np.asarray(sum(one.feature_importance(self.importance_type) for one in boosters))


def _refuse_unknown(estimator: Boosted, name: str) -> NoReturn:
    known = [*(estimator.get_params().keys() - {name}), *main_names()]
    guess = "".join(f" Did you mean {x}?" for x in difflib.get_close_matches(name, known, 1))
    raise ValueError(f"{name} is not a parameter of {type(estimator).__name__} or LightGBM.{guess}")


def _check_own(estimator: Boosted, spelled: Params) -> None:
    share = estimator.validation_fraction
    if not (isinstance(share, numbers.Real) and 0 < share < 1):
        raise ValueError(f"validation_fraction={share!r} is not valid: give a share in (0, 1).")
    for name in ("refit", "progress"):
        if (value := getattr(estimator, name)) not in (True, False, None):
            warn(f"{name}={value!r} is taken as {bool(value)}: give True or False.")
    if estimator.importance_type not in ("split", "gain"):
        warn(f"importance_type={estimator.importance_type!r} is unknown: use 'split' or 'gain'.")
    defaults = inspect.signature(type(estimator)).parameters
    for alias, value in spelled.items():
        if alias not in main_names():
            _refuse_unknown(estimator, alias)
        for name in _SHARED.keys() & defaults.keys():
            own = getattr(estimator, name)
            same = _SHARED[name] == main_names()[alias] and value is not None
            if same and own != defaults[name].default:
                warn_if_different(alias, value, name, own)


def settings_of(estimator: Boosted, defaults: Mapping[str, object]) -> Settings:
    """Check an estimator's parameters. The number of rounds may still be open."""
    spelled = lightgbm_params(estimator)
    _check_own(estimator, spelled)
    given = with_main_names(spelled)
    own: Record = {
        "learning_rate": estimator.learning_rate,
        "num_iterations": estimator.n_estimators,
        "early_stopping_round": estimator.early_stopping,
        "seed": seed_from(estimator.random_state),
        "num_threads": thread_limit(estimator.n_jobs),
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
    params = {**defaults, **own, **given}
    usual = defaults.get("early_stopping_round", _PATIENCE)
    patience = params["early_stopping_round"]
    patience = usual if patience is True or patience is np.True_ else patience or 0
    if not isinstance(patience, numbers.Integral):
        raise ValueError(f"early_stopping={patience!r} is not valid: give a bool or a patience.")
    params["early_stopping_round"] = int(patience)
    return Settings.of({k: v for k, v in params.items() if v is not None}, [*_SHARED, *spelled])


def with_columns(problem: Problem, settings: Settings) -> tuple[Problem, Settings]:
    """Check the parameters that are about columns."""
    params = dict(settings.params)
    problem = problem.by_category(params.pop("categorical_feature", None))
    params |= check_column_params(params, problem.features, problem.unordered_columns)
    return problem, dataclasses.replace(settings, params=params)


def with_stopping(
    estimator: Boosted, problem: Problem, settings: Settings, callbacks: Sequence[Callback] = ()
) -> tuple[Problem, Settings]:
    """Hold out rows if early stopping needs them, and settle the number of rounds."""
    params = settings.params
    chosen = {stops_early(call) for call in callbacks} - {None}
    stopping = any(chosen) if chosen else params["early_stopping_round"] > 0
    if stopping and not problem.held_out:
        held = hold_out(
            problem, estimator.validation_fraction, params["seed"], estimator.validation
        )
        stopping = held is not None
        problem = problem if held is None else problem.holding_out(held)
    rounds = _ROUNDS_WITH_STOPPING if stopping else ROUNDS_WITHOUT_STOPPING
    return problem, settings.changed(
        early_stopping_round=params["early_stopping_round"] if stopping and not chosen else 0,
        num_iterations=params.get("num_iterations", rounds),
    )


def progress_bar(shown: bool, total: int, unit: str) -> "tqdm[NoReturn]":
    """A bar, or one that prints nothing."""
    return tqdm(total=total, unit=unit, disable=not shown)
