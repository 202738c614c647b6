"""Loops over rows: baskets laid end to end in one int32 array.

A row is its weight, negated, and then its items in ascending order: `-3, 0, 7, 9` stands for three baskets of
items 0, 7 and 9. Tables by item have a spare first element, which takes the weights' cells, so that the flat loops
need no branch. Only a cut at an item needs the order, which rows recoded for other uses may lack.
"""

from typing import Any

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.lanes import LANES, copy_while_below

WHOLE_ROW = 2**31 - 1
HASH_FACTOR = 0x2545F4914F6CDD1D

# An unsigned index spares Numba its test for a negative one.
at: Any = np.uint64


@kernel(_nrt=False)
def rank_rows(offsets: Array, items: Array, ranks: Array, ends: Array, holders: Array, fill: Array, rows: Array) -> int:
    """Writes each basket of two or more ranked items as a row of their ranks. Returns the rows' length.

    Listing each item's baskets, and then reading those lists in order, sorts all the rows without a comparison.
    """
    for basket in range(len(offsets) - 1):
        for item in items[offsets[basket] : offsets[basket + 1]]:
            ends[at(ranks[at(item)] + 1)] += 1
    unranked = ends[0]
    _sizes_to_starts(ends)
    length = 0
    for basket in range(len(offsets) - 1):
        size = 0
        for item in items[offsets[basket] : offsets[basket + 1]]:
            index = at(ranks[at(item)] + 1)
            holders[at(ends[index])] = basket
            ends[index] += 1
            size += index != 0
        rows[length] = -1
        # A lone item goes to the spare cells past the last row.
        fill[basket] = length + 1 if size > 1 else len(rows) - 1
        length += size + 1 if size > 1 else 0
    start = unranked
    for index in range(1, len(ends)):
        for basket in holders[start : ends[index]]:
            rows[at(fill[at(basket)])] = index - 1
            fill[at(basket)] += 1
        start = ends[index]
    return length


@kernel(_nrt=False)
def _sizes_to_starts(sizes: Array) -> None:
    start = 0
    for index in range(len(sizes)):
        size = sizes[index]
        sizes[index] = start
        start += size


@kernel(_nrt=False)
def index_rows(rows: Array, ends: Array, holders: Array) -> None:
    """Lists the rows that hold each item: those of `item` start at the cells `holders[ends[item]:ends[item + 1]]`."""
    for index in range(len(ends)):
        ends[index] = 0
    for cell in rows:
        ends[at(max(cell, -1) + 1)] += 1
    _sizes_to_starts(ends)
    head = 0
    for position in range(len(rows)):
        head = position if rows[position] < 0 else head
        index = at(max(rows[position], -1) + 1)
        holders[at(ends[index])] = head
        ends[index] += 1


@kernel(_nrt=False)
def measure_rows(rows: Array, cells: Array) -> None:
    """Adds up the cells that gathering each item's rows would write: up to that item, and from it on."""
    head, end = 0, len(rows)
    for position in range(len(rows)):
        head = position if rows[position] < 0 else head
        cells[at(max(rows[position], -1) + 1), 0] += position - head
        back = len(rows) - 1 - position
        cells[at(max(rows[at(back)], -1) + 1), 1] += end - back
        end = back if rows[at(back)] < 0 else end


@kernel(_nrt=False, forceinline=True)
def row_end(rows: Array, head: int) -> int:
    end = head + 1
    while end < len(rows) and rows[at(end)] >= 0:
        end += 1
    return end


@kernel(_nrt=False)
def gather_rows(rows: Array, heads: Array, below: int, target: Array) -> int:
    """Copies some rows, each as far as its items are below `below`. Returns the length written."""
    length = 0
    for head in heads:
        target[at(length)] = rows[at(head)]
        length += 1
        position, copied = head + 1, LANES
        # Most rows take one go, with no branch to guess wrong, so the next rows' cache misses overlap.
        while copied == LANES and position + LANES <= len(rows) and length + LANES <= len(target):
            copied = copy_while_below(rows, position, target, length, below)
            position += copied
            length += copied
        while copied == LANES and position < len(rows) and 0 <= rows[position] < below:
            target[length] = rows[position]
            position += 1
            length += 1
    return length


@kernel(_nrt=False)
def gather_items(
    rows: Array, ends: Array, holders: Array, items: Array, whole: bool, starts: Array, fill: Array, target: Array
) -> None:
    """Appends the rows that hold each of `items` to that item's own slice of `target`, from `fill` on."""
    for index, item in enumerate(items):
        heads, room = holders[ends[item] : ends[item + 1]], target[fill[index] : starts[index + 1]]
        fill[index] += gather_rows(rows, heads, WHOLE_ROW if whole else item, room)


@kernel(_nrt=False)
def tally_rows(rows: Array, tally: Array) -> None:
    """Adds each row's weight to `tally[item + 1]` for each of its items."""
    weight = 0
    for cell in rows:
        weight = -cell if cell < 0 else weight
        tally[at(max(cell, -1) + 1)] += weight


@kernel(_nrt=False)
def recode_rows(rows: Array, codes: Array) -> int:
    """Rewrites each item as `codes[item + 1]`, or drops it if that is -1, and drops rows left without a pair."""
    head = length = 0
    for cell in rows:
        length = head if (cell < 0) & (length - head < 3) else length
        head = length if cell < 0 else head
        code = codes[at(max(cell, -1) + 1)]
        rows[at(length)] = cell if cell < 0 else code
        length += (cell < 0) | (code >= 0)
    return head if length - head < 3 else length


@kernel(_nrt=False)
def merge_rows(rows: Array, table: Array) -> int:
    """Merges equal rows, adding their weights. `table` has more buckets than there are rows. Returns the new length."""
    for bucket in range(len(table)):
        table[bucket] = -1
    head = length = 0
    while head < len(rows):
        rows[at(length)] = rows[at(head)]
        size, hashed = 1, 0
        while head + size < len(rows) and rows[at(head + size)] >= 0:
            item = rows[at(head + size)]
            rows[at(length + size)] = item
            hashed = (hashed + item + 1) * HASH_FACTOR
            size += 1
        head += size
        bucket = bucket_of(hashed, len(table))
        while table[at(bucket)] >= 0:
            other, alike = table[at(bucket)], 1
            while alike < size and rows[at(other + alike)] == rows[at(length + alike)]:
                alike += 1
            if alike == size and rows[at(other + size)] < 0:
                rows[at(other)] += rows[at(length)]
                break
            bucket = bucket + 1 if bucket + 1 < len(table) else 0
        else:
            table[at(bucket)] = length
            length += size
    return length


@kernel(_nrt=False, forceinline=True)
def bucket_of(hashed: int, buckets: int) -> int:
    return (((hashed >> 33) & (2**31 - 1)) * buckets) >> 31
