"""Downloads over HTTP, against Polars writing the same table from memory to a file on two threads."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pyarrow as pa
import requests

from benchmarks import harness
from pithead.engine.options import option
from pithead.mining import registry
from pithead.mining.contract import Algorithm, Params, Result
from pithead.mining.results import Table


@cache
def table_of(shape):
    random = np.random.default_rng(0)
    rows = {"scored": 1_500_000, "itemsets": 1_000_000, "dated": 1_000_000, "wide": 20_000}[shape]
    names = pa.array([f"Product {number} of the catalogue" for number in range(4000)])
    if shape == "wide":
        return pa.table({f"x{column}": random.normal(size=rows).round(4) for column in range(500)})
    columns = {"row": np.arange(rows), "share": random.random(rows)}
    if shape == "scored":
        columns["customer"] = [f"C{number:08}" for number in range(rows)]
        columns["prediction"] = pa.array(["stays", "leaves"]).take(random.integers(0, 2, rows))
        classes = pa.array(["stays", "leaves"]).take(np.tile([0, 1], rows))
        shares = np.column_stack([columns["share"], 1 - columns.pop("share")]).ravel()
        columns["probabilities"] = pa.MapArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * 2, classes, shares)
        columns["problem"] = pa.nulls(rows, pa.string())
    elif shape == "itemsets":
        ends = np.append(0, random.integers(1, 6, rows).cumsum())
        columns["items"] = pa.ListArray.from_arrays(ends, names.take(random.integers(0, 4000, ends[-1])))
    else:
        columns["product"] = names.take(random.integers(0, 4000, rows))
        columns["sold"] = random.integers(16 * 10**8, 17 * 10**8, rows).astype("M8[s]").astype("M8[us]")
    return pa.table(columns)


class ShapeParams(Params):
    shape: str = option("scored", "Shape", "Which table to make.")


def store(task):
    table = table_of(task.params.shape)
    step = min(2**17, 2**21 // table.num_columns)
    parts = tuple(task.runner.space.write_part(table.slice(start, step)) for start in range(0, len(table), step))
    return Result({}, {"table": Table("Table", parts)}, ())


registry.add(Algorithm("table", "Table", "clustering", "For benchmarks.", "None.", ShapeParams, store))


@cache
def frame_of(shape):
    os.environ["POLARS_MAX_THREADS"] = "2"
    import polars as pl

    table = table_of(shape)
    if shape == "scored":
        # A script has a column for each class.
        shares = table["probabilities"].chunk(0).items.to_numpy()
        return pl.DataFrame(table.drop_columns("probabilities")).with_columns(stays=shares[::2], leaves=shares[1::2])
    return pl.DataFrame(table)


def polars_csv(shape, path):
    frame = frame_of(shape)
    (frame.with_columns(frame["items"].list.join(", ")) if shape == "itemsets" else frame).write_csv(path)


def download(server, job, format):
    started = time.perf_counter()
    url = f"{server.url}/api/v1/jobs/{job.id}/tables/table.{format}"
    with requests.get(url, headers={"Authorization": f"Bearer {server.token}"}, stream=True) as response:
        response.raise_for_status()
        size = sum(map(len, response.iter_content(2**20)))
    return harness.Run(time.perf_counter() - started, 0, size)


def answers_during(server, job, format):
    """The median and the longest time that a listing takes during sixteen downloads, and how long those take."""
    waits = []
    with ThreadPoolExecutor(16) as pool:
        downloads = [pool.submit(download, server, job, format) for _ in range(16)]
        while not all(each.done() for each in downloads):
            started = time.perf_counter()
            server.client.get("/jobs")
            waits.append(time.perf_counter() - started)
            time.sleep(0.1)
    return statistics.median(waits), max(waits), max(each.result().seconds for each in downloads)


def main():
    rows, jobs = [], {}
    with harness.pithead(plugins="benchmarks.exporting") as server, harness.peer() as peer, harness.scratch() as folder:
        tiny = server.upload("a,b\n1.5,2.5\n3.5,4.5\n")
        for shape in ("scored", "itemsets", "dated", "wide"):
            job = jobs[shape] = server.client.submit("table", tiny, shape=shape).wait()
            formats = ["csv", "json", "parquet"] + ["xlsx"] * (shape != "scored")
            contenders = {format: partial(download, server, job, format) for format in formats}
            times = harness.alternate({"polars": partial(peer, polars_csv, shape, folder / "out.csv")} | contenders, 3)
            shown = [harness.seconds(timing.median) for timing in times.values()] + [""] * (shape == "scored")
            ratio = times["polars"].median / times["csv"].median
            rows.append([shape, harness.megabytes(times["csv"].answer), f"{ratio:.2f}", *shown])
        harness.print_table(["Table", "As CSV", "Ratio", "Polars", "CSV", "JSON", "Parquet", "xlsx"], rows)
        crowds = [
            [kind, *map(harness.seconds, answers_during(server, jobs["dated"], kind))] for kind in ("csv", "xlsx")
        ]
        harness.print_table(["Sixteen downloads", "A listing, median", "Longest", "All downloaded"], crowds)


if __name__ == "__main__":
    main()
