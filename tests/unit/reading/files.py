"""A dataset as plain values, and files to read."""

import io
import os
import struct
import zipfile
from datetime import datetime

import openpyxl
import xlwt

from pithead.data.reading import Limits, ReadOptions, Source, read_dataset
from pithead.data.rows import Rows

SEEDS = range(int(os.environ.get("PITHEAD_FUZZ_SEEDS", "3")))
"""Set the variable for a longer search."""


def columns_of(bench, data):
    """Each column's values as its type has them, with None for a gap."""
    columns = {name: [] for name in data.names}
    for partition in data.partitions:
        rows = Rows.of(bench.space, partition)
        for column in data.columns:
            if data.layout != "table":
                values = rows.lists(column.name).to_pylist()
            elif column.type == "number":
                values = [None if value != value else value for value in rows.number(column.name).tolist()]
            else:
                values = (rows.date if column.type == "date" else rows.text)(column.name).to_pylist()
            columns[column.name] += values
    return columns


def read(bench, source, **options):
    return columns_of(bench, bench.dataset(source, **options))


def read_files(bench, files, limits=None, **options):
    contents = {name: content.encode() if isinstance(content, str) else content for name, content in files.items()}
    sources = [Source(bench.space.put_bytes("", content), name) for name, content in contents.items()]
    return read_dataset(bench.runner, sources, ReadOptions(**options), limits or Limits())


def receipt_of(data):
    return {note.reason: note.count for note in data.receipt}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(sheets, edit=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    if edit:
        edit(sheet)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def xls(rows, edit=None):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data", cell_overwrite_ok=True)
    dated = xlwt.easyxf(num_format_str="M/D/YY")
    for top, row in enumerate(rows):
        for left, value in enumerate(row):
            sheet.write(top, left, value, *[dated] * isinstance(value, datetime))
    if edit:
        edit(sheet)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def xlsb(rows, percent_column=None):
    """The fewest records of [MS-XLSB] that make a sheet of text and numbers."""

    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(left, value):
        place = struct.pack("<II", left, left == percent_column)
        return record(6, place + text(value)) if isinstance(value, str) else record(5, place + struct.pack("<d", value))

    cells = b"".join(
        record(0, struct.pack("<I13x", top)) + b"".join(map(cell, range(len(row)), row)) for top, row in enumerate(rows)
    )
    size = record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[-1]) - 1))
    sheets = record(143) + record(156, struct.pack("<II", 0, 1) + text("rId1") + text("Data")) + record(144)
    formats = record(615, struct.pack("<I", 1)) + record(44, struct.pack("<H", 164) + text("0.0%")) + record(616)
    styles = b"".join(record(47, struct.pack("<HH12x", 0, number)) for number in (0, 164))
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/>{}</Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    return zipped(
        {
            "_rels/.rels": link.format(kinds + "officeDocument", "xl/workbook.bin", ""),
            "xl/_rels/workbook.bin.rels": link.format(
                kinds + "worksheet",
                "worksheets/sheet1.bin",
                f'<Relationship Id="s" Type="{kinds}styles" Target="styles.bin"/>',
            ),
            "xl/styles.bin": formats + record(617, struct.pack("<I", 2)) + styles + record(618),
            "xl/workbook.bin": record(131) + sheets + record(132),
            "xl/worksheets/sheet1.bin": record(129) + size + record(145) + cells + record(146) + record(130),
        }
    )
