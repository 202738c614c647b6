import pandas as pd

from pithead.service.sample_log import shop_log
from tests.contract.case import Case

PROBES = [{"recency": 3, "frequency": 30, "monetary": 9000}, {"recency": 400, "frequency": 1, "monetary": 12}]


def shop(customers=200, **more):
    return shop_log(customers, items=40, **more).to_pandas(date_as_object=False)


def by_hand(lines):
    """Each customer's measures, straight from their definitions."""
    lines = lines.assign(amount=lines["quantity"] * lines["unit_price"])
    as_of, bought = lines["date"].max() + pd.Timedelta(days=1), lines.query("quantity > 0").groupby("customer_id")
    measures = {
        "recency": (as_of - bought["date"].max()).dt.days,
        "frequency": bought["date"].nunique(),
        "monetary": lines.groupby("customer_id")["amount"].sum(),
        "tenure": (as_of - bought["date"].min()).dt.days,
        "baskets": bought["invoice"].nunique(),
    }
    return pd.DataFrame(measures).dropna()


def measures_and_segments(bench, result):
    customers, expected = bench.table(result, "customers").set_index("customer"), by_hand(shop())
    assert sorted(customers.index) == sorted(expected.index)
    assert (customers[expected.columns] - expected).abs().max(axis=None) < 1e-6
    shares = customers["segment"].value_counts(normalize=True)
    assert 3 <= len(shares) == result.summary["k"] <= 8 and 0.02 < shares.min() <= shares.max() < 0.6
    best, worst = (result.summary["segment_names"][str(row["cluster"])] for row in bench.predict(result, PROBES))
    assert best == "Champions" and worst.startswith("Lapsed")


CASES = [Case("customer_segments", shop, {}, measures_and_segments, PROBES)]
