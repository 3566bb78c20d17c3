"""Boosting on checked data: the one path behind `train`, `cv` and every estimator."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import lightgbm as lgb
import numpy as np

from .._common.array_types import Array, Floats, Ranks
from .._inputs.levels import Levels
from .._inputs.rows import LevelTotals
from .._lightgbm import model_text, private_api
from .._lightgbm.parameters import Params, Settings, is_set
from .._lightgbm.threads import threads_for
from .._loss.group_solver import GroupSolver
from .._loss.likelihood import Labels, Likelihood
from .._loss.links import Link
from .._loss.structures import Structure
from .._loss.threshold_solver import ThresholdSolver
from .._models.models import Report, Score
from .baseline_check import BaselineCheck
from .objective import Exchange, Feval, Objective

Callback: TypeAlias = Callable[[lgb.callback.CallbackEnv], None]

# With fixed thresholds the score starts at 0, as for any custom objective, if its best constant is
# this near. From further off, the first trees overshoot or find no split.
_NEAR_ENOUGH = 3


@dataclasses.dataclass(frozen=True)
class Plan:
    """How to boost one score, and who watches."""

    settings: Settings
    link: Link
    structure: Structure
    earlier: Score | None = None  # to continue
    callbacks: Sequence[Callback] = ()
    feval: Sequence[Feval] = ()
    valid_names: list[str] | None = None
    on_round: Callable[[], object] = lambda: None
    on_trial: Callable[[BaselineCheck], object] = BaselineCheck.warn_if_poor
    most_trees: float = np.inf
    is_whole: bool = True  # and not a refit, a stage or a part

    def __post_init__(self) -> None:
        for callback in self.callbacks:
            if not callable(callback):
                raise TypeError(
                    f"callbacks holds {callback!r}: give functions, and names in valid_names=."
                )

    @property
    def needs_validation(self) -> bool:
        """Whether it stops early, by a parameter or by a callback."""
        patience = self.settings.params["early_stopping_round"]
        return bool(patience) or any(map(stops_early, self.callbacks))


def stops_early(callback: Callback) -> bool | None:
    """Whether an ``lgb.early_stopping`` has a patience, as 0 means none. None for other kinds."""
    patience = getattr(callback, "stopping_rounds", None)
    return None if patience is None else bool(patience > 0)


def is_schedule(callback: Callback) -> bool:
    """Whether it acts before each round, as ``lgb.reset_parameter`` does."""
    return bool(getattr(callback, "before_iteration", False))


class Outcome(NamedTuple):
    """The checked columns of a Dataset."""

    rank: Ranks
    weight: Array | None  # in float32, as LightGBM holds it
    offset: Floats | None
    top: Ranks | None = None  # the highest ranks, where labels are ranges
    group: Ranks | None = None


class Grown(NamedTuple):
    """A finished training."""

    booster: lgb.Booster  # may have trees beyond those that count
    base: float
    history: Floats
    table: Floats  # the shared thresholds, and those of each group
    report: Report
    trial: BaselineCheck

    def text(self) -> str:
        """The trees that count."""
        text = self.booster.model_to_string(num_iteration=len(self.history) - 1)
        return model_text.without_categories(
            model_text.with_base(text, self.base) if self.base else text
        )


class Training:
    """One call of ``lgb.train`` or ``lgb.cv``, with a `Objective` behind each Dataset."""

    def __init__(self, plan: Plan, stored: Levels, cells: int) -> None:
        """`stored` is what stands for the levels in the Datasets, and `cells` the size of X."""
        private_api.mind_fork()
        self._plan, self._stored = plan, stored
        self._threads = threads_for(plan.settings.threads, cells)
        self.params = plan.settings.params | {"num_threads": self._threads}
        self._learners: dict[lgb.Dataset, Objective] = {}

    def start(
        self,
        datasets: Sequence[lgb.Dataset],
        outcome: Outcome,
        census: LevelTotals,
        exchange: Exchange | None = None,
        others: Sequence[Outcome] = (),
        groups: int = 0,
    ) -> None:
        """Start a model that trains on the first Dataset and is evaluated on all.

        `others` are the outcomes of the rest, which ranges and `groups` need.
        """
        plan, levels = self._plan, len(self._stored)
        known = {
            data: Labels.of_ranks(one.rank, one.weight, levels, one.top, one.group)
            for data, one in zip(datasets, [outcome, *others], strict=False)
            if one.top is not None or one.group is not None
        }
        labels = Labels.of_ranks(outcome.rank, outcome.weight, levels, outcome.top)
        solver = ThresholdSolver(Likelihood(plan.link, self._threads), plan.structure, census)
        base, wanted = 0.0, self.params.get("boost_from_average")
        if plan.earlier is None:
            start = solver.fit(outcome.offset, labels)
            if wanted is None or is_set(wanted):
                best = solver.best_constant(outcome.offset, labels)
                base = best if wanted or abs(best) > _NEAR_ENOUGH else 0.0
        else:
            start = plan.structure.nearest(plan.earlier.history[-1])
        by_group = None
        if outcome.group is not None:
            sizes = np.bincount(outcome.group, outcome.weight, groups + 1).astype(np.float64)
            by_group = GroupSolver(solver, sizes)
        learner = Objective(solver, self._stored, start, base, exchange, known, by_group)
        self._learners.update(dict.fromkeys(datasets, learner))

    def arguments(self, train_set: lgb.Dataset) -> Params:
        """Those common to ``lgb.train`` and ``lgb.cv``, for a Dataset that is built."""
        plan, learners = self._plan, self._learners

        def feval(score: Floats, data: lgb.Dataset) -> object:
            return learners[data].metrics(plan.settings.metrics, plan.feval, score, data)

        def end_round(env: lgb.callback.CallbackEnv) -> None:
            model = env.model
            for booster in model.boosters if isinstance(model, lgb.CVBooster) else [model]:
                trees = booster.current_iteration()
                learners[booster.train_set].end_round(trees)
            plan.on_round()
            if trees >= plan.most_trees:
                raise lgb.callback.EarlyStopException(env.iteration, [])

        end_round.order = -1e9  # type: ignore[attr-defined]  # before any callback can stop
        return {
            "params": self.params | self._objective(train_set),
            "train_set": train_set,
            "feval": feval,
            "init_model": None if plan.earlier is None else plan.earlier.trees.booster,
            "callbacks": [end_round, *(c for c in plan.callbacks if stops_early(c) is not False)],
        }

    def _objective(self, data: lgb.Dataset) -> Params:
        if any(data.feature_num_bin(i) for i in range(data.num_feature())):
            # LightGBM deep-copies its parameters; only a plain function keeps our state.
            learners = self._learners
            return {"objective": lambda score, rows: learners[rows].objective(score, rows)}
        # No feature can be split, which only a built-in objective survives. With an init_score it
        # adds a single tree of 0.
        if data.get_init_score() is None and self._plan.earlier is None:
            data.set_init_score(np.zeros(data.num_data()))
        return {"objective": "regression", "boost_from_average": False}

    def finish(self, booster: lgb.Booster, rounds: int | None) -> Grown:
        """The model as it stood after `rounds` of this training, or after all."""
        learner, earlier = self._learners[booster.train_set], self._plan.earlier
        history = learner.history(rounds, None if earlier is None else earlier.history)
        scores = {
            name: {metric: float(value) for metric, value in row.items()}
            for name, row in booster.best_score.items()
        }
        report = Report(0 if rounds is None else len(history) - 1, scores, {})
        trial = learner.trial(stopped=rounds is not None)
        return Grown(
            booster.free_dataset(), learner.base, history, learner.table(rounds), report, trial
        )

    def run(self, train_set: lgb.Dataset, valid_sets: Sequence[lgb.Dataset], rounds: int) -> Grown:
        """Train the one model that was started."""
        # Trackers such as MLflow patch the first name, and would log each piece as a model.
        train = lgb.train if self._plan.is_whole else lgb.engine.train
        booster = train(
            **self.arguments(train_set),
            num_boost_round=rounds,
            valid_sets=list(valid_sets) or None,
            valid_names=self._plan.valid_names,
            keep_training_booster=True,
        )
        before = 0 if self._plan.earlier is None else self._plan.earlier.tree_count
        best = booster.best_iteration
        return self.finish(booster, best - before if best else None)
