"""Loops over a column's cells. Cell `i` is `data[offsets[i] : offsets[i + 1]]`."""

import numpy as np

from pithead.engine.arrays import Array, Floats
from pithead.engine.kernels import kernel

# How a cell spells its number. Up to LONG it is written as programs write numbers.
EMPTY, SHORTEST, PADDED, ZERO_LED, LONG_SHORTEST, LONG, MARKED, OTHER = range(8)
# As `cells.Style`.
_NEITHER, _POINT, _COMMA, _DOUBTFUL = 0, 1, 2, 2

_SPACE, _PLUS, _COMMA_SIGN, _MINUS, _POINT_SIGN, _ZERO, _E = b" +,-.0e"
_EXACT_DIGITS = 15
_POWERS = np.array([float(10**power) for power in range(20)])


@kernel(inline="always")
def _digits(data: Array, at: np.uint64, end: np.uint64, number: int) -> tuple[np.uint64, int]:
    while at < end and np.uint8(data[at] - _ZERO) < 10:
        number = number * 10 + (data[at] & 15)
        at += np.uint64(1)
    return at, number


@kernel(inline="always")
def _is_mark(byte: int) -> bool:
    return (byte == _POINT_SIGN) | (byte == _COMMA_SIGN)


@kernel(_nrt=False)
def scan_numbers(offsets: Array, data: Array, values: Floats, styles: Array, spellings: Array) -> None:
    """Reads `12`, `007`, `-0.5`, `1,5` and `1.234,50`. Up to 15 digits, one division gives the nearest float.

    A LONG cell is a sound number whose value is left to a library, and an OTHER cell is anything else.
    """
    one = np.uint64(1)
    for cell in range(len(values)):
        at, end = np.uint64(offsets[cell]), np.uint64(offsets[cell + 1])
        values[cell], styles[cell], spellings[cell] = np.nan, _NEITHER, EMPTY
        while at < end and data[at] == _SPACE:
            at += one
        if at == end:
            continue
        while data[end - one] == _SPACE:
            end -= one
        spellings[cell] = OTHER
        negative = data[at] == _MINUS
        first = at + np.uint64(negative)
        at, number = _digits(data, first, end, 0)
        whole = np.int64(at - first)
        if whole == 0 or (whole > 1) & (data[first] == _ZERO):
            if whole and at == end and whole <= _EXACT_DIGITS and not negative:
                values[cell], spellings[cell] = number, ZERO_LED
            continue
        # Here `&` in place of `and` spares a branch that signs and digits would take at random.
        may_be_grouped = (whole <= 3) & (data[first] != _ZERO)
        thousands, mark, places = 0, 0, 0
        if at + np.uint64(4) < end and _is_mark(data[at + np.uint64(4)]) and _is_mark(data[at]) and may_be_grouped:
            thousands = data[at]
            while at < end and data[at] == thousands:
                after, number = _digits(data, at + one, end, number)
                if after - at != 4:
                    break
                at, whole = after, whole + 3
        if at + one < end and _is_mark(data[at]) and data[at] != thousands:
            after, number = _digits(data, at + one, end, number)
            if after > at + one:
                at, mark, places = after, data[at], int(np.int64(after - at - one))
        plain = thousands == 0 and mark != _COMMA_SIGN
        if at < end:
            exponent = plain and places > 0 and end - at == 4 and data[at] | 32 == _E
            signed = exponent and (data[at + one] == _PLUS or data[at + one] == _MINUS)
            if signed and _digits(data, at + np.uint64(2), end, 0)[0] == end:
                styles[cell], spellings[cell] = _POINT, LONG
            continue
        size = number / _POWERS[min(places, len(_POWERS) - 1)]
        # Arrow prints very large and very small fractions with an exponent.
        shortest = (data[end - one] != _ZERO) & (whole < 10) & (size >= 1e-5) if places else number >= negative
        if whole + places <= _EXACT_DIGITS:
            values[cell] = size * (1 - 2 * negative)
            spellings[cell] = PADDED - shortest if plain else MARKED
        elif plain and places and whole < 300:
            shortest = shortest and whole + places < 20 and 0 < number < 10**17
            spellings[cell] = LONG_SHORTEST if shortest else LONG
        else:
            continue
        if thousands:
            styles[cell] = _POINT if thousands == _COMMA_SIGN else _COMMA
        elif places:
            styles[cell] = (_POINT if plain else _COMMA) + _DOUBTFUL * (may_be_grouped & (places == 3))


@kernel
def hash_cells(offsets: Array, data: Array) -> Array:
    """FNV-1a."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for cell in range(len(hashes)):
        hashed = np.uint64(0xCBF29CE484222325)
        for byte in data[offsets[cell] : offsets[cell + 1]]:
            hashed = (hashed ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        hashes[cell] = hashed
    return hashes
