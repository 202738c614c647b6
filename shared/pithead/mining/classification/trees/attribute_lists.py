"""SLIQ's and SPRINT's lists for a whole partition: sorted once, and used for every level that partitions count.

SLIQ's lists never change. SPRINT's are divided among the nodes level by level, in a memo, so that there is one copy
of them. A machine that lacks the memo divides the sorted lists instead, which gives the same counts.
"""

import numpy as np

from pithead.engine.arrays import Ints
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.attributes import Coded
from pithead.mining.classification.counts import Counts
from pithead.mining.classification.trees import counting_kernels as kernels
from pithead.mining.classification.trees.counting import class_list, sorted_lists
from pithead.mining.classification.trees.structure import Reach, Tree


@record
class Presorted:
    codes_key: str
    cells_key: str
    order_key: str


@step
def presort(space: Workspace, partition: Coded) -> Presorted:
    lists = sorted_lists(space.array(partition.codes_key), space.array(partition.labels_key))
    return Presorted(partition.codes_key, *map(space.put_array, lists))


@step
def count_by_class_list(space: Workspace, partition: Presorted, tree: Tree, leaves: Ints) -> Counts:
    lists = space.array(partition.cells_key), space.array(partition.order_key)
    return Counts(*kernels.scan_presorted(*lists, *_leaves_of_rows(space, partition, tree, leaves)))


@step
def count_own_lists(space: Workspace, partition: Presorted, tree: Tree, leaves: Ints, later: Ints, fit: str) -> Counts:
    """The `later` nodes get their lists too, but are counted in another round. `fit` tells one tree from another."""
    cells, order = space.array(partition.cells_key), space.array(partition.order_key)
    probe, sizes = _leaves_of_rows(space, partition, tree, np.concatenate([leaves, later]))
    with space.memo(f"SPRINT {fit} {partition.cells_key} {partition.order_key}", 16 + 2 * cells.nbytes) as memo:
        header, room = memo.buffer[:16].view(np.int64), memo.buffer[16:].view(np.int32)
        nodes, rows = header.tolist()
        # A round that is repeated may find the lists divided further than its own tree is.
        if memo.intact and nodes < len(tree):
            cells, order = room[: 2 * len(cells) * rows].reshape(2, len(cells), rows)
        cells, order = kernels.split_lists(cells, order, probe, sizes)
        header[:] = len(tree), sizes.sum()
        room[: cells.size], room[cells.size : 2 * cells.size] = cells.ravel(), order.ravel()
    return Counts(*kernels.scan_own_lists(cells, sizes[: len(leaves)]))


def _leaves_of_rows(space: Workspace, partition: Presorted, tree: Tree, leaves: Ints) -> tuple[Ints, Ints]:
    """Each row's place among the leaves or -1, and each leaf's rows."""
    codes = space.array(partition.codes_key)
    reach = tree.route(codes, Reach.root(codes.shape[1]), leaves)
    leaf_ids = tree.leaf_ids(leaves)[reach.at]
    return class_list(codes.shape[1], reach.rows, leaf_ids), np.bincount(leaf_ids, minlength=len(leaves))
