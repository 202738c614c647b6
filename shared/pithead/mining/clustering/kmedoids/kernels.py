"""The FasterPAM swap search. Distances are measured as they are needed, so memory is linear in the rows."""

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel
from pithead.mining.distances_kernels import to_each


@kernel
def _rank(to_medoids: Floats, j: int, places: Ints, first: Floats, second: Floats) -> None:
    """Finds row j's nearest and second nearest medoid."""
    first[j] = second[j] = np.inf
    places[0, j] = places[1, j] = 0
    for medoid in range(len(to_medoids)):
        distance = to_medoids[medoid, j]
        if distance < first[j]:
            second[j], places[1, j] = first[j], places[0, j]
            first[j], places[0, j] = distance, medoid
        elif distance < second[j]:
            second[j], places[1, j] = distance, medoid


@kernel
def swap_medoids(form: int, order: float, rows: Floats, columns: Floats, medoids: Ints, turns: Ints) -> None:
    """Offers each row in `turns`, round and round, in place of the medoid it best replaces, until none helps."""
    count, k = len(rows), len(medoids)
    to_medoids, to_offered, changes = np.empty((k, count)), np.empty(count), np.empty(k)
    places, first, second = np.empty((2, count), np.int64), np.empty(count), np.empty(count)
    for medoid in range(k):
        to_each(form, order, rows, medoids[medoid], columns, to_medoids[medoid])
    loss = 0.0
    for j in range(count):
        _rank(to_medoids, j, places, first, second)
        loss += first[j]

    turn = idle = 0
    while idle < count:
        offered = turns[turn % count]
        turn, idle = turn + 1, idle + 1
        if first[offered] == 0:
            continue
        # One pass prices all k swaps: rows that the offered row wins gain whichever medoid goes, and the rest
        # lose only if it is their own.
        to_each(form, order, rows, offered, columns, to_offered)
        gain = 0.0
        for medoid in range(k):
            changes[medoid] = 0.0
        for j in range(count):
            gain += max(first[j] - to_offered[j], 0.0)
            changes[places[0, j]] += max(min(to_offered[j], second[j]) - first[j], 0.0)
        leaving = 0
        for medoid in range(k):
            if changes[medoid] < changes[leaving]:
                leaving = medoid
        # The margin keeps rounding from swapping two equal choices back and forth for ever.
        if not gain - changes[leaving] > 1e-11 * loss:
            continue
        medoids[leaving], idle, loss = offered, 1, 0.0
        for j in range(count):
            to_medoids[leaving, j] = to_offered[j]
            if leaving == places[0, j] or leaving == places[1, j] or to_offered[j] < second[j]:
                _rank(to_medoids, j, places, first, second)
            loss += first[j]
