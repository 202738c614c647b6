from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd

from tests.contract.case import Case


def every_pattern(sequences, min_count, max_gap=None, max_length=None):
    """Each pattern's count, from all the ways to pick items out of each sequence: a dict of events by time."""
    counts = Counter()
    for events in sequences:
        ending_at = {}
        for time in sorted(events):
            parts = [
                frozenset(some) for size in range(len(events[time])) for some in combinations(events[time], size + 1)
            ]
            before = {()}.union(*(ending_at[then] for then in ending_at if not max_gap or time - then <= max_gap))
            ending_at[time] = {(*pattern, part) for pattern in before for part in parts}
        counts.update(set().union(*ending_at.values()))
    return {
        pattern: count
        for pattern, count in counts.items()
        if count >= min_count and (not max_length or sum(map(len, pattern)) <= max_length)
    }


def listed(bench, result):
    rows = bench.arrow(result, "patterns").to_pylist()
    found = {tuple(map(frozenset, row["pattern"])): row["count"] for row in rows}
    assert len(found) == len(rows) == result.summary["patterns"]
    return found


def as_log(sequences):
    rows = [
        (f"u{who}", time, item)
        for who, events in enumerate(sequences)
        for time, items in events.items()
        for item in sorted(items)
    ]
    return pd.DataFrame(rows, columns=["who", "when", "what"]).sample(frac=1, random_state=0)


def visits():
    random = np.random.default_rng(0)
    pages = ["home", "search", "cart", "pay", "help"]
    return [{int(time): set(random.choice(pages, 2).tolist()) for time in random.choice(9, 4)} for _ in range(60)]


def verify(bench, result):
    assert listed(bench, result) == every_pattern(visits(), 3, max_gap=3)


LOG = {"sequence": "who", "time": "when", "item": "what"}

CASES = [Case("sequences", lambda: as_log(visits()), LOG | {"min_support": 0.05, "max_gap": 3}, verify)]
