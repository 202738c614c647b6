"""Rows that DuckDB can query. A source never changes, so what is learned about it can be kept.

In a query, `{rows}` stands for the source, and comes before any `?`. Columns go by position, as `c0` and `c1`, so
that no user's text is part of a query.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pithead.data.export import TableStream, stored_stream
from pithead.engine.duck import duck
from pithead.engine.storage import Storage
from pithead.engine.workspace import Part

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

Sql = tuple[str, tuple[Any, ...]]
"""A query or a condition, and the values that it binds."""

Row = dict[str, Any]

_BATCH_CELLS = 2**19
_QUERIES = threading.BoundedSemaphore(3)
"""Each may take hundreds of megabytes, so the others wait."""


class Source(ABC):
    stream: TableStream
    place: ClassVar[str]
    """The hidden columns that tell rows apart, and that sort them as the table has them."""

    @abstractmethod
    def run(self, query: Sql) -> AbstractContextManager["DuckDBPyRelation"]: ...

    @abstractmethod
    def numbers(self, places: list[Any]) -> list[int]:
        """The row numbers of rows whose `place` was selected."""

    @abstractmethod
    def fetch(self, numbers: Sequence[int]) -> list[Row]: ...

    def select(self, query: Sql) -> list[Any]:
        with self.run(query) as answer:
            return answer.fetchall()

    def count(self, test: Sql) -> int:
        return _count(self, test) if test[0] else self.stream.rows

    def copy(self, clauses: Sql) -> TableStream:
        """Whole rows, by way of a temporary file, so that a slow download keeps no query waiting."""
        names, rows = self.stream.schema.names, 0
        with TemporaryDirectory(prefix="pithead-view-") as folder:
            path, options = str(Path(folder, "rows")), pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
            with self.run((f"SELECT {', '.join(self._columns)} FROM {{rows}} {clauses[0]}", clauses[1])) as answer:
                batches = answer.to_arrow_reader(max(1, _BATCH_CELLS // len(names)))
                with pa.ipc.new_file(path, batches.schema, options=options) as writer:
                    for batch in batches:
                        writer.write_batch(batch)
                        rows += len(batch)
            # The open file outlasts its name, until the stream is dropped.
            file = pa.ipc.open_file(pa.OSFile(path))
        schema = pa.schema(zip(names, file.schema.types, strict=True))

        def read() -> Iterator[pa.Table]:
            return (pa.table(file.get_batch(at).columns, schema=schema) for at in range(file.num_record_batches))

        return TableStream(schema, rows, read)

    @property
    def _columns(self) -> list[str]:
        return [f"c{at}" for at in range(len(self.stream.schema))]


@dataclass(frozen=True)
class Stored(Source):
    """Parquet files. DuckDB reads only the columns that are tested or sorted by, and Arrow only a page's groups."""

    storage: Storage
    parts: tuple[Part, ...]
    stream: TableStream = field(compare=False)
    place = "file_index, file_row_number"

    @staticmethod
    def of(storage: Storage, parts: Sequence[Part]) -> "Stored":
        filled = tuple(part for part in parts if part.rows) or (parts[0],)
        return Stored(storage, filled, stored_stream(storage, filled))

    @contextmanager
    def run(self, query: Sql) -> Iterator["DuckDBPyRelation"]:
        files = [self.storage.path(part.key) for part in self.parts]
        rows = f"read_parquet(?, hive_partitioning = false, can_have_nan = true) AS stored({', '.join(self._columns)})"
        with _QUERIES, duck(files, threads=2) as database:
            yield database.sql(query[0].replace("{rows}", rows, 1), params=[[str(file) for file in files], *query[1]])

    def numbers(self, places: list[Any]) -> list[int]:
        return [int(self._starts[part]) + offset for part, offset in places]

    def fetch(self, numbers: Sequence[int]) -> list[Row]:
        rows: dict[int, Row] = {}
        for part, in_part in _by_run(self._starts, numbers):
            with pq.ParquetFile(self.storage.path(self.parts[part].key)) as file:
                sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
                starts = np.cumsum([self._starts[part], *sizes])
                for group, in_group in _by_run(starts, in_part):
                    rows |= _taken(file.read_row_group(group), starts[group], in_group)
        return [rows[number] for number in numbers]

    @cached_property
    def _starts(self) -> Any:
        return np.cumsum([0, *(part.rows for part in self.parts)])


@dataclass(frozen=True)
class Streamed(Source):
    """A table that is made as it is read, once for each query."""

    key: Hashable
    """Equal only for equal rows."""
    stream: TableStream = field(compare=False)
    place = "place"

    @contextmanager
    def run(self, query: Sql) -> Iterator["DuckDBPyRelation"]:
        def numbered(table: pa.Table, start: int) -> pa.Table:
            return pa.table([*table.columns, np.arange(start, start + len(table))], [*self._columns, self.place])

        batches = (batch for table, start in self._tables() for batch in numbered(table, start).to_batches())
        reader = pa.RecordBatchReader.from_batches(numbered(self.stream.schema.empty_table(), 0).schema, batches)
        with _QUERIES, duck(threads=2) as database:
            # As a bare stream, since Arrow's scanner would read ahead without limit.
            database.register("streamed", reader.__arrow_c_stream__())
            yield database.sql(query[0].replace("{rows}", "streamed", 1), params=list(query[1]))

    def numbers(self, places: list[Any]) -> list[int]:
        return [number for (number,) in places]

    def fetch(self, numbers: Sequence[int]) -> list[Row]:
        rows: dict[int, Row] = {}
        for table, start in self._tables():
            if inside := [number for number in numbers if start <= number < start + len(table)]:
                rows |= _taken(table, start, inside)
            if len(rows) == len(numbers):
                break
        return [rows[number] for number in numbers]

    def _tables(self) -> Iterator[tuple[pa.Table, int]]:
        start = 0
        for table in self.stream.read():
            yield table, start
            start += len(table)


@lru_cache(maxsize=256)
def _count(source: Source, test: Sql) -> int:
    return int(source.select((f"SELECT count(*) FROM {{rows}} WHERE {test[0]}", test[1]))[0][0])


def _by_run(starts: Any, numbers: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
    """Each run of rows that holds some of the row numbers, with those."""
    runs = np.searchsorted(starts, numbers, side="right") - 1
    return ((int(run), np.asarray(numbers)[runs == run].tolist()) for run in np.unique(runs))


def _taken(table: pa.Table, start: int, numbers: list[int]) -> dict[int, Row]:
    return dict(zip(numbers, table.take(np.array(numbers) - start).to_pylist(maps_as_pydicts="lossy"), strict=True))
