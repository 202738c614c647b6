"""Runs a job in this process, with no server."""

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from pithead.data.dataset import Dataset
from pithead.data.export import Format, TableStream, export_chunks, stored_stream
from pithead.data.precedent import Precedent
from pithead.data.reading import Limits, ReadOptions, Source
from pithead.data.rows import Rows
from pithead.engine.options import hints_of, validate
from pithead.engine.runner import LocalRunner
from pithead.engine.storage import FolderStorage
from pithead.engine.workspace import Workspace
from pithead.errors import ConflictError
from pithead.frames import Data, Records, Tables, as_json, as_records, open_files
from pithead.mining.contract import Result, Task
from pithead.mining.execution import TEST_ROWS, execute, with_reading_notes
from pithead.mining.labelled import Labelled, labelled_stream, with_labelled, with_names
from pithead.mining.plain import plain
from pithead.mining.registry import find_algorithm, load_plugins
from pithead.mining.results import SEGMENT_NAMES, Table


class LocalResult:
    """A finished local job. Its files last as long as this object."""

    def __init__(self, space: Workspace, data: Dataset, result: Result) -> None:
        self._space, self._data = space, data
        self.summary, self.sections, self.model = result.summary, result.sections, result.model
        self.receipt = result.receipt
        self.stored_tables = stored = with_labelled(result.tables, data.rows)
        self.tables = Tables(stored, lambda name: _whole(_stream(space, data, stored[name])))

    def predict(self, rows: Records) -> list[dict[str, Any]]:
        if self.model is None:
            raise ConflictError("This job made no model, so it has nothing to score with.")
        predictions = self.model.predict(Rows.from_records(as_records(rows), self._data.conventions))
        names = {int(number): name for number, name in self.summary.get(SEGMENT_NAMES, {}).items()}
        return list(plain(with_names(predictions, names) if names else predictions))

    def head(self, name: str, rows: int) -> pa.Table:
        stream = _stream(self._space, self._data, self.stored_tables[name])
        return next(filter(len, stream.read()), stream.schema.empty_table()).slice(0, rows)

    def export(self, name: str, format: Format = "csv") -> Iterator[bytes]:
        return export_chunks(_stream(self._space, self._data, self.stored_tables[name]), format)

    def __repr__(self) -> str:
        return f"LocalResult(summary={self.summary}, tables={list(self.tables)})"


def run(
    algorithm: str,
    data: Data,
    /,
    *,
    options: Mapping[str, Any] | None = None,
    on_progress: Callable[[str, float], None] | None = None,
    **params: Any,
) -> LocalResult:
    """Mines a frame or a file on this machine's cores: `run("kmeans", frame, k=3).tables["centers"]`.

    `options` say how to read the file. A parameter that names a second dataset takes a frame or a path too.
    """
    load_plugins(os.environ.get("PITHEAD_PLUGINS", ""))
    method = find_algorithm(algorithm)
    picking = [name for name, hints in hints_of(method.params).items() if hints.get("picks") == "dataset"]
    seconds = {name: params[name] for name in picking if params.get(name) is not None}
    valid = validate(method.params, as_json(params | {name: name for name in seconds}))
    given = validate(ReadOptions, options or {}).model_dump(exclude_defaults=True)

    folder = Path(tempfile.mkdtemp(prefix="pithead-"))
    space = Workspace(FolderStorage(folder), "job", folder / "memos")
    weakref.finalize(space, shutil.rmtree, folder, ignore_errors=True)
    runner = LocalRunner(space, os.cpu_count() or 1, on_progress)
    # BLAS sums depend on the number of threads, and SciPy brings a BLAS of its own.
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1):
        with runner.stage("Reading", 0, 0.2):
            dataset = _read(runner, "data", data, given, Precedent())
            follows = {TEST_ROWS: Precedent.of(dataset, given)}
            others = {
                name: _read(runner, name, file, {}, follows.get(name, Precedent())) for name, file in seconds.items()
            }
        with runner.stage(method.title, 0.2, 1):
            result = execute(method, Task(dataset, valid, runner, others))
    return LocalResult(space, dataset, with_reading_notes(result, dataset, others))


def _stream(space: Workspace, data: Dataset, table: Table) -> TableStream:
    if isinstance(table, Labelled):
        return labelled_stream(space, data, table, {})
    return stored_stream(space.storage, table.parts)


def _whole(stream: TableStream) -> pa.Table:
    return pa.concat_tables(list(stream.read()) or [stream.schema.empty_table()])


def _read(runner: LocalRunner, name: str, data: Data, options: Mapping[str, Any], precedent: Precedent) -> Dataset:
    sources = []
    for number, (filename, file) in enumerate(open_files(data)):
        key = f"originals/{name}-{number}"
        with file, runner.space.storage.writing(key) as path:
            # A file given by its path is read where it lies, unless it is a pipe.
            if isinstance(file, io.BufferedReader) and not isinstance(data, io.IOBase) and file.seekable():
                path.symlink_to(Path(file.name).resolve())
            else:
                with path.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
        sources.append(Source(key, filename))
    return precedent.read(runner, sources, options, Limits())[0]
