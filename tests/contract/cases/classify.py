import numpy as np
import pandas as pd

from tests.contract.case import Case


def parcels():
    """A parcel goes by air if it is urgent, and otherwise by its weight. Its color and id say nothing."""
    random = np.random.default_rng(0)
    heavy, service = random.random(300) < 0.5, random.choice(["urgent", "standard", "economy"], 300)
    return pd.DataFrame(
        {
            "id": [f"P{n:04}" for n in range(300)],
            "weight": (np.where(heavy, 30, 5) + random.uniform(-4, 4, 300)).round(2),
            "service": service,
            "color": random.choice(["brown", "white"], 300),
            "carrier": np.where(service == "urgent", "air", np.where(heavy, "truck", "van")),
        }
    )


PROBES = [
    {"weight": 30, "service": "urgent", "color": "brown"},
    {"weight": 31.5, "service": "standard", "color": "white"},
    {"weight": "4", "service": "economy", "color": "brown"},
]


def finds_the_rule(bench, result):
    summary = result.summary
    assert summary["accuracy"] >= 0.97 > 0.4 > summary["baseline_accuracy"]
    assert summary["columns"] == ["weight", "service", "color"]
    assert [row["label"] for row in bench.predict(result, PROBES)] == ["air", "truck", "van"]
    assert bench.table(result, "importance")["column"].iloc[-1] == "color"
    assert bench.table(result, "predictions")["row"].tolist() == list(range(300))


def case(algorithm, variant="", **params):
    return Case(algorithm, parcels, {"target": "carrier", "folds": 2, **params}, finds_the_rule, PROBES, variant)


CASES = [
    *(case("tree", method, method=method) for method in ["c45", "id3", "sliq", "sprint", "rainforest", "mind"]),
    case("naive_bayes"),
    case("knn"),
    case("logistic"),
    case("neural_net", layers=[8, 8], max_rounds=8, learning_rate=0.01),
    case("cba"),
    case("rough_set"),
    case("genetic_rules", population=30),
    case("ensemble"),
    case("compare", methods=["gini_tree", "knn", "rough_set"]),
]
