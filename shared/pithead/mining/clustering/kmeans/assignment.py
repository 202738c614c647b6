"""The assignment step for rows in one process, which after the first call works only on rows that may have moved."""

import math

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record
from pithead.mining.clustering.kmeans.lanes import SQUARE
from pithead.mining.clustering.kmeans.nearest_kernels import add_drift, distances_to_own, reassign
from pithead.mining.clustering.kmeans.sum_kernels import read_sums, survey, transfer

UNWEIGHTED = np.empty(0, np.int64)

_MOST_DIGITS = 8


@record
class Totals:
    """What a center update needs to know of the rows."""

    sizes: Ints
    sums: Floats
    sse: float

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.sizes + other.sizes, self.sums + other.sums, self.sse + other.sse)


def nearest_centers(rows: Floats, centers: Floats) -> Ints:
    """Each row's nearest center, and on a tie the first. Both arrays are C-order."""
    labels, moved, left = np.zeros((3, len(rows)), np.int32)
    leads = np.zeros(len(rows), np.float32)
    reassign(rows, centers, _middle(centers), np.zeros(len(centers)), labels, leads, moved, left)
    return labels


def nearest_squares(rows: Floats, centers: Floats) -> tuple[Ints, Floats]:
    """`nearest_centers`, and the squared distances to them."""
    labels = nearest_centers(rows, centers)
    return labels, distances_to_own(rows, centers, labels)


class Assignment:
    """Its answers depend on the rows and the given centers alone, to the bit, whatever centers came before.

    All that it remembers lies in one buffer, so that another process can carry on from it.
    """

    def __init__(self, rows: Floats, k: int, buffer: Array, intact: bool, weights: Ints = UNWEIGHTED) -> None:
        self.rows, self.k, self.weights = rows, k, weights
        self._bits = 62 - (int(weights.sum()) if len(weights) else len(rows)).bit_length()
        views, start = [], 0
        for kind, shape in _layout(rows, k):
            views.append(np.ndarray(shape, kind, buffer, start))
            start += views[-1].nbytes
        digits, self._survey, self._centers, self._drift, self._sizes, self.labels, self._leads = views
        if not intact:
            self._survey[:] = survey(rows.reshape(-1))
            if weights.max(initial=1) > 1:
                self._survey[2] = (np.einsum("ij,ij->i", rows, rows) * weights).sum()

        least, greatest, self._squares = self._survey.tolist()
        places = min(max(1, math.ceil((greatest - least + 53) / self._bits)), _MOST_DIGITS)
        self._scale = 2.0 ** (self._bits - max(greatest, -900))
        self._digits = np.ndarray((*digits.shape[:2], places, SQUARE), np.int64, digits)
        if not intact:
            # Every row starts in a spare cluster, with no lead.
            self.labels[:] = k
            self._centers[:] = self._drift[:] = self._sizes[:] = self._digits[:] = self._leads[:] = 0
            self._centers[0, 0] = np.nan

    @staticmethod
    def size(rows: Floats, k: int) -> int:
        """The bytes that its buffer needs."""
        return sum(np.dtype(kind).itemsize * math.prod(shape) for kind, shape in _layout(rows, k))

    def update(self, centers: Floats) -> Ints:
        """Assigns the rows to `centers`. The labels returned change with the next call."""
        if not math.isnan(self._centers[0, 0]):
            add_drift(self._centers, centers, self._drift)
        self._centers[:] = centers
        moved, left = np.empty((2, len(self.rows)), np.int32)
        count = reassign(self.rows, centers, _middle(centers), self._drift, self.labels, self._leads, moved, left)
        base = 2.0**self._bits
        transfer(
            self.rows, self.weights, moved[:count], left, self.labels, self._scale, base, self._sizes, self._digits
        )
        return self.labels

    def totals(self, centers: Floats) -> Totals:
        self.update(centers)
        sums = np.empty_like(centers)
        sse = self._squares - read_sums(self._digits, self._scale, 2.0**self._bits, centers, self._sizes, sums)
        if not sse > 1e-7 * self._squares:
            # Far from zero, that difference has few good digits left.
            squares = distances_to_own(self.rows, centers, self.labels)
            sse = float((squares * self.weights if len(self.weights) else squares).sum())
        return Totals(self._sizes[: self.k].copy(), sums, sse)


def _layout(rows: Floats, k: int) -> list[tuple[type, tuple[int, ...]]]:
    count, width = rows.shape
    return [
        (np.int64, (k + 1, math.ceil(width / SQUARE), _MOST_DIGITS, SQUARE)),
        (np.float64, (3,)),
        (np.float64, (k, width)),
        (np.float64, (k + 1,)),
        (np.int64, (k + 1,)),
        (np.int32, (count,)),
        (np.float32, (count,)),
    ]


def _middle(centers: Floats) -> Floats:
    """An origin near most rows, where float32 is at its most precise. A median, since outliers get centers too."""
    middle: Floats = np.sort(centers, axis=0)[len(centers) // 2]
    return middle
