"""Every feature through every interface, against the fastest script for the job. A ratio over 1 favors Pithead.

frame    `pithead.run` on a pandas frame until the answer's table is in hand, against the script on a Polars frame
http     upload of a CSV file, job and download, against the script in a warm process, from the file to a CSV file
export   that download alone, against Polars writing the same table from memory
predict  the median of 50 requests of one row, against the script's model behind Python's own HTTP server
score    upload of new rows, scoring and download, against the script's model from file to file
command  `pithead run --out` as a whole process, against the script as a whole process

Each feature first runs untimed on a tiny input. A case that fails, times out or fails its check gets no ratio.
"""

import argparse
import sys
from contextlib import closing
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks import harness
from benchmarks.everything import clusterings, customers, patterns, predictors, ratings
from benchmarks.everything.interfaces import INTERFACES
from benchmarks.everything.races import OURS, Race, Track

FEATURES = clusterings.FEATURES | patterns.FEATURES | predictors.FEATURES | customers.FEATURES | ratings.FEATURES
USUAL_COMMANDS = ("kmeans", "rules", "logistic", "anomalies")
"""Whole processes are slow to start, so only these run as commands unless features or interfaces are named."""
SIZES = ("small", "large")
TINY_ROWS = 500


class Row(NamedTuple):
    feature: str
    interface: str
    size: str
    shape: str
    race: Race

    def cells(self) -> list[str]:
        seconds, peer, ratio = self.race.seconds, self.race.fastest_peer, self.race.ratio
        return [
            f"{ratio:.2f}" if ratio else "none",
            f"`{self.feature}`",
            self.interface,
            f"{self.size}, {self.shape}",
            harness.duration(seconds[OURS]) if OURS in seconds else "",
            f"{harness.duration(seconds[peer])}, {peer}" if peer else "",
            "; ".join(note[:200] for note in self.race.notes).replace("|", "/"),
        ]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--features", nargs="+", choices=FEATURES, metavar="NAME", help=", ".join(FEATURES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES)
    parser.add_argument(
        "--sizes", nargs="+", choices=("tiny", *SIZES), default=SIZES, help="tiny shows the warming run"
    )
    parser.add_argument("--scale", type=float, default=1, help="times the rows of the large inputs")
    parser.add_argument("--repeats", type=int, default=1, help="timed runs, of which the median counts")
    parser.add_argument("--seed", type=int, default=0, help="another gives other widths, counts and rows")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one run of one side")
    return parser.parse_args()


def measure(track: Track, name: str, chosen: argparse.Namespace) -> list[Row]:
    feature, rows = FEATURES[name], []
    interfaces = [each for each in chosen.interfaces or INTERFACES if each in feature.interfaces]
    if not (chosen.features or chosen.interfaces or name in USUAL_COMMANDS):
        interfaces = [each for each in interfaces if each != "command"]
    counts = {"tiny": TINY_ROWS, "small": max(1_000, feature.rows // 100), "large": int(feature.rows * chosen.scale)}
    for size in [size for size in counts if interfaces and size in ("tiny", *chosen.sizes)]:
        repeats = chosen.repeats if size in SIZES else 1
        for interface, shape, race in track.races(feature, counts[size], chosen.seed, interfaces, repeats):
            if size in chosen.sizes:
                rows.append(Row(name, interface, size, shape, race))
                print(*rows[-1].cells(), sep="  ", file=sys.stderr, flush=True)
    return rows


def print_means(rows: list[Row]) -> None:
    def mean(some: list[Row]) -> str:
        ratios = [row.race.ratio for row in some if row.race.ratio]
        return f"{geometric_mean(ratios):.2f}" if ratios else ""

    sizes, lines = [size for size in ("tiny", *SIZES) if any(row.size == size for row in rows)], []
    for interface in INTERFACES:
        if own := [row for row in rows if row.interface == interface]:
            by_size = [mean([row for row in own if row.size == size]) for size in sizes]
            behind, failed = sum((row.race.ratio or 1) < 1 for row in own), sum(not row.race.ratio for row in own)
            lines.append([interface, mean(own), *by_size, len(own), behind, failed])
    harness.print_table(["Interface", "Geometric mean", *map(str.title, sizes), "Cases", "Under 1", "No ratio"], lines)


def main() -> None:
    chosen = options()
    with harness.pithead() as server, closing(Track(server, chosen.timeout)) as track:
        rows = [row for name in chosen.features or FEATURES for row in measure(track, name, chosen)]
    worst_first = [row.cells() for row in sorted(rows, key=lambda row: row.race.ratio or 0)]
    harness.print_table(["Ratio", "Feature", "Interface", "Input", "Pithead", "Fastest peer", "Answer"], worst_first)
    print_means(rows)


if __name__ == "__main__":
    main()
