"""A SQLite table, written in one transaction."""

import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.export import TableStream
from pithead.data.rows import whole
from pithead.errors import InputError
from pithead.service.delivery import columns
from pithead.service.delivery.columns import LEDGER, LEDGER_COLUMNS, MARK, cells, definitions, quoted
from pithead.service.delivery.target import TURN_SECONDS, Confirm, Outcome, Target
from pithead.service.source_queries import checked_url

_BATCH_CELLS = 2**18
_NAME_BYTES = 10_000
_CACHE_KILOBYTES = 2**18
"""Outside WAL mode, readers are shut out from the moment that the changes outgrow this."""
_TYPES = {
    "boolean": "BOOLEAN",
    "bigint": "INTEGER",
    "real": "REAL",
    "double precision": "REAL",
    "date": "DATE",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMP",
}
_FIND = "SELECT type, sql FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type <> 'trigger'"


class SqliteTarget(Target):
    def check(self) -> None:
        if _folded(self.name) == LEDGER or _folded(self.name).startswith("sqlite_"):
            raise InputError(f"target: {LEDGER}, and names that begin with sqlite_, are reserved.", "target")

    def write(self, table: TableStream, key: str, confirm: Confirm) -> Outcome:
        file = checked_url(self.site, self.location).database or ""
        try:
            # Closing it rolls back what was not committed.
            with closing(sqlite3.connect(file, timeout=TURN_SECONDS, isolation_level=None)) as database:
                database.execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
                database.execute("PRAGMA foreign_keys = OFF")
                database.execute("BEGIN IMMEDIATE")
                outcome = self._load(database, table, key)
                confirm()
                database.execute("COMMIT")
                return outcome
        except (sqlite3.Error, OverflowError) as error:
            raise self.refusal(str(error)) from None

    def _load(self, database: sqlite3.Connection, table: TableStream, key: str) -> Outcome:
        if self.appends:
            database.execute(f"CREATE TABLE IF NOT EXISTS {LEDGER} ({LEDGER_COLUMNS})")
            claim = f"INSERT OR IGNORE INTO {LEDGER} (target, key) VALUES (?, ?)"
            if not database.execute(claim, [_folded(self.name), key]).rowcount:
                return Outcome(self.name, written=False)
        names = columns.distinct_names(table.schema.names, _NAME_BYTES, fold=_folded)
        types = [_TYPES.get(columns.type_of(kind), "TEXT") for kind in table.schema.types]
        self._prepare(database, dict(zip(names, types, strict=True)))
        listed, places = ", ".join(map(quoted, names)), ", ".join("?" * len(names))
        insert = f"INSERT INTO {quoted(self.name)} ({listed}) VALUES ({places})"
        for batch in table.batches(_BATCH_CELLS):
            database.executemany(insert, zip(*map(_values, batch.columns), strict=True))
        return Outcome(self.name, renamed=columns.changed_names(table.schema.names, names))

    def _prepare(self, database: sqlite3.Connection, wanted: dict[str, str]) -> None:
        if found := database.execute(_FIND, [self.name]).fetchone():
            if found[0] != "table":
                raise self.refusal("it exists, and is not a table")
            self.require_right_to_replace(is_own := f"/* {MARK} */" in found[1])
            present = dict(database.execute("SELECT name, type FROM pragma_table_info(?)", [self.name]).fetchall())
            known = set(map(_folded, present))
            missing = [name for name in wanted if _folded(name) not in known]
            if self.appends:
                columns.require_columns(self.name, missing)
                return
            if present == wanted or not (is_own or missing):
                database.execute(f"DELETE FROM {quoted(self.name)}")
                return
            database.execute(f"DROP TABLE {quoted(self.name)}")
        database.execute(f"CREATE TABLE {quoted(self.name)} (/* {MARK} */ {definitions(wanted)})")


def _folded(name: str) -> str:
    """SQLite ignores the case of ASCII letters, and of no others."""
    return name.encode().lower().decode()


def _values(column: pa.ChunkedArray) -> list[object]:
    values = cells(whole(column))
    if pa.types.is_timestamp(values.type):
        values = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    elif pa.types.is_date(values.type) or pa.types.is_decimal(values.type):
        values = values.cast(pa.string())
    return list(values.to_pylist())
