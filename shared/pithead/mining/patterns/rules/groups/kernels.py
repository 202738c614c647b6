"""Compiled loops that count rules in one group, and test them."""

import math

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.bitmaps import ones

LEFT, RIGHT, BOTH, CUSTOMERS_LEFT, DRAWN_BOTH, FIRST_BOTH = range(6)
"""Baskets with a side, or both. Customers with the left side; those whose first basket with it has the right side too;
and those whose very first basket has both."""


@kernel
def count_rules_in(
    offsets: Array,
    items: Array,
    customers: Array,
    start: int,
    stop: int,
    row_of: Array,
    lefts: Array,
    rights: Array,
    bits: Array,
    counts: Array,
) -> None:
    """Adds a run of baskets to `counts`. A side lists rows of `bits`, padded by repeats; other items have row 0."""
    last_customer = np.full(len(counts), -1)
    for first in range(start, stop, 64 * bits.shape[1]):
        size = min(64 * bits.shape[1], stop - first)
        words = (size + 63) // 64
        for row in range(len(bits)):
            for word in range(words):
                bits[row, word] = 0
        for at in range(size):
            for place in range(offsets[first + at], offsets[first + at + 1]):
                bits[row_of[items[place]], at >> 6] |= 1 << (at & 63)
        for rule in range(len(counts)):
            for word in range(words):
                left = right = -1
                for place in range(lefts.shape[1]):
                    left &= bits[lefts[rule, place], word]
                for place in range(rights.shape[1]):
                    right &= bits[rights[rule, place], word]
                counts[rule, LEFT] += ones(left)
                counts[rule, RIGHT] += ones(right)
                counts[rule, BOTH] += ones(left & right)
                while left:
                    lowest = left & -left
                    left ^= lowest
                    basket = first + 64 * word + ones(~lowest & (lowest - 1))
                    if customers[basket] != last_customer[rule]:
                        last_customer[rule] = customers[basket]
                        counts[rule, CUSTOMERS_LEFT] += 1
                        if right & lowest:
                            counts[rule, DRAWN_BOTH] += 1
                            counts[rule, FIRST_BOTH] += basket == start or customers[basket - 1] != customers[basket]


@kernel
def upper_tails(cells: Array, tails: Array) -> None:
    """Fisher's exact test: for each row a, b, c, d of a two-by-two table, the chance of a or more, given the margins.

    It is taken as 1 where a is no more than expected.
    """
    for at in range(len(cells)):
        a, b, c, d = float(cells[at, 0]), float(cells[at, 1]), float(cells[at, 2]), float(cells[at, 3])
        tails[at] = 1.0
        if a * d <= b * c:
            continue
        margins = math.lgamma(a + b + 1) + math.lgamma(c + d + 1) + math.lgamma(a + c + 1) + math.lgamma(b + d + 1)
        inside = math.lgamma(a + 1) + math.lgamma(b + 1) + math.lgamma(c + 1) + math.lgamma(d + 1)
        first = math.exp(margins - inside - math.lgamma(a + b + c + d + 1))
        term = total = 1.0
        while term > 1e-14 * total:
            term *= b * c / ((a + 1) * (d + 1))
            total += term
            a, b, c, d = a + 1, b - 1, c - 1, d + 1
        tails[at] = first * total
