"""Agglomeration by the nearest-neighbor chain, with Lance and Williams's updates.

SciPy's `linkage` gives the same heights, but cannot weigh its leaves, as micro-clusters need.
"""

import math

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel

SINGLE, COMPLETE, AVERAGE, WARD = range(4)


@kernel(forceinline=True)
def _cell(count: int, i: int, j: int) -> int:
    low, high = min(i, j), max(i, j)
    return count * low - low * (low + 1) // 2 + high - low - 1


@kernel
def agglomerate(linkage: int, gaps: Floats, sizes: Floats, pairs: Ints, heights: Floats) -> None:
    """Uses up `gaps` (the upper triangle) and `sizes`. Merges come in no order, each naming a leaf of either side."""
    count, length = len(sizes), 0
    chain = np.empty(count, np.int64)
    for merge in range(count - 1):
        if length == 0:
            chain[0], length = 0, 1
            while sizes[chain[0]] == 0:
                chain[0] += 1
        while True:
            # A tie goes to the previous link, or the chain could run in a circle.
            x, y = chain[length - 1], chain[length - 2] if length > 1 else -1
            height = gaps[_cell(count, x, y)] if y >= 0 else np.inf
            for other in range(count):
                if sizes[other] > 0 and other != x and (y < 0 or gaps[_cell(count, x, other)] < height):
                    y, height = other, gaps[_cell(count, x, other)]
            if length > 1 and y == chain[length - 2]:
                break
            chain[length], length = y, length + 1
        x, y, length = min(x, y), max(x, y), length - 2
        pairs[merge, 0], pairs[merge, 1], heights[merge] = x, y, height
        size_x, size_y = sizes[x], sizes[y]
        sizes[x], sizes[y] = 0, size_x + size_y
        for other in range(count):
            size = sizes[other]
            if size == 0 or other == y:
                continue
            to_x, to_y = gaps[_cell(count, other, x)], gaps[_cell(count, other, y)]
            if linkage == SINGLE:
                gap = min(to_x, to_y)
            elif linkage == COMPLETE:
                gap = max(to_x, to_y)
            elif linkage == AVERAGE:
                gap = (size_x * to_x + size_y * to_y) / (size_x + size_y)
            else:
                squares = (size + size_x) * to_x * to_x + (size + size_y) * to_y * to_y - size * height * height
                gap = math.sqrt(max(squares, 0.0) / (size + size_x + size_y))
            # No merge brings a cluster nearer than its nearer half was; rounding must not either.
            gaps[_cell(count, other, y)] = max(gap, min(to_x, to_y))
