"""The neural network's update, fused into one pass over the weights."""

import math

from pithead.engine.arrays import Floats
from pithead.engine.kernels import kernel


@kernel
def adam_step(weights: Floats, mean: Floats, square: Floats, gradient: Floats, rate: float) -> None:
    for place in range(len(weights)):
        mean[place] += 0.1 * (gradient[place] - mean[place])
        square[place] += 0.001 * (gradient[place] ** 2 - square[place])
        weights[place] -= rate * mean[place] / (math.sqrt(square[place]) + 1e-8)
