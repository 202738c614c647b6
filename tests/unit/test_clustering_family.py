"""What all clustering methods share, tested through the plainest of them: the nearest of some given centers."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from pithead.data.rows import Rows
from pithead.engine.arrays import Floats
from pithead.engine.codec import record
from pithead.mining.clustering.conclusion import conclude
from pithead.mining.clustering.matching import Moves, continue_numbers
from pithead.mining.clustering.model import ClusterModel
from pithead.mining.contract import Task
from pithead.mining.distances import Distance
from pithead.mining.plain import plain
from pithead.mining.tabular import DescribedParams, prepare
from tests.support import through_codec

CENTERS = np.array([[0.0, 0], [10, 0], [0, 10], [10, 10]])


@record
class Nearest(ClusterModel):
    centers: Floats

    def label(self, values):
        return Distance().nearest(values, self.centers)[0]


def blobs(rows=400, seed=0, centers=CENTERS, spread=1):
    random = np.random.default_rng(seed)
    values = centers[np.arange(rows) % len(centers)] + random.normal(0, spread, (rows, centers.shape[1]))
    return pd.DataFrame(values).add_prefix("x")


def fit(bench, frame, centers=CENTERS, previous=None, shortcuts=lambda model: {}, **params):
    data = bench.dataset(frame, partition_rows=len(frame) // 3 + 1)
    task = Task(data, DescribedParams(**params), bench.new_runner(), previous=previous)
    preparation, partitions = prepare(task.runner, data, task.params)
    model = Nearest(preparation, len(centers), preparation.from_original(centers))
    found = conclude(task, partitions, model, **shortcuts(model))
    return through_codec(found.result({"sse": found.sse}))


def compared(bench, frame, later, earlier):
    return through_codec(later.model.compare(earlier.model, bench.dataset(frame), bench.new_runner()))


def verdict(result):
    return result.sections[1]


def test_scores_match_scikit_learn(bench):
    frame = blobs(spread=3)
    result = fit(bench, frame, scale="none")
    labels = bench.table(result, "assignments")["cluster"]
    assert result.summary["sampled_rows"] is None
    for score in ("silhouette", "davies_bouldin", "calinski_harabasz"):
        assert result.summary[score] == pytest.approx(getattr(metrics, f"{score}_score")(frame, labels))


def test_sampled_scores_say_so_and_are_close(bench):
    frame = blobs(30_000, spread=2)
    result = fit(bench, frame, scale="none")
    labels = bench.table(result, "assignments")["cluster"]
    assert result.summary["sampled_rows"] == 2000
    assert "a sample of 2,000 rows" in str(plain(result.sections[0]))
    assert result.summary["silhouette"] == pytest.approx(
        metrics.silhouette_score(frame[:3000], labels[:3000]), abs=0.02
    )
    assert result.summary["calinski_harabasz"] == pytest.approx(metrics.calinski_harabasz_score(frame, labels))


@pytest.mark.parametrize("given", ["nothing", "centers"])
def test_profiles_are_in_original_units_whatever_the_method_gives(bench, given):
    def shortcuts(model):
        return {"centers": model.centers} if given == "centers" else {}

    frame = blobs() + np.array([1.7e9, 0])
    result = fit(bench, frame, CENTERS + np.array([1.7e9, 0]), shortcuts=shortcuts, scale="none")
    groups = frame.groupby(bench.table(result, "assignments")["cluster"])
    profiles = bench.table(result, "profiles")
    np.testing.assert_allclose(profiles["mean"], groups.mean().stack(), atol=1e-5, rtol=0)
    np.testing.assert_allclose(profiles["deviation"], groups.std(ddof=0).stack(), atol=1e-5)


def test_sse_is_measured_from_the_given_centers(bench):
    frame = blobs()
    result = fit(bench, frame, shortcuts=lambda model: {"centers": model.centers}, scale="none")
    assert result.summary["sse"] == pytest.approx(((frame - np.tile(CENTERS, (100, 1))) ** 2).sum().sum())


def test_identifiers_are_carried_as_typed_and_dropped_rows_keep_their_numbers(bench):
    frame = blobs().assign(id=[f"{n:05}" for n in range(400)])
    frame.loc[1, "x0"] = None
    assignments = bench.table(fit(bench, frame, missing="drop"), "assignments")
    assert assignments.head(2).values.tolist() == [[0, 0, "00000"], [2, 2, "00002"]]


def test_describing_columns_shape_nothing_and_keep_their_gaps_out(bench):
    frame = blobs().assign(plan=["gold", "basic", "basic", "basic"] * 100, age=[20.0, 30, 40, 50] * 100)
    frame.loc[:200, "age"] = None
    result = fit(bench, frame, describe=["plan", "age"])
    profiles = bench.table(result, "profiles").set_index(["column", "cluster"])["mean"]
    assert result.summary["columns"] == ["x0", "x1"]
    assert profiles["age"].tolist() == pytest.approx([20, 30, 40, 50])
    assert "more rows with plan gold (100% against 25%)" in bench.table(result, "clusters")["description"][0]


def test_a_planted_outlier_is_the_only_one(bench):
    frame = blobs(20_000).assign(id=[f"c{n}" for n in range(20_000)])
    frame.loc[15_001, "x0"] = 40
    [outlier] = bench.table(fit(bench, frame), "outliers").to_dict("records")
    assert (outlier["row"], outlier["id"], outlier["column"]) == (15_001, "c15001", "x0")
    assert (outlier["value"], outlier["typical"]) == pytest.approx((40, 10), abs=0.1)


def test_a_wild_row_with_a_cluster_of_its_own_is_still_an_outlier(bench):
    frame = blobs()
    frame.loc[300, "x1"] = 500
    result = fit(bench, frame, np.array([*CENTERS, [0, 500]]), scale="none")
    assert bench.table(result, "outliers")[["row", "cluster", "column"]].values.tolist() == [[300, 4, "x1"]]


def test_dates_are_drawn_and_worded_as_dates(bench):
    frame = blobs().assign(x0=lambda frame: pd.to_datetime(frame["x0"] * 30 + 20_000, unit="D").dt.round("D"))
    result = fit(bench, frame, CENTERS * [30, 1] + [20_000, 0], columns=["x0", "x1"])
    assert result.sections[2].layout["xaxis"]["type"] == "date"
    assert "later x0 (2025-0" in bench.table(result, "clusters")["description"][1]


def test_large_numbers_are_worded_with_separators_but_years_are_not(bench):
    centers = CENTERS * [10_000, 2] + [25_000, 2000]
    result = fit(bench, blobs(centers=centers, spread=0.1), centers)
    description = bench.table(result, "clusters")["description"][3]
    assert "(125,000 against 75,000)" in description and "(2020 against 2010)" in description


def test_the_verdict_tells_groups_from_cuts(bench):
    even = pd.DataFrame(np.random.default_rng(0).uniform(-5, 15, (2000, 2))).add_prefix("x")
    assert (verdict(fit(bench, blobs())).title, verdict(fit(bench, blobs())).tone) == ("Clear structure", "good")
    assert verdict(fit(bench, even)).title == "Weak structure"
    assert verdict(fit(bench, even[["x0"]], CENTERS[:2, :1])).title == "Weak structure"


def test_the_verdict_names_a_column_that_decides_everything(bench):
    result = fit(bench, blobs() * [1000, 1], CENTERS[:2] * [1000, 1], scale="none")
    assert '"x0"' in verdict(result).text and "scale the columns" in verdict(result).text


def test_bad_rows_are_flagged_and_the_rest_scored(bench):
    model = fit(bench, blobs()).model
    scored = plain(model.predict(Rows.from_records([{}, {"x0": 10, "x1": 10}, {"x0": "ten", "x1": 10}])))
    assert [(row["cluster"], bool(row["problem"])) for row in scored[:2]] == [(None, True), (3, False)]
    assert scored[2]["cluster"] in (2, 3) and "x0" in scored[2]["problem"]


def test_agreement_is_the_adjusted_rand_index():
    earlier, later = np.random.default_rng(0).integers(-1, 3, (2, 200)).cumsum(axis=0)
    merged = Moves.of(earlier[:50], later[:50] + 1).merge(Moves.of(earlier[50:], later[50:] + 1))
    assert merged.agreement() == pytest.approx(metrics.adjusted_rand_score(earlier, later))


def test_matching_is_optimal_where_greed_is_not():
    moves = Moves(np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([10, 9, 9]))
    assert continue_numbers(moves, 3, unused=7).tolist() == [1, 0, 7]


def test_segments_keep_their_numbers_when_k_and_scaling_change(bench):
    first = fit(bench, blobs())
    changed = np.array([[20.0, 5], *CENTERS[[3, 1, 0]]])
    frame = blobs(seed=1, centers=changed)
    second = fit(bench, frame, changed, previous=first.model, scale="minmax")
    assert set(second.model.numbers) == {0, 1, 3, 4} and second.model.numbers[3] == 0
    scored = bench.predict(second, frame.to_dict("records"))
    assert [row["cluster"] for row in scored] == bench.table(second, "assignments")["cluster"].tolist()


def test_the_number_of_a_vanished_segment_is_not_given_out_again(bench):
    first = fit(bench, blobs())
    second = fit(bench, blobs(centers=CENTERS[:3]), CENTERS[:3], previous=first.model)
    wider = np.array([*CENTERS[:3], [-10, -10]])
    assert fit(bench, blobs(centers=wider), wider, previous=second.model).model.segments() == [0, 1, 2, 4]


def test_a_comparison_shows_who_and_what_moved(bench):
    first, shifted = fit(bench, blobs()), CENTERS + np.array([[0, 0], [0, 0], [0, 0], [2, 0]])
    frame = blobs(seed=1, centers=shifted, spread=2)
    second = fit(bench, frame, shifted[::-1], previous=first.model)
    comparison = compared(bench, frame, second, first)
    labels = [[row["cluster"] for row in bench.predict(r, frame.to_dict("records"))] for r in (first, second)]
    moves = bench.table(comparison, "moves").set_index(["from_cluster", "to_cluster"])["rows"]
    assert moves.to_dict() == pd.Series(zip(*labels, strict=True)).value_counts().to_dict()
    assert bench.table(comparison, "centers_moved").iloc[0][["cluster", "column"]].tolist() == [3, "x0"]
    assert bench.table(comparison, "movers")["row"].tolist() == np.flatnonzero(np.subtract(*labels)).tolist() != []
    assert comparison.objections == ()


def test_a_change_of_scaling_alone_is_no_fall_in_quality(bench):
    centers = np.array([[0.0, 0, 0], [30, 0, 0]])
    frame = blobs(centers=centers)
    first = fit(bench, frame, centers, scale="none")
    second = fit(bench, frame, centers, previous=first.model)
    assert second.summary["silhouette"] < first.summary["silhouette"] / 2
    assert compared(bench, frame, second, first).objections == ()


def test_versions_with_other_columns_can_be_compared(bench):
    frame = blobs().rename(columns={"x0": "a", "x1": "b"})
    first = fit(bench, blobs())
    second = fit(bench, frame, previous=first.model)
    assert second.model.segments() == [4, 5, 6, 7]
    assert "x0" in compared(bench, frame, second, first).objections[0]


@pytest.mark.parametrize(
    ("frame", "centers", "reason"),
    [
        (blobs() * [1000, 1], CENTERS * [1000, 1], "x0"),
        (blobs(), np.array([[4.0, 0], [0, -1], [0, 1], [9, 9]]), "on the same rows"),
        (blobs(centers=np.array([[5.0, 5]]), spread=5), CENTERS, "less distinct"),
        (blobs(), CENTERS[:1], "only one cluster"),
    ],
    ids=["another unit", "a worse fit", "structure gone", "one cluster"],
)
def test_a_bad_version_is_objected_to(bench, frame, centers, reason):
    first = fit(bench, blobs())
    second = fit(bench, frame, centers, previous=first.model)
    assert reason in " ".join(compared(bench, frame, second, first).objections)
