"""Rows turned on their side: a bitmap for each item, with a bit for each row that holds it.

A merged row gets a column for each binary digit of its weight. Columns of one digit share words, so a count is
the sum of each word's ones, shifted by that word's digit.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.rows import at, row_end

DIGITS = 32


def _ones(_: Any, word: Any) -> Any:
    """The number of bits set in a word."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


ones = intrinsic(_ones)


@kernel(_nrt=False)
def plan_columns(rows: Array, columns: Array) -> tuple[int, int, int]:
    """Counts each digit's columns. Returns the words that a bitmap needs, the rows, and their pairs of items."""
    for digit in range(DIGITS):
        columns[digit] = 0
    size = count = singles = baskets = pairs = 0
    for cell in rows:
        size = 0 if cell < 0 else size + 1
        pairs += size
        count += cell < 0
        singles += cell == -1
        if cell < -1:
            weight, digit = -cell, 0
            baskets += weight
            while weight:
                columns[digit] += weight & 1
                weight >>= 1
                digit += 1
    columns[0] += singles
    baskets += singles
    words = 0
    for digit in range(DIGITS):
        words += (columns[digit] + 63) // 64
    # With few rows, a column for every basket can take fewer words than a word for every digit.
    if (baskets + 63) // 64 <= words:
        words = (baskets + 63) // 64
        for digit in range(DIGITS):
            columns[digit] = 0
    return words, count, pairs


@kernel(_nrt=False)
def fill_bitmaps(rows: Array, columns: Array, items: int, words: int, bits: Array) -> None:
    """Lays out each word's digit, then the items' bitmaps, then a bitmap of every row."""
    for word in range((items + 1) * words):
        bits[word] = 0
    for word in range(words):
        bits[(items + 1) * words + word] = -1
    start = 0
    for digit in range(DIGITS):
        size = (columns[digit] + 63) // 64
        for word in range(start, start + size):
            bits[word] = digit
        columns[digit] = 64 * start
        start += size
    position, column = 0, columns[0] - 1
    while position < len(rows):
        cell = rows[at(position)]
        if cell < -1:
            end = row_end(rows, position)
            columns[0] = column + 1
            _fill_merged(rows[position + 1 : end], -cell, start > 0, columns, words, bits)
            position, column = end, columns[0] - 1
        else:
            # A row's weight moves on to the next column, and sets no bit.
            column += cell < 0
            bits[at((cell + 1) * words + (column >> 6))] |= np.int64(cell >= 0) << (column & 63)
            position += 1


@kernel(_nrt=False, forceinline=True)
def _fill_merged(row: Array, weight: int, by_digit: bool, columns: Array, words: int, bits: Array) -> None:
    digit = 0
    while weight:
        if not by_digit or weight & 1:
            first, bit = words + (columns[digit] >> 6), np.int64(1) << (columns[digit] & 63)
            columns[digit] += 1
            for item in row:
                bits[at(first + item * words)] |= bit
        weight = weight >> 1 if by_digit else weight - 1
        digit += by_digit


@kernel(_nrt=False, forceinline=True)
def intersect(bits: Array, words: int, first: int, second: int, target: int) -> None:
    left, right, both = bits[first : first + words], bits[second : second + words], bits[target : target + words]
    for word in range(words):
        both[word] = left[word] & right[word]


@kernel(_nrt=False, forceinline=True)
def count_shared(bits: Array, words: int, first: int, second: int) -> int:
    """The baskets in both of the bitmaps that start at `first` and `second`."""
    count = 0
    for word in range(words):
        count += ones(bits[at(first) + at(word)] & bits[at(second) + at(word)]) << bits[word]
    return count
