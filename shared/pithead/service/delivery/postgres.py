"""A PostgreSQL table, loaded by COPY in one transaction.

A replace keeps the table and deletes its rows. TRUNCATE or a swap would block readers, and show an empty table to one
whose snapshot is older. A swap would also lose views, grants and indexes.
"""

import io
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.export import TableStream
from pithead.data.export.cells import is_list
from pithead.data.rows import whole
from pithead.errors import InputError
from pithead.service.delivery import columns
from pithead.service.delivery.columns import LEDGER, LEDGER_COLUMNS, MARK, cells, definitions, quoted
from pithead.service.delivery.target import TURN_SECONDS, Confirm, Outcome, Target
from pithead.service.source_files import failure_of
from pithead.service.source_queries import checked_url, connect_to_postgres

_NAME_BYTES = 63
_BATCH_CELLS = 2**18
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_SETTINGS = "SET LOCAL TimeZone = UTC; SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '{}s'"
_READER_SECONDS = 30
"""How long a change of columns waits for the table's readers. New readers queue behind it meanwhile."""
_SCHEMA_OF = """
    SELECT coalesce(
        (SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass(%s)),
        current_schema())
"""
_TABLE = "SELECT oid, relkind, obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass(%s)"
_COLUMNS = """
    SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
"""
_CASCADES = "SELECT conrelid::regclass::text FROM pg_constraint WHERE confrelid = %s AND confdeltype IN ('c', 'n', 'd')"


class PostgresTarget(Target):
    def check(self) -> None:
        parts = self.name.split(".", 1)
        if LEDGER in parts:
            raise InputError(f"target: {LEDGER} is where Pithead records its appends.", "target")
        _require_short(*parts)

    def write(self, table: TableStream, key: str, confirm: Confirm) -> Outcome:
        import psycopg

        url = checked_url(self.site, self.location)
        try:
            with connect_to_postgres(self.connection.name, url, client_encoding="UTF8") as database:
                # What it reads once its turn has come must be what the delivery before it left.
                database.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
                outcome = self._load(database, table, key)
                confirm()
                return outcome
        except psycopg.errors.LockNotAvailable:
            raise self.refusal("another session has kept it locked. Retry the job later") from None
        except psycopg.Error as error:
            if not error.diag.message_primary:
                raise failure_of(self.connection.name, error) from None
            details = filter(None, [error.diag.message_detail, error.diag.context])
            said = [error.diag.message_primary, *(f"({detail.splitlines()[0]})" for detail in details)]
            raise self.refusal(" ".join(said)) from None

    def _load(self, database: Any, table: TableStream, key: str) -> Outcome:
        schema, name = self._place(database)
        place, target = f"{schema}.{name}", quoted(schema, name)
        database.execute(_SETTINGS.format(TURN_SECONDS))
        _take_turn(database, target)
        if self.appends and not _claim(database, quoted(schema, LEDGER), name, key):
            return Outcome(place, written=False)
        database.execute(_SETTINGS.format(_READER_SECONDS))
        names = columns.distinct_names(table.schema.names, _NAME_BYTES, _SYSTEM_COLUMNS)
        types = self._prepare(database, target, dict(zip(names, map(columns.type_of, table.schema.types), strict=True)))
        statement = f"COPY {target} ({', '.join(map(quoted, names))}) FROM STDIN (FORMAT csv)"
        with database.cursor().copy(statement) as copy:
            for batch in table.batches(_BATCH_CELLS):
                copy.write(_csv(batch, [types[name] for name in names]))
        return Outcome(place, renamed=columns.changed_names(table.schema.names, names))

    def _place(self, database: Any) -> tuple[str, str]:
        """What comes before the first dot is a schema if there is such a one, and otherwise part of the name."""
        schema, _, name = self.name.partition(".")
        if not (name and database.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema]).rowcount):
            _require_short(name := self.name)
            (schema,) = database.execute(_SCHEMA_OF, [quoted(name)]).fetchone()
        if schema is None or schema.startswith("pg_") or schema == "information_schema":
            raise self.refusal("it lies in no schema that takes tables. Give one, as in public.scores")
        return schema, name

    def _prepare(self, database: Any, target: str, wanted: dict[str, str]) -> dict[str, str]:
        """Makes the table ready for the rows, and returns its columns' types."""
        if not (found := database.execute(_TABLE, [target]).fetchone()):
            database.execute(f"CREATE TABLE {target} ({definitions(wanted)})")
            database.execute(f"COMMENT ON TABLE {target} IS '{MARK}'")
            return wanted
        oid, kind, comment = found
        if kind not in "rp":
            raise self.refusal("it exists, and is not a table")
        self.require_right_to_replace(is_own := MARK in (comment or ""))
        present = dict(database.execute(_COLUMNS, [oid]).fetchall())
        missing = [name for name in wanted if name not in present]
        for name in wanted:
            # Amounts that were all whole until now.
            if is_own and (present.get(name), wanted[name]) == ("bigint", "double precision"):
                database.execute(f"ALTER TABLE {target} ALTER COLUMN {quoted(name)} TYPE {wanted[name]}")
                present[name] = wanted[name]
        if self.appends:
            columns.require_columns(self.name, missing)
            return present
        if referrer := database.execute(_CASCADES, [oid]).fetchone():
            raise self.refusal(f"deleting its rows would change {referrer[0]}, which refers to them")
        database.execute(f"DELETE FROM {target}")
        return _reshape(database, target, present, wanted) if is_own or missing else present


def _require_short(*names: str) -> None:
    if any(len(name.encode()) > _NAME_BYTES for name in names):
        raise InputError(f"target: PostgreSQL takes names of up to {_NAME_BYTES} bytes.", "target")


def _take_turn(database: Any, target: str) -> None:
    database.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"pithead {target}"])


def _claim(database: Any, ledger: str, name: str, key: str) -> bool:
    """Records the key, unless the table has taken it before."""
    if not database.execute(_TABLE, [ledger]).fetchone():
        _take_turn(database, ledger)
        database.execute(f"CREATE TABLE IF NOT EXISTS {ledger} ({LEDGER_COLUMNS})")
    insert = f"INSERT INTO {ledger.replace('%', '%%')} (target, key) VALUES (%s, %s) ON CONFLICT DO NOTHING"
    return bool(database.execute(insert, [name, key]).rowcount)


def _reshape(database: Any, target: str, present: dict[str, str], wanted: dict[str, str]) -> dict[str, str]:
    """Changes only the columns that differ, so views of the others survive."""
    from psycopg.errors import DependentObjectsStillExist

    kept = dict(present)
    for name in [name for name in present if present[name] != wanted.get(name)]:
        # Amounts may all be whole one day. That is no reason to refuse for a view's sake.
        may_stay = (present[name], wanted.get(name)) == ("double precision", "bigint")
        with suppress(*[DependentObjectsStillExist] * may_stay), database.transaction():
            database.execute(f"ALTER TABLE {target} DROP COLUMN {quoted(name)}")
            del kept[name]
    for name in [name for name in wanted if name not in kept]:
        database.execute(f"ALTER TABLE {target} ADD COLUMN {quoted(name)} {wanted[name]}")
    return wanted | kept


def _csv(batch: pa.Table, types: list[str]) -> memoryview:
    import polars as pl

    spelled = [_for_column(whole(values), kind) for values, kind in zip(batch.columns, types, strict=True)]
    sink = io.BytesIO()
    # COPY takes an empty field for a gap, and an empty one in quotes for text.
    frame = pl.DataFrame(pa.table(spelled, list(map(str, range(len(spelled))))))
    frame.write_csv(sink, include_header=False, quote_style="non_numeric")
    return sink.getbuffer()


def _for_column(values: pa.Array, kind: str) -> pa.Array:
    if is_list(values.type) and kind.endswith("[]"):
        return _array_literals(values)
    values = cells(values)
    if pa.types.is_floating(values.type) and kind in ("smallint", "integer", "bigint"):
        # PostgreSQL refuses 2.0 there. A fraction is left for it to name.
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.int64())
    return values


def _array_literals(lists: pa.Array) -> pa.Array:
    items = cells(lists.flatten()).cast(pa.string())
    escaped = pc.replace_substring(pc.replace_substring(items, "\\", "\\\\"), '"', '\\"')
    spelled = pc.binary_join_element_wise('"', escaped, '"', "").fill_null("NULL")
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0)).cast(pa.int32())
    regrouped = pa.ListArray.from_arrays(
        pa.concat_arrays([pa.array([0], pa.int32()), ends]), spelled, mask=lists.is_null()
    )
    return pc.binary_join_element_wise("{", pc.binary_join(regrouped, ","), "}", "")
