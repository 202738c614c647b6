"""A grid of equal cells of which only the occupied are stored, each under one integer code."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from pithead.data.preparation import Block, sample_rows
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner

OUTSIDE = -1

_MARGIN = 16
"""Codes stay clear of the edge, so that neighbors and wavelets never wrap into another column."""
_SAMPLED_ROWS = 30_000


@record
class Lattice:
    origin: Floats
    sides: Floats

    @property
    def strides(self) -> Ints:
        return 1 << self._bits * np.arange(len(self.origin))

    @property
    def _bits(self) -> int:
        return min(24, 62 // len(self.origin))

    @staticmethod
    def around(middle: Floats, sides: Floats) -> "Lattice":
        """With `middle` in the middle of a cell, and room for hundreds of cells or more on every side."""
        return Lattice(middle - sides * (2 ** (Lattice(middle, sides)._bits - 1) + 0.5), sides)

    def halved(self) -> "Lattice":
        return Lattice(self.origin + self.sides * 2 ** (self._bits - 2), self.sides / 2)

    def scaled(self, values: Floats) -> Floats:
        return (values - self.origin) / self.sides

    def codes(self, values: Floats) -> Ints:
        scaled = self.scaled(values)
        inside = ((scaled >= _MARGIN) & (scaled < 2**self._bits - _MARGIN)).all(axis=1)
        return np.where(inside, np.where(inside[:, None], scaled, 0).astype(np.int64) @ self.strides, OUTSIDE)

    def coordinates(self, codes: Ints) -> Ints:
        coordinates: Ints = codes[:, None] // self.strides % 2**self._bits
        return coordinates

    def neighbors(self, codes: Ints, among: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The places of cells that touch, if only at a corner, in `codes` and in the sorted `among`."""
        for direction in product((0, -1, 1), repeat=len(self.origin)):
            if any(direction):
                yield find(codes + np.array(direction) @ self.strides, among)


def find(codes: Ints, among: Ints) -> tuple[Ints, Ints]:
    """The places of the codes that are in the sorted `among`, and their places there."""
    places = np.searchsorted(among, codes)
    inside = np.flatnonzero(places < len(among))
    found = inside[among[places[inside]] == codes[inside]]
    return found, places[found]


def add_up(codes: Ints, weights: Floats | Ints | None = None) -> tuple[Ints, Floats]:
    """The distinct codes, sorted, each with its total."""
    distinct, which = np.unique(codes, return_inverse=True)
    return distinct, np.bincount(which, weights, len(distinct)).astype(np.float64)


def choose_lattice(
    runner: Runner, blocks: Sequence[Block], cells: int | None, most: int, seed: int
) -> tuple[Lattice, int, float]:
    """A lattice, its cells across the widest column, and the rows in a typical row's cell.

    Unless `cells` is given, it is the finest at which counts are still large enough to tell density from chance.
    """
    sample, _ = sample_rows(runner, blocks, _SAMPLED_ROWS, seed, 0)
    rows = sum(block.rows for block in blocks)
    low, middle, high = np.quantile(sample, [0.005, 0.5, 0.995], axis=0, method="nearest")
    span = float((high - low).max() or np.ptp(sample, axis=0).max() or 1)
    steps = np.array([_step_of(column) for column in sample.T])
    # In one column a single thin cell cuts a cluster in two, so counts must be steadier there.
    wanted = max(4, 0.7 * rows ** (1 / 3) if len(middle) > 1 else rows ** (2 / 3) / 2)

    def tried(across: int) -> tuple[Lattice, int, float]:
        # Whole steps of a column of whole numbers go in each cell, or some cells would be empty for no reason.
        sides = np.where(steps > 0, steps * np.maximum(1, np.round(span / across / np.where(steps, steps, 1))), 0)
        lattice = Lattice.around(middle + sides / 8, np.where(steps > 0, sides, span / across))
        _, which, counts = np.unique(lattice.codes(sample), return_inverse=True, return_counts=True)
        return lattice, across, 1 + (float(np.median(counts[which])) - 1) * rows / len(sample)

    best = tried(cells or 3)
    while not cells and best[1] < most:
        finer = tried(min(most, max(best[1] + 1, round(best[1] * 1.15))))
        if finer[2] < wanted:
            break
        best = finer
    return best


def _step_of(column: Floats) -> float:
    """The spacing of a column whose values are evenly spaced, such as counts or ratings; otherwise 0."""
    gaps = np.diff(np.unique(column))
    step = float(gaps.min()) if len(gaps) >= 4 else 0.0
    return step if step and np.median(gaps) < step * 1.001 else 0.0
