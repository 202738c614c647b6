"""Recommenders against scikit-surprise on MovieLens, and their time and memory on many ratings.

Both sides train on four fifths of the ratings and write predictions for the rest; for Pithead that is two jobs.
Neither cross-validates or lists each user's best items, so the default job, which does both, is timed apart.

    python -m benchmarks.recommenders [movielens] [large] [growth] [hundred_million]

The last runs only when it is named.
"""

import sys
import time
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import harness
from benchmarks.everything.ratings import PEERS, synthetic
from benchmarks.harness import Run, megabytes, seconds
from tests.server import Server


def with_surprise(algorithm: str, folder: Path) -> np.ndarray:
    import surprise

    name, options = PEERS[algorithm]
    train, test = pd.read_parquet(folder / "train.parquet"), pd.read_parquet(folder / "test.parquet")
    ratings = surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=(0.5, 5))).build_full_trainset()
    model = getattr(surprise, name)(**options).fit(ratings)
    test["rating"] = [model.predict(user, item).est for user, item in zip(test["user"], test["item"], strict=True)]
    test.to_parquet(folder / "predictions.parquet")
    return test["rating"].to_numpy()


def with_pithead(server: Server, algorithm: str, train: object, test: object) -> Run:
    fit = harness.timed_job(server, algorithm, train, folds=0, top_n=0)
    started = time.time()
    scoring = fit.answer.score(test).wait()
    took = datetime.fromisoformat(scoring.finished_at).timestamp() - started
    return Run(fit.seconds + took, fit.peak_bytes, scoring.arrow("predictions")["rating"].to_numpy())


def movielens(server: Server) -> None:
    ratings = pd.read_csv(harness.reference_file("ratings/ml-latest-small/ratings.csv.gz"), usecols=[0, 1, 2])
    ratings = ratings.set_axis(["user", "item", "rating"], axis=1)
    held, rows = ratings.index % 5 == 4, []
    with harness.scratch() as folder, harness.peer() as timed:
        ratings[~held].to_parquet(folder / "train.parquet", index=False)
        ratings[held][["user", "item"]].to_parquet(folder / "test.parquet", index=False)
        train, test = server.upload(folder / "train.parquet"), server.upload(folder / "test.parquet")
        for algorithm, (name, _) in PEERS.items():
            contenders = {
                "pithead": partial(with_pithead, server, algorithm, train, test),
                "peer": partial(timed, with_surprise, algorithm, folder),
            }
            ours, theirs = harness.alternate(contenders, repeats=1).values()
            errors = [
                f"{np.sqrt(np.mean((side.answer - ratings['rating'][held]) ** 2)):.3f}" for side in (ours, theirs)
            ]
            whole = harness.timed_job(server, algorithm, train).seconds
            times = [seconds(ours.median), seconds(theirs.median), f"{theirs.median / ours.median:.1f}x"]
            rows.append([algorithm, name, *times, *errors, seconds(whole)])
    header = ["Method", "Peer", "Pithead", "scikit-surprise", "Speed-up", "RMSE", "Peer's RMSE", "Default job"]
    harness.print_table(header, rows)


def large(server: Server) -> None:
    dataset, rows = server.upload(synthetic(np.random.default_rng(0), 10_000_000, 70_000, 10_000).to_pandas()), []
    for algorithm in ("als", "item_cf"):
        run = harness.timed_job(server, algorithm, dataset, folds=2)
        errors = [f"{run.answer.summary[name]:.3f}" for name in ("rmse", "baseline_rmse")]
        rows.append([algorithm, f"{dataset.rows:,}", seconds(run.seconds), megabytes(run.peak_bytes), *errors])
    header = ["Method", "Ratings", "Two folds, fit and lists", "Largest process", "RMSE", "Biases' RMSE"]
    harness.print_table(header, rows)


def upload_even_histories(server: Server, count: int) -> object:
    """Each user rates one item in each of 200 ranges of 100, mostly its first few. So more ratings are more users."""
    random, users = np.random.default_rng(0), count // 200
    tastes, traits = (random.normal(0, 0.6, (size, 4)).astype(np.float32) for size in (users, 20_000))
    schema = pa.schema({"user": pa.int32(), "item": pa.int32(), "rating": pa.float32()})
    with harness.scratch() as folder:
        with pq.ParquetWriter(folder / "ratings.parquet", schema, use_dictionary=["item", "rating"]) as writer:
            for first in range(0, 20_000, 100):
                user, item = random.permutation(users), first + (100 * random.random(users) ** 3).astype(int)
                rating = 3.5 + np.einsum("ij,ij->i", tastes[user], traits[item]) + random.uniform(-1, 1, users)
                writer.write_table(pa.table([user, item, ((2 * rating).round() / 2).clip(0.5, 5)], schema=schema))
        return server.client.upload(folder / "ratings.parquet", name=f"ratings-{count}")


def growth(server: Server) -> None:
    datasets, rows = [upload_even_histories(server, count) for count in (10**6, 10**7)], []
    for algorithm in ("als", "item_cf"):
        few, many = (harness.timed_job(server, algorithm, dataset, folds=2) for dataset in datasets)
        times = [seconds(few.seconds), seconds(many.seconds), f"{many.seconds / few.seconds:.1f}x"]
        rows.append([algorithm, *times, megabytes(few.peak_bytes), megabytes(many.peak_bytes)])
    harness.print_table(["Method", "1M ratings", "10M ratings", "Growth", "Largest process, 1M", "10M"], rows)


def hundred_million(server: Server) -> None:
    """Three iterations are the fewest that take every path: the first sets the regularization."""
    run = harness.timed_job(server, "als", upload_even_histories(server, 10**8), folds=0, iterations=3)
    sizes = [f"{run.answer.summary[name]:,}" for name in ("rows", "users", "items")]
    header = ["Ratings", "Users", "Items", "Fit and lists", "Largest process"]
    harness.print_table(header, [[*sizes, seconds(run.seconds), megabytes(run.peak_bytes)]])


def main() -> None:
    parts = [movielens, large, growth, hundred_million]
    with harness.pithead() as server:
        for part in [part for part in parts if part.__name__ in sys.argv[1:]] or parts[:-1]:
            part(server)


if __name__ == "__main__":
    main()
