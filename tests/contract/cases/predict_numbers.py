from functools import partial

import numpy as np
import pandas as pd
import pytest

from tests.contract.case import Case


def fares():
    """A ride costs 3, and 2 a kilometer, and 20 more to the airport. Its driver and id say nothing."""
    random = np.random.default_rng(0)
    distance, place = random.uniform(1, 20, 300).round(1), random.choice(["airport", "center", "suburb"], 300)
    return pd.DataFrame(
        {
            "id": [f"R{n:04}" for n in range(300)],
            "distance": distance,
            "place": place,
            "driver": random.choice(["early", "late"], 300),
            "fare": (3 + 2 * distance + 20 * (place == "airport") + random.normal(size=300) / 2).round(2),
        }
    )


PROBES = [
    {"distance": 10, "place": "airport", "driver": "early"},
    {"distance": "4.5", "place": "center", "driver": "late"},
]


def finds_the_tariff(bench, result, within):
    summary, answers = result.summary, bench.predict(result, PROBES)
    assert summary["rmse"] < within and summary["baseline_rmse"] > 13
    assert [row["value"] for row in answers] == pytest.approx([43, 12], abs=within)
    assert all(row["low"] < row["value"] < row["high"] for row in answers)
    assert bench.table(result, "importance")["column"].iloc[-1] == "driver"


def case(algorithm, within, **params):
    verify = partial(finds_the_tariff, within=within)
    return Case(algorithm, fares, {"target": "fare", "folds": 2, **params}, verify, PROBES, "number")


CASES = [
    case("linear", 0.7),
    case("tree", 4),
    case("knn", 4),
    case("neural_net", 2, layers=[8], max_rounds=4, learning_rate=0.02),
]
