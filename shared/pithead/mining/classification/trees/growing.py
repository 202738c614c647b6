"""Grows a tree level by level.

While a node holds more rows than one worker should, every partition counts its own rows at that node, and the
coordinator adds the counts and chooses the test. The rows of the smaller nodes are then shuffled, and each
worker finishes a group of subtrees alone. Both phases count and choose in the same way, so where one gives way
to the other has no bearing on the tree as grown. C4.5 raises subtrees only in the second, where the rows are at hand.
"""

import operator
from collections.abc import Callable

import numpy as np

from pithead.data.preparation import Moments
from pithead.engine import codec, shuffle
from pithead.engine.arrays import Array, Ints
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.attributes import Coded, class_totals
from pithead.mining.classification.counts import Counts
from pithead.mining.classification.trees.attribute_lists import count_by_class_list, count_own_lists, presort
from pithead.mining.classification.trees.counting import COUNTERS, Count
from pithead.mining.classification.trees.layout import MEAN
from pithead.mining.classification.trees.pruning import pruned
from pithead.mining.classification.trees.raising import raised
from pithead.mining.classification.trees.splitting import Growth, split
from pithead.mining.classification.trees.structure import Reach, Tree

GROUP_CELLS = 2**21
"""Rows times attributes, for the subtrees of one step."""
_ROUND_COUNTS = 2**22
"""Nodes times values times classes, for one round's merged counts."""


def grow(runner: Runner, partitions: list[Coded], growth: Growth) -> Tree:
    tree = _root(partitions, growth)
    most_rows = max(1, GROUP_CELLS // len(growth.attributes))
    most_nodes = max(1, _ROUND_COUNTS // int(growth.widths.sum() * tree.totals.shape[1]))
    waiting = growth.open(tree, 0)
    count = None
    while len(all_large := waiting[tree.sizes[waiting] > most_rows]):
        count, large = count or _counter(runner, partitions, growth), all_large[:most_nodes]
        counts = count(tree, large, all_large[most_nodes:])
        first_new, tree = len(tree), split(tree, large, counts, growth)
        waiting = np.concatenate([np.setdiff1d(waiting, large), growth.open(tree, first_new)])
        runner.advance(0.6 - 0.6 * tree.sizes[waiting].max(initial=0) / tree.sizes[0])

    if len(waiting):
        sizes = tree.sizes[waiting]
        _, firsts, group_of_leaf = np.unique(
            (sizes.cumsum() - sizes) // most_rows, return_index=True, return_inverse=True
        )
        groups = np.split(np.arange(len(waiting)), firsts[1:])
        files = runner.map(scatter_rows, partitions, tree, waiting, group_of_leaf)
        items = [(number, int(group[0]), tree.as_roots(waiting[group])) for number, group in enumerate(groups)]
        forests = runner.map(grow_subtrees, items, files, growth)
        tree = tree.grafted([(waiting[group], forest) for group, forest in zip(groups, forests, strict=True)])
    return pruned(tree, growth)


def _counter(runner: Runner, partitions: list[Coded], growth: Growth) -> Callable[[Tree, Ints, Ints], Counts]:
    """Counts some leaves over all partitions, given also those that wait for a later round."""
    if growth.method not in ("sliq", "sprint"):
        return lambda tree, leaves, _: runner.fold(
            count_partition, operator.add, partitions, tree, leaves, growth.method
        )
    lists = runner.map(presort, partitions)
    if growth.method == "sliq":
        return lambda tree, leaves, _: runner.fold(count_by_class_list, operator.add, lists, tree, leaves)
    fit = codec.fingerprint(codec.encode([growth, lists]))
    return lambda tree, leaves, later: runner.fold(count_own_lists, operator.add, lists, tree, leaves, later, fit)


def _root(partitions: list[Coded], growth: Growth) -> Tree:
    totals = class_totals(partitions)
    if growth.regression:
        moments = sum((partition.moments for partition in partitions), Moments())
        totals = np.array([moments.count, moments.mean, moments.squares])
    return Tree.of_leaves(totals[None], np.zeros(1, int), growth.regression)


def _counts_at(count: Count, labels: Array, tree: Tree, leaves: Ints, reach: Reach) -> Counts:
    weights = labels[reach.rows] - tree.totals[reach.at, MEAN] if tree.regression else reach.weights
    return count(reach.rows, tree.leaf_ids(leaves)[reach.at], weights)


@step
def count_partition(space: Workspace, partition: Coded, tree: Tree, leaves: Ints, method: str) -> Counts:
    codes, labels = space.array(partition.codes_key), space.array(partition.labels_key)
    reach = tree.route(codes, Reach.root(len(labels)), leaves)
    with COUNTERS[method](codes, labels) as count:
        return _counts_at(count, labels, tree, leaves, reach)


@step
def scatter_rows(space: Workspace, partition: Coded, tree: Tree, leaves: Ints, group_of_leaf: Ints) -> str:
    codes, labels = space.array(partition.codes_key), space.array(partition.labels_key)
    reach = tree.route(codes, Reach.root(len(labels)), leaves)
    leaf_ids = tree.leaf_ids(leaves)[reach.at]
    order = leaf_ids.argsort(kind="stable")
    buckets = []
    # A group's leaves are consecutive.
    for own in np.split(order, np.searchsorted(group_of_leaf[leaf_ids[order]], np.arange(1, group_of_leaf[-1] + 1))):
        rows = reach.rows[own]
        buckets.append(
            {
                "codes": codes.take(rows, 1),
                "labels": labels[rows],
                "leaf_ids": leaf_ids[own],
                "weights": reach.weights[own],
            }
        )
    return shuffle.store_buckets(space, buckets)


@step
def grow_subtrees(space: Workspace, item: tuple[int, int, Tree], files: list[str], growth: Growth) -> Tree:
    group, first, forest = item
    roots = len(forest)
    codes, labels, leaf_ids, weights = shuffle.gather(space, files, group, axis=-1).values()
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
                counts = _counts_at(count, labels, forest, leaves, reach)
                first_new, forest = len(forest), split(forest, leaves, counts, growth)
                parts_of_level = [growth.open(forest, first_new)]
            waiting += [(part, forest.route(codes, reach, part)) for part in parts_of_level if len(part)]
    if growth.method == "c45" and growth.prune and growth.raise_subtrees:
        return raised(forest, codes, labels, at_roots, roots, growth.confidence)
    return pruned(forest, growth, roots)
