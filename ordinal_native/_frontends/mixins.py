"""What only some of the estimators have: LightGBM's parameters, and a main score."""

import inspect
from typing import TYPE_CHECKING, Literal, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._inference.batches import Batch
from .._inputs.holdout import Validation
from .._inputs.tables import TableLike
from .._lightgbm.parameters import Params
from .._lightgbm.private_api import main_names
from .._loss.links import LinkName
from .._models.model import Model
from .booster import OrdinalBooster
from .estimator import Estimator, RandomState, batches_for

ImportanceType: TypeAlias = Literal["split", "gain"]


class TakesLightGBMParams:
    """A mixin: any keyword that is not the estimator's own is a LightGBM parameter."""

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
        """
        names = [name for name in vars(self) if name in self._keywords or name in main_names()]
        own: Params = super().get_params(deep)  # type: ignore[misc]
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


def lightgbm_params(estimator: TakesLightGBMParams) -> Params:
    """Return those of an estimator's parameters that no constructor of its class names."""
    classes = [cls for cls in type(estimator).__mro__ if "__init__" in vars(cls)]
    own = {name for cls in classes[:-1] for name in inspect.signature(cls).parameters}  # not object
    return {name: value for name, value in estimator.get_params(False).items() if name not in own}


class StopsEarly(TakesLightGBMParams):
    """A mixin for an `Estimator` that boosts with LightGBM's parameters, and may stop early."""

    link: LinkName
    n_estimators: int | None
    learning_rate: float | None
    initial_leaves: int | None
    early_stopping: bool | int | None
    validation_fraction: float | None
    refit: bool | None
    importance_type: ImportanceType
    # As in `Estimator`:
    random_state: RandomState
    n_jobs: int | None
    progress: bool
    validation: Validation

    if TYPE_CHECKING:

        @property
        def __ordinal_model__(self) -> Model: ...

        @__ordinal_model__.setter
        def __ordinal_model__(self, model: Model) -> None: ...

    @property
    def feature_importances_(self) -> Array:
        """For each feature, its number of splits, or their gain, by `importance_type`."""
        scores = self.__ordinal_model__.scores_in_use
        if self.importance_type not in ("split", "gain"):
            raise ValueError(f"importance_type={self.importance_type!r}: use 'split' or 'gain'.")
        return np.asarray(
            sum(score.importances(self.importance_type == "gain") for score in scores)
        )


class ShowsMainScore:
    """A mixin for an `Estimator` whose model has a main score."""

    booster_: OrdinalBooster
    thresholds_: Floats
    best_iteration_: int
    n_estimators_: int
    best_score_: dict[str, dict[str, float]]
    evals_result_: dict[str, dict[str, list[float]]]

    def predict_latent(self, X: TableLike, *, init_score: ArrayLike | None = None) -> Floats:
        """Each row's score, on the scale of ``thresholds_``.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)
        init_score : array-like of shape (n,) or float, optional
            Offsets to add, for `LGBMOrdinalClassifier`.

        Returns
        -------
        ndarray of shape (n,)
        """
        batches = batches_for(cast(Estimator, self), X, init_score)
        return batches.of_main_score().collect(Batch.main_score)
