"""A dataset as plain values, and files to read."""

import io
import os
import zipfile

import openpyxl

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
