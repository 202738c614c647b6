import numpy as np
import pandas as pd

from tests.contract.case import Case


def two_aisles(customers=120, days=120, seed=0):
    """Even customers buy only even items, and odd customers odd ones: two on each of five days."""
    random = np.random.default_rng(seed)
    lines = [
        (f"c{customer}", pd.Timestamp("2025-01-01") + pd.Timedelta(days=day), f"i{2 * item + customer % 2}")
        for customer in range(customers)
        for day in random.integers(days, size=5).tolist()
        for item in random.choice(20, 2, replace=False)
    ]
    return pd.DataFrame(lines, columns=["customer", "date", "item"])


PROBES = [{"customer": "c1"}, {"items": ["i2", "i4"]}]


def stays_in_the_aisle(bench, result):
    listed = bench.table(result, "recommendations")
    assert listed["customer"].nunique() == 120
    assert (listed["customer"].str[1:].astype(int) % 2 == listed["item"].str[1:].astype(int) % 2).all()
    assert result.summary["ndcg"] > result.summary["baseline_ndcg"]
    aisles = [{int(row["item"][1:]) % 2 for row in one["recommendations"]} for one in bench.predict(result, PROBES)]
    assert aisles == [{1}, {0}]


CASES = [Case("next_purchases", two_aisles, {"top_n": 3}, stays_in_the_aisle, PROBES)]
