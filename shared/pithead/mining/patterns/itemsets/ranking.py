"""Baskets made ready for a search: frequent items only, numbered by rank, equal baskets merged, indexed by item."""

import numpy as np

from pithead.engine.arrays import Array, Bools
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.baskets import BasketPartition, Baskets
from pithead.mining.patterns.itemsets.kernels.rows import (
    WHOLE_ROW,
    gather_rows,
    index_rows,
    measure_rows,
    merge_rows,
    rank_rows,
)
from pithead.mining.patterns.itemsets.room import reused_scratch

_TRIAL_CELLS = 2**15


@record
class RankedPartition:
    """One partition's baskets of two or more frequent items, as rows (see `kernels.rows`)."""

    key: str
    length: int

    def arrays(self, space: Workspace) -> tuple[Array, Array, Array]:
        """The rows, and their index: the `ends` and `holders` of `index_rows`."""
        return _parts(space.array(self.key), self.length)


def _parts(stored: Array, length: int) -> tuple[Array, Array, Array]:
    return stored[:length], stored[length : len(stored) - length], stored[len(stored) - length :]


@record
class Ranked:
    partitions: tuple[RankedPartition, ...]
    codes: Array
    """The item code of each rank."""
    counts: Array
    cells: Array
    """For each rank, the length of its rows: up to that item, and whole."""
    longest: int
    first: int
    """Only itemsets with an item of this rank or later are wanted."""


class RowsByItem:
    """Gathers the rows that hold an item: `whole`, or up to it. They last until the thread next gathers any."""

    def __init__(self, space: Workspace, ranked: Ranked, whole: bool) -> None:
        self._space, self._whole, self._cells = space, whole, ranked.cells[:, int(whole)]
        self._sources = [partition.arrays(space) for partition in ranked.partitions]
        self._room = np.empty(0, np.int32)

    def __getitem__(self, item: int) -> Array:
        if self._cells[item] >= len(self._room):
            self._room = reused_scratch(self._space, "cells", int(self._cells[item]) + 2**16, np.int32)
        length, below = 0, WHOLE_ROW if self._whole else item
        for rows, ends, holders in self._sources:
            length += gather_rows(rows, holders[ends[item] : ends[item + 1]], below, self._room[length:])
        return self._room[:length]


def rank_baskets(runner: Runner, baskets: Baskets, min_count: int, required: Bools | None) -> Ranked:
    """Frequent items rank first, so that those with most extensions have fewest baskets. Required ones rank last."""
    codes = np.flatnonzero(baskets.counts >= min_count).astype(np.int32)
    first = 0
    if required is not None:
        first = int(np.count_nonzero(~required[codes]))
        codes = codes[np.argsort(required[codes], kind="stable")]
    ranks = np.full(len(baskets.counts), -1, np.int32)
    ranks[codes] = np.arange(len(codes))
    key = runner.space.put_array(ranks)
    partitions, cells, longest = runner.fold(rank_partition, _merge, baskets.partitions, key, len(codes))
    return Ranked(partitions, codes, baskets.counts[codes], cells, longest, first)


_Ranking = tuple[tuple[RankedPartition, ...], Array, int]


@step
def rank_partition(space: Workspace, partition: BasketPartition, ranks: str, size: int) -> _Ranking:
    offsets, items = partition.arrays(space)
    most = len(items) + partition.baskets + 2
    stored, holders = (
        reused_scratch(space, "cells", 2 * most + size, np.int32),
        reused_scratch(space, "holders", most, np.int32),
    )
    rows, fill = stored[:most], np.empty(partition.baskets, np.int32)
    ends, cells = np.zeros(size + 1, np.int32), np.zeros((size + 1, 2), np.int64)
    rows = rows[: rank_rows(offsets, items, space.array(ranks), ends, holders, fill, rows)]
    # Sparse baskets seldom repeat, and then merging costs more than it saves.
    trial = rows[:_TRIAL_CELLS].copy()
    if merge_rows(trial, np.empty(len(trial), np.int32)) < 0.8 * len(trial):
        rows = rows[: merge_rows(rows, np.empty(2 * partition.baskets, np.int32))]
    stored = stored[: 2 * len(rows) + size + 1]
    index_rows(*_parts(stored, len(rows)))
    measure_rows(rows, cells)
    ranked = RankedPartition(space.put_array(stored), len(rows))
    return (ranked,), cells[1:].cumsum(axis=1), min(size, int(np.diff(offsets).max(initial=0)))


@merge_step
def _merge(first: _Ranking, second: _Ranking) -> _Ranking:
    return first[0] + second[0], first[1] + second[1], max(first[2], second[2])
