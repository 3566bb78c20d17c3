"""What every estimator shares: its fitted model, the way to it from X, files and pickles."""

import inspect
import numbers
from typing import ClassVar, Self, TypeAlias

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._common.array_types import Array, Floats, Record
from .._common.pickling import unversioned, versioned
from .._inputs.frames import Frame
from .._inputs.holdout import Validation
from .._inputs.tables import Table, TableLike, as_table
from .._lightgbm import model_text
from .._models.models import Model
from .._saving import model_file
from .._saving.estimator_params import params_from_json, params_to_json
from .._saving.model_file import StrPath
from .._saving.records import from_record, to_record

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None

_PACKAGE = __name__.partition(".")[0]


class Versioned(BaseEstimator):
    """An estimator whose pickles outlive a release."""

    def __getstate__(self) -> Record:
        return versioned(vars(self))

    def __setstate__(self, state: Record) -> None:
        for parent in type(self).__mro__:  # parameters that are newer than the pickle
            if parent.__module__.startswith(_PACKAGE):
                for name, parameter in inspect.signature(parent.__init__).parameters.items():  # type: ignore[misc]
                    if parameter.default is not parameter.empty:
                        vars(self).setdefault(name, parameter.default)
        vars(self).update(unversioned(state)[0])


class Estimator(Versioned):
    """A front to a `Model`. The rest of this package reaches it as ``__ordinal_model__``."""

    random_state: RandomState
    n_jobs: int | None
    progress: bool
    validation: Validation
    # A splitter's groups are the ones that our own hold-out should respect.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    n_features_in_: int
    feature_names_in_: Array
    feature_name_: list[str]
    _model: Model
    # The sorted conformal scores: one array for all levels, or one for each.
    _calibration: list[Floats] | None = None

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def __ordinal_model__(self) -> Model:
        if "_model" not in vars(self):
            check_is_fitted(self, "_model")
        return self._model

    @__ordinal_model__.setter
    def __ordinal_model__(self, model: Model) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        vars(self).update(self._attributes(model), _model=model, _calibration=None)

    def _attributes(self, model: Model) -> Record:
        """The fitted attributes that show the model."""
        features = model.features
        names = features.stored_names or [f"Column_{i}" for i in range(features.count)]
        if model.scores:
            names = model_text.feature_names(model.scores[0].trees.text)
        shown: Record = {"n_features_in_": features.count, "feature_name_": names}
        if features.names is not None and not features.numbered:
            shown["feature_names_in_"] = np.array(features.names, dtype=object)
        return shown

    def _threads(self) -> int | None:
        return thread_limit(self.n_jobs)

    def __getstate__(self) -> Record:
        state = super().__getstate__()
        if "_model" not in state:
            return state
        shown = self._attributes(self._model)
        own = {name: value for name, value in state.items() if name not in shown}
        return own | {"_model": to_record(self._model)}

    def __setstate__(self, state: Record) -> None:
        super().__setstate__(state)
        if "_model" in state:
            self._model = from_record(state["_model"])
        elif "_levels" in state:
            self._model = self._model_of_format_1(vars(self))
            scores = state["_calibration"]
            self._calibration = None if scores is None else [scores]
            del vars(self)["_levels"], vars(self)["_features"]
        else:
            return
        vars(self).update(self._attributes(self._model))

    def _model_of_format_1(self, state: Record) -> Model:
        """Those pickles held the fitted attributes themselves."""
        raise NotImplementedError

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def save_model(self, path: StrPath) -> Self:
        """Write the fitted estimator to one text file, atomically.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        self

        Examples
        --------
        >>> model = on.LGBMOrdinalClassifier().fit(X, y).save_model("model.txt")
        """
        record = to_record(self.__ordinal_model__)
        ours = next(c for c in type(self).__mro__ if c.__module__ == _PACKAGE)
        record["estimator"] = {
            "class": ours.__name__,
            "params": params_to_json(self.get_params(deep=False)),  # type: ignore[no-untyped-call]
            "calibration": None
            if self._calibration is None
            else [scores.tolist() for scores in self._calibration],
        }
        model_file.write(path, record)
        return self

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file that `save_model` of this class wrote.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        estimator
            Fitted, with its parameters and any calibration.

        Examples
        --------
        >>> model = on.LGBMOrdinalClassifier("logit").fit(X, y).save_model("model.txt")
        >>> on.LGBMOrdinalClassifier.load("model.txt")
        LGBMOrdinalClassifier(link='logit')
        """
        record = model_file.read(path)
        kind = record["estimator"]["class"] if "estimator" in record else "OrdinalBooster"
        if kind not in (parent.__name__ for parent in cls.__mro__):
            raise ValueError(f"{path} was saved by {kind}: open it with {kind}.load.")
        saved = record["estimator"]
        estimator = cls(**params_from_json(saved["params"]))
        estimator.__ordinal_model__ = from_record(record)
        if saved["calibration"] is not None:
            vars(estimator)["_calibration"] = [np.array(scores) for scores in saved["calibration"]]
        return estimator


def table_for(estimator: Estimator, X: TableLike) -> Table:
    """The first step of every prediction."""
    features, table = estimator.__ordinal_model__.features, as_table(X)
    names = table.names if isinstance(table, Frame) else None
    if names != features.names or table.shape[1] != features.count:
        given = table.original if isinstance(table, Frame) else table
        validate_data(estimator, given, reset=False, skip_check_array=True)  # scikit-learn's words
    return table


def seed_from(random_state: RandomState) -> int:
    """Like LightGBM, we repeat ourselves when no seed is given."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(0 if random_state is None else random_state).randint(2**31 - 1))


def thread_limit(n_jobs: int | None) -> int | None:
    """`n_jobs` as a count, or None for the default."""
    if not n_jobs or n_jobs == -1:
        return None
    if not isinstance(n_jobs, int | numbers.Real):
        raise ValueError(f"n_jobs={n_jobs!r} is not valid: give a whole number, or None.")
    return int(n_jobs) if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + int(n_jobs))
