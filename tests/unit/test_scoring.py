import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pithead.data.rows import Rows
from pithead.mining import scoring


@pytest.mark.parametrize(("algorithm", "params"), [("kmeans", {"k": 2}), ("tree", {"target": "y", "folds": 0})])
def test_a_file_scored_in_slices_answers_as_each_row_alone(bench, monkeypatch, algorithm, params):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=60), "b": random.normal(size=60), "kind": ["x", "z", "x"] * 20})
    model = bench.run(algorithm, bench.dataset(frame.assign(y=np.where(frame.a > 0, "up", "down"))), **params).model
    frame.loc[::2, "a"], frame.loc[::3, "b"], frame.loc[::5, "kind"], frame.loc[::7, "kind"] = None, None, "new", None
    bench.storage.save("model", model)
    monkeypatch.setattr(scoring, "_SLICE_ROWS", 7)
    scored = bench.arrow(scoring.score_dataset(bench.runner, bench.dataset(frame), "model"), "predictions")
    alone = pa.concat_tables(model.predict(Rows.from_records([row])) for row in frame.to_dict("records"))
    exact = [name for name in ("label", "probabilities", "reasons", "cluster", "problem") if name in alone.schema.names]
    assert scored.select(exact).to_pylist() == alone.select(exact).to_pylist()
    assert scored["problem"].to_pylist()[:4] == ["no usable value", None, "a is missing", "b is missing"]
    if algorithm == "tree":
        assert scored["problem"][10].as_py() == "a is missing; kind has an unseen category"


def churn(rows, seed):
    spend = np.random.default_rng(seed).normal(size=(2, rows))
    return pd.DataFrame({"spend": spend[0], "left": np.where(spend.sum(axis=0) > 1, "yes", "no")})


def scored_by(bench, model, frame, **options):
    bench.storage.save("model", model)
    return scoring.score_dataset(bench.runner, bench.dataset(frame, **options), "model")


def test_the_answers_come_first_and_then_every_column_in_its_type(bench):
    model = bench.run("logistic", bench.dataset(churn(300, 0)), target="left", folds=0).model
    new = churn(40, 1)[["spend"]].assign(zip="007", label="mine", seen=pd.Timestamp("2024-03-01"))
    result = scored_by(bench, model, new, partition_rows=15)
    scored = bench.table(result, "predictions")
    answers = ["label", "probability_no", "probability_yes", "probabilities", "problem", "row"]
    assert list(scored) == [*answers, "spend", "zip", "label_input", "seen"]
    assert scored.iloc[:, 6:].to_numpy().tolist() == new.to_numpy().tolist()
    assert list(scored["probability_yes"]) == [dict(shares)["yes"] for shares in scored["probabilities"]]
    assert result.summary == {"rows": 40, "flagged": 0}


def test_a_file_with_true_labels_is_told_how_well_it_did(bench):
    model = bench.run("logistic", bench.dataset(churn(300, 0)), target="left", folds=0).model
    new = churn(200, 1)
    new.loc[:59, "left"] = None
    result = scored_by(bench, model, new.assign(left=new["left"].str.upper()), partition_rows=50)
    scored, truth = bench.table(result, "predictions")[60:], new["left"][60:]
    chances = scored["probability_yes"].to_numpy()
    assert result.summary["rows_with_truth"] == 140
    assert result.summary["accuracy"] == pytest.approx((scored["label"] == truth).mean())
    assert result.summary["baseline_accuracy"] == pytest.approx((truth == "no").mean())
    in_order = chances[truth == "yes"][:, None] > chances[truth == "no"]
    assert result.summary["auc"] == pytest.approx(in_order.mean(), abs=1e-3)
    assert "accuracy" not in scored_by(bench, model, new.assign(left="the room")).summary


def test_ratings_keep_their_columns_and_are_set_against_the_predicted_ones(bench):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"userId": np.arange(200) // 10, "movieId": np.arange(200) % 10})
    frame["rating"] = random.integers(1, 6, 200)
    result = scored_by(bench, bench.run("slope_one", bench.dataset(frame)).model, frame)
    scored = bench.table(result, "predictions")
    assert list(scored)[-3:] == ["userId", "movieId", "rating_input"]
    assert result.summary["rmse"] == pytest.approx(((scored["rating"] - frame["rating"]) ** 2).mean() ** 0.5)
