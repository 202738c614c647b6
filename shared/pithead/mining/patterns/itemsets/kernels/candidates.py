"""Counting a level's candidates in rows, as Apriori and AprioriTid do."""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.rows import at, row_end

ROW = 2**32
"""A tally holds the baskets in its low half, and the rows, of which equal baskets make one, in its high half."""


@kernel(_nrt=False)
def count_in_tree(rows: Array, items: Array, firsts: Array, places: Array, queue: Array, tallies: Array) -> None:
    """Apriori: follows each row down every branch of the candidates' prefix tree that it holds.

    Node `n` has the children `firsts[n]:firsts[n + 1]`. The root is node 0, and the candidates come last.
    """
    inner = len(firsts) - 1
    head = 0
    while head < len(rows):
        row = rows[head + 1 : row_end(rows, head)]
        _mark(row, places, 1)
        queue[0], done, size = 0, 0, 1
        while done < size and queue[done] < inner:
            node = queue[done]
            before = places[items[node]] - 1 if node else len(row)
            size += _find_held(items, firsts[node], firsts[node + 1], row[:before], places, queue[size:])
            done += 1
        for node in queue[done:size]:
            tallies[at(node - inner)] += ROW - rows[head]
        _mark(row, places, 0)
        head += len(row) + 1


@kernel(_nrt=False)
def join_rows(rows: Array, siblings: Array, firsts: Array, places: Array, tallies: Array, joined: Array) -> int:
    """AprioriTid: a row lists a basket's itemsets, and holds a candidate if it lists the two that were joined.

    Itemset `n` was joined with `siblings[firsts[n]:firsts[n + 1]]`. Without `tallies`, the rows of the next level
    are left in `joined`, and their length is returned.
    """
    head = length = 0
    while head < len(rows):
        row = rows[head + 1 : row_end(rows, head)]
        _mark(row, places, 1)
        end = length + 1
        for place, itemset in enumerate(row):
            end += _find_held(siblings, firsts[itemset], firsts[itemset + 1], row[:place], places, joined[end:])
        if len(tallies):
            for candidate in joined[1:end]:
                tallies[at(candidate)] += ROW - rows[head]
        elif end - length > 2:
            joined[length], length = rows[head], end
        _mark(row, places, 0)
        head += len(row) + 1
    return length


@kernel(_nrt=False, forceinline=True)
def _mark(row: Array, places: Array, factor: int) -> None:
    for place, item in enumerate(row):
        places[at(item)] = (place + 1) * factor


@kernel(_nrt=False, forceinline=True)
def _find_held(keys: Array, start: int, end: int, row: Array, places: Array, found: Array) -> int:
    """Lists the positions of those of the ascending `keys[start:end]` that the row holds. `found` has one to spare."""
    size = 0
    if end - start <= 8 * len(row):
        for position in range(start, end):
            found[at(size)] = position
            size += places[at(keys[at(position)])] > 0
        return size
    for key in row:
        position, span = start, end - start
        while span > 1:
            half = span >> 1
            position += half if keys[at(position + half)] <= key else 0
            span -= half
        found[at(size)] = position
        size += keys[at(position)] == key
    return size
