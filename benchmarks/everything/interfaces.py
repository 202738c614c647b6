"""The ways in. Each has two sides, which run in processes of their own and return their seconds and their answer."""

import json
import math
import pickle
import secrets
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import polars as pl
import requests

import pithead
from benchmarks.everything.feature import Feature, Fitted, Params, Script, from_file
from pithead.client import Client, Dataset, Job

Timed = tuple[float, pl.DataFrame]
PREDICTIONS = 50


@dataclass(frozen=True)
class Case:
    feature: Feature
    params: Params
    schema: pl.Schema
    folder: Path
    """It has `rows.csv` and `rows.parquet`, and for a feature with a model as many other rows in `new.csv`."""
    url: str
    token: str

    @property
    def script_arguments(self) -> tuple[Path, pl.Schema, Params]:
        return self.folder / "rows.csv", self.schema, self.params

    def out(self, suffix: str = ".csv") -> Path:
        """A new file, since overwriting a large one would be charged for removing it."""
        return self.folder / (secrets.token_hex(4) + suffix)


_latest: dict[str, Any] = {}
"""This process's latest `fit` and its `folder`, which saves fitting again to predict, score or export."""
_stored: list[Dataset | Job] = []
_client = cache(Client)


def forget(case: Case) -> None:
    """Also ends what a process that was killed left running."""
    _latest.clear()
    for job in _client(case.url, case.token).jobs():
        if job.status in ("queued", "running"):
            with suppress(pithead.PitheadError):
                job.cancel()
    while _stored:
        with suppress(pithead.PitheadError):
            _stored.pop().delete()


def _timed(function: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    answer = function(*args)
    return time.perf_counter() - started, answer


def _written(write: Callable[[Path], Any], out: Path) -> Timed:
    return _timed(write, out)[0], pl.read_csv(out, infer_schema_length=20_000)


def _keep(resource: Any) -> Any:
    _stored.append(resource)
    return resource


def _upload(case: Case, name: str) -> Dataset:
    client = _client(case.url, case.token)
    return _keep(client.upload(case.folder / name, f"rows_{secrets.token_hex(4)}", wait=False))


def _mine(case: Case) -> Dataset | Job:
    data = _upload(case, "rows.csv")
    if case.feature.algorithm == "query":
        made = data.client.query(f"{data.name}_answer", case.params["sql"].format(table=data.name))
    else:
        made = data.client.run(case.feature.algorithm, data, **case.params)
    _latest.update(folder=case.folder, fit=_keep(made))
    return made


def _mined(case: Case) -> Any:
    return _latest["fit"] if _latest.get("folder") == case.folder else _mine(case)


def _download(case: Case, made: Dataset | Job, out: Path) -> None:
    made.download(out) if isinstance(made, Dataset) else made.download(case.feature.table, out)


def _fit(case: Case, script: Script, out: Path) -> Fitted:
    _latest.update(folder=case.folder, fit=(fitted := from_file(script, *case.script_arguments, out)))
    return fitted


def _fitted(case: Case, script: Script) -> Fitted:
    return _latest["fit"] if _latest.get("folder") == case.folder else _fit(case, script, case.out())


def on_a_frame(case: Case) -> Timed:
    frame = pl.read_parquet(case.folder / "rows.parquet").to_pandas()
    took, table = _timed(lambda: pithead.run(case.feature.algorithm, frame, **case.params).tables[case.feature.table])
    return took, pl.from_pandas(table[[name for name in table if table[name].dtype != object]])


def script_on_a_frame(case: Case, script: Script) -> Timed:
    took, fitted = _timed(script, pl.read_parquet(case.folder / "rows.parquet").rechunk().lazy(), case.params)
    return took, fitted.answer


def over_http(case: Case) -> Timed:
    return _written(lambda out: _download(case, _mine(case), out), case.out())


def warm_script(case: Case, script: Script) -> Timed:
    return _written(partial(_fit, case, script), case.out())


def _process(*command: object, input: bytes = b"") -> None:
    ended = subprocess.run(list(map(str, command)), input=input, capture_output=True)
    if ended.returncode:
        raise RuntimeError(ended.stderr.decode().strip().rpartition("\n")[2])


def as_a_command(case: Case) -> Timed:
    flags = [
        f"--{name.replace('_', '-')}={v if isinstance(v, str) else json.dumps(v)}" for name, v in case.params.items()
    ]
    command = [sys.executable, "-m", "pithead", "run", case.feature.algorithm, case.folder / "rows.csv", *flags]
    return _written(lambda out: _process(*command, "--out", out.parent), case.out("") / f"{case.feature.table}.csv")


def cold_script(case: Case, script: Script) -> Timed:
    call = pickle.dumps(partial(from_file, script, *case.script_arguments, out := case.out()))
    python = [sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer)()"]
    return _written(lambda _: _process(*python, input=call), out)


def _one_by_one(case: Case, url: str, headers: dict[str, str]) -> Timed:
    def ask(row: dict[str, Any]) -> dict[str, Any]:
        reply = session.post(url, json={"rows": [row]}, headers=headers)
        reply.raise_for_status()
        return reply.json()["predictions"][0]

    with requests.Session() as session:
        session.trust_env = False
        rows = pl.read_csv(case.folder / "new.csv", n_rows=PREDICTIONS).to_dicts()
        times, answers = zip(*(_timed(ask, row) for row in rows), strict=True)
    plain = [{name: value for name, value in row.items() if not isinstance(value, list | dict)} for row in answers]
    return statistics.median(times), pl.DataFrame(plain)


def one_prediction(case: Case) -> Timed:
    return _one_by_one(case, f"{case.url}/api/v1{_mined(case).path}/predict", {"Authorization": f"Bearer {case.token}"})


def served_script(case: Case, script: Script) -> Timed:
    predict = _fitted(case, script).predict

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

        def do_POST(self) -> None:
            rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["rows"]
            body = json.dumps({"predictions": predict(pl.DataFrame(rows)).to_dicts()}).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        # It handles one connection, which carries all the requests.
        threading.Thread(target=server.handle_request, daemon=True).start()
        return _one_by_one(case, f"http://127.0.0.1:{server.server_port}", {})


def scoring(case: Case) -> Timed:
    job = _mined(case)
    return _written(
        lambda out: _keep(job.score(_upload(case, "new.csv"))).wait().download("predictions", out), case.out()
    )


def scoring_script(case: Case, script: Script) -> Timed:
    def score(out: Path) -> None:
        rows = pl.read_csv(case.folder / "new.csv")
        rows.hstack(predict(rows)).write_csv(out)

    predict = _fitted(case, script).predict
    return _written(score, case.out())


def export(case: Case) -> Timed:
    made = _mined(case)
    _download(case, made, case.folder / "answer.parquet")
    took, table = _written(partial(_download, case, made), case.out())
    table.write_ipc(case.folder / "answer.arrow")
    return took, table


def write_with_polars(case: Case, _script: Script) -> Timed:
    """It writes what Pithead wrote, so its lists are already text. The answer is the table as Pithead stores it."""
    table = pl.read_ipc((case.folder / "answer.arrow").read_bytes()).rechunk()
    stored = pl.scan_parquet(case.folder / "answer.parquet").select(pl.selectors.numeric()).collect()
    return _timed(table.write_csv, case.out())[0], stored


def same_numbers(written: pl.DataFrame, stored: pl.DataFrame, _rows: pl.DataFrame) -> str:
    assert len(written) == len(stored), f"{len(written):,} of {len(stored):,} rows"
    for name in stored.columns:
        sums = (table[name].cast(pl.Float64).sum() for table in (written, stored))
        assert math.isclose(*sums, rel_tol=1e-9, abs_tol=1e-6), f"{name} has other numbers than the table"
    return f"same numbers in {len(written):,} rows"


@dataclass(frozen=True)
class Interface:
    ours: Callable[[Case], Timed]
    theirs: Callable[[Case, Script], Timed]
    new_rows: slice | None = None
    """The new rows that it answers, if not the rows learned from."""
    library: str | None = None
    """With `check`, where the peer is not the feature's script."""
    check: Callable[..., str] | None = None


INTERFACES = {
    "frame": Interface(on_a_frame, script_on_a_frame),
    "http": Interface(over_http, warm_script),
    "export": Interface(export, write_with_polars, library="Polars", check=same_numbers),
    "predict": Interface(one_prediction, served_script, slice(PREDICTIONS)),
    "score": Interface(scoring, scoring_script, slice(None)),
    "command": Interface(as_a_command, cold_script),
}
