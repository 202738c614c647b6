"""The loops that turn rows into terms and bins, and that walk stored trees."""

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.kernels import kernel

_TILE_ROWS = 32
_GAP = 255


@kernel
def count_cuts_passed(values: Floats, starts: Ints, ends: Ints, cuts: Floats) -> Array:
    """For each value, how many of its column's cuts are at most it: up to 254, or `_GAP` for NaN.

    A tile of rows does its binary searches in step, without branches, so that their loads overlap.
    """
    counts = np.empty(values.shape, np.uint8)
    tile, places = np.zeros(_TILE_ROWS), np.zeros(_TILE_ROWS, np.uint64)
    for start in range(0, len(values), _TILE_ROWS):
        rows = min(_TILE_ROWS, len(values) - start)
        for column in range(values.shape[1]):
            for row in range(rows):
                tile[row], places[row] = values[start + row, column], starts[column]
            left = ends[column] - starts[column] + 1
            while left > 1:
                half = np.uint64(left // 2)
                for row in range(rows):
                    places[row] += half * np.uint64(cuts[places[row] + half - np.uint64(1)] <= tile[row])
                left -= left // 2
            for row in range(rows):
                counts[start + row, column] = _GAP if np.isnan(tile[row]) else np.int64(places[row]) - starts[column]
    return counts


@kernel
def spread_over_terms(
    values: Floats, levels: Ints, starts: Ints, knots: Floats, passed: Array
) -> tuple[Floats, Array, Array]:
    """CSR arrays: a code is one term, and a number is shared between the two knots around it.

    Column c has the terms from `starts[c]`, of which the last stands for a gap. `knots` has a place for each term.
    `passed` is from `count_cuts_passed`.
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
                above = first + np.int64(passed[row, column])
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
    for row in range(len(ends) - 1):
        for at in range(ends[row], ends[row + 1]):
            term = terms[at]
            for output in range(table.shape[1]):
                sums[row, owners[term], output] += weight * shares[at] * table[term, output]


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
                tile[2 * column, row], tile[2 * column + 1, row] = found if found else _GAP, found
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
