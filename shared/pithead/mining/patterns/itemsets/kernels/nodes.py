"""Itemsets as the nodes of a prefix tree in preorder: `(depth, rank, count)`, where a count of 0 marks no result."""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.rows import at


@kernel(_nrt=False)
def spell_out(nodes: Array, code_of: Array, path: Array, places: Array, items: Array) -> None:
    """Writes each result's item codes, in ascending order, end to end."""
    size = length = 0
    for node in range(len(nodes)):
        while size >= nodes[node, 0]:
            size -= 1
            for place in range(places[size], size):
                path[at(place)] = path[at(place + 1)]
        # The path is kept in descending order, in which a new item nearly always comes last.
        code, place = code_of[nodes[node, 1]], size
        while place and path[place - 1] < code:
            path[place] = path[place - 1]
            place -= 1
        path[place], places[size] = code, place
        size += 1
        if nodes[node, 2]:
            for place in range(size):
                items[at(length + place)] = path[at(size - 1 - place)]
            length += size


@kernel(_nrt=False)
def trace_path(nodes: Array, node: int, path: Array) -> None:
    """Writes the nodes above one, as no results."""
    depth = len(path)
    while depth:
        node -= 1
        if nodes[node, 0] == depth:
            path[depth - 1, 0], path[depth - 1, 1], path[depth - 1, 2] = depth, nodes[node, 1], 0
            depth -= 1
