"""A million scored rows into PostgreSQL, from submit to success, against COPY of a ready CSV file into a new table."""

import secrets
import time
from datetime import datetime
from functools import partial

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.csv

from benchmarks import harness
from pithead.mining import registry
from pithead.mining.contract import Algorithm, Params, Result
from pithead.mining.results import Table
from pithead.service.delivery.columns import definitions, type_of
from tests import services

ROWS, PART_ROWS = 10**6, 2**17


def scored_rows():
    random = np.random.default_rng(0)
    return pa.table(
        {
            "row": np.arange(ROWS),
            "label": pa.array(["stays", "leaves"]).take(random.integers(0, 2, ROWS)),
            "probability": random.random(ROWS),
            "customer": [f"C{number:08}" for number in range(ROWS)],
            "spend": random.gamma(2, 50, ROWS).round(2),
            "visits": random.integers(0, 90, ROWS),
            "seen": random.integers(16 * 10**8, 17 * 10**8, ROWS).astype("M8[s]").astype("M8[us]"),
        }
    )


def store(task):
    table = scored_rows()
    parts = tuple(task.runner.space.write_part(table.slice(start, PART_ROWS)) for start in range(0, ROWS, PART_ROWS))
    return Result({}, {"scored": Table("Scored", parts)})


registry.add(Algorithm("scored", "Scored", "clustering", "For benchmarks.", "None.", Params, store))


def copy(url, columns, path):
    started, name = time.perf_counter(), f"t{secrets.token_hex(4)}"
    with psycopg.connect(url) as database, path.open("rb") as file:
        database.execute(f"CREATE TABLE {name} ({columns})")
        with database.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as stream:
            while block := file.read(2**17):
                stream.write(block)
    return harness.Run(time.perf_counter() - started, 0, None)


def deliver(job, target=None, mode="replace"):
    started = time.time()
    done = job.deliver("scored", "crm", target or secrets.token_hex(4), mode).wait()
    return harness.Run(datetime.fromisoformat(done.finished_at).timestamp() - started, 0, done)


def main(repeats=3):
    table = scored_rows()
    columns = definitions({field.name: type_of(field.type) for field in table.schema})
    with (
        services.postgres_server() as url,
        harness.pithead(plugins="benchmarks.delivery") as server,
        harness.scratch() as folder,
    ):
        pyarrow.csv.write_csv(table, path := folder / "scored.csv")
        server.client.post("/connections", name="crm", kind="sql", location=f"{url}/postgres", writable=True)
        job = server.client.run("scored", server.upload("a,b\n1.5,2.5\n3.5,4.5\n"))
        contenders = {
            "COPY": partial(copy, url, columns, path),
            "A new table": partial(deliver, job),
            "Replacing a million": partial(deliver, job, "replaced"),
            "Appending": partial(deliver, job, "appended", "append"),
        }
        times = harness.alternate(contenders, repeats)
        assert services.execute(url, "SELECT count(*) FROM replaced") == [(ROWS,)]
    base = times["COPY"].median
    rows = [[name, harness.seconds(timing.median), f"{timing.median / base:.2f}"] for name, timing in times.items()]
    harness.print_table(["A million rows", "Time", "To COPY"], rows)


if __name__ == "__main__":
    main()
