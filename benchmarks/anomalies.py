"""Unusual rows against scikit-learn's isolation forest: AUC on tables with known outliers.

The method was chosen on the public tables, which need `PITHEAD_REFERENCE_DATA`, and not on the made-up ones.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import pithead
from benchmarks import harness

SEEDS = range(3)
Labelled = tuple[str, pd.DataFrame, np.ndarray]


def public_tables() -> Iterator[Labelled]:
    for path in sorted(Path(os.environ.get("PITHEAD_REFERENCE_DATA", ""), "outliers").glob("*.csv.xz")):
        table = pd.read_csv(path)
        yield path.name.removesuffix(".csv.xz"), table.drop(columns="outlier"), table["outlier"].to_numpy()


def made_up_tables() -> Iterator[Labelled]:
    from sklearn.datasets import load_iris, make_classification

    random, rows = np.random.default_rng(0), 5000
    values, rare = make_classification(rows, 12, n_informative=6, weights=[0.97], flip_y=0, random_state=0)
    yield "A rare class", pd.DataFrame(values).add_prefix("x"), rare
    iris = load_iris(as_frame=True).frame[:105]
    yield "Five irises of a third kind", iris.drop(columns="target"), (iris["target"] == 2).to_numpy()

    odd, product = random.random(rows) < 0.01, random.integers(40, size=rows)
    price = random.lognormal(3, 1, 40)[product] * random.lognormal(0, 0.1, rows)
    orders = {"product": [f"item {chr(65 + n // 7)}{n % 7}" for n in product], "quantity": random.geometric(0.3, rows)}
    typos = np.where(odd, random.choice([0.1, 10], rows), 1)
    yield "Prices with a slipped decimal point", pd.DataFrame(orders).assign(price=(price * typos).round(2)), odd
    city = random.integers(12, size=rows)
    country = np.where(odd, city // 3 + random.integers(1, 4, rows), city // 3) % 4
    places = {"city": [f"city {n}" for n in city], "country": [f"land {n}" for n in country]}
    yield "Cities in the wrong country", pd.DataFrame(places).assign(spend=random.lognormal(3, 0.7, rows)), odd


def quality(title: str, tables: Iterator[Labelled]) -> None:
    from sklearn.ensemble import IsolationForest
    from sklearn.metrics import roc_auc_score

    found = {}
    for name, rows, odd in tables:
        coded = pd.get_dummies(rows)
        ours = [pithead.run("anomalies", rows, seed=seed).tables["scores"]["score"] for seed in SEEDS]
        theirs = [-IsolationForest(random_state=seed).fit(coded).score_samples(coded) for seed in SEEDS]
        found[name] = [np.mean([roc_auc_score(odd, scores) for scores in runs]) for runs in (ours, theirs)]
    if found:
        found["Mean"] = np.mean(list(found.values()), axis=0).tolist()
        lines = [
            [name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours - theirs:+.3f}"] for name, (ours, theirs) in found.items()
        ]
        harness.print_table([title, "Pithead's AUC", "Isolation forest's", "Gain"], lines)


def main() -> None:
    quality("Public tables", public_tables())
    quality("Made-up tables", made_up_tables())


if __name__ == "__main__":
    main()
