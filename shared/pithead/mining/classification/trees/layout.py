"""How trees and their counts lie in arrays, and the kernels that send rows down a tree."""

import numpy as np

from pithead.engine.arrays import Array, Floats
from pithead.engine.kernels import kernel

# The columns of `Tree.nodes`. A node's children are consecutive, and come after it.
ATTRIBUTE, CUT, FIRST, BRANCHES, OTHERWISE, LIST_START, LIST_END, DEPTH = range(8)
LEAF = -1
"""In place of an attribute."""
BLEND = -1
"""In place of a branch: the row goes down all of them, in proportion to their sizes."""

# The columns of a regression tree's `Tree.totals`.
ROWS, MEAN, SQUARES = range(3)

# A count's key packs attribute, node, value and class, so that sorting keys sorts by those in turn.
ATTRIBUTE_SHIFT, NODE_SHIFT, VALUE_SHIFT = 48, 26, 10
NODE_MASK, VALUE_MASK, CLASS_MASK = 2**22 - 1, 2**16 - 1, 2**10 - 1

_LIGHTEST = 1e-3
"""Smaller fractions of a row are dropped while growing, or a table full of gaps would multiply without bound."""


@kernel(_nrt=False)
def _branch_of(nodes: Array, listed: Array, node: np.uint32, code: int) -> int:
    low, high = nodes[node, LIST_START], nodes[node, LIST_END]
    branch: int = nodes[node, OTHERWISE]
    if low == high and code > 0:
        branch = 1 if code > nodes[node, CUT] else 0
    while low < high:
        middle = (low + high) // 2
        if listed[middle, 0] == code:
            branch = listed[middle, 1]
            break
        if listed[middle, 0] < code:
            low = middle + 1
        else:
            high = middle
    return branch


@kernel
def send_down(
    nodes: Array, listed: Array, sizes: Floats, codes: Array, rows: Array, at: Array, weights: Floats,
    leaf_ids: Array, out_rows: Array, out_at: Array, out_weights: Floats,
) -> int:  # fmt: skip
    """Moves rows down from the nodes they are `at`, and lists those that come to a node with an id.

    Returns the length of that list, which is cut short if the output arrays are too small.
    """
    stack_nodes, stack_weights = np.empty(len(nodes), np.int32), np.empty(len(nodes))
    found = 0
    for entry in range(len(rows)):
        row, node, weight, height = np.uint32(rows[entry]), np.uint32(at[entry]), weights[entry], 0
        while True:
            if leaf_ids[node] >= 0:
                if found < len(out_rows):
                    out_rows[found], out_at[found], out_weights[found] = row, node, weight
                found += 1
            elif nodes[node, ATTRIBUTE] != LEAF:
                first = nodes[node, FIRST]
                branch = _branch_of(nodes, listed, node, codes[np.uint32(nodes[node, ATTRIBUTE]), row])
                if branch != BLEND:
                    node = np.uint32(first + branch)
                    continue
                for child in range(first, first + nodes[node, BRANCHES]):
                    part = weight * sizes[child] / sizes[node]
                    if part >= _LIGHTEST:
                        stack_nodes[height], stack_weights[height] = child, part
                        height += 1
            if not height:
                break
            height -= 1
            node, weight = np.uint32(stack_nodes[height]), stack_weights[height]
    return found


@kernel
def leaf_shares(nodes: Array, listed: Array, sizes: Floats, shares: Floats, codes: Array) -> Floats:
    """For each row, the class shares of the leaves it reaches, weighted by how much of it gets there."""
    found = np.zeros((codes.shape[1], shares.shape[1]))
    stack_nodes, stack_weights = np.empty(len(nodes), np.int32), np.empty(len(nodes))
    for row in range(len(found)):
        stack_nodes[0], stack_weights[0], height = 0, 1.0, 1
        while height:
            height -= 1
            node, weight = np.uint32(stack_nodes[height]), stack_weights[height]
            if nodes[node, ATTRIBUTE] == LEAF:
                for label in range(shares.shape[1]):
                    found[row, label] += weight * shares[node, label]
                continue
            first = nodes[node, FIRST]
            branch = _branch_of(nodes, listed, node, codes[nodes[node, ATTRIBUTE], row])
            if branch != BLEND:
                stack_nodes[height] = first + branch
                height += 1
                continue
            for child in range(first, first + nodes[node, BRANCHES]):
                stack_nodes[height], stack_weights[height] = child, weight * sizes[child] / sizes[node]
                height += 1
    return found
