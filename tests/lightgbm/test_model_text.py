"""The native reader of LightGBM's text, against Python's own."""

from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ordinal_native._native.tree_text import bitset_members, number_distinct, read_fields


def assert_read_exactly(words):
    [found] = read_fields([f"x={' '.join(words)}\n"], ["x="])
    assert_array_equal(found.view(np.int64), np.array([*map(float, words)]).view(np.int64))


@pytest.mark.parametrize("form", ["{:.17g}", "{!r}", "{:.6g}", "{:.18g}", "{:.19g}", "{:.20f}"])
def test_numbers_of_any_size(form, rng):
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-8, 22, 20_000)
    assert_read_exactly([form.format(value) for value in values.tolist()])


def test_numbers_near_and_at_halfway_between_two_floats(rng):
    values = rng.random(20_000) * 10.0 ** rng.integers(-4, 18, 20_000)
    halfway = [Decimal(value) + Decimal(np.spacing(value)) / 2 for value in values.tolist()]
    assert_read_exactly([f"{value:.18g}" for value in halfway])


def test_special_numbers():
    extremes = "0 -0 inf -inf 5e-324 1.7976931348623157e+308 1.0000000180025095e-35 4294967295"
    assert_read_exactly([*extremes.split(), "9007199254740993", "9007199254740993.0", "1" * 40])


def test_only_the_trees_lines_count():
    first = "feature_names=größe a=\na=1 2\ncat_a=9\nb=\nend of trees\na=7\n"
    a, b, c = read_fields([first, "b=5\na=3\na=4"], ["a=", "b=", "c="])
    assert (a.tolist(), b.tolist(), c.tolist()) == ([1, 2, 3], [5], [])


@pytest.mark.parametrize("line", ["1  2", "1 ", " ", "1,2", "x", "1.2.3", "-", "1\0 2"])
def test_damaged_numbers_are_refused(line):
    with pytest.raises(ValueError, match=r"damaged|convert"):
        read_fields([f"a={line}\n"], ["a="])


def test_bitsets(rng):
    words = np.r_[0, 2**32 - 1, rng.integers(2**32, size=4)].astype(np.uint32)
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    expected = [[7, bit] for bit in np.flatnonzero(bits[:64])]
    expected += [[9, bit] for bit in np.flatnonzero(bits[64:])]
    owners = np.array([7, 9], np.int64)
    assert bitset_members(owners, np.array([2, 4], np.int64), words).tolist() == expected
    for sizes in [2, 5], [7, -1], [6]:
        with pytest.raises(ValueError, match="damaged"):
            bitset_members(owners, np.array(sizes, np.int64), words)


@pytest.mark.parametrize("count", [0, 1, 2, 1000])
def test_numbering_distinct_keys(count, rng):
    keys = rng.choice(rng.integers(-(2**62), 2**62, 300), count)
    for found, expected in zip(
        number_distinct(keys), np.unique(keys, return_inverse=True), strict=True
    ):
        assert_array_equal(found, expected)
