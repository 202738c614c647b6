"""A workbook of one sheet, sent while it is made.

XlsxWriter makes all but the rows. Those are spelled and compressed in batches that do not depend on one another.
"""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from itertools import chain
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pyarrow as pa
import pyarrow.compute as pc
from zlib_ng import zlib_ng

from pithead.data.export.cells import flat_columns
from pithead.data.export.sheet_rows import DATE_STYLE, ESCAPE_BYTES, HEADER_STYLE, MARKUP_BYTES, rows_xml
from pithead.data.export.streams import Outbox, Spread, TableStream, batch_encoder
from pithead.errors import InputError

SHEET_ROWS = 1_048_575
"""Below the header."""
SHEET_COLUMNS = 16_384
SHEET_CELL_CHARACTERS = 32_767

BATCH_CELLS = 2**16

_SHEET = "xl/worksheets/sheet1.xml"
_OTHER_FORMATS = "Download it as CSV or Parquet instead."

Deflated = tuple[bytes, int, int]
"""Compressed bytes that more may follow, with the size and CRC of what they hold."""


def workbook_chunks(table: TableStream, spread: Spread) -> Iterator[bytes]:
    columns = len(table.schema)
    for count, what, limit in (table.rows, "rows", SHEET_ROWS), (columns, "columns", SHEET_COLUMNS):
        if count > limit:
            raise InputError(f"This table has {count:,} {what}, and a sheet holds {limit:,}. {_OTHER_FORMATS}")
    most_bytes = MARKUP_BYTES * table.rows * (columns + 1) + ESCAPE_BYTES * _checked_text_bytes(table)
    return _chunks(table, spread, zip64=most_bytes >= 2**31)


@batch_encoder
def deflated_rows(numbered: tuple[int, pa.Table]) -> Deflated:
    start, batch = numbered
    return _deflated(rows_xml(flat_columns(batch), first_row=start + 2))


def _numbered(batches: Iterable[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    start = 0
    for batch in batches:
        yield start, batch
        start += len(batch)


def _checked_text_bytes(table: TableStream) -> int:
    """Refuses a cell that is too long. Once the file is under way, an error could only cut it short."""
    size = 0
    texts = [at for at, kind in enumerate(table.schema.types) if not pa.types.is_primitive(kind)]
    for start, batch in _numbered(table.batches(8 * BATCH_CELLS) if texts else ()):
        for at, values in zip(texts, flat_columns(batch.select(texts)), strict=True):
            text = values.cast(pa.string())
            size += text.nbytes
            if (row := pc.index(pc.greater(pc.utf8_length(text), SHEET_CELL_CHARACTERS), True).as_py()) >= 0:
                raise InputError(
                    f'Row {start + row:,} of "{table.schema.names[at]}" is longer than the '
                    f"{SHEET_CELL_CHARACTERS:,} characters that a sheet's cell holds. {_OTHER_FORMATS}"
                )
    return size


def _chunks(table: TableStream, spread: Spread, zip64: bool) -> Iterator[bytes]:
    outbox = Outbox()
    with ZipFile(_without_rows(table)) as empty, ZipFile(outbox, "w", ZIP_DEFLATED) as book:
        for member in empty.infolist():
            if member.filename != _SHEET:
                book.writestr(member, empty.read(member))
                continue
            before, after = _around_rows(empty.read(member), table)
            rows = spread(deflated_rows, _numbered(table.batches(BATCH_CELLS)))
            chunks = chain([_deflated(before)], rows, [_deflated(after, zlib_ng.Z_FINISH)])
            for _ in _add_deflated(book, ZipInfo(_SHEET), chunks, zip64):
                yield outbox.take()
    yield outbox.take()


def _without_rows(table: TableStream) -> io.BytesIO:
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        styles = {HEADER_STYLE: {"bold": True}, DATE_STYLE: {"num_format": "yyyy-mm-dd hh:mm:ss"}}
        sheet = book.add_worksheet()
        # A style is stored only if a cell has it, and they are numbered in the order of those cells.
        for number in sorted(styles):
            sheet.write_blank(0, number, None, book.add_format(styles[number]))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, table.rows, len(table.schema) - 1)
        for column, name in enumerate(table.schema.names):
            sheet.set_column(column, column, min(max(len(name) + 4, 19), 60))
    return file


def _around_rows(sheet: bytes, table: TableStream) -> tuple[bytes, bytes]:
    """The sheet's XML up to the end of its header, and from the end of its rows."""
    from xlsxwriter.utility import xl_range

    header = [pa.array([name]) for name in table.schema.names]
    extent = f'<dimension ref="{xl_range(0, 0, table.rows, len(header) - 1)}"/>'.encode()
    opening = re.sub(b"<dimension .*?>", extent, sheet[: sheet.index(b"<row ")])
    return opening + rows_xml(header, 1, HEADER_STYLE).to_pybytes(), sheet[sheet.index(b"</sheetData>") :]


def _deflated(content: bytes, flush: int = zlib_ng.Z_SYNC_FLUSH) -> Deflated:
    deflater = zlib_ng.compressobj(2, wbits=-15)
    return deflater.compress(content) + deflater.flush(flush), len(content), zlib_ng.crc32(content)


def _add_deflated(archive: ZipFile, member: ZipInfo, chunks: Iterable[Deflated], zip64: bool) -> Iterator[None]:
    """Writes a member that is compressed already, which `zipfile` has no call for. Pauses after each chunk."""
    assert archive.fp
    member.compress_type, member.header_offset, member.CRC = ZIP_DEFLATED, archive.fp.tell(), 0
    member.flag_bits = 0x08  # Its sizes and CRC follow it.
    archive.fp.write(member.FileHeader(zip64))
    for compressed, size, crc in chunks:
        member.CRC = zlib_ng.crc32_combine(member.CRC, crc, size)
        member.file_size += size
        member.compress_size += archive.fp.write(compressed)
        yield
    ending = struct.pack("<LQQ" if zip64 else "<LLL", member.CRC, member.compress_size, member.file_size)
    archive.fp.write(b"PK\x07\x08" + ending)
    archive.filelist.append(member)
