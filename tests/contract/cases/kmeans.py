import numpy as np
import pandas as pd
import pytest

from tests.contract.case import Case

MIDDLES = [[0, 0, 100], [10, 0, 300], [0, 10, 500], [10, 10, 700]]
PROBES = [{"a": a, "b": b, "c": c} for a, b, c in MIDDLES]


def blobs():
    """Row n belongs to group n % 4."""
    noise = np.random.default_rng(0).normal(size=(320, 3)) * [0.7, 0.7, 15]
    return pd.DataFrame(np.tile(MIDDLES, (80, 1)) + noise, columns=["a", "b", "c"])


def finds_the_blobs(bench, result):
    labels = bench.table(result, "assignments")["cluster"].to_numpy().reshape(-1, 4)
    assert (labels == labels[0]).all() and sorted(labels[0]) == [0, 1, 2, 3]
    assert [row["cluster"] for row in bench.predict(result, PROBES)] == labels[0].tolist()
    centers = bench.table(result, "centers").set_index("cluster").loc[labels[0]]
    assert centers["size"].tolist() == [80] * 4
    assert centers[["a", "b", "c"]].to_numpy() == pytest.approx(blobs().to_numpy().reshape(-1, 4, 3).mean(axis=0))


CASES = [
    Case("kmeans", blobs, {"k": 4}, finds_the_blobs, PROBES),
    Case("kmeans", blobs, {}, finds_the_blobs, PROBES, "chosen"),
    Case("kmeans", blobs, {"k": 4, "init": "farthest", "refine": False}, finds_the_blobs, PROBES, "farthest"),
    Case("kmeans", blobs, {"k": 4, "init": "random"}, finds_the_blobs, PROBES, "random"),
    Case("kmeans", blobs, {"centers": MIDDLES}, finds_the_blobs, PROBES, "given"),
    Case("birch", blobs, {"k": 4, "subclusters": 60, "branching": 5}, finds_the_blobs, PROBES),
    Case("gaussian_mixture", blobs, {}, finds_the_blobs, PROBES),
    Case("gaussian_mixture", blobs, {"k": 4, "covariance": "diagonal"}, finds_the_blobs, PROBES, "diagonal"),
    Case("gaussian_mixture", blobs, {"k": 4, "covariance": "spherical"}, finds_the_blobs, PROBES, "spherical"),
]
