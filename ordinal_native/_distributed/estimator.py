"""What the two estimators for a cluster share."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

import distributed
import numpy as np
from dask.delayed import delayed
from sklearn.utils.validation import check_is_fitted

from .._common.array_types import Array, Floats, Record
from .._common.messages import warn
from .._common.progress import bar_of_rounds
from .._frontends.estimator import Estimator
from .._frontends.parameters import Parameterised, config_of, lightgbm_params
from .._lightgbm.parameters import with_main_names
from .._lightgbm.private_api import main_names
from .._tables.column_arguments import ColumnList
from .._training.reading import validation_sets
from .cluster import Blocks, fit_on_cluster
from .network_options import NETWORK_PARAMS, NetworkOptions, check_possible
from .row_blocks import Collection, aligned, for_each_partition

Local = TypeVar("Local", bound=Estimator)


class DaskEstimator(Parameterised, Generic[Local]):
    """Has every worker fit an ordinary estimator with the same parameters, and keeps the result."""

    _local_class: ClassVar[type]
    _local: Local
    client: distributed.Client | None
    progress: bool

    def __getstate__(self) -> Record:
        return super().__getstate__() | {"client": None}

    def __sklearn_clone__(self) -> Self:
        params = self.get_params()
        return type(self)(client=params.pop("client"), **copy.deepcopy(params))  # type: ignore[call-arg]

    def fit(
        self,
        X: Collection,
        y: Collection,
        sample_weight: Collection | None = None,
        eval_set: Sequence[tuple[Collection, Collection]] | None = None,
        *,
        eval_sample_weight: Sequence[Collection | None] | None = None,
        categorical_feature: ColumnList = "auto",
        eval_names: list[str] | None = None,
        groups: Collection | None = None,
    ) -> Self:
        """Fit on Dask collections. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)
        y, sample_weight, groups : Dask array or series of shape (n,)
            With the partitions of X. A group may lie in several.
        eval_set : list of (X, y) pairs of Dask collections, optional
            To stop on, in place of held-out training rows.
        eval_sample_weight, categorical_feature, eval_names
            As in `LGBMOrdinalClassifier.fit`.

        Returns
        -------
        self
        """
        given = lightgbm_params(self)
        check_possible(given)
        network = NetworkOptions.of(with_main_names(given))
        params = self.get_params() | {"progress": False}
        dropped = "client", *NETWORK_PARAMS
        local = self._local_class(
            **{name: x for name, x in params.items() if main_names().get(name, name) not in dropped}
        )
        config_of(local)  # refuses a bad one before any work
        sets: list[Blocks | None] = [
            aligned(X, {"y": y, "sample_weight": sample_weight, "groups": groups})
        ]
        for rows in validation_sets(eval_set, None, None, eval_sample_weight):
            has_own_weight = rows.weight is not None and rows.weight is not sample_weight
            is_same = rows.X is X and rows.y is y and not has_own_weight
            sets.append(
                None if is_same else aligned(rows.X, {"y": rows.y, "sample_weight": rows.weight})
            )
        keywords = {"categorical_feature": categorical_feature, "eval_names": eval_names}
        client = self.client or distributed.Client.current()
        with bar_of_rounds("Training on the cluster" if self.progress else None, None) as bar:
            fitted, warnings = fit_on_cluster(client, local, sets, keywords, network, bar)
        for warning in warnings:
            warn(str(warning), type(warning))
        fitted.progress = self.progress
        self._keep(fitted)
        return self

    def _keep(self, fitted: Any) -> None:
        """Store the fitted estimator, and show its attributes in place of an earlier fit's."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        shown = {name: value for name, value in vars(fitted).items() if name.endswith("_")}
        vars(self).update(shown, _local=fitted)

    @property
    def feature_importances_(self) -> Array:
        """As in the ordinary estimator."""
        return self.to_local().feature_importances_

    def _summaries(
        self, function: Callable[..., Any], X: Collection, y: Collection, weight: Collection | None
    ) -> Floats:
        """Stack the results of ``function(local model, X, y, weight)`` on the partitions."""
        blocks = aligned(X, {"y": y, "sample_weight": weight})
        summaries = for_each_partition(functools.partial(function, self.to_local()), blocks)
        return np.array(delayed(summaries).compute(scheduler=self.client))

    def to_local(self) -> Local:
        """The fitted model as an ordinary estimator, which needs no cluster.

        Returns
        -------
        LGBMOrdinalClassifier or LGBMOrdinalRegressor
        """
        check_is_fitted(self)
        local = copy.copy(self._local)
        for name in vars(self).keys() & {"rule", "importance_type"}:  # they act after the fit
            setattr(local, name, getattr(self, name))
        return local
