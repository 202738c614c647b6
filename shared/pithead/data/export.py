"""A stored table as a download, in bounded memory. In a spreadsheet, no cell or header becomes a formula."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from pithead.errors import InputError

Format = Literal["parquet", "csv", "json", "xlsx"]

SHEET_ROWS = 1_048_575
"""Below the header."""
SHEET_COLUMNS = 16_384
SHEET_CELL_CHARACTERS = 32_767

_BATCH_ROWS = 2**14
_CHUNK_BYTES = 2**20
_OTHER_FORMATS = "Download it as CSV or Parquet instead."


def export_chunks(paths: Iterable[Path], rows: int, format: Format) -> Iterator[bytes]:
    """The bytes of a table of `rows` rows, from its Parquet parts. A refusal comes before any chunk."""
    batches = _batches(paths)
    if format == "xlsx":
        return _file_chunks(_workbook(batches, rows))
    return {"parquet": _parquet, "csv": _csv, "json": _json}[format](batches)


def _batches(paths: Iterable[Path]) -> Iterator[pa.RecordBatch]:
    """An empty batch that gives the schema, and then the rows."""
    for index, path in enumerate(paths):
        with pq.ParquetFile(path) as file:
            if index == 0:
                yield pa.RecordBatch.from_pylist([], file.schema_arrow)
            yield from file.iter_batches(_BATCH_ROWS, use_threads=False)


def _file_chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


class _Outbox(list[bytes]):
    """A file whose bytes are taken away as they are written."""

    closed = False

    def write(self, content: bytes) -> None:
        self.append(content)

    def take(self) -> bytes:
        content = b"".join(self)
        self.clear()
        return content


def _parquet(batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    outbox = _Outbox()
    with pq.ParquetWriter(outbox, next(batches).schema) as writer:
        group: list[pa.RecordBatch] = []
        for batch in batches:
            group.append(batch)
            if len(group) == 8:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
                yield outbox.take()
        if group:
            writer.write_table(pa.Table.from_batches(group))
    yield outbox.take()


def _json(batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    opening = '{"items": ['
    separator = ""
    for batch in batches:
        if rows := batch.to_pylist(maps_as_pydicts="strict"):
            yield (opening + separator + _as_json(rows)[1:-1]).encode()
            opening, separator = "", ",\n"
    yield (opening + "]}").encode()


def _as_json(value: Any) -> str:
    def dumps(value: Any, allow_nan: bool) -> str:
        return json.dumps(
            value,
            ensure_ascii=False,
            allow_nan=allow_nan,
            default=lambda other: other.isoformat() if isinstance(other, date) else str(other),
        )

    try:
        return dumps(value, allow_nan=False)
    except ValueError:
        # JSON has no NaN or infinity, so they become null.
        return dumps(json.loads(dumps(value, allow_nan=True), parse_constant=lambda _: None), allow_nan=False)


def _csv(batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    empty = next(batches)
    names = _defused(pa.array(empty.schema.names, pa.string())).to_pylist()
    # Without the byte-order mark, Excel misreads UTF-8.
    yield b"\xef\xbb\xbf"
    for batch in chain([empty], batches):
        sink = pa.BufferOutputStream()
        table = pa.table([_for_csv(_flat(column)) for column in batch.columns], names)
        pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=batch is empty))
        yield sink.getvalue().to_pybytes()


def _for_csv(values: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    return _defused(values) if pa.types.is_string(values.type) else values


def _defused(text: pa.Array) -> pa.Array:
    """Puts an apostrophe before text that a spreadsheet would run. A signed number is no formula."""
    risky = pc.match_substring_regex(text, r"^([\s\p{Z}]*[-=+@＝＋－＠]|[\t\r])")
    if not pc.any(risky).as_py():
        return text
    number = pc.match_substring_regex(text, r"^-\d+(\.\d+)?$")
    return pc.if_else(pc.and_not(risky, number), pc.binary_join_element_wise("'", text, ""), text)


def _flat(values: pa.Array) -> pa.Array:
    """One plain value for each cell."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _flat(values.dictionary_decode())
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_timestamp(kind):
        return values.cast(pa.timestamp(kind.unit))
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return values.cast(pa.string())
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return _listed(values)
    if pa.types.is_nested(kind):
        nested = values.to_pylist(maps_as_pydicts="strict")
        return pa.array([None if value is None else _as_json(value) for value in nested], pa.string())
    return values


def _listed(lists: pa.Array) -> pa.Array:
    """`jam, tea`, or `{jam, tea}, {rye}` for lists of lists. An item that could be mistaken goes in quotes."""
    items = lists.flatten()
    text = _flat(items).cast(pa.string()).fill_null("")
    if pa.types.is_list(items.type) or pa.types.is_large_list(items.type):
        text = pc.binary_join_element_wise("{", text, "}", "")
    elif not pa.types.is_nested(items.type):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, r'[,"{}]|^\s|\s$|^$'), quoted, text)
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0)).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), ends])
    return pc.binary_join(pa.ListArray.from_arrays(offsets, text, mask=lists.is_null()), ", ")


def _workbook(batches: Iterator[pa.RecordBatch], rows: int) -> IO[bytes]:
    import xlsxwriter

    if rows > SHEET_ROWS:
        raise InputError(f"This table has {rows:,} rows, and a sheet holds {SHEET_ROWS:,}. {_OTHER_FORMATS}")
    names = next(batches).schema.names
    if len(names) > SHEET_COLUMNS:
        raise InputError(
            f"This table has {len(names):,} columns, and a sheet holds {SHEET_COLUMNS:,}. {_OTHER_FORMATS}"
        )
    file = TemporaryFile()  # noqa: SIM115
    options = {"constant_memory": True, "use_zip64": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with TemporaryDirectory() as folder, xlsxwriter.Workbook(file, options | {"tmpdir": folder}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, rows, len(names) - 1)
        bold = book.add_format({"bold": True})
        for column, name in enumerate(names):
            sheet.set_column(column, column, min(max(len(name) + 4, 19), 60))
            _write_text(sheet, 0, column, name, bold)
        row = 0
        for batch in batches:
            columns = [_flat(values) for values in batch.columns]
            _check_lengths(columns, names, row)
            for cells in zip(*(values.to_pylist() for values in columns), strict=True):
                row += 1
                for column, cell in enumerate(cells):
                    if cell is not None:
                        _write_cell(sheet, row, column, cell)
    return file


def _check_lengths(columns: list[pa.Array], names: list[str], start: int) -> None:
    for name, values in zip(names, columns, strict=True):
        if pa.types.is_string(values.type):
            row = pc.index(pc.greater(pc.utf8_length(values), SHEET_CELL_CHARACTERS), True).as_py()
            if row >= 0:
                raise InputError(
                    f'Row {start + row:,} of "{name}" is longer than the {SHEET_CELL_CHARACTERS:,} characters '
                    f"that a sheet's cell holds. {_OTHER_FORMATS}"
                )


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    write: Callable[[int, int, Any], int]
    if isinstance(cell, bool):
        write = sheet.write_boolean
    # A sheet keeps 15 digits, no infinity and no date before 1900; as text they stay whole.
    elif isinstance(cell, int | float) and abs(cell) < (10**15 if isinstance(cell, int) else float("inf")):
        write = sheet.write_number
    elif isinstance(cell, date) and cell.year > 1900:
        write = sheet.write_datetime
    else:
        _write_text(sheet, row, column, str(cell))
        return
    write(row, column, cell)


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    # XlsxWriter takes text of this shape for its own markup and writes it unescaped, unless it comes in runs.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)
