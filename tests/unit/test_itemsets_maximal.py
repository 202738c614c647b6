"""Baskets too long for brute force over subsets. The closed sets are then the intersections of the baskets."""

from collections import Counter

import numpy as np
import pytest

from pithead.mining.patterns.itemsets import Query
from tests.unit.test_itemsets import read, searched


def maximal_sets(lines, min_count):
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
