"""Association rules against pyfim, sequential patterns against the prefixspan package, and rules at scale.

pyfim writes each rule's sides, count, confidence and lift. Pithead's time also covers its other measures, the marks
for redundancy and significance, the model and the charts.

    python -m benchmarks.rules [rules] [sequences] [large]
"""

import gzip
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import harness
from benchmarks.harness import megabytes, seconds
from tests.server import Server

RULES = [("baskets/retail.dat.gz", 10), ("baskets/chess.dat", 1918), ("baskets/mushroom.dat", 813)]
SEQUENCES = [("sequences/BMS1.spmf.txt", 40), ("sequences/SIGN.spmf.txt", 110)]


def lines_of(path: Path) -> list[list[str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return [line.split() for line in file]


def with_pyfim(path: Path, min_count: int, out: Path) -> int:
    import fim

    rules = fim.arules(lines_of(path), supp=-min_count, conf=50, zmin=2, mode="o", report="acl")
    names = ["consequent", "antecedent", "count", "confidence", "lift"]
    pq.write_table(pa.table({name: [rule[at] for rule in rules] for at, name in enumerate(names)}), out)
    return len(rules)


def with_prefixspan(path: Path, min_count: int, out: Path) -> int:
    from prefixspan import PrefixSpan

    sequences = [[item for item in line if not item.startswith("-")] for line in lines_of(path)]
    counts, patterns = zip(*PrefixSpan(sequences).frequent(min_count), strict=True)
    pq.write_table(pa.table({"pattern": patterns, "count": counts}), out)
    return len(counts)


def against_peer(
    server: Server, algorithm: str, cases: list[tuple[str, int]], peer: Callable[..., int], name: str, found: str
) -> None:
    rows = []
    with harness.scratch() as folder, harness.peer() as timed:
        for file, min_count in cases:
            path = harness.reference_file(file)
            contenders = {
                "pithead": partial(harness.timed_job, server, algorithm, server.upload(path), min_count=min_count),
                "peer": partial(timed, peer, path, min_count, folder / "out.parquet"),
            }
            ours, theirs = harness.alternate(contenders, repeats=3).values()
            counts = [f"{ours.answer.summary[found]:,}", f"{theirs.answer:,}"]
            times = [seconds(ours.median), seconds(theirs.median), f"{theirs.median / ours.median:.1f}x"]
            rows.append([path.name, min_count, *counts, *times, *(megabytes(t.peak_bytes) for t in (ours, theirs))])
    header = ["File", "Count", found.title(), "Peer's", "Pithead", name, "Speed-up", "Memory", "Peer's memory"]
    harness.print_table(header, rows)


def shop(baskets: int) -> pa.Table:
    """Baskets of uneven sizes from 5,000 items, where an even item tends to bring the next one along."""
    random = np.random.default_rng(0)
    offsets = np.concatenate([[0], random.geometric(1 / 8, baskets).cumsum()]).astype(np.int32)
    items = (5_000 * random.random(offsets[-1]) ** 3).astype(np.int32)
    follows = np.flatnonzero((items[:-1] % 2 == 0) & (random.random(len(items) - 1) < 0.8))
    items[follows + 1] = items[follows] + 1
    names = pa.array([f"item {number}" for number in range(5_001)])
    return pa.table({"items": pa.ListArray.from_arrays(offsets, pa.DictionaryArray.from_arrays(items, names))})


def large(server: Server) -> None:
    rows: list[list[Any]] = []
    for baskets in (1_000_000, 10_000_000):
        with harness.scratch() as folder:
            table = shop(baskets)
            pq.write_table(table, folder / "shop.parquet", store_schema=False)
            dataset = server.upload(folder / "shop.parquet")
        job = {"rules": partial(harness.timed_job, server, "rules", dataset, min_support=0.0002, min_confidence=0.3)}
        timing, probes = harness.alternate(job, repeats=1)["rules"], table[:1_000].to_pylist()
        timing.answer.predict(probes)
        started = time.perf_counter()
        timing.answer.predict(probes)
        figures = [seconds(timing.median), megabytes(timing.peak_bytes), seconds(time.perf_counter() - started)]
        rows.append([f"{baskets:,}", f"{timing.answer.summary['rules']:,}", *figures])
    harness.print_table(["Baskets", "Rules", "Time", "Memory", "Suggestions for 1,000 baskets"], rows)


def main() -> None:
    parts = {
        "rules": lambda server: against_peer(server, "rules", RULES, with_pyfim, "pyfim", "rules"),
        "sequences": lambda server: against_peer(
            server, "sequences", SEQUENCES, with_prefixspan, "prefixspan", "patterns"
        ),
        "large": large,
    }
    with harness.pithead() as server:
        for name in sys.argv[1:] or parts:
            parts[name](server)


if __name__ == "__main__":
    main()
