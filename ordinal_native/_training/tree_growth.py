"""Trees that start small, and get more leaves for as long as training goes on.

Noisy and additive data are fitted best by small trees, and stop early. Data that keep improving
have detail that only large trees fit in few rounds. So the held-out rows choose the size too.
"""

import lightgbm as lgb

from .._lightgbm.parameters import Params

# Rounds whose learning rates add up to 1 make one full Newton step.
_LEAVES_PER_FULL_STEP = 0.5


class TreeGrowth:
    """A callback that raises ``num_leaves`` from a first value toward that of the parameters.

    The booster must be made with `most_leaves`: LightGBM sizes some of its buffers only once.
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
