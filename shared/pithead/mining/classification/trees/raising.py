"""C4.5's pruning with the rows at hand: a subtree gives way to a leaf, or to its own largest branch (Quinlan 1993).

The branch is judged on all the rows of the node that it would replace. Once raised, it is pruned again with them.
"""

from dataclasses import dataclass, replace

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.mining.classification.trees.layout import ATTRIBUTE, DEPTH, LEAF
from pithead.mining.classification.trees.pruning import ALLOWANCE, estimated_errors
from pithead.mining.classification.trees.structure import Reach, Tree

_BATCH_ROWS = 2**15
"""A row with many gaps may reach a thousand leaves."""


def raised(forest: Tree, codes: Array, labels: Array, at_roots: Reach, roots: int, confidence: float) -> Tree:
    shape = Tree(forest.nodes.copy(), forest.listed, forest.sizes[:, None])
    pruner = _Pruner(shape, forest.totals.copy(), codes, labels, confidence)
    pruner.prune(np.arange(roots), at_roots)
    return replace(shape, totals=pruner.totals).cut(shape.is_leaf, roots)


@dataclass(frozen=True)
class _Pruner:
    shape: Tree
    """Changed in place. It keeps the sizes as they were grown, by which a row with a gap is divided."""
    totals: Floats
    codes: Array
    labels: Array
    confidence: float

    def prune(self, level: Ints, reach: Reach) -> tuple[Ints, Ints]:
        """Prunes the subtrees at those nodes, given their rows. Returns their leaves, and the node above each."""
        nodes = self.shape.nodes
        tested = nodes[level, ATTRIBUTE] != LEAF
        inner, ends = level[tested], level[~tested]
        if not len(inner):
            return level, level
        if len(level) > 1 and len(reach.rows) > 2 * len(self.labels):
            # Fractional gaps have multiplied the rows, so the level is taken in halves.
            first, second = (self.prune(half, self._at(reach, half)) for half in np.array_split(level, 2))
            return np.r_[first[0], second[0]], np.r_[first[1], second[1]]

        children, parents = self.shape.children(inner)
        below = self.shape.route(self.codes, reach, children)
        self.totals[children] = self._count(below, children)
        nodes[children, DEPTH] = nodes[inner[parents], DEPTH] + 1
        leaves, above = self.prune(children, below)
        owners = parents[self.shape.leaf_ids(children)[above]]
        as_leaf = estimated_errors(self.totals[inner], self.confidence)
        as_subtree = np.bincount(owners, estimated_errors(self.totals[leaves], self.confidence))

        by_size = np.lexsort((self.totals[children].sum(axis=1).round(6), parents))
        largest = children[by_size[np.bincount(parents).cumsum() - 1]]
        kept, deep = above == largest[owners], nodes[largest, ATTRIBUTE] != LEAF
        detours = np.full(len(nodes), -1, np.int32)
        detours[children] = np.where(deep, largest, -1)[parents]
        detours[largest] = -1
        joined = self.totals[leaves[kept]] + self._diverted(below, detours, leaves[kept])
        as_branch = np.where(deep, np.bincount(owners[kept], estimated_errors(joined, self.confidence)), as_leaf)

        cut = as_leaf <= np.minimum(as_subtree, as_branch) + ALLOWANCE
        lifted = ~cut & (as_branch <= as_subtree + ALLOWANCE)
        nodes[inner[lifted], :DEPTH] = nodes[largest[lifted], :DEPTH]
        self.shape.totals[inner[lifted]] = self.shape.totals[largest[lifted]]
        nodes[inner[cut], :DEPTH], nodes[inner[cut], ATTRIBUTE] = 0, LEAF
        whole, ends = ~(cut | lifted)[owners], np.concatenate([ends, inner[cut]])
        found = [(ends, ends), (leaves[whole], inner[owners[whole]])]
        if lifted.any():
            found.append(self.prune(inner[lifted], self._at(reach, inner[lifted])))
        leaves, above = map(np.concatenate, zip(*found, strict=True))
        return leaves, above

    def _diverted(self, reach: Reach, detours: Array, leaves: Ints) -> Floats:
        """The classes that reach each leaf, when the rows at the nodes with a detour start again from there."""
        starts = detours[reach.at]
        moving, totals = np.flatnonzero(starts >= 0), np.zeros((len(leaves), self.totals.shape[1]))
        for first in range(0, len(moving), _BATCH_ROWS):
            batch = moving[first : first + _BATCH_ROWS]
            diverted = Reach(reach.rows[batch], starts[batch], reach.weights[batch])
            totals += self._count(self.shape.route(self.codes, diverted, leaves), leaves)
        return totals

    def _count(self, reach: Reach, nodes: Ints) -> Floats:
        classes = self.totals.shape[1]
        cells = self.shape.leaf_ids(nodes).astype(np.int64).take(reach.at) * classes + self.labels.take(reach.rows)
        return np.bincount(cells, reach.weights, len(nodes) * classes).reshape(-1, classes).astype(np.float64)

    def _at(self, reach: Reach, nodes: Ints) -> Reach:
        own = np.flatnonzero(self.shape.leaf_ids(nodes).take(reach.at) >= 0)
        return Reach(reach.rows[own], reach.at[own], reach.weights[own])
