"""The rows of one SQL query, as a CSV file. The database enforces that it only reads, and only so long."""

import csv
import io
import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from pithead.catalog.tables import Connection
from pithead.errors import InputError
from pithead.service import uploads
from pithead.service.site import Site
from pithead.service.source_files import Files, outside_pithead

logger = logging.getLogger(__name__)

_SQLITE_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_REACHES_THE_SERVER = """
    SELECT bool_or(pg_has_role(oid, 'member')) FROM pg_roles
    WHERE rolsuper OR rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
"""


def checked_url(site: Site, location: str) -> URL:
    try:
        url = make_url(location)
    except ArgumentError:
        raise ValueError("not a database URL") from None
    if url.get_backend_name() not in ("postgresql", "sqlite") or not url.database:
        raise InputError("location: give a postgresql:// or sqlite:/// URL with a database.", "location")
    if url.get_backend_name() == "sqlite":
        return url.set(database=str(outside_pithead(site, Path(url.database))))
    own = make_url(site.settings.database_url or "sqlite://")
    if (url.host, url.port or 5432, url.database) == (own.host, own.port or 5432, own.database):
        raise InputError("location: that is Pithead's own catalog, which no source may read.", "location")
    return url.set(drivername="postgresql")


def from_query(site: Site, connection: Connection, query: str) -> Files:
    url, seconds = checked_url(site, connection.location), site.settings.query_timeout
    rows = _sqlite_rows if url.get_backend_name() == "sqlite" else _postgres_rows
    with TemporaryFile() as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text)
        for batch in rows(connection.name, url, query.rstrip("; \n"), seconds):
            writer.writerows(batch)
            if file.tell() > site.settings.max_upload:
                raise uploads.too_large(site)
        text.seek(0)
        yield "query.csv", file


def _sqlite_rows(name: str, url: URL, query: str, seconds: int) -> Iterator[Sequence[Sequence[Any]]]:
    deadline = time.monotonic() + seconds
    try:
        with closing(sqlite3.connect(f"{Path(url.database or '').as_uri()}?mode=ro", uri=True)) as database:
            database.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _SQLITE_READS else sqlite3.SQLITE_DENY
            )
            database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            yield from _batches(database.execute(query))
    except sqlite3.Error as error:
        raise _refusal(str(error), time.monotonic() > deadline, seconds) from None


def _postgres_rows(name: str, url: URL, query: str, seconds: int) -> Iterator[Sequence[Sequence[Any]]]:
    import psycopg

    try:
        database = psycopg.connect(url.render_as_string(hide_password=False), connect_timeout=10)
    except psycopg.Error as error:
        logger.warning('The connection "%s" failed: %s', name, error)
        raise InputError(f'The connection "{name}" failed. An admin can see why in the log.') from None
    deadline = time.monotonic() + seconds
    try:
        with closing(database):
            database.read_only = True
            if database.execute(_REACHES_THE_SERVER).fetchone() != (False,):
                raise InputError(
                    f'"{name}" signs in as a role that can reach its server\'s files. Use one that can only SELECT.'
                )
            # A cursor on the server takes one SELECT and nothing else, and streams its rows.
            cursor = database.cursor("pithead")
            batches = None
            while True:
                # Set again before each fetch: the limit is for the whole query, which could also have changed it.
                left = max(1, int((deadline - time.monotonic()) * 1000))
                database.execute("SELECT set_config('statement_timeout', %s, true)", [str(left)])
                batches = batches or _batches(cursor.execute(query.encode()))
                if (batch := next(batches, None)) is None:
                    return
                yield batch
    except psycopg.Error as error:
        raise _refusal(
            error.diag.message_primary or "the connection broke", time.monotonic() > deadline - 0.01, seconds
        ) from None


def _batches(cursor: Any) -> Iterator[Sequence[Sequence[Any]]]:
    yield [[column[0] for column in cursor.description or ()]]
    while batch := cursor.fetchmany(10_000):
        yield batch


def _refusal(cause: str, timed_out: bool, seconds: int) -> InputError:
    if timed_out:
        return InputError(f"The query took over {seconds} s, the limit that PITHEAD_QUERY_TIMEOUT sets.", "selector")
    return InputError(f"The database refused the query: {cause.rstrip('.')}. It must be one SELECT.", "selector")
