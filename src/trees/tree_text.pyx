"""The loops on the way from LightGBM's text to a predictor, which a first prediction waits for."""

from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport fma
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp

from buffers cimport writable

import numpy as np


cdef enum:
    MOST_DIGITS = 18  # that always fit an int64
    MOST_DECIMALS = 22  # the highest power of ten that a float64 holds exactly
    MOST_FIELDS = 16

cdef double POWERS_OF_TEN[MOST_DECIMALS + 1]
POWERS_OF_TEN[:] = [float(10 ** int(k)) for k in range(MOST_DECIMALS + 1)]


cdef struct Field:
    const char *key  # with its "="
    Py_ssize_t key_size, count
    double *values  # null while counting


def read_fields(texts, keys):
    """For each key, such as "threshold=", return the numbers on all trees' lines that start so."""
    cdef Field fields[MOST_FIELDS]
    cdef int i, count = len(keys)
    if count > MOST_FIELDS:
        raise ValueError(f"at most {MOST_FIELDS} fields can be read at once")
    for i in range(count):
        fields[i].key = PyUnicode_AsUTF8AndSize(keys[i], &fields[i].key_size)
        fields[i].count, fields[i].values = 0, NULL
    for text in texts:
        read_lines(text, fields, count)
    arrays = [np.empty(fields[i].count) for i in range(count)]
    for i in range(count):
        fields[i].count, fields[i].values = 0, <double *>writable(arrays[i], arrays[i].nbytes)
    for text in texts:
        read_lines(text, fields, count)
    return arrays


cdef int read_lines(str text, Field *fields, int count) except -1:
    """Add the numbers of one model's trees to the fields, or only count them."""
    cdef Py_ssize_t size
    cdef const char *line = PyUnicode_AsUTF8AndSize(text, &size)
    cdef const char *text_end = line + size
    cdef const char *end
    cdef int i
    while line < text_end:
        end = <const char *>memchr(line, b"\n", text_end - line)
        if end == NULL or starts_with(line, end, b"end of trees", 12):
            break
        for i in range(count):
            if starts_with(line, end, fields[i].key, fields[i].key_size):
                read_numbers(line + fields[i].key_size, end, fields + i)
        line = end + 1
    return 0


cdef inline bint starts_with(
    const char *line, const char *end, const char *start, Py_ssize_t size
) noexcept:
    return end - line >= size and line[0] == start[0] and memcmp(line, start, size) == 0


cdef int read_numbers(const char *at, const char *end, Field *field) except -1:
    """Add a line's numbers, with one space between each two, to a field."""
    cdef Py_ssize_t i, count = at < end
    for i in range(end - at):
        count += at[i] == b" "
    if field.values != NULL:
        for i in range(field.count, field.count + count):
            at = read_number(at, field.values + i)
            if at != end and at[0] != b" ":
                raise ValueError("The trees are damaged: a number is not valid. Restore the model.")
            at += at < end
    field.count += count
    return 0


cdef inline const char *read_number(const char *start, double *value) except NULL:
    """Read one number, correctly rounded, and return where it ends.

    LightGBM writes 17 digits, which Python's own reader is slow to convert. Most such numbers are
    an int64 over an exact power of ten. The quotient of those is then corrected by its remainder,
    which settles the rounding unless the number lies almost halfway between two floats.
    """
    cdef const char *at = start + (start[0] == b"-")
    cdef const char *first = at
    cdef uint64_t digits = 0
    cdef int64_t decimals = 0
    cdef bint fits
    while b"0" <= at[0] <= b"9":
        digits, at = 10 * digits + (at[0] - 48), at + 1
    fits = 0 < at - first <= MOST_DIGITS
    if at[0] == b".":
        at += 1
        while b"0" <= at[0] <= b"9":
            fits = fits and digits < 100000000000000000ULL  # so there is room for one more
            digits, at, decimals = 10 * digits + (at[0] - 48), at + 1, decimals + 1
    cdef double rounded = <double><int64_t>digits, power, quotient, remainder, correction
    if fits and decimals <= MOST_DECIMALS and at[0] <= b" ":
        quotient, correction = rounded, 0
        if decimals:
            power = POWERS_OF_TEN[decimals]
            quotient = rounded / power
            remainder = fma(-quotient, power, rounded) + (<int64_t>digits - <int64_t>rounded)
            correction = remainder / power
        if quotient + correction * (1 - 1e-9) == quotient + correction * (1 + 1e-9):
            value[0] = -(quotient + correction) if start[0] == b"-" else quotient + correction
            return at
    value[0] = PyOS_string_to_double(start, <char **>&at, NULL)
    return at


def bitset_members(const int64_t[::1] owners, const int64_t[::1] sizes, const uint32_t[::1] words):
    """List the set bits of bitsets, which lie end to end in `words`, as (owner, bit's number)."""
    if len(owners) != len(sizes) or np.sum(sizes) != len(words) or np.any(np.less(sizes, 0)):
        raise ValueError("The trees are damaged: categories are missing. Restore the model.")
    cdef int64_t bitset, i, first = 0, count = 0
    cdef uint32_t word
    for i in range(words.shape[0]):
        count += bits_set(words[i])
    members = np.empty((count, 2), np.int32)
    cdef int32_t *member = <int32_t *>writable(members, 8 * count)
    for bitset in range(sizes.shape[0]):
        for i in range(sizes[bitset]):
            word = words[first + i]
            while word:
                member[0] = <int32_t>owners[bitset]
                member[1] = <int32_t>(32 * i + bits_set(~word & (word - 1)))  # the lowest set bit
                member, word = member + 2, word & (word - 1)
        first += sizes[bitset]
    return members


cdef inline int bits_set(uint32_t word) noexcept:
    """Count a word's set bits: first in each pair of bits, then in each four, then in each byte."""
    word -= (word >> 1) & 0x55555555U
    word = (word & 0x33333333U) + ((word >> 2) & 0x33333333U)
    return <uint32_t>(((word + (word >> 4)) & 0x0f0f0f0fU) * 0x01010101U) >> 24


def number_distinct(const int64_t[::1] keys):
    """Do what ``np.unique(keys, return_inverse=True)`` does, without sorting the many repeats."""
    number, bits = np.empty(keys.shape[0], np.int64), 10
    while (found := number_by_hashing(keys, number, bits)) is None:
        bits += 3
    distinct, place = np.unique(found, return_inverse=True)
    return distinct, place[number]


cdef number_by_hashing(const int64_t[::1] keys, int64_t[::1] number, int bits):
    """Number the keys as they first occur, and return those; or None if they crowd the table."""
    cdef int64_t i, slot, count = 0, size = <int64_t>1 << bits
    cdef int64_t[::1] table = np.full(size, -1, np.int64), found = np.empty(size // 4, np.int64)
    for i in range(keys.shape[0]):
        slot = (<uint64_t>keys[i] * 0x9e3779b97f4a7c15ULL) >> (64 - bits)  # Fibonacci hashing
        while table[slot] >= 0 and found[table[slot]] != keys[i]:
            slot = (slot + 1) & (size - 1)
        if table[slot] < 0:
            if count == found.shape[0]:
                return None
            table[slot], found[count], count = count, keys[i], count + 1
        number[i] = table[slot]
    return np.asarray(found)[:count]
