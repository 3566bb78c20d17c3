"""The default regressor is right in every subgroup, on outcomes of many shapes.

`make shapes` runs hundreds of draws.
"""

import os

import numpy as np
import pytest
from outcome_shapes import FLAG, KINDS, SIZE, draw

DRAWS = int(os.environ.get("SHAPES", 2 * len(KINDS)))
NEW_ROWS, COVERAGE = 20_000, 0.8


def subgroups(x):
    """Both sides of the flag, each normal feature's outer quarters, and bands of size."""
    yield from {"flag": x[:, FLAG] == 1, "no flag": x[:, FLAG] == 0}.items()
    for i in range(FLAG):
        yield from {f"low x{i}": x[:, i] < -0.67, f"high x{i}": x[:, i] > 0.67}.items()
    edges = np.quantile(x[:, SIZE], [0, 0.05, 0.2, 0.5, 0.95, 1])
    for i in range(5 if np.ptp(edges) else 0):
        yield f"size band {i}", (edges[i] <= x[:, SIZE]) & (x[:, SIZE] <= edges[i + 1])


def share_inside(model, x, y):
    """How much of each outcome is in the central interval. A spike may lie partly outside."""
    below, up_to = (model.predict_cdf(x, at, per_row=True) for at in (y - 1e-9, y))
    ends = (0.5 + COVERAGE * np.array([[-0.5], [0.5]]) - below) / (up_to - below).clip(1e-12)
    return np.ptp(ends.clip(0, 1), axis=0)


@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_shape(seed):
    shape, rng = draw(seed)
    model, x = shape.fit(rng), shape.features(rng, NEW_ROWS)
    y, faults = shape.sample(x, rng), []

    def check(what, errors, allowance, standard_errors=0):
        """A subgroup may be off by an allowance, and by the noise of its training rows."""
        for name, rows in subgroups(x):
            noise = np.sqrt(np.mean(np.broadcast_to(standard_errors, len(x))[rows] ** 2))
            limit = np.mean(np.broadcast_to(allowance, len(x))[rows])
            if not abs(errors[rows].mean()) <= limit + noise / np.sqrt(shape.rows * rows.mean()):
                faults.append(f"{shape.name}, {name}: {what} is off by {errors[rows].mean():.3g}")

    low, high = model.predict_interval(x, COVERAGE).T
    if shape.mean is None:  # an open end makes an interval cover more, but none may cover less
        for name, rows in subgroups(x):
            assert np.mean(((low <= y) & (y <= high))[rows]) > COVERAGE - 0.1, name
    else:
        check("the coverage", share_inside(model, x, y) - COVERAGE, 0.05, 1.5)
        mean = shape.mean(x)
        check("the mean", model.predict(x) - mean, 0.05 * np.abs(mean), 5 * (y - mean))
    if shape.cdf is not None:
        truth = shape.cdf(x)
        for border, found, true in zip(
            shape.borders, model.predict_cdf(x, shape.borders).T, truth.T, strict=True
        ):
            noise = np.sqrt(true * (1 - true))
            check(f"the CDF at {border:g}", found - true, 0.015, 4 * noise)
            assert np.abs(found - true).mean() < 0.02 + 3 / np.sqrt(shape.rows), shape.name
    if shape.is_whole:
        assert (np.r_[low, high] % 1 == 0).all()
    assert faults == []
