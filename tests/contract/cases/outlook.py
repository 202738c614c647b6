import numpy as np
import pandas as pd

from tests.contract.case import Case

START = pd.Timestamp("2024-01-01")


def _profile(recency, frequency, recent):
    counts = {"frequency": frequency, **dict(zip((f"frequency_{d}" for d in (14, 30, 90, 180)), recent, strict=True))}
    amounts = {name.replace("frequency", "spent"): 50 * count for name, count in counts.items()}
    plain = {"recency": recency, "tenure": 290, "lines": frequency, "returns": 0, "monetary": 50 * frequency}
    return plain | counts | amounts


PROBES = [_profile(3, 20, (1, 2, 6, 12)), _profile(200, 3, (0, 0, 0, 0))]


def purchases(customers=400, days=300, seed=0):
    """Each customer buys at a rate of their own, from the day they join to the day they leave."""
    random = np.random.default_rng(seed)
    joined, rate = random.integers(-days // 2, days, customers), random.gamma(1.5, 0.03, customers)
    left, size = joined + random.exponential(400, customers), random.lognormal(3.7, 0.7, customers)
    calendar = np.arange(days)[:, None]
    day, who = np.nonzero((random.random((days, customers)) < rate) & (calendar >= joined) & (calendar < left))
    amount = (size[who] * random.gamma(6, 1 / 6, len(who))).round(2)
    dates = START + pd.to_timedelta(day, "D")
    return pd.DataFrame({"customer_id": [f"C{n}" for n in who], "order_date": dates, "amount": amount})


def lists_everyone(bench, result):
    customers, log = bench.table(result, "customers").set_index("customer"), purchases()
    frequency = log.groupby("customer_id").size()
    assert customers["frequency"].to_dict() == frequency.to_dict()
    assert result.summary["auc"] > max(0.75, result.summary["baseline_auc"])
    regular, lapsed = bench.predict(result, PROBES)
    assert regular["probability"] > 0.7 and lapsed["probability"] < 0.2 and 60 < regular["spend"] < 140
    against = {(reason["column"], reason["value"]) for reason in lapsed["reasons"] if reason["effect"] < 0}
    assert ("days since last purchase", "200") in against


CASES = [Case("customer_outlook", purchases, {"horizon": 30}, lists_everyone, PROBES)]
