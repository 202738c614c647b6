"""The dashboard's response times: with 10,000 jobs in history and 20 open pages, and on a table of millions of rows.

`python -m benchmarks.dashboard [SECONDS]`; by default the pages stay open for 30.
"""

import itertools
import random
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pandas as pd
import requests

from benchmarks.harness import pithead, print_table
from pithead.catalog.database import Catalog
from pithead.catalog.tables import Job, now
from pithead.service.samples import SAMPLES
from tests.server import Server

_HISTORY = 10_000


def add_history(server: Server, like: str) -> None:
    """Copies of one job's record, a minute apart. Running so many would measure nothing more."""
    with Catalog(server.home / "catalog.db").writing() as session:
        original = session.get_one(Job, like)
        fields = {column.name: getattr(original, column.name) for column in Job.__table__.columns}
        for number in range(_HISTORY):
            times = dict.fromkeys(("created_at", "started_at", "finished_at"), now() - timedelta(minutes=number))
            ending = {"status": "failed", "error": "It failed."} if number % 20 == 0 else {}
            session.add(Job(**fields | times | ending | {"id": f"{number:012}", "name": f"Segments {number}"}))


def timed(session: requests.Session, address: str) -> float:
    started = time.perf_counter()
    reply = session.get(address, allow_redirects=False)
    assert reply.status_code == 200, address
    return time.perf_counter() - started


def signed_in(link: str) -> requests.Session:
    session = requests.Session()
    session.get(link)
    return session


def window(cookies: requests.cookies.RequestsCookieJar) -> requests.Session:
    session = requests.Session()
    session.cookies.update(cookies)
    return session


def open_pages(server: Server, seconds: float) -> None:
    data = server.upload(SAMPLES["customers"].as_csv(), "customers")
    result = server.client.run("kmeans", data, k=4)
    add_history(server, result.id)
    running = [server.client.submit("chain", data, rounds=10**5, seconds=0.1) for _ in range(30)]
    # Each kind of page: its address, how many are open, and the pause between its polls.
    pages = {
        "Queue": ("/queue", 5, 1.5),
        "Jobs": ("/jobs", 3, 2),
        "Jobs, filtered": ("/jobs?status=failed&search=7", 2, 2),
        "Jobs, last page": (f"/jobs?page={_HISTORY // 25}", 1, 2),
        "A running job": (f"/jobs/{running[0].id}", 4, 0.5),
        "First page": ("/", 3, 3),
        "A result, opened again and again": (f"/jobs/{result.id}", 1, 3),
        "A sorted table, likewise": (f"/jobs/{result.id}/tables/assignments?sort=-cluster", 1, 3),
    }
    cookies, times = signed_in(server.sign_in_link()).cookies, defaultdict(list)
    for path, _, _ in pages.values():
        timed(window(cookies), server.url + path)
    end = time.monotonic() + seconds

    def keep_open(name: str) -> None:
        (path, _, pause), session = pages[name], window(cookies)
        time.sleep(random.uniform(0, pause))
        while time.monotonic() < end:
            times[name].append(timed(session, server.url + path))
            time.sleep(pause)

    windows = [name for name, (_, count, _) in pages.items() for _ in range(count)]
    with ThreadPoolExecutor(len(windows)) as pool:
        list(pool.map(keep_open, windows))
    for job in running:
        job.cancel()
    measured = {name: times[name] for name in pages} | {"All": list(itertools.chain(*times.values()))}
    print(f"{_HISTORY:,} jobs in history, {len(running)} more running or waiting, and {len(windows)} open pages.\n")
    print_table(
        ["Page", "Requests", "Median", "95th percentile"],
        [[name, len(took), *map(milliseconds, np.percentile(took, [50, 95]))] for name, took in measured.items()],
    )


def long_table(server: Server) -> None:
    baskets = np.random.default_rng(0).random((2_000, 22)) < 0.9
    frame = pd.DataFrame({"items": [[f"product {item:02}" for item in np.flatnonzero(basket)] for basket in baskets]})
    job = server.client.run("itemsets", server.upload(frame), min_count=1)
    session, address = signed_in(server.sign_in_link()), f"{server.url}/jobs/{job.id}/tables/itemsets"
    views = {
        "First page": "",
        "Sorted by another column": "?sort=%2Bsupport",
        "Filtered by a number": "?where.count=>1000",
        "Searched by item": "?search=product 07",
        "Next page of that search": "?search=product 07&page=2",
        "Last page": "?page=999999",
    }
    print(f"A table of {job.summary['itemsets']:,} itemsets.\n")
    print_table(["View", "Time"], [[name, milliseconds(timed(session, address + q))] for name, q in views.items()])


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


def main(seconds: float = 30) -> None:
    with pithead(plugins="tests.plugins") as server:
        open_pages(server, seconds)
        long_table(server)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
