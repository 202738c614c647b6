"""Eclat (Zaki, 2000) and FP-growth (Han, Pei and Yin, 2000), in parallel by groups of items (Li et al., 2008).

An itemset belongs to its last-ranked item. The coordinator deals the items into groups of like work. A step
gathers the baskets of its group's items from every shard, and searches them on its own: see `kernels.descent`.
"""

from dataclasses import replace

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.itemsets.found import Spectrum, longest_in, store_nodes
from pithead.mining.patterns.itemsets.kernels import descent
from pithead.mining.patterns.itemsets.kernels.frames import (
    FRAME,
    NEEDS_BITS,
    NEEDS_CELLS,
    NEEDS_ENTRIES,
    NEEDS_NODES,
    OVER_LIMIT,
    TOP,
)
from pithead.mining.patterns.itemsets.kernels.rows import gather_items
from pithead.mining.patterns.itemsets.query import Outcome, OverLimitError, Query
from pithead.mining.patterns.itemsets.ranking import Ranked, Shard
from pithead.mining.patterns.itemsets.room import PRIVATE_BYTES, reused_scratch, spans_of

_KINDS = {"all": descent.ALL, "closed": descent.CLOSED, "maximal": descent.MAXIMAL}
_GROUPS = 32
_GROUP_CELLS = 2**12, 2**22


@record
class Group:
    items: Array
    counts: Array
    cells: Array


@record
class Search:
    query: Query
    shards: tuple[Shard, ...]
    items: int
    longest: int
    count_only: bool


def search_depth_first(runner: Runner, ranked: Ranked, query: Query, count_only: bool = False) -> Outcome:
    def merge(first: Outcome, second: Outcome) -> Outcome:
        spectrum = first.spectrum + second.spectrum if count_only else first.spectrum
        itemsets, effort = first.itemsets + second.itemsets, first.effort + second.effort
        longest = max(first.longest, second.longest, key=len)
        # Raising here ends the round, so the groups still waiting are never searched.
        return _within_limits(Outcome(itemsets, effort, first.pieces + second.pieces, spectrum, longest), query)

    search = Search(replace(query, required=None), ranked.shards, len(ranked.codes), ranked.longest, count_only)
    groups = _group_items(ranked, query)
    return _within_limits(runner.fold(search_group, merge, groups, search), query) if groups else Outcome()


def _within_limits(outcome: Outcome, query: Query) -> Outcome:
    if outcome.itemsets > query.max_results or outcome.effort > query.max_effort:
        raise OverLimitError(outcome)
    return outcome


def _group_items(ranked: Ranked, query: Query) -> list[Group]:
    items = (ranked.first + np.flatnonzero(ranked.counts[ranked.first :] >= query.min_count)).astype(np.int32)
    cells = ranked.cells[items, int(query.kind != "all")]
    spans = spans_of(cells, np.clip(cells.sum() // _GROUPS, *_GROUP_CELLS))
    return [Group(items[span], ranked.counts[items[span]].astype(np.int32), cells[span]) for span in spans]


@step
def search_group(space: Workspace, group: Group, search: Search) -> Outcome:
    query = search.query
    starts = np.concatenate([[0], group.cells.cumsum()])
    max_length = min(query.max_length or search.longest, search.longest)
    trees = query.method == "fp_growth"
    room = {
        NEEDS_CELLS: int(starts[-1] + group.cells.max() * (12 if trees else 2)) + 2**18,
        NEEDS_BITS: int(group.cells.max()) // 4 + 2**16,
        NEEDS_ENTRIES: 4 * search.items + 2**14,
        NEEDS_NODES: min(2 * query.max_results + 2**10, PRIVATE_BYTES // 12),
    }
    while True:
        cells = reused_scratch(space, "cells", room[NEEDS_CELLS], np.int32)
        nodes = reused_scratch(space, "nodes", 3 * room[NEEDS_NODES], np.int32).reshape(-1, 3)
        fill = starts[:-1].copy()
        for shard in search.shards:
            gather_items(*shard.arrays(space), group.items, query.kind != "all", starts, fill, cells)
        frames = np.zeros((max_length + 2, FRAME), np.int64)
        frames[0, TOP] = starts[-1]
        ending, written, found, effort = descent.descend(
            group.items,
            group.counts,
            starts,
            query.min_count,
            max_length,
            _KINDS[query.kind],
            trees,
            not search.count_only,
            query.max_results,
            query.max_effort,
            frames,
            reused_scratch(space, "entries", 3 * room[NEEDS_ENTRIES], np.int32).reshape(-1, 3),
            np.zeros(search.items + 1, np.int32),
            np.full(search.items + 1, -1, np.int32),
            cells,
            reused_scratch(space, "bits", room[NEEDS_BITS], np.int64),
            nodes,
        )
        if ending not in room:
            break
        room[ending] *= 2 if ending == NEEDS_CELLS else 4
    nodes = nodes[:written]
    outcome = Outcome(found, effort, longest=longest_in(nodes) if query.kind == "all" else ())
    if ending == OVER_LIMIT:
        return outcome
    if search.count_only:
        return replace(outcome, spectrum=Spectrum.of(nodes))
    return replace(outcome, pieces=store_nodes(space, nodes))
