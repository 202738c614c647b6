"""The search of k nearest neighbors."""

import numpy as np

from pithead.engine.arrays import Array, Floats
from pithead.engine.kernels import kernel
from pithead.mining.distances_kernels import to_each


@kernel(_nrt=False)
def _tally(ties: Floats, row: int, label: float, numbers: bool) -> None:
    ties[row, 0 if numbers else int(label)] += 1
    if numbers:
        ties[row, 1] += label


@kernel
def merge_nearest(
    form: int, order: float, rows: Floats, tile: Floats, labels: Array, numbers: bool,
    distances: Floats, nearest: Array, ties: Floats,
) -> None:  # fmt: skip
    """Merges a transposed tile of stored rows into each row's nearest so far: `distances`, rising, and their labels.

    `ties` counts by class the further rows that are exactly as near as the last of them. If the labels
    are `numbers`, it holds their count and their sum.
    """
    each, last = np.empty(len(labels)), distances.shape[1] - 1
    for row in range(len(rows)):
        to_each(form, order, rows, row, tile, each)
        farthest = distances[row, last]
        for other in range(len(labels)):
            if each[other] == farthest:
                _tally(ties, row, labels[other], numbers)
            elif each[other] < farthest:
                _tally(ties, row, nearest[row, last], numbers)
                place = last
                while place and distances[row, place - 1] > each[other]:
                    distances[row, place], nearest[row, place] = distances[row, place - 1], nearest[row, place - 1]
                    place -= 1
                distances[row, place], nearest[row, place] = each[other], labels[other]
                if distances[row, last] < farthest:
                    farthest = distances[row, last]
                    for label in range(ties.shape[1]):
                        ties[row, label] = 0
