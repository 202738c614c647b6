"""Closed and maximal sets of baskets too long, or too many, for brute force over each one's subsets."""

from collections import Counter

import numpy as np
import pytest

from pithead.mining.patterns.itemsets import Query
from tests.unit.test_itemsets import assert_every_method_finds, read, searched


def maximal_sets(lines, min_count):
    """The closed sets are the intersections of the baskets."""
    lines, closed = Counter(map(frozenset, lines)), set()
    for line in lines:
        closed |= {line, *(line & other for other in closed)}
    counts = {items: sum(times for line, times in lines.items() if items <= line) for items in closed if items}
    frequent = {items for items, count in counts.items() if count >= min_count}
    return {items: counts[items] for items in frequent if not any(items < other for other in frequent)}


@pytest.mark.parametrize("seed", range(12))
def test_maximal_sets_of_long_baskets_come_in_rank_order_whichever_way_they_are_found(bench, seed):
    random = np.random.default_rng(seed)
    chances = random.uniform(0.3, 1, random.choice([20, 70, 300]))
    distinct = [[f"i{item}" for item in np.flatnonzero(random.random(len(chances)) < chances)] for _ in range(9)]
    lines = [line for line in distinct for _ in range(random.integers(1, 40))]
    source, min_count = read(bench, lines), int(random.integers(1, len(lines) // 2))
    max_length = [None, len(chances) // 5][seed % 2]
    expected = [row for row in maximal_sets(lines, min_count).items() if len(row[0]) <= (max_length or len(chances))]
    ranks = {name: rank for rank, name in enumerate(source.names.to_pylist())}
    expected.sort(key=lambda row: sorted(map(ranks.get, row[0]), reverse=True))
    for method in ("eclat", "fp_growth"):
        assert searched(bench, source, Query(min_count, max_length, "maximal", method)) == expected


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize("min_count", [40, 700])
def test_bitmaps_of_many_words_give_the_sets_that_counting_every_subset_does(bench, kind, min_count):
    holds = np.random.default_rng(min_count).random((4000, 14)) < np.linspace(0.45, 0.8, 14)
    holds[:, 3] |= holds[:, 9] & holds[:, 12]
    holds[:, 13] |= holds[:, 1] | holds[:, 5]
    sets, bits = np.arange(2**14), 1 << np.arange(14)
    counts = np.bincount(holds @ bits, minlength=len(sets))
    for bit in bits:
        counts[sets & bit == 0] += counts[sets & bit > 0]
    larger = np.max([np.where(sets & bit, 0, counts[sets | bit]) for bit in bits], axis=0)
    wanted = (sets > 0) & (counts >= min_count) & (larger < (counts if kind == "closed" else min_count))
    expected = {frozenset(f"i{n}" for n in np.flatnonzero(items & bits)): counts[items] for items in sets[wanted]}
    source = read(bench, [[f"i{n}" for n in np.flatnonzero(row)] for row in holds])
    assert_every_method_finds(bench, source, expected, min_count=min_count, kind=kind)
