"""Generated input: a right result or a clear error, never a crash or a NaN."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from truth import FARTHEST, assert_exact

import ordinal_native as on
from ordinal_native._loss.links import LINKS

SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
links = st.sampled_from(list(LINKS))
finite = st.floats(allow_nan=False, allow_infinity=False)
moderate = st.floats(-25, 25)
layouts = st.sampled_from(
    [list, np.array, lambda x: np.repeat(x, 3)[::3], lambda x: np.array(x, ">f8")[:, None]]
)


def increasing(values):
    return st.lists(values, min_size=1, max_size=6, unique=True).map(sorted)


@SEEDED
@given(links, increasing(finite | moderate), st.data())
def test_valid_input_gives_valid_output(simd, link, thresholds, data):
    row = st.tuples(finite | moderate, st.integers(0, len(thresholds)), finite.map(abs))
    score, rank, weight = zip(*data.draw(st.lists(row, min_size=1, max_size=40)), strict=True)
    given = [data.draw(layouts)(column) for column in (score, rank, weight)]
    loss = on.OrdinalLoss(thresholds, link)
    proba = loss.predict_proba(given[0])
    assert ((proba >= 0) & (proba <= 1)).all()
    assert_allclose(proba.sum(axis=1), 1, rtol=1e-12)
    assert (loss.nll(*given) >= 0).all()
    assert_array_equal(loss.nll(*given), loss.nll(score, rank, weight))
    assert not np.isnan(loss.grad_hess(*given)).any()
    grad, hess = loss.sklearn_obj(given[1], given[0], given[2])
    assert np.isfinite([grad, hess]).all()
    assert (hess[np.array(weight) >= 1] > 0).all()


@settings(SEEDED, max_examples=40)
@given(links, increasing(moderate.map(lambda x: round(x, 30))), moderate | st.floats(-1e6, 1e6))
def test_results_are_exact(simd, link, thresholds, score):
    ranks = np.arange(len(thresholds) + 1)
    score = np.clip(score, -FARTHEST[link] + 25, FARTHEST[link] - 25)
    assert_exact(on.OrdinalLoss(thresholds, link), np.full(len(ranks), score), ranks)


@SEEDED
@given(links, *[st.lists(st.floats() | st.sampled_from([0, 1]), min_size=2, max_size=2)] * 4)
def test_invalid_input_is_refused(simd, link, thresholds, score, y, weight):
    valid = np.isfinite([thresholds, score, weight]).all() and thresholds[0] < thresholds[1]
    if valid and set(y) <= {0, 1, 2} and min(weight) >= 0:
        assert not np.isnan(on.OrdinalLoss(thresholds, link).nll(score, y, weight)).any()
    else:
        with pytest.raises(ValueError, match=r"^(thresholds|score|y|weight) "):
            on.OrdinalLoss(thresholds, link).nll(score, y, weight)


@settings(SEEDED, max_examples=200)
@given(
    links,
    st.sampled_from(["flexible", "equidistant", "symmetric"]),
    st.lists(st.tuples(st.floats(-8, 8), st.integers(0, 5), st.floats(0.01, 100)), max_size=30),
)
def test_fitted_thresholds_are_finite_and_increasing(link, structure, rows):
    score, rank, weight = zip((0, 1, 1), (0, 3, 1), *rows, strict=True)
    found = on.fit_thresholds(score, rank, weight, link, range(6), structure)
    assert np.isfinite(found).all()
    assert (np.diff(found) > 0).all()


@pytest.fixture(scope="module")
def saved(xy, tmp_path_factory):
    path = tmp_path_factory.mktemp("damaged") / "model.txt"
    booster = on.LGBMOrdinalClassifier(n_estimators=4, num_leaves=6, n_jobs=1).fit(*xy).booster_
    booster.save_model(path)
    return path, path.read_bytes(), booster.predict_proba(xy[0][:20])


@settings(SEEDED, max_examples=500)
@given(
    st.integers(0, 1000),
    st.sampled_from([0, 1, 2, 40, 10**6]),
    st.binary(max_size=3) | st.sampled_from([b"9", b"-", b"\n", b" ", b"nan", b"[" * 5000]),
)
def test_a_damaged_file_is_refused_or_harmless(saved, xy, place, removed, inserted):
    path, content, expected = saved
    start = len(content) * place // 1000
    path.write_bytes(content[:start] + inserted + content[start + removed :])
    try:
        booster = on.OrdinalBooster.load(path)
    except ValueError as error:
        assert path.name in str(error)
    else:
        assert_array_equal(booster.predict_proba(xy[0][:20]), expected)
