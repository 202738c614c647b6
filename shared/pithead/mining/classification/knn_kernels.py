"""The search of k nearest neighbors."""

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel
from pithead.mining.distances_kernels import to_each


@kernel
def merge_nearest(
    form: int, order: float, rows: Floats, tile: Floats, labels: Ints, distances: Floats, classes: Ints, ties: Floats
) -> None:
    """Merges a transposed tile of stored rows into each row's nearest so far: `distances`, rising, and `classes`.

    `ties` counts by class the further rows that are exactly as near as the last of them.
    """
    each, last = np.empty(len(labels)), distances.shape[1] - 1
    for row in range(len(rows)):
        to_each(form, order, rows, row, tile, each)
        farthest = distances[row, last]
        for other in range(len(labels)):
            if each[other] == farthest:
                ties[row, labels[other]] += 1
            elif each[other] < farthest:
                ties[row, classes[row, last]] += 1
                place = last
                while place and distances[row, place - 1] > each[other]:
                    distances[row, place], classes[row, place] = distances[row, place - 1], classes[row, place - 1]
                    place -= 1
                distances[row, place], classes[row, place] = each[other], labels[other]
                if distances[row, last] < farthest:
                    farthest = distances[row, last]
                    for label in range(ties.shape[1]):
                        ties[row, label] = 0
