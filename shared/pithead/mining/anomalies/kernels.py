"""Each row's distance to the nearest row of several small samples, and each column's part in it."""

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel

_ZERO, _ONE = np.float32(0), np.float32(1)
_MISMATCH = np.float32(2)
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
    # A spare column of no weight lets numbers be taken two at a time.
    values, known = np.zeros((width + 1, _BLOCK), np.float32), np.zeros((width + 1, _BLOCK), np.float32)
    parts, theirs = np.empty((width, _BLOCK), np.float32), np.empty(_BLOCK, np.float32)
    least, which = np.empty(_BLOCK, np.float32), np.zeros(_BLOCK, np.uint32)
    surprise, total, used = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.int32)
    inverse, inverses = np.zeros(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)

    for start in range(0, count, _BLOCK):
        size = min(_BLOCK, count - start)
        surprise[:], total[:], inverses[:], parts[:], used[:] = 0, 0, 0, 0, len(samples)
        for c in range(width):
            for i in range(size):
                value = places[c, start + i]
                values[c, i], known[c, i] = (value, _ONE) if value == value else (_ZERO, _ZERO)
                surprise[i] += effects[c, start + i]

        for s, sample in enumerate(samples):
            _find_nearest(values, known, numbers, sample, least, which)
            for i in range(size):
                nearest[s, start + i] = which[i]
                if least[i] == 0 and used[i] > len(samples) - repeats:
                    used[i] -= 1
                    inverse[i] = 0
                else:
                    distance = np.sqrt(least[i] + surprise[i])
                    total[i] += distance
                    inverse[i] = _ONE / distance if distance > 0 else _ZERO
                    inverses[i] += inverse[i]
            for c in range(width):
                for i in range(_BLOCK):
                    theirs[i] = sample[which[i], c]
                for i in range(_BLOCK):
                    apart = known[c, i] * (values[c, i] - theirs[i])
                    parts[c, i] += inverse[i] * (apart * apart if c < numbers else _MISMATCH if apart else _ZERO)

        for i in range(size):
            scores[start + i] = total[i] / used[i]
        for c in range(width):
            for i in range(size):
                effects[c, start + i] = (parts[c, i] + effects[c, start + i] * inverses[i]) / used[i]


@kernel(fastmath={"contract"})
def _find_nearest(values: Array, known: Array, numbers: int, sample: Array, least: Array, which: Array) -> None:
    """For a block of rows, the nearest of the sample and its squared distance. Two are tried at once, to save loads."""
    size, width = sample.shape
    first, second = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    least[:] = np.inf
    for a in range(0, size, 2):
        b = min(a + 1, size - 1)
        first[:], second[:] = 0, 0
        for c in range(0, numbers, 2):
            d = c + 1 if c + 1 < numbers else width
            ac, bc = sample[a, c], sample[b, c]
            ad, bd = (sample[a, d], sample[b, d]) if d < width else (_ZERO, _ZERO)
            for i in range(_BLOCK):
                x, y, has_x, has_y = values[c, i], values[d, i], known[c, i], known[d, i]
                ax, ay, bx, by = x - has_x * ac, y - has_y * ad, x - has_x * bc, y - has_y * bd
                first[i] = first[i] + ax * ax + ay * ay
                second[i] = second[i] + bx * bx + by * by
        for c in range(numbers, width):
            ac, bc = sample[a, c], sample[b, c]
            for i in range(_BLOCK):
                first[i] += known[c, i] * (_MISMATCH if values[c, i] != ac else _ZERO)
                second[i] += known[c, i] * (_MISMATCH if values[c, i] != bc else _ZERO)
        for i in range(_BLOCK):
            square, row = min(first[i], second[i]), np.uint32(a if first[i] <= second[i] else b)
            which[i] = row if square < least[i] else which[i]
            least[i] = min(square, least[i])
