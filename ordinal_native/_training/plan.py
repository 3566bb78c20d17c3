"""How a score is to be boosted, apart from the data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import lightgbm as lgb
import numpy as np

from .._lightgbm.parameters import Params, Settings
from .._loss.links import Link
from .._loss.structures import Structure
from .._models.model import Score
from .binned_rows import BinnedRows

Callback: TypeAlias = Callable[[lgb.callback.CallbackEnv], None]
MetricResult: TypeAlias = tuple[str, float, bool]  # name, value, and whether higher is better
Feval: TypeAlias = Callable[[Any, lgb.Dataset], MetricResult | list[MetricResult]]


@dataclass(frozen=True)
class Plan:
    """The settings for boosting one score, and the functions that follow its rounds."""

    settings: Settings
    link: Link
    structure: Structure
    linear_start: bool = False
    log_scale_params: Params | None = None  # LightGBM's, for the `LogScaleTrees`
    earlier: Score | None = None  # a model to continue
    callbacks: Sequence[Callback] = ()
    feval: Sequence[Feval] = ()
    title: str | None = None  # of the progress bars; None for no bars
    on_round: Callable[[], object] = lambda: None
    # The score's and any log-scale's together. This ends training without changing the round limit.
    most_trees: float = np.inf
    stops_on_small_gains: bool = False  # by `DiminishingReturns`, beside early stopping
    least_refit_gain: float = -np.inf  # in log loss, for a refit that the problem allows
    binned: BinnedRows | None = None  # None where the user brings the Datasets
    reported_params: Params = field(default_factory=dict)  # an estimator's ``params_``

    @property
    def needs_validation(self) -> bool:
        """Whether it stops early, by a parameter or by a callback."""
        patience = self.settings.params["early_stopping_round"]
        return bool(patience) or any(map(stops_early, self.callbacks))

    @property
    def known_rounds(self) -> int | None:
        """The number of rounds, or None if early stopping decides it."""
        trees_per_round = 1 if self.log_scale_params is None else 2
        limit = min(self.settings.params["num_iterations"], self.most_trees / trees_per_round)
        return None if self.needs_validation else int(limit)

    def titled(self, title: str) -> Self:
        """Return the plan with another title for its progress bars, if it shows any."""
        return self if self.title is None else replace(self, title=title)

    def with_params(self, **params: object) -> Self:
        """Return the plan with other values for some of LightGBM's parameters."""
        return replace(self, settings=self.settings.changed(**params))

    def with_threads(self, threads: int | None) -> Self:
        """Return the plan with another thread count, or None to choose by the size of the job."""
        return replace(self, settings=replace(self.settings, threads=threads))

    def without_validation(self, most_trees: int) -> Self:
        """Return the plan that ends at so many trees, with nothing that needs validation rows.

        The round limit stays, because a schedule of parameters is made for it.
        """
        return replace(
            self.with_params(early_stopping_round=0),
            callbacks=[callback for callback in self.callbacks if is_schedule(callback)],
            most_trees=most_trees,
        )

    def without_trees(self) -> Self:
        """Return the plan of a score that is only its linear start, with one tree of one leaf."""
        idle = self.with_params(
            min_gain_to_split=1e30, forcedsplits_filename="", bagging_fraction=1
        )
        return replace(idle.without_validation(1), callbacks=(), feval=(), linear_start=True)


def read_callbacks(callbacks: Iterable[Callback] | Callback | None) -> list[Callback]:
    """Check the argument ``callbacks``, and return it as a list."""
    listed = [callbacks] if callable(callbacks) else list(callbacks or ())
    for callback in listed:
        if not callable(callback):
            raise TypeError(
                f"callbacks holds {callback!r}: give functions, such as lgb.early_stopping(20). If "
                "that was meant for another argument, pass it by keyword."
            )
    return listed


def stops_early(callback: Callback) -> bool | None:
    """Return whether an ``lgb.early_stopping`` has a patience above 0; None for other callbacks."""
    patience = getattr(callback, "stopping_rounds", None)
    return None if patience is None else bool(patience > 0)


def is_schedule(callback: Callback) -> bool:
    """Return whether a callback acts before each round, as ``lgb.reset_parameter`` does."""
    return bool(getattr(callback, "before_iteration", False))
