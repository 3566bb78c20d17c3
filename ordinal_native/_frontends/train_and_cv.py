"""`train` and `cv`: from the arguments of LightGBM's own functions to a `Boosting`."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import lightgbm as lgb
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold

from .._common.array_types import Array
from .._common.pickling import VersionedPickle, exported
from .._lightgbm import datasets, private_api
from .._lightgbm.datasets import as_matrices, describe
from .._lightgbm.parameters import (
    Params,
    Settings,
    check_aliases_agree,
    check_names,
    check_rounds,
    with_main_names,
)
from .._lightgbm.threads import lightgbm_threads
from .._loss.links import LinkName, get_link
from .._loss.structures import Structure, ThresholdSpec
from .._models.model import warn_if_unsplit
from .._outcomes.target import Target
from .._saving.model_file import StrPath
from .._tables.column_arguments import check_column_params
from .._tables.features import Features
from .._tables.training_columns import TrainingColumns
from .._tables.vectors import warn_of_uneven_weights
from .._training.boosting import Boosted, Boosting
from .._training.constraints import check_constraints_hold, check_continues, check_direction
from .._training.evaluation import BaselineCheck
from .._training.plan import Callback, Feval, Plan, read_callbacks
from .booster import OrdinalBooster, earlier_model

_DEFAULT_ROUNDS = 100

Preprocess = Callable[[lgb.Dataset, lgb.Dataset, Params], tuple[lgb.Dataset, lgb.Dataset, Params]]


@exported
class _Folds(VersionedPickle, lgb.CVBooster):
    """The folds' `OrdinalBooster` objects. Any of their methods runs on each."""

    def save_model(self, *args: object, **options: object) -> NoReturn:
        """Refuse, where LightGBM's method would empty the file and then fail."""
        raise TypeError("Each fold has a file of its own: call save_model on each of .boosters.")

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("__"):  # which ``copy.deepcopy`` asks for
            raise AttributeError(name)
        return super().__getattr__(name)


class _Call:
    """The checked arguments that `train` and `cv` share, and the `Boosting` that they ask for."""

    def __init__(
        self,
        params: Mapping[str, object],
        train_set: lgb.Dataset,
        rounds: int,
        link: LinkName,
        levels: Iterable[object] | None,
        thresholds: ThresholdSpec,
        init_model: OrdinalBooster | StrPath | None,
        feval: Feval | Sequence[Feval] | None,
        callbacks: Iterable[Callback] | None,
    ) -> None:
        self._train_set, known_link = train_set, get_link(link)
        settings = Settings.of(with_main_names(params), params)
        rounds_in_params = settings.params.get("num_iterations", rounds)
        check_rounds(rounds_in_params, "num_boost_round")
        if rounds != _DEFAULT_ROUNDS:
            check_aliases_agree("num_boost_round", rounds, "num_iterations", rounds_in_params)
        self._threads = settings.threads
        self._earlier = earlier = earlier_model(init_model)
        if earlier is not None and levels is None:
            levels = earlier.levels.values
        self.levels, self.target = datasets.read_labels(train_set, "train_set", levels)
        self._has_offset = self.target.offset is not None and bool(self.target.offset.any())
        self.target.frequencies().check(self.levels)
        if self.target.weight is not None:
            warn_of_uneven_weights(self.target.weight, "The weight of train_set")

        earlier_features = None if earlier is None else earlier.features
        self._columns = _columns_of(train_set, settings, earlier_features)
        self._features = self._columns.continuing(earlier_features).features
        if earlier is not None:
            check_continues(earlier, link, self.levels, self._columns.features, self._has_offset)
        settings = _with_checked_columns(settings, train_set, self._columns)
        all_params = with_main_names(train_set.get_params()) | settings.params
        structure = Structure(thresholds, len(self.levels))
        check_direction(self.levels, all_params, structure, self._has_offset)
        check_constraints_hold(all_params, self._features, earlier)
        plan = Plan(
            settings,
            known_link,
            structure,
            earlier=earlier,
            callbacks=read_callbacks(callbacks),
            feval=[feval] if callable(feval) else list(feval or []),
        )
        cells = len(self.target) * self._features.count
        self.boosting = Boosting(plan, datasets.stored_levels(self.levels), cells)

    def add_model(
        self, train_set: lgb.Dataset, target: Target, valid_sets: Mapping[lgb.Dataset, Target]
    ) -> None:
        """Set up one model: that of `train`, or that of one fold."""
        if not self._has_offset:
            target = dataclasses.replace(target, offset=None)
        frequencies = target.frequencies().check(self.levels)
        self.boosting.add_model(train_set, target, valid_sets, frequencies)

    @contextlib.contextmanager
    def built(self, valid_sets: Sequence[lgb.Dataset] = ()) -> Iterator[dict[lgb.Dataset, Target]]:
        """Have LightGBM bin all sets within a block, and yield the validation sets' targets."""
        train_set, params = self._train_set, self.boosting.params
        others = {i: one for i, one in enumerate(valid_sets) if one is not train_set}
        targets = {}
        for i, other in others.items():
            _, targets[other] = datasets.read_labels(other, f"valid_sets[{i}]", self.levels.values)
            if self._has_offset and targets[other].offset is None:
                raise ValueError(
                    f"train_set has init_score but valid_sets[{i}] has none: give it offsets too."
                )
        if self._earlier is None:
            with as_matrices(train_set, self._columns):
                private_api.build(train_set, params, None)
            for other in others.values():
                with as_matrices(other, self._columns):
                    private_api.build(other, params, train_set)
                # If these differed, LightGBM would bin the set again, from its raw table.
                other.categorical_feature = train_set.categorical_feature
            yield targets
            return
        # LightGBM has yet to predict the rows with the earlier model, so they stay matrices.
        with contextlib.ExitStack() as stack:
            for one in [train_set, *others.values()]:
                stack.enter_context(as_matrices(one, self._columns))
            stack.callback(setattr, train_set, "free_raw_data", train_set.free_raw_data)
            train_set.free_raw_data = False
            private_api.build(train_set, params, None)
            yield targets

    def boosters(self, results: Sequence[Boosted]) -> list[OrdinalBooster]:
        """Wrap the finished models, and warn if they have learned nothing."""
        shared = self.levels, self._features, self._columns.missing, self._has_offset
        models = [one.to_score(*shared) for one in results]
        warn_if_unsplit(*models)
        BaselineCheck.joined(one.check for one in results).warn_if_poor()
        return [OrdinalBooster(model, self._threads) for model in models]


def _columns_of(
    dataset: lgb.Dataset, settings: Settings, earlier: Features | None
) -> TrainingColumns:
    """Describe a training set's columns, building it if nothing else can tell them."""
    columns = describe(dataset, settings.params, earlier)
    if columns is None:
        with lightgbm_threads(settings.threads) as num_threads:
            private_api.build(dataset, settings.params | {"num_threads": num_threads}, None)
        columns = describe(dataset, settings.params, earlier)
    assert columns is not None  # it is built
    return columns


def _with_checked_columns(
    settings: Settings, dataset: lgb.Dataset, columns: TrainingColumns
) -> Settings:
    """Check the parameters that are about columns, in the settings and in the Dataset."""
    features, unordered = columns.features, columns.unordered
    check_names(dataset.params or ())
    check_column_params(with_main_names(dataset.get_params()), features, unordered)
    params = settings.params | check_column_params(settings.params, features, unordered)
    params.pop("categorical_feature", None)  # the Dataset has it
    return dataclasses.replace(settings, params=params)


@exported
def train(
    params: Mapping[str, object],
    train_set: lgb.Dataset,
    num_boost_round: int = _DEFAULT_ROUNDS,
    valid_sets: Sequence[lgb.Dataset] | lgb.Dataset | None = None,
    callbacks: Iterable[Callback] | None = None,
    link: LinkName = "probit",
    levels: Iterable[object] | None = None,
    thresholds: ThresholdSpec = "flexible",
    *,
    valid_names: list[str] | None = None,
    feval: Feval | Sequence[Feval] | None = None,
    init_model: OrdinalBooster | StrPath | None = None,
    keep_training_booster: bool = False,
) -> OrdinalBooster:
    """``lightgbm.train`` with the ordinal objective, learning thresholds as the trees grow.

    The first four arguments are those of ``lightgbm.train``. Pass the others by keyword, because
    their order differs.

    Parameters
    ----------
    params : dict
        LightGBM's parameters. "metric" names any of "ordinal_log_loss" (the default; also
        "log_loss"), "rps", "rank_mae", "quadratic_kappa" and "multi_error", or is "None". Each is
        recorded once, under the first name that you give it.
    train_set, num_boost_round, valid_sets, callbacks, valid_names
        As in ``lightgbm.train``.
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="probit"
    levels : sequence of K labels, optional
        Lowest first. By default, the order of the labels' type or values.
    thresholds : {"flexible", "equidistant", "symmetric"}, ScaledEdges or array of shape (K - 1,)
        The form of learned thresholds, or numbers that stay fixed.
    feval : callable or list of callables, optional
        Gets raw scores, as in LightGBM. ``dataset.ordinal_loss`` is the round's `OrdinalLoss`.
    init_model : OrdinalBooster or path, optional
        A model to continue.
    keep_training_booster : bool
        Has no effect: any result can be continued through `init_model`.

    Returns
    -------
    OrdinalBooster

    Examples
    --------
    >>> booster = on.train({"verbose": -1}, lgb.Dataset(X, y), 20, link="logit")
    >>> booster.predict_proba(X[:5]).shape
    (5, 3)
    """
    valid = [valid_sets] if isinstance(valid_sets, lgb.Dataset) else list(valid_sets or [])
    call = _Call(
        params, train_set, num_boost_round, link, levels, thresholds, init_model, feval, callbacks
    )
    with call.boosting, call.built(valid) as targets:
        call.add_model(train_set, call.target, targets)
        boosted = call.boosting.train(train_set, valid, valid_names, num_boost_round)
        return call.boosters([boosted])[0]


@exported
def cv(
    params: Mapping[str, object],
    train_set: lgb.Dataset,
    num_boost_round: int = _DEFAULT_ROUNDS,
    folds: Iterable[tuple[Array, Array]] | BaseCrossValidator | None = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | list[str] | None = None,
    feval: Feval | Sequence[Feval] | None = None,
    init_model: OrdinalBooster | StrPath | None = None,
    fpreproc: Preprocess | None = None,
    seed: int = 0,
    callbacks: Iterable[Callback] | None = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
    *,
    link: LinkName = "probit",
    levels: Iterable[object] | None = None,
    thresholds: ThresholdSpec = "flexible",
) -> dict[str, Any]:
    """``lightgbm.cv`` with the ordinal objective. Each fold learns thresholds of its own.

    Parameters
    ----------
    params, feval, init_model, link, levels, thresholds
        As in `train`.
    train_set, num_boost_round, folds, nfold, stratified, shuffle, metrics
        As in ``lightgbm.cv``.
    fpreproc, seed, callbacks, eval_train_metric, return_cvbooster
        As in ``lightgbm.cv``.

    Returns
    -------
    dict
        For each metric, lists by round under "valid <metric>-mean" and "valid <metric>-stdv". With
        `return_cvbooster`, ``["cvbooster"].boosters`` holds an `OrdinalBooster` for each fold.

    Examples
    --------
    >>> list(on.cv({"verbose": -1}, lgb.Dataset(X, y), 10, metrics="rps"))
    ['valid rps-mean', 'valid rps-stdv']
    """
    if metrics is not None:
        params = with_main_names(params) | {"metric": metrics}
    call = _Call(
        params, train_set, num_boost_round, link, levels, thresholds, init_model, feval, callbacks
    )
    if folds is None and stratified:  # LightGBM's own choice would refuse labels such as 2.5
        splitter = StratifiedKFold(nfold, shuffle=shuffle, random_state=seed if shuffle else None)
        folds = splitter.split(call.target.lowest, call.target.lowest)

    def start_fold(
        fit: lgb.Dataset, held: lgb.Dataset, fold_params: Params
    ) -> tuple[lgb.Dataset, lgb.Dataset, Params]:
        if fpreproc is not None:
            fit, held, fold_params = fpreproc(fit, held, fold_params)
        to_fit, to_judge = (datasets.read_fold(one, call.levels) for one in (fit, held))
        call.add_model(fit, to_fit, {held: to_judge})
        return fit, held, fold_params

    with call.boosting, call.built():
        result: dict[str, Any] = lgb.cv(
            **call.boosting.arguments(train_set),
            num_boost_round=num_boost_round,
            folds=folds,
            nfold=nfold,
            stratified=stratified,
            shuffle=shuffle,
            fpreproc=start_fold,
            seed=seed,
            eval_train_metric=eval_train_metric,
            return_cvbooster=True,
        )
    stock = result.pop("cvbooster")
    best_round = stock.best_iteration if stock.best_iteration > 0 else None
    boosters = call.boosters([call.boosting.result(one, best_round) for one in stock.boosters])
    if return_cvbooster:
        result["cvbooster"] = _Folds()
        vars(result["cvbooster"]).update(boosters=boosters, best_iteration=stock.best_iteration)
    return result
