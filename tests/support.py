"""Runs algorithms in the test's own process, and finds the optional reference data."""

import json
import os
import secrets
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from pithead.data.reading import Limits, ReadOptions, Source, read_dataset
from pithead.data.rows import Rows
from pithead.engine import codec
from pithead.engine.options import validate
from pithead.engine.runner import LocalRunner
from pithead.engine.storage import FolderStorage
from pithead.engine.workspace import Workspace
from pithead.mining.contract import Finished, Task
from pithead.mining.execution import execute, look_up
from pithead.mining.plain import plain
from pithead.mining.registry import find_algorithm


def reference_file(name):
    folder = os.environ.get("PITHEAD_REFERENCE_DATA")
    if not folder:
        pytest.skip("needs the public data sets: set PITHEAD_REFERENCE_DATA")
    return Path(folder) / name


def reference_answers():
    return json.loads(reference_file("reference.json").read_text())


def baskets(lines):
    """A frame that is read as one basket a line."""
    return pd.DataFrame({"items": [[str(item) for item in line] for line in lines]})


def as_file(source, filename="data.csv"):
    """The name and bytes of a frame, path, text or bytes."""
    if isinstance(source, pd.DataFrame):
        return "data.parquet", source.to_parquet(index=False)
    if isinstance(source, Path):
        return source.name, source.read_bytes()
    return filename, source.encode() if isinstance(source, str) else source


def through_codec(value):
    return codec.decode(codec.encode(value))


class ForgetfulRunner(LocalRunner):
    """Like the worst of clusters: every step runs on a new machine, in reverse order, by messages alone."""

    def _results(self, name, items, args, kwargs):
        results = []
        for item in reversed(items):
            space = Workspace(self.space.storage, self.space.root, self.space.memo_folder / secrets.token_hex(8))
            [result] = LocalRunner(space.within(self.space.scope))._results(
                name, *through_codec(([item], args, kwargs))
            )
            results.append(through_codec(result))
        return reversed(results)


class Bench:
    def __init__(self, folder, threads=1, runner=LocalRunner):
        self.folder, self.threads, self.runner_type = folder, threads, runner
        self.storage = FolderStorage(folder / "storage")
        self.runner = self.new_runner()
        self.space = self.runner.space

    def new_runner(self):
        job = secrets.token_hex(8)
        return self.runner_type(Workspace(self.storage, job, self.folder / "memos" / job), self.threads)

    def dataset(self, source, partition_rows=None, filename="data.csv", **options):
        filename, content = as_file(source, filename)
        sources = [Source(self.space.put_bytes("", content), filename)]
        limits = Limits(partition_rows=partition_rows) if partition_rows else Limits()
        return read_dataset(self.runner, sources, validate(ReadOptions, options), limits)

    def run(self, name, data, *, others=None, retraining=False, previous=None, preview=False, **params):
        """`others` maps a parameter to its dataset, and sets that parameter."""
        algorithm, others = find_algorithm(name), others or {}
        valid = validate(algorithm.params, dict.fromkeys(others, "other") | params)
        return execute(algorithm, Task(data, valid, self.new_runner(), others, retraining, previous), preview)

    def reopened(self, value):
        """Stores a value and opens it again, which only declared records survive."""
        key = secrets.token_hex(8)
        self.storage.save(key, value)
        return self.storage.load(key)

    def arrow(self, result, name):
        return pa.concat_tables(self.space.read_range(part) for part in result.tables[name].parts)

    def table(self, result, name):
        return self.arrow(result, name).to_pandas()

    def predict(self, result, records):
        return plain(result.model.predict(Rows.from_records(records)))

    def look_up(self, name, lookup, data, result, params, others=None, **arguments):
        algorithm = find_algorithm(name)
        found = algorithm.lookups[lookup]
        finished = Finished(lambda: (data, others or {}), validate(algorithm.params, params), result, self.space)
        return look_up(found, finished, validate(found.params, arguments))
