"""The time and the largest process of each question about customers, on a very long log.

python -m benchmarks.customers [LINES]
"""

import sys
from pathlib import Path

import pyarrow.csv

from benchmarks import harness
from benchmarks.everything.customers import FEATURES
from benchmarks.harness import megabytes, seconds
from pithead.service.sample_log import shop_log

_CUSTOMERS_AT_ONCE = 30_000


def made_up_log(path: Path, lines: int, items: int = 5000) -> Path:
    """Written in pieces of other customers, so it takes little memory at any size."""
    written = first_id = 0
    with path.open("wb") as file:
        while written < lines:
            customers = min(_CUSTOMERS_AT_ONCE, (lines - written) // 30 + 50)
            piece = shop_log(customers, items=items, first_id=first_id)
            pyarrow.csv.write_csv(piece, file, pyarrow.csv.WriteOptions(include_header=not written))
            written, first_id = written + len(piece), first_id + customers
    return path


def main(lines: int = 50_000_000) -> None:
    with harness.pithead() as server, harness.scratch() as folder:
        dataset = server.client.upload(made_up_log(folder / "shop.csv", lines))
        runs = {algorithm: harness.timed_job(server, algorithm, dataset) for algorithm in FEATURES}
    rows = [[f"`{algorithm}`", seconds(run.seconds), megabytes(run.peak_bytes)] for algorithm, run in runs.items()]
    harness.print_table([f"{dataset.rows:,} lines", "Time", "Largest process"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
