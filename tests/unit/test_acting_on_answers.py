"""Calibration, gains, a threshold from costs, and reasons."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from pithead.data.export.cells import flat_columns
from pithead.data.export.text import _json_rows
from pithead.data.rows import Rows
from pithead.errors import InputError
from pithead.mining import scoring
from pithead.mining.classification.calibration import Calibration
from pithead.mining.classification.cases import Cases, reliability_chart
from pithead.mining.classification.scores import Scores
from pithead.mining.classification.target import Target
from pithead.mining.reasons import reasons_column


def risks(rows, seed=0):
    random = np.random.default_rng(seed)
    risk = expit(1.5 * random.normal(size=rows) - 3.5)
    return risk, (random.random(rows) < risk).astype(np.int16)


def scores_of(labels, risk):
    return Scores.of(labels, np.column_stack([1 - risk, risk]))


def customers(rows, seed=0):
    risk, left = risks(rows, seed)
    return pd.DataFrame({"calls": logit(risk), "left": np.where(left, "yes", "no")})


def test_calibration_is_platts_and_leaves_sound_probabilities_alone():
    risk, labels = risks(50_000)
    too_sure = 2 * logit(risk) + 1
    found = Calibration.of(scores_of(labels, expit(too_sure)))
    theirs = LogisticRegression(C=np.inf).fit(too_sure[:, None], labels)
    assert (found.slope, found.offsets[1]) == pytest.approx((theirs.coef_.item(), theirs.intercept_.item()), abs=0.02)
    assert Calibration.of(scores_of(labels, risk)) is None


def test_timid_fold_models_are_calibrated_and_stored(bench):
    frame = customers(3000)
    result = bench.run("boosting", bench.dataset(frame), target="left", rounds=5, learning_rate=0.02, max_depth=2)
    assert result.summary["calibration_slope"] > 2
    [answer] = bench.predict(bench.reopened(result), [{"calls": -1}])
    assert answer["probabilities"]["yes"] == pytest.approx(expit(-1), abs=0.1)
    assert answer["reasons"][0]["effect"] > 0.5


def test_gains_and_reliability_agree_with_sorting_the_rows():
    risk, labels = risks(20_000)
    target, scores = Target("left", ("no", "yes"), tuple(np.bincount(labels)), {}), scores_of(labels, risk)
    share = labels[np.argsort(-risk)[:2000]].sum() / labels.sum()
    assert Cases(target, scores).figures()["top_tenth"] == pytest.approx(share, abs=0.003)
    assert Cases(target, scores).sections("")[0].title == f"The top 10% hold {share:.0%} of cases"
    points = reliability_chart(target, scores, "").traces[0]
    assert len(points["x"]) == 10 and points["y"] == pytest.approx(points["x"], abs=0.04)


def test_costs_decide_the_label_in_the_estimate_the_stored_model_and_a_scored_file(bench):
    result = bench.run(
        "logistic", bench.dataset(customers(3000)), target="left", folds=3, miss_cost=90, false_alarm_cost=10
    )
    summary, table = result.summary, bench.table(result, "predictions")
    actual, predicted = table["actual"] == "yes", table["predicted"] == "yes"
    assert (summary["positive"], summary["threshold"]) == ("yes", 0.1)
    assert summary["precision"] == pytest.approx(metrics.precision_score(actual, predicted))
    assert summary["recall"] == pytest.approx(metrics.recall_score(actual, predicted))
    assert summary["cost"] == pytest.approx((90 * (actual & ~predicted) + 10 * (predicted & ~actual)).mean())

    bench.storage.save("model", result.model)
    outcome = scoring.score_dataset(bench.runner, bench.dataset(customers(3000, seed=1)), "model")
    table = bench.table(outcome, "predictions")
    assert ((table["label"] == "yes") == (table["probability_yes"] >= 0.1)).all()
    assert outcome.summary["accuracy"] == (table["label"] == table["left"]).mean()
    assert outcome.summary["cost"] < 0.7 * outcome.summary["baseline_cost"]


def test_costs_need_two_classes_and_a_class_that_exists(bench):
    frame = customers(200)
    with pytest.raises(InputError, match='"no" and "yes"'):
        bench.run("logistic", bench.dataset(frame), target="left", positive="maybe")
    with pytest.raises(InputError, match="two classes"):
        bench.run("logistic", bench.dataset(frame.assign(left=np.resize(list("abc"), 200))), target="left", miss_cost=2)


def test_reasons_are_the_strongest_effects_with_the_rows_own_values():
    random, names = np.random.default_rng(0), list("abcde")
    effects = random.normal(size=(50, 5)) * (random.random((50, 5)) < 0.5)
    records = [{name: f"{name}{row}" for name in names} for row in range(50)]
    found = reasons_column(effects, names, Rows.from_records(records)).to_pylist()
    for reasons, row, record in zip(found, effects, records, strict=True):
        strongest = sorted((pair for pair in zip(names, row, strict=True) if pair[1]), key=lambda pair: -abs(pair[1]))
        assert reasons == [{"column": n, "value": record[n], "effect": effect} for n, effect in strongest[:3]]


def test_reasons_are_words_in_a_cell_and_objects_in_json():
    rows = Rows.from_records([{"plan": 'a "b"', "calls": 3}, {}, {}])
    effects = np.array([[-0.012345, 12345.6], [1.5, 0], [0, 0]])
    table = pa.table({"reasons": reasons_column(effects, ["plan", "calls"], rows)})
    assert flat_columns(table)[0].to_pylist() == [
        'calls = 3 (+12346); plan = a "b" (-0.0123)',
        "plan is empty (+1.5)",
        "",
    ]
    assert json.loads(b"[" + _json_rows(table[1:]) + b"]") == table[1:].to_pylist()
