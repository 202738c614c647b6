"""The steps of Apriori and AprioriTid. An itemset is counted among the baskets of its last-ranked item.

Apriori reads those baskets again for every level, into a bitmap for each item. AprioriTid reads them once. From then
on it has only a table of which baskets hold which itemsets of the last level, and makes the next table from that.
"""

from collections.abc import Iterator

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.itemsets.kernels.bitmaps import DIGITS, fill_bitmaps, plan_columns
from pithead.mining.patterns.itemsets.kernels.candidates import (
    count_candidates,
    join_and_prune,
    join_bitmaps,
    number_items,
)
from pithead.mining.patterns.itemsets.kernels.frames import RANK, SUPPORT, first_entries
from pithead.mining.patterns.itemsets.kernels.rows import merge_rows, recode_rows
from pithead.mining.patterns.itemsets.levels import Level
from pithead.mining.patterns.itemsets.ranking import Ranked, RowsByItem
from pithead.mining.patterns.itemsets.room import reused_scratch

_FILE_BYTES = 2**25
_WORDS_A_MERGED_CELL = 30


@record
class TidTable:
    """Some itemsets of a level, in blocks that share an item. A block is laid out as by `kernels.bitmaps`."""

    key: str
    blocks: Array
    """Each block's itemsets, and the words of its bitmaps."""


@record
class Counting:
    ranked: Ranked
    min_count: int
    keep_tables: bool
    most_listed: int


@record
class Joining:
    """The last level, as the keys of the arrays that `join_and_prune` takes; and for AprioriTid, its tables."""

    sets: str
    eldest: str
    hashes: str
    hash_table: str
    tables: tuple[TidTable, ...]


@record
class Counted:
    found: tuple[Level, ...] = ()
    tables: tuple[TidTable, ...] = ()
    listed: int = 0
    """The bytes that the tables take."""

    def __add__(self, later: "Counted") -> "Counted":
        return Counted(self.found + later.found, self.tables + later.tables, self.listed + later.listed)


class _TableWriter:
    """Gathers blocks into files. Past the limit it only adds up their sizes, since the search is then refused."""

    def __init__(self, space: Workspace, counting: Counting) -> None:
        self._space, self._most, self._listed = space, counting.most_listed, 0
        self._tables: list[TidTable] = []
        self._blocks: list[tuple[int, int]] = []
        self._room, self._used = np.empty(0, np.int64), 0

    def block(self, itemsets: int, digits: Array) -> Array | None:
        """Room for the bitmaps of the next itemsets."""
        size = (itemsets + 1) * len(digits)
        self._listed += 8 * size
        if self._listed > self._most:
            return None
        if self._used + size > len(self._room):
            self._flush()
            self._room = reused_scratch(self._space, "table", max(size, _FILE_BYTES // 8), np.int64)
        block = self._room[self._used :][:size].reshape(itemsets + 1, len(digits))
        block[0] = digits
        self._blocks.append((itemsets, len(digits)))
        self._used += size
        return block[1:]

    def finish(self, found: Level) -> Counted:
        self._flush()
        return Counted((found,), tuple(self._tables), self._listed)

    def _flush(self) -> None:
        if self._blocks:
            self._tables.append(TidTable(self._space.put_array(self._room[: self._used]), np.array(self._blocks)))
        self._blocks, self._used = [], 0


class _Bitmaps:
    """Lays out some items' bitmaps, in room that lasts until the next call."""

    def __init__(self, space: Workspace, items: int) -> None:
        self._space, self._room = space, np.empty(0, np.int64)
        self._codes, self._columns = np.full(items + 1, -1, np.int32), np.empty(DIGITS, np.int32)

    def of(self, rows: Array, paths: Array, uses: int) -> tuple[Array, int, int]:
        """Rewrites the items in `paths` as their bitmaps' numbers. Returns the bits, words and where masks may go."""
        items = number_items(paths.reshape(-1), self._codes)
        rows = rows[: recode_rows(rows, self._codes)]
        self._codes.fill(-1)
        words, count, _ = plan_columns(rows, self._columns)
        if words > 8 and uses * words > _WORDS_A_MERGED_CELL * len(rows):
            rows = rows[: merge_rows(rows, np.empty(2 * count, np.int32))]
            words = plan_columns(rows, self._columns)[0]
        words = max(words, 1)
        if (size := (items + 2 + paths.shape[1]) * words) > len(self._room):
            self._room = reused_scratch(self._space, "bits", size + 2**16, np.int64)
        fill_bitmaps(rows, self._columns, items, words, self._room)
        return self._room, words, (items + 1) * words


@step
def count_pairs(space: Workspace, span: tuple[int, int], counting: Counting) -> Counted:
    """Every pair of frequent items is a candidate, so each item has a counter for every other."""
    size, writer = len(counting.ranked.codes), _TableWriter(space, counting)
    rows_by_item, bitmaps = RowsByItem(space, counting.ranked, whole=False), _Bitmaps(space, size)
    tally, entries, found = np.zeros(size + 1, np.int32), np.empty((size, 3), np.int32), []
    for item in range(*span):
        rows = rows_by_item[item]
        pairs = entries[: first_entries(rows, item, counting.min_count, tally[: item + 2], entries)].copy()
        found.append(pairs)
        if counting.keep_tables and len(pairs):
            bits, words, end = bitmaps.of(rows, pairs[:, RANK, None].copy(), len(pairs) ** 3)
            if (block := writer.block(len(pairs), bits[:words])) is not None:
                block[:] = bits[words:end].reshape(block.shape)
    parents, pairs = np.arange(*span, dtype=np.int32).repeat([*map(len, found)]), np.concatenate(found)
    return writer.finish(Level(parents, pairs[:, RANK].copy(), pairs[:, SUPPORT].copy()))


@step
def count_joins(space: Workspace, span: tuple[int, int], counting: Counting, joining: Joining) -> Counted:
    (start, end), eldest = span, space.array(joining.eldest)
    base = int(eldest[start])
    sets, eldest = space.array(joining.sets)[base:end].astype(np.int32), eldest[base:end] - base
    joins = int((np.arange(len(sets)) - eldest)[start - base :].sum())
    parents, siblings, counts = reused_scratch(space, "candidates", 3 * joins, np.int32).reshape(3, joins)
    hashes, table = space.array(joining.hashes), space.array(joining.hash_table)
    size = join_and_prune(sets, eldest, start - base, counting.ranked.first, hashes, table, parents, siblings)
    parents, siblings, counts = parents[:size], siblings[:size], counts[:size]

    writer = _TableWriter(space, counting)
    if joining.tables:
        _count_in_tables(space, counting, joining.tables, parents + base, siblings + base, counts, writer)
    else:
        _count_in_baskets(space, counting.ranked, sets, parents, siblings, counts)
    frequent = np.flatnonzero(counts >= counting.min_count)
    return writer.finish(Level(parents[frequent] + base, sets[siblings[frequent], -1], counts[frequent]))


def _count_in_baskets(
    space: Workspace, ranked: Ranked, sets: Array, parents: Array, siblings: Array, counts: Array
) -> None:
    rows_by_item, bitmaps = RowsByItem(space, ranked, whole=False), _Bitmaps(space, len(ranked.codes))
    starts, paths = np.flatnonzero(np.diff(sets[:, 0], prepend=-1, append=-1)), sets[:, 1:].copy()
    for _, start, end, own in _with_candidates(starts, parents):
        bits, words, masks = bitmaps.of(rows_by_item[int(sets[start, 0])], paths[start:end], own.stop - own.start)
        count_candidates(bits, words, paths, parents[own], siblings[own], masks, counts[own])


def _count_in_tables(
    space: Workspace,
    counting: Counting,
    tables: tuple[TidTable, ...],
    parents: Array,
    siblings: Array,
    counts: Array,
    writer: _TableWriter,
) -> None:
    first = 0
    for table in tables:
        itemsets, widths = table.blocks.T
        starts = first + np.concatenate([[0], itemsets.cumsum()])
        ends, first = ((itemsets + 1) * widths).cumsum(), starts[-1]
        for number, start, end, own in _with_candidates(starts, parents):
            words = int(widths[number])
            bits = space.array(table.key)[ends[number] - (end - start + 1) * words : ends[number]]
            left, right, paths = parents[own] - start, siblings[own] - start, np.arange(end - start, dtype=np.int32)
            count_candidates(bits, words, paths.reshape(-1, 1), left, right, 0, counts[own])
            frequent = (counts[own] >= counting.min_count).nonzero()[0] if counting.keep_tables else ()
            if len(frequent) and (block := writer.block(len(frequent), bits[:words])) is not None:
                join_bitmaps(bits.reshape(-1, words)[1:], left[frequent], right[frequent], block)


def _with_candidates(starts: Array, parents: Array) -> Iterator[tuple[int, int, int, slice]]:
    """Of the runs of itemsets that begin at `starts`, those with candidates: number, start, end and candidates."""
    places = parents.searchsorted(starts.astype(np.int32))
    for run in np.flatnonzero(np.diff(places)).tolist():
        yield run, starts.item(run), starts.item(run + 1), slice(places.item(run), places.item(run + 1))
