"""The loops of naive Bayes over a column of numbers. NaN is a gap."""

import math

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel


@kernel
def class_moments(values: Floats, labels: Ints, classes: int) -> tuple[Floats, Floats, Floats]:
    """Counts, means and sums of squared differences, in two passes so that a large offset costs no precision."""
    counts, means, squares = np.zeros(classes), np.zeros(classes), np.zeros(classes)
    for row in range(len(values)):
        if not math.isnan(values[row]):
            counts[np.uint16(labels[row])] += 1
            means[np.uint16(labels[row])] += values[row]
    for label in range(classes):
        means[label] /= max(counts[label], 1.0)
    for row in range(len(values)):
        if not math.isnan(values[row]):
            squares[np.uint16(labels[row])] += (values[row] - means[np.uint16(labels[row])]) ** 2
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
