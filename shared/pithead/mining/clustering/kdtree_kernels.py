"""Builds and searches a k-d tree under any of the shared distances.

Node 1 is the root, the children of node n are 2n and 2n + 1, and the second half of the nodes are leaves.
`lows[n]` and `highs[n]` are the corners of a node's box, and `spans[n]` its range of points. No search keeps a list of
neighbors, so memory stays linear however dense the points are.
"""

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel
from pithead.mining.distances_kernels import between

_DEPTH = 64


@kernel
def build(points: Floats, order: Ints, lows: Floats, highs: Floats, spans: Ints) -> None:
    """Reorders `points`, and `order` with them, by halving each node along its widest column."""
    spans[1, 0], spans[1, 1] = 0, len(points)
    for node in range(1, len(spans)):
        start, stop = spans[node, 0], spans[node, 1]
        widest = 0
        for column in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for i in range(start, stop):
                low, high = min(low, points[i, column]), max(high, points[i, column])
            lows[node, column], highs[node, column] = low, high
            if high - low > highs[node, widest] - lows[node, widest]:
                widest = column
        if 2 * node < len(spans):
            middle = (start + stop) // 2
            _select(points, order, widest, start, stop - 1, middle)
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


@kernel
def _select(points: Floats, order: Ints, column: int, first: int, last: int, middle: int) -> None:
    """Hoare's quickselect. Pivots are scattered, since some orders of rows defeat any fixed choice."""
    state = 1
    while first < last:
        state = state * 48271 % 2147483647
        pivot, i, j = points[first + state % (last - first + 1), column], first, last
        while i <= j:
            while points[i, column] < pivot:
                i += 1
            while points[j, column] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for other in range(points.shape[1]):
                    points[i, other], points[j, other] = points[j, other], points[i, other]
                i, j = i + 1, j - 1
        if j < middle:
            first = i
        if middle < i:
            last = j


@kernel(forceinline=True, _nrt=False)
def to_box(
    form: int, order: float, rows: Floats, i: int, lows: Floats, highs: Floats, node: int, corner: Floats
) -> float:
    """The distance to a box's nearest point. Every form grows with each column's gap, so none inside is nearer."""
    for column in range(rows.shape[1]):
        corner[0, column] = min(max(rows[i, column], lows[node, column]), highs[node, column])
    return between(form, order, rows, i, corner, 0)


@kernel
def count_within(
    form: int, order: float, points: Floats, lows: Floats, highs: Floats, spans: Ints,
    rows: Floats, radius: float, enough: int, counts: Ints,
) -> None:  # fmt: skip
    """Adds to each row's count the points within the radius, until it has enough."""
    stack, corner = np.empty(_DEPTH, np.int64), np.empty((1, rows.shape[1]))
    for i in range(len(rows)):
        stack[0] = 1
        depth = 1 if counts[i] < enough and to_box(form, order, rows, i, lows, highs, 1, corner) <= radius else 0
        while depth and counts[i] < enough:
            depth -= 1
            node = stack[depth]
            if 2 * node >= len(spans):
                for j in range(spans[node, 0], spans[node, 1]):
                    counts[i] += between(form, order, rows, i, points, j) <= radius
                continue
            left = to_box(form, order, rows, i, lows, highs, 2 * node, corner)
            right = to_box(form, order, rows, i, lows, highs, 2 * node + 1, corner)
            nearer = 2 * node + (right < left)
            stack[depth] = nearer ^ 1
            depth += max(left, right) <= radius
            stack[depth] = nearer
            depth += min(left, right) <= radius


@kernel
def keep_nearest(
    form: int, order: float, points: Floats, lows: Floats, highs: Floats, spans: Ints,
    labels: Ints, rows: Floats, distances: Floats, found: Ints,
) -> None:  # fmt: skip
    """Improves each row's sorted list of nearest `distances`, and their labels. A tie goes to the lower label."""
    stack, bounds, corner = np.empty(_DEPTH, np.int64), np.empty(_DEPTH), np.empty((1, rows.shape[1]))
    last = distances.shape[1] - 1
    for i in range(len(rows)):
        stack[0], bounds[0], depth = 1, to_box(form, order, rows, i, lows, highs, 1, corner), 1
        while depth and distances[i, last] > 0:
            depth -= 1
            node = stack[depth]
            if bounds[depth] > distances[i, last]:
                continue
            if 2 * node < len(spans):
                left = to_box(form, order, rows, i, lows, highs, 2 * node, corner)
                right = to_box(form, order, rows, i, lows, highs, 2 * node + 1, corner)
                nearer = 2 * node + (right < left)
                stack[depth], bounds[depth] = nearer ^ 1, max(left, right)
                stack[depth + 1], bounds[depth + 1] = nearer, min(left, right)
                depth += 2
                continue
            for j in range(spans[node, 0], spans[node, 1]):
                distance, place = between(form, order, rows, i, points, j), last
                if distance < distances[i, last] or (distance == distances[i, last] and labels[j] < found[i, last]):
                    while place and distances[i, place - 1] > distance:
                        distances[i, place], found[i, place] = distances[i, place - 1], found[i, place - 1]
                        place -= 1
                    distances[i, place], found[i, place] = distance, labels[j]


@kernel(forceinline=True, _nrt=False)
def _root(parents: Ints, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def join_within(
    form: int, order: float, points: Floats, lows: Floats, highs: Floats, spans: Ints,
    sets: Ints, rows: Floats, row_sets: Ints, radius: float, parents: Ints,
) -> None:  # fmt: skip
    """Unites each row's set with those of the points within the radius, and leaves each set's root in `parents`.

    A node whose points are known to share a set is skipped once the row is in that set. So dense data, where
    every row has thousands of neighbors, takes no longer than sparse data.
    """
    stack, corner = np.empty(_DEPTH, np.int64), np.empty((1, rows.shape[1]))
    shared = np.full(len(spans), -1)
    for i in range(len(rows)):
        own = _root(parents, row_sets[i])
        stack[0], depth = 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if shared[node] >= 0 and _root(parents, shared[node]) == own:
                continue
            if to_box(form, order, rows, i, lows, highs, node, corner) > radius:
                continue
            if 2 * node < len(spans):
                left, right = shared[2 * node], shared[2 * node + 1]
                if left >= 0 and right >= 0 and _root(parents, left) == _root(parents, right):
                    shared[node] = left
                stack[depth], stack[depth + 1] = 2 * node + 1, 2 * node
                depth += 2
                continue
            all_joined = True
            for j in range(spans[node, 0], spans[node, 1]):
                other = _root(parents, sets[j])
                if other == own:
                    continue
                if between(form, order, rows, i, points, j) <= radius:
                    parents[max(own, other)] = min(own, other)
                    own = min(own, other)
                else:
                    all_joined = False
            if all_joined:
                shared[node] = own
    for member in range(len(parents)):
        parents[member] = _root(parents, member)
