"""The loop of logistic regression: each row is read once for both its loss and its gradient."""

import math

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.kernels import kernel


@kernel(fastmath={"reassoc", "contract"})
def loss_and_gradient(
    matrix: Floats, starts: Array, words: Array, values: Floats, labels: Ints, weights: Floats, classes: int
) -> tuple[float, Floats]:
    """`weights` has a row for each class: the matrix's columns, the words (as CSR arrays), then the intercept.

    With two classes it has only the second one's row, and the first scores 0.
    """
    width, first = matrix.shape[1], classes - len(weights)
    gradient, scores, loss = np.zeros_like(weights), np.zeros(classes), 0.0
    for row in range(len(matrix)):
        top = 0.0 if first else -np.inf
        scores[0] = 0.0
        for label in range(len(weights)):
            score = weights[label, -1]
            for column in range(width):
                score += matrix[row, column] * weights[label, column]
            for entry in range(starts[row], starts[row + 1]):
                score += values[entry] * weights[label, width + words[entry]]
            scores[first + label], top = score, max(top, score)
        own, total = scores[labels[row]] - top, 0.0
        if first:
            smaller, second_wins = math.exp(-abs(scores[1])), scores[1] > 0
            scores[1], total = 1.0 if second_wins else smaller, 1.0 + smaller
        else:
            for label in range(classes):
                scores[label] = math.exp(scores[label] - top)
                total += scores[label]
        loss += math.log(total) - own
        for label in range(len(weights)):
            error = scores[first + label] / total - (labels[row] == first + label)
            for column in range(width):
                gradient[label, column] += error * matrix[row, column]
            for entry in range(starts[row], starts[row + 1]):
                gradient[label, width + words[entry]] += error * values[entry]
            gradient[label, -1] += error
    return loss, gradient
