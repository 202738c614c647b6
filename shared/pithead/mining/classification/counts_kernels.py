"""The loop of `counts`."""

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel


@kernel
def add_sorted(keys: Ints, weights: Floats, other_keys: Ints, other_weights: Floats) -> tuple[Ints, Floats]:
    """The union of two sorted lists of distinct keys, each key with its total weight."""
    union, totals = np.empty(len(keys) + len(other_keys), np.int64), np.empty(len(keys) + len(other_keys))
    left = right = size = 0
    while left < len(keys) and right < len(other_keys):
        # Which list comes next is as good as random, so no branch depends on it.
        takes_left, takes_right = keys[left] <= other_keys[right], other_keys[right] <= keys[left]
        union[size] = min(keys[left], other_keys[right])
        totals[size] = weights[left] * takes_left + other_weights[right] * takes_right
        left, right, size = left + takes_left, right + takes_right, size + 1
    for at in range(left, len(keys)):
        union[size], totals[size], size = keys[at], weights[at], size + 1
    for at in range(right, len(other_keys)):
        union[size], totals[size], size = other_keys[at], other_weights[at], size + 1
    return union[:size], totals[:size]
