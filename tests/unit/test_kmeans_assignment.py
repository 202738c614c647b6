"""The assignment step against brute force, whatever it remembers."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pithead.mining.clustering.kmeans.assignment import Assignment, nearest_centers
from pithead.mining.clustering.kmeans.bounds import WIDE, coded
from pithead.mining.clustering.kmeans.lanes import LANES
from pithead.mining.clustering.kmeans.points import distinct_rows
from pithead.mining.clustering.kmeans.search_kernels import merge_cheapest
from pithead.mining.clustering.kmeans.wide_kernels import try_wide_centers

SHAPES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "ties": lambda random, shape: random.integers(3, size=shape).astype(float),
    "near ties": lambda random, shape: random.integers(2, size=shape) + random.normal(0, 1e-9, shape),
    "offset": lambda random, shape: 1.7e12 + random.normal(size=shape),
    "on a plane": lambda random, shape: 1e6 + random.random((shape[0], 2)) @ random.normal(size=(2, shape[1])),
    "duplicates": lambda random, shape: random.normal(size=(40, shape[1]))[random.integers(40, size=shape[0])],
    "two far groups": lambda random, shape: random.normal(size=shape) + 1e4 * random.integers(2, size=(shape[0], 1)),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape) ** 5,
    "tiny": lambda random, shape: random.normal(size=shape) * 1e-21,
    "at the edge of float32": lambda random, shape: random.normal(size=shape) * 4e17,
    "huge": lambda random, shape: random.normal(size=shape) * 1e60,
}


def squares(rows, centers):
    """Summed column by column, as the definition in the kernel is."""
    return sum(np.square(rows[:, None, column] - centers[:, column]) for column in range(rows.shape[1]))


def fresh(rows, k, **options):
    junk = np.full(Assignment.size([rows], k), 0xAB, np.uint8)
    return Assignment([rows], k, junk, False, **options), junk


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=12)
@given(st.integers(0, 2**32), st.integers(1, 400), st.integers(1, 27), st.integers(1, 23))
def test_memory_changes_no_bit(shape, seed, count, width, k):
    follow_the_centers(shape, seed, count, width, k)


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=5)
@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(WIDE, 90), st.integers(1, 70))
def test_memory_changes_no_bit_of_wide_rows(shape, seed, count, width, k):
    follow_the_centers(shape, seed, count, width, k)


def follow_the_centers(shape, seed, count, width, k):
    random = np.random.default_rng(seed)
    rows = SHAPES[shape](random, (count, width))
    centers = rows[random.integers(count, size=k)]
    assignment, buffer = fresh(rows, k)
    history = [centers]
    for _ in range(8):
        totals, expected = assignment.totals(centers), fresh(rows, k)[0].totals(centers)
        np.testing.assert_array_equal(assignment.labels, squares(rows, centers).argmin(axis=1))
        assert (totals.sizes.tobytes(), totals.sums.tobytes()) == (expected.sizes.tobytes(), expected.sums.tobytes())
        assert totals.sse == expected.sse == pytest.approx(squares(rows, centers).min(axis=1).sum(), rel=1e-7, abs=0)

        history.append(np.where(totals.sizes[:, None], totals.sums / np.maximum(totals.sizes, 1)[:, None], centers))
        # A late or repeated step brings older centers.
        centers = history[-1 if random.random() < 0.7 else random.integers(len(history))]
        assignment = Assignment([rows], k, buffer.copy(), True)
        buffer = assignment.labels.base


def test_many_rows_and_centers():
    random = np.random.default_rng(0)
    rows, centers = random.random((9001, 9)), random.random((130, 9))
    np.testing.assert_array_equal(nearest_centers(rows, centers), squares(rows, centers).argmin(axis=1))


@pytest.mark.parametrize("width", [5, 129])
def test_partitions_are_assigned_as_their_rows_together(width):
    random = np.random.default_rng(0)
    rows = SHAPES["on a plane"](random, (900, width))
    partitions, centers = np.split(rows, [1, 500]), rows[:100]
    assignment = Assignment(partitions, 100, np.empty(Assignment.size(partitions, 100), np.uint8), False)
    for _ in range(6):
        totals, expected = assignment.totals(centers), squares(rows, centers).argmin(axis=1)
        np.testing.assert_array_equal(assignment.by_partition()[2], expected[500:])
        np.testing.assert_array_equal(nearest_centers(rows, centers), expected)
        assert totals.sums.tobytes() == fresh(rows, 100)[0].totals(centers).sums.tobytes()
        centers = totals.sums / np.maximum(totals.sizes, 1)[:, None]


def test_the_bounds_of_wide_rows_are_true_and_tight():
    random = np.random.default_rng(0)
    rows, centers = 1e6 + random.normal(size=(200, 99)), 1e6 + random.normal(size=(2 * LANES, 99))
    assignment, distances = fresh(rows, len(centers))[0], np.sqrt(squares(rows, centers))
    labels = assignment.update(centers)
    *_, uppers, lowers = assignment._bounds._arrays
    slack = uppers - distances.min(axis=1)
    distances[np.arange(200), labels] = np.inf
    slack = np.append(slack, distances.reshape(200, 2, LANES).min(axis=2) - lowers)
    assert 0 < slack.min() < slack.max() < 0.01


def test_no_rows_have_no_labels():
    assert len(nearest_centers(np.empty((0, 9)), np.ones((2, 9)))) == 0


def test_small_values_are_summed_exactly_beside_huge_ones():
    random = np.random.default_rng(0)
    small, weights = random.normal(0, 1e-3, 999), random.integers(1, 10**6, 1000)
    rows = np.append(small, 3e38)[:, None]
    totals = fresh(rows, 2, weights=weights)[0].totals(np.array([[0.0], [3e38]]))
    exact = sum(Fraction(value) * int(weight) for value, weight in zip(small, weights, strict=False))
    assert totals.sums[0, 0] == pytest.approx(float(exact), rel=4e-16)
    assert totals.sizes.tolist() == [weights[:-1].sum(), weights[-1]]


def test_distinct_rows_are_found_behind_many_equal_ones():
    rows = np.concatenate([np.zeros((5000, 2)), -np.zeros((5000, 2)), [[1, 2], [1, 2], [2, 1]]])
    assert distinct_rows(rows, 5).tolist() == [[0, 0], [1, 2], [2, 1]]
    assert distinct_rows(rows, 2).tolist() == [[0, 0], [1, 2]]


@pytest.mark.parametrize("k", [1, 2, 6])
def test_the_sse_of_weighted_rows_counts_their_weights(k):
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(500, 3)), random.integers(1, 4, 500)
    centers = rows[:k] / 10
    totals = fresh(rows, k, weights=weights)[0].totals(centers)
    assert totals.sse == pytest.approx(squares(rows, centers).min(axis=1) @ weights)


@pytest.mark.parametrize("shape", SHAPES)
def test_trying_wide_centers_gives_the_true_distances(shape):
    random = np.random.default_rng(0)
    rows, weights, trials = SHAPES[shape](random, (301, 65)), random.random(301), np.arange(20, 31)
    before, after, costs = squares(rows, rows[:20]).min(axis=1), np.empty((11, 301)), np.zeros(11)
    try_wide_centers(coded(rows), weights, trials, before, after, costs)
    np.testing.assert_allclose(after, np.minimum(before, squares(rows, rows[trials]).T), rtol=1e-12)
    np.testing.assert_allclose(costs, after @ weights)


def test_merging_joins_the_cheapest_pair_each_time():
    random = np.random.default_rng(0)
    centers, sizes = random.normal(size=(60, 3)), random.integers(1, 50, 60).astype(float)
    merged, merged_sizes = centers.copy(), sizes.copy()
    merge_cheapest(merged, merged_sizes, 55)
    for _ in range(55):
        costs = squares(centers, centers) / (1 / sizes + 1 / sizes[:, None]) + np.diag(sizes * np.inf)
        pair = sorted(np.unravel_index(costs.argmin(), costs.shape))
        centers[pair[0]], sizes[pair[0]] = np.average(centers[pair], 0, sizes[pair]), sizes[pair].sum()
        centers, sizes = np.delete(centers, pair[1], axis=0), np.delete(sizes, pair[1])
    np.testing.assert_allclose(merged[merged_sizes > 0], centers)
