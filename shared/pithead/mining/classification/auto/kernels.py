"""The loops that turn rows into terms and bins, and that walk stored trees."""

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.kernels import kernel

_TILE_ROWS = 32


@kernel
def _count_up_to(sorted_values: Floats, start: int, end: int, value: float) -> int:
    """The place after the last of `sorted_values[start:end]` that is at most `value`."""
    while start < end:
        middle = (start + end) // 2
        below = sorted_values[middle] <= value
        start, end = (middle + 1 if below else start), (end if below else middle)
    return start


@kernel
def spread_over_terms(values: Floats, levels: Ints, starts: Ints, knots: Floats) -> tuple[Floats, Array, Array]:
    """CSR arrays: a code is one term, and a number is shared between the two knots around it.

    Column c has the terms from `starts[c]`, of which the last stands for a gap. `knots` has a place for each term.
    """
    most = len(values) * (len(levels) + (levels == 0).sum())
    shares, terms, ends = np.empty(most), np.empty(most, np.int32), np.zeros(len(values) + 1, np.int32)
    at = 0
    for row in range(len(values)):
        for column in range(len(levels)):
            value, first, gap = values[row, column], starts[column], starts[column + 1] - 1
            shares[at] = 1.0
            if np.isnan(value) or gap == first:
                terms[at] = gap
            elif levels[column]:
                terms[at] = first + int(value)
            else:
                above = _count_up_to(knots, first, gap, value)
                terms[at] = max(above - 1, first)
                if first < above < gap and value > knots[above - 1]:
                    share = (value - knots[above - 1]) / (knots[above] - knots[above - 1])
                    shares[at], shares[at + 1], terms[at + 1] = 1 - share, share, above
                    at += 1
            at += 1
        ends[row + 1] = at
    return shares[:at], terms[:at], ends


@kernel
def add_terms(
    shares: Floats, terms: Array, ends: Array, table: Floats, owners: Ints, weight: float, sums: Floats
) -> None:
    """Adds each term's row of the table to `sums[row, owner]`, unless its owner is negative."""
    for row in range(len(ends) - 1):
        for at in range(ends[row], ends[row + 1]):
            term = terms[at]
            if owners[term] >= 0:
                for output in range(table.shape[1]):
                    sums[row, owners[term], output] += weight * shares[at] * table[term, output]


@kernel
def find_bins(values: Floats, starts: Ints, cuts: Floats) -> Array:
    """From 1, with 0 for a gap."""
    bins = np.zeros(values.shape, np.uint8)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            if not np.isnan(value):
                bins[row, column] = 1 + _count_up_to(cuts, starts[column], starts[column + 1], value) - starts[column]
    return bins


@kernel
def average_leaves(children: Array, weights: Floats, values: Floats, roots: Ints) -> Ints:
    """Gives each inner node the weighted mean of its children's values, and returns each tree's depth."""
    depths = np.zeros(len(values), np.int64)
    for node in range(len(values) - 1, -1, -1):
        left = np.int64(children[node])
        if left != node:
            share = (weights[left] + 1e-12) / (weights[left] + weights[left + 1] + 2e-12)
            values[node] = share * values[left] + (1 - share) * values[left + 1]
            depths[node] = 1 + max(depths[left], depths[left + 1])
    return depths[roots]


@kernel
def walk_trees(
    bins: Array,
    roots: Ints,
    depths: Ints,
    tests: Array,
    limits: Array,
    children: Array,
    values: Array,
    owners: Ints,
    weight: float,
    sums: Floats,
) -> None:
    """Adds to `sums[row, owner, output]` the change in value at each split on a row's paths. See `Forest`.

    A tile of rows descends a tree level by level, without branches, so that their loads overlap.
    """
    width, outputs = bins.shape[1], sums.shape[2]
    tile = np.zeros((2 * width, _TILE_ROWS), np.uint8)
    changes = np.zeros((2 * width, _TILE_ROWS))
    nodes = np.zeros(_TILE_ROWS, np.uint32)
    for start in range(0, len(bins), _TILE_ROWS):
        count = min(_TILE_ROWS, len(bins) - start)
        for row in range(count):
            for column in range(width):
                found = bins[start + row, column]
                tile[2 * column, row], tile[2 * column + 1, row] = found if found else 255, found
        for output in range(outputs):
            changes[:] = 0
            for tree in range(output, len(roots), outputs):
                nodes[:] = roots[tree]
                for _ in range(depths[tree]):
                    for row in range(count):
                        node = nodes[row]
                        test = tests[node]
                        child = np.uint32(children[node] + np.uint32(tile[test, row] > limits[node]))
                        changes[test, row] += values[child] - values[node]
                        nodes[row] = child
            for test in range(2 * width):
                for row in range(count):
                    sums[start + row, owners[test // 2], output] += weight * changes[test, row]
