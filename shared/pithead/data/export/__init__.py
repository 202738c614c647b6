"""Any table as a download, in bounded memory. In a spreadsheet, no cell or header becomes a formula."""

from collections.abc import Iterator
from typing import Literal

import pyarrow.parquet as pq

from pithead.data.export.streams import Outbox, Spread, TableStream, dataset_stream, stored_stream
from pithead.data.export.text import csv_chunks, json_chunks
from pithead.data.export.workbook import workbook_chunks
from pithead.engine.workspace import PARQUET_OPTIONS

__all__ = ["Format", "Spread", "TableStream", "dataset_stream", "export_chunks", "stored_stream"]

Format = Literal["parquet", "csv", "json", "xlsx"]

_ROW_GROUP_CELLS = 2**21


def export_chunks(table: TableStream, format: Format, spread: Spread = map) -> Iterator[bytes]:
    """The file's bytes. A refusal comes before any chunk."""
    if format == "parquet":
        return _parquet_chunks(table)
    return {"csv": csv_chunks, "json": json_chunks, "xlsx": workbook_chunks}[format](table, spread)


def _parquet_chunks(table: TableStream) -> Iterator[bytes]:
    outbox = Outbox()
    with pq.ParquetWriter(outbox, table.schema, **PARQUET_OPTIONS) as writer:
        for batch in table.batches(_ROW_GROUP_CELLS):
            writer.write_table(batch)
            yield outbox.take()
    yield outbox.take()
