"""A tree as arrays, and the few things done to one: growing a level, grafting, and dropping cut branches."""

from dataclasses import dataclass, replace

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
    ROWS,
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
    """The training rows of each class at each node; for a number, the columns named in `layout`."""
    regression: bool = False

    @staticmethod
    def of_leaves(totals: Floats, depths: Ints, regression: bool) -> "Tree":
        nodes = np.zeros((len(totals), DEPTH + 1), np.int32)
        nodes[:, ATTRIBUTE], nodes[:, DEPTH] = LEAF, depths
        return Tree(nodes, np.zeros((0, 2), np.int32), totals, regression)

    def as_roots(self, leaves: Ints) -> "Tree":
        return Tree.of_leaves(self.totals[leaves], self.nodes[leaves, DEPTH], self.regression)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def sizes(self) -> Floats:
        sizes: Floats = self.totals[:, ROWS].copy() if self.regression else self.totals.sum(axis=1)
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
        nodes, listed, totals = [self.nodes.copy()], [self.listed], [self.totals.copy()]
        size, pairs = len(self), len(self.listed)
        for leaves, forest in grafts:
            moved = forest.nodes.copy()
            moved[:, FIRST] += size - len(leaves)
            moved[:, [LIST_START, LIST_END]] += pairs
            nodes[0][leaves], totals[0][leaves] = moved[: len(leaves)], forest.totals[: len(leaves)]
            nodes.append(moved[len(leaves) :])
            listed.append(forest.listed)
            totals.append(forest.totals[len(leaves) :])
            size, pairs = size + len(forest) - len(leaves), pairs + len(forest.listed)
        return Tree(np.concatenate(nodes), np.concatenate(listed), np.concatenate(totals), self.regression)

    def cut(self, leaves: Bools, roots: int = 1) -> "Tree":
        """Makes leaves of the marked nodes, and numbers the rest breadth first: equal trees have equal arrays."""
        nodes = self.nodes.copy()
        nodes[leaves, :DEPTH] = 0
        nodes[leaves, ATTRIBUTE] = LEAF
        kept = np.concatenate(replace(self, nodes=nodes).levels(roots))
        nodes = nodes[kept]
        lengths = nodes[:, LIST_END] - nodes[:, LIST_START]
        listed = self.listed[runs(nodes[:, LIST_START], lengths)[0]]
        nodes[:, FIRST] = roots + nodes[:, BRANCHES].cumsum() - nodes[:, BRANCHES]
        nodes[:, LIST_START], nodes[:, LIST_END] = lengths.cumsum() - lengths, lengths.cumsum()
        return Tree(nodes, listed, self.totals[kept], self.regression)

    def leaf_ids(self, leaves: Ints) -> Array:
        """For each node, its place among those leaves, or -1."""
        leaf_ids = np.full(len(self), -1, np.int32)
        leaf_ids[leaves] = np.arange(len(leaves))
        return leaf_ids

    def route(self, codes: Array, reach: Reach, leaves: Ints) -> Reach:
        """Sends rows on down, and keeps those that arrive at the given nodes."""
        sizes, leaf_ids, room = self.sizes, self.leaf_ids(leaves), len(reach.rows)
        while True:
            out = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
            found = send_down(
                self.nodes, self.listed, sizes, codes, reach.rows, reach.at, reach.weights, leaf_ids, *out
            )
            if found <= room:
                return Reach(out[0][:found], out[1][:found], out[2][:found])
            room = found

    def pushes(self, codes: Array, scores: Floats, toward: Ints, column_of: Ints) -> Floats:
        """By row and column, how far the tests on a row's path moved the score that `toward` picks (Saabas)."""
        count, width = codes.shape[1], int(column_of.max()) + 1
        reach = self.route(codes, Reach.root(count), np.flatnonzero(self.is_leaf))
        children, parents = self.children(np.arange(len(self)))
        parent_of, found = np.zeros(len(self), np.int64), np.zeros(count * width)
        parent_of[children] = parents
        rows, at, weights = reach.rows.astype(np.int64), reach.at, reach.weights
        while (below := at > 0).any():
            rows, at, weights = rows[below], at[below], weights[below]
            above, picked = parent_of[at], toward[rows]
            moves = weights * (scores[at, picked] - scores[above, picked])
            np.add.at(found, rows * width + column_of[self.nodes[above, ATTRIBUTE]], moves)
            at = above
        return found.reshape(count, width)


def runs(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The numbers in several ranges, end to end, and the range that each belongs to."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(owners)) + (starts - (lengths.cumsum() - lengths))[owners], owners
