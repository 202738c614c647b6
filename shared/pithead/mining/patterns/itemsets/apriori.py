"""Apriori and AprioriTid (Agrawal and Srikant, 1994), by candidate distribution (Agrawal and Shafer, 1996).

A round makes one level. The coordinator cuts the last level into spans of like work. A step joins its span's itemsets
into candidates, prunes those with an infrequent subset, and counts the rest: see `level_counting`.
"""

import numpy as np

from pithead.engine.arrays import Array, random_for
from pithead.engine.runner import Runner
from pithead.errors import InputError
from pithead.mining.patterns.itemsets.found import store_nodes
from pithead.mining.patterns.itemsets.level_counting import Counted, Counting, Joining, count_joins, count_pairs
from pithead.mining.patterns.itemsets.levels import Level, as_nodes, run_starts, sift
from pithead.mining.patterns.itemsets.query import Query
from pithead.mining.patterns.itemsets.ranking import Ranked
from pithead.mining.patterns.itemsets.room import spans_of
from pithead.mining.patterns.limits.outcome import Outcome

MAX_ITEMSETS = 10_000_000
"""The coordinator holds every frequent itemset."""
MAX_LISTED = 2**32
"""The bytes that AprioriTid may store, to tell which baskets hold which itemsets."""
_STEPS = 8
# Work is in words of bitmap.
_STEP_WORK = 2**25, 2**28
_WORK_A_JOIN, _WORK_A_CELL, _WORK_AN_ITEM = 100, 20, 200_000


def search_by_level(runner: Runner, ranked: Ranked, query: Query, expected: int) -> Outcome:
    """`expected` is the number of frequent itemsets, by which progress is shown."""
    size = len(ranked.codes)
    levels = [Level(np.zeros(size, np.int32), np.arange(size, dtype=np.int32), ranked.counts.astype(np.int32))]
    sets, counted, listed = np.arange(size, dtype=np.min_scalar_type(size))[:, None], Counted(), 0
    item_hashes = hashes = random_for(0, 0).integers(2**40, size=size)

    def merge(first: Counted, second: Counted) -> Counted:
        return _within_limit(first + second, listed)

    while len(levels) != levels_needed(query):
        keep = query.method == "apriori_tid" and len(levels) + 1 != levels_needed(query)
        counting = Counting(ranked, query.min_count, keep, MAX_LISTED - listed)
        eldest = levels[-1].eldest()
        if not (spans := _spans(ranked, sets, eldest)):
            break
        if len(levels) == 1:
            counted = runner.fold_in_order(count_pairs, merge, spans, counting)
        else:
            put = runner.space.put_array
            joining = Joining(put(sets), put(eldest), put(item_hashes), put(_hash_table(hashes)), counted.tables)
            counted = runner.fold_in_order(count_joins, merge, spans, counting, joining)
        listed += _within_limit(counted, listed).listed
        level = Level.of(counted.found)
        if not len(level.items):
            break
        levels.append(level)
        sets = np.column_stack([sets.take(level.parents, axis=0), level.items.astype(sets.dtype)])
        hashes = hashes.take(level.parents) + item_hashes.take(level.items)
        runner.advance(sum(len(level.items) for level in levels) / expected)
    wanted = sift(levels, query.kind, ranked.first)
    fragments = store_nodes(runner.space, as_nodes(levels[: query.max_length], wanted[: query.max_length]))
    return Outcome(sum(fragment.itemsets for fragment in fragments), stored=fragments)


def levels_needed(query: Query) -> int | None:
    """Whether an itemset is closed or maximal is told by the level after its own."""
    return query.max_length and query.max_length + (query.kind != "all")


def _spans(ranked: Ranked, sets: Array, eldest: Array) -> list[tuple[int, int]]:
    """Runs of the itemsets that have anything to be joined with."""
    joins, cells = np.arange(len(sets)) - eldest, ranked.cells[:, 0]
    joined = np.flatnonzero((joins > 0) & (sets[:, 0] >= ranked.first))
    items = sets[:, 0].take(joined)
    work = np.zeros(len(joined), np.int64)
    if sets.shape[1] > 1:
        work = joins[joined] * (_WORK_A_JOIN + np.minimum(ranked.counts, cells // 2) // 64).take(items)
    leads = np.flatnonzero(run_starts(items) == np.arange(len(items)))
    work[leads] += _WORK_AN_ITEM + _WORK_A_CELL * cells[items[leads]]
    spans = spans_of(work, np.clip(work.sum() // _STEPS + 1, *_STEP_WORK))
    return [(int(joined[span.start]), int(joined[span.stop - 1]) + 1) for span in spans]


def _hash_table(hashes: Array) -> Array:
    """A bit for each hash, with so many to spare that under one in eight is set."""
    table = np.zeros(64 << (len(hashes) // 8).bit_length(), bool)
    table[hashes & (len(table) - 1)] = True
    return np.packbits(table, bitorder="little").view("<i8")


def _within_limit(counted: Counted, listed_before: int) -> Counted:
    if listed_before + counted.listed > MAX_LISTED:
        raise InputError(
            f"AprioriTid stores which baskets hold each itemset, and here that would pass {MAX_LISTED / 2**30:.0f} GB. "
            "Choose Eclat or FP-growth, which give the same table, or raise the support.",
            "method",
        )
    return counted
