"""An estimator's parameters: as scikit-learn handles them, and checked, as a `BoostingConfig`."""

import dataclasses
import functools
import inspect
import numbers
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar

import joblib
import numpy as np
from sklearn.base import BaseEstimator

from .._common.array_types import Record
from .._common.pickling import VersionedPickle, exported
from .._lightgbm.parameters import (
    Params,
    Settings,
    check_aliases_agree,
    check_names,
    with_main_names,
)
from .._lightgbm.private_api import main_names
from .._training.config import BoostingConfig, seed_from

ImportanceType: TypeAlias = Literal["split", "gain"]
Derived = TypeVar("Derived", bound="Parameterised")

_PACKAGE = __name__.partition(".")[0]
_THREAD_NAMES = "num_threads", "num_thread", "nthread", "nthreads"
# Our parameters that are also LightGBM's, with its main names for them.
_MAIN_NAME_OF_OWN = {
    "learning_rate": "learning_rate",
    "n_estimators": "num_iterations",
    "early_stopping": "early_stopping_round",
    "random_state": "seed",
    "n_jobs": "num_threads",
}
# The estimators for one machine, by name. Each enters itself with `public_estimator`.
ESTIMATORS: dict[str, type["Parameterised"]] = {}


class Parameterised(VersionedPickle, BaseEstimator):
    """Takes any keyword that is not its own for LightGBM, and pickles for later releases."""

    # The arguments of its methods, and the kinds of y, that not every estimator takes.
    _OPTIONS_OF_METHODS: ClassVar[tuple[str, ...]] = ()
    _keywords: tuple[str, ...] = ()  # tells a misspelt parameter from an attribute of the user's
    n_jobs: int | None

    def get_params(self, deep: bool = True) -> Params:
        """Our parameters, and those given for LightGBM.

        Parameters
        ----------
        deep : bool, default=True
            As in scikit-learn.

        Returns
        -------
        dict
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
        """
        for name, value in lightgbm_params.items():
            setattr(self, name, value)
        self._keywords = tuple(sorted({*self._keywords, *lightgbm_params}))
        return self

    def __setstate__(self, state: Record) -> None:
        # The defaults stand in for parameters that are newer than the pickle.
        super().__setstate__(_our_defaults(self) | state)


def _our_defaults(estimator: Parameterised) -> Params:
    """Return the defaults of our own constructor, to which that of a user's subclass leads."""
    ours = next(cls for cls in type(estimator).__mro__ if cls.__module__.split(".")[0] == _PACKAGE)
    parameters = inspect.signature(ours).parameters.values()
    return {one.name: one.default for one in parameters if one.default is not one.empty}


def all_params(estimator: Parameterised) -> Params:
    """Return ``get_params``, with those of our parameters that a subclass does not declare."""
    ours = {name: getattr(estimator, name) for name in sorted(_our_defaults(estimator))}
    return ours | estimator.get_params(deep=False)


def public_estimator(cls: type[Derived]) -> type[Derived]:
    """List a class among the `ESTIMATORS`, and export it."""
    ESTIMATORS[cls.__name__] = cls
    return exported(cls)


def our_class_name(estimator: Parameterised) -> str:
    """Return the name of our class that an estimator belongs to, even if users subclassed it."""
    return next(cls for cls in type(estimator).__mro__ if cls in ESTIMATORS.values()).__name__


@functools.cache
def estimators_by_option() -> dict[str, tuple[str, ...]]:
    """Map each option that only some of the estimators take to their names."""
    takers: dict[str, tuple[str, ...]] = {}
    for name, cls in ESTIMATORS.items():
        own = [option for option in inspect.signature(cls).parameters if option not in main_names()]
        for option in [*own, *cls._OPTIONS_OF_METHODS]:
            takers[option] = (*takers.get(option, ()), name)
    return {option: names for option, names in takers.items() if len(names) < len(ESTIMATORS)}


def check_taken(estimator: Parameterised, options: Iterable[str]) -> None:
    """Refuse any of these options that the estimator does not take."""
    for option in options:
        if our_class_name(estimator) not in (takers := estimators_by_option()[option]):
            raise ValueError(
                f"{type(estimator).__name__} cannot take {option}: remove it, or use "
                f"{' or '.join(takers)}."
            )


def lightgbm_params(estimator: Parameterised) -> Params:
    """Return the parameters that came through the ``**lightgbm_params`` of our constructor.

    Those that a subclass declares are its own, unless it passes them on under a name of LightGBM's.
    """
    classes = [cls for cls in type(estimator).__mro__[:-1] if "__init__" in vars(cls)]
    declared = {name for cls in classes for name in inspect.signature(cls).parameters}
    passed_on = main_names().keys() & vars(estimator).get("_keywords", ())
    own = (declared - passed_on) | _our_defaults(estimator).keys()
    return {name: value for name, value in estimator.get_params(False).items() if name not in own}


def requested_threads(estimator: Parameterised) -> int | None:
    """Return the thread count that an estimator asks for, by LightGBM's names or by `n_jobs`."""
    given = vars(estimator)
    for name in _THREAD_NAMES:
        if given.get(name) is not None and int(given[name]) > 0:
            return int(given[name])
    return _threads_from_n_jobs(estimator.n_jobs)


def _threads_from_n_jobs(n_jobs: int | None) -> int | None:
    """Convert `n_jobs` to a count of threads, or to None for the default."""
    if not n_jobs or n_jobs == -1:
        return None
    return int(n_jobs) if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + int(n_jobs))


def config_of(estimator: Parameterised) -> BoostingConfig:
    """Check an estimator's parameters, and return those that bear on training."""
    defaults = {"early_stopping": True} | _our_defaults(estimator)  # a keyword of the blend's
    own: Params = {name: getattr(estimator, name, default) for name, default in defaults.items()}
    spelled = {name: value for name, value in lightgbm_params(estimator).items() if name not in own}
    _check_keywords(estimator, spelled)
    for name, main_name in _MAIN_NAME_OF_OWN.items():
        for keyword, value in spelled.items():
            is_alias = main_names()[keyword] == main_name and value is not None
            if is_alias and own.get(name) != defaults.get(name):
                check_aliases_agree(keyword, value, name, own[name])
    _check_own(own)
    if "monotone_constraints" in own:  # the blend declares it
        spelled["monotone_constraints"] = own["monotone_constraints"]
    given: Params = {
        "learning_rate": own.get("learning_rate"),
        "num_iterations": own.get("n_estimators"),
        "early_stopping_round": own["early_stopping"] or 0,
        "seed": seed_from(own["random_state"]),
        "num_threads": _threads_from_n_jobs(own["n_jobs"]),
    }
    given |= with_main_names(spelled)
    given["early_stopping_round"] = _read_patience(given["early_stopping_round"])
    given = {name: value for name, value in given.items() if value is not None}
    # This only checks them, with errors in the user's spelling, before the defaults rely on them.
    Settings.of({"verbosity": -1} | given, [*_MAIN_NAME_OF_OWN, *spelled])
    names = [field.name for field in dataclasses.fields(BoostingConfig)[1:]]
    return BoostingConfig(given, **{name: own[name] for name in names if name in own})


def _read_patience(early_stopping: object) -> int | None:
    """Return the rounds to wait for a better loss: 0 for no stopping, and None for the default."""
    if early_stopping is True or early_stopping is np.True_:
        return None
    patience = early_stopping or 0
    if not isinstance(patience, numbers.Integral):
        raise ValueError(
            f"early_stopping={patience!r} is not valid: "
            "give True, False, or the number of rounds to wait."
        )
    return max(int(patience), 0)


def check_importance_type(importance_type: object) -> None:
    """Refuse an unknown ``importance_type``."""
    if importance_type not in ("split", "gain"):
        raise ValueError(f"importance_type={importance_type!r} is unknown: use 'split' or 'gain'.")


def _check_own(own: Params) -> None:
    """Check the parameters that LightGBM never sees."""

    def check(name: str, is_valid: Callable[[Any], object], cure: str) -> None:
        if own.get(name) is not None and not is_valid(own[name]):
            raise ValueError(f"{name}={own[name]!r} is not valid: {cure}.")

    if not (isinstance(own["validation"], str) and own["validation"] in ("random", "last")):
        raise ValueError(f"validation={own['validation']!r} is unknown: use 'random' or 'last'.")
    if own.get("init") not in (None, "linear"):
        raise ValueError(f"init={own['init']!r} is unknown: use None or 'linear'.")
    check_importance_type(own.get("importance_type", "split"))
    check("n_jobs", lambda x: isinstance(x, numbers.Integral), "give a whole number, or None")
    check(
        "validation_fraction",
        lambda x: isinstance(x, numbers.Real) and 0 < float(x) < 1,
        "give a fraction between 0 and 1",
    )
    for name in "initial_leaves", "n_folds":
        check(
            name,
            lambda x: isinstance(x, numbers.Integral) and int(x) >= 2,
            "give a whole number of at least 2",
        )
    for name in "refit", "progress":
        check(name, lambda x: x in (True, False), "give True or False")


def _check_keywords(estimator: Parameterised, keywords: Params) -> None:
    """Refuse a keyword that LightGBM lacks, and say where it belongs."""
    check_taken(estimator, keywords.keys() & estimators_by_option().keys() - main_names().keys())
    for name in inspect.signature(estimator.fit).parameters:  # type: ignore[attr-defined]
        if name in keywords and name not in main_names():
            raise ValueError(f"{name} is not a parameter of the constructor: pass it to fit.")
    check_names(keywords, type(estimator).__name__, estimator.get_params())
