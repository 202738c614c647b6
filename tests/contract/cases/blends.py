import numpy as np
import pandas as pd

from tests.contract.case import Case
from tests.contract.cases.classify import case


def rents():
    """10 a square meter, and 200 more in the center. The door's color says nothing."""
    random = np.random.default_rng(0)
    area, place = random.uniform(30, 120, 240).round(1), random.choice(["center", "edge"], 240)
    rent = 10 * area + 200 * (place == "center") + random.normal(0, 10, 240)
    return pd.DataFrame({"area": area, "place": place, "door": random.choice(["red", "blue"], 240), "rent": rent})


PROBES = [{"area": 100, "place": "center", "door": "red"}, {"area": "45", "place": "edge", "door": "blue"}]


def finds_the_rent(bench, result):
    assert result.summary["r2"] > 0.97
    answers = bench.predict(result, PROBES)
    assert np.allclose([answer["value"] for answer in answers], [1200, 450], atol=50)
    assert [reason["column"] for reason in answers[1]["reasons"][:2]] == ["area", "place"]


CASES = [
    case("boosting", rounds=20, learning_rate=0.3),
    Case("auto", rents, {"target": "rent", "folds": 2}, finds_the_rent, PROBES),
]
