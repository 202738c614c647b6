"""A dataset as a table for DuckDB, read a partition at a time and only in the columns that a scan needs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from duckdb._sources import ArrowScanSource

from pithead.data.dataset import Column, Dataset
from pithead.data.rows import Rows
from pithead.engine.workspace import Workspace


class SqlTable(ArrowScanSource):
    """DuckDB's public ways to stream tell it no row count, and without one it may hash the large side of a join."""

    schema_is_stable = True

    def __init__(self, space: Workspace, data: Dataset) -> None:
        super().__init__(data)
        self._space, self._data, self._stored = space, data, data.schema
        narrower = {column.name: self._narrower_type(column) for column in data.columns if data.layout == "table"}
        self._schema = pa.schema((field.name, narrower.get(field.name) or field.type) for field in self._stored)

    def rows(self) -> int:
        return self._data.rows

    def stream(self, columns: Sequence[int] | None, filters: Sequence[object]) -> tuple[object, bool]:
        """Called anew for each scan. There are no filters, since it accepts none."""
        wanted = pa.schema(map(self._schema.field, columns)) if columns else self._schema
        batches = (
            pa.record_batch([self._values(rows, field) for field in wanted], schema=wanted)
            for rows in self._partitions()
        )
        return pa.RecordBatchReader.from_batches(wanted, batches).__arrow_c_stream__(), bool(columns)

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.stream(None, ())[0]

    def _values(self, rows: Rows, field: pa.Field) -> pa.Array:
        stored = self._stored.field(field.name)
        if pa.types.is_string(stored.type) and pa.types.is_integer(field.type):
            return _integers(rows.text(field.name))
        return rows.table(pa.schema([stored]))[0].combine_chunks().cast(field.type)

    def _narrower_type(self, column: Column) -> pa.DataType | None:
        """Dates with no time of day, and ids or categories that are all plain whole numbers."""
        name = column.name
        if column.type == "date":
            days = (rows.date(name) for rows in self._partitions())
            return pa.date32() if all(day.equals(pc.floor_temporal(day, unit="day")) for day in days) else None
        if column.type in ("identifier", "category") and column.histogram:
            codes = (rows.text(name) for rows in self._partitions())
            frequent = pa.array([value for value, _ in column.histogram])
            return pa.int64() if _are_integers(frequent) and all(map(_are_integers, codes)) else None
        return None

    def _partitions(self) -> Iterator[Rows]:
        return (Rows.of(self._space, partition, once=True) for partition in self._data.partitions)


def _are_integers(text: pa.Array) -> bool:
    """Only if they print back the same, which `007` does not."""
    with suppress(pa.ArrowInvalid):
        return bool(_integers(text).cast(pa.string()).equals(_without_point(text)))
    return False


def _integers(text: pa.Array) -> pa.Array:
    return _without_point(text).cast(pa.int64())


def _without_point(text: pa.Array) -> pa.Array:
    pointed = pc.ends_with(text, ".0")
    return pc.if_else(pointed, pc.utf8_slice_codeunits(text, 0, -2), text) if pointed.true_count else text
