"""The rows that Lloyd's algorithm runs on: a weighted sample in one process, or partitions spread over workers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import add
from typing import Protocol

import numpy as np

from pithead.data.preparation import PreparedPartition
from pithead.engine.arrays import Floats, Ints
from pithead.engine.merging import merge_step
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.clustering.common import too_few_rows
from pithead.mining.clustering.kmeans.assignment import Assignment, Totals, nearest_squares

Ranked = tuple[Floats, Floats]
"""Rows and their scores, the highest first."""


_FEWEST_STEPS = 12
_WORK_A_STEP = 5 * 10**8
"""In rough multiplications: a few milliseconds."""
_WORK_A_SUM = 10**5
"""More for each number that a step sends back, since the coordinator merges them one step at a time."""
_LEAST_WORK_A_SUM = 3 * 10**4
"""With less, a step spends longer on the centers than on its rows."""


class Points(Protocol):
    def totals(self, centers: Floats) -> Totals: ...

    def farthest(self, centers: Floats, count: int) -> Floats:
        """Up to `count` rows that lie on no center, the farthest first."""

    def distinct(self, count: int) -> Floats:
        """`count` different rows, or as many as there are."""


class WeightedSample:
    """Rows in memory, each standing for `weights` rows of the data."""

    def __init__(self, rows: Floats, weights: Ints) -> None:
        self.rows, self.weights = rows, weights
        self._latest: Assignment | None = None

    @staticmethod
    def part_of(rows: Floats, random: np.random.Generator) -> "WeightedSample":
        """A random 70% of the rows, to fit afresh when measuring stability."""
        part = rows[random.random(len(rows)) < 0.7]
        return WeightedSample(part, np.ones(len(part), np.int64))

    def labels(self, centers: Floats) -> Ints:
        return self._assignment(len(centers)).update(centers).copy()

    def totals(self, centers: Floats) -> Totals:
        return self._assignment(len(centers)).totals(centers)

    def farthest(self, centers: Floats, count: int) -> Floats:
        return highest(self.rows, nearest_squares(self.rows, centers)[1], count)[0]

    def distinct(self, count: int) -> Floats:
        return distinct_rows(self.rows, count)

    def _assignment(self, k: int) -> Assignment:
        if self._latest is None or self._latest.k != k:
            buffer = np.empty(Assignment.size([self.rows], k), np.uint8)
            self._latest = Assignment([self.rows], k, buffer, False, self.weights)
        return self._latest


@dataclass(frozen=True)
class Partitioned:
    """Each call is one round."""

    runner: Runner
    partitions: Sequence[PreparedPartition]

    def totals(self, centers: Floats) -> Totals:
        return self.runner.fold(assign_partitions, add, self._groups(centers), centers)

    def labels(self, centers: Floats) -> list[str]:
        """Each partition's, as a stored array. They cost almost nothing if the last round used these centers."""
        return list(chain.from_iterable(self.runner.map(label_partitions, self._groups(centers), centers)))

    def farthest(self, centers: Floats, count: int) -> Floats:
        return self.runner.fold(farthest_in_partition, partial(merge_ranked, count), self.partitions, centers, count)[0]

    def distinct(self, count: int) -> Floats:
        return self.runner.fold(distinct_in_partition, partial(merge_distinct, count), self.partitions, count)

    def _groups(self, centers: Floats) -> list[list[str]]:
        """A step that mostly skips rows can cost less than its messages, so it takes a few partitions at once."""
        k, width = centers.shape
        work = sum(partition.rows for partition in self.partitions) * (width + 8) * (k + 24)
        fewest = min(_FEWEST_STEPS, 2 * max(1, work // (2 * _LEAST_WORK_A_SUM * centers.size)))
        steps = min(len(self.partitions), max(fewest, work // (_WORK_A_STEP + _WORK_A_SUM * centers.size)))
        return [[self.partitions[n].key for n in group] for group in np.array_split(range(len(self.partitions)), steps)]


@contextmanager
def remembered(space: Workspace, keys: list[str], k: int) -> Iterator[Assignment]:
    """The assignment of some partitions, as the last step on this machine left it."""
    partitions = [space.array(key) for key in keys]
    with space.memo(f"k-means {k} {keys}", Assignment.size(partitions, k)) as memo:
        yield Assignment(partitions, k, memo.buffer, memo.intact)


@step
def assign_partitions(space: Workspace, keys: list[str], centers: Floats) -> Totals:
    with remembered(space, keys, len(centers)) as assignment:
        return assignment.totals(centers)


@step
def label_partitions(space: Workspace, keys: list[str], centers: Floats) -> list[str]:
    with remembered(space, keys, len(centers)) as assignment:
        assignment.update(centers)
        return [space.put_array(labels) for labels in assignment.by_partition()]


@step
def farthest_in_partition(space: Workspace, partition: PreparedPartition, centers: Floats, count: int) -> Ranked:
    rows = partition.matrix(space)
    return highest(rows, nearest_squares(rows, centers)[1], count)


@step
def distinct_in_partition(space: Workspace, partition: PreparedPartition, count: int) -> Floats:
    return distinct_rows(partition.matrix(space), count)


def highest(rows: Floats, scores: Floats, count: int) -> Ranked:
    """Up to `count` rows with scores above zero. Of equal scores, the first rows win."""
    cut = np.partition(scores, -count)[-count] if count < len(scores) else 0
    found = np.flatnonzero(scores >= cut if cut > 0 else scores > 0)
    found = found[np.argsort(-scores[found], kind="stable")[:count]]
    return rows[found], scores[found]


@merge_step
def merge_ranked(count: int, some: Ranked, more: Ranked) -> Ranked:
    return highest(np.concatenate([some[0], more[0]]), np.concatenate([some[1], more[1]]), count)


@merge_step
def merge_distinct(count: int, some: Floats, more: Floats) -> Floats:
    return distinct_rows(np.concatenate([some, more]), count)


def distinct_rows(rows: Floats, count: int) -> Floats:
    """The first `count` different rows, or as many as there are."""
    found = rows[:0]
    while len(rows):
        batch = np.concatenate([found, rows[: 4 * count]]) + 0.0  # Adding zero turns -0 into 0.
        firsts = np.unique(batch.view(f"V{batch.strides[0]}"), return_index=True)[1]
        found = batch[np.sort(firsts)[:count]]
        if len(found) == count:
            break
        rows = rows[nearest_squares(rows, found)[1] > 0]
    return found


def require_distinct(points: Points, k: int) -> Floats:
    """`k` different rows, or an `InputError`."""
    found = points.distinct(k)
    if len(found) < k:
        raise too_few_rows(k, len(found))
    return found
