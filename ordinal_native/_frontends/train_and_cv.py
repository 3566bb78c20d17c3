"""`train` and `cv`: from the arguments of LightGBM's own functions to a `Training`."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import lightgbm as lgb
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold

from .._common.array_types import Array, Record
from .._common.pickling import exported, unversioned, versioned
from .._inputs.column_arguments import check_column_params
from .._inputs.doubtful_input import check_uneven_weights
from .._inputs.rows import LevelTotals
from .._lightgbm import dataset_labels, private_api
from .._lightgbm.dataset_features import as_matrices, describe
from .._lightgbm.parameters import Params, Settings, check_rounds, with_main_names
from .._lightgbm.trees import Trees
from .._loss.links import LinkName, get_link
from .._loss.structures import Structure, ThresholdSpec
from .._models.models import Score, warn_if_unsplit
from .._saving.model_file import StrPath
from .._training.baseline_check import BaselineCheck
from .._training.boosting import Callback, Grown, Outcome, Plan, Training
from .._training.objective import Feval
from .booster import OrdinalBooster, check_continues, earlier_model

Preprocess = Callable[[lgb.Dataset, lgb.Dataset, Params], tuple[lgb.Dataset, lgb.Dataset, Params]]


@exported
class _Folds(lgb.CVBooster):
    """The folds' `OrdinalBooster` objects. Any of their methods runs on each."""

    def save_model(self, *args: object, **options: object) -> NoReturn:
        """LightGBM's would empty the file, and then fail."""
        raise TypeError("Each fold has a file of its own: call save_model on each of .boosters.")

    def __getstate__(self) -> Record:
        return versioned(vars(self))

    def __setstate__(self, state: Record) -> None:
        vars(self).update(unversioned(state)[0])


class _Call:
    """The checked arguments that `train` and `cv` share."""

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
        valid_names: list[str] | None = None,
    ) -> None:
        self._train_set, self._link = train_set, get_link(link)
        settings = Settings.of(with_main_names(params), params)
        check_rounds(settings.params.get("num_iterations", rounds), "num_boost_round")
        self._threads = settings.threads
        self._earlier = earlier = earlier_model(init_model)
        if earlier is not None and levels is None:
            levels = earlier.levels.values
        self.levels, outcome = dataset_labels.read(train_set, "train_set", levels)
        self._has_offset = outcome.offset is not None and bool(outcome.offset.any())
        self.outcome = outcome
        self.census(outcome)
        if outcome.weight is not None:
            check_uneven_weights(outcome.weight, "The weight of train_set")

        known = None if earlier is None else earlier.features
        described = describe(train_set, settings.params, known)
        if described is None:
            private_api.build(train_set, settings.params, None)
            described = describe(train_set, settings.params, known)
        assert described is not None  # it is built
        if earlier is not None:
            check_continues(earlier, link, self.levels, described.features, self._has_offset)
        self._described, self._features = described, known or described.features
        check_column_params(
            with_main_names(train_set.get_params()), described.features, described.unordered
        )
        checked = settings.params | check_column_params(
            settings.params, described.features, described.unordered, lenient=True
        )
        checked.pop("categorical_feature", None)  # the Dataset has it
        plan = Plan(
            dataclasses.replace(settings, params=checked),
            self._link,
            Structure(thresholds, len(self.levels)),
            earlier,
            list(callbacks or []),
            [feval] if callable(feval) else list(feval or []),
            valid_names,
        )
        cells = len(outcome.rank) * described.features.count
        self.training = Training(plan, dataset_labels.stored_levels(self.levels), cells)

    def census(self, outcome: Outcome) -> LevelTotals:
        """The counts of rows that a model is to train on."""
        return LevelTotals.of(outcome.rank, outcome.weight, len(self.levels)).check(self.levels)

    def start(self, sets: Sequence[lgb.Dataset], outcome: Outcome) -> None:
        """Start a model that trains on the first Dataset."""
        outcome = outcome if self._has_offset else outcome._replace(offset=None)
        self.training.start(sets, outcome, self.census(outcome))

    @contextlib.contextmanager
    def built(self, valid_sets: Sequence[lgb.Dataset] = ()) -> Iterator[None]:
        """Check the validation sets, and have LightGBM bin all sets."""
        data, params = self._train_set, self.training.params
        others = {f"valid_sets[{i}]": one for i, one in enumerate(valid_sets) if one is not data}
        for name, other in others.items():
            if (
                dataset_labels.read(other, name, self.levels.values)[1].offset is None
                and self._has_offset
            ):
                raise ValueError(
                    f"train_set has init_score but {name} has none: give it offsets too."
                )
        if self._earlier is None:
            with as_matrices(data, self._described):
                private_api.build(data, params, None)
            for other in others.values():
                with as_matrices(other, self._described):
                    private_api.build(other, params, data)
            yield
            return
        with contextlib.ExitStack() as stack:  # LightGBM has yet to predict the rows
            for one in [data, *others.values()]:
                stack.enter_context(as_matrices(one, self._described))
            stack.callback(setattr, data, "free_raw_data", data.free_raw_data)
            data.free_raw_data = False
            private_api.build(data, params, None)
            yield

    def boosters(self, results: Sequence[Grown]) -> list[OrdinalBooster]:
        """The finished models."""
        models = [
            Score(
                self.levels,
                self._features,
                self._link,
                Trees(grown.text(), self._features.categories),
                grown.history,
                grown.report,
                needs_offset=self._has_offset,
            )
            for grown in results
        ]
        warn_if_unsplit(*models)
        BaselineCheck.joined(grown.trial for grown in results).warn_if_poor()
        return [OrdinalBooster(model, self._threads) for model in models]


@exported
def train(
    params: Mapping[str, object],
    train_set: lgb.Dataset,
    num_boost_round: int = 100,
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

    Parameters
    ----------
    params : dict
        LightGBM's parameters. "metric" names any of "ordinal_log_loss" (the default), "rps",
        "rank_mae" and "quadratic_kappa", or "None".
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
        params,
        train_set,
        num_boost_round,
        link,
        levels,
        thresholds,
        init_model,
        feval,
        callbacks,
        valid_names,
    )
    with call.built(valid):
        call.start([train_set, *valid], call.outcome)
        return call.boosters([call.training.run(train_set, valid, num_boost_round)])[0]


@exported
def cv(
    params: Mapping[str, object],
    train_set: lgb.Dataset,
    num_boost_round: int = 100,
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
        params = {**params, "metric": metrics}
    call = _Call(
        params, train_set, num_boost_round, link, levels, thresholds, init_model, feval, callbacks
    )
    if folds is None and stratified:  # LightGBM's own choice would refuse labels such as 2.5
        splitter = StratifiedKFold(nfold, shuffle=shuffle, random_state=seed if shuffle else None)
        folds = splitter.split(call.outcome.rank, call.outcome.rank)

    def start_fold(
        fit: lgb.Dataset, held: lgb.Dataset, fold_params: Params
    ) -> tuple[lgb.Dataset, lgb.Dataset, Params]:
        if fpreproc is not None:
            fit, held, fold_params = fpreproc(fit, held, fold_params)
        call.start([fit, held], dataset_labels.read_fold(fit, call.levels))
        return fit, held, fold_params

    with call.built():
        result: dict[str, Any] = lgb.cv(
            **call.training.arguments(train_set),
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
    plain, models = result.pop("cvbooster"), _Folds()
    rounds = plain.best_iteration if plain.best_iteration > 0 else None
    boosters = call.boosters([call.training.finish(trees, rounds) for trees in plain.boosters])
    vars(models).update(boosters=boosters, best_iteration=plain.best_iteration)
    return result | {"cvbooster": models} if return_cvbooster else result
