"""What a regression tree keeps in place of classes.

A node's totals are its rows, their mean, and their sum of squares about it. Its counts are, for each value of each
attribute, the rows and the sums of their differences from that mean and of the squares of those. Taken from each node's
own mean, they keep their precision at any offset.
"""

import numpy as np

from pithead.engine.arrays import Floats
from pithead.mining.classification.counts import Counts
from pithead.mining.classification.trees.layout import ATTRIBUTE_SHIFT, MEAN, NODE_MASK, NODE_SHIFT, ROWS, SQUARES

_ROUNDING = 1e-9
_GRID = 2.0**32


def totals_from(sums: Floats, means: Floats) -> Floats:
    """From sums of the differences from `means`, to the powers 0, 1 and 2."""
    rows, shifts = sums[:, 0], sums[:, 1] / sums[:, 0]
    squares = sums[:, 2] - shifts * sums[:, 1]
    return np.column_stack([rows, means + shifts, np.where(squares > _ROUNDING * sums[:, 2], squares, 0)])


def recounted(totals: Floats, counts: Counts) -> Floats:
    """The totals that the nodes' own counts give. Those from a distant parent's mean may have lost digits."""
    first = slice(np.searchsorted(counts.keys, 1 << ATTRIBUTE_SHIFT))
    nodes = counts.keys[first][::3] >> NODE_SHIFT & NODE_MASK
    sums = [np.bincount(nodes, power, len(totals)) for power in counts.weights[first].reshape(-1, 3).T]
    return totals_from(np.column_stack(sums), totals[:, MEAN])


def as_classes(totals: Floats, counts: Counts) -> tuple[Floats, Floats]:
    """Totals and counts of two classes, whose Gini gain is half the share of the node's variance that a test removes.

    A row z standard deviations above its node's mean counts as (1 - z) / 2 of one and (1 + z) / 2 of the other.
    """
    rows, sums, _ = counts.weights.reshape(-1, 3).T
    deviations = np.sqrt(totals[:, SQUARES] / totals[:, ROWS])
    scales = _GRID / np.where(deviations > 0, deviations, np.inf)
    # On a grid the two parts add up exactly, so a branch's size stays a whole number.
    scores = np.rint(sums * scales[counts.keys[::3] >> NODE_SHIFT & NODE_MASK]) / _GRID
    weights = np.zeros((len(rows), 3))
    weights[:, 0], weights[:, 1] = (rows - scores) / 2, (rows + scores) / 2
    return totals[:, [ROWS]] * [0.5, 0.5, 0], weights.ravel()
