"""One row a request over HTTP: the time of an answer, and how many are given a second while a job runs."""

import json
import selectors
import socket
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks import harness
from pithead.service.samples import SAMPLES
from tests.server import until

CUSTOMER = {"age": 34, "orders_a_year": 20, "order_value": 31.5, "days_since_order": 12, "region": "North"}
CLAIM = {"date": "2025-03-04", "department": "Sales", "kind": "hotel", "country": "France", "currency": "EUR"}
RATINGS = {"user": "order_id", "item": "product", "rating": "quantity", "folds": 0}
CASES = {
    "kmeans": ("customers", {"k": 4}, CUSTOMER),
    "logistic": ("customers", {"target": "renewed"}, CUSTOMER),
    "tree": ("customers", {"target": "renewed"}, CUSTOMER),
    "auto": ("customers", {"target": "renewed"}, CUSTOMER),
    "anomalies": ("expenses", {}, CLAIM | {"quantity": 2, "price": 140.5}),
    "rules": ("baskets", {}, {"items": ["spaghetti", "basil"]}),
    "als": ("baskets", RATINGS, {"user": "A00007", "item": "milk"}),
}
CONNECTIONS = 8
SECONDS = 1.5


@dataclass(frozen=True)
class Figures:
    median: float
    """Seconds for an answer, one request at a time."""
    a_second: float
    """Answers, over `CONNECTIONS`, while a job keeps both slots busy."""
    cpu: float
    """The web process's seconds for each of those."""


def measure(names=tuple(CASES)) -> dict[str, Figures]:
    with harness.scratch() as folder, harness.pithead() as server:
        client, requests = server.client, {}
        token = client.add_token("scoring", scope="scoring")
        for sample in {CASES[name][0] for name in names}:
            (file := folder / f"{sample}.csv").write_bytes(SAMPLES[sample].as_csv())
            client.upload(file, sample)
        for name in names:
            sample, params, row = CASES[name]
            job = client.run(name, sample, **params)
            client.post("/models", name=name, job=job.id)
            [answer] = job.predict([row])
            assert answer["problem"] is None and client.predict(name, [row]) == [answer], answer
            requests[name] = request_for(f"/api/v1/models/{name}/predict", token, row)
        medians = {name: statistics.median(ask(server.port, sent, 1, SECONDS / 3)) for name, sent in requests.items()}

        rows = client.upload(pd.DataFrame(np.random.default_rng(0).random((400_000, 24))).add_prefix("x"), "uniform")
        busy = [client.submit("kmeans", rows, k=900, seed=seed) for seed in range(6)]
        until(lambda: busy[0].refresh().status == "running")
        web, figures = server.role("web"), {}
        for name, sent in requests.items():
            before = cpu_of(web)
            count = len(ask(server.port, sent, CONNECTIONS, SECONDS))
            figures[name] = Figures(medians[name], count / SECONDS, (cpu_of(web) - before) / count)
        assert busy[-1].refresh().status in ("queued", "running"), "The jobs ended too soon."
        return figures


def cpu_of(processes) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def request_for(path: str, token: str, row: dict) -> bytes:
    body = json.dumps({"rows": [row]})
    headers = f"Host: pithead\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def ask(port: int, request: bytes, connections: int, seconds: float) -> list[float]:
    """How long each answer took. It uses bare sockets, since a client library would take a core from the server."""
    times, deadline = [], time.perf_counter() + seconds
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        sent, received = {}, {}
        for _ in range(connections):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(connection, selectors.EVENT_READ)
            sent[connection], received[connection] = time.perf_counter(), b""
            connection.sendall(request)
        while time.perf_counter() < deadline or not times:
            for key, _ in selector.select():
                connection = key.fileobj
                received[connection] += connection.recv(2**16)
                assert received[connection].startswith(b"HTTP/1.1 200"), received[connection]
                if received[connection].endswith(b"]}\n"):
                    times.append(time.perf_counter() - sent[connection])
                    sent[connection], received[connection] = time.perf_counter(), b""
                    connection.sendall(request)
    return times


def main() -> None:
    rows = [
        [name, f"{one.median * 1000:.1f} ms", f"{one.a_second:,.0f}", f"{one.cpu * 1000:.2f} ms"]
        for name, one in measure().items()
    ]
    harness.print_table(["Model", "One at a time", "A second, beside a job", "CPU a request"], rows)


if __name__ == "__main__":
    main()
