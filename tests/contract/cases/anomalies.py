import numpy as np
import pandas as pd

from tests.contract.case import Case

PROBES = [
    {"day": "2025-03-04", "country": "France", "currency": "EUR", "amount": 50},
    {"day": "2025-03-04", "country": "France", "currency": "EUR", "amount": 5000},
]


def payments(rows=600, seed=0, start="2025-01-01"):
    random = np.random.default_rng(seed)
    country = random.choice(["France", "Spain", "Japan"], rows)
    return pd.DataFrame(
        {
            "day": pd.bdate_range(start, periods=60)[random.integers(60, size=rows)],
            "country": country,
            "currency": np.where(country == "Japan", "JPY", "EUR"),
            "amount": random.normal(50, 8, rows).round(2),
        }
    )


def with_slips():
    frame = payments()
    frame.loc[7, "amount"], frame.loc[250, "day"] = 4800, pd.Timestamp("2052-02-01")
    frame.loc[400, ["country", "currency"]] = "France", "JPY"
    frame.loc[599, "country"] = "Frnace"
    return frame


def finds_the_slips(bench, result):
    scores = bench.table(result, "scores")
    assert scores["row"].tolist() == list(range(600))
    top = scores.nsmallest(4, "rank")
    first = {row: reasons[0]["column"] for row, reasons in zip(top["row"], top["reasons"], strict=True)}
    assert first.pop(400) in ("country", "currency") and first == {7: "amount", 250: "day", 599: "country"}
    assert top["unusual"].all()
    assert [row["unusual"] for row in bench.predict(result, PROBES)] == [False, True]


CASES = [Case("anomalies", with_slips, {}, finds_the_slips, PROBES)]
