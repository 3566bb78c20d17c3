"""What the estimators with one main score share."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import lightgbm as lgb
import numpy as np

from .._common.array_types import Floats, Record, frozen
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.tables import TableLike
from .._loss.likelihood import METRIC_NAME
from .._loss.links import get_link
from .._loss.structures import Structure, ThresholdSpec
from .._models.models import Model
from .._probabilities.rank_metrics import metric_name
from .._training.boosting import Plan
from .._training.objective import Evaluation, Feval
from .booster import OrdinalBooster, check_continues
from .boosting_parameters import Boosted, progress_bar, settings_of, with_columns, with_stopping
from .classifier import in_class_order
from .estimator import table_for
from .fit_keywords import MetricFunction, Watch

DEFAULTS = {"bagging_fraction": 0.7, "bagging_freq": 1, "lambda_l2": 3, "boost_from_average": True}


class Scored(Boosted):
    """Its model's first score has a threshold between every two levels."""

    init: Literal["linear"] | None
    booster_: OrdinalBooster
    thresholds_: Floats
    best_iteration_: int
    n_estimators_: int
    best_score_: dict[str, dict[str, float]]
    evals_result_: dict[str, dict[str, list[float]]]

    def _attributes(self, model: Model) -> Record:
        score = model.scores[0]
        return super()._attributes(model) | {
            "booster_": OrdinalBooster(score, self._threads()),
            "thresholds_": frozen(score.history[-1]),
            "best_iteration_": score.report.best_iteration,
            "n_estimators_": score.tree_count,
            "best_score_": score.report.best_score,
            "evals_result_": score.report.curves,
        }

    def predict_latent(self, X: TableLike) -> Floats:
        """Each row's score, on the scale of ``thresholds_``, without any ``init_score``.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, features)

        Returns
        -------
        ndarray of shape (n,)

        Examples
        --------
        >>> on.LGBMOrdinalClassifier().fit(X, y).predict_latent(X[:4]).shape
        (4,)
        """
        table, score = table_for(self, X), self._model.scores[0]
        return score.predict(table, self._threads(), lambda latents, _: latents[0])


class Prepared(NamedTuple):
    """The arguments of `fit_score`."""

    problem: Problem
    plan: Plan
    linear: bool
    refit_on: Rows | None


@contextlib.contextmanager
def prepared(
    estimator: Scored,
    given: Problem,
    watch: Watch,
    thresholds: ThresholdSpec,
    defaults: Mapping[str, object] = DEFAULTS,
) -> Iterator[Prepared]:
    """What an estimator's parameters ask for, while its progress bar is open."""
    if estimator.init not in (None, "linear"):
        raise ValueError(f"init={estimator.init!r} is unknown: use None or 'linear'.")
    callbacks = list(watch.callbacks or ())
    given, settings = with_columns(given, settings_of(estimator, defaults))
    problem, settings = with_stopping(estimator, given, settings, callbacks)
    metrics, has_offset = watch.metrics, given.train.offset is not None
    if estimator.init and (has_offset or watch.init_model):
        raise ValueError(
            "init='linear' is a start of its own: remove it, init_score or init_model."
        )
    judged = [*settings.metrics, *metrics] if any(v.top is not None for v in problem.valid) else []
    if other := [one for one in judged if callable(one) or metric_name(one) != METRIC_NAME]:
        raise TypeError(
            f"The metric {other[0]!r} needs exact labels, but the validation rows have Ranges: "
            "remove it, as the log loss takes them."
        )
    if (earlier := watch.init_model) is not None:
        check_continues(earlier, estimator.link, given.levels, given.features, has_offset)
    with progress_bar(estimator.progress, settings.params["num_iterations"], "round") as bar:
        plan = Plan(
            settings.led_by(one for one in metrics if isinstance(one, str)),
            get_link(estimator.link),
            Structure(thresholds, len(problem.levels)),
            earlier,
            callbacks,
            feval=[_as_feval(one, problem.levels) for one in metrics if callable(one)],
            valid_names=watch.eval_names,
            on_round=bar.update,
            on_trial=watch.on_trial,
            is_whole=not watch.is_part,
        )
        refit_on = given.train if estimator.refit and problem is not given else None
        yield Prepared(problem, plan, estimator.init == "linear", refit_on)
        bar.total = bar.n


def _as_feval(metric: MetricFunction, levels: Levels) -> Feval:
    """Adapt a function of (y_true, y_proba) or (y_true, y_proba, weight)."""
    parameters = inspect.signature(metric).parameters.values()
    count = sum(parameter.kind < parameter.KEYWORD_ONLY for parameter in parameters)

    def feval(score: Floats, dataset: lgb.Dataset) -> Evaluation | list[Evaluation]:
        labels = levels.values[np.asarray(dataset.get_label(), int)]
        proba = in_class_order(vars(dataset)["ordinal_proba"](score), levels)
        return metric(*(labels, proba, dataset.get_weight())[:count])

    return feval
