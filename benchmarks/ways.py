"""The jobs that `benchmarks.reading` takes from a file to an answer, each with the scripts that do the same."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import scripts
from benchmarks.csv_files import SHAPES, generated, read_numbers
from pithead import Client
from pithead.client import Dataset, Job


@dataclass(frozen=True)
class Way:
    name: str
    table: str
    submit: Callable[[Client, Dataset], Job]
    scripts: dict[str, Callable[[Path], Path]]
    """Each writes its answer to the path that it is given."""
    check: Callable[[Path, Path], None]
    """Compares Pithead's CSV with the first script's."""
    algorithm: str | None = None
    params: dict[str, Any] | None = None
    """With `algorithm`, for a way that `pithead run` can take too."""


def ways_for(path: Path, shape: str, client: Client | None = None) -> list[Way]:
    """With a client there is also scoring, by a model that is trained now."""
    if shape == "invoices":
        return [_rules(path)]
    return [_kmeans(path, shape), *([_scoring(path, client)] if client and "grade" in SHAPES[shape].types else [])]


def _mining(name: str, table: str, algorithm: str, params: dict[str, Any], peers: dict, check: Callable) -> Way:
    return Way(
        name, table, lambda client, data: client.submit(algorithm, data, **params), peers, check, algorithm, params
    )


def _kmeans(path: Path, shape: str) -> Way:
    """All start from the same centers, so that the labels can be compared."""
    centers = read_numbers(path, shape, n_rows=8).cast(pl.Float64).to_numpy().tolist()
    params = {"columns": SHAPES[shape].numbers, "centers": centers, "scale": "none", "tolerance": 0}
    peers = {
        "scikit-learn": partial(scripts.kmeans_with_scikit_learn, path, shape, centers),
        "faiss": partial(scripts.kmeans_with_faiss, path, shape, centers),
    }
    params["max_iterations"] = scripts.ITERATIONS
    return _mining("k-means", "assignments", "kmeans", params, peers, partial(_agree, "cluster", 0.9999))


def _rules(path: Path) -> Way:
    params = {"basket": "InvoiceNo", "item": "StockCode", "min_support": 0.003}
    peers = {"pyfim": partial(scripts.rules_with_pyfim, path, params["min_support"])}
    return _mining("rules", "rules", "rules", params, peers, _same_counts)


def _scoring(path: Path, client: Client) -> Way:
    sample = generated(path.parent, "numbers", 1)
    trained = client.run("logistic", client.upload(sample, "training"), target="grade", folds=0)
    peers = {"scikit-learn": partial(scripts.score_with_scikit_learn, path, scripts.train(sample))}
    return Way("score", "predictions", lambda _, data: trained.score(data), peers, partial(_agree, "label", 0.99))


def _column(path: Path, name: str) -> pl.Series:
    return pl.read_csv(path, columns=[name])[name]


def _agree(name: str, least: float, ours: Path, theirs: Path) -> None:
    share = (_column(ours, name) == _column(theirs, name)).fill_null(False).mean()
    assert share >= least, f"only {share:.2%} of the rows have the script's {name}"


def _same_counts(ours: Path, theirs: Path) -> None:
    found, expected = (_column(path, "count").sort().to_list() for path in (ours, theirs))
    assert found and found == expected, f"{len(found)} rules, and the script has {len(expected)} or other counts"
