"""Estimates that do not flatter, and a gate that holds only what it should."""

import numpy as np
import pandas as pd
import pytest

from pithead.data.rows import Rows
from pithead.errors import InputError
from pithead.mining.classification import evaluation


def churn(rows=4000, seed=0, weak=False):
    """About 4% leave."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 6))
    risk = x[:, 0] + x[:, 1] * x[:, 2] + 0.6 * random.normal(size=rows)
    left = random.random(rows) < 1 / (1 + np.exp(3.6 - x[:, :4].sum(1) / 2.5)) if weak else risk > 2.75
    return pd.DataFrame(x).add_prefix("x").assign(y=np.where(left, "yes", "no"))


def shuffled(frame):
    return frame.assign(y=np.random.default_rng(9).permutation(frame["y"]))


def visits(name="customer_id", ids=range(200), seed=0, jitter=0.0, each=8):
    """Each customer's outcome is a coin toss."""
    random = np.random.default_rng(seed)
    people = pd.DataFrame(random.normal(size=(len(ids), 3))).add_prefix("x")
    people = people.assign(**{name: list(ids)}, y=random.choice(["a", "b"], len(ids)))
    frame = people.loc[people.index.repeat(each)].reset_index(drop=True)
    frame[["x0", "x1", "x2"]] += jitter * random.normal(size=(len(frame), 3))
    return frame.assign(amount=random.random(len(frame))).sample(frac=1, random_state=0).reset_index(drop=True)


def run(bench, frame, algorithm="tree", **params):
    return bench.run(algorithm, bench.dataset(frame, partition_rows=700), **{"target": "y", "folds": 3, **params})


CODES = [f"k{n}z" for n in range(200)]


@pytest.mark.parametrize(
    ("frame", "group"),
    [
        (visits(), "customer_id"),
        (visits("who", CODES), "who"),
        (visits("who", range(1000, 1200), jitter=0.02), "who"),
        (visits("who", CODES, jitter=50), "who"),
        (visits("patient", CODES[:40], jitter=0.02, each=30), "patient"),
        (visits().drop(columns="customer_id"), "x0"),
    ],
)
def test_an_entity_is_found_and_kept_in_one_fold(bench, frame, group):
    result = run(bench, frame)
    assert result.summary["group"] == group
    assert any(f'"{group}"' in note.reason for note in result.receipt)
    assert bench.table(result, "predictions").groupby(frame[group])["fold"].nunique().max() == 1
    assert result.summary["auc"] < 0.66


@pytest.mark.parametrize("name", ["country", "land", "store_id"])
def test_a_category_is_no_group(bench, name):
    random = np.random.default_rng(0)
    place, age = random.integers(120, size=3000), random.integers(18, 80, 3000)
    risk = random.normal(size=120)[place] / 2 + (age - 50) / 10 + random.normal(size=3000)
    frame = pd.DataFrame({name: np.array(CODES)[place], "gdp": place**2, "age": age, "born": 2020 - age, "y": risk > 0})
    frame["twin_id"] = np.where(frame["y"], 7, 9)
    assert run(bench, frame, "naive_bayes", folds=0).summary["group"] is None


def test_a_measurement_given_in_two_units_is_no_group(bench):
    random = np.random.default_rng(0)
    minutes = random.normal(180, 50, 3000).round(1)
    left = random.random(3000) < 0.6 * np.abs(np.sin(minutes * 10)) ** 4 + 0.4 * (minutes > 240)
    frame = pd.DataFrame({"minutes": minutes, "charge": (minutes * 0.17).round(2), "calls": random.normal(size=3000)})
    assert run(bench, frame.assign(y=left), "naive_bayes", folds=0).summary["group"] is None


def test_the_search_for_a_group_can_be_turned_off(bench):
    assert run(bench, visits(), find_group=False).summary["auc"] > 0.75


def test_copies_in_different_groups_do_not_flatter(bench):
    rows = visits(jitter=50, each=2).assign(y=np.random.default_rng(1).choice(["a", "b"], 400))
    frame = pd.concat([rows, rows.assign(customer_id=rows["customer_id"] + 1000)])
    assert run(bench, frame, "knn", k=1, group="customer_id").summary["accuracy"] < 0.6


def test_rows_without_a_group_are_spread_over_the_folds(bench):
    frame = visits("who", CODES)
    frame.loc[:299, "who"] = None
    assert bench.table(run(bench, frame, group="who"), "predictions")["fold"][:300].nunique() == 3


@pytest.mark.parametrize("group", [None, "customer_id"])
@pytest.mark.parametrize("algorithm", ["naive_bayes", "compare"])
def test_with_a_time_each_fold_learns_from_earlier_rows(bench, monkeypatch, algorithm, group):
    frame = visits().assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1600) * 7 % 90, "D"))
    frame.loc[:9, "day"] = None
    seen, learn = [], evaluation.Learner.learn

    def watched(learner, runner, training):
        kept = [Rows.of(runner.space, partition).positions for partition in training.data.partitions]
        seen.append(frame.iloc[np.concatenate(kept)])
        return learn(learner, runner, training)

    monkeypatch.setattr(evaluation.Learner, "learn", watched)
    methods = {"methods": ["naive_bayes"]} if algorithm == "compare" else {}
    result = run(bench, frame, algorithm, time="day", group=group, **methods)
    *folds, final = sorted(seen, key=len)
    assert (len(folds), len(final)) == (3, 1600)
    for learned, (_, rows) in zip(folds, bench.table(result, "predictions").groupby("fold")["row"], strict=True):
        tested = frame.iloc[rows]
        assert learned["day"].max(skipna=False) < tested["day"].min(skipna=False)
        assert not (group and set(learned[group]) & set(tested[group]))


@pytest.mark.parametrize(
    "params", [{"group": "y"}, {"group": "nobody"}, {"time": "who"}, {"time": "same"}, {"folds": "loo", "time": "x0"}]
)
def test_a_split_that_cannot_be_made_is_refused(bench, params):
    with pytest.raises(InputError) as refusal:
        run(bench, visits("who", CODES, each=2).assign(same=1), **params)
    assert refusal.value.field == next(iter(params))


def test_the_network_does_not_stop_by_customers_that_it_trains_on(bench):
    result = run(bench, visits(), "neural_net", folds=0, max_rounds=25, patience=25, learning_rate=0.02)
    assert min(result.model.predictor.losses["Validation"]) > 0.6


@pytest.mark.parametrize(("weak", "least"), [(False, 0.78), (True, 0.57)])
def test_the_default_tree_ranks_a_rare_outcome(bench, weak, least):
    assert run(bench, churn(8000, weak=weak)).summary["auc"] > least


def test_the_default_tree_still_names_a_rare_class_that_follows_a_rule(bench):
    frame = churn(400)
    assert run(bench, frame.assign(y=frame["x0"].round() >= 2, x0=frame["x0"].round())).summary["accuracy"] == 1


def test_compare_prefers_any_ranking_to_a_constant(bench):
    frame = churn(3000)
    frame["y"] = (frame["x1"] * frame["x2"] > 0) & (frame["x5"] > 0.8)
    result = run(bench, frame, "compare", methods=["cba", "knn"], columns=["x1", "x2"])
    assert bench.table(result, "ranking")["skill"].is_monotonic_increasing
    assert result.summary["best"] == "knn"
    assert bench.table(result, "ranking")["close_to_best"].tolist() == [True, False]


def gate(bench, first, second, algorithm="logistic", scheduled=True, **params):
    params = {"target": "y", "folds": 3, **params}
    earlier = bench.run(algorithm, bench.dataset(first), retraining=scheduled, **params).model
    data = bench.dataset(second)
    model = bench.run(algorithm, data, retraining=True, previous=earlier, **params).model
    return model.compare(earlier, data, bench.new_runner())


@pytest.mark.parametrize(
    ("algorithm", "folds", "scheduled"),
    [("logistic", 3, True), ("logistic", 0, False), ("tree", 0, True), ("tree", 3, False), ("knn", 0, False)],
)
def test_shuffled_labels_are_held_and_an_ordinary_month_is_not(bench, algorithm, folds, scheduled):
    old, new = churn(), churn(3700, seed=1)
    assert gate(bench, old, shuffled(new), algorithm, scheduled, folds=folds).objections
    assert not gate(bench, old, pd.concat([old[500:], new[:500]]), algorithm, scheduled, folds=folds).objections


def test_the_tiles_of_a_held_version_show_what_held_it(bench):
    comparison = gate(bench, churn(), shuffled(churn(seed=1)))
    skill = comparison.sections[0].facts[0]
    assert comparison.objections == (f"Skill on unseen rows fell from {skill.detail.split()[0]} to {skill.value}.",)


def test_a_flattered_record_does_not_hold_an_honest_successor(bench):
    earlier, data = run(bench, visits(), find_group=False).model, bench.dataset(visits())
    model = bench.run("tree", data, retraining=True, previous=earlier, target="y", folds=3).model
    assert model.compare(earlier, data, bench.new_runner()).objections == ()


def test_a_scheduled_run_holds_out_whole_groups_or_the_latest_rows(bench):
    frame = visits().assign(week=np.arange(1600) % 50)

    def held(**params):
        result = bench.run("naive_bayes", bench.dataset(frame), retraining=True, target="y", folds=0, **params)
        return frame.iloc[bench.table(result, "predictions")["row"]]

    assert set(held()["customer_id"].value_counts()) == {8}
    assert set(held(time="week")["week"]) == set(range(45, 50))


@pytest.mark.parametrize(("algorithm", "signal"), [("als", 0.3), ("item_cf", 0.3), ("user_cf", 1), ("slope_one", 0.3)])
def test_a_recommender_of_shuffled_ratings_is_held(bench, algorithm, signal):
    def ratings(seed):
        random, liking = np.random.default_rng(seed), np.random.default_rng(7).normal(size=80)
        user, item = np.nonzero(random.random((500, 80)) < 0.6)
        return pd.DataFrame(
            {"user": user, "item": item, "rating": signal * liking[item] + random.normal(size=len(user))}
        )

    def model(frame):
        return bench.run(algorithm, bench.dataset(frame), folds=0, top_n=0).model

    earlier, new = model(ratings(0)), ratings(1)
    spoiled = new.assign(rating=np.random.default_rng(2).permutation(new["rating"]))
    assert model(spoiled).compare(earlier, None, bench.new_runner()).objections
    assert not model(new).compare(earlier, None, bench.new_runner()).objections
