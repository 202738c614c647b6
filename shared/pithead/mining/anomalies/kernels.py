"""Each row's distance to the nearest row of several small samples, and each column's part in it."""

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel

MISMATCH = np.float32(2)
"""Two categories that differ are as far apart, squared, as two standardized numbers are on average."""

# Rows are the lanes of the vector loops. Every block is run whole, so a row's bits do not depend on its neighbors.
_BLOCK = 256


@kernel(fastmath={"contract"})
def measure(
    places: Array, numbers: int, samples: Array, repeats: int, effects: Array, scores: Array, nearest: Array
) -> None:
    """`places` is columns by rows, with NaN for a gap. Its first `numbers` columns are numbers, and the rest codes.

    `samples` is samples by rows by columns. `effects` comes with each cell's squared surprise, which adds to every
    distance, and leaves with the cell's part of the score. Up to `repeats` samples that hold the row are passed over.
    """
    width, count = places.shape
    zero, one = np.float32(0), np.float32(1)
    # With three spare columns of no weight, numbers can be taken four at a time.
    values, known = np.zeros((width, _BLOCK), np.float32), np.zeros((width, _BLOCK), np.float32)
    x, w = np.zeros((numbers + 3, _BLOCK), np.float32), np.zeros((numbers + 3, _BLOCK), np.float32)
    point, parts = np.zeros(numbers + 3, np.float32), np.empty((width, _BLOCK), np.float32)
    squares, least, which = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32), np.zeros(_BLOCK, np.uint32)
    surprise, total, used = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.int32)
    inverse, inverses = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)

    for start in range(0, count, _BLOCK):
        size = min(_BLOCK, count - start)
        surprise[:], total[:], inverses[:], parts[:], used[:] = 0, 0, 0, 0, len(samples)
        for c in range(width):
            for i in range(size):
                value = places[c, start + i]
                values[c, i], known[c, i] = (value, one) if value == value else (zero, zero)
                surprise[i] += effects[c, start + i]
        for c in range(numbers):
            for i in range(_BLOCK):
                x[c, i], w[c, i] = values[c, i], known[c, i]

        for s in range(len(samples)):
            least[:] = np.inf
            for r in range(samples.shape[1]):
                for c in range(numbers):
                    point[c] = samples[s, r, c]
                squares[:] = 0
                for c in range(0, numbers, 4):
                    p0, p1, p2, p3 = point[c], point[c + 1], point[c + 2], point[c + 3]
                    for i in range(_BLOCK):
                        d0, d1 = x[c, i] - w[c, i] * p0, x[c + 1, i] - w[c + 1, i] * p1
                        d2, d3 = x[c + 2, i] - w[c + 2, i] * p2, x[c + 3, i] - w[c + 3, i] * p3
                        squares[i] = squares[i] + d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
                for c in range(numbers, width):
                    code = samples[s, r, c]
                    for i in range(_BLOCK):
                        squares[i] += known[c, i] * (MISMATCH if values[c, i] != code else zero)
                for i in range(_BLOCK):
                    which[i] = np.uint32(r) if squares[i] < least[i] else which[i]
                    least[i] = min(squares[i], least[i])

            for i in range(size):
                nearest[s, start + i] = which[i]
                if least[i] == 0 and used[i] > len(samples) - repeats:
                    used[i] -= 1
                    inverse[i] = 0
                else:
                    distance = np.sqrt(least[i] + surprise[i])
                    total[i] += distance
                    inverse[i] = one / distance if distance > 0 else zero
                    inverses[i] += inverse[i]
            for c in range(width):
                for i in range(size):
                    apart = known[c, i] * (values[c, i] - samples[s, which[i], c])
                    parts[c, i] += inverse[i] * (apart * apart if c < numbers else MISMATCH if apart else zero)

        for i in range(size):
            scores[start + i] = total[i] / used[i]
        for c in range(width):
            for i in range(size):
                effects[c, start + i] = (parts[c, i] + effects[c, start + i] * inverses[i]) / used[i]
