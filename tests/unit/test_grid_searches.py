"""How the grid methods search: sparser grids, STING's confidence test, and CLIQUE's pruning."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from pithead.mining.clustering.grids.sting import may_be_dense
from pithead.mining.clustering.grids.units import shortest_cut
from tests.support import reference_file


def run(bench, method, values, **params):
    return bench.run(method, bench.dataset(pd.DataFrame(values).add_prefix("x"), len(values) // 2 + 1), **params)


@pytest.mark.parametrize("method", ["sting", "wavecluster"])
def test_grids_find_clusters_two_hundred_times_sparser_than_others(bench, method):
    values, truth = (np.loadtxt(reference_file(f"points/unbalance{end}")) for end in (".txt", ".labels.txt"))
    result = run(bench, method, values)
    found, sparse = bench.table(result, "assignments")["cluster"].to_numpy(), truth > 3
    assert result.summary["k"] == 8 and adjusted_rand_score(truth[sparse], found[sparse]) > 0.9
    reopened = replace(result, model=bench.reopened(result.model))
    answers = bench.predict(reopened, [{"x0": x, "x1": y} for x, y in values[::50]])
    assert [answer["cluster"] for answer in answers] == found[::50].tolist()


def test_the_background_left_over_is_no_cluster(bench):
    random = np.random.default_rng(0)
    values = np.r_[
        random.integers(2, size=(1500, 1)) * 8 + random.normal(0, 0.4, (1500, 2)), random.uniform(-15, 25, (300, 2))
    ]
    assert run(bench, "wavecluster", values).summary["k"] == 2


def test_the_confidence_test_skips_even_cells_and_keeps_those_with_a_dense_part():
    counts = np.random.default_rng(0).poisson(3, (1000, 64))
    counts[500:, 0] = 20
    relevant = may_be_dense(counts.sum(axis=1), (counts**2.0).sum(axis=1), 64, 15)
    assert counts.sum(axis=1).min() > 15 > counts[:500].max()
    assert relevant[:500].mean() < 0.03 and relevant[500:].all()


def test_the_confidence_limit_is_reached_when_all_rows_share_one_cell():
    rows = np.array([7, 6])
    assert may_be_dense(rows, rows**2.0, 16, 6.5).tolist() == [True, False]


@pytest.mark.parametrize(
    ("coverages", "kept"), [([900, 880, 870, 30, 25, 20, 20], 3), ([500] * 4, 4), ([40], 1), ([], 0)]
)
def test_subspaces_are_cut_where_their_coverages_take_fewest_bits(coverages, kept):
    assert shortest_cut(np.array(coverages)) == kept


def test_pruning_keeps_the_well_covered_subspaces(bench):
    values = np.random.default_rng(0).uniform(0, 100, (6000, 8))
    values[:2400, :3] = values[:2400, :3] / 12 + 41
    values[2400:2700, 4:7] = values[2400:2700, 4:7] / 12 + 71
    whole, pruned = (run(bench, "clique", values, prune=prune) for prune in (False, True))
    assert [cluster.columns for cluster in whole.model.clusters if len(cluster.columns) > 2] == [(0, 1, 2), (4, 5, 6)]
    assert [cluster.columns for cluster in pruned.model.clusters if len(cluster.columns) > 2] == [(0, 1, 2)]
    assert pruned.summary["pruned_subspaces"] > whole.summary["pruned_subspaces"] == 0
