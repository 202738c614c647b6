"""The loops of naive Bayes over a column of numbers. NaN is a gap."""

import math

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.kernels import kernel


@kernel(fastmath={"reassoc"})
def class_moments(values: Floats, by_class: Array, sizes: Ints) -> tuple[Floats, Floats, Floats]:
    """Counts, means and sums of squared differences, in two passes so that a large offset costs no precision."""
    counts, means, squares = np.zeros(len(sizes)), np.zeros(len(sizes)), np.zeros(len(sizes))
    gathered, start = np.empty(len(values)), 0
    for label in range(len(sizes)):
        rows, count, total, square = by_class[start : start + sizes[label]], 0, 0.0, 0.0
        for place in range(len(rows)):
            gathered[place] = values[rows[place]]
        for place in range(len(rows)):
            known = not math.isnan(gathered[place])
            count, total = count + known, total + (gathered[place] if known else 0.0)
        mean = total / max(count, 1)
        for place in range(len(rows)):
            square += 0.0 if math.isnan(gathered[place]) else (gathered[place] - mean) ** 2
        counts[label], means[label], squares[label], start = count, mean, square, start + len(rows)
    return counts, means, squares


@kernel
def add_gaussian(values: Floats, means: Floats, variances: Floats, scores: Floats) -> None:
    """Adds each class's log density. A variance of 0 marks a constant column, which says nothing."""
    for label in range(len(means)):
        if variances[label] > 0:
            constant, weight = math.log(variances[label]) / 2, 0.5 / variances[label]
            for row in range(len(values)):
                if not math.isnan(values[row]):
                    scores[row, label] -= constant + (values[row] - means[label]) ** 2 * weight
