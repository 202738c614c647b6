"""The one way to open DuckDB, which by default takes most of the memory and reads any path."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def duck(
    files: Sequence[Path] = (),
    threads: int = 1,
    memory: str = "512MB",
    spill: str | None = None,
    spill_in: Path | None = None,
) -> Iterator["DuckDBPyConnection"]:
    """A connection that can read the given files and registered Arrow tables, and nothing else."""
    import duckdb

    with TemporaryDirectory(prefix="pithead-duckdb-", dir=spill_in) as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "threads": threads,
            "memory_limit": memory,
            "temp_directory": folder,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=config) as connection:
            if spill:
                connection.execute("SET max_temp_directory_size = ?", [spill])
            connection.execute("SET TimeZone = 'UTC'")
            connection.execute("SET allowed_paths = ?", [[str(file) for file in files]])
            connection.execute("SET enable_external_access = false")
            connection.execute("SET lock_configuration = true")
            yield connection


def identifier(name: str) -> str:
    """A column name as SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Text as SQL, for exported statements. Queries that Pithead runs bind their values instead."""
    return "'" + text.replace("'", "''") + "'"
