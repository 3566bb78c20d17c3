"""The tree kernel on generated trees, against a plain walk; and on damaged ones."""

import contextlib
import functools

import numpy as np
import pytest
from generated_trees import EXTREMES, FEATURES, SHAPES, draw_rows, grow, joined, leaf_values
from numpy.testing import assert_array_equal

from ordinal_native._inference import byte_columns
from ordinal_native._lightgbm.model_text import MISSING_NAN, MISSING_NONE, MISSING_ZERO, TreeArrays
from ordinal_native._native import runtime

REFUSALS = ValueError, IndexError, TypeError


class NativePredictor:
    """The kernel on made-up trees, which no model could hold."""

    def __init__(self, trees, features):
        self.kernel = byte_columns.compiled(trees, features)

    def sums(self, data, spans, threads):
        out = np.empty((len(spans), len(data[0] if isinstance(data, list) else data)))
        self.kernel.predict(data, spans, out, runtime.simd_index(), runtime.thread_count(threads))
        return out


def in_order(values):
    return functools.reduce(np.add, values, np.zeros(values.shape[1]))


def assert_sums(model, data, values, spans=None, threads=1):
    spans = np.array([[0, len(values)]] if spans is None else spans, np.int32)
    expected = np.array([in_order(values[first:last]) for first, last in spans])
    found = model.sums(data, spans, threads)
    assert_array_equal(found.view(np.int64), expected.view(np.int64), strict=True)


def case(rng, parts, rows):
    trees = joined(parts)
    x = draw_rows(rng, rows, trees)
    return NativePredictor(trees, FEATURES), x, leaf_values(trees, x)


def assert_in_batch_and_alone(model, x, values):
    assert_sums(model, x, values)
    for i in range(min(len(x), 40)):
        assert_sums(model, x[i : i + 1], values[:, i : i + 1])


@functools.cache
def shaped(shape, leaves):
    rng = np.random.default_rng(leaves)
    parts = [grow(rng, leaves, shape, features) for features in [(0,), (1, 2), (1, 2, 3, 4)]]
    return case(rng, parts * (3 if leaves < 100 else 1), 600)


@pytest.mark.parametrize("leaves", [1, 2, 3, 16, 17, 32, 33, 128, 129, 256, 257, 1000])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape(shape, leaves, simd):
    model, x, values = shaped(shape, leaves)
    assert len(set(values[0])) > min(leaves / 2, 300)  # the rows do go deep
    assert_in_batch_and_alone(model, x, values)


@functools.cache
def with_thresholds(count, missing):
    rng = np.random.default_rng(count)
    stumps = [grow(rng, 2, features=(0,), missing=missing) for _ in range(count)]
    # Zero is among them, and with the most of them, not in the first column.
    cuts = np.arange(count) - 0.6 * count
    return case(
        rng, [s._replace(threshold=cuts[i : i + 1]) for i, s in enumerate(stumps)], rows=150
    )


@pytest.mark.parametrize("missing", [(MISSING_NONE,), (MISSING_NONE, MISSING_ZERO, MISSING_NAN)])
@pytest.mark.parametrize("count", [254, 255, 256, 511])
def test_more_thresholds_than_a_byte_can_number(count, missing, simd):
    assert_in_batch_and_alone(*with_thresholds(count, missing))


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("missing", [MISSING_NONE, MISSING_ZERO, MISSING_NAN])
def test_each_extreme_threshold_with_each_extreme_value(missing, left, simd, rng):
    stump = grow(rng, 2, features=(1,), missing=(missing,))._replace(missing_left=np.array([left]))
    stumps = [stump._replace(threshold=np.array([cut])) for cut in EXTREMES]
    x = np.tile(np.r_[EXTREMES, np.nextafter(EXTREMES, 0), np.nan, 1, -1][:, None], FEATURES)
    for trees in [*stumps, joined(stumps)]:
        assert_sums(NativePredictor(trees, FEATURES), x, leaf_values(trees, x))


@pytest.mark.parametrize("sets", [1, 7, 8, 9, 70])
def test_category_sets(sets, simd, rng):
    stumps = [grow(rng, 2, features=(3,)) for _ in range(sets)]
    assert_in_batch_and_alone(*case(rng, stumps, 200))
    empty = stumps[0]._replace(members=stumps[0].members[:0])
    assert_in_batch_and_alone(*case(rng, [empty], 10))


def test_a_feature_split_by_order_and_by_category(simd, rng):
    """Continued training may change its mind about a column."""
    by_order = grow(rng, 30, features=(1,))
    by_order = by_order._replace(feature=by_order.feature + 2)
    assert_in_batch_and_alone(*case(rng, [by_order, grow(rng, 30, features=(3,))], 300))


@functools.cache
def mixed():
    rng = np.random.default_rng(0)
    sizes = [1, 2, 31, 32, 5, 1, 8, 31, 33, 64, 2, 256, 1, 7, 31, 31, 12, 3, 20, 257, 4]
    parts = [grow(rng, n, features=range(3 if i % 2 else 5)) for i, n in enumerate(sizes)]
    trees = joined(parts)
    x = draw_rows(rng, 2100, trees)
    return trees, x, leaf_values(trees, x)


def test_row_counts_around_every_register_and_tile(simd):
    trees, x, values = mixed()
    model = NativePredictor(trees, FEATURES)
    for rows in sorted({*range(70), *(n + d for n in range(16, 2096, 16) for d in (-1, 0, 1))}):
        # A copy ends where its memory does, for the sanitizers.
        assert_sums(model, x[:rows].copy(), values[:, :rows], [[0, 19], [18, 21]])


@pytest.mark.parametrize("rows", [1, 2, 3, 100])
def test_every_span_of_trees(rows, simd):
    trees, x, values = mixed()
    spans = np.column_stack(np.triu_indices(len(values) + 1))
    assert_sums(NativePredictor(trees, FEATURES), x[:rows], values[:, :rows], spans)


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[:] = x
    assert not moved.flags.aligned
    return moved


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda x: x.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "columns": lambda x: [column.copy() for column in x.T],
    "strided columns": lambda x: list(unaligned(x).T),
    "columns of both types": lambda x: [c.astype(float) if i % 2 else c for i, c in enumerate(x.T)],
}


@functools.cache
def typed(dtype):
    trees, x, _ = mixed()
    with np.errstate(over="ignore"):
        x = x[:555].astype(dtype)
    return NativePredictor(trees, FEATURES), x, leaf_values(trees, x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout, dtype, simd):
    model, x, values = typed(dtype)
    for rows in (1, 2, 67, len(x)):
        assert_sums(model, LAYOUTS[layout](x[:rows]), values[:, :rows], [[0, 19], [0, 21]])


def test_one_row_repeated_without_memory(simd):
    model, x, values = typed(np.float64)
    assert_sums(model, np.broadcast_to(x[0], (99, FEATURES)), values[:, [0] * 99], [[0, 19]])


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[:, :-1],
        lambda x: np.c_[x, x],
        lambda x: x[:, 0],
        lambda x: x[:, :, None],
        lambda x: np.zeros(x.shape, np.int64),
        lambda x: np.zeros(x.shape, np.float16),
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: list(x.T)[:-1],
        lambda x: [*x.T[:-1], x[:-1, -1]],
        lambda x: [x] * FEATURES,
    ],
)
def test_unsuitable_data_are_refused(change):
    model, x, _ = typed(np.float64)
    with pytest.raises(ValueError, match="need"):
        model.sums(change(x), np.array([[0, 1]], np.int32), 1)


@pytest.mark.parametrize("span", [[-1, 1], [2, 1], [0, 22], [22, 22], [0, 2**31 - 1], [0, 1, 2]])
def test_spans_beyond_the_trees_are_refused(span):
    model, x, _ = typed(np.float64)
    with pytest.raises(ValueError, match=r"span|need"):
        model.sums(x, np.array([span], np.int32), 1)


@pytest.fixture
def sound(rng):
    shapes = [(4, "right vine", (1,)), (1,), (12,), (40, "random", range(5)), (2,)]
    return joined([grow(rng, *shape) for shape in shapes * 2])


def test_later_changes_to_the_arrays_do_not_reach_the_kernel(sound, rng):
    x = draw_rows(rng, 70, sound)
    model, values = NativePredictor(sound, FEATURES), leaf_values(sound, x)
    for array in sound:
        array.fill(10**9)
    assert_in_batch_and_alone(model, x, values)


# The first tree has left = [~0, ~1, ~2] and right = [1, 2, ~3].
@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("feature", 0, -1),
        ("feature", 0, FEATURES),
        ("threshold", 0, np.nan),
        ("right", 0, 0),  # itself
        ("right", 2, 1),  # its parent
        ("right", 2, 3),  # in the next tree
        ("right", 0, 2),  # shared
        ("right", 0, 2**31 - 1),
        ("left", 1, ~0),  # shared
        ("left", 1, ~4),
        ("left", 1, -(2**31)),
        ("leaf_counts", 0, 3),
        ("leaf_counts", 0, 5),
        ("leaf_counts", 1, 0),
        ("leaf_counts", 1, -1),
        ("leaf_counts", -1, 1),
        ("leaf_counts", -1, 2**31 - 1),
        ("values", 0, np.nan),
        ("values", -1, np.inf),
        ("members", (0, 0), 0),  # a split by order
        ("members", (0, 0), -1),
        ("members", (0, 0), 10**6),
    ],
)
def test_a_damaged_entry_is_refused(name, place, value, sound):
    getattr(sound, name)[place] = value
    with pytest.raises(ValueError, match="damaged"):
        NativePredictor(sound, FEATURES)


@pytest.mark.parametrize("name", TreeArrays._fields[:-1])
def test_an_array_of_the_wrong_length_is_refused(name, sound):
    array = getattr(sound, name)
    for changed in (array[:0], array[:-1], np.r_[array, array[-1:]]):
        with pytest.raises(ValueError, match="damaged"):
            NativePredictor(sound._replace(**{name: changed}), FEATURES)


def mutated(given, rng):
    """A number or an array, with one thing wrong."""
    if np.ndim(given) == 0:
        return int(rng.choice([-1, 0, 1, given - 1, given + 1, 1000]))
    array, how = np.array(given), rng.integers(14)
    if how < 5 or array.size == 0:
        changes = array[:-1], array[1:], array[:0], np.r_[array, array], rng.permutation(array)
        return changes[how % 5]
    if how == 5:
        return [array.T, array.ravel(), array[None], array[..., :-1]][rng.integers(4)]
    place = tuple(rng.integers(array.shape))
    if array.dtype.kind == "f":
        array[place] = rng.choice(np.r_[EXTREMES, np.nan])
    elif how < 10:
        array[place] = np.array(int(array[place]) + rng.choice([-2, -1, 1, 2])).astype(array.dtype)
    else:
        edges = [0, -1, 127, 128, 255, 256, len(array), 2**16, 2**30, 2**31 - 1, -(2**31)]
        array[place] = rng.choice(edges).astype(array.dtype)
    return array


def survives(build, x, tree_count):
    """Whether it predicts. The other outcome that a test can survive is a refusal."""
    with contextlib.suppress(*REFUSALS):
        model = build()
        for rows in (1, len(x)):
            found = model.sums(x[:rows], np.array([[0, tree_count]], np.int32), 1)
            assert found.shape == (1, rows)
        return True
    return False


def test_corrupted_trees_are_refused_or_harmless(sound, simd, rng):
    x, outcomes = draw_rows(rng, 70, sound), set()
    for name in TreeArrays._fields * 20:
        trees = sound._replace(**{name: mutated(getattr(sound, name), rng)})
        outcomes.add(survives(functools.partial(NativePredictor, trees, FEATURES), x, 10))
    assert outcomes == {False, True}


def test_corrupted_tables_are_refused_or_harmless(sound, simd, rng, monkeypatch):
    real, captured = byte_columns.Predictor, []
    monkeypatch.setattr(
        byte_columns, "Predictor", lambda *args: captured.extend(args) or real(*args)
    )
    x, model, outcomes = draw_rows(rng, 70, sound), NativePredictor(sound, FEATURES), set()

    def build(arguments):
        model._predictor = real(*arguments)
        return model

    assert survives(functools.partial(build, captured), x, 10)
    for _ in range(1500):
        arguments = list(captured)
        for i in rng.choice(len(arguments), rng.integers(1, 3), replace=False):
            arguments[i] = mutated(arguments[i], rng)
        outcomes.add(survives(functools.partial(build, arguments), x, 10))
    assert outcomes == {False, True}
