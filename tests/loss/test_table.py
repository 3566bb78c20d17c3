"""Large float32 jobs interpolate in a table. A coarse one shows which rows it served."""

import numpy as np
import pytest

import ordinal_native as on
from ordinal_native._loss.likelihood import Labels, Likelihood
from ordinal_native._loss.links import LINKS

THRESHOLDS = np.array([-1.0, 1.0])
ROWS = 60_000


@pytest.fixture
def changed(link, monkeypatch):
    """Which results of `compute(loss)` change when the table's cells are a whole unit wide."""

    def compare(compute):
        fine = np.array(compute(on.OrdinalLoss(THRESHOLDS, link)))
        with monkeypatch.context() as patch:
            patch.setitem(LINKS, link, LINKS[link]._replace(cells_per_unit=1))
            return fine != compute(on.OrdinalLoss(THRESHOLDS, link))

    return compare


@pytest.fixture
def rows(rng):
    return rng.integers(3, size=ROWS), rng.uniform(-2, 2, ROWS)


def test_the_table_serves_large_float32_jobs(changed, rows, simd):
    rank, score = rows
    score[1:3] = 20, -25  # outside the table
    grad, _ = changed(lambda loss: loss.sklearn_obj(rank, score))
    assert grad.mean() == 0 if simd == "scalar" else grad.mean() > 0.9
    assert not grad[1:3].any()


def test_other_jobs_do_without_it(changed, rows, simd):
    rank, score = rows
    assert not changed(lambda loss: loss.sklearn_obj(rank[:1000], score[:1000])).any()
    assert not changed(lambda loss: loss.sklearn_obj(rank, 1e4 * score)).any()  # too many cells
    assert not changed(lambda loss: loss.grad_hess(score, rank)).any()


def test_each_link_s_own_resolution_gets_a_table(link, rows, simd):
    """A resolution that needs too many cells stands for no table at all."""
    own, without = (
        Likelihood(one, 1).training_objective(THRESHOLDS, rows[1], Labels(rows[0]), with_sums=True)
        for one in (LINKS[link], LINKS[link]._replace(cells_per_unit=2**20))
    )
    for got, plain in (own.grad, without.grad), (own.sums, without.sums):
        assert np.array_equal(got, plain) == (simd == "scalar")
        np.testing.assert_allclose(got, plain, rtol=1e-4, atol=1e-5)


def test_the_bare_objective_s_table_holds_the_true_hessian(link, rows, simd):
    own, without = (
        Likelihood(one, 1).objective(THRESHOLDS, rows[1], Labels(rows[0])).hess
        for one in (LINKS[link], LINKS[link]._replace(cells_per_unit=2**20))
    )
    np.testing.assert_allclose(own, without, rtol=1e-4, atol=1e-5)
