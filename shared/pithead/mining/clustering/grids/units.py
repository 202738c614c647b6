"""CLIQUE's search for dense units, level by level, as Apriori searches for itemsets.

A unit is one interval in each of a few columns, written as rising items: `column * intervals + interval`.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, islice

import numpy as np

from pithead.data.preparation import PreparedPartition
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError

Unit = tuple[int, ...]

MAX_CANDIDATES = 200_000

_READABLE_UNITS = 12_000


@record
class Intervals:
    lows: Floats
    widths: Floats
    count: int

    def of(self, values: Floats) -> Ints:
        """Each value's interval, a row for each column; -1 if it is off the grid."""
        scaled = ((values - self.lows) / self.widths).T
        inside = (scaled >= -1e-9) & (scaled <= self.count + 1e-9)
        return np.where(inside, scaled.clip(0, self.count - 1), -1).astype(np.int8, order="C")


@dataclass(frozen=True)
class DenseUnits:
    counts: dict[Unit, int]
    least: float
    """The rows that a dense unit holds at least."""
    pruned: int
    """How many subspaces were dropped by description length."""


@step
def count_units(space: Workspace, partition: PreparedPartition, intervals: Intervals, units: Ints) -> Ints:
    """By a bitmap of the partition's rows for each item."""
    places, counts = intervals.of(partition.matrix(space)), np.zeros(len(units), np.int64)
    items, units = np.unique(units, return_inverse=True)
    bitmaps = np.zeros((len(items), -(-partition.rows // 64)), np.uint64)
    for bitmap, item in zip(bitmaps.view(np.uint8), items, strict=True):
        bits = np.packbits(places[item // intervals.count] == item % intervals.count)
        bitmap[: len(bits)] = bits
    batch = max(1, 2**15 // bitmaps.shape[1])
    for start in range(0, len(units), batch):
        shared = bitmaps[units[start : start + batch, 0]]
        for column in units[start : start + batch, 1:].T:
            shared &= bitmaps[column]
        counts[start : start + batch] = np.bitwise_count(shared).sum(axis=1)
    return counts


def find_dense_units(
    runner: Runner,
    partitions: Sequence[PreparedPartition],
    intervals: Intervals,
    least: float,
    may_raise: bool,
    most_columns: int,
    prune: bool,
) -> DenseUnits:
    """With `may_raise`, the threshold rises when there are too many units. Nothing above it is lost."""
    dense: dict[Unit, int] = {}
    pruned = 0
    candidates: list[Unit] = [(item,) for item in range(len(intervals.lows) * intervals.count)]
    for level in range(1, most_columns + 1):
        counts = runner.fold(count_units, np.add, partitions, intervals, np.array(candidates, np.int32)).tolist()
        # With few columns, even a uniform background fills every unit past the threshold.
        half = math.comb(len(intervals.lows), level) * intervals.count**level // 2
        background = sorted(counts)[-half] if level > 1 and half <= len(counts) else 0
        floor = background + 2.5 * background**0.5
        dense |= {unit: count for unit, count in zip(candidates, counts, strict=True) if count >= max(least, floor)}
        runner.advance(level / most_columns)
        if may_raise and level > 2 and len(counts) > _READABLE_UNITS:
            least = max(least, sorted(counts)[-_READABLE_UNITS] + 1)
            dense = {unit: count for unit, count in dense.items() if count >= least}
        if prune and level > 1:
            dropped = _poorly_covered(dense, level, intervals.count)
            dense = {unit: count for unit, count in dense.items() if _subspace(unit, intervals.count) not in dropped}
            pruned += len(dropped)
        if level == most_columns:
            break
        while len(candidates := _extend(dense, level, intervals.count)) > MAX_CANDIDATES:
            if not may_raise:
                raise InputError(
                    f"At this density there are over {MAX_CANDIDATES:,} candidate units in {level + 1} columns. "
                    "Raise the density or leave it empty, prune subspaces, or choose fewer columns.",
                    "density",
                )
            least *= 1.3
            dense = {unit: count for unit, count in dense.items() if count >= least}
        if not candidates:
            break
    return DenseUnits(dense, least, pruned)


def _subspace(unit: Unit, intervals: int) -> tuple[int, ...]:
    return tuple(item // intervals for item in unit)


def _poorly_covered(dense: dict[Unit, int], level: int, intervals: int) -> set[tuple[int, ...]]:
    """The subspaces of that many columns to prune. A subspace's coverage is the rows in its dense units."""
    coverage = Counter[tuple[int, ...]]()
    for unit, count in dense.items():
        if len(unit) == level:
            coverage[_subspace(unit, intervals)] += count
    ranked = coverage.most_common()
    return {subspace for subspace, _ in ranked[shortest_cut(np.array([rows for _, rows in ranked])) :]}


def shortest_cut(coverages: Ints) -> int:
    """How many of the falling coverages to keep: the kept and the pruned are each coded as a mean and differences."""

    def bits(group: Ints) -> float:
        mean = math.ceil(group.mean()) if len(group) else 0
        return math.log2(1 + mean) + float(np.log2(1 + np.abs(group - mean)).sum())

    # A cluster needs every one of its projections, and their coverages differ: so a cut falls only at a wide gap.
    cuts = [len(coverages), *(np.flatnonzero(2 * coverages[1:] < coverages[:-1]) + 1).tolist()]
    return min(cuts, key=lambda cut: bits(coverages[:cut]) + bits(coverages[cut:]))


def _extend(dense: dict[Unit, int], level: int, intervals: int) -> list[Unit]:
    """Units of one more column whose every projection is dense; or, if there are too many, just too many."""
    units = (unit for unit in dense if len(unit) == level)
    joined = (
        (*first, second[-1])
        for _, siblings in groupby(units, lambda unit: unit[:-1])
        for first, second in combinations(siblings, 2)
        if first[-1] // intervals != second[-1] // intervals
    )
    possible = (unit for unit in joined if all(part in dense for part in combinations(unit, level)))
    return list(islice(possible, MAX_CANDIDATES + 1))
