"""FP-trees (Han, Pei and Yin, 2000): rows that begin alike share nodes, and each item's nodes are linked.

A tree is one int32 array: the first node of each item, and then the nodes, the root first.
"""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.rows import HASH_FACTOR, bucket_of

ITEM, WEIGHT, ENDING, DEPTH, PARENT, CHILD, SIBLING, SAME_ITEM = range(8)
NODE = 8
NONE = -1


@kernel(_nrt=False)
def grow_tree(rows: Array, items: int, table: Array, tree: Array) -> int:
    """`table` finds a node's children, and has more buckets than `rows` has cells. Returns the tree's length."""
    for bucket in range(len(table)):
        table[bucket] = NONE
    for position in range(items + NODE):
        tree[position] = NONE
    root = node = items
    tree[root + DEPTH] = 0
    length, weight = root + NODE, 0
    for position, item in enumerate(rows):
        if item < 0:
            node, weight = root, -item
            continue
        bucket = bucket_of((node * items + item) * HASH_FACTOR, len(table))
        child = table[bucket]
        while child != NONE and (tree[child + PARENT] != node or tree[child + ITEM] != item):
            bucket = bucket + 1 if bucket + 1 < len(table) else 0
            child = table[bucket]
        if child == NONE:
            child = table[bucket] = length
            length += NODE
            tree[child + ITEM], tree[child + PARENT], tree[child + DEPTH] = item, node, tree[node + DEPTH] + 1
            tree[child + WEIGHT], tree[child + ENDING], tree[child + CHILD] = 0, 0, NONE
            tree[child + SIBLING], tree[node + CHILD] = tree[node + CHILD], child
            tree[child + SAME_ITEM], tree[item] = tree[item], child
        node = child
        tree[node + WEIGHT] += weight
        if position + 1 == len(rows) or rows[position + 1] < 0:
            tree[node + ENDING] += weight
    return length


@kernel(_nrt=False)
def pattern_base(tree: Array, item: int, whole: bool, rows: Array) -> int:
    """Writes the paths above the item's nodes as rows; or if `whole`, the paths through them. Returns the length."""
    length = 0
    top = tree[item]
    while top != NONE:
        if whole:
            length += _paths_through(tree, top, rows[length:])
        else:
            length += _path_to(tree, tree[top + PARENT], tree[top + WEIGHT], rows[length:])
        top = tree[top + SAME_ITEM]
    return length


@kernel(_nrt=False, forceinline=True)
def _paths_through(tree: Array, top: int, rows: Array) -> int:
    length, node = 0, top
    while True:
        if tree[node + ENDING]:
            length += _path_to(tree, node, tree[node + ENDING], rows[length:])
        if tree[node + CHILD] != NONE:
            node = tree[node + CHILD]
            continue
        while node != top and tree[node + SIBLING] == NONE:
            node = tree[node + PARENT]
        if node == top:
            return length
        node = tree[node + SIBLING]


@kernel(_nrt=False)
def _path_to(tree: Array, node: int, weight: int, rows: Array) -> int:
    depth: int = tree[node + DEPTH]
    rows[0] = -weight
    for position in range(depth, 0, -1):
        rows[position] = tree[node + ITEM]
        node = tree[node + PARENT]
    return depth + 1
