"""Our own callbacks for LightGBM: one lets the trees grow, and one ends a stalled training."""

import collections
import math

import lightgbm as lgb

from .._lightgbm.parameters import Params

# Rounds whose learning rates add up to 1 make one full Newton step.
_LEAVES_PER_FULL_STEP = 0.5

# After 30 + s full Newton steps on n rows, a patience must gain s^2 / 1000 n in log loss. That is
# 0.003 after 100 steps on 1,500 rows. Small tables with noise have stopped long before.
_FREE_STEPS, _LEAST_GAIN = 30, 1e-3
_HOPELESS_LOSS = 10  # far above that of any frequencies; beyond it, gains count as fractions of it


class TreeGrowth:
    """A callback that raises ``num_leaves`` from a first value toward that of the parameters.

    The booster must be made with `most_leaves`: LightGBM sizes some of its buffers only once.

    Noisy and additive data are fitted best by small trees, and stop early. Data that keep improving
    have detail that only large trees fit in few rounds. So the held-out rows choose the size too.
    """

    before_iteration = True

    def __init__(self, initial_leaves: int, params: Params) -> None:
        self._initial_leaves = initial_leaves
        self._leaves_per_round = _LEAVES_PER_FULL_STEP * float(params["learning_rate"])
        reachable = self._leaves_after(int(params["num_iterations"]))
        self.most_leaves = self._leaves = min(reachable, int(params["num_leaves"]))

    def _leaves_after(self, rounds: int) -> int:
        return int(self._initial_leaves + self._leaves_per_round * rounds)

    def __call__(self, env: lgb.callback.CallbackEnv) -> None:
        """Set the size of the next tree, unless a callback of the user's has taken that over."""
        leaves = min(self._leaves_after(env.iteration - env.begin_iteration), self.most_leaves)
        booster = env.model
        assert isinstance(booster, lgb.Booster)
        if leaves != self._leaves and booster.params["num_leaves"] == self._leaves:
            booster.reset_parameter({"num_leaves": leaves})
            self._leaves = leaves


class DiminishingReturns:
    """A callback that stops at the best round, once the gains are too small for their cost."""

    def __init__(self, patience: int, learning_rate: float, rows: int) -> None:
        self.order = 31  # after LightGBM's early stopping
        self._learning_rate, self._rows = learning_rate, rows
        self._best_losses = collections.deque([math.inf], maxlen=patience + 1)
        self._stop_at_best = lgb.callback.EarlyStopException(0, [])

    def __call__(self, env: lgb.callback.CallbackEnv) -> None:
        """Follow the first metric of the last validation set."""
        results = env.evaluation_result_list or []
        loss = next(result[2] for result in results if result[0] == results[-1][0])
        if loss < self._best_losses[-1]:
            self._stop_at_best = lgb.callback.EarlyStopException(env.iteration, results)
        self._best_losses.append(min(loss, self._best_losses[-1]))
        steps = self._learning_rate * (env.iteration - env.begin_iteration)
        least_gain = _LEAST_GAIN * max(steps - _FREE_STEPS, 0) ** 2 / self._rows
        least_gain *= max(self._best_losses[-1] / _HOPELESS_LOSS, 1)
        if self._best_losses[0] - self._best_losses[-1] < least_gain:
            raise self._stop_at_best
