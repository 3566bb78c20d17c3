"""The linear start is safe at any width, and gains where a linear model can."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import ordinal_native as on


def loss_ratio(x, score, rows, rng, repeats=1, weight=None):
    """The log loss on new rows with a linear start, over that without one."""
    y = np.digitize(score + rng.normal(size=len(score)), [-1, 0, 1])
    train, x = np.arange(rows).repeat(repeats), getattr(x, "iloc", x)
    losses = []
    for init in "linear", None:
        model = on.LGBMOrdinalClassifier(init=init, early_stopping=10, num_leaves=7, n_jobs=1)
        model.fit(x[train], y[train], weight)
        losses.append(on.metrics.log_loss(y[rows:], model.predict_proba(x[rows:])))
    return losses[0] / losses[1]


@pytest.mark.parametrize("columns", [3, 100, 1000])
@pytest.mark.parametrize("effect", [np.positive, np.cos])
def test_it_does_no_harm_among_columns_of_noise(columns, effect, rng):
    x = rng.normal(size=(2400, columns))
    assert loss_ratio(x, effect(x[:, 0]), 400, rng) < 1.02


def test_a_strong_column_is_found_among_correlated_ones(rng):
    x = (rng.normal(size=(3400, 100)) + rng.normal(size=(3400, 1))) / 2**0.5
    assert loss_ratio(x, 1.4 * x[:, 0], 400, rng) < 1.02


def test_a_column_of_tiny_values_is_left_out(small):
    model = on.LGBMOrdinalClassifier(init="linear", n_estimators=2)
    x = small[0] * np.where(np.arange(300)[:, None] < 9, [1, 1, 1e-160], [1, 1, 0])
    assert not model.fit(x, small[1]).predict_contrib(x)[:, 2].any()


def test_copies_and_uneven_weights_do_not_pass_for_evidence(rng):
    x = rng.normal(size=(2300, 200))
    assert loss_ratio(x, x[:, 0], 300, rng, repeats=4) < 1.02
    assert loss_ratio(x, x[:, 0], 300, rng, weight=rng.lognormal(size=300)) < 1.02


def test_it_gains_on_an_embedding(rng):
    hidden = rng.normal(size=(2500, 20)) / np.arange(1, 21) ** 0.5
    x = hidden @ rng.normal(size=(20, 400)) + rng.normal(size=(2500, 400))
    assert loss_ratio(x, hidden.sum(axis=1), 500, rng) < 0.95


def test_it_gains_on_identifiers(rng):
    user = rng.integers(400, size=4000)
    x = pd.DataFrame({"user": pd.Categorical(user), "x": rng.normal(size=4000)})
    assert loss_ratio(x, rng.normal(size=400)[user], 2000, rng) < 0.97


def test_a_sparse_table_gives_the_dense_one_s_start(small):
    x = np.where(np.abs(small[0]) < 0.5, 0, np.where(small[0] > 2, np.nan, small[0]))
    model = on.LGBMOrdinalClassifier(init="linear", n_estimators=1, learning_rate=1e-9)
    scores = [model.fit(table, small[1]).predict_latent(x) for table in (x, sparse.csr_matrix(x))]
    assert_allclose(*scores, atol=1e-7)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_scikit_learn_s_settings_change_nothing(output, xy):
    model = on.LGBMOrdinalRegressor(init="linear", n_estimators=5, n_jobs=1)
    expected = model.fit(*xy).predict(xy[0])
    with sklearn.config_context(transform_output=output, assume_finite=True):
        assert_array_equal(model.fit(*xy).predict(xy[0]), expected)
