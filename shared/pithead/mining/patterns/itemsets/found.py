"""Stored itemsets: fragments of a prefix tree, three to twelve bytes an itemset, read a partition at a time."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.itemsets.kernels.lanes import LANES
from pithead.mining.patterns.itemsets.kernels.nodes import measure_fragment, share_prefixes, spell_out, trace_path
from pithead.mining.patterns.itemsets.room import reused_scratch, scratch

_PARTITION_ITEMS = 2**20


@record
class TreeFragment:
    key: str
    itemsets: int
    items: int
    longest: int


@record
class ItemsetPartition:
    """Some of the itemsets: about a million items' worth, and a step's work."""

    fragments: tuple[TreeFragment, ...]
    codes: str

    @property
    def itemsets(self) -> int:
        return sum(fragment.itemsets for fragment in self.fragments)

    @property
    def items(self) -> int:
        return sum(fragment.items for fragment in self.fragments)

    def arrays(self, space: Workspace, fleeting: bool = False) -> tuple[Array, Array, Array]:
        """Int64 offsets, int32 item codes, ascending within each itemset, and int64 counts.

        `fleeting` arrays are quicker, but last only until this thread next asks for such.
        """

        def empty(purpose: str, size: int, dtype: type[np.generic]) -> Array:
            if not fleeting:
                return np.empty(size, dtype)
            return reused_scratch(space, purpose, max(size, 2 * _PARTITION_ITEMS), dtype)[:size]

        offsets, counts = empty("offsets", self.itemsets + 1, np.int64), empty("counts", self.itemsets, np.int64)
        items = empty("items", self.items + LANES, np.int32)
        offsets[0] = 0
        row = 0
        for fragment in self.fragments:
            path, places = np.empty((2, fragment.longest + LANES), np.int32)
            stored = space.array(fragment.key)
            nodes = empty("fragment", stored.size, np.int32).reshape(-1, 3)
            nodes[:] = stored
            spell_out(nodes, space.array(self.codes), path, places, offsets[row:], items, counts[row:])
            row += fragment.itemsets
        return offsets, items[:-LANES], counts


@record
class Itemsets:
    """A search's result. Its partitions are at least one, and their order is the same for every method."""

    total: int
    min_count: int
    method: str
    partitions: tuple[ItemsetPartition, ...]


def store_nodes(space: Workspace, nodes: Array) -> tuple[TreeFragment, ...]:
    """Cuts a tree into fragments, each led by the path to its first node."""
    fragments = []
    start = 0
    while start < len(nodes):
        size, *measures = measure_fragment(nodes[start:], _PARTITION_ITEMS)
        parts = _above(nodes, start), nodes[start:][:size]
        # Writing takes longer than finding, so the numbers are stored no wider than they need.
        narrow = np.min_scalar_type(max(part.max(initial=0) for part in parts))
        fragments.append(
            TreeFragment(space.put_array(np.concatenate(parts, dtype=narrow, casting="unsafe")), *measures)
        )
        start += size
    return tuple(fragments)


def in_rank_order(nodes: Array) -> Array:
    """A tree of maximal sets, found in any order, as the one that a search by rank would have made."""
    if not len(nodes):
        return nodes
    _, itemsets, size, longest = measure_fragment(nodes, 2**62)
    offsets, counts = np.zeros(itemsets + 1, np.int64), np.empty(itemsets, np.int64)
    ranks, (path, places) = scratch(size + LANES, np.int32), np.empty((2, longest + LANES), np.int32)
    # Negated, so that each itemset is spelled from its last-ranked item down.
    negated = -np.arange(nodes[:, 1].max() + 1, dtype=np.int32)
    spell_out(nodes, negated, path, places, offsets, ranks, counts)
    np.negative(ranks, out=ranks)
    # With the high byte first, itemsets sort as their bytes do.
    narrow = np.min_scalar_type(len(negated))
    spelled = scratch(size, narrow.type).view(narrow.newbyteorder(">"))
    spelled[:] = ranks[:size]
    buffers = [None, pa.py_buffer(offsets * narrow.itemsize), pa.py_buffer(spelled.view(np.uint8))]
    order = pc.sort_indices(pa.Array.from_buffers(pa.large_binary(), itemsets, buffers)).to_numpy().astype(np.int64)
    tree = scratch(3 * size, np.int32).reshape(-1, 3)
    return tree[: share_prefixes(offsets, ranks, counts, order, tree)]


def longest_in(nodes: Array) -> tuple[int, ...]:
    if not len(nodes):
        return ()
    deepest = int(nodes[:, 0].argmax())
    return (*_above(nodes, deepest)[:, 1].tolist(), int(nodes[deepest, 1]))


def _above(nodes: Array, node: int) -> Array:
    path = np.empty((nodes[node, 0] - 1, 3), np.int32)
    trace_path(nodes, node, path)
    return path


def in_partitions(fragments: Iterable[TreeFragment], codes: str) -> tuple[ItemsetPartition, ...]:
    partitions: list[list[TreeFragment]] = [[]]
    items = 0
    for fragment in fragments:
        if items and items + fragment.items > _PARTITION_ITEMS:
            partitions.append([])
            items = 0
        partitions[-1].append(fragment)
        items += fragment.items
    return tuple(ItemsetPartition(tuple(partition), codes) for partition in partitions)
