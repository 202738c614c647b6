"""Three worker hosts on PostgreSQL, Redis and S3: what each downloads, and the same bits when one is cut off.

It needs root. It runs in network and process namespaces of its own, which have no link to the outside and no name,
so its links and processes end with it, however it ends. A fourth host has the servers, the web and the coordinator.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv

import pithead
from benchmarks.harness import megabytes, print_table, scratch
from pithead.client import Job
from tests import services
from tests.server import PITHEAD, Server, log_of, until

NETWORK = "10.77.0"
HUB = f"{NETWORK}.1"
JOB_SECONDS = 300
ISOLATED = "setpriv --pdeathsig KILL unshare --net --pid --fork --kill-child --mount-proc"


def write_points(path: Path, random: np.random.Generator) -> None:
    values = random.normal(size=(3_000_000, 8)) + random.normal(size=(16, 8))[random.integers(16, size=3_000_000)]
    csv.write_csv(pa.table({f"x{n}": column for n, column in enumerate(values.round(4).T)}), path)


def write_baskets(path: Path, random: np.random.Generator) -> None:
    items = (1000 * random.random((1_000_000, 10)) ** 2).astype(np.int32)
    table = pa.table({str(n): column for n, column in enumerate(items.T)})
    csv.write_csv(table, path, csv.WriteOptions(include_header=False, delimiter=" "))


def write_cases(path: Path, random: np.random.Generator) -> None:
    values = random.normal(size=(1_200_000, 20)).round(4)
    kind = np.where(values[:, :4].sum(axis=1) + random.normal(size=len(values)) > 0, "yes", "no")
    csv.write_csv(pa.table({f"x{n}": column for n, column in enumerate(values.T)} | {"kind": kind}), path)


CASES = {
    "kmeans": ("points.csv", write_points, {"k": 16, "restarts": 1, "refine": False, "max_iterations": 30}),
    "itemsets": ("baskets.dat", write_baskets, {"min_support": 0.0002}),
    "tree": ("cases.csv", write_cases, {"target": "kind", "folds": 0, "max_depth": 10}),
}


def ip(command: str, *prefix: str) -> None:
    subprocess.run([*prefix, "ip", *command.split()], check=True)


class Host:
    """A worker of one slot, with its own home, and one link to the hub's bridge."""

    def __init__(self, number: int, server: Server) -> None:
        self.link, self.home = f"host{number}", server.home.with_name(f"host{number}")
        holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        until(lambda: Path(f"/proc/{holder.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())
        inside = ["nsenter", "--net", "--target", str(holder.pid)]
        ip(f"link add {self.link} type veth peer name uplink netns {holder.pid}")
        ip(f"link set {self.link} master hub up")
        for command in ("link set lo up", f"address add {NETWORK}.{10 + number}/24 dev uplink", "link set uplink up"):
            ip(command, *inside)
        with server.log.open("ab") as log:
            variables = server.environment | {"PITHEAD_HOME": str(self.home)}
            subprocess.Popen([*inside, *PITHEAD, "worker", "--workers", "1"], env=variables, stdout=log, stderr=log)

    def downloaded(self) -> int:
        """Everything that its link has carried to it, with headers and Redis's messages."""
        return psutil.net_io_counters(pernic=True)[self.link].bytes_sent

    def empty_cache(self) -> None:
        shutil.rmtree(self.home / "cache" / "files", ignore_errors=True)


@contextmanager
def cluster(folder: Path) -> Iterator[tuple[Server, list[Host], Callable[[], int]]]:
    """Also yields a measure of the bytes in S3."""
    for command in ("link set lo up", "link add hub type bridge", f"address add {HUB}/24 dev hub", "link set hub up"):
        ip(command)
    # Or the bridge would take its ports' hardware addresses, and change with them.
    ip("link set hub address 02:00:00:00:00:01")
    with ExitStack() as stack:
        (folder / "s3").mkdir()
        bucket, variables = stack.enter_context(services.s3_server(folder / "s3", HUB))
        redis = stack.enter_context(services.redis_server(HUB))
        database = stack.enter_context(services.postgres_server()) + "/postgres"
        server = Server(folder, redis_url=redis, database_url=database, storage_url="s3://pithead/live")
        server.environment |= variables
        roles = [server.launch("web", "--port", server.port), server.launch("coordinator", home=folder / "coordinator")]
        hosts = [Host(number, server) for number in (1, 2, 3)]
        server.wait_until_healthy(*roles)
        yield server, hosts, partial(bucket.du, "pithead/live")


def downloads(server: Server, hosts: list[Host], work: Callable[[], object]) -> tuple[object, list[int]]:
    """The work's result, and what each host downloads for it from an empty cache."""
    until(lambda: len(server.client.get("/workers")["items"]) == len(hosts), 120, "every host")
    before = []
    for host in hosts:
        host.empty_cache()
        before.append(host.downloaded())
    return work(), [host.downloaded() - earlier for host, earlier in zip(hosts, before, strict=True)]


def cut_off_midway(host: Host, submit: Callable[[], Job], after_bytes: int) -> Job:
    threshold, deadline = host.downloaded() + after_bytes, time.monotonic() + JOB_SECONDS
    job = submit()
    while host.downloaded() < threshold and time.monotonic() < deadline:
        time.sleep(0.002)
    ip(f"link set {host.link} down")
    try:
        assert job.refresh().status == "running", "the job ended before its host was cut off"
        return job.wait(JOB_SECONDS)
    finally:
        ip(f"link set {host.link} up")


def measure(folder: Path, names: list[str]) -> None:
    traffic, outcomes = [], []
    with cluster(folder) as (server, hosts, stored):
        for name in names:
            filename, write, params = CASES[name]
            write(path := folder / filename, np.random.default_rng(0))
            before = stored()
            dataset, fetched = downloads(server, hosts, partial(server.client.upload, path))
            traffic.append([f"Reading {filename}", megabytes(path.stat().st_size), *map(megabytes, fetched)])
            size = stored() - before - path.stat().st_size

            submit = partial(server.client.submit, name, dataset, **params)
            whole, fetched = downloads(server, hosts, lambda submit=submit: submit().wait(JOB_SECONDS))
            traffic.append([name, megabytes(size), *map(megabytes, fetched)])
            cut, _ = downloads(server, hosts, partial(cut_off_midway, hosts[-1], submit, min(fetched) // 4))

            local = pithead.run(name, path, **params)
            same = all(job.tables[table].equals(local.tables[table]) for job in (whole, cut) for table in local.tables)
            outcomes.append([name, len(local.tables), log_of(cut).count("stopped answering"), "yes" if same else "NO"])
            print(*traffic[-2:], outcomes[-1], file=sys.stderr)
    print_table(["Job", "Its data", "Host 1 downloads", "Host 2", "Host 3"], traffic)
    print_table(["With host 3 cut off", "Tables compared", "Steps taken back", "Same bits as a local run"], outcomes)
    assert all(outcome[-1] == "yes" for outcome in outcomes)


def main(names: list[str]) -> None:
    if os.geteuid():
        raise SystemExit("This benchmark makes network namespaces, so it needs root.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the folder goes too.
    with scratch() as folder:
        folder.chmod(0o711)  # PostgreSQL runs as another user.
        variables = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        call = f"import benchmarks.hosts as h; h.measure(h.Path({str(folder)!r}), {names or list(CASES)!r})"
        command = [*ISOLATED.split(), sys.executable, "-c", call]
        subprocess.run(command, env=variables | {"TMPDIR": str(folder)}, check=True, timeout=12 * JOB_SECONDS)


if __name__ == "__main__":
    main(sys.argv[1:])
