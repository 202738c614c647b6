import numpy as np
import pandas as pd

from tests.contract.case import Case

CENTERS = np.array([[0.0, 0], [14, 0], [0, 14]])
PROBES = [{"x": x, "y": y} for x, y in CENTERS]


def three_groups():
    values = CENTERS[np.arange(360) % 3] + np.random.default_rng(0).normal(size=(360, 2))
    return pd.DataFrame(values, columns=["x", "y"]).assign(id=[f"c{n}" for n in range(360)])


def finds_the_groups(bench, result):
    assignments = bench.table(result, "assignments")
    expected = [row["cluster"] for row in bench.predict(result, PROBES)]
    found = assignments[assignments["cluster"] >= 0]
    assert (result.summary["k"], result.summary["rows"], sorted(expected)) == (3, 360, [0, 1, 2])
    assert len(found) > 320 and found["cluster"].tolist() == [expected[row % 3] for row in found["row"]]
    assert assignments["id"].tolist() == three_groups()["id"].tolist()


def two_factors():
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 2))[:, [0, 1, 0, 1, 0]] * [1, 1, -1, 1, 1]
    return pd.DataFrame(values + random.normal(size=(300, 5)) * [0.5, 0.3, 0.1, 0.3, 0.5], columns=list("abcde"))


def finds_the_factors(bench, result):
    groups = bench.table(result, "groups")
    assert [list(columns) for columns in groups["columns"]] == [["a", "c", "e"], ["b", "d"]]
    assert groups["representative"].tolist() == ["c", "b"]


def case(algorithm, variant="", **params):
    return Case(algorithm, three_groups, params, finds_the_groups, PROBES, variant)


CASES = [
    case("kmedoids"),
    case("kmedoids", "farthest", k=3, init="farthest", distance="mahalanobis"),
    *(case("hierarchical", linkage, k=3, linkage=linkage) for linkage in ("single", "complete", "average")),
    case("hierarchical", "ward"),
    case("dbscan"),
    case("sting"),
    case("wavecluster"),
    case("clique"),
    Case("variable_clusters", two_factors, {}, finds_the_factors),
]
