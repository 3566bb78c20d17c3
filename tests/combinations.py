"""Random combinations of an estimator, its options and a kind of input."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import ordinal_native as on
from ordinal_native._common.options import EXCLUSIONS
from ordinal_native._frontends.parameters import estimators_by_option
from ordinal_native._loss.links import LINKS

REGRESSOR, TAKEN_BY = "LGBMOrdinalRegressor", estimators_by_option()
NAMES = ["rising", "falling", "banned", "size", "kind"]
NEW_ROWS = 60
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame}
ARRAYS = {"float64": np.array, "float32": np.float32, "sparse": sparse.csr_matrix}


class Draw(NamedTuple):
    estimator: str
    params: dict
    fit_keywords: dict
    input_kind: str
    x: np.ndarray
    y: object
    new_x: np.ndarray
    new_y: np.ndarray
    new_keywords: dict  # for every call on the new rows

    def table(self, x):
        """The numbers x as this draw's kind of input. In a frame, the last column is text."""
        if self.input_kind in ARRAYS:
            return ARRAYS[self.input_kind](x)
        columns = dict(zip(NAMES, x.T, strict=True))
        return FRAMES[self.input_kind](columns | {"kind": [f"k{code:.0f}" for code in x[:, -1]]})

    @property
    def refusals(self):
        """The options that the tables say must be refused, alone or as one of a pair."""
        given = {*self.params, *self.fit_keywords, *["Ranges"] * isinstance(self.y, on.Ranges)}
        alone = [name for name in given & TAKEN_BY.keys() if self.estimator not in TAKEN_BY[name]]
        return [*alone, *itertools.chain(*(pair for pair in EXCLUSIONS if {*pair} <= given))]

    def fit(self):
        model = getattr(on, self.estimator)(**self.params)
        return model.fit(self.table(self.x), self.y, **self.fit_keywords)


def _rows(rng, count):
    """Features, offsets and a latent outcome that opposes the constraint on the second feature."""
    x = rng.normal(size=(count, 5)).astype(np.float32).astype(np.float64)
    x[:, 3], x[:, 4] = rng.integers(1, 9, count), np.arange(count) % 3
    offset = rng.normal(size=count) / 2
    noise = rng.normal(size=count) * np.exp(x[:, 1] / 3)
    latent = x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] / 2 + x[:, 4] / 3 + offset + noise
    x[np.arange(count) % 7 == 0, 2] = np.nan
    return x, offset, latent


def draw(seed):
    rng = np.random.default_rng(seed)

    def pick(values):
        return list(values)[rng.integers(len(values))]

    estimator = pick(sorted({*itertools.chain(*TAKEN_BY.values())}))

    def wants(option, chance):
        """Options that the estimator does not take come up too, but rarely."""
        return rng.random() < (chance if estimator in TAKEN_BY.get(option, [estimator]) else 0.02)

    count, level_count = pick([150, 400, 700]), pick([2, 3, 5])
    x, offset, latent = _rows(rng, count + NEW_ROWS)
    y = np.digitize(latent, np.quantile(latent, np.arange(1, level_count) / level_count))
    highest = np.minimum(y + 1, level_count - 1)
    if estimator == REGRESSOR:
        amount, gap = np.exp(latent / 2), np.where(latent > 0.5, 100, 1)
        spikes = np.where(np.abs(latent) < 0.3, 0, latent.clip(-1.5, 2))
        counts = amount.round().clip(max=19)  # or one could equal a sum of others, as a total does
        y = pick([latent, amount * (latent > 0), counts, spikes, gap * amount])
        highest = np.where(x[:, 3] > 4, y + 1, np.inf)
    outcome = y[:count]
    if wants("Ranges", 0.25):
        outcome = on.Ranges(outcome, np.where(rng.random(len(y)) < 0.3, highest, y)[:count])
    elif estimator == REGRESSOR and rng.random() < 0.3:  # open past one limit, or past two
        low, high = np.quantile(outcome, [pick([0, 0.1]), pick([0.8, 0.995])])
        seen = outcome.clip(low, high)
        outcome = on.Ranges(
            np.where(outcome < low, -np.inf, seen), np.where(outcome > high, np.inf, seen)
        )

    input_kind = pick([*FRAMES, *ARRAYS])
    fixed = np.linspace(-1, 1, level_count - 1)
    structures = ["equidistant", "symmetric", on.ScaledEdges(fixed**3), fixed]
    params = {
        "link": (0.7, pick(LINKS)),
        "thresholds": (0.3, pick(structures)),
        "init": (0.35, "linear"),
        "class_weight": (0.15, "balanced"),
        "n_levels": (0.5, pick([3, 20])),
        "relative_to": (0.3, 3),
        "refit": (0.2, False),
        "initial_leaves": (0.15, 2),
        "n_folds": (0.3, 2),
        "early_stopping": (0.3, False),
        "validation": (0.15, "last"),
        "n_estimators": (1, pick([1, 12])),
        "interaction_constraints": (0.15, [[0, 1], [3, 4]]),
        "feature_contri": (0.15, [1, 1, 0, 1, 1]),
        "monotone_constraints": (0.4, [1, -1, 0, 0, 0]),
    }
    if input_kind in FRAMES:
        params["thresholds_by"] = (0.4, "kind")
    fit_keywords = {
        "sample_weight": (0.3, rng.integers(0, 4, count) * 0.7),
        "groups": (0.2, np.arange(count) // 4),
        "init_score": (0.3, offset[:count]),
    }
    params, fit_keywords = (
        {name: value for name, (chance, value) in options.items() if wants(name, chance)}
        for options in (params, fit_keywords)
    )
    params |= {"n_jobs": 1, "random_state": seed}
    new_keywords = {"init_score": offset[count:]} if "init_score" in fit_keywords else {}
    rows = x[:count], outcome, x[count:], y[count:]
    return Draw(estimator, params, fit_keywords, input_kind, *rows, new_keywords)
