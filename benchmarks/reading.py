"""A file's way in and out, against Polars and scripts built on it. A ratio is Pithead's speed over the peer's.

upload  the client's and curl's upload, against a copy that is flushed to the disk
read    from the stored original to a ready dataset, against `read_csv`; and on one slot
export  a new table's download as CSV, against `write_csv` from memory
way     upload, job and download, against the faster script
local   `pithead.run` against a warm script, and `pithead run` against a cold one
"""

import argparse
import json
import math
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import harness, scripts
from benchmarks.csv_files import SHAPES, generated, read_numbers
from benchmarks.harness import Run, Timing, megabytes, seconds
from benchmarks.ways import Way, ways_for
from pithead.client import Dataset, Job
from tests.server import PITHEAD, Server


@dataclass(frozen=True)
class Case:
    shape: str
    size: int
    path: Path
    repeats: int

    def __str__(self) -> str:
        return f"{self.shape}, {self.size:,} MB"


@dataclass(frozen=True)
class Race:
    name: str
    ours: Timing
    peers: dict[str, Timing]
    details: str = ""

    @property
    def best(self) -> str:
        return min(self.peers, key=lambda name: self.peers[name].median)

    @property
    def ratio(self) -> float:
        return self.peers[self.best].median / self.ours.median

    def row(self) -> list[str]:
        memory = f"{megabytes(self.ours.peak_bytes)} ({megabytes(self.ours.peak_rss)})" if self.ours.peak_bytes else ""
        peer = f"{_time(self.peers[self.best].median)}, {self.best}"
        return [self.name, _time(self.ours.median), peer, f"{self.ratio:.2f}", memory, self.details]


def upload(cases: Sequence[Case], out: Path) -> Iterator[Race]:
    def sent(send: Callable[[Path], str], path: Path) -> Run:
        run = harness.timed(server, send, path)
        server.client.dataset(run.answer).wait().delete()
        return run

    def with_curl(path: Path) -> str:
        command = ["curl", "-sSf", "--oauth2-bearer", server.token, "-F", f"file=@{path}"]
        return json.loads(subprocess.check_output([*command, f"{server.url}/api/v1/datasets"]))["id"]

    with harness.pithead() as server, harness.peer() as peer:
        for case in {case.size: case for case in cases}.values():
            contenders = {
                "client": partial(sent, lambda path: server.client.upload(path, wait=False).id, case.path),
                "curl": partial(sent, with_curl, case.path),
                "copy": partial(_afresh, peer, partial(scripts.copy, case.path), out / "copy"),
            }
            client, curl, copy = harness.alternate(contenders, case.repeats).values()
            yield Race(f"{case.size:,} MB", client, {"copy": copy}, f"curl {_time(curl.median)}")


def read(cases: Sequence[Case], _out: Path) -> Iterator[Race]:
    def checked(server: Server, case: Case, rows: int, ranges: dict[str, tuple]) -> Run:
        run = harness.timed_upload(server, case.path)
        _check_reading(run.answer, case, rows, ranges)
        run.answer.delete()
        return run

    with harness.pithead(2) as double, harness.pithead(1) as single, harness.peer() as peer:
        for case in cases:
            numbers = read_numbers(case.path, case.shape)
            truth = len(numbers), {column.name: (column.min(), column.max()) for column in numbers}
            del numbers
            contenders = {
                "two": partial(checked, double, case, *truth),
                "one": partial(checked, single, case, *truth),
                "Polars": partial(peer, scripts.read, case.path, case.shape),
            }
            two, one, polars = harness.alternate(contenders, case.repeats).values()
            details = f"{case.size / two.median:.0f} MB/s; {one.median / two.median:.2f}x one slot"
            yield Race(str(case), two, {"Polars": polars}, details)


def export(cases: Sequence[Case], out: Path) -> Iterator[Race]:
    ours, theirs, parquet = out / "ours.csv", out / "theirs.csv", out / "table.parquet"

    def download(submit: Callable[[], Job], table: str) -> Run:
        # A job of its own each time, so that no export is found ready.
        job = submit().wait()
        run = _afresh(partial(harness.timed, server), partial(job.download, table), ours)
        job.download(table, parquet)
        job.delete()
        return run

    def write() -> Run:
        run = _afresh(peer, partial(scripts.write, parquet), theirs)
        return replace(run, seconds=run.answer)

    def race(name: str, submit: Callable[[], Job], table: str, repeats: int) -> Race:
        timings = harness.alternate({"ours": partial(download, submit, table), "Polars": write}, repeats)
        _check_export(ours, parquet)
        size, timing = ours.stat().st_size, timings.pop("ours")
        return Race(name, timing, timings, f"{size / 1e6:,.1f} MB at {size / 1e6 / timing.median:.0f} MB/s")

    with harness.pithead() as server, harness.peer() as peer:
        for case in cases:
            if case.shape == "invoices":
                # Every subset of one basket's items, which makes a table of about the case's size.
                items = [f"item {number}" for number in range(round(math.log2(case.size * 1e6 / 100)))]
                lines = [f"{basket},{item}\n" for basket in range(20) for item in (items if basket % 2 else ["other"])]
                data = server.upload("basket,item\n" + "".join(lines))
                params = {"basket": "basket", "item": "item", "min_count": 10, "max_results": 10**9}
                submit = partial(server.client.submit, "itemsets", data, **params)
                yield race(f"itemsets, {case.size:,} MB", submit, "itemsets", case.repeats)
                assert pl.scan_parquet(parquet).select(pl.len()).collect().item() == 2 ** len(items)
            elif case.shape != "quoted":
                data = server.client.upload(case.path)
                for way in ways_for(case.path, case.shape, server.client):
                    yield race(
                        f"{way.table}: {case}", partial(way.submit, server.client, data), way.table, case.repeats
                    )
                data.delete()


def whole_way(cases: Sequence[Case], out: Path) -> Iterator[Race]:
    def through_server(way: Way, path: Path, answer: Path) -> tuple[Dataset, Job, str]:
        marks = [time.perf_counter()]
        data = server.client.upload(path, wait=False)
        marks.append(time.perf_counter())
        data.wait()
        marks.append(time.perf_counter())
        job = way.submit(server.client, data).wait()
        marks.append(time.perf_counter())
        job.download(way.table, answer)
        marks.append(time.perf_counter())
        phases = zip(("upload", "read", "job", "download"), marks, marks[1:], strict=False)
        return data, job, ", ".join(f"{name} {_time(end - start)}" for name, start, end in phases)

    def ours(way: Way, path: Path) -> Run:
        run = _afresh(partial(harness.timed, server), partial(through_server, way, path), out / "ours.csv")
        data, job, phases = run.answer
        job.delete()
        data.delete()
        return replace(run, answer=phases)

    with harness.pithead() as server, harness.peer() as one, harness.peer() as other:
        for case in cases:
            for way in ways_for(case.path, case.shape, server.client):
                race = _against_scripts(way, case, partial(ours, way, case.path), (one, other), out / "ours.csv")
                yield replace(race, details=race.ours.answer)


def local(cases: Sequence[Case], out: Path) -> Iterator[Race]:
    def cold(*command: object, input: bytes = b"") -> Run:
        started = time.perf_counter()
        subprocess.run(list(map(str, command)), input=input, stdout=subprocess.DEVNULL, check=True)
        return Run(time.perf_counter() - started, 0, None)

    def cold_script(script: Callable[[Path], Path], answer: Path) -> Run:
        call = pickle.dumps(partial(script, answer))
        return cold(sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer)()", input=call)

    with harness.peer() as warm, harness.peer() as one, harness.peer() as other:
        for case in cases:
            for way in ways_for(case.path, case.shape):
                answer = out / f"{way.table}.csv"
                run = partial(
                    _afresh, warm, partial(_run_here, way.algorithm, case.path, way.params, way.table), answer
                )
                race = _against_scripts(way, case, run, (one, other), answer)
                yield replace(race, name=f"`pithead.run` {race.name}")
                command = partial(cold, *PITHEAD, "run", way.algorithm, case.path, "--out", out, *_flags(way.params))
                race = _against_scripts(way, case, command, (cold_script, cold_script), answer)
                yield replace(race, name=f"`pithead run` {race.name}")


def _against_scripts(way: Way, case: Case, ours: Callable[[], Run], peers: Sequence[Callable], answer: Path) -> Race:
    """faiss and scikit-learn each get a peer, since their thread pools slow each other."""
    theirs = {
        name: partial(_afresh, peer, script, answer.with_name(f"{name}.csv"))
        for (name, script), peer in zip(way.scripts.items(), peers, strict=False)
    }
    timings = harness.alternate({"ours": ours} | theirs, case.repeats)
    way.check(answer, answer.with_name(f"{next(iter(theirs))}.csv"))
    return Race(f"{way.name}: {case}", timings.pop("ours"), timings)


def _afresh(timed: Callable[..., Run], write: Callable[[Path], Any], out: Path) -> Run:
    """Overwriting a large file would be charged for removing it."""
    out.unlink(missing_ok=True)
    return timed(write, out)


def _run_here(algorithm: str, path: Path, params: dict[str, Any], table: str, out: Path) -> None:
    import pithead

    with out.open("wb") as file:
        file.writelines(pithead.run(algorithm, path, **params).export(table))


def _flags(params: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={v if isinstance(v, str) else json.dumps(v)}" for name, v in params.items()]


def _check_reading(data: Dataset, case: Case, rows: int, ranges: dict[str, tuple]) -> None:
    assert data.rows == rows, f"{case}: {data.rows:,} of {rows:,} rows"
    columns = {column["name"]: column for column in data.client.get(f"{data.path}/profile")["columns"]}
    for name, type in SHAPES[case.shape].types.items():
        assert columns[name]["type"] == type, f"{case}: {name} was read as {columns[name]['type']}"
    for name, (least, most) in ranges.items():
        found = [columns[name][figure] for figure in ("minimum", "maximum", "gaps")]
        assert found == [least, most, 0], f"{case}: {name} was misread"


def _check_export(csv: Path, parquet: Path) -> None:
    table = pl.scan_parquet(parquet).select(pl.selectors.numeric())
    written = pl.scan_csv(csv, schema_overrides=dict.fromkeys(table.collect_schema(), pl.Float64))
    sums = [pl.len(), pl.col(table.collect_schema().names()).cast(pl.Float64).sum()]
    for found, expected in zip(*(each.select(sums).collect().row(0) for each in (written, table)), strict=True):
        assert math.isclose(found, expected, rel_tol=1e-9, abs_tol=1e-6), f"{csv} holds other numbers than its table"


def _time(value: float) -> str:
    return f"{value * 1000:.0f} ms" if value < 0.1 else seconds(value)


PARTS = {"upload": upload, "read": read, "export": export, "way": whole_way, "local": local}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=list(SHAPES))
    parser.add_argument("--sizes", nargs="+", default=[1, 200, 2_000], type=int, help="in MB")
    parser.add_argument("--repeats", type=int, default=3, help="runs after the first, at most one from 1,000 MB")
    parser.add_argument("--files", type=Path, default=Path(tempfile.gettempdir(), "pithead-benchmark-files"))
    chosen = parser.parse_args()
    cases = [
        Case(
            shape,
            size,
            generated(chosen.files, shape, size),
            min(chosen.repeats, 1) if size >= 1_000 else chosen.repeats,
        )
        for size in sorted(chosen.sizes)
        for shape in chosen.shapes
    ]
    for part in chosen.parts:
        races = []
        with harness.scratch() as out:
            for race in PARTS[part](cases, out):
                print(*race.row(), sep="  ", file=sys.stderr, flush=True)
                races.append(race)
        header = [part.title(), "Pithead", "Peer", "Ratio", "Peak private memory (RSS)", "Details"]
        harness.print_table(header, [race.row() for race in sorted(races, key=lambda race: race.ratio)])


if __name__ == "__main__":
    main()
