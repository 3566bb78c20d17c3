"""Boosting on LightGBM's Datasets: the one path behind `train`, `cv` and every estimator."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import lightgbm as lgb
import numpy as np

from .._common.array_types import Floats
from .._common.communicator import ONE_MACHINE, Communicator
from .._lightgbm import model_text, private_api
from .._lightgbm.collectives import cluster_params, collectives_through
from .._lightgbm.missing_routes import with_missing_routes
from .._lightgbm.parameters import Params, bag_fraction, is_set
from .._lightgbm.threads import lightgbm_threads, training_threads
from .._lightgbm.trees import Trees, infinite_score_error
from .._loss.likelihood import Labels, Likelihood
from .._loss.links import Link
from .._loss.structures import Structure
from .._loss.threshold_solver import ThresholdSolver
from .._models.model import Report, Score
from .._outcomes.levels import Levels
from .._outcomes.target import Frequencies, Target
from .._tables.features import Features
from .._tables.missing_values import MissingValues
from .._tables.vectors import NotFiniteError
from .callbacks import DiminishingReturns, TreeGrowth
from .evaluation import BaselineCheck, Evaluation
from .objective import LogScaleTrees, Objective
from .plan import Callback, Plan, is_schedule, stops_early
from .side_by_side import stop_if_abandoned

# With fixed thresholds the score starts at 0, as for any custom objective, if its best constant is
# this near. From further off, the first trees overshoot or find no split.
_NEAR_ENOUGH = 3
_IDLE_ROUNDS = 50  # that a refit may spend without a split, beyond one for each tree it wants
_FEWEST_IN_BAG = 30  # of a worker's rows, on average; LightGBM fails on a bag that has none
_BEFORE_ALL_CALLBACKS = -1e9  # LightGBM sorts them by their `order`


class Boosted(NamedTuple):
    """The result of boosting one score."""

    booster: lgb.Booster  # may have trees beyond the best round
    link: Link
    base: float  # a constant in the score that the booster lacks
    history: Floats  # as in `Score`
    table: Floats  # the shared thresholds, and those of each group
    report: Report
    check: BaselineCheck
    log_scale: tuple[lgb.Booster, int] | None  # its trees, and how many of them count
    overfit: float  # by how much the held-out log loss ended above the training rows'
    earlier_trees: int  # of a model that was continued

    @property
    def tree_count(self) -> int:
        """The number of trees that the model keeps."""
        return len(self.history) - 1

    @property
    def trees_with_log_scale(self) -> int:
        """The number of trees that the score and any log-scale keep together."""
        return self.tree_count + (0 if self.log_scale is None else self.log_scale[1])

    def to_score(
        self, levels: Levels, features: Features, missing: MissingValues | None, with_offset: bool
    ) -> Score:
        """Make the model, which was trained `with_offset` or without."""
        trees = self._first_trees(self.booster, self.tree_count, features, missing, self.base)
        history, report = self.history, self.report
        return Score(
            levels, features, self.link, trees, history, report, trained_with_offset=with_offset
        )

    def to_log_scale(self, features: Features, missing: MissingValues | None) -> Score | None:
        """Make the score that holds the log-scale's trees, if there are any."""
        if self.log_scale is None:
            return None
        booster, count = self.log_scale
        trees = self._first_trees(booster, count, features, missing, 0)
        history = np.zeros((count + 1, 1))
        return Score(Levels(range(2)), features, self.link, trees, history, Report(0, {}, {}))

    def _first_trees(
        self,
        booster: lgb.Booster,
        count: int,
        features: Features,
        missing: MissingValues | None,
        base: float,
    ) -> Trees:
        """Return a booster's first trees, with a constant added to their score."""
        with lightgbm_threads(1):
            text = booster.model_to_string(num_iteration=count)
        if base:
            text = model_text.with_base(text, base)
        if missing is not None:
            text = with_missing_routes(text, missing, self.earlier_trees)
        return Trees(model_text.without_categories(text), features)


class Boosting:
    """One call of ``lgb.train``, which boosts one model, or of ``lgb.cv``, which boosts several.

    Datasets are built, and models boosted, inside a ``with`` block, which sets LightGBM's threads.
    """

    def __init__(
        self, plan: Plan, stored: Levels, cells: int, communicator: Communicator = ONE_MACHINE
    ) -> None:
        """`stored` has each level's label in the Datasets. `cells` is X's rows times columns."""
        self._plan, self._stored, self._communicator = plan, stored, communicator
        self._earlier_trees = 0 if plan.earlier is None else plan.earlier.tree_count
        self._threads = training_threads(plan.settings.threads, cells)
        self.params = _safe_params(plan.settings.params)
        if communicator.size > 1:
            self.params |= cluster_params(self.params, communicator.size)
        self._cleanup = contextlib.ExitStack()
        self._objectives: dict[lgb.Dataset, Objective] = {}  # by training set
        self._evaluations: dict[lgb.Dataset, Evaluation] = {}  # by training or validation set

    def __enter__(self) -> Self:
        self.params["num_threads"] = self._cleanup.enter_context(lightgbm_threads(self._threads))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._cleanup.close()
        if isinstance(error, NotFiniteError) and is_set(self.params.get("linear_tree")):
            raise infinite_score_error() from error

    def add_model(
        self,
        train_set: lgb.Dataset,
        target: Target,
        valid_sets: Mapping[lgb.Dataset, Target],
        frequencies: Frequencies,
    ) -> None:
        """Set up a model's first thresholds."""
        plan = self._plan
        _check_bag_size(self.params, int(self._communicator.total(len(target))))
        if self._communicator.size > 1 and bag_fraction(self.params) * len(target) < _FEWEST_IN_BAG:
            self.params |= {"bagging_fraction": 1, "bagging_freq": 0}  # on this worker alone
        likelihood = Likelihood(plan.link, self._threads)
        structure, is_kept = plan.structure, None
        if plan.earlier is not None and _lacks_a_level(target):
            # The rows could close the gap of that level, and so erase it.
            structure = Structure(structure.nearest(plan.earlier.thresholds), target.level_count)
            is_kept = frequencies.totals == 0
        solver = ThresholdSolver(likelihood, structure, frequencies, self._communicator)
        if plan.earlier is None:
            labels = Labels.of_target(target)
            thresholds = solver.fit(target.offset, labels)
            base = self._base(solver, target.offset, labels)
        else:
            thresholds, base = structure.nearest(plan.earlier.thresholds), 0.0
        targets = {**valid_sets, train_set: target}
        log_scale = None
        if plan.log_scale_params is not None:
            log_scale = LogScaleTrees(
                self.params | plan.log_scale_params, train_set, list(valid_sets)
            )
        objective = Objective(solver, targets, target, thresholds, base, log_scale, is_kept)
        self._objectives[train_set] = objective
        evaluation = Evaluation(objective, self._stored, plan.settings.metrics, plan.feval)
        self._cleanup.callback(evaluation.clear_datasets)
        self._evaluations.update(dict.fromkeys(targets, evaluation))

    def _base(self, solver: ThresholdSolver, offset: Floats | None, labels: Labels) -> float:
        """Return the constant that the score starts from. Only fixed thresholds need one."""
        wanted = self.params.get("boost_from_average")
        if wanted is not None and not is_set(wanted):
            return 0.0
        best = solver.best_constant(offset, labels)
        return best if wanted or abs(best) > _NEAR_ENOUGH else 0.0

    def arguments(self, train_set: lgb.Dataset) -> Params:
        """Return the arguments that ``lgb.train`` and ``lgb.cv`` share, for a built Dataset."""
        plan, objectives, evaluations = self._plan, self._objectives, self._evaluations

        def feval(score: Floats, dataset: lgb.Dataset) -> object:
            return evaluations[dataset].metrics(score, dataset)

        def end_round(env: lgb.callback.CallbackEnv) -> None:
            model = env.model
            for booster in model.boosters if isinstance(model, lgb.CVBooster) else [model]:
                objective, tree_count = objectives[booster.train_set], booster.current_iteration()
                objective.end_round(tree_count)
                booster.__class__ = private_api.QuickBooster  # LightGBM makes the Booster itself
            plan.on_round()
            stop_if_abandoned()
            log_scale_trees = 0 if objective.log_scale is None else objective.log_scale.tree_count
            # Rounds without a split add no tree, and may never end once the gains are used up.
            idle_rounds = env.iteration + 1 - tree_count
            if max(tree_count + log_scale_trees, idle_rounds - _IDLE_ROUNDS) >= plan.most_trees:
                raise lgb.callback.EarlyStopException(env.iteration, [])

        vars(end_round)["order"] = _BEFORE_ALL_CALLBACKS  # another one may stop the training
        active = [callback for callback in plan.callbacks if stops_early(callback) is not False]
        if any(map(is_schedule, active)) and plan.log_scale_params is not None:
            active.append(_passing_on_schedules(objectives[train_set]))
        params = self.params | self._objective_params(train_set)
        if plan.settings.initial_leaves is not None and _can_be_split(train_set):
            growth = TreeGrowth(plan.settings.initial_leaves, params)
            params["num_leaves"] = growth.most_leaves
            active.append(growth)
        if plan.stops_on_small_gains and (patience := params["early_stopping_round"]):
            rows = int(self._communicator.total(train_set.num_data()))
            active.append(DiminishingReturns(patience, float(params["learning_rate"]), rows))
        return {
            "params": private_api.without_forced_bins(params),
            "train_set": train_set,
            "feval": feval,
            "init_model": None if plan.earlier is None else plan.earlier.trees.booster,
            "callbacks": [end_round, *active],
        }

    def _objective_params(self, train_set: lgb.Dataset) -> Params:
        if _can_be_split(train_set):
            # LightGBM deep-copies its parameters; only a plain function keeps our state.
            objectives = self._objectives
            return {"objective": lambda score, data: objectives[data].derivatives(score, data)}
        # No feature can be split, which only a built-in objective survives. With an init_score it
        # adds a single tree of 0.
        if train_set.get_init_score() is None and self._plan.earlier is None:
            train_set.set_init_score(np.zeros(train_set.num_data()))
        return {"objective": "regression", "boost_from_average": False}

    def train(
        self,
        train_set: lgb.Dataset,
        valid_sets: Sequence[lgb.Dataset],
        valid_names: list[str] | None,
        rounds: int,
    ) -> Boosted:
        """Boost the one model that was added."""
        with collectives_through(self._communicator):
            # Trackers such as MLflow patch ``lgb.train``, and would store the bare trees.
            booster = lgb.engine.train(
                **self.arguments(train_set),
                num_boost_round=rounds,
                valid_sets=list(valid_sets) or None,
                valid_names=valid_names,
                keep_training_booster=True,
            )
        if not booster.best_iteration:
            return self.result(booster, None)
        return self.result(booster, booster.best_iteration - self._earlier_trees)

    def result(self, booster: lgb.Booster, best_round: int | None) -> Boosted:
        """Return a model as it stood in the round that early stopping chose, or else at the end."""
        objective = self._objectives[booster.train_set]
        history = objective.history(best_round, self._plan.earlier)
        best_score = {
            name: {metric: float(value) for metric, value in metrics.items()}
            for name, metrics in booster.best_score.items()
        }
        stopped_early = best_round is not None
        report = Report(
            len(history) - 1 if stopped_early else 0, best_score, {}, objective.score_quantiles()
        )
        evaluation = self._evaluations[booster.train_set]
        check, overfit = evaluation.baseline_check(stopped_early), evaluation.overfit()
        table = objective.table_after(best_round)
        booster.free_dataset()
        log_scale = None if objective.log_scale is None else objective.log_scale.finish(best_round)
        link, base, earlier = self._plan.link, objective.base, self._earlier_trees
        return Boosted(
            booster, link, base, history, table, report, check, log_scale, overfit, earlier
        )


def _lacks_a_level(target: Target) -> bool:
    """Return whether some level is no row's exact label."""
    weight = target.weight_or_ones * (target.lowest == target.highest)
    return not np.bincount(target.lowest, weight, target.level_count).all()


def _can_be_split(dataset: lgb.Dataset) -> bool:
    """Return whether LightGBM has kept any feature, which it does only with those that vary."""
    return any(dataset.feature_num_bin(i) for i in range(dataset.num_feature()))


def _passing_on_schedules(objective: Objective) -> Callback:
    """Return the callback that follows all schedules, and passes them on to the log-scale."""

    def start_round(env: lgb.callback.CallbackEnv) -> None:
        assert objective.log_scale is not None
        objective.log_scale.follow_learning_rate(env.params)

    vars(start_round).update(before_iteration=True, order=-_BEFORE_ALL_CALLBACKS)
    return start_round


def _safe_params(params: Params) -> Params:
    """Copy the parameters without a method for absent constraints, which can crash LightGBM."""
    is_constrained = any(params.get("monotone_constraints") or ())
    unused = () if is_constrained else ("monotone_constraints_method",)
    return {name: value for name, value in params.items() if name not in unused}


def _check_bag_size(params: Params, rows: int) -> None:
    """Refuse a ``bagging_fraction`` that leaves a tree no row."""
    if (fraction := bag_fraction(params)) * rows < 1:
        raise ValueError(
            f"bagging_fraction={fraction!r} leaves none of the {rows} training rows for a tree: "
            "raise it, or give more rows."
        )
