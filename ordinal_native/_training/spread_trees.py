"""The trees of a spread, which grow in turn with those of its score, on the same Datasets."""

from collections.abc import Callable, Sequence

import lightgbm as lgb
import numpy as np

from .._common.array_types import Floats
from .._lightgbm import private_api
from .._lightgbm.parameters import Params
from .._loss.likelihood import Derivatives
from .plan import MetricResult

# The spread's learning rate, as a multiple of the score's. Both stop in the same round, and a
# slower spread would not have finished by the time that the score starts to overfit.
_SPEED = 1.5
# Each row's penalty on half its squared spread; the loss's own Hessian averages about 1.4.
# Without one, the noise of sharp data shrinks until a step of the score throws rows far out.
_RIDGE = 0.01


class SpreadTrees:
    """A second booster, whose output is the logarithm of the scale of each row's noise."""

    def __init__(
        self, params: Params, train_set: lgb.Dataset, valid_sets: Sequence[lgb.Dataset]
    ) -> None:
        self._params = private_api.without_forced_bins(params | {"objective": "none"})
        self._train_set = train_set
        self._made: lgb.Booster | None = None  # at its first use, which on a cluster involves all
        self._held_out = [dataset for dataset in valid_sets if dataset is not train_set]
        # Each Dataset's spreads. A round replaces these arrays, and never writes to them.
        self.values = {one: np.zeros(one.num_data()) for one in (train_set, *self._held_out)}
        self._tree_counts = [0]  # at the start, and after each round
        self.follow_learning_rate(params)

    @property
    def _booster(self) -> lgb.Booster:
        if self._made is None:
            self._made = lgb.Booster(self._params, self._train_set)
            for i, dataset in enumerate(self._held_out):
                self._made.add_valid(dataset, str(i))
        return self._made

    @property
    def tree_count(self) -> int:
        """The number of trees so far."""
        return self._tree_counts[-1]

    def follow_learning_rate(self, score_params: Params) -> None:
        """Set the learning rate for the next tree by the score's, which a schedule may change."""
        names = private_api.main_names()
        *_, name = (name for name in score_params if names.get(name) == "learning_rate")
        self._learning_rate = min(_SPEED * float(score_params[name]), 1)

    def grow(self, derivatives_at: Callable[[Floats], Derivatives]) -> None:
        """Add one tree, given the loss's derivatives as a function of the training spreads."""
        spread, weight = self.values[self._train_set], self._train_set.weight
        grad, hess, _ = derivatives_at(spread)
        ridge = _RIDGE if weight is None else _RIDGE * np.asarray(weight)
        grad += ridge * spread
        hess += ridge
        if self._booster.params["learning_rate"] != self._learning_rate:
            self._booster.reset_parameter({"learning_rate": self._learning_rate})
        self._booster.update(fobj=lambda *_: (grad, hess))
        self._booster.eval_train(self._keep_values)
        self._booster.eval_valid(self._keep_values)
        self._tree_counts.append(self._booster.current_iteration())

    def _keep_values(self, output: Floats, dataset: lgb.Dataset) -> list[MetricResult]:
        """Pose as a metric, which is how LightGBM shows its outputs."""
        start = dataset.init_score  # of the score, though LightGBM gives it to both boosters
        self.values[dataset] = output - (0 if start is None else np.asarray(start))
        return []

    def finish(self, rounds: int | None) -> tuple[lgb.Booster, int] | None:
        """Return the booster and its tree count after so many rounds or all; None without trees."""
        count = self._tree_counts[: None if rounds is None else rounds + 1][-1]
        return (self._booster.free_dataset(), count) if count else None
