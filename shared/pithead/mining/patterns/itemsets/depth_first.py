"""Eclat (Zaki, 2000) and FP-growth (Han, Pei and Yin, 2000), in parallel by groups of items (Li et al., 2008).

An itemset belongs to its last-ranked item. The coordinator deals the items into groups of like work. A step
gathers the baskets of its group's items from every partition, and searches them on its own: see `kernels.descent`.
"""

from dataclasses import replace

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.itemsets.found import longest_in, store_nodes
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
from pithead.mining.patterns.itemsets.query import Query
from pithead.mining.patterns.itemsets.ranking import Ranked, RankedPartition
from pithead.mining.patterns.itemsets.room import PRIVATE_BYTES, reused_scratch, spans_of
from pithead.mining.patterns.itemsets.walking import ItemsetPopulation, estimate_itemsets
from pithead.mining.patterns.limits.groups import SearchLimits, search_groups
from pithead.mining.patterns.limits.outcome import UNLIMITED, Outcome, Spectrum

_KINDS = {"all": descent.ALL, "closed": descent.CLOSED, "maximal": descent.MAXIMAL}
_GROUPS = 32
_GROUP_CELLS = 2**12, 2**22


@record
class Group:
    items: Array
    counts: Array
    cells: Array


@record
class DepthFirstSearch:
    query: Query
    partitions: tuple[RankedPartition, ...]
    items: int
    longest: int
    count_only: bool


def search_depth_first(runner: Runner, ranked: Ranked, query: Query, count_only: bool = False) -> Outcome:
    limits, query = SearchLimits(query.max_results, query.max_effort), replace(query, required=None)
    search = DepthFirstSearch(query, ranked.partitions, len(ranked.codes), ranked.longest, count_only)
    groups = _group_items(ranked, query)
    return search_groups(
        runner, limits, search_group, groups, search, estimate_itemsets, ItemsetPopulation(query, ranked)
    )


def _group_items(ranked: Ranked, query: Query) -> list[Group]:
    items = (ranked.first + np.flatnonzero(ranked.counts[ranked.first :] >= query.min_count)).astype(np.int32)
    cells = ranked.cells[items, int(query.kind != "all")]
    spans = spans_of(cells, np.clip(cells.sum() // _GROUPS, *_GROUP_CELLS))
    return [Group(items[span], ranked.counts[items[span]].astype(np.int32), cells[span]) for span in spans]


@step
def search_group(space: Workspace, group: Group, search: DepthFirstSearch, limits: SearchLimits) -> Outcome:
    query = search.query
    starts = np.concatenate([[0], group.cells.cumsum()])
    max_length = min(query.max_length or search.longest, search.longest)
    trees = query.method == "fp_growth"
    room = {
        NEEDS_CELLS: int(starts[-1] + group.cells.max() * (12 if trees else 2)) + 2**18,
        NEEDS_BITS: int(group.cells.max()) // 4 + 2**16,
        NEEDS_ENTRIES: 4 * search.items + 2**14,
        # A first try makes do with an array small enough to be reused.
        NEEDS_NODES: min(
            2 * limits.found + 2**10, PRIVATE_BYTES // (12 if limits.before_forecast == UNLIMITED else 24)
        ),
    }
    while True:
        cells = reused_scratch(space, "cells", room[NEEDS_CELLS], np.int32)
        nodes = reused_scratch(space, "nodes", 3 * room[NEEDS_NODES], np.int32).reshape(-1, 3)
        fill = starts[:-1].copy()
        for partition in search.partitions:
            gather_items(*partition.arrays(space), group.items, query.kind != "all", starts, fill, cells)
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
            limits.found,
            limits.effort_for(int(starts[-1])),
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
        room[ending] *= 2 if ending in (NEEDS_CELLS, NEEDS_NODES) else 4
    nodes = nodes[:written]
    outcome = Outcome(found, effort, longest=longest_in(nodes) if query.kind == "all" else ())
    if ending == OVER_LIMIT:
        return outcome
    if search.count_only:
        # A higher threshold has other maximal itemsets, not only fewer, so their counts tell nothing of it.
        return replace(outcome, groups=1, spectrum=Spectrum() if query.kind == "maximal" else Spectrum.of(nodes[:, 2]))
    return replace(outcome, groups=1, stored=store_nodes(space, nodes))
