"""The classifier with a score for each step up the levels."""

from collections.abc import Iterable

from .._common.array_types import Record
from .._common.pickling import exported
from .._inputs.class_weights import ClassWeight
from .._inputs.holdout import Validation
from .._inputs.problem import Problem
from .._loss.likelihood import METRIC_NAME
from .._loss.links import LinkName, get_link
from .._loss.structures import Structure
from .._models.composites import Chain
from .._models.models import Model, Score
from .._probabilities.decisions import Rule
from .._probabilities.rank_metrics import metric_name
from .._training.boosting import Plan
from .._training.fit_chain import fit_chain
from .booster import OrdinalBooster
from .boosting_parameters import (
    Boosted,
    ImportanceType,
    progress_bar,
    settings_of,
    with_columns,
    with_stopping,
)
from .classifier import Classifier
from .estimator import RandomState
from .fit_keywords import Watch, needs_one_score

_DEFAULTS = {"feature_fraction": 0.7, "lambda_l2": 3}


@exported
class SequentialOrdinalClassifier(Classifier, Boosted):
    """K-1 boosted scores, each for ``P(rank = k given rank >= k)``.

    For levels that do not lie on one axis. Each stage has the two-level loss, trains on the rows
    that reach it, and stops early on its own.

    Parameters
    ----------
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="logit"
    levels, n_estimators, random_state, n_jobs, learning_rate, early_stopping
        As in `LGBMOrdinalClassifier`.
    validation_fraction, refit, class_weight, importance_type, progress, validation, rule
        As in `LGBMOrdinalClassifier`.
    **lightgbm_params
        Any of LightGBM's parameters, under any alias.

    Attributes
    ----------
    stages_ : list of length K - 1
        For each stage an `OrdinalBooster`, whose levels 0 and 1 are stopping and going on; or the
        probability of stopping, where the training rows all do the same.
    classes_, levels_, feature_importances_, n_features_in_, feature_names_in_
        As in `LGBMOrdinalClassifier`.

    Examples
    --------
    >>> len(on.SequentialOrdinalClassifier().fit(X, y).stages_)
    2
    """

    stages_: list[OrdinalBooster | float]

    def __init__(
        self,
        link: LinkName = "logit",
        levels: Iterable[object] | None = None,
        n_estimators: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        learning_rate: float = 0.05,
        early_stopping: bool | int | None = True,
        validation_fraction: float = 0.15,
        refit: bool = True,
        class_weight: ClassWeight = None,
        importance_type: ImportanceType = "split",
        progress: bool = False,
        validation: Validation = "random",
        rule: Rule = "mode",
        **lightgbm_params: object,
    ) -> None:
        self.link = link
        self.levels = levels
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.class_weight = class_weight
        self.importance_type = importance_type
        self.progress = progress
        self.validation = validation
        self.rule = rule
        self.set_params(**lightgbm_params)

    def _fit(self, problem: Problem, watch: Watch) -> tuple[Model, Record]:
        return fit_sequential(self, problem, watch), {}

    def _attributes(self, model: Model) -> Record:
        assert isinstance(model, Chain)
        stages = [
            OrdinalBooster(stage, self._threads()) if isinstance(stage, Score) else stage
            for stage in model.stages
        ]
        return super()._attributes(model) | {"stages_": stages}

    def _model_of_format_1(self, state: Record) -> Model:
        stages = [getattr(stage, "__ordinal_model__", stage) for stage in state["stages_"]]
        return Chain(state["_levels"], state["_features"], stages)


def fit_sequential(estimator: SequentialOrdinalClassifier, given: Problem, watch: Watch) -> Chain:
    """The model that an estimator's parameters ask for."""
    watch.refuse("init_model")
    if given.train.offset is not None:
        raise needs_one_score("init_score")
    names = [
        one for one in watch.metrics if isinstance(one, str) and metric_name(one) == METRIC_NAME
    ]
    if len(names) < len(watch.metrics):  # only the log loss is a sum over the stages
        raise needs_one_score(f"eval_metric={watch.eval_metric!r}")
    callbacks = list(watch.callbacks or ())
    given, settings = with_columns(given, settings_of(estimator, _DEFAULTS))
    problem, settings = with_stopping(estimator, given, settings, callbacks)
    plan = Plan(
        settings.led_by(names),
        get_link(estimator.link),
        Structure("flexible", 2),
        callbacks=callbacks,
        valid_names=watch.eval_names,
        on_trial=watch.on_trial,
    )
    refit = bool(estimator.refit) and problem is not given
    with progress_bar(estimator.progress, len(problem.levels) - 1, "stage") as bar:
        return fit_chain(problem, given.train, plan, refit, bar.update)
