"""A tree as arrays, and the few things done to one: growing a level, grafting, and dropping cut branches."""

from dataclasses import dataclass

import numpy as np

from pithead.engine.arrays import Array, Bools, Floats, Ints
from pithead.engine.codec import record
from pithead.mining.classification.trees.layout import (
    ATTRIBUTE,
    BRANCHES,
    DEPTH,
    FIRST,
    LEAF,
    LIST_END,
    LIST_START,
    send_down,
)


@dataclass(frozen=True)
class Reach:
    """Which rows are at which nodes. With fractional gaps, parts of one row are at several."""

    rows: Array
    at: Array
    weights: Floats

    @staticmethod
    def root(rows: int) -> "Reach":
        return Reach(np.arange(rows, dtype=np.int32), np.zeros(rows, np.int32), np.ones(rows))


@record
class Tree:
    """While it grows, it may be a forest: its first several nodes are then roots."""

    nodes: Array
    """A row for each node, with the columns named in `layout`."""
    listed: Array
    """Pairs of a category's code and its branch. A node's pairs are consecutive, and sorted."""
    totals: Floats
    """The training rows of each class at each node."""

    @staticmethod
    def of_leaves(totals: Floats, depths: Ints) -> "Tree":
        nodes = np.zeros((len(totals), DEPTH + 1), np.int32)
        nodes[:, ATTRIBUTE], nodes[:, DEPTH] = LEAF, depths
        return Tree(nodes, np.zeros((0, 2), np.int32), totals)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def sizes(self) -> Floats:
        sizes: Floats = self.totals.sum(axis=1)
        return sizes

    @property
    def is_leaf(self) -> Bools:
        leaves: Bools = self.nodes[:, ATTRIBUTE] == LEAF
        return leaves

    def children(self, nodes: Ints) -> tuple[Ints, Ints]:
        """The children of those nodes, and for each the place of its parent among them."""
        return runs(self.nodes[nodes, FIRST], self.nodes[nodes, BRANCHES])

    def levels(self, roots: int = 1) -> list[Ints]:
        levels: list[Ints] = [np.arange(roots)]
        while len(below := self.children(levels[-1])[0]):
            levels.append(below)
        return levels

    def grafted(self, grafts: list[tuple[Ints, "Tree"]]) -> "Tree":
        """Puts the roots of each forest in place of the leaves given with it."""
        nodes, listed, totals = [self.nodes.copy()], [self.listed], [self.totals]
        size, pairs = len(self), len(self.listed)
        for leaves, forest in grafts:
            moved = forest.nodes.copy()
            moved[:, FIRST] += size - len(leaves)
            moved[:, [LIST_START, LIST_END]] += pairs
            nodes[0][leaves] = moved[: len(leaves)]
            nodes.append(moved[len(leaves) :])
            listed.append(forest.listed)
            totals.append(forest.totals[len(leaves) :])
            size, pairs = size + len(forest) - len(leaves), pairs + len(forest.listed)
        return Tree(np.concatenate(nodes), np.concatenate(listed), np.concatenate(totals))

    def cut(self, leaves: Bools, roots: int = 1) -> "Tree":
        """Makes leaves of the marked nodes, and numbers the rest breadth first: equal trees have equal arrays."""
        nodes = self.nodes.copy()
        nodes[leaves, :DEPTH] = 0
        nodes[leaves, ATTRIBUTE] = LEAF
        kept = np.concatenate(Tree(nodes, self.listed, self.totals).levels(roots))
        nodes = nodes[kept]
        lengths = nodes[:, LIST_END] - nodes[:, LIST_START]
        listed = self.listed[runs(nodes[:, LIST_START], lengths)[0]]
        nodes[:, FIRST] = roots + nodes[:, BRANCHES].cumsum() - nodes[:, BRANCHES]
        nodes[:, LIST_START], nodes[:, LIST_END] = lengths.cumsum() - lengths, lengths.cumsum()
        return Tree(nodes, listed, self.totals[kept])

    def leaf_ids(self, leaves: Ints) -> Array:
        """For each node, its place among those leaves, or -1."""
        leaf_ids = np.full(len(self), -1, np.int32)
        leaf_ids[leaves] = np.arange(len(leaves))
        return leaf_ids

    def route(self, codes: Array, reach: Reach, leaves: Ints) -> Reach:
        """Sends rows on down, and keeps those that arrive at the given leaves."""
        sizes, leaf_ids, room = self.sizes, self.leaf_ids(leaves), len(reach.rows)
        while True:
            out = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
            found = send_down(
                self.nodes, self.listed, sizes, codes, reach.rows, reach.at, reach.weights, leaf_ids, *out
            )
            if found <= room:
                return Reach(out[0][:found], out[1][:found], out[2][:found])
            room = found


def runs(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The numbers in several ranges, end to end, and the range that each belongs to."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(owners)) + (starts - (lengths.cumsum() - lengths))[owners], owners
