import numpy as np
import pandas as pd
import pytest

from pithead.data.rows import Rows
from pithead.errors import InputError
from pithead.mining.recommendation import kernels, parameters, ranking
from pithead.mining.registry import find_algorithm
from pithead.mining.scoring import score_dataset
from tests.support import reference_file

QUICK = {"folds": 0, "top_n": 0}
NEIGHBORHOODS = [
    ("slope_one", {}),
    ("item_cf", {"neighbors": 3}),
    ("item_cf", {"similarity": "adjusted_cosine"}),
    *[("user_cf", {"similarity": name, "neighbors": 3}) for name in ("pearson", "cosine", "manhattan", "euclidean")],
]


def tastes(users=150, items=60, density=0.4, noise=0.3, seed=0):
    """Ratings from three hidden traits, which are the same for every seed."""
    traits, random = np.random.default_rng(99), np.random.default_rng(seed)
    full = 3 + traits.normal(size=(users, 3)) @ traits.normal(size=(3, items)) / 2
    rows, columns = np.nonzero(random.random(full.shape) < density)
    ratings = full[rows, columns] + random.normal(0, noise, len(rows))
    return pd.DataFrame({"user": [f"u{n}" for n in rows], "item": [f"i{n}" for n in columns], "rating": ratings})


def by_definition(table, algorithm, user, item, similarity="baseline_pearson", neighbors=None):
    """One prediction from a table of users by items, or None without evidence."""
    if algorithm == "slope_one":
        differences = (table[item].to_numpy()[:, None] - table.drop(columns=item)) + table.loc[user].drop(item)
        return np.nanmean(differences) if differences.notna().any().any() else None
    base = (0 * table.fillna(0)).add(table.mean(axis=1), axis=0)
    if similarity == "baseline_pearson":
        rest, of_users = table - np.nanmean(table), pd.Series(0.0, table.index)
        for _ in range(10):
            of_items = rest.sub(of_users, axis=0).sum() / (10 + rest.count())
            of_users = (rest - of_items).sum(axis=1) / (15 + rest.count(axis=1))
        base = (0 * base + np.nanmean(table) + of_items).add(of_users, axis=0)
    rest, anchor, target = (table - base, item, user) if algorithm == "item_cf" else ((table - base).T, user, item)
    votes = []
    for other, opinion in rest.loc[target].drop(anchor).dropna().items():
        both = rest[anchor].notna() & rest[other].notna()
        x, y = rest[anchor][both].to_numpy(), rest[other][both].to_numpy()
        if not len(x):
            continue
        if similarity == "pearson":
            x, y = x - x.mean(), y - y.mean()
        if similarity in ("manhattan", "euclidean"):
            power = 1 if similarity == "manhattan" else 2
            weight = 1 / (1 + np.mean(np.abs(x - y) ** power) ** (1 / power))
        else:
            weight = x @ y / (np.linalg.norm(x) * np.linalg.norm(y) or 1)
        weight *= (len(x) - 1) / (len(x) + 99) if similarity == "baseline_pearson" else 1
        votes += [(weight, opinion)] if weight > 1e-9 else []
    if not votes:
        return None
    weights, opinions = np.array(sorted(votes, reverse=True)[:neighbors]).T
    return base.loc[user, item] + weights @ opinions / (weights.sum() + 0.5 * (similarity == "baseline_pearson"))


@pytest.mark.parametrize(("algorithm", "params"), NEIGHBORHOODS, ids=str)
def test_predictions_follow_the_definition(bench, algorithm, params):
    frame = tastes(14, 16, 0.65)
    table = frame.pivot(index="user", columns="item", values="rating")
    pairs = [{"user": user, "item": item} for user in table.index[:3] for item in table.columns[:8]]
    result = bench.run(algorithm, bench.dataset(frame, partition_rows=50), **QUICK, **params)
    for pair, predicted in zip(pairs, bench.predict(result, pairs), strict=True):
        expected = by_definition(table, algorithm, **pair, **params)
        assert predicted["fallback"] == (expected is None)
        if expected is not None:
            assert predicted["rating"] == pytest.approx(np.clip(expected, frame.rating.min(), frame.rating.max()))


@pytest.mark.parametrize(("algorithm", "params"), [*NEIGHBORHOODS, ("als", {})], ids=str)
def test_lists_hold_the_best_unrated_items_however_the_work_is_cut(bench, monkeypatch, algorithm, params):
    monkeypatch.setattr(ranking, "STEP_WORK", 3000)
    monkeypatch.setattr(ranking, "users_a_round", lambda length: 16)
    # Whole stars and few ratings, so that similarities tie and some pairs have no evidence.
    frame = tastes(40, 30, 0.2).round()
    result = bench.run(algorithm, bench.dataset(frame), folds=0, top_n=4, min_ratings=4, order="rating", **params)
    popular = frame["item"].value_counts().loc[lambda counts: counts >= 4].index
    rated = set(zip(frame["user"], frame["item"], strict=True))
    unrated = [{"user": u, "item": i} for u in frame["user"].unique() for i in popular if (u, i) not in rated]
    scored = pd.DataFrame(unrated).join(pd.DataFrame(bench.predict(result, unrated)))
    listed = bench.table(result, "recommendations").merge(scored, on=["user", "item"], how="left")
    np.testing.assert_allclose(listed["rating_x"], listed["rating_y"])
    assert (listed["fallback_x"] == listed["fallback_y"]).all()
    np.testing.assert_allclose(listed["rating_x"], scored.groupby("user", sort=False)["rating"].nlargest(4))


def test_conjugate_gradients_reach_the_ridge_solution():
    random = np.random.default_rng(0)
    design, known, values, penalties = random.normal(size=(9, 4)), random.normal(size=9), random.random(9), np.ones(4)
    design, penalties, solutions = (np.float32(array) for array in (design, penalties, random.normal(size=(2, 4))))
    matrix = (np.array([0, 9, 9]), np.arange(9, dtype=np.int32), values)
    kernels.solve_rows(matrix, 2.0, design, known, penalties, 8, solutions)
    exact = np.linalg.solve(design.T @ design + np.eye(4), design.T @ (2 * values - known))
    np.testing.assert_allclose(solutions, [exact, np.zeros(4)], atol=1e-5)


@pytest.mark.parametrize("unit", [1, 1000])
def test_factors_come_close_to_the_noise_on_any_scale(bench, unit):
    frame = tastes(200, 100, noise=0.2)
    summary = bench.run("als", bench.dataset(frame.assign(rating=frame["rating"] * unit)), top_n=0).summary
    assert 0.2 < summary["rmse"] / unit < 0.24


def test_noise_is_not_mistaken_for_taste(bench):
    frame = tastes().assign(rating=lambda frame: np.random.default_rng(1).integers(1, 6, len(frame)))
    result = bench.run("user_cf", bench.dataset(frame))
    assert result.summary["rmse"] > result.summary["baseline_rmse"] > frame["rating"].std()
    assert (result.sections[1].tone, "does not beat" in result.sections[1].text) == ("warning", True)


def test_precision_and_recall_count_the_liked_items_in_each_list(bench):
    # Everyone loves two items and hates the rest, so the held-out loved ones are all in lists of two.
    rows = [(f"u{user}", f"i{item}", 5 if item < 2 else 1) for user in range(50) for item in range(6)]
    summary = bench.run(
        "item_cf", bench.dataset(pd.DataFrame(rows, columns=["user", "item", "rating"])), top_n=2
    ).summary
    assert summary["recall"] == 1
    assert 0.5 < summary["precision"] < 0.65


@pytest.mark.parametrize(
    ("algorithm", "params", "name", "pair", "rating"),
    [
        ("slope_one", {}, "bands_slope_one.csv", ("Ben", "Whitney Houston"), 3.375),
        (
            "item_cf",
            {"similarity": "adjusted_cosine"},
            "bands_adjusted_cosine.csv",
            ("David", "Kacey Musgraves"),
            4.25664,
        ),
    ],
)
def test_worked_examples(bench, algorithm, params, name, pair, rating):
    result = bench.run(algorithm, bench.dataset(reference_file(f"ratings/{name}")), **params)
    assert bench.predict(result, [{"user": pair[0], "item": pair[1]}])[0]["rating"] == pytest.approx(rating)


@pytest.mark.parametrize(
    ("algorithm", "ceiling"), [("slope_one", 0.875), ("user_cf", 0.888), ("item_cf", 0.843), ("als", 0.846)]
)
def test_movielens(bench, algorithm, ceiling):
    frame = pd.read_csv(reference_file("ratings/ml-latest-small/ratings.csv.gz"))
    held = frame.index % 5 == 4
    model = bench.run(algorithm, bench.dataset(frame[~held]), **QUICK).model
    rows = Rows.of(bench.space, bench.dataset(frame[held]).partitions[0])
    errors = model.predict(rows)["rating"].to_numpy() - frame["rating"][held]
    assert np.sqrt(np.mean(errors**2)) < ceiling
    users, items = model.names.user_numbers(rows.text("userId")), model.names.item_numbers(rows.text("movieId"))
    errors = model.predictor.biases.estimate(users, items).clip(0.5, 5) - frame["rating"][held]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(0.867691, abs=1e-6)


MESSY = (
    "user,item,rating,day\n007,tea,1,2024-03-01\n7,tea,4,2024-01-01\n007,tea,5,2024-02-01\n7,jam,2,\n,jam,3,\n7,rye,,\n"
)


@pytest.mark.parametrize(("content", "latest"), [(MESSY, 1), (MESSY.replace("-0", "x"), 5)], ids=["dated", "undated"])
def test_the_latest_of_repeated_ratings_is_kept_and_all_is_counted(bench, content, latest):
    result = bench.run("slope_one", bench.dataset(content, partition_rows=2))
    assert result.model.names.users.to_pylist() == ["007", "7"]
    assert result.model.predictor.ratings.values.tolist() == [latest, 4, 2]
    assert [(note.count, note.examples) for note in result.receipt[:-1]] == [
        (1, ("row 4",)),
        (1, ("row 5",)),
        (1, ("007, tea",)),
    ]


def test_strangers_fall_back_on_the_biases_and_say_so(bench):
    result = bench.run("als", bench.dataset(tastes()), **QUICK)
    biases = result.model.predictor.biases
    item = result.model.names.items[0].as_py()
    assert bench.predict(result, [{"user": "new", "item": item}, {"user": "u0"}]) == [
        {"rating": biases.mean + biases.items[0], "fallback": True, "problem": "user has no ratings"},
        {"rating": biases.mean + biases.users[0], "fallback": True, "problem": "item is missing"},
    ]


def test_a_file_is_scored_under_the_ratings_own_column_names(bench):
    frame = tastes(20, 20)
    data = bench.dataset(frame.rename(columns={"user": "userId", "item": "movieId"}), partition_rows=70)
    result = bench.run("item_cf", data, **QUICK)
    bench.storage.save("model", result.model)
    scored = bench.table(score_dataset(bench.runner, data, "model"), "predictions")
    assert scored[["user", "item"]].equals(frame[["user", "item"]])
    assert list(scored["rating"]) == [row["rating"] for row in bench.predict(result, frame.to_dict("records"))]


@pytest.mark.parametrize(
    ("content", "suggested"),
    [
        ("userId,movieId,rating,timestamp\n1,2,3.5,964982703\n", ["userId", "movieId", "rating", "timestamp"]),
        ("User-ID;ISBN;Book-Rating\n1;034545104X;5\n", ["User-ID", "ISBN", "Book-Rating", None]),
        ("196\t242\t3\n186\t302\t4\n", ["column1", "column2", "column3", None]),
    ],
)
def test_columns_are_suggested(bench, content, suggested):
    found = find_algorithm("als").suggest(bench.dataset(content))
    assert [found.get(role) for role in ("user", "item", "rating", "time")] == suggested


@pytest.mark.parametrize(
    ("change", "params", "message"),
    [
        ({"rating": 1}, {}, "use association rules"),
        ({"rating": "good"}, {}, "No row has"),
        ({}, {"user": "item", "item": "item"}, "chosen twice"),
        ({}, {"rating": "user"}, "Choose the user column"),
        ({}, {"folds": 1}, "at least 2"),
    ],
)
def test_bad_input_is_explained(bench, change, params, message):
    with pytest.raises(InputError, match=message):
        bench.run("item_cf", bench.dataset(tastes().assign(**change)), **params)


@pytest.mark.parametrize("limit", ["MOST_COMPARISONS", "MOST_RATINGS"])
@pytest.mark.parametrize("filters", [[], [{"column": "rating", "operator": "present"}]])
def test_neighbors_that_do_not_fit_are_sent_to_factors(bench, monkeypatch, filters, limit):
    monkeypatch.setattr(parameters, limit, 1000)
    data = bench.dataset(tastes())
    with pytest.raises(InputError, match=r"\(als\)"):
        bench.run("user_cf", data, filters=filters)
    assert bench.run("als", data, **QUICK).model


@pytest.mark.parametrize("algorithm", ["als", "item_cf", "user_cf", "slope_one"])
def test_a_user_is_told_what_and_why(bench, algorithm):
    frame = tastes()
    twin = frame[frame["item"] == "i5"].assign(item="twin")
    data = bench.dataset(pd.concat([frame, twin]))
    titles = pd.DataFrame(
        {"code": [f"i{n}" for n in range(60)], "year": 1999, "name": [f"Film {n}" for n in range(60)]}
    )
    result = bench.run(algorithm, data, others={"titles": bench.dataset(titles, partition_rows=25)}, folds=0)
    assert result.receipt[1].count == 1

    def ask(lookup, text, result=result):
        return bench.look_up(algorithm, lookup, data, result, {}, **{lookup: text}).summary

    answer, listed = ask("user", "u3")["recommendations"], bench.table(result, "recommendations").query("user == 'u3'")
    assert [row["item"] for row in answer] == list(listed["item"])
    assert answer[0]["title"] == "Film " + answer[0]["item"][1:]
    assert any(("similar users" if algorithm == "user_cf" else " to Film ") in row["why"] for row in answer)
    unlisted = ask("user", "u3", bench.run(algorithm, data, **QUICK))["recommendations"]
    by_rating = bench.table(bench.run(algorithm, data, folds=0, order="rating"), "recommendations")
    assert [row["item"] for row in unlisted] == list(by_rating.query("user == 'u3'")["item"])

    stranger = ask("user", 404)
    assert not stranger["known"]
    assert [row["fallback"] for row in stranger["recommendations"]] == [True] * 10
    assert ask("item", "film 5")["similar"][0]["item"] == "twin"
    with pytest.raises(InputError, match='Did you mean "Film 17"'):
        ask("item", "Flim 17")


@pytest.mark.parametrize(
    ("change", "params", "objection"),
    [
        (lambda frame: frame, {}, None),
        (lambda frame: frame.assign(rating=frame["rating"] * 2), {}, "another scale"),
        (lambda frame: frame.assign(item="sku-" + frame["item"]), {}, "ids change"),
        (lambda frame: frame.assign(rating=frame["rating"].to_numpy()[::-1]), {}, "rose from"),
        (lambda frame: frame, {"factors": 1}, "On new ratings"),
    ],
)
def test_the_gate_holds_back_only_a_worse_model(bench, change, params, objection):
    earlier = bench.run("als", bench.dataset(tastes(seed=1)), **QUICK).model
    data = bench.dataset(change(tastes(seed=2)))
    objections = bench.run("als", data, **QUICK, **params).model.compare(earlier, data, bench.runner).objections
    assert objection in " ".join(objections) if objection else objections == ()
