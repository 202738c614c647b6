"""Itemsets as the nodes of a prefix tree in preorder: `(depth, rank, count)`, where a count of 0 marks no result."""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.lanes import LANES, copy_while_below
from pithead.mining.patterns.itemsets.kernels.rows import at


@kernel(_nrt=False)
def spell_out(
    nodes: Array, code_of: Array, path: Array, places: Array, offsets: Array, items: Array, counts: Array
) -> None:
    """Writes each result's item codes in ascending order, and its count. `path` and `items` have LANES to spare."""
    # The path's codes are kept in order at `path[start:end]`. A new one nearly always comes first.
    start = end = len(path) - LANES
    row, length = 0, offsets[0]
    for node in range(len(nodes)):
        while end - start >= nodes[node, 0]:
            for place in range(places[at(start)], start, -1):
                path[place] = path[place - 1]
            start += 1
        start -= 1
        code, place = code_of[at(nodes[node, 1])], start
        while place + 1 < end and path[at(place + 1)] < code:
            path[place] = path[place + 1]
            place += 1
        path[at(place)], places[at(start)] = code, place
        if nodes[node, 2]:
            for place in range(start, end, LANES):
                copy_while_below(path, place, items, length + place - start, 0)
            length += end - start
            offsets[at(row + 1)], counts[at(row)] = length, nodes[node, 2]
            row += 1


@kernel(_nrt=False)
def share_prefixes(offsets: Array, ranks: Array, counts: Array, order: Array, nodes: Array) -> int:
    """Writes itemsets as a tree, in an order in which none begins with the one before. Returns the nodes written."""
    written = before = 0
    for itemset in order:
        start, size, depth = offsets[itemset], offsets[itemset + 1] - offsets[itemset], 0
        while written and ranks[at(start + depth)] == ranks[at(before + depth)]:
            depth += 1
        for place in range(depth, size):
            nodes[written, 0], nodes[written, 1], nodes[written, 2] = place + 1, ranks[at(start + place)], 0
            written += 1
        nodes[written - 1, 2], before = counts[itemset], start
    return written


@kernel(_nrt=False)
def trace_path(nodes: Array, node: int, path: Array) -> None:
    """Writes the nodes above one, as no results."""
    depth = len(path)
    while depth:
        node -= 1
        if nodes[node, 0] == depth:
            path[depth - 1, 0], path[depth - 1, 1], path[depth - 1, 2] = depth, nodes[node, 1], 0
            depth -= 1


@kernel(_nrt=False)
def measure_fragment(nodes: Array, max_items: int) -> tuple[int, int, int, int]:
    """How many of the first nodes make a fragment; and that fragment's itemsets, items and greatest depth."""
    size = itemsets = items = longest = 0
    while size < len(nodes) and items < max_items and 4 * size < max_items:
        depth, is_result = nodes[at(size), 0], nodes[at(size), 2] > 0
        itemsets += is_result
        items += depth * is_result
        longest = max(longest, depth)
        size += 1
    return size, itemsets, items, longest
