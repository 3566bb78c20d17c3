"""How near the contributions in a mean or a probability lie to that output's true Shapley values.

usage: python benchmarks/shapley_distance.py
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ordinal_native as on
from common import Array, draw_ranks, print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import shapley

TRAINING_ROWS, EXPLAINED_ROWS, BACKGROUND_ROWS = 5000, 100, 500


def distances(
    contributions: Array, output: Callable[[Array], Array], x: Array, known: Array
) -> list[float]:
    """The correlation; and the absolute error over the true values' size, plain and centred."""
    truth = shapley.of_output(output, x, known[:BACKGROUND_ROWS])[:, :-1]
    error, size = contributions[:, :-1] - truth, np.abs(truth).sum()
    correlation = np.corrcoef(contributions[:, :-1].ravel(), truth.ravel())[0, 1]
    return [
        correlation,
        np.abs(error).sum() / size,
        np.abs(error - error.mean(axis=0)).sum() / size,
    ]


def outputs_of(model: Any) -> dict[str, tuple[float | None, Callable[[Array], Array]]]:
    """For each output: its `at`, and the method that predicts it."""
    if isinstance(model, on.LGBMOrdinalRegressor):
        return {"mean": (None, model.predict), "cdf": (1, lambda x: model.predict_cdf(x, 1))}
    return {
        "mean": (None, lambda x: model.predict_proba(x) @ model.classes_),
        "cdf": (1, lambda x: model.predict_cumulative(x)[:, 1]),
    }


def rows() -> Iterator[list[object]]:
    """Five independent features: a strong one, a curved one, two that interact, and noise."""
    rng = np.random.default_rng(0)
    known, x = rng.normal(size=(TRAINING_ROWS, 5)), rng.normal(size=(EXPLAINED_ROWS, 5))
    score = known[:, 0] + np.sin(2 * known[:, 1]) + known[:, 2] * known[:, 3] / 2
    rank, amount = draw_ranks(score, 5, rng)[1], np.exp((score + rng.normal(size=len(score))) / 2)
    for name, estimator, y in (
        ("one score", on.LGBMOrdinalClassifier, rank),
        ("sequential", on.SequentialOrdinalClassifier, rank),
        ("blend", on.BlendedOrdinalClassifier, rank),
        ("regressor", on.LGBMOrdinalRegressor, amount),
    ):
        model = estimator().fit(known, y)
        for output, (at, predict) in outputs_of(model).items():
            contributions = model.predict_contrib(x, output=output, at=at)
            yield [
                name,
                output,
                *(f"{one:.2f}" for one in distances(contributions, predict, x, known)),
            ]


if __name__ == "__main__":
    header = "model", "output", "correlation", "error", "error, centred"
    print_table("Beside Shapley values by brute force", header, rows())
