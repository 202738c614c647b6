"""The loops of `counting`. Each gives sorted keys (attribute, node, value, class) and their counts."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from pithead.engine.arrays import Array, Floats
from pithead.engine.kernels import kernel
from pithead.mining.classification.trees.layout import ATTRIBUTE_SHIFT, NODE_SHIFT, VALUE_SHIFT


@kernel
def _by_node(leaf_ids: Array, nodes: int) -> tuple[Array, Array]:
    """Each entry's place once they are sorted by node, and where each node's end."""
    ends, places = np.zeros(nodes + 1, np.int64), np.empty(len(leaf_ids), np.int64)
    for leaf_id in leaf_ids:
        ends[leaf_id + 1] += 1
    for node in range(nodes):
        ends[node + 1] += ends[node]
    for entry in range(len(leaf_ids)):
        places[entry] = ends[leaf_ids[entry]]
        ends[leaf_ids[entry]] += 1
    return places, ends


@kernel
def avc_sets(
    codes: Array, labels: Array, rows: Array, leaf_ids: Array, weights: Floats, nodes: int, values: int, classes: int,
    keys: Array, counts: Floats,
) -> int:  # fmt: skip
    """RainForest: one scan of each node's rows fills a table of attribute values by classes. Returns how many keys."""
    places, ends = _by_node(leaf_ids, nodes)
    by_node, label_of, weight_of = np.empty_like(rows), np.empty(len(rows), np.uint16), np.empty_like(weights)
    for entry, place in enumerate(places):
        by_node[place], label_of[place], weight_of[place] = rows[entry], labels[rows[entry]], weights[entry]

    table, seen, size = np.zeros(values * classes), np.zeros(values * classes // 64 + 1, np.int64), np.uint32(0)
    cell_keys = np.empty(len(table), np.int64)
    for cell in range(len(table)):
        cell_keys[cell] = cell // classes << VALUE_SHIFT | cell % classes
    for attribute in range(len(codes)):
        column, end = codes[attribute], np.uint32(0)
        for node in range(nodes):
            start, end = end, np.uint32(ends[node])
            prefix = attribute << ATTRIBUTE_SHIFT | node << NODE_SHIFT
            if 2 * (end - start) > len(table):
                for at in range(start, end):
                    table[np.uint32(column[np.uint32(by_node[at])] * classes + label_of[at])] += weight_of[at]
                for cell in range(len(table)):
                    keys[size], counts[size], table[cell] = prefix | cell_keys[cell], table[cell], 0.0
                    size = np.uint32(size + (counts[size] > 0))
                continue
            # A bit for each cell seen, so that a small node does not pay for the whole table.
            for at in range(start, end):
                found = np.uint32(column[np.uint32(by_node[at])] * classes + label_of[at])
                table[found] += weight_of[at]
                seen[np.uint32(found >> 6)] |= 1 << (np.int64(found) & 63)
            for word in range(len(seen)):
                bits, seen[word] = seen[word], 0
                while bits:
                    found = np.uint32(word * 64 + trailing_zeros(bits))
                    bits &= bits - 1
                    keys[size], counts[size], table[found] = prefix | cell_keys[found], table[found], 0.0
                    size = np.uint32(size + 1)
    return int(size)


@kernel
def power_sums(
    codes: Array, rows: Array, leaf_ids: Array, numbers: Floats, nodes: int, values: int
) -> tuple[Array, Floats]:
    """RainForest's scan for a number. In place of classes, each value has sums of the powers 0, 1 and 2."""
    places, ends = _by_node(leaf_ids, nodes)
    by_node, number_of = np.empty_like(rows), np.empty_like(numbers)
    for entry, place in enumerate(places):
        by_node[place], number_of[place] = rows[entry], numbers[entry]

    room = 3 * len(codes) * min(len(rows), nodes * values)
    keys, sums, size = np.empty(room, np.int64), np.empty(room), 0
    table, seen = np.zeros((values, 3)), np.zeros(values // 64 + 1, np.int64)
    for attribute in range(len(codes)):
        for node in range(nodes):
            for entry in range(ends[node - 1] if node else 0, ends[node]):
                value, number = codes[attribute, np.uint32(by_node[entry])], number_of[entry]
                table[value, 0] += 1
                table[value, 1] += number
                table[value, 2] += number * number
                seen[value >> 6] |= 1 << (np.int64(value) & 63)
            for word in range(len(seen)):
                while seen[word]:
                    found = word * 64 + trailing_zeros(seen[word])
                    seen[word] &= seen[word] - 1
                    for power in range(3):
                        keys[size] = attribute << ATTRIBUTE_SHIFT | node << NODE_SHIFT | found << VALUE_SHIFT | power
                        sums[size], table[found, power] = table[found, power], 0.0
                        size += 1
    return keys[:size], sums[:size]


@kernel
def scan_presorted(cells: Array, order: Array, class_list: Array, sizes: Array) -> tuple[Array, Floats]:
    """SLIQ: one scan of each presorted list serves every leaf, which the class list finds for each entry."""
    room = len(order) * sizes.sum()
    keys, counts, size = np.empty(room, np.int64), np.empty(room), 0
    ends = np.empty(len(sizes), np.int64)
    for attribute in range(len(order)):
        # Each leaf's runs go to a slice of its own, and the slices are closed up afterwards.
        start = end = size
        for leaf in range(len(sizes)):
            ends[leaf] = end
            end += sizes[leaf]
        for entry in range(order.shape[1]):
            leaf = class_list[order[attribute, entry]]
            if leaf >= 0:
                keys[ends[leaf]] = attribute << ATTRIBUTE_SHIFT | leaf << NODE_SHIFT | cells[attribute, entry]
                ends[leaf] += 1
        last = -1
        for entry in range(start, end):
            key = keys[entry]
            if key != last:
                keys[size], counts[size], last = key, 0.0, key
                size += 1
            counts[size - 1] += 1
    return keys[:size], counts[:size]


@kernel
def split_lists(cells: Array, order: Array, probe: Array, sizes: Array) -> tuple[Array, Array]:
    """SPRINT: deals every attribute list among the new nodes, by a probe from row to node. Order is kept."""
    shape = (len(order), sizes.sum())
    new_cells, new_order, ends = np.empty(shape, np.int32), np.empty(shape, np.int32), np.empty_like(sizes)
    for attribute in range(len(order)):
        end = 0
        for node in range(len(sizes)):
            ends[node] = end
            end += sizes[node]
        for entry in range(order.shape[1]):
            node = probe[order[attribute, entry]]
            if node >= 0:
                new_cells[attribute, ends[node]] = cells[attribute, entry]
                new_order[attribute, ends[node]] = order[attribute, entry]
                ends[node] += 1
    return new_cells, new_order


@kernel
def scan_own_lists(cells: Array, sizes: Array) -> tuple[Array, Floats]:
    """SPRINT: each node scans its own lists, whose entries carry their class."""
    keys, counts, size = np.empty(cells.size, np.int64), np.empty(cells.size), 0
    for attribute in range(len(cells)):
        start = 0
        for node in range(len(sizes)):
            last = -1
            for entry in range(start, start + sizes[node]):
                if cells[attribute, entry] != last:
                    last = cells[attribute, entry]
                    keys[size], counts[size] = attribute << ATTRIBUTE_SHIFT | node << NODE_SHIFT | last, 0.0
                    size += 1
                counts[size - 1] += 1
            start += sizes[node]
    return keys[:size], counts[:size]
