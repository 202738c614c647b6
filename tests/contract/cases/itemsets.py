from collections import Counter
from functools import partial
from itertools import chain, combinations

import numpy as np

from tests.contract.case import Case
from tests.support import baskets


def brute_force(lines, min_count, kind="all", max_length=None):
    """Each itemset's count, straight from the definitions."""
    counts = Counter()
    for line, repeats in Counter(map(frozenset, lines)).items():
        for items in chain.from_iterable(combinations(line, size + 1) for size in range(len(line))):
            counts[frozenset(items)] += repeats
    frequent = {items: count for items, count in counts.items() if count >= min_count}
    covered = {
        items - {item}
        for items, count in frequent.items()
        for item in items
        if kind == "maximal" or (kind == "closed" and counts[items - {item}] == count)
    }
    return {
        items: count
        for items, count in frequent.items()
        if items not in covered and len(items) <= (max_length or len(items))
    }


def listed(bench, result):
    table = bench.table(result, "itemsets")
    found = dict(zip(map(frozenset, table["items"]), table["count"], strict=True))
    assert len(found) == len(table)
    return found


def shop():
    random = np.random.default_rng(0)
    goods = np.array(["bread", "milk", "eggs", "tea", "jam", "gin", "figs", "rice"])
    lines = [list(goods[random.random(8) < np.linspace(0.7, 0.1, 8)]) or ["bread"] for _ in range(300)]
    return [line + ["tonic"] * ("gin" in line) for line in lines]


def verify(kind, bench, result):
    assert result.summary["baskets"] == 300
    assert listed(bench, result) == brute_force(shop(), 6, kind)


CASES = [
    Case(
        "itemsets",
        lambda: baskets(shop()),
        {"min_support": 0.02, "method": method, "kind": kind},
        partial(verify, kind),
        variant=f"{method}-{kind}",
    )
    for method, kind in [
        ("auto", "all"),
        ("eclat", "maximal"),
        ("fp_growth", "closed"),
        ("apriori", "all"),
        ("apriori_tid", "closed"),
    ]
]
