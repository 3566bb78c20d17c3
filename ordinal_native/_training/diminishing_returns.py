"""End a training whose held-out loss only creeps down, as it does on labels without noise."""

import collections
import math

import lightgbm as lgb

# After 30 + s full Newton steps on n rows, a patience must gain s^2 / 1000 n in log loss. That is
# 0.003 after 100 steps on 1,500 rows. Small tables with noise have stopped long before.
_FREE_STEPS, _LEAST_GAIN = 30, 1e-3
_HOPELESS_LOSS = 10  # far above that of any frequencies; beyond it, gains count as shares of it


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
