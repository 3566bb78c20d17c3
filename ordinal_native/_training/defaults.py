"""The estimators' default settings, which follow the table. docs/defaults.md shows some."""

import math
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from .._lightgbm.parameters import Params
from .._outcomes.target import Frequencies
from .problem import Problem

# The last two are the blend's one score and its sequential model.
Kind: TypeAlias = Literal["one score", "sequential", "regressor", "smooth part", "detailed part"]

LIGHTGBM_LEAVES, ROUNDS_WITHOUT_STOPPING = 31, 100

# A tuple below holds a setting's values at these row counts. Between them, it is interpolated.
_ROWS = 30, 150, 1_000, 15_000, 50_000, 300_000, 10_000_000
_COMMON: Params = {
    # With more rows a tree is less noisy, so less of it needs to be averaged away.
    "learning_rate": (0.05, 0.05, 0.05, 0.08, 0.2, 0.32, 0.45),
    # `TreeGrowth` raises the trees' size from the first of these to the second. At the highest
    # rates, large first trees leave steps in a smooth trend that later ones cannot mend.
    "initial_leaves": (4, 4, 6, 6, 16, 5, 5),
    "num_leaves": (8, 12, 31, 63, 127, 127, 255),
    # Small leaves find small segments. The penalty keeps a fast rate from chasing their noise.
    "min_data_in_leaf": (3, 4, 5, 5, 10, 10, 20),
    "lambda_l2": (2, 2, 2, 3, 30, 60, 100),
    # Where too few rows can be held out to stop on, a split must gain more than noise would.
    # On larger tables that floor ends the training early, at a root that has no good split.
    "min_gain_to_split": (2, 2, 0, 0, 0, 0, 0),
    # Sampling rows steadies a small table's trees, and costs a large one more than it saves.
    "bagging_fraction": (0.7, 0.7, 0.7, 0.7, 1, 1, 1),
    "feature_fraction_bynode": 0.7,
    # The patience, in full Newton steps. Long trainings have plateaus, before an interaction.
    "steps_to_wait": (2.5, 2.5, 2.5, 2.5, 3.5, 6, 6),
    # Gains that no user would notice do not keep a training going. This is scaled down for labels
    # of low entropy.
    "early_stopping_min_delta": (1e-6, 1e-6, 1e-6, 1e-5, 1e-4, 1e-4, 1e-4),
    # A refit doubles the time. That is nothing on a small table, and must pay on a large one.
    "least_refit_gain": (-1, -1, -1, 0, 0.003, 0.003, 0.003),
    # Averaging over folds gains less as each fold's model gets better.
    "n_folds": (4, 4, 4, 4, 1.5, 1, 1),
    # Histograms by row were no faster at any size, and their sums vary with the thread count.
    "force_col_wise": True,
}
# A stage has two levels, and the stages' errors already differ, so it samples only features.
_IN_STAGES: Params = {"bagging_fraction": 1, "feature_fraction": 0.7, "feature_fraction_bynode": 1}
_BY_KIND: dict[Kind, Params] = {
    "one score": {},
    # A row's Hessian is a quarter of probit's, at most.
    "sequential": _IN_STAGES | {"lambda_l2": (0.5, 1, 1, 2, 10, 20, 30)},
    # Many levels tell more in each row, and the mixture averages several scores.
    "regressor": {
        "learning_rate": (0.1, 0.1, 0.1, 0.1, 0.3, 0.4, 0.45),
        "initial_leaves": (4, 4, 8, 24, 16, 12, 16),
        "feature_fraction": 0.8,
        "feature_fraction_bynode": 1,
        "lambda_l2": (3, 3, 3, 3, 10, 20, 30),
        "steps_to_wait": (2, 2, 2, 2, 2.5, 8, 8),
        "least_refit_gain": (-1, -1, -1, 0, 0.01, 0.01, 0.01),
    },
    # One part is smooth and the other detailed, so the weight between them picks the depth.
    "smooth part": {
        "learning_rate": (0.12, 0.12, 0.12, 0.14, 0.27, 0.35, 0.45),
        "initial_leaves": (12, 12, 12, 16, 31, 31, 31),
        "num_leaves": 31,
        "lambda_l2": (2, 2, 2, 2, 10, 30, 100),
        "min_gain_to_split": 0,
        "extra_trees": True,
        "bagging_fraction": 1,
        "feature_fraction": 0.8,
        "feature_fraction_bynode": 1,
        "steps_to_wait": 3.75,
    },
    "detailed part": _IN_STAGES
    | {
        "learning_rate": (0.1, 0.1, 0.1, 0.1, 0.12, 0.12, 0.25),
        "initial_leaves": (20, 20, 20, 60, 80, 80, 80),
        "num_leaves": 80,
        "min_data_in_leaf": (4, 4, 4, 4, 10, 20, 20),
        "lambda_l2": (0.3, 0.3, 0.3, 0.3, 3, 10, 30),
        "min_gain_to_split": 0,
        "steps_to_wait": (1, 1, 1, 1, 1.2, 2, 2),
    },
}
_FEWEST_STEPS = 5, 5, 10, 10, 10, 10, 10


def default_params(kind: Kind, problem: Problem, frequencies: Frequencies, given: Params) -> Params:
    """Return LightGBM's parameters and ours, for a table whose labels have these frequencies."""
    rows, columns = frequencies.rows, problem.features.count
    params = {
        name: _at(rows, value) if isinstance(value, tuple) else value
        for name, value in (_COMMON | _BY_KIND[kind]).items()
    }
    # The held-out loss's error falls with the root of its rows, and they cost time each round.
    params["validation_fraction"] = float(f"{min(0.15, 25 / math.sqrt(rows)):.2g}")
    if kind == "smooth part":  # which sets the size of the blend's folds
        params["validation_fraction"] = 1 / max(4, round(math.sqrt(rows) / 25))
    # A fifth of the rows places the bins' edges well. Only rare categories need more.
    sampled = math.inf if problem.unordered_columns else max(rows // 5, 40_000)
    params["bin_construct_sample_cnt"] = min(sampled, 200_000)
    # A user's way of sampling features replaces ours. LightGBM's draws among three are lopsided.
    if given.keys() & {"feature_fraction", "feature_fraction_bynode"} or columns < 4:
        params |= {"feature_fraction": 1, "feature_fraction_bynode": 1}
    # LightGBM keeps a histogram of every feature for each leaf.
    params["num_leaves"] = min(params["num_leaves"], max(20_000 // columns, LIGHTGBM_LEAVES))
    params["initial_leaves"] = min(params["initial_leaves"], params["num_leaves"])
    if given.get("forcedsplits_filename"):  # LightGBM crashes if a tree has no room for them
        params["initial_leaves"] = params["num_leaves"] = max(params["num_leaves"], LIGHTGBM_LEAVES)
    # Few rounds, which early stopping cannot add to, need up to LightGBM's own rate to get far.
    never_stops = given.get("early_stopping_round") == 0
    if rounds := given.get("num_iterations", ROUNDS_WITHOUT_STOPPING if never_stops else None):
        needed = round(_at(rows, _FEWEST_STEPS) / rounds, 2)
        params["learning_rate"] = max(params["learning_rate"], min(needed, 0.1))
    for name in "initial_leaves", "num_leaves", "min_data_in_leaf", "n_folds":
        params[name] = round(params[name])
    rate = float((params | given)["learning_rate"])
    params["early_stopping_round"] = min(max(round(params.pop("steps_to_wait") / rate), 5), 200)
    entropy = special.entr(frequencies.totals / frequencies.totals.sum()).sum()
    params["early_stopping_min_delta"] *= float(f"{min(entropy, 1):.1g}")
    return params


def _at(rows: int, at_each_of_rows: tuple[float, ...]) -> float:
    """Interpolate in the logarithm of the row count, and round to two digits."""
    return float(f"{np.interp(math.log(rows), np.log(_ROWS), at_each_of_rows):.2g}")
