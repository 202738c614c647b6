"""What every method that predicts a number gets from the core: figures, an interval, a gate."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau
from sklearn import metrics

from pithead.engine.options import validate
from pithead.errors import InputError
from pithead.mining import scoring
from pithead.mining.classification.residuals import Interval, Residuals
from pithead.mining.classification.target import NumberTarget, task_of
from pithead.mining.registry import find_algorithm

ANY_NUMBER = NumberTarget("y", (), (), {}, minimum=-1.0)


def flats(rows, seed=0):
    """Errors are skewed, and grow with the price."""
    random = np.random.default_rng(seed)
    area, noise = random.uniform(20, 200, rows), np.exp(random.normal(size=rows) / 4)
    return pd.DataFrame({"area": area, "floor": random.integers(9, size=rows), "price": 3000 * area * noise})


def scored(bench, result, frame):
    bench.storage.save("model", result.model)
    outcome = scoring.score_dataset(bench.runner, bench.dataset(frame), "model")
    return outcome.summary, bench.table(outcome, "predictions")


def test_figures_agree_with_scikit_learn_however_the_rows_are_parted(bench):
    frame = flats(400).assign(price=lambda f: f["price"].mask(f.index < 5) + 1e9)
    result = bench.run("linear", bench.dataset(frame, partition_rows=70), target="price", folds=3)
    table = bench.table(result, "predictions")
    actual, predicted = table["actual"], table["predicted"]
    assert actual.tolist() == frame["price"][5:].tolist()
    assert result.summary["rmse"] == pytest.approx(metrics.root_mean_squared_error(actual, predicted))
    assert result.summary["mae"] == pytest.approx(metrics.mean_absolute_error(actual, predicted))
    assert result.summary["r2"] == pytest.approx(metrics.r2_score(actual, predicted))
    assert result.summary["baseline_rmse"] == pytest.approx(actual.std(ddof=0))
    assert result.model.merit.auc == pytest.approx((1 + kendalltau(actual, predicted).statistic) / 2, abs=0.02)
    assert bench.table(result, "importance")["column"][0] == "area"
    [effect] = [s for s in result.sections if s.tab == "Effects" and s.title == "area"]
    assert np.polyfit(effect.traces[0]["x"], effect.traces[0]["y"], 1)[0] == pytest.approx(3100, rel=0.1)


@pytest.mark.parametrize("rows", [10, 25, 300])
def test_an_interval_holds_nine_in_ten_from_few_errors_or_many(rows):
    random, held = np.random.default_rng(0), []
    for _ in range(200):
        values = random.uniform(1, 10, rows + 200)
        truth = values + random.standard_t(5, len(values))
        interval = Interval.of(Residuals.of(truth[:rows], values[:rows], np.arange(rows)), ANY_NUMBER)
        low, high = interval.around(values[rows:])
        held.append(np.mean((low <= truth[rows:]) & (truth[rows:] <= high)))
    assert 0.885 < np.mean(held) < 0.94


@pytest.mark.parametrize(
    "params", [{"folds": 3}, {"folds": 0}, {"time": "day", "folds": 4}, {"group": "street", "folds": 3}]
)
def test_cheap_and_dear_rows_are_both_covered_in_a_scored_file(bench, params):
    frame = flats(6000).assign(day=np.arange(6000), street=lambda f: (f.index // 10).map("street {}".format))
    result = bench.run("linear", bench.dataset(frame[:3000]), target="price", columns=["area", "floor"], **params)
    summary, table = scored(bench, result, frame[3000:])
    inside, cheap = table["price"].between(table["low"], table["high"]), table["area"] < 70
    assert summary["coverage"] == inside.mean() == pytest.approx(0.9, abs=0.025)
    assert inside[cheap].mean() == pytest.approx(0.9, abs=0.04)
    widths = table["high"] - table["low"]
    assert widths[cheap].mean() < widths[~cheap].mean() / 2
    assert summary["rmse"] == pytest.approx(metrics.root_mean_squared_error(table["price"], table["value"]))


def test_a_customer_with_a_level_of_its_own_is_found_to_be_the_group(bench):
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(80), 8)
    height, level = random.normal(size=(2, 80))
    frame = pd.DataFrame(
        {"who": [f"w{n}" for n in who], "height": height[who], "y": level[who] + random.normal(size=640) / 4}
    )
    summary = bench.run("knn", bench.dataset(frame.assign(x=random.random(640))), target="y", folds=3).summary
    assert summary["group"] == "who" and summary["r2"] < 0.1


@pytest.mark.parametrize(
    ("name", "values", "by_auto", "by_tree"),
    [
        ("left", [0, 1], "classes", "classes"),
        ("stars", [1, 2, 3, 4, 5], "classes", "classes"),
        ("visit_count", [0, 1, 2, 3], "number", "classes"),
        ("plan_fee", [9.99, 19.99, 49.99], "number", "classes"),
        ("age", range(18, 60), "number", "classes"),
        ("letter", range(26), "classes", "classes"),
        ("price", np.arange(200) * 1.37, "number", "number"),
    ],
)
def test_the_task_is_told_from_the_column(bench, name, values, by_auto, by_tree):
    data = bench.dataset(pd.DataFrame({"x": np.arange(200) % 7, name: np.resize(list(values), 200)}))
    params = validate(find_algorithm("tree").params, {"target": name})
    assert task_of(data, params, ("number", "classes")) == by_auto
    assert task_of(data, params, ("classes", "number")) == by_tree


@pytest.mark.parametrize(
    ("algorithm", "values", "params", "words"),
    [
        ("linear", [2.5] * 30, {}, "constant"),
        ("auto", [7] * 30, {}, "constant"),
        ("tree", [7] * 30, {}, "single class"),
        ("auto", ["a", "b"] * 3, {}, "Too few rows"),
        ("linear", [1.5, 2.5, 4.5] + [None] * 27, {}, "Too few rows"),
        ("linear", ["a", "b"] * 15, {}, "auto"),
        ("naive_bayes", np.arange(30) * 1.1, {}, "auto"),
        ("naive_bayes", [1, 2] * 15, {"task": "number"}, "auto"),
        ("auto", np.arange(30) * 1.1, {"folds": "loo"}, "at most 20"),
        ("linear", np.arange(30) * 1.1, {"miss_cost": 3}, "two classes"),
    ],
)
def test_the_form_refuses_what_cannot_be_learned(bench, algorithm, values, params, words):
    data, method = (
        bench.dataset(pd.DataFrame({"x": np.arange(len(values)) % 4, "y": values})),
        find_algorithm(algorithm),
    )
    with pytest.raises(InputError, match=words):
        method.check(data, validate(method.params, {"target": "y", **params}))


def test_the_gate_holds_spoiled_values_and_passes_an_ordinary_month(bench):
    settings = {"target": "price", "folds": 3, "retraining": True}
    current = bench.reopened(bench.run("linear", bench.dataset(flats(1500)), **settings).model)

    def objections(frame):
        data = bench.dataset(frame)
        model = bench.run("linear", data, previous=current, **settings).model
        return " ".join(model.compare(current, data, bench.runner).objections)

    later = flats(1500, seed=1)
    assert objections(later) == ""
    assert "Skill" in objections(later.assign(price=later["price"].sample(frac=1, random_state=0).to_numpy()))
    assert "another scale" in objections(later.assign(price=later["price"] * 100))


def test_methods_are_compared_and_vote_on_a_number(bench):
    data = bench.dataset(flats(300))
    result = bench.run("compare", data, target="price", folds=3, methods=["naive_bayes", "knn", "linear"], seed=1)
    assert bench.table(result, "ranking")["method"].tolist() == ["linear", "knn"]
    vote = bench.run("ensemble", data, target="price", folds=0, methods=["knn", "linear"])
    alone = [bench.run(name, data, target="price", folds=0) for name in ("knn", "linear")]
    voted, *values = (bench.predict(each, [{"area": 80, "floor": 2}])[0]["value"] for each in (vote, *alone))
    assert voted == pytest.approx(np.mean(values))
