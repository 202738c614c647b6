"""Recommenders against scikit-surprise: a fit, and each user's ten best unrated items by predicted rating."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.everything.feature import TRUTH, WITH_MODEL, Feature, Fitted, Params, chance

PEERS = {
    "slope_one": ("SlopeOne", {}),
    "user_cf": ("KNNWithMeans", {"sim_options": {"name": "pearson"}, "verbose": False}),
    "item_cf": ("KNNBaseline", {"sim_options": {"name": "pearson_baseline", "user_based": False}, "verbose": False}),
    "als": ("SVD", {"random_state": 0}),
}
CANDIDATES = 50
"""Few, since scikit-surprise predicts one pair at a time."""


def synthetic(random: np.random.Generator, count: int, users: int, items: int) -> pl.DataFrame:
    """Half stars from eight hidden traits, with a few users and items far busier than the rest."""
    shares = [weights / weights.sum() for weights in (random.lognormal(0, 1, users), random.lognormal(0, 1.5, items))]
    drawn = random.choice(users, count * 3 // 2, p=shares[0]) * items + random.choice(
        items, count * 3 // 2, p=shares[1]
    )
    user, item = np.divmod(random.permutation(np.unique(drawn))[:count], items)
    rating = 3.5 + random.normal(0, 0.4, users)[user] + random.normal(0, 0.4, items)[item]
    for _ in range(8):
        rating += random.normal(0, 0.4, users)[user] * random.normal(0, 0.4, items)[item]
    rating += random.normal(0, 0.7, len(rating))
    return pl.DataFrame({"user": user, "item": item, "rating": ((2 * rating).round() / 2).clip(0.5, 5)})


def ratings(random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Params]:
    users, items = rows // int(random.integers(60, 100)) + 30, int(random.uniform(4, 6) * rows**0.5)
    table = synthetic(random, rows, users, items).with_columns(pl.col("rating").alias(TRUTH))
    columns = {name: name for name in ("user", "item", "rating")}
    return table, columns | {"folds": 0, "order": "rating", "min_ratings": 1, "candidates": CANDIDATES}


def with_surprise(algorithm: str, rows: pl.LazyFrame, _params: Params) -> Fitted:
    import surprise

    def predict(pairs: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({"rating": [float(model.predict(*pair).est) for pair in pairs["user", "item"].iter_rows()]})

    table, (name, options) = rows.collect(), PEERS[algorithm]
    known = surprise.Dataset.load_from_df(table.to_pandas(), surprise.Reader(rating_scale=(0.5, 5)))
    model = getattr(surprise, name)(**options).fit(known.build_full_trainset())
    candidates = table["item"].value_counts(sort=True).head(CANDIDATES).select("item")
    pairs = table.select("user").unique().join(candidates, how="cross").join(table, ["user", "item"], "anti")
    return Fitted(pairs.hstack(predict(pairs)).sort("rating", descending=True).group_by("user").head(10), predict)


def similar_answers(ours: pl.DataFrame, theirs: pl.DataFrame, rows: pl.DataFrame) -> str:
    """Lists must have about twice as much in common as chance gives, and predictions be as near the truth."""
    if "rank" in ours:
        ours, theirs = (table.select(pl.col("user", "item").cast(pl.String)) for table in (ours, theirs))
        shared = len(ours.join(theirs, ["user", "item"])) / len(theirs)
        assert shared >= 0.4, f"only {shared:.0%} of the lists agree"
        return f"{shared:.0%} of the lists agree"
    error, their_error = (((table["rating"] - rows[TRUTH]) ** 2).mean() ** 0.5 for table in (ours, theirs))
    found = f"RMSE {error:.3f} against {their_error:.3f}"
    assert error <= their_error * (1 + chance(rows)), found
    return found


FEATURES = {
    name: Feature(
        name,
        "recommendations",
        ratings,
        rows,
        {"scikit-surprise": partial(with_surprise, name)},
        similar_answers,
        WITH_MODEL,
    )
    for name, rows in {"als": 100_000, "item_cf": 20_000, "user_cf": 20_000, "slope_one": 20_000}.items()
}
