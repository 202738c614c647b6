"""DBSCAN on a million rows against scikit-learn, with memory.

Pithead's time includes its explanation, for which it clusters four fifths of the rows a second time.
scikit-learn keeps every row's neighbors, so it is left out of the dense case, where that is 200 GB.

    python -m benchmarks.dbscan [ROWS] [REPEATS]
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.harness import megabytes, seconds
from benchmarks.points import read_points, write_labels

MIN_POINTS = 10
# Columns, and the radius that gives a typical row of a million 20 to 30 neighbors, or in the last case 25,000.
CASES = {"2 columns": (2, 0.06), "4 columns": (4, 0.39), "2 columns, dense": (2, 3.0)}


def blobs(rows: int, width: int) -> pd.DataFrame:
    """Thirty Gaussian clusters, and a twentieth of the rows scattered among them."""
    random = np.random.default_rng(0)
    values = random.uniform(0, 100, (30, width))[random.integers(30, size=rows)] + random.normal(size=(rows, width))
    values[::20] = random.uniform(0, 100, values[::20].shape)
    return pd.DataFrame(values).add_prefix("x")


def with_scikit_learn(path: Path, eps: float) -> list[int]:
    from sklearn.cluster import DBSCAN

    fitted = DBSCAN(eps, min_samples=MIN_POINTS, n_jobs=2).fit(read_points(path))
    write_labels(path.with_name("labels.parquet"), fitted.labels_)
    return [fitted.labels_.max() + 1, np.sum(fitted.labels_ < 0), len(fitted.core_sample_indices_)]


def main(rows: int = 1_000_000, repeats: int = 3) -> None:
    lines = []
    with harness.pithead() as server, harness.scratch() as folder:
        for name, (width, eps) in CASES.items():
            blobs(rows, width).to_parquet(path := folder / "points.parquet", index=False)
            params = {"eps": eps, "min_points": MIN_POINTS, "scale": "none"}
            with harness.peer() as timed:
                contenders = {"pithead": partial(harness.timed_job, server, "dbscan", server.upload(path), **params)}
                if "dense" not in name:
                    contenders["peer"] = partial(timed, with_scikit_learn, path, eps)
                ours, *peers = harness.alternate(contenders, repeats).values()
            counts = [ours.answer.summary[key] for key in ("k", "noise", "core")]
            against = ["not run", "", ""]
            for peer in peers:
                assert counts == peer.answer, f"clusters, noise and core rows differ: {counts} and {peer.answer}"
                against = [seconds(peer.median), megabytes(peer.peak_bytes), f"{peer.median / ours.median:.1f}x"]
            lines.append([name, seconds(ours.first), seconds(ours.median), megabytes(ours.peak_bytes), *against])
    header = [f"{rows:,} rows", "First run", "Pithead", "Memory", "scikit-learn", "Its memory", "Speed-up"]
    harness.print_table(header, lines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
