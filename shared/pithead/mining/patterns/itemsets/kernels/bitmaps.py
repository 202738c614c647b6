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


def _define_ones(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


ones = intrinsic(_define_ones)


@kernel(_nrt=False)
def plan_columns(rows: Array, columns: Array) -> tuple[int, int, int]:
    """Counts each digit's columns. Returns the words that a bitmap needs, the rows, and their lengths squared."""
    for digit in range(DIGITS):
        columns[digit] = 0
    head = count = baskets = squares = 0
    while head < len(rows):
        end = row_end(rows, head)
        weight, digit = -rows[head], 0
        baskets += weight
        while weight:
            columns[digit] += weight & 1
            weight >>= 1
            digit += 1
        count += 1
        squares += (end - head) * (end - head)
        head = end
    words = 0
    for digit in range(DIGITS):
        words += (columns[digit] + 63) // 64
    # With few rows, a column for every basket can take fewer words than a word for every digit.
    if (baskets + 63) // 64 <= words:
        words = (baskets + 63) // 64
        for digit in range(DIGITS):
            columns[digit] = 0
    return words, count, squares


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
    by_digit = start > 0
    head = 0
    while head < len(rows):
        end = row_end(rows, head)
        weight, digit = -rows[head], 0
        while weight:
            if not by_digit or weight & 1:
                column = columns[digit]
                columns[digit] += 1
                first, bit = words + (column >> 6), np.int64(1) << (column & 63)
                for item in rows[head + 1 : end]:
                    bits[at(first + item * words)] |= bit
            weight = weight >> 1 if by_digit else weight - 1
            digit += by_digit
        head = end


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
