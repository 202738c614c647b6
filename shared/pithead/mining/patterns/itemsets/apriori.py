"""Apriori and AprioriTid (Agrawal and Srikant, 1994), by count distribution (Agrawal and Shafer, 1996).

The coordinator makes each level's candidates from the level before. Workers count them in their own rows, and the
coordinator adds the counts up. Apriori reads the baskets again for every level. AprioriTid reads them once: from
then on each basket is the list of the last level's itemsets that it holds.
"""

from collections.abc import Sequence

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.patterns.itemsets.found import store_nodes
from pithead.mining.patterns.itemsets.kernels.candidates import ROW, count_in_tree, join_rows
from pithead.mining.patterns.itemsets.levels import (
    UNSEARCHED,
    Candidates,
    Level,
    as_nodes,
    candidate_tree,
    covered_by,
    generate_candidates,
)
from pithead.mining.patterns.itemsets.query import Query
from pithead.mining.patterns.itemsets.ranking import Ranked
from pithead.mining.patterns.itemsets.room import scratch, spans_of
from pithead.mining.patterns.limits.outcome import Outcome

MAX_ITEMSETS = 10_000_000
"""The coordinator holds every frequent itemset."""
MAX_LISTED = 10**9
"""AprioriTid stores four bytes for every itemset in every distinct basket."""
_STEP_CELLS = 2**22


@record
class LevelPartition:
    """The baskets in which one step counts a level's candidates: whole rows of a stored array."""

    key: str
    start: int
    end: int

    def rows(self, space: Workspace) -> Array:
        return space.array(self.key)[self.start : self.end]


def search_by_level(runner: Runner, ranked: Ranked, query: Query, expected: int) -> Outcome:
    """`expected` is the number of frequent itemsets, by which progress is shown."""
    size = len(ranked.codes)
    levels = [Level(np.zeros(size, np.int32), np.arange(size, dtype=np.int32), ranked.counts.astype(np.int32))]
    wanted = [np.arange(size) >= ranked.first]
    subsets = np.zeros((size, 1), np.int32)
    partitions = [LevelPartition(partition.key, 0, partition.length) for partition in ranked.partitions]
    listed = 0
    while len(levels) != levels_needed(query):
        lots = []
        for candidates in generate_candidates(levels[-1], subsets, ranked.first if len(levels) == 1 else 0):
            tallies = _count(runner, partitions, levels, candidates, query)
            frequent = tallies % ROW >= query.min_count
            lots.append((candidates.items[frequent], candidates.subsets[frequent], tallies[frequent]))
        if not any(len(items) for items, _, _ in lots):
            break
        items, subsets, tallies = map(np.concatenate, zip(*lots, strict=True))
        found, counts = Candidates(items, subsets), (tallies % ROW).astype(np.int32)
        cells = int((tallies // ROW).sum())
        if query.method == "apriori_tid" and len(levels) + 1 != levels_needed(query):
            listed += cells
            partitions = _rewrite(runner, partitions, levels[-1], found, listed)
        elif len(partitions) * _STEP_CELLS < cells * len(levels) and query.method == "apriori":
            partitions = [partition for halves in runner.map(halve_partition, partitions) for partition in halves]
        wanted[-1] &= ~covered_by(levels[-1], subsets, counts, query.kind)
        if len(levels) == 1:
            subsets[subsets[:, 0] < ranked.first, 0] = UNSEARCHED
        levels.append(Level(found.parents.copy(), items, counts))
        wanted.append(np.ones(len(items), bool))
        runner.advance(sum(map(len, wanted)) / expected)
    levels, wanted = levels[: query.max_length], wanted[: query.max_length]
    fragments = store_nodes(runner.space, as_nodes(levels, wanted))
    return Outcome(sum(fragment.itemsets for fragment in fragments), stored=fragments)


def levels_needed(query: Query) -> int | None:
    """Whether an itemset is closed or maximal is told by the level after its own."""
    return query.max_length and query.max_length + (query.kind != "all")


def _count(
    runner: Runner, partitions: Sequence[LevelPartition], levels: Sequence[Level], candidates: Candidates, query: Query
) -> Array:
    if not partitions:
        return np.zeros(len(candidates.items), np.int64)
    if query.method == "apriori_tid":
        return runner.fold(count_joins, np.add, partitions, _store_joins(runner.space, levels[-1], candidates))
    items, firsts = map(runner.space.put_array, candidate_tree(levels, candidates))
    return runner.fold(count_candidates, np.add, partitions, items, firsts, len(levels[0].items))


@step
def count_candidates(space: Workspace, partition: LevelPartition, items: str, firsts: str, ranks: int) -> Array:
    nodes, inner = len(space.array(items)), len(space.array(firsts)) - 1
    places, queue = np.zeros(ranks, np.int32), np.empty(nodes + 1, np.int32)
    tallies = np.zeros(nodes - inner, np.int64)
    count_in_tree(partition.rows(space), space.array(items), space.array(firsts), places, queue, tallies)
    return tallies


@step
def halve_partition(space: Workspace, partition: LevelPartition) -> list[LevelPartition]:
    """Later levels take longer, and so are shared among more steps."""
    heads = partition.start + np.flatnonzero(partition.rows(space) < 0)
    if len(heads) < 128:
        return [partition]
    middle = int(heads[len(heads) // 2])
    return [
        LevelPartition(partition.key, partition.start, middle),
        LevelPartition(partition.key, middle, partition.end),
    ]


def _store_joins(space: Workspace, level: Level, candidates: Candidates) -> tuple[str, str]:
    firsts = np.searchsorted(candidates.parents, np.arange(len(level.items) + 1)).astype(np.int32)
    return space.put_array(candidates.siblings), space.put_array(firsts)


@step
def count_joins(space: Workspace, partition: LevelPartition, joins: tuple[str, str]) -> Array:
    siblings, firsts = map(space.array, joins)
    tallies, held = np.zeros(len(siblings), np.int64), np.empty(len(siblings) + 2, np.int32)
    join_rows(partition.rows(space), siblings, firsts, np.zeros(len(firsts), np.int32), tallies, held)
    return tallies


def _rewrite(
    runner: Runner, partitions: Sequence[LevelPartition], level: Level, found: Candidates, listed: int
) -> list[LevelPartition]:
    if listed > MAX_LISTED:
        raise InputError(
            f"AprioriTid lists each basket's itemsets, and here those lists would pass {MAX_LISTED:,} entries. "
            "Choose Eclat or FP-growth, which give the same table, or raise the support.",
            "method",
        )
    joins = _store_joins(runner.space, level, found)
    return [partition for rewritten in runner.map(rewrite_rows, partitions, joins) for partition in rewritten]


@step
def rewrite_rows(space: Workspace, partition: LevelPartition, joins: tuple[str, str]) -> list[LevelPartition]:
    """Each basket as its itemsets of the new level. One left with fewer than two can hold no candidate, and goes."""
    siblings, firsts = map(space.array, joins)
    rows, places = partition.rows(space), np.zeros(len(firsts), np.int32)
    tallies = np.zeros(len(siblings), np.int64)
    join_rows(rows, siblings, firsts, places, tallies, np.empty(len(siblings) + 2, np.int32))
    joined = scratch(int((tallies // ROW).sum()) + len(rows) + 2, np.int32)
    joined = joined[: join_rows(rows, siblings, firsts, places, tallies[:0], joined)]
    if not len(joined):
        return []
    key, heads = space.put_array(joined), np.append(np.flatnonzero(joined < 0), len(joined))
    return [
        LevelPartition(key, int(heads[span.start]), int(heads[span.stop]))
        for span in spans_of(np.diff(heads), _STEP_CELLS)
    ]
