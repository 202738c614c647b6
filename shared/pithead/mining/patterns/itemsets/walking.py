"""Estimates of a search's size, for the `forecast`. Each comes from some walks that start at one random item."""

import numpy as np

from pithead.engine.arrays import random_for
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.itemsets.kernels.bitmaps import DIGITS, fill_bitmaps, plan_columns
from pithead.mining.patterns.itemsets.kernels.rows import recode_rows, tally_rows
from pithead.mining.patterns.itemsets.kernels.walks import walk_up
from pithead.mining.patterns.itemsets.query import Query
from pithead.mining.patterns.itemsets.ranking import Ranked, RowsByItem
from pithead.mining.patterns.itemsets.room import PRIVATE_BYTES, reused_scratch
from pithead.mining.patterns.limits.forecast import Estimates, Sampler

_WALKS = 8, 256


@record
class ItemsetPopulation:
    query: Query
    ranked: Ranked


@step
def estimate_itemsets(space: Workspace, sampler: Sampler, population: ItemsetPopulation) -> Estimates:
    """All itemsets are at least as many as the closed ones. Where they are far more, they are quick to count."""
    query, ranked, random = population.query, population.ranked, random_for(0, sampler.number)
    spare = np.maximum(ranked.counts - query.min_count + 1, 0) * (np.arange(len(ranked.counts)) >= ranked.first)

    def walk_from(item: int) -> tuple[float, int]:
        return _walk_from(space, item, query, ranked, random)

    return sampler.estimates(random, spare * (1 + ranked.cells[:, 1] / ranked.counts), walk_from)


def _walk_from(
    space: Workspace, item: int, query: Query, ranked: Ranked, random: np.random.Generator
) -> tuple[float, int]:
    """The sets with this item, each shared among its required items; and the effort."""
    rows, tally = RowsByItem(space, ranked, whole=True)[item], np.zeros(len(ranked.counts) + 1, np.int32)
    effort = 50_000 + 5 * (len(rows) + len(tally))
    tally_rows(rows, tally)
    count = tally[item + 1] = ranked.counts[item]
    perfect = np.flatnonzero(tally[1:] == count)
    live = np.flatnonzero((tally[1:] >= query.min_count) & (tally[1:] < count))

    codes, columns = np.full(len(tally), -1, np.int32), np.empty(DIGITS, np.int32)
    codes[live + 1] = np.arange(len(live))
    rows = rows[: recode_rows(rows, codes)]
    words = plan_columns(rows, columns)[0]
    size = (len(live) + 3) * words
    if 8 * size > PRIVATE_BYTES // 8:
        # To leave out an item with many sparse rows only lowers the estimate.
        return 0, effort
    bits = reused_scratch(space, "bits", size + 1, np.int64)
    fill_bitmaps(rows, columns, len(live), words, bits)

    walks = int(np.clip(4 * effort // (size + 40 * len(live) + 1), *_WALKS))
    moves = 1 + min(len(live), ranked.longest, int(count) - query.min_count)
    closed, maximal, walked = walk_up(
        bits,
        words,
        tally[live + 1],
        int(np.searchsorted(live, ranked.first)),
        np.array([len(perfect), np.count_nonzero(perfect >= ranked.first)]),
        query.min_count,
        query.max_length or len(tally),
        random.random((walks, moves)),
        np.empty((len(live), 2), np.int32),
        np.empty(moves, np.int64),
    )
    return (maximal if query.kind == "maximal" else closed) / walks, effort + walked + 3 * walks * moves
