"""Gaussian mixtures and BIRCH on a million rows, against scikit-learn's, each with its own way of stopping."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.harness import megabytes, print_table, seconds
from benchmarks.points import labels_of, read_points, write_labels, write_points

ROWS, WIDTH, K, SPREAD = 1_000_000, 8, 10, 2.0


def their_mixture(path: Path) -> Path:
    from sklearn.mixture import GaussianMixture

    values = read_points(path)
    shares = GaussianMixture(K, random_state=0).fit(values).predict_proba(values)
    probabilities = {f"probability_{n}": column for n, column in enumerate(shares.T)}
    return write_labels(path.with_suffix(".mixture"), shares.argmax(axis=1), **probabilities)


def their_birch(path: Path, threshold: float) -> Path:
    from sklearn.cluster import Birch

    labels = Birch(threshold=threshold, n_clusters=K).fit_predict(read_points(path))
    return write_labels(path.with_suffix(".birch"), labels)


def sse(values: np.ndarray, labels: np.ndarray) -> float:
    return sum(values[labels == label].var(axis=0).sum() * (labels == label).sum() for label in np.unique(labels))


def main(repeats: int = 2) -> None:
    rows = []
    with harness.scratch() as folder, harness.pithead() as server:
        write_points(path := folder / "points.parquet", ROWS, WIDTH, K, SPREAD)
        dataset, values = server.client.upload(path), read_points(path)

        def race(title: str, algorithm: str, theirs, *arguments) -> None:
            with harness.peer() as peer:
                contenders = {
                    "Pithead": partial(harness.timed_job, server, algorithm, dataset, k=K, scale="none"),
                    "scikit-learn": partial(peer, theirs, path, *arguments),
                }
                runs = list(harness.alternate(contenders, repeats).values())
            times = [f"{seconds(run.median)} ({seconds(run.first)})" for run in runs]
            errors = " / ".join(f"{sse(values, labels_of(run.answer)) / ROWS:.3f}" for run in runs)
            memory = " / ".join(megabytes(run.peak_bytes) for run in runs)
            rows.append([title, *times, f"{runs[1].median / runs[0].median:.1f}x", errors, memory])

        race("Gaussian mixture", "gaussian_mixture", their_mixture)
        # scikit-learn never raises its threshold, and at its default would keep nearly every row. It gets ours.
        threshold = server.client.submit("birch", dataset, k=K, scale="none").wait().summary["threshold"]
        race("BIRCH", "birch", their_birch, threshold)
    header = [f"1M x {WIDTH}, k={K}", "Pithead (first run)", "scikit-learn", "Ratio", "SSE a row", "Peak memory"]
    print_table(header, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
