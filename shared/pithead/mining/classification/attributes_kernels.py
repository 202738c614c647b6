"""The loop of `attributes`."""

import math

import numpy as np

from pithead.engine.arrays import Array, Floats
from pithead.engine.kernels import kernel

_BLOCK = 256


@kernel
def range_codes(values: Floats, edges: Floats, codes: Array) -> None:
    """One more than the number of edges below each value, or 0 for NaN. The edges are padded to a power of two."""
    below = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(values), _BLOCK):
        block, stride = values[start : start + _BLOCK], len(edges) >> 1
        below.fill(0)
        # A block's binary searches advance together, so that none waits for its own last step.
        while stride:
            for row in range(len(block)):
                below[row] += stride * (edges[np.uint32(below[row] + stride - 1)] < block[row])
            stride >>= 1
        for row in range(len(block)):
            codes[start + row] = 0 if math.isnan(block[row]) else below[row] + 1
