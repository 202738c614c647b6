"""Sums of rows by cluster, in fixed point.

A float sum depends on the order of its terms, so adding and removing only the rows that moved would make a
center depend on what a worker remembers. Here each value is cut into a few integer digits, whose sums are exact.
"""

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.kernels import kernel
from pithead.mining.clustering.kmeans.lanes import SQUARE, load_cells, move_digit
from pithead.mining.clustering.kmeans.nearest_kernels import prefetch_row


@kernel(fastmath={"reassoc", "contract"})
def survey(cells: Floats) -> tuple[np.int64, np.int64, float]:
    """The least and greatest binary exponents, zeros aside, and the sum of squares."""
    patterns = cells.view(np.uint64)
    least, greatest, squares = ~np.uint64(0), np.uint64(0), 0.0
    for cell in range(len(cells)):
        magnitude = patterns[cell] << np.uint64(1)
        # Zero wraps round to the largest value.
        least, greatest = min(least, magnitude - np.uint64(1)), max(greatest, magnitude)
        squares += cells[cell] * cells[cell]
    return np.int64(least >> np.uint64(53)) - 1022, np.int64(greatest >> np.uint64(53)) - 1022, squares


@kernel
def transfer(
    rows: Floats,
    weights: Ints,
    moved: Ints,
    left: Ints,
    labels: Ints,
    scale: float,
    base: float,
    sizes: Ints,
    digits: Ints,
) -> None:
    """Takes each moved row from the cluster it left to its new one. Without `weights`, each row counts once.

    `digits[cluster, group, place]` sums a digit of `value * scale`, the whole part first, for a group of columns.
    """
    width, groups, places = rows.shape[1], digits.shape[1], digits.shape[2]
    for move in range(len(moved)):
        prefetch_row(rows, moved[min(move + 12, len(moved) - 1)])
        row = np.uint32(moved[move])
        old, new = np.uint32(left[move]), np.uint32(labels[row])
        weight = weights[row] if len(weights) else 1
        sizes[old] -= weight
        sizes[new] += weight
        for group in range(groups):
            rest = load_cells(rows, row * width + group * SQUARE, width - group * SQUARE, scale)
            source, target = (old * groups + group) * places, (new * groups + group) * places
            for place in range(places):
                rest = move_digit(rest, base, weight, digits, (source + place) * SQUARE, (target + place) * SQUARE)


@kernel
def read_sums(digits: Ints, scale: float, base: float, centers: Floats, sizes: Ints, sums: Floats) -> float:
    """Fills `sums`, and returns what the rows' sum of squares exceeds their squared distances to `centers` by."""
    explained, down, unscale = 0.0, 1 / base, 1 / scale
    for cluster in range(len(centers)):
        for column in range(centers.shape[1]):
            total = 0.0
            for place in range(digits.shape[2] - 1, -1, -1):
                total = total * down + digits[cluster, column // SQUARE, place, column % SQUARE]
            sums[cluster, column] = total * unscale
            center = centers[cluster, column]
            explained += center * (2 * sums[cluster, column] - sizes[cluster] * center)
    return explained
