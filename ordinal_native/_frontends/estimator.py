"""What every estimator shares: its fitted model, the way to it from X, files and pickles."""

import inspect
from collections.abc import Sequence
from typing import ClassVar, Self, TypeAlias

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._common.array_types import Array, Floats, Record, frozen
from .._common.communicator import ONE_MACHINE
from .._common.options import check_taken, our_class_name
from .._common.pickling import unversioned, versioned
from .._inference.batches import Batches
from .._inference.predictor import Predictor
from .._inputs.column_arguments import ColumnList
from .._inputs.fingerprint import Fingerprint
from .._inputs.frames import Frame, Records
from .._inputs.holdout import Validation
from .._inputs.survey import ColumnOptions
from .._inputs.tables import Table, TableLike, as_table
from .._inputs.twins import row_hashes
from .._lightgbm import model_text
from .._lightgbm.parameters import column_options, with_main_names
from .._models.model import Model
from .._probabilities.intervals import Calibration
from .._saving import format_1, model_file
from .._saving.estimator_params import params_from_json, params_to_json
from .._saving.model_file import StrPath
from .._saving.records import from_record, to_record
from .booster import OrdinalBooster

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None

_PACKAGE = __name__.partition(".")[0]
_THREAD_NAMES = "num_threads", "num_thread", "nthread", "nthreads"
# Our parameters that are also LightGBM's, with its main names for them.
MAIN_NAME_OF_OWN = {
    "learning_rate": "learning_rate",
    "n_estimators": "num_iterations",
    "early_stopping": "early_stopping_round",
    "random_state": "seed",
    "n_jobs": "num_threads",
}


class VersionedEstimator(BaseEstimator):
    """A scikit-learn estimator whose pickles open in later releases."""

    def __getstate__(self) -> Record:
        return versioned(vars(self))

    def __setstate__(self, state: Record) -> None:
        for parent in type(self).__mro__:  # parameters that are newer than the pickle
            if parent.__module__.startswith(_PACKAGE):
                for name, parameter in inspect.signature(parent.__init__).parameters.items():  # type: ignore[misc]
                    if parameter.default is not parameter.empty:
                        vars(self).setdefault(name, parameter.default)
        vars(self).update(unversioned(state)[0])


class Estimator(VersionedEstimator):
    """An estimator around a `Model`, which this package reaches as ``__ordinal_model__``."""

    random_state: RandomState
    n_jobs: int | None
    progress: bool
    validation: Validation
    # A splitter's groups are the subjects that our own hold-out should respect.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    n_features_in_: int
    feature_names_in_: Array
    feature_name_: list[str]
    params_: Record
    _model: Model
    _predictor: Predictor | None = None
    _calibration: Calibration | None = None
    _fingerprint: Fingerprint | None = None  # of the training rows, until the model is stored
    _communicator = ONE_MACHINE  # on a cluster, each worker fits a copy that has its own

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def __ordinal_model__(self) -> Model:
        """The fitted model. Setting it replaces all fitted attributes, and any calibration."""
        if "_model" not in vars(self):
            check_is_fitted(self, "_model")
        return self._model

    @__ordinal_model__.setter
    def __ordinal_model__(self, model: Model) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        vars(self).update(self._fitted_attributes(model), _model=model)
        self._calibration = self._fingerprint = None

    def _fitted_attributes(self, model: Model) -> Record:
        """Return the attributes that follow from the model. A subclass adds its own."""
        features, main = model.features, model.main
        names = features.stored_names or [f"Column_{i}" for i in range(features.count)]
        if model.scores:
            names = model_text.feature_names(model.scores[0].trees.text)
        shown: Record = {"n_features_in_": features.count, "feature_name_": names}
        shown["_predictor"] = Predictor(model)
        if features.names is not None and not features.numbered:
            shown["feature_names_in_"] = np.array(features.names, dtype=object)
        if main is not None:
            shown["booster_"] = OrdinalBooster(main, requested_threads(self))
            shown["thresholds_"] = frozen(main.thresholds)
            shown["best_iteration_"] = main.report.best_iteration
            shown["n_estimators_"] = main.tree_count
            shown["best_score_"] = main.report.best_score
            shown["evals_result_"] = main.report.curves
        return shown

    def _check_shared_params(self) -> None:
        """Check the parameters that every estimator has."""
        if not (isinstance(self.validation, str) and self.validation in ("random", "last")):
            raise ValueError(f"validation={self.validation!r} is unknown: use 'random' or 'last'.")
        if not isinstance(self.n_jobs, int | np.integer | None):
            raise ValueError(f"n_jobs={self.n_jobs!r} is not valid: give a whole number, or None.")

    def _column_options(
        self, categorical_feature: ColumnList, feature_name: Sequence[str] | str
    ) -> ColumnOptions:
        """Gather the arguments of ``fit``, and the parameters, that bear on reading X."""
        params = with_main_names({k: v for k, v in vars(self).items() if k not in MAIN_NAME_OF_OWN})
        return column_options(params, categorical_feature, feature_name)

    def _calibrate(
        self, batches: Batches, scores: Floats, weight: Array | None, masks: Sequence[Array]
    ) -> Self:
        """Keep the nonconformities of some sets of rows, unless those are training rows."""
        if self._fingerprint is not None:
            hashes = batches.collect(lambda batch: row_hashes(batch.data))
            self._fingerprint.refuse_if_seen(
                hashes if weight is None else hashes[weight > 0], "X_cal"
            )
        self._calibration = Calibration.of(scores, weight, masks)
        return self

    def __getstate__(self) -> Record:
        state = super().__getstate__()
        if "_model" not in state:
            return state
        derived = self._fitted_attributes(self._model)
        own = {name: value for name, value in state.items() if name not in derived}
        scores, coverages = self._calibration or (None, None)
        stored = {"_calibration": scores, "_calibration_coverages": coverages, "_fingerprint": None}
        return own | stored | {"_model": to_record(self._model)}

    def __setstate__(self, state: Record) -> None:
        super().__setstate__(state)
        if "_model" in state:
            self._model, self._fingerprint = from_record(state["_model"]), None  # format 3 had one
        elif "_levels" in state:
            self._model = format_1.take_model_from_estimator(vars(self))
        else:  # it was not fitted
            return
        vars(self).update(self._fitted_attributes(self._model))
        scores, coverages = (
            vars(self).get("_calibration"),
            vars(self).pop("_calibration_coverages", None),
        )
        self._calibration = scores and Calibration(scores, coverages)

    def __copy__(self) -> Self:
        """Share the model, which the default would rebuild from its record."""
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
        """
        model = self.__ordinal_model__
        scores, coverages = (
            arrays and [one.tolist() for one in arrays]
            for arrays in self._calibration or (None, None)
        )
        record = {
            "class": our_class_name(self),
            "params": params_to_json(self.get_params(deep=False)),  # type: ignore[no-untyped-call]
            "chosen_params": params_to_json(vars(self).get("params_", {})),
            "calibration": scores,
            "calibration_coverages": coverages,
        }
        model_file.write(path, model, record)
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
        """
        model, saved = model_file.read(path)
        name = "OrdinalBooster" if saved is None else saved["class"]
        if saved is None or name not in (parent.__name__ for parent in cls.__mro__):
            raise ValueError(f"{path} was saved by {name}: open it with {name}.load.")
        return cls.__from_file__(model, saved)

    @classmethod
    def __from_file__(cls, model: Model, saved: Record) -> Self:
        """Build the fitted estimator that `save_model` described."""
        estimator = cls(**params_from_json(saved["params"]))
        estimator.__ordinal_model__ = model
        if saved.get("chosen_params"):
            estimator.params_ = params_from_json(saved["chosen_params"])
        if saved["calibration"] is not None:
            stored = saved["calibration"], saved.get("calibration_coverages")
            scores, coverages = ([*map(np.array, lists or ())] for lists in stored)
            vars(estimator)["_calibration"] = Calibration(scores, coverages or None)
        return estimator


def batches_for(estimator: Estimator, X: TableLike, init_score: ArrayLike | None = None) -> Batches:
    """Check X and any offsets against a fitted estimator, as the first step of every prediction."""
    if init_score is not None:
        check_taken(estimator, ["init_score"])
    if "_predictor" not in vars(estimator):
        check_is_fitted(estimator, "_model")
    predictor: Predictor = vars(estimator)["_predictor"]
    table, features = as_table(X), predictor.model.features
    # The checks of `validate_data` raise or warn in scikit-learn's own words.
    if not isinstance(table, Frame):
        rows, columns = table.shape
        if columns != features.count or (features.names is not None and not features.numbered):
            validate_data(estimator, table, reset=False, skip_check_array=True)
    else:
        rows = len(table)
        if features.names is None:
            table = _for_model_without_names(table, estimator)
    batches = Batches(predictor, table, rows, 1 if rows == 1 else requested_threads(estimator))
    return batches if init_score is None else batches.with_offset(init_score, X)


def _for_model_without_names(table: Frame, estimator: Estimator) -> Table:
    """Pick a frame's columns by the ``feature_name`` of ``fit``; or else warn, and keep them."""
    if isinstance(table, Records) or {*estimator.feature_name_} <= {*table.names}:
        features = estimator.__ordinal_model__.features
        return features.renamed(estimator.feature_name_).matched(table)
    validate_data(estimator, table.original, reset=False, skip_check_array=True)
    return table


def requested_threads(estimator: Estimator) -> int | None:
    """Return the thread count that an estimator asks for, by LightGBM's names or by `n_jobs`."""
    given = vars(estimator)
    for name in _THREAD_NAMES:
        if given.get(name) is not None and int(given[name]) > 0:
            return int(given[name])
    return threads_from_n_jobs(estimator.n_jobs)


def threads_from_n_jobs(n_jobs: int | None) -> int | None:
    """Convert `n_jobs` to a count of threads, or to None for the default."""
    if not n_jobs or n_jobs == -1:
        return None
    return int(n_jobs) if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + int(n_jobs))


def seed_from(random_state: RandomState) -> int:
    """Draw a seed. None always gives the same one, so that fits repeat as LightGBM's do."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(0 if random_state is None else random_state).randint(2**31 - 1))
