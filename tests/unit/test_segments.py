"""Segments keep their identity through a change of unit, show true means, and are called clear only if they are."""

import numpy as np
import pandas as pd
import pytest

from tests.unit.test_clustering_family import CENTERS, blobs, fit, verdict

SPENDERS = np.array([[100.0, 5], [200, 5], [400, 5]])


def spenders(sizes, seed, centers=SPENDERS):
    random = np.random.default_rng(seed)
    return pd.DataFrame(centers.repeat(sizes, axis=0) * random.normal(1, 0.06, (sum(sizes), 2))).add_prefix("x")


@pytest.mark.parametrize(("sizes", "log"), [((300, 300, 300), ["x0"]), ((600, 220, 80), [])])
@pytest.mark.parametrize(("times", "plus"), [(100, 0), (0.01, 0), (2.2, 0), (0.5, 0), (1, 150), (1.8, 5000)])
def test_segments_keep_their_numbers_in_another_unit(bench, times, plus, sizes, log):
    first = fit(bench, spenders((300, 300, 300), 0), SPENDERS, log=log)
    frame, centers = (values * [times, 1] + [plus, 0] for values in (spenders(sizes, 1), SPENDERS))
    assert fit(bench, frame, centers[::-1], previous=first.model, log=log).model.numbers == (2, 1, 0)


def test_a_new_group_is_not_taken_for_another_unit(bench):
    first = fit(bench, spenders((450, 450), 0, SPENDERS[:2]), SPENDERS[:2])
    assert fit(bench, spenders((90, 300, 500), 1), SPENDERS, previous=first.model).model.numbers == (0, 1, 2)


def test_no_number_carries_over_when_the_deciding_column_is_lost(bench):
    frame = spenders((700, 100, 100), 0)
    first = fit(bench, frame, SPENDERS)
    second = fit(bench, frame.rename(columns={"x0": "cents"}) * [100, 1], SPENDERS * [100, 1], previous=first.model)
    assert second.model.segments() == [3, 4, 5]


@pytest.mark.parametrize("method", ["kmeans", "birch", "gaussian_mixture", "kmedoids", "dbscan"])
def test_means_are_those_of_the_stored_values(bench, method):
    frame = np.exp(blobs(600, centers=CENTERS[:2] * 1.2 + 5)).assign(
        x1=lambda frame: frame["x1"].where(frame.index > 40)
    )
    k = {} if method == "dbscan" else {"k": 2}
    result = bench.run(method, bench.dataset(frame, partition_rows=250), log=["x0"], **k)
    groups = frame.groupby(bench.table(result, "assignments")["cluster"])
    profiles = bench.table(result, "profiles").set_index(["cluster", "column"]).sort_index()
    np.testing.assert_allclose(profiles["mean"], groups.mean().stack())
    np.testing.assert_allclose(profiles["deviation"], groups.std(ddof=0).stack(), atol=1e-6)
    np.testing.assert_allclose(profiles["all_rows"][:2], frame.mean())
    if "centers" in result.tables:
        np.testing.assert_allclose(bench.table(result, "centers")["x0"], groups["x0"].mean())
        assert (bench.table(result, "fitted_centers")["x0"] < groups["x0"].mean()).all()


def test_small_values_beside_a_long_tail_are_still_described(bench):
    frame = np.exp(blobs(2000, centers=CENTERS[:2] + 8, spread=[2.5, 0.1]))
    result = fit(bench, frame, np.exp(CENTERS[:2] + 8), log=["x0"])
    mean = frame["x0"][bench.table(result, "assignments")["cluster"] == 0].mean()
    assert f"lower x0 ({mean:,.0f} against" in bench.table(result, "clusters")["description"][0]


def ring(random, rows):
    angles = random.uniform(0, 2 * np.pi, rows)
    return np.c_[np.cos(angles), np.sin(angles)] + random.normal(0, 0.04, (rows, 2))


def groups(random, rows, centers):
    centers = np.array(centers, float)
    return centers[np.arange(rows) % len(centers)] + random.normal(size=(rows, centers.shape[1]))


def in_many_columns(random, values, width=20):
    padded = np.c_[values, random.normal(size=(len(values), width - values.shape[1]))]
    return padded @ np.linalg.qr(random.normal(size=(width, width)))[0]


TOUCHING = [[0, 0], [4.5, 0], [0, 20], [20, 20]]
UNCLEAR = {
    "ring": (ring, [2, 3, 4, 6]),
    "ring in many columns": (lambda random, rows: in_many_columns(random, 25 * ring(random, rows)), [3]),
    "even": (lambda random, rows: random.random((rows, 2)), [2, 4]),
    "skewed": (lambda random, rows: random.lognormal(0, 0.8, (rows, 2)), [2, 3]),
    "joined": (lambda random, rows: groups(random, rows, CENTERS * [1, 3]), [2, 3]),
    "touching": (lambda random, rows: groups(random, rows, TOUCHING), [3]),
    "touching in many columns": (lambda random, rows: in_many_columns(random, groups(random, rows, TOUCHING)), [3]),
}
CLEAR = {
    "two columns": lambda random, rows: groups(random, rows, CENTERS * 0.7),
    "many columns": lambda random, rows: groups(random, rows, random.normal(0, 2, (4, 30))),
    "whole numbers": lambda random, rows: groups(random, rows, CENTERS).round(),
    "skewed groups": lambda random, rows: CENTERS[np.arange(rows) % 4] * 2 + random.exponential(1, (rows, 2)),
}


def judged(bench, method, values, **params):
    frame = pd.DataFrame(values).add_prefix("x")
    return verdict(bench.run(method, bench.dataset(frame), scale="none", columns=list(frame), **params))


@pytest.mark.parametrize(("name", "k"), [(name, k) for name, (_, ks) in UNCLEAR.items() for k in ks])
def test_cuts_and_joined_groups_are_not_clear(bench, name, k):
    values = UNCLEAR[name][0](np.random.default_rng(k), 1200)
    assert judged(bench, "kmeans", values, k=k).title != "Clear structure"


@pytest.mark.parametrize("name", CLEAR)
def test_separate_groups_are_clear(bench, name):
    assert judged(bench, "kmeans", CLEAR[name](np.random.default_rng(0), 1200), k=4).title == "Clear structure"


def test_any_shape_may_be_a_ring_but_not_touching_groups(bench):
    random = np.random.default_rng(0)
    rings = np.r_[ring(random, 600), 0.4 * ring(random, 600)]
    assert judged(bench, "dbscan", rings, eps=0.15).title == "Clear structure"
    found = judged(bench, "dbscan", groups(random, 1200, TOUCHING), eps=1)
    assert found.title == "Some structure" and "joins groups" in found.text
