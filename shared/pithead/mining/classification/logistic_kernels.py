"""The loop of logistic regression. A tile of rows is read from memory once, for both its loss and its gradient."""

import math

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.kernels import kernel

_TILE_ROWS = 64
"""Also few enough that a product of their softmax denominators, each at most the number of classes, stays finite."""


@kernel
def _errors_from_scores(scores: Floats, labels: Ints) -> float:
    """Turns scores into probabilities less the truth, and returns the log loss."""
    loss, product = 0.0, 1.0
    for row in range(len(labels)):
        if len(scores) == 2:
            score, second = scores[1, row], labels[row] == 1
            smaller = math.exp(-abs(score))
            scores[1, row] = (1.0 if score > 0 else smaller) / (1.0 + smaller) - second
            loss, product = loss + max(score, 0.0) - score * second, product * (1.0 + smaller)
            continue
        top, total = -np.inf, 0.0
        for label in range(len(scores)):
            top = max(top, scores[label, row])
        loss += top - scores[labels[row], row]
        for label in range(len(scores)):
            scores[label, row] = math.exp(scores[label, row] - top)
            total += scores[label, row]
        for label in range(len(scores)):
            scores[label, row] = scores[label, row] / total - (labels[row] == label)
        product *= total
    return loss + math.log(product)


@kernel(fastmath={"reassoc", "contract"})
def loss_and_gradient(
    matrix: Floats, starts: Array, words: Array, values: Floats, labels: Ints, weights: Floats, classes: int
) -> tuple[float, Floats]:
    """`weights` has a row for each class: the matrix's columns, the words (as CSR arrays), then the intercept.

    With two classes it has only the second one's row, and the first scores 0.
    """
    width, first = matrix.shape[1], classes - len(weights)
    gradient, scores, loss = np.zeros_like(weights), np.zeros((classes, _TILE_ROWS)), 0.0
    for start in range(0, len(matrix), _TILE_ROWS):
        tile = matrix[start : start + _TILE_ROWS]
        entries = starts[start : start + _TILE_ROWS + 1]
        for label in range(len(weights)):
            own, sums = weights[label], scores[first + label]
            for row in range(len(tile)):
                score = own[-1]
                for column in range(width):
                    score += tile[row, column] * own[column]
                sums[row] = score
            for row in range(len(tile) if len(words) else 0):
                for entry in range(entries[row], entries[row + 1]):
                    sums[row] += values[entry] * own[width + words[entry]]
        loss += _errors_from_scores(scores, labels[start : start + _TILE_ROWS])
        for label in range(len(weights)):
            slopes, errors = gradient[label], scores[first + label]
            for row in range(len(tile)):
                error = errors[row]
                for column in range(width):
                    slopes[column] += error * tile[row, column]
                slopes[-1] += error
            for row in range(len(tile) if len(words) else 0):
                for entry in range(entries[row], entries[row + 1]):
                    slopes[width + words[entry]] += errors[row] * values[entry]
    return loss, gradient
