"""What the queue itself costs: an empty round against a Celery chord, and a tiny job from end to end."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from celery import Celery, chord

from benchmarks.harness import alternate, pithead, print_table, reference_file, seconds, timed_job
from tests.server import REPOSITORY
from tests.services import redis_server

ROUNDS = 100

app = Celery("chord", broker=os.environ.get("CHORD_REDIS"), backend=os.environ.get("CHORD_REDIS"))


@app.task(name="nothing")
def nothing(*_: object) -> None:
    pass


@contextmanager
def chord_workers() -> Iterator[None]:
    with redis_server() as url:
        app.conf.update(broker_url=url, result_backend=url)
        command = [sys.executable, "-m", "celery", "-A", "benchmarks.rounds", "worker", "-c", "2", "-l", "critical"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        worker = subprocess.Popen(command, cwd=REPOSITORY, env=os.environ | {"CHORD_REDIS": url}, **quiet)
        try:
            yield
        finally:
            worker.terminate()
            worker.wait()


def chord_seconds(items: int) -> float:
    started = time.perf_counter()
    for _ in range(ROUNDS // 5):
        chord(nothing.s() for _ in range(items))(nothing.s()).get(timeout=60)
    return (time.perf_counter() - started) / (ROUNDS // 5)


def main() -> None:
    with chord_workers(), pithead(plugins="tests.plugins") as server:
        iris, rows = server.upload(reference_file("points/iris.csv")), []
        for items in (2, 8, 64):
            runs = [
                (
                    server.client.run("chain", iris, rounds=ROUNDS, items=items).summary["round_seconds"],
                    chord_seconds(items),
                )
                for _ in range(6)
            ]
            ours, theirs = (statistics.median(times[1:]) for times in zip(*runs, strict=True))
            rows.append([items, f"{ours * 1000:.1f} ms", f"{theirs * 1000:.1f} ms", f"{ours / theirs:.2f}"])
        print_table(["Empty steps in a round", "Pithead", "Celery chord", "Share of its time"], rows)

        [timing] = alternate({"iris": lambda: timed_job(server, "kmeans", iris, k=3)}, repeats=9).values()
        print_table(["Job", "First", "Repeated"], [["k-means on iris", seconds(timing.first), seconds(timing.median)]])


if __name__ == "__main__":
    main()
