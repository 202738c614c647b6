"""Grows a tree level by level.

While a node holds more rows than one worker should, every partition counts its own rows at that node, and the
coordinator adds the counts and chooses the test. The rows of the smaller nodes are then gathered, and each
worker finishes a group of subtrees alone. Both phases count and choose in the same way, so where one gives way
to the other has no bearing on the tree.
"""

import operator

import numpy as np

from pithead.engine.arrays import Array, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.attributes import Coded, class_totals
from pithead.mining.classification.counts import Counts
from pithead.mining.classification.trees.counting import COUNTERS
from pithead.mining.classification.trees.layout import DEPTH
from pithead.mining.classification.trees.pruning import pruned
from pithead.mining.classification.trees.splitting import Growth, split
from pithead.mining.classification.trees.structure import Reach, Tree

GROUP_CELLS = 2**21
"""Rows times attributes, for the subtrees of one step."""
_ROUND_COUNTS = 2**22
"""Nodes times values times classes, for one round's merged counts."""


@record
class Gathered:
    """One partition's rows at the unfinished leaves, in the order of those leaves."""

    keys: tuple[str, ...]
    """Of the codes, labels, leaf ids and weights."""

    def between(self, space: Workspace, first: int, last: int) -> list[Array]:
        arrays = [space.array(key) for key in self.keys]
        start, end = np.searchsorted(arrays[2], np.array([first, last], np.int32))
        return [array[..., start:end] for array in arrays]


def grow(runner: Runner, partitions: list[Coded], growth: Growth) -> Tree:
    tree = Tree.of_leaves(class_totals(partitions)[None], np.zeros(1, int))
    most_rows = max(1, GROUP_CELLS // len(growth.attributes))
    most_nodes = max(1, _ROUND_COUNTS // int(growth.widths.sum() * tree.totals.shape[1]))
    waiting = growth.open(tree, 0)
    while len(large := waiting[tree.sizes[waiting] > most_rows][:most_nodes]):
        counts = runner.fold(count_partition, operator.add, partitions, tree, large, growth.method)
        first_new, tree = len(tree), split(tree, large, counts, growth)
        waiting = np.concatenate([np.setdiff1d(waiting, large), growth.open(tree, first_new)])
        runner.advance(0.6 - 0.6 * tree.sizes[waiting].max(initial=0) / tree.sizes[0])

    if len(waiting):
        gathered = runner.map(gather_rows, partitions, tree, waiting)
        sizes = tree.sizes[waiting]
        groups = np.split(np.arange(len(waiting)), np.flatnonzero(np.diff((sizes.cumsum() - sizes) // most_rows)) + 1)
        items = [(int(g[0]), Tree.of_leaves(tree.totals[waiting[g]], tree.nodes[waiting[g], DEPTH])) for g in groups]
        forests = runner.map(grow_subtrees, items, gathered, growth)
        tree = tree.grafted([(waiting[group], forest) for group, forest in zip(groups, forests, strict=True)])
    return pruned(tree, growth)


@step
def count_partition(space: Workspace, partition: Coded, tree: Tree, leaves: Ints, method: str) -> Counts:
    codes, labels = space.array(partition.codes_key), space.array(partition.labels_key)
    reach = tree.route(codes, Reach.root(len(labels)), leaves)
    with COUNTERS[method](codes, labels) as count:
        return count(reach.rows, tree.leaf_ids(leaves)[reach.at], reach.weights)


@step
def gather_rows(space: Workspace, partition: Coded, tree: Tree, leaves: Ints) -> Gathered:
    codes, labels = space.array(partition.codes_key), space.array(partition.labels_key)
    reach = tree.route(codes, Reach.root(len(labels)), leaves)
    leaf_ids = tree.leaf_ids(leaves)[reach.at]
    order = leaf_ids.argsort(kind="stable")
    arrays = codes.take(reach.rows[order], axis=1), labels[reach.rows[order]], leaf_ids[order], reach.weights[order]
    return Gathered(tuple(space.put_array(array) for array in arrays))


@step
def grow_subtrees(space: Workspace, item: tuple[int, Tree], gathered: list[Gathered], growth: Growth) -> Tree:
    first, forest = item
    roots = len(forest)
    parts = [part.between(space, first, first + roots) for part in gathered]
    codes, labels, leaf_ids, weights = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    codes = np.ascontiguousarray(codes)
    at_roots = Reach(np.arange(len(labels), dtype=np.int32), leaf_ids - np.int32(first), weights)
    waiting: list[tuple[Ints, Reach]] = [(np.arange(roots), at_roots)]
    with COUNTERS[growth.method](codes, labels) as count:
        while waiting:
            leaves, reach = waiting.pop()
            if len(leaves) > 1 and len(reach.rows) > max(len(labels), GROUP_CELLS // len(codes)):
                # Fractional gaps have multiplied the rows, so the level is taken in halves.
                parts_of_level = np.array_split(leaves, 2)
            else:
                counts = count(reach.rows, forest.leaf_ids(leaves)[reach.at], reach.weights)
                first_new, forest = len(forest), split(forest, leaves, counts, growth)
                parts_of_level = [growth.open(forest, first_new)]
            waiting += [(part, forest.route(codes, reach, part)) for part in parts_of_level if len(part)]
    return pruned(forest, growth, roots)
