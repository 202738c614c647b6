"""A dataset as a table for DuckDB, read a partition at a time and only in the columns that a scan needs."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

from pithead.data.dataset import Column, Dataset
from pithead.data.rows import Rows
from pithead.engine.workspace import Workspace

_WHOLE = r"^(0|-?[1-9]\d{0,17})(\.0+)?$"


class SqlTable(pyarrow.dataset.Dataset):  # type: ignore[misc]
    """DuckDB asks an Arrow dataset for a new scanner at each scan, whereas it could read a stream only once."""

    def __init__(self, space: Workspace, data: Dataset) -> None:
        self._space, self._data, self._stored = space, data, data.schema
        narrower = {column.name: self._narrower_type(column) for column in data.columns if data.layout == "table"}
        self._schema = pa.schema((field.name, narrower.get(field.name) or field.type) for field in self._stored)

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def scanner(self, columns: list[str] | None = None, filter: pc.Expression | None = None) -> SimpleNamespace:
        wanted = self._schema if columns is None else pa.schema(map(self._schema.field, columns))
        batches = self._batches(wanted.names, filter)
        return SimpleNamespace(to_reader=partial(pa.RecordBatchReader.from_batches, wanted, batches))

    def _batches(self, wanted: list[str], condition: pc.Expression | None) -> Iterator[pa.RecordBatch]:
        # An expression does not list its columns, but it prints them. With no column, a table would have no length.
        printed = "" if condition is None else str(condition)
        names = [name for name in self._schema.names if name in wanted or name in printed] or self._schema.names[:1]
        for rows in self._partitions():
            stored = rows.table(pa.schema(map(self._stored.field, names)))
            table = pa.table([_narrowed(stored[name], self._schema.field(name).type) for name in names], names)
            yield from (table if condition is None else table.filter(condition)).select(wanted).to_batches()

    def _narrower_type(self, column: Column) -> pa.DataType | None:
        """Dates with no time of day, and ids or categories that are all plain whole numbers."""
        name = column.name
        if column.type == "date":
            days = (rows.date(name) for rows in self._partitions())
            return pa.date32() if all(day.equals(pc.floor_temporal(day, unit="day")) for day in days) else None
        if column.type in ("identifier", "category") and column.histogram:
            codes = (rows.encoded(name).dictionary for rows in self._partitions())
            frequent = pa.array([value for value, _ in column.histogram])
            return pa.int64() if _are_whole(frequent) and all(map(_are_whole, codes)) else None
        return None

    def _partitions(self) -> Iterator[Rows]:
        return (Rows.of(self._space, partition, once=True) for partition in self._data.partitions)


def _are_whole(text: pa.Array) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, _WHOLE), min_count=0).as_py())


def _narrowed(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if pa.types.is_string(values.type) and pa.types.is_integer(kind):
        values = pc.replace_substring_regex(values, r"\.0+$", "")
    return values.cast(kind)
