from functools import reduce
from typing import get_args

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pithead.errors import InputError
from pithead.mining.distances import DistanceName, DistanceParams, JointMoments, fit_distance
from pithead.mining.distances_kernels import between
from tests.support import through_codec

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(40, 5)) @ RANDOM.normal(size=(5, 5)) + 2


def fitted(name, values=VALUES, **params):
    params = DistanceParams(distance=name, **params)
    return through_codec(fit_distance(params, values.shape[1], lambda: JointMoments.of(values)))


def measured(name, values=VALUES, **params):
    distance = fitted(name, values, **params)
    return distance.pairwise(distance.place(values), distance.place(values))


@pytest.mark.parametrize(
    ("name", "metric", "options"),
    [
        ("euclidean", "euclidean", {}),
        ("manhattan", "cityblock", {}),
        ("chebyshev", "chebyshev", {}),
        ("minkowski", "minkowski", {"p": 3}),
        ("canberra", "canberra", {}),
        ("mahalanobis", "mahalanobis", {"VI": np.linalg.inv(np.cov(VALUES.T))}),
        ("cosine", "cosine", {}),
        ("pearson", "correlation", {}),
    ],
)
def test_distances_match_scipy(name, metric, options):
    np.testing.assert_allclose(measured(name), cdist(VALUES, VALUES, metric, **options), atol=1e-12)


def test_oblique_follows_its_formula():
    gaps = VALUES[:, None] - VALUES
    expected = np.sqrt(np.einsum("ijk,kl,ijl->ij", gaps, np.corrcoef(VALUES.T), gaps)) / 5
    np.testing.assert_allclose(measured("oblique"), expected, atol=1e-12)


@pytest.mark.parametrize("name", get_args(DistanceName))
def test_every_way_of_measuring_gives_the_same_bits(name):
    distance = fitted(name)
    placed = distance.place(VALUES)
    all_pairs = distance.pairwise(placed, placed[:7])
    one_by_one = [[between(distance.form, distance.order, placed, i, placed, j) for j in range(7)] for i in range(40)]
    nearest, distances = distance.nearest(placed, placed[:7])
    assert all_pairs.tolist() == one_by_one
    assert (nearest == all_pairs.argmin(axis=1)).all() and (distances == all_pairs.min(axis=1)).all()
    assert (distance.place(VALUES[3:4]) == placed[3]).all()


@pytest.mark.parametrize("name", get_args(DistanceName))
def test_zero_rows_and_constant_columns_have_finite_distances(name):
    values = np.c_[np.r_[VALUES[:, :2], np.zeros((2, 2))], np.zeros(42)]
    distances = measured(name, values)
    assert np.isfinite(distances).all() and distances[-1, -2] == 0 < distances[0, -1]


def test_a_row_without_direction_is_at_right_angles_to_the_rest():
    assert measured("pearson", np.array([[0.1, 0.1, 0.1], [1, 2, 4]]))[0, 1] == pytest.approx(1)


def test_mahalanobis_ignores_units_offsets_and_repeated_columns():
    changed = np.c_[VALUES * [1e6, 1, 1e-6, 1, 1] + [0, 1e6, 0, 0, 0], VALUES[:, 0]]
    np.testing.assert_allclose(measured("mahalanobis", changed), measured("mahalanobis"), atol=1e-6)


def test_a_high_order_does_not_overflow():
    np.testing.assert_allclose(measured("minkowski", VALUES * 1e9, order=5000), measured("chebyshev") * 1e9, rtol=1e-3)


def test_moments_merge_at_large_offsets():
    parts = [JointMoments.of(part + 1e9) for part in (VALUES[:0], VALUES[:13], VALUES[:0], VALUES[13:])]
    np.testing.assert_allclose(reduce(JointMoments.merge, parts).correlations(), np.corrcoef(VALUES.T), atol=1e-6)


def test_pearson_refuses_two_columns():
    with pytest.raises(InputError, match="at least 3"):
        fitted("pearson", VALUES[:, :2])
