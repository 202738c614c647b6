"""Inserting into a CF tree.

A clustering feature is kept as its count, mean and scatter (the sum of squared distances to the mean) rather
than as the paper's sums of squares, which cancel at large offsets.
"""

from typing import NamedTuple

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel

ROOT, NODES, ENTRIES, LEAVES = range(4)
NO_CHILD = -1
_DEEPEST = 64


class CfTree(NamedTuple):
    """An entry is a clustering feature. One with no child is a subcluster; any other sums its child node."""

    counts: Floats
    means: Floats
    scatters: Floats
    children: Ints
    members: Ints
    """Each node's entries. There is room for one too many, until the node is split."""
    fills: Ints
    state: Ints
    """The root, and how many nodes, entries and subclusters there are."""


def empty_tree(most: int, branching: int, width: int) -> CfTree:
    """With room for `most` subclusters and one more."""
    # With a branching of at least 4, a split leaves two entries or more in each half.
    nodes = most + 2
    entries = most + 1 + nodes
    return CfTree(
        np.zeros(entries),
        np.zeros((entries, width)),
        np.zeros(entries),
        np.zeros(entries, np.int64),
        np.zeros((nodes, branching + 1), np.int64),
        np.zeros(nodes, np.int64),
        np.array([0, 1, 0, 0], np.int64),
    )


@kernel(fastmath={"reassoc", "contract"})
def insert(tree: CfTree, counts: Floats, means: Floats, scatters: Floats, threshold: float, most: int) -> int:
    """Inserts features until the tree has over `most` subclusters. Returns how many went in."""
    own_counts, own_means, own_scatters, children, members, fills, state = tree
    nodes, entries = np.empty(_DEEPEST, np.int64), np.empty(_DEEPEST, np.int64)
    for new in range(len(counts)):
        if state[LEAVES] > most:
            return new

        # Down to the nearest subcluster, adding the feature to each entry on the way.
        node, depth = state[ROOT], 0
        while True:
            nearest, least = -1, np.inf
            for place in range(fills[node]):
                entry = members[node, place]
                square = _square(own_means, entry, means, new)
                if square < least or nearest < 0:
                    nearest, least = entry, square
            is_leaf = nearest < 0 or children[nearest] == NO_CHILD
            absorbed = nearest >= 0 and (
                not is_leaf
                or _needed(own_counts[nearest], own_scatters[nearest], counts[new], scatters[new], least) <= threshold
            )
            if absorbed:
                _absorb(own_counts, own_means, own_scatters, nearest, counts[new], means, new, scatters[new], least)
            if is_leaf:
                break
            nodes[depth], entries[depth] = node, nearest
            node, depth = children[nearest], depth + 1
        if absorbed:
            continue

        entry = _add_entry(tree, node, NO_CHILD)
        _absorb(own_counts, own_means, own_scatters, entry, counts[new], means, new, scatters[new], 0.0)
        state[LEAVES] += 1

        # Back up, splitting each node that is now too full.
        while fills[node] == members.shape[1]:
            sibling = _split(tree, node)
            if depth == 0:
                parent = state[ROOT] = state[NODES]
                state[NODES] += 1
                entry = _add_entry(tree, parent, node)
            else:
                depth -= 1
                parent, entry = nodes[depth], entries[depth]
            _sum_child(tree, entry)
            _sum_child(tree, _add_entry(tree, parent, sibling))
            node = parent
    return len(counts)


@kernel(fastmath={"reassoc", "contract"})
def fill_needed(counts: Floats, means: Floats, scatters: Floats, stride: int, needed: Floats) -> None:
    """For every `stride`-th feature, the least threshold at which it could merge with another."""
    for place in range(len(needed)):
        one = place * stride
        for other in range(len(counts)):
            if other != one:
                square = _square(means, one, means, other)
                found = _needed(counts[one], scatters[one], counts[other], scatters[other], square)
                needed[place] = min(needed[place], found)


@kernel(inline="always")
def _square(points: Floats, one: int, others: Floats, other: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        total += (points[np.uint64(one), column] - others[np.uint64(other), column]) ** 2
    return total


@kernel(inline="always")
def _needed(count: float, scatter: float, other_count: float, other_scatter: float, square: float) -> float:
    """The radius of the union, or half the gap between the means if that is more.

    By the radius alone, a large subcluster would swallow any outlier.
    """
    total = count + other_count
    variance = (scatter + other_scatter + square * count * other_count / total) / total
    return float(np.sqrt(max(variance, square / 4)))


@kernel(inline="always")
def _absorb(
    counts: Floats,
    means: Floats,
    scatters: Floats,
    entry: int,
    count: float,
    points: Floats,
    point: int,
    scatter: float,
    square: float,
) -> None:
    share = count / (counts[entry] + count)
    scatters[entry] += scatter + square * counts[entry] * share
    counts[entry] += count
    for column in range(means.shape[1]):
        means[entry, column] += (points[point, column] - means[entry, column]) * share


@kernel(inline="always")
def _add_entry(tree: CfTree, node: int, child: int) -> int:
    entry: int = tree.state[ENTRIES]
    tree.state[ENTRIES] += 1
    tree.children[entry] = child
    tree.members[node, tree.fills[node]] = entry
    tree.fills[node] += 1
    return entry


@kernel
def _sum_child(tree: CfTree, entry: int) -> None:
    counts, means, scatters, node = tree.counts, tree.means, tree.scatters, tree.children[entry]
    counts[entry] = scatters[entry] = 0
    for column in range(means.shape[1]):
        means[entry, column] = 0
    for place in range(tree.fills[node]):
        member = tree.members[node, place]
        square = _square(means, entry, means, member)
        _absorb(counts, means, scatters, entry, counts[member], means, member, scatters[member], square)


@kernel
def _split(tree: CfTree, node: int) -> int:
    """The two entries farthest apart seed the halves. Returns the new node."""
    means, members, fills = tree.means, tree.members, tree.fills
    full = members.shape[1]
    one, other, widest = members[node, 0], members[node, 1], 0.0
    for first in range(full):
        for second in range(first):
            square = _square(means, members[node, first], means, members[node, second])
            if square > widest:
                one, other, widest = members[node, first], members[node, second], square
    sibling: int = tree.state[NODES]
    tree.state[NODES] += 1
    fills[node] = 0
    for place in range(full):
        entry = members[node, place]
        half = sibling if _square(means, entry, means, other) < _square(means, entry, means, one) else node
        # A half takes at most three quarters, which bounds the tree's depth.
        if 4 * (fills[half] + 1) > 3 * full:
            half = node + sibling - half
        members[half, fills[half]] = entry
        fills[half] += 1
    return sibling
