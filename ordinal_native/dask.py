"""Training on a Dask cluster. Needs Dask, which the ``dask`` extra installs."""

import copy
import functools
from collections.abc import Iterable
from typing import Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ._common.array_types import Record
from ._common.progress import bar_of_rounds
from ._frontends.boosting_parameters import given_params, settings_of
from ._frontends.classifier import check_rule
from ._frontends.estimator import RandomState, VersionedEstimator
from ._frontends.mixins import TakesLightGBMParams, lightgbm_params
from ._frontends.one_score_classifier import LGBMOrdinalClassifier
from ._frontends.planning import chosen_params, with_checked_columns
from ._inputs.class_weights import ClassWeight
from ._lightgbm.parameters import Params, column_options
from ._lightgbm.private_api import main_names
from ._loss.links import LinkName, get_link
from ._loss.structures import Structure, ThresholdSpec
from ._models.model import warn_if_unsplit
from ._probabilities.decisions import Rule
from ._training.constraints import check_constraints_hold, check_direction
from ._training.defaults import ROUNDS_WITHOUT_STOPPING, default_params

try:
    import dask.array as da
    import distributed

    from ._distributed import cluster
    from ._distributed.preparation import prepare
    from ._distributed.row_blocks import Collection, aligned, map_rows
except ModuleNotFoundError as error:
    raise ImportError(
        'ordinal_native.dask needs Dask: pip install "dask[dataframe,distributed]"'
    ) from error

__all__ = ["DaskLGBMOrdinalClassifier"]

# Options that the distributed engine would ignore or get wrong, with the values that it can do.
_LIMITS: dict[str, tuple[object, ...]] = {
    "tree_learner": ("data", "data_parallel", "voting", "voting_parallel"),
    "monotone_constraints_method": ("basic",),
    "device_type": ("cpu",),
    **dict.fromkeys(("early_stopping_round", "linear_tree", "forcedsplits_filename"), (False, "")),
    **dict.fromkeys(("init", "refit", "validation_fraction", "metric", "num_machines"), (False,)),
    "validation": ("random",),
    "thresholds_by": (),
}


class DaskLGBMOrdinalClassifier(TakesLightGBMParams, ClassifierMixin, VersionedEstimator):
    """`LGBMOrdinalClassifier` for Dask arrays and frames, with a fixed number of rounds.

    While it trains, LightGBM listens on every network address of each worker, with no
    authentication. Use it only on a network that you trust.

    Parameters
    ----------
    link, levels, thresholds, random_state, learning_rate, class_weight, progress, rule
        As in `LGBMOrdinalClassifier`.
    n_estimators : int, default=100
    client : distributed.Client, optional
        By default the current one. It is not pickled.
    n_jobs : int, optional
        Threads on each worker; by default, those of the worker.
    **lightgbm_params
        Also ``local_listen_port`` and ``machines``, as in ``lightgbm.dask``, and ``time_out``,
        the minutes that a worker waits for the others (10).

    Attributes
    ----------
    classes_, levels_, thresholds_, params_, booster_, feature_importances_, n_features_in_
        As in `LGBMOrdinalClassifier`.

    Examples
    --------
    >>> import dask.array as da
    >>> model = on.dask.DaskLGBMOrdinalClassifier(n_estimators=5)
    >>> model.fit(da.from_array(X), da.from_array(y)).thresholds_.shape
    (2,)
    """

    def __init__(
        self,
        link: LinkName = "probit",
        levels: Iterable[object] | None = None,
        thresholds: ThresholdSpec = "flexible",
        n_estimators: int = ROUNDS_WITHOUT_STOPPING,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        client: distributed.Client | None = None,
        learning_rate: float | None = None,
        class_weight: ClassWeight = None,
        progress: bool = False,
        rule: Rule = "mode",
        **lightgbm_params: object,
    ) -> None:
        self.link = link
        self.levels = levels
        self.thresholds = thresholds
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client
        self.learning_rate = learning_rate
        self.class_weight = class_weight
        self.progress = progress
        self.rule = rule
        self.set_params(**lightgbm_params)

    def __getstate__(self) -> Record:
        return super().__getstate__() | {"client": None}

    def __sklearn_clone__(self) -> Self:
        params = self.get_params()
        return type(self)(client=params.pop("client"), **copy.deepcopy(params))

    def _local_and_params(self) -> tuple[LGBMOrdinalClassifier, Params]:
        """Return the unfitted estimator for one machine, and the parameters for the workers."""
        given = lightgbm_params(self)
        main = {name: main_names().get(name, name) for name in given}
        for name, value in given.items():
            if value is not None and value not in _LIMITS.get(main[name], [value]):
                raise ValueError(
                    f"{name}={value!r} is not possible in distributed training: remove it."
                )
        arguments: Params = self.get_params() | {"early_stopping": False}
        del arguments["client"]
        get_link(self.link)
        params = given_params(LGBMOrdinalClassifier(**arguments))
        # An ordinary estimator would try to reach the other machines on its next fit.
        kept = {k: v for k, v in arguments.items() if main.get(k) not in cluster.NETWORK}
        return LGBMOrdinalClassifier(**kept), {"num_iterations": ROUNDS_WITHOUT_STOPPING} | params

    def fit(self, X: Collection, y: Collection, sample_weight: Collection | None = None) -> Self:
        """Fit on Dask collections with matching partitions. All of them are checked first.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)
        y : Dask array or series of shape (n,)
        sample_weight : Dask array or series of shape (n,), optional

        Returns
        -------
        self
        """
        local, given = self._local_and_params()
        client = self.client or distributed.default_client()
        blocks, options = aligned(X, y, sample_weight), column_options(given, None, None)
        given.pop("categorical_feature", None)
        data = prepare(client, blocks, self.levels, self.class_weight, options)
        problem, structure = data.problem, Structure(self.thresholds, len(data.problem.levels))
        defaults = default_params("one score", problem, data.frequencies, given)
        settings = with_checked_columns(problem, settings_of(given, defaults))
        job = cluster.Job(problem, settings, self.link, structure, data.frequencies, options)
        check_direction(problem.levels, settings.params, structure, has_offset=False)
        check_constraints_hold(settings.params, problem.features, None)
        title = "Score, training on all rows" if self.progress else None
        with bar_of_rounds(title, settings.params["num_iterations"]) as bar:
            model = cluster.train(client, job, data, bar)
            bar.update(settings.params["num_iterations"] - bar.n)
        warn_if_unsplit(model)
        local.__ordinal_model__ = model
        local.params_ = chosen_params(settings)
        vars(self).pop("feature_names_in_", None)
        vars(self).update({name: value for name, value in vars(local).items() if name[-1] == "_"})
        self._local, self.feature_importances_ = local, local.feature_importances_
        return self

    def to_local(self) -> LGBMOrdinalClassifier:
        """The fitted model as an ordinary estimator, which needs no cluster.

        Returns
        -------
        LGBMOrdinalClassifier
        """
        check_is_fitted(self)
        return copy.copy(self._local)

    def predict_proba(self, X: Collection) -> da.Array:
        """Each level's probability, lazily.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)

        Returns
        -------
        Dask array of shape (n, K)
            In the sorted order of ``classes_``.
        """
        model = self.to_local()
        return map_rows(model.predict_proba, X, (len(model.levels_),), np.dtype(float))

    def predict(self, X: Collection, rule: Rule | None = None) -> da.Array:
        """A label for each row, lazily.

        Parameters
        ----------
        X : Dask array or frame of shape (n, features)
        rule : str or array of shape (K, K), optional
            As in `LGBMOrdinalClassifier.predict`.

        Returns
        -------
        Dask array of shape (n,)
        """
        model = self.to_local()
        levels = model.__ordinal_model__.levels
        rule = self.rule if rule is None else rule
        check_rule(rule, levels)  # now, and not when the result is computed
        return map_rows(functools.partial(model.predict, rule=rule), X, (), levels.values.dtype)
