from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from pithead.errors import InputError
from pithead.mining.clustering.dbscan import algorithm, regions
from pithead.mining.distances import DistanceName
from tests.support import reference_answers, reference_file


def run(bench, values, **params):
    data = bench.dataset(pd.DataFrame(values).add_prefix("x"), partition_rows=len(values) // 3 + 1)
    result = bench.run("dbscan", data, scale="none", columns=data.names, **params)
    return result, bench.table(result, "assignments")


def assert_follows_the_definition(result, assignments, values):
    distance, labels = result.model.distance, assignments["cluster"].to_numpy()
    gaps = distance.pairwise(distance.place(values), distance.place(values))
    near = gaps <= result.summary["eps"]
    core = near.sum(axis=1) >= result.summary["min_points"]
    k, chains = connected_components(near[core][:, core])
    assert (assignments["core"] == core).all()
    assert result.summary["k"] == k and adjusted_rand_score(chains, labels[core]) == 1
    for row in np.flatnonzero(~core):
        nearest = core & near[row] & (gaps[row] == gaps[row][core].min(initial=np.inf))
        assert labels[row] == min(labels[nearest], default=-1)
    assert (result.model.label(values) == labels).all()


@pytest.fixture
def many_regions(monkeypatch):
    monkeypatch.setattr(regions, "REGION_ROWS", 100)


@pytest.mark.parametrize("distance", get_args(DistanceName))
def test_every_distance_is_exact_across_regions(bench, many_regions, distance):
    values = np.random.default_rng(0).normal(1, 1, (600, 4))
    eps = run(bench, values, distance=distance, min_points=4, eps=1)[0].summary["knee_eps"] / 2
    result, assignments = run(bench, values, distance=distance, min_points=4, eps=eps)
    assert result.summary["k"] > 2 and result.summary["noise"] > 0
    assert_follows_the_definition(result, assignments, values)


@pytest.mark.parametrize(("eps", "min_points"), [(1, 1), (1, 5), (2, 12), (5, 60), (0.5, 2), (100, 3), (1, 9999)])
def test_repeated_rows_and_distances_exactly_at_eps(bench, many_regions, eps, min_points):
    values = np.random.default_rng(min_points).integers(0, 30, (700, 2)).astype(float)
    assert_follows_the_definition(*run(bench, values, eps=eps, min_points=min_points), values)


def test_copies_of_one_row_are_spread_over_the_regions(bench, many_regions):
    values, random = np.zeros((800, 2)), np.random.default_rng(0)
    cuts = regions.Cuts.halving(values, 1, random)
    assert abs(np.mean(cuts.descend(values, np.ones(800, int), random) == 2) - 0.5) < 0.1
    assert run(bench, values)[1]["cluster"].eq(0).all()


def test_dense_data_with_billions_of_neighbors(bench):
    values = np.repeat([[0, 0], [1000, 0]], 70_000, axis=0) + np.random.default_rng(0).uniform(0, 30, (140_000, 2))
    result, _ = run(bench, values, eps=20, min_points=10)
    assert (result.summary["k"], result.summary["noise"]) == (2, 0)


def test_a_model_too_large_for_all_core_rows_says_so_and_scores_nearly_alike(bench, monkeypatch):
    monkeypatch.setattr(algorithm, "MODEL_CELLS", 4000)
    values = np.random.default_rng(0).normal(size=(10_000, 2)) + np.arange(10_000)[:, None] % 2 * 10
    result, assignments = run(bench, values, eps=0.3, min_points=10)
    assert len(result.model.labels) <= 2002 and result.sections[-1].title == "Scoring"
    assert np.mean(result.model.label(values) == assignments["cluster"]) > 0.99


def test_the_default_radius_keeps_thin_rings_whole(bench):
    random = np.random.default_rng(0)
    ring, angle = random.integers(2, size=2000), random.uniform(0, 2 * np.pi, 2000)
    values = (1 + 2 * ring + random.normal(0, 0.08, 2000))[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    assert adjusted_rand_score(ring, run(bench, values)[1]["cluster"]) > 0.95


def test_many_wide_rows_are_refused_with_another_method(bench, monkeypatch):
    monkeypatch.setattr(algorithm, "MAX_WIDE_WORK", 10_000)
    with pytest.raises(InputError, match=r"at most 28 rows.*k-means"):
        run(bench, np.random.default_rng(0).random((100, 12)))


@pytest.mark.parametrize("name", ["points/aggregation.txt", "points/chameleon_t4_8k.txt"])
def test_reference_counts(bench, name):
    for case in reference_answers()["dbscan"]["sets"][name]:
        result, _ = run(bench, np.loadtxt(reference_file(name)), eps=case["eps"], min_points=case["min_samples"])
        assert [result.summary[key] for key in ("k", "noise", "core")] == [
            case["clusters"],
            case["noise"],
            case["core"],
        ]


@pytest.mark.parametrize("scale", ["zscore", "none"])
@pytest.mark.parametrize(("name", "k"), [("chameleon_t4_8k", 6), ("aggregation", 7), ("s1", 15)])
def test_the_default_radius_keeps_close_shapes_apart(bench, name, k, scale):
    assert bench.run("dbscan", bench.dataset(reference_file(f"points/{name}.txt")), scale=scale).summary["k"] == k
