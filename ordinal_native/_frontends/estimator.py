"""What every estimator shares: one ``fit``, the way from X to its model, files and pickles."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._common.array_types import Array, Floats, Record, frozen
from .._common.communicator import ONE_MACHINE
from .._common.options import those_given
from .._common.pickling import exported
from .._inference.batches import Batches
from .._inference.contributions import mean_shap_values
from .._inference.predictor import Predictor
from .._lightgbm import model_text
from .._lightgbm.parameters import column_options
from .._models.model import Model, Score, warn_if_unsplit
from .._outcomes.binning import Binning
from .._outcomes.given_rows import GivenRows
from .._probabilities.intervals import Calibration
from .._saving import earlier_formats, model_file
from .._saving.estimator_params import params_from_json, params_to_json
from .._saving.model_file import StrPath
from .._saving.records import from_record, to_record
from .._tables.column_arguments import ColumnList
from .._tables.frames import Frame, Records
from .._tables.tables import Table, TableLike, as_table
from .._training.config import BoostingConfig, FitKeywords
from .._training.dependent_rows import row_hashes
from .._training.fingerprint import Fingerprint
from .._training.fit_score import Fitted
from .._training.problem import Problem, Rows
from .._training.reading import read_problem
from .booster import OrdinalBooster
from .parameters import (
    ESTIMATORS,
    ImportanceType,
    Parameterised,
    all_params,
    check_importance_type,
    check_taken,
    config_of,
    our_class_name,
    requested_threads,
)

_AVERAGED_ROWS = 500  # their mean SHAP value errs by about a twentieth of a typical one


class Estimator(Parameterised):
    """An estimator around a `Model`, which this package reaches as ``__ordinal_model__``."""

    # A splitter's groups are the subjects that our own hold-out should respect.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    importance_type: ImportanceType  # the blend has none, and its own `feature_importances_`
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

    @property
    def feature_importances_(self) -> Array:
        """For each feature, its number of splits, or their gain, by `importance_type`.

        With ``init="linear"``, a linear term's gain is converted to splits at the trees' mean gain
        per split.
        """
        scores, by_gain = self.__ordinal_model__.scores_in_use, self.importance_type == "gain"
        check_importance_type(self.importance_type)
        return np.asarray(sum(score.importances(by_gain) for score in scores))

    def _fit(
        self,
        train: GivenRows,
        valid: Sequence[GivenRows],
        levels: Iterable[object] | Binning | None,
        categorical_feature: ColumnList,
        feature_name: Sequence[str] | str,
        keywords: FitKeywords,
    ) -> Self:
        """Read the data, train, check the result, and only then store it."""
        config, earlier = config_of(self), keywords.init_model
        problem = read_problem(
            train,
            valid,
            levels,
            column_options(config.params, categorical_feature, feature_name),
            keywords.eval_names,
            None if earlier is None else earlier.features,
            self._communicator,
        )
        in_data = those_given(Ranges=problem.has_ranges, init_score=train.offset is not None)
        check_taken(self, [*in_data, *keywords.given])
        model, check, attributes = self._train(config, problem, keywords)
        if check is not None:
            check.warn_if_poor()
        if not any(bins.is_constant for bins in problem.forms[-1:]):
            warn_if_unsplit(model)
        self.__ordinal_model__ = _with_mean_shap(model, problem.train, config.threads)
        vars(self).update(attributes, _fingerprint=Fingerprint.of(problem.train))
        return self

    def _train(self, config: BoostingConfig, problem: Problem, keywords: FitKeywords) -> Fitted:
        """Plan and train this class's kind of model."""
        raise NotImplementedError

    def _calibrate(
        self,
        batches: Batches,
        nonconformities: Floats,
        weight: Array | None,
        masks: Sequence[Array],
    ) -> Self:
        """Keep the nonconformities of some sets of rows, unless those are training rows."""
        if self._fingerprint is not None:
            hashes = batches.collect(lambda batch: row_hashes(batch.data))
            self._fingerprint.refuse_if_seen(
                hashes if weight is None else hashes[weight > 0], "X_cal"
            )
        self._calibration = Calibration.of(nonconformities, weight, masks)
        return self

    def __getstate__(self) -> Record:
        state = super().__getstate__()
        if "_model" not in state:
            return state
        derived = self._fitted_attributes(self._model)
        own = {name: value for name, value in state.items() if name not in derived}
        values, coverages = self._calibration or (None, None)
        stored = {"_calibration": values, "_calibration_coverages": coverages, "_fingerprint": None}
        return own | stored | {"_model": to_record(self._model)}

    def __setstate__(self, state: Record) -> None:
        super().__setstate__(state)
        if "_model" in state:
            self._model, self._fingerprint = from_record(state["_model"]), None  # format 3 had one
        elif "_levels" in state:
            self._model = earlier_formats.take_model_from_estimator(vars(self))
        else:  # it was not fitted
            return
        vars(self).update(self._fitted_attributes(self._model))
        stored = vars(self).get("_calibration"), vars(self).pop("_calibration_coverages", None)
        self._calibration = Calibration.from_stored(*stored)

    def __copy__(self) -> Self:
        """Share the model, which the default would rebuild from its record."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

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
        values, coverages = (
            arrays and [one.tolist() for one in arrays]
            for arrays in self._calibration or (None, None)
        )
        record = {
            "class": our_class_name(self),
            "params": params_to_json(all_params(self)),
            "chosen_params": params_to_json(vars(self).get("params_", {})),
            "calibration": values,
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
        params, names = params_from_json(saved["params"]), inspect.signature(cls).parameters
        declared = {name: params.pop(name) for name in names if name in params}
        estimator = cls(**declared).set_params(**params)
        estimator.__ordinal_model__ = model
        if saved.get("chosen_params"):
            estimator.params_ = params_from_json(saved["chosen_params"])
        stored = saved["calibration"], saved.get("calibration_coverages")
        vars(estimator)["_calibration"] = Calibration.from_stored(*stored)
        return estimator


def _with_mean_shap(model: Model, rows: Rows, threads: int | None) -> Model:
    """Return the model with its `mean_shap`, from a sample of its training rows.

    A score's SHAP values are measured from the rows that trained it, which for a stage or an inner
    score are not all. Subtracting their mean over all rows gives every score the same baseline.
    """
    has_linear_leaves = (model_text.has_linear_leaves(score.trees.text) for score in model.scores)
    if len(model.scores) < 2 or any(has_linear_leaves):
        return model
    batch = rows.sample(_AVERAGED_ROWS).batch(model, threads)
    return replace(model, mean_shap=mean_shap_values(batch))


@exported
def load(path: StrPath) -> Any:
    """Open the file that ``save_model`` of any estimator or booster wrote.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator or OrdinalBooster
        Of the class that saved it; for a subclass, of our class that it is derived from.

    Examples
    --------
    >>> _ = on.LGBMOrdinalClassifier().fit(X, y).save_model("model.txt")
    >>> on.load("model.txt").classes_
    array([0, 1, 2])
    """
    model, saved = model_file.read(path)
    if saved is None:
        assert isinstance(model, Score)
        return OrdinalBooster(model)
    return cast(type[Estimator], ESTIMATORS[saved["class"]]).__from_file__(model, saved)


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
