"""Runs a query in one step. DuckDB gets one thread, so its sums and its order of rows are the same each time."""

import mmap
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from pithead.data.dataset import Dataset
from pithead.data.reading import Limits, ReadOptions, Source, read_dataset
from pithead.data.sql.statement import folded, refusal
from pithead.engine.codec import record
from pithead.engine.duck import duck, identifier
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import PARQUET_OPTIONS, Workspace
from pithead.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

MAX_ROWS = 20_000_000
MAX_GROWTH = 10
"""A result may pass `MAX_ROWS` if it has at most this many times the rows of its inputs."""
PREVIEW_ROWS = 50

_BATCH_CELLS = 2**20
_PREVIEW_CHARACTERS = 200
_RUNAWAY = "Does a join lack its condition?"


@record
class Allowance:
    seconds: int
    memory: int
    disk: int
    """Bytes for the result, and as many again for what spills."""


@record
class FirstRows:
    names: list[str]
    types: list[str]
    rows: list[list[str | None]]


def query_dataset(runner: Runner, sql: str, tables: Mapping[str, Dataset], allowance: Allowance) -> Dataset:
    """`sql` has passed `tables_of`, and `tables` has a dataset for each name that this found."""
    with runner.stage("Running the query", 0, 0.6):
        [key] = runner.map(run_query, [sql], dict(tables), allowance)
    with runner.stage("Storing the rows", 0.6, 1):
        try:
            return read_dataset(
                runner, [Source(key, "query.parquet")], ReadOptions(), Limits(upload_bytes=allowance.disk)
            )
        except InputError as error:
            raise refusal(f"its rows could not be stored. {error}") from None


@step
def run_query(space: Workspace, sql: str, tables: dict[str, Dataset], allowance: Allowance) -> str:
    """Returns the key of a Parquet file."""
    most_rows = max(MAX_ROWS, MAX_GROWTH * sum(data.rows for data in tables.values()))
    rows = size = filled = 0
    with _result(space, sql, tables, allowance) as result, TemporaryFile() as file:
        reader = result.to_arrow_reader(min(2**17, max(2**11, _BATCH_CELLS // len(result.columns))))
        with pq.ParquetWriter(file, reader.schema, **PARQUET_OPTIONS) as writer:
            for batch in reader:
                rows, size = rows + len(batch), size + batch.nbytes
                if rows > most_rows:
                    raise refusal(f"the result passed the limit of {most_rows:,} rows. {_RUNAWAY}")
                if size > allowance.disk:
                    raise refusal(f"the result passed the limit of {allowance.disk / 1e6:,.0f} MB. {_RUNAWAY}")
                filled += sum(len(column) - column.null_count for column in batch.columns)
                writer.write_batch(batch)
        if not filled:
            raise refusal(f"the query gives {'only NULL' if rows else 'no rows'}, so there is no dataset to make.")
        file.flush()
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return space.put_bytes(".parquet", content)


@step
def preview_query(space: Workspace, sql: str, tables: dict[str, Dataset], allowance: Allowance) -> FirstRows:
    with _result(space, sql, tables, allowance) as result:
        texts = ", ".join(f"left({identifier(name)}::VARCHAR, {_PREVIEW_CHARACTERS})" for name in result.columns)
        rows = result.limit(PREVIEW_ROWS).project(texts).fetchall()
        return FirstRows(result.columns, [str(kind).lower() for kind in result.types], [list(row) for row in rows])


@contextmanager
def _result(
    space: Workspace, sql: str, tables: Mapping[str, Dataset], allowance: Allowance
) -> Iterator["DuckDBPyRelation"]:
    import duckdb

    from pithead.data.sql.tables import SqlTable

    # Memos are removed when their job ends, even if this process is killed.
    space.memo_folder.mkdir(parents=True, exist_ok=True)
    with duck(memory=f"{allowance.memory}B", spill_in=space.memo_folder, spill=f"{allowance.disk}B") as connection:
        is_late, is_over = threading.Event(), threading.Event()

        def watch() -> None:
            # An interrupt that comes between two of DuckDB's calls is forgotten.
            while not is_over.wait(0.1 if is_late.is_set() else allowance.seconds):
                is_late.set()
                connection.interrupt()

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            for name, data in tables.items():
                connection.register(name, SqlTable(space, data))
            yield _storable(connection.sql(sql))
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if is_late.is_set():
                raise refusal(f"the query was stopped at the limit of {allowance.seconds:,} s.") from None
            if getattr(error, "errno", None):
                raise
            raise refusal(_in_words(str(error), allowance)) from None
        finally:
            is_over.set()
            watcher.join()


def _storable(result: "DuckDBPyRelation") -> "DuckDBPyRelation":
    counts = Counter(map(folded, result.columns))
    if repeated := [name for name in result.columns if counts[folded(name)] > 1]:
        raise refusal(f'two columns are called "{repeated[0]}". Rename one with AS, or join with USING.')
    if "INTERVAL" not in (types := list(map(str, result.types))):
        return result
    columns = zip(map(identifier, result.columns), types, strict=True)
    return result.project(
        ", ".join(f"epoch({name}) AS {name}" if kind == "INTERVAL" else name for name, kind in columns)
    )


def _in_words(error: str, allowance: Allowance) -> str:
    if "Out of Memory Error" in error:
        limits = f"{allowance.memory / 1e6:,.0f} MB of memory and {allowance.disk / 1e6:,.0f} MB of disk"
        return f"the query needs more than its {limits}. Select fewer rows or columns."
    first = error.partition("\n\n")[0]
    return " ".join((first.partition(" Error: ")[2] or first).split())[:600]
