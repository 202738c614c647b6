import itertools
import re
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest

from pithead.mining.classification.trees import growing
from pithead.mining.classification.trees.counting import COUNTERS
from pithead.mining.classification.trees.layout import ATTRIBUTE_SHIFT, NODE_SHIFT, VALUE_SHIFT
from pithead.mining.classification.trees.pruning import estimated_errors
from tests.support import reference_answers, reference_file

GINI = ["sliq", "sprint", "rainforest", "mind"]


def mixed(rows=400, seed=0, gaps=0.1, classes=3):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=rows).round(2),
            'it\'s "odd"': random.integers(0, 9, rows).astype(float),
            "shape": random.choice(["o'val", "round", "square", "star", "'); DROP TABLE data; --"], rows),
            "town": random.choice([f"town {n}" for n in "abcdefghijklmn"], rows),
        }
    )
    score = 2 * frame["size"] + 2 * frame["shape"].isin(["round", "star"]) + 2 * (frame["town"] < "town f")
    score += (frame.iloc[:, 1] > 4) + random.normal(size=rows) / 2
    kind = pd.qcut(score, classes, labels=["a's", "b", "c"][:classes]).astype(str)
    return frame.mask(random.random(frame.shape) < gaps).assign(kind=kind)


def grown(bench, data, method, **params):
    return bench.run("tree", data, **{"target": "kind", "method": method, "folds": 0, **params})


def outline(result):
    return result.model.exports()["tree.txt"]


@pytest.mark.parametrize(
    ("name", "method", "tool"), [("nominal", "id3", "Id3"), ("nominal", "c45", "J48"), ("numeric", "c45", "J48")]
)
def test_the_weather_trees(bench, name, method, tool):
    path = f"labelled/weather.{name}.arff"
    expected = reference_answers()["classification"]["weka"]["sets"][path][tool]["tree"]
    lines = outline(grown(bench, bench.dataset(reference_file(path)), method, target="play")).splitlines()
    ours = [" ".join(line.replace("≤", "<=").replace(")", ".0)").split()) for line in lines]
    ours = ours if tool == "J48" else [line.partition(" (")[0] for line in ours]
    assert sorted(ours) == sorted(" ".join(line.split()) for line in expected)


@pytest.mark.parametrize(
    ("name", "target"), [("vote.arff", "Class"), ("car.arff", "class"), ("breast_cancer_wdbc.csv", "diagnosis")]
)
def test_c45_prunes_to_the_size_that_weka_does(bench, name, target):
    expected = reference_answers()["classification"]["weka"]["sets"][f"labelled/{name}"]["J48"]
    summary = grown(bench, bench.dataset(reference_file(f"labelled/{name}")), "c45", target=target).summary
    assert (summary["leaves"], summary["nodes"]) == (expected["leaves"], expected["nodes"])


def test_estimated_errors_are_those_in_quinlans_book():
    estimates = estimated_errors(np.array([[6.0, 0], [9, 0], [1, 0]]), 0.25) / [6, 9, 1]
    assert estimates == pytest.approx([0.206, 0.143, 0.750], abs=1e-3)


@pytest.mark.parametrize("method", GINI)
def test_each_way_of_counting_counts_right_at_every_level(method):
    random = np.random.default_rng(1)
    codes, labels = random.integers(0, 150, (3, 500), np.uint16), random.integers(0, 4, 500, np.int16)
    rows, leaf_ids = np.arange(500, dtype=np.int32), np.zeros(500, np.int32)
    with COUNTERS[method](codes, labels) as count:
        for _ in range(4):
            keys = [
                attribute << ATTRIBUTE_SHIFT
                | int(leaf_id) << NODE_SHIFT
                | int(values[row]) << VALUE_SHIFT
                | int(labels[row])
                for attribute, values in enumerate(codes)
                for row, leaf_id in zip(rows, leaf_ids, strict=True)
            ]
            found, expected = count(rows, leaf_ids, np.ones(len(rows))), np.unique(keys, return_counts=True)
            assert (found.keys.tolist(), found.weights.tolist()) == (expected[0].tolist(), expected[1].tolist())
            staying = random.random(len(rows)) < 0.8
            rows, leaf_ids = rows[staying], leaf_ids[staying] * 2 + random.integers(0, 2, staying.sum(), np.int32)
        assert len(count(rows[:0], leaf_ids[:0], np.ones(0)).keys) == 0


@pytest.mark.parametrize("prune", [True, False])
def test_the_gini_methods_grow_the_same_tree(bench, prune):
    data = bench.dataset(mixed(), partition_rows=150)
    [tree] = {outline(grown(bench, data, method, prune=prune)) for method in GINI}
    assert len(tree.splitlines()) > (8 if prune else 100)


@pytest.mark.parametrize("method", ["c45", "id3", *GINI])
def test_counting_across_partitions_gives_the_tree_that_one_worker_grows(bench, monkeypatch, method):
    frame = mixed(gaps=0 if method == "id3" else 0.1).sort_values("size")
    whole = outline(grown(bench, bench.dataset(frame), method, raise_subtrees=False))
    monkeypatch.setattr(growing, "GROUP_CELLS", 500)
    assert outline(grown(bench, bench.dataset(frame, partition_rows=150), method, raise_subtrees=False)) == whole


@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (2, 3)])
@pytest.mark.parametrize("column", ["size", "shape"])
def test_no_gini_test_beats_the_one_chosen(bench, seed, classes, column):
    frame = mixed(60, seed, classes=classes)[[column, "kind"]]
    values, gaps = sorted(frame[column].dropna().unique()), frame[column].isna()
    subsets = [values[:n] for n in range(len(values))]
    if column == "shape":
        subsets = [subset for n in range(len(values)) for subset in itertools.combinations(values, n)]
    sides = [frame[column].isin(subset) | (gaps & with_gaps) for subset in subsets for with_gaps in (True, False)]
    onehot = pd.get_dummies(frame["kind"]).to_numpy()

    def purity(totals):
        return sum((row**2).sum() / row.sum() for row in totals)

    best = max(purity([onehot[side].sum(0), onehot[~side].sum(0)]) for side in sides if 0 < side.sum() < len(side))
    data = bench.dataset(frame.assign(id=range(60)))
    result = grown(bench, data, "rainforest", columns=[column], max_depth=1, min_leaf=1, prune=False)
    assert purity(result.model.predictor.tree.totals[1:]) == pytest.approx(best)


def test_a_gap_goes_down_every_branch_of_c45(bench):
    frame = pd.DataFrame({"side": ["left"] * 30 + ["right"] * 10, "kind": ["a"] * 30 + ["b"] * 10})
    result = grown(bench, bench.dataset(frame), "c45")
    for row in bench.predict(result, [{"side": None}, {"side": "middle"}]):
        assert row["probabilities"]["a"] == pytest.approx(0.75, abs=0.01)


def test_a_leaf_with_a_fraction_of_a_row_is_not_drawn_as_empty(bench):
    data = bench.dataset(mixed(30, gaps=0.4))
    result = grown(bench, data, "id3", max_depth=4)
    [chart] = [section for section in result.sections if getattr(section, "title", "") == "The tree"]
    sizes = [float(size) for note in chart.layout["annotations"] for size in re.findall(r"% of ([\d.]+)", note["text"])]
    assert 0 < min(sizes) < 1.5 and any(size % 1 for size in sizes)


def test_pruning_leaves_nothing_of_noise(bench):
    frame = mixed().assign(kind=np.random.default_rng(5).choice(["a", "b"], 400))
    result = grown(bench, bench.dataset(frame), "sliq")
    assert result.summary["leaves"] == 1
    assert result.model.exports()["rules.txt"].startswith("IF always THEN")


@pytest.mark.parametrize("method", ["c45", "id3", "rainforest"])
@pytest.mark.parametrize("params", [{}, {"max_categories": 6, "binned": ["size"]}], ids=["plain", "pooled"])
def test_the_sql_labels_rows_as_the_model_does(bench, method, params):
    result = grown(bench, bench.dataset(mixed()), method, max_depth=4, prune=False, **params)
    fresh = mixed(300, seed=1, gaps=0.2).replace({"square": "unseen", "town c": "unseen"}).assign(n=range(300))
    expected = [row["label"] for row in bench.predict(result, fresh.to_dict("records"))]
    query = f"SELECT predicted_label FROM (\n{result.model.exports()['model.sql']}) ORDER BY n"
    assert [label for (label,) in duckdb.connect().register("data", fresh).execute(query).fetchall()] == expected
    database = sqlite3.connect(":memory:")
    fresh.to_sql("data", database)
    assert [label for (label,) in database.execute(query)] == expected
    database.close()


def test_dates_are_cut_at_a_date(bench):
    days = pd.date_range("2024-01-01", periods=60)
    frame = pd.DataFrame({"day": days, "kind": np.where(days < "2024-02-01", "early", "late")})
    exports = grown(bench, bench.dataset(frame), "sprint").model.exports()
    assert "IF day ≤ 2024-01-31 THEN early" in exports["rules.txt"]
    labelled = duckdb.connect().register("data", frame).execute(exports["model.sql"]).df()
    assert labelled["predicted_label"].tolist() == frame["kind"].tolist()


def test_tests_of_one_column_join_into_a_range(bench):
    frame = pd.DataFrame({"age": np.repeat(np.arange(30.0), 3), "kind": np.repeat(["a", "b", "a"], 30)})
    rules = bench.table(grown(bench, bench.dataset(frame), "rainforest"), "rules")
    assert rules["conditions"].tolist() == ["age ≤ 9.5", "age > 9.5 and ≤ 19.5", "age > 19.5"]


def test_a_large_tree_is_drawn_in_part(bench):
    result = grown(bench, bench.dataset(mixed()), "id3")
    [chart] = [section for section in result.sections if getattr(section, "title", "") == "The tree"]
    assert len(chart.layout["annotations"]) < 100 < result.summary["nodes"]
    assert f"of {result.summary['nodes']:,} nodes" in chart.caption
