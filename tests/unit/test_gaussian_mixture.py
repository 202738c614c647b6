from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from pithead.errors import InputError
from pithead.mining.clustering.gaussian_mixture.em import CovarianceShape, em, expect, from_labels
from pithead.mining.clustering.kmeans.lloyd import Stop
from tests.support import Bench, ForgetfulRunner, reference_file


def tilted(count):
    """Two thin bands side by side, and a round group: k-means cuts across the bands."""
    random = np.random.default_rng(0)
    truth = random.choice(3, count, p=[0.5, 0.3, 0.2])
    shapes = np.array([[[2, 2], [0.2, -0.2]], [[2, 2], [0.2, -0.2]], [[1, 0], [0, 1]]])
    noise = np.einsum("ij,ijk->ik", random.normal(size=(count, 2)), shapes[truth])
    return pd.DataFrame(np.array([[0, 0], [3, -3], [-9, 9]])[truth] + noise, columns=["x", "y"]), truth


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("ours", "theirs"), [("full", "full"), ("diagonal", "diag"), ("spherical", "spherical")])
def test_em_steps_and_bic_match_scikit_learn(ours, theirs):
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(700, 3)) @ random.normal(size=(3, 3)), random.integers(1, 4, 700)
    shape = CovarianceShape(ours, np.full(3, 1e-6))
    first = from_labels(rows, weights, np.digitize(rows[:, 0], [-0.5, 0.5]), np.zeros((3, 3)), shape)
    fitted = em(partial(expect, rows, weights), first, shape, Stop(8, -1))

    variances = first.covariances[:, :, 0] if ours == "diagonal" else first.covariances[:, 0, 0]
    precisions = np.linalg.inv(first.covariances) if ours == "full" else 1 / variances
    start = {"weights_init": first.weights, "means_init": first.means, "precisions_init": precisions}
    repeated = np.repeat(rows, weights, axis=0)
    expected = GaussianMixture(3, covariance_type=theirs, max_iter=8, tol=0, **start).fit(repeated)
    np.testing.assert_allclose(fitted.mixture.means, expected.means_, atol=1e-6)
    np.testing.assert_allclose(fitted.mixture.weights, expected.weights_, atol=1e-6)
    assert fitted.bic(shape, len(repeated)) == pytest.approx(expected.bic(repeated))


def test_bic_finds_tilted_groups_and_probabilities_follow_bayes(bench):
    frame, truth = tilted(1500)
    result = bench.run("gaussian_mixture", bench.dataset(frame), scale="none")
    table, mixture = bench.table(result, "assignments"), result.model.mixture
    assert adjusted_rand_score(truth, table["cluster"]) > 0.99

    components = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    joint = np.array([weight * multivariate_normal(mean, spread).pdf(frame) for weight, mean, spread in components]).T
    listed = table[[f"probability_{n}" for n in range(3)]].to_numpy()
    np.testing.assert_allclose(listed, joint / joint.sum(axis=1, keepdims=True), atol=1e-9)
    assert table["probability"].tolist() == listed.max(axis=1).tolist()
    assert result.summary["log_likelihood"] == pytest.approx(np.log(joint.sum(axis=1)).sum())
    assert result.summary["bic"] == pytest.approx(17 * np.log(1500) - 2 * result.summary["log_likelihood"])


def test_large_data_is_finished_on_all_rows_with_the_same_bits(bench):
    frame, truth = tilted(30_000)
    data, other = bench.dataset(frame + 1.7e9, partition_rows=11_000), Bench(bench.folder, runner=ForgetfulRunner)
    one, two = (runs.run("gaussian_mixture", data, k=3, scale="none", restarts=2) for runs in (bench, other))
    assert one.model.mixture.covariances.tobytes() == two.model.mixture.covariances.tobytes()
    assert sorted(bench.table(one, "centers")["weight"]) == pytest.approx(sorted(np.bincount(truth) / 30_000), abs=1e-4)


def test_whole_numbers_make_no_spikes_and_a_repeated_column_does_no_harm(bench):
    counts = np.random.default_rng(0).normal(np.repeat([5, 25], 400), 1.5).round()
    frame = pd.DataFrame({"visits": counts, "again": counts * 1e9, "same": 7.0})
    data = bench.dataset(frame)
    assert bench.run("gaussian_mixture", data, columns=["visits", "same"]).summary["k"] == 2
    result = bench.run("gaussian_mixture", data, k=2, columns=list(frame), scale="none")
    assert bench.table(result, "centers")["size"].tolist() == [400, 400]


def test_overlapping_groups_with_a_valley_stay_two(bench):
    values = np.random.default_rng(0).normal(np.repeat([0, 3], 2000))
    assert bench.run("gaussian_mixture", bench.dataset(pd.DataFrame({"x": values}))).summary["k"] == 2


def test_a_row_absurdly_far_out_still_gets_probabilities(bench):
    result = bench.run("gaussian_mixture", bench.dataset(tilted(300)[0]), k=3)
    [row] = bench.predict(result, [{"x": 1e90, "y": -1e90}])
    assert sum(row[f"probability_{n}"] for n in range(3)) == pytest.approx(1)


def test_wide_data_gets_diagonal_shapes_unless_told_otherwise(bench):
    data = bench.dataset(pd.DataFrame(np.random.default_rng(0).normal(size=(40, 300))).add_prefix("x"))
    assert bench.run("gaussian_mixture", data, k=2).summary["covariance"] == "diagonal"
    with pytest.raises(InputError, match="diagonal"):
        bench.run("gaussian_mixture", data, k=8, covariance="full")


def test_heavy_tails_in_s1_get_few_components_of_their_own(bench):
    frame = pd.DataFrame(np.loadtxt(reference_file("points/s1.txt")), columns=["x", "y"])
    labels = bench.table(bench.run("gaussian_mixture", bench.dataset(frame)), "assignments")["cluster"]
    assert adjusted_rand_score(np.loadtxt(reference_file("points/s1.labels.txt")), labels) > 0.9


def test_penguins_part_by_species_and_not_by_year(bench):
    path = reference_file("points/penguins.csv")
    labels = bench.table(bench.run("gaussian_mixture", bench.dataset(path), k=3), "assignments")["cluster"]
    assert adjusted_rand_score(pd.read_csv(path)["species"], labels) > 0.9
