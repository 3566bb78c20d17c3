"""What an estimator asks of a training: by its parameters, and by the keywords of its ``fit``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from .._common.options import those_given
from .._lightgbm.parameters import Params
from .._loss.likelihood import METRIC_NAME
from .._loss.links import LinkName
from .._loss.structures import ThresholdSpec
from .._models.model import Score
from .._probabilities.measures import metric_name
from .binned_rows import BinnedRows
from .holdout import Validation
from .plan import Callback, MetricResult

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None
MetricFunction: TypeAlias = Callable[..., MetricResult | list[MetricResult]]
EvalMetric: TypeAlias = str | MetricFunction | Sequence[str | MetricFunction] | None


@dataclass(frozen=True)
class BoostingConfig:
    """An estimator's checked parameters. All fields but the first are as in its constructor."""

    params: Params  # LightGBM's that were given, by their main names. There is always a seed
    link: LinkName = "logit"
    thresholds: ThresholdSpec = "flexible"
    thresholds_by: str | int | None = None
    init: Literal["linear"] | None = None
    initial_leaves: int | None = None
    validation: Validation = "random"
    validation_fraction: float | None = None
    refit: bool | None = None
    progress: bool = False

    @property
    def threads(self) -> int | None:
        """The thread count that was asked for, if any."""
        return max(int(self.params.get("num_threads", 0)), 0) or None


def seed_from(random_state: RandomState) -> int:
    """Draw a seed. None always gives the same one, so that fits repeat as LightGBM's do."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(0 if random_state is None else random_state).randint(2**31 - 1))


def is_log_loss(metric: str | MetricFunction) -> bool:
    """Return whether an ``eval_metric`` is one of the names of the log loss."""
    return isinstance(metric, str) and metric_name(metric) == METRIC_NAME


class FitKeywords(NamedTuple):
    """The arguments of ``fit`` that monitor a training, or continue a model."""

    eval_names: list[str] | None = None
    eval_metric: EvalMetric = None
    callbacks: Sequence[Callback] | None = None
    init_model: Score | None = None
    binned: BinnedRows | None = None  # which the parts of a blend share

    @property
    def metrics(self) -> list[str | MetricFunction]:
        """`eval_metric` as a list."""
        given = self.eval_metric
        return [given] if isinstance(given, str) or callable(given) else list(given or ())

    @property
    def given(self) -> list[str]:
        """The names of those that were passed. The log loss is the default, so does not count."""
        return those_given(
            eval_names=self.eval_names is not None,
            eval_metric=not all(map(is_log_loss, self.metrics)),
            callbacks=self.callbacks is not None,
            init_model=self.init_model,
        )
