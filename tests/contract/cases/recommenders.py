import numpy as np
import pandas as pd

from tests.contract.case import Case


def two_camps():
    """Even users like even items, and odd users odd ones. The first two users have not rated the first two items."""
    random = np.random.default_rng(0)
    users, items = np.nonzero(random.random((40, 24)) < 0.7)
    ratings = np.where(users % 2 == items % 2, 4.5, 1.5) + random.choice([-0.5, 0, 0.5], len(users))
    frame = pd.DataFrame({"user": [f"u{n}" for n in users], "item": [f"i{n}" for n in items], "rating": ratings})
    return frame[(users > 1) | (items > 1)].reset_index(drop=True)


PROBES = [{"user": "u0", "item": "i0"}, {"user": "u0", "item": "i1"}]


def finds_the_camps(bench, result):
    liked, disliked = (row["rating"] for row in bench.predict(result, PROBES))
    assert liked > disliked + 0.5
    assert result.summary["rmse"] < result.summary["baseline_rmse"]
    first = bench.table(result, "recommendations").query("user == 'u0' and rank == 1")["item"].item()
    assert int(first[1:]) % 2 == 0


def lists_only_unrated_items(bench, result):
    """One ranking for all, which is what Slope One learns, cannot tell the camps apart, and the result says so."""
    listed = bench.table(result, "recommendations")
    assert listed["user"].nunique() == 40
    assert listed.merge(two_camps(), on=["user", "item"]).empty
    assert "does not beat" in result.sections[1].text


def case(algorithm, verify=finds_the_camps, **params):
    return Case(algorithm, two_camps, {"folds": 3} | params, verify, PROBES, params.get("similarity", ""))


CASES = [
    case("als"),
    case("slope_one", lists_only_unrated_items),
    *(case("item_cf", similarity=name) for name in ("baseline_pearson", "adjusted_cosine")),
    *(case("user_cf", similarity=name, neighbors=8) for name in ("pearson", "cosine", "manhattan", "euclidean")),
]
