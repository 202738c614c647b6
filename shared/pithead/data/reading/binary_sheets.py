"""Which cells of an xls or xlsb sheet show a percentage."""

import io
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import xlrd

from pithead.data.reading.sheet_markup import PERCENT_FORMATS, is_percent_format, linked_parts
from pithead.errors import InputError

Cells = dict[int, list[int]]
"""For a row, its columns. Both count from 0."""

# Kinds of record, from [MS-XLSB].
_ROW, _NUMBERS, _FORMAT, _STYLE, _SHEET, _CELL_STYLES = 0, (2, 5, 9), 44, 47, 156, 617
_RECORD = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
_DAMAGE = (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, LookupError, ValueError, AssertionError)


def percent_cells(path: Path, sheet: str) -> Cells:
    cells: Cells = defaultdict(list)
    try:
        for row, column in (_in_xlsb if zipfile.is_zipfile(path) else _in_xls)(path, sheet):
            cells[row].append(column)
    except (*_DAMAGE, zipfile.BadZipFile):
        raise InputError("The workbook's number formats cannot be read. Save it as xlsx or CSV.") from None
    return cells


def _in_xls(path: Path, name: str) -> Iterator[tuple[int, int]]:
    with xlrd.open_workbook(path, io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True) as book:
        formats = {key for key, found in book.format_map.items() if is_percent_format(found.format_str or "")}
        if styles := {at for at, style in enumerate(book.xf_list) if style.format_key in formats}:
            sheet = book.sheet_by_name(name)
            for row in range(sheet.nrows):
                yield from ((row, at) for at in range(sheet.row_len(row)) if sheet.cell_xf_index(row, at) in styles)


def _in_xlsb(path: Path, name: str) -> Iterator[tuple[int, int]]:
    with zipfile.ZipFile(path) as archive:
        parts = linked_parts(archive, "bin")
        if "styles" not in parts or not (styles := _percent_styles(archive.read(parts["styles"]))):
            return
        sheets = [body[8:] for kind, body in _records(archive.read(parts["workbook"])) if kind == _SHEET]
        links = {_text(sheet[4 + 2 * len(_text(sheet)) :]): _text(sheet) for sheet in sheets}
        row = 0
        for kind, body in _records(archive.read(parts[links[name]])):
            if kind == _ROW:
                row = _number(body[:4])
            elif kind in _NUMBERS and _number(body[4:7]) in styles:
                yield row, _number(body[:4])


def _percent_styles(part: bytes) -> set[int]:
    formats, used = set(PERCENT_FORMATS), list[int]()
    for kind, body in _records(part):
        if kind == _FORMAT and is_percent_format(_text(body[2:])):
            formats.add(_number(body[:2]))
        elif kind == _CELL_STYLES:
            used = []
        elif kind == _STYLE:
            used.append(_number(body[2:4]))
    return {at for at, number in enumerate(used) if number in formats}


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    end = 0
    while head := _RECORD.match(part, end):
        kind, size = (sum(byte % 128 << 7 * at for at, byte in enumerate(field)) for field in head.groups())
        end = head.end() + size
        yield kind, part[head.end() : end]


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")


def _text(field: bytes) -> str:
    return field[4 : 4 + 2 * _number(field[:4])].decode("utf-16-le")
