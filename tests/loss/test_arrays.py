"""What OrdinalLoss accepts, and what it says about the rest."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import ordinal_native as on

LOSS = on.OrdinalLoss([-1, 0, 1])
SCORE, RANK, WEIGHT = np.array([-2.0, 0, 1, 3, 5]), np.array([0, 3, 1, 2, 3]), np.arange(5.0)


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1)


LAYOUTS = {
    "list": np.ndarray.tolist,
    "Series": lambda x: pd.Series(x, index=[9, 7, 5, 3, 1]),
    "nullable": lambda x: pd.Series(x).astype("Int64"),
    "polars": pl.Series,
    "frame": pd.DataFrame,
    "column": lambda x: x[:, None],
    "strided": lambda x: np.repeat(x, 2)[::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype),
    "unaligned": unaligned,
    "unmasked": np.ma.array,
    **{t: lambda x, t=t: x.astype(t) for t in ("f2", "f4", "f8", "i1", "i4", "i8", ">f8", "O")},
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_clean_result(layout, simd):
    given = layout(SCORE), layout(RANK), layout(WEIGHT)
    assert_array_equal(LOSS.nll(*given), LOSS.nll(SCORE, RANK, WEIGHT))
    assert_array_equal(LOSS.grad_hess(*given), LOSS.grad_hess(SCORE, RANK, WEIGHT))
    assert_array_equal(LOSS.predict_proba(given[0]), LOSS.predict_proba(SCORE))


def test_zero_rows():
    assert LOSS.nll([], []).shape == (0,)
    assert np.shape(LOSS.grad_hess([], [], [])) == (2, 0)
    assert LOSS.predict_log_proba([]).shape == (0, 4)


@pytest.mark.parametrize(
    "levels",
    [
        [1, 2, 3, 4],
        [-2, -1, 0, 1],
        [3, 5, 7, 100],
        [4, 3, 2, 1],
        [0.1, 0.2, 0.3, 0.4],
        [2**30, 2**30 + 1, 2**30 + 2, 2**30 + 3],
        [2**60, 2**60 + 1, 2**60 + 2, 2**60 + 3],
        ["none", "low", "medium", "high"],
        [1, 2, 3, "4+"],
    ],
)
def test_levels_stand_for_ranks(levels, simd):
    loss = on.OrdinalLoss([-1, 0, 1], levels=levels)
    assert loss.levels.tolist() == levels
    assert_array_equal(loss.nll(SCORE, [levels[k] for k in RANK]), LOSS.nll(SCORE, RANK))


def test_float32_labels_find_their_decimal_levels():
    loss = on.OrdinalLoss([-1, 0, 1], levels=[0.1, 0.2, 0.3, 0.4])
    assert_array_equal(loss.nll(SCORE, loss.levels[RANK].astype("f4")), LOSS.nll(SCORE, RANK))


@pytest.mark.parametrize("rows", [5, 90_000])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        *[("score", x, f"score is {x} at row") for x in (np.nan, np.inf, -np.inf)],
        *[("weight", x, f"weight is {x} at row") for x in (np.nan, np.inf, -1.0, -1e-300)],
        *[("y", x, r"levels are \[0, 1, 2, 3\].*levels=") for x in (4, -1, 2.5, 1e-300, np.inf)],
        ("y", 2**32 + 1, "4294967297 at row"),
        ("y", np.nan, "y is nan at row"),
    ],
)
def test_a_bad_value_is_reported_with_its_row(column, value, message, rows, simd):
    for rank in (0, 1, 3):
        given = {"score": np.zeros(rows), "y": np.full(rows, rank), "weight": np.ones(rows)}
        given[column] = given[column].astype(np.result_type(np.int64, type(value)))
        given[column][rows - 2] = value
        for method in (LOSS.nll, LOSS.grad_hess, LOSS.sklearn_obj):
            with pytest.raises(ValueError, match=message) as error:
                method(**given)
            assert f"row {rows - 2}" in str(error.value)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_probabilities_refuse_a_bad_score(value, simd):
    for method in (LOSS.predict_proba, LOSS.predict_log_proba):
        with pytest.raises(ValueError, match=f"score is {value} at row 1"):
            method([0, value])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: on.OrdinalLoss([1, 0]), "1.0 is followed by 0.0"),
        (lambda: on.OrdinalLoss([0, 0]), "strictly increasing"),
        (lambda: on.OrdinalLoss([0, np.nan]), "thresholds holds nan"),
        (lambda: on.OrdinalLoss([-np.inf, 0]), "thresholds holds -inf"),
        (lambda: on.OrdinalLoss([]), "empty"),
        (lambda: on.OrdinalLoss([-np.inf, np.inf]), "empty"),
        (lambda: on.OrdinalLoss([0], link="normal"), "link='normal'.*probit"),
        (lambda: on.OrdinalLoss([0], levels=[1, 2, 3]), "levels has 3 values"),
        (lambda: on.OrdinalLoss([0], levels=[1, 1.0]), "repeated"),
        (lambda: on.OrdinalLoss([0], levels={"a", "b"}), "no order"),
        (lambda: on.OrdinalLoss([0], n_threads=0), "n_threads=0"),
        (lambda: LOSS.nll([0, 1], [0]), "y has 1 rows but score has 2"),
        (lambda: LOSS.nll([0], [0], [1, 1]), "weight has 2 rows"),
        (lambda: LOSS.nll(np.zeros((2, 2)), [0, 1]), r"shape \(2, 2\)"),
        (lambda: LOSS.nll([1j], [0]), "complex"),
        (lambda: LOSS.nll([0, "1"], [0, 0]), "'1' at row 1"),
        (lambda: LOSS.nll([0, 0], [0, pd.NA]), "<NA> at row 1"),
        (lambda: LOSS.nll(np.ma.array([0, 1], mask=[0, 1]), [0, 0]), "masked at row 1"),
        (lambda: LOSS.grad_hess([0], [0], dtype=np.int32), "dtype"),
        (lambda: LOSS.lgb_obj(SCORE, RANK), "sklearn_obj"),
        (lambda: LOSS.sklearn_metric([0], [0], [0]), "zero in every row"),
    ],
)
def test_error_texts(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_is_immutable():
    thresholds = np.array([0.0, 1.0])
    loss = on.OrdinalLoss(thresholds)
    thresholds[0] = -5
    assert loss.thresholds.tolist() == [0, 1]
    with pytest.raises(AttributeError):
        loss.thresholds = thresholds
    with pytest.raises(ValueError, match="read-only"):
        loss.thresholds[0] = 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_pickles(clone):
    loss = on.OrdinalLoss([0, 1], link="logit", levels=["c", "b", "a"], n_threads=1)
    again = clone(loss)
    assert (repr(again), again.n_threads) == (repr(loss), 1)
    assert clone(on.OrdinalProbitLoss([0], eps=1e-3)).eps == 1e-3


@pytest.mark.parametrize("levels", [[1, 2, 3], [3, 5, 7]])
def test_objective_allocates_little_but_its_outputs(levels, rng):
    rows = 1_000_000
    score, y, weight = rng.normal(size=rows), rng.choice(levels, rows), np.ones(rows, "f4")
    loss, y = on.OrdinalLoss([0, 1], levels=levels), y.astype("f4")
    tracemalloc.start()
    loss.sklearn_obj(y, score, weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 8 * rows <= peak < 8.1 * rows


def test_large_outputs_are_reused_only_once_released():
    rows = 2_200_000
    loss, score, y = on.OrdinalLoss([0]), np.zeros(rows), np.zeros(rows, "f4")
    view = loss.sklearn_obj(y, score)[1][:5]
    kept = view.copy()
    second = loss.sklearn_obj(y, score + 1)[0]
    assert_array_equal(view, kept)
    address = second.ctypes.data
    del second
    assert loss.sklearn_obj(y, score)[0].ctypes.data == address


def test_too_many_thresholds_are_refused():
    with pytest.raises(ValueError, match="the limit is 1,000,000"):
        on.OrdinalLoss(np.arange(10**6 + 1))
