import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from pithead.errors import InputError
from pithead.mining.clustering import birch_kernels as kernels
from pithead.mining.clustering.birch import Subclusters, condense, merge_trees
from tests.support import reference_answers, reference_file


def singles(rows):
    return Subclusters(np.ones(len(rows)), rows, np.zeros(len(rows)), 0.0)


@given(st.integers(0, 2**32), st.integers(10, 120), st.integers(4, 12), st.integers(1, 9), st.booleans())
def test_merged_trees_keep_the_count_mean_and_scatter(seed, most, branching, width, rounded):
    rows = np.random.default_rng(seed).normal(size=(900, width))
    rows = np.sort(rows.round() if rounded else rows, axis=0) + 1e6
    halves = [condense([singles(half)], most, branching) for half in (rows[:500], rows[500:])]
    leaves = merge_trees(most, branching, *halves)
    gaps = leaves.means - rows.mean(axis=0)
    assert len(leaves) <= most and leaves.counts.sum() == 900
    assert leaves.counts @ gaps == pytest.approx(0, abs=1e-4)
    assert leaves.scatters.sum() + leaves.counts @ (gaps**2).sum(axis=1) == pytest.approx(900 * rows.var(axis=0).sum())
    assert (np.sqrt(leaves.scatters / leaves.counts) <= leaves.threshold * (1 + 1e-9)).all()


def test_every_entry_sums_its_child_and_all_leaves_are_equally_deep():
    rows, tree = np.random.default_rng(0).random((3000, 2)), kernels.empty_tree(3000, 4, 2)
    assert kernels.insert(tree, np.ones(3000), rows, np.zeros(3000), 0.01, 3000) == 3000

    def depths(node):
        for entry in tree.members[node, : tree.fills[node]]:
            if (child := tree.children[entry]) == kernels.NO_CHILD:
                yield 0
                continue
            members = tree.members[child, : tree.fills[child]]
            assert 2 <= len(members) <= 4 and tree.counts[members].sum() == tree.counts[entry]
            assert np.allclose(np.average(tree.means[members], 0, tree.counts[members]), tree.means[entry])
            yield from (depth + 1 for depth in depths(child))

    found = list(depths(tree.state[kernels.ROOT]))
    assert len(found) == tree.state[kernels.LEAVES] > 500 and len(set(found)) == 1


def test_a_large_subcluster_does_not_swallow_an_outlier():
    rows = np.append(np.random.default_rng(0).normal(0, 0.1, 5000), 30)[:, None]
    leaves = condense([Subclusters(np.ones(5001), rows, np.zeros(5001), 1.0)], 100, 8)
    assert leaves.counts.tolist() == [5000, 1]


@pytest.mark.parametrize(
    ("params", "message"),
    [({"k": 5}, "only 3 distinct rows"), ({"k": 2, "threshold": 50}, "Lower the threshold"), ({"k": 13}, "only 12")],
)
def test_too_many_clusters_are_refused_with_the_cause(bench, params, message):
    with pytest.raises(InputError, match=message):
        bench.run("birch", bench.dataset(pd.DataFrame({"x": [1.5, 2.5, 3.5] * 4})), **params)


@pytest.mark.parametrize("name", ["s1.txt", "birch1.txt.gz"])
def test_reference_sets_come_near_their_best_sse(bench, name):
    case = reference_answers()["kmeans"]["sets"][f"points/{name}"]
    frame = pd.DataFrame(np.loadtxt(reference_file(f"points/{name}")), columns=["x", "y"])
    result = bench.run("birch", bench.dataset(frame, partition_rows=30_000), k=case["k"], scale="none")
    truth = np.loadtxt(reference_file(f"points/{name.partition('.')[0]}.labels.txt"))
    assert adjusted_rand_score(truth, bench.table(result, "assignments")["cluster"]) > 0.9
    assert result.summary["sse"] < 1.03 * case["best_known_sse"]
    assert bench.table(result, "subclusters")["size"].sum() == case["rows"]


def test_k_is_chosen(bench):
    values = np.random.default_rng(0).normal(np.repeat([0, 20, 40], 50))
    assert bench.run("birch", bench.dataset(pd.DataFrame({"x": values}))).summary["k"] == 3


def test_k_is_chosen_as_for_kmeans(bench):
    data = bench.dataset(reference_file("points/unbalance.txt"))
    assert bench.run("birch", data).summary["k"] == bench.run("kmeans", data).summary["k"]
    assert bench.run("birch", data, scale="none").summary["k"] == 8
