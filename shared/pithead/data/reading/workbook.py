"""A workbook's sheet as lines of text, which then go the way of any delimited file."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.cells import DOUBTFUL_POINT, matches, tidy
from pithead.data.reading.lines import CELLS, Lines
from pithead.data.reading.options import ReadOptions
from pithead.data.reading.pieces import Intake, check_width
from pithead.data.reading.receipt import brief
from pithead.data.reading.tables import take_lines
from pithead.errors import InputError

_BLOCK_CELLS = 2**18


def take_workbook(path: Path, options: ReadOptions, intake: Intake) -> None:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            intake.sheets = [sheet.name for sheet in sheets]
            visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            if options.sheet is None:
                sheet = _first_table(book, visible or intake.sheets)
                others = [name for name in intake.sheets if name != sheet.name]
                intake.receipt.add(f'Only the sheet "{sheet.name}" was read', len(others), "other sheets", others)
            else:
                sheet = _load(book, _named(options.sheet, intake.sheets))
    except PasswordError:
        raise InputError("The workbook has a password. Save it without one.") from None
    except CalamineError as error:
        raise InputError(f"The workbook cannot be read: {brief(str(error))}. Save the table as CSV.") from None
    intake.reading["sheet"] = sheet.name
    if sheet.height:
        check_width(sheet.width, intake.limits)
        worded: set[int] = set()
        take_lines(_lines(sheet, worded, intake), options, intake)
        intake.native = {name for position, name in enumerate(intake.names) if position not in worded}


def _load(book: Any, name: str) -> Any:
    from python_calamine import MergedCellsNotSupported

    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _merged_ranges(sheet: Any) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    from python_calamine import MergedCellsNotLoaded, MergedCellsNotSupported

    try:
        return list(sheet.merged_cell_ranges or ())
    except (MergedCellsNotLoaded, MergedCellsNotSupported):
        return []


def _named(wanted: str, names: list[str]) -> str:
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    known = by_position | {name.lower(): name for name in names}
    if wanted.lower() not in known:
        raise InputError(f'There is no sheet "{wanted}". The sheets are: {", ".join(names)}.', "sheet")
    return known[wanted.lower()]


def _first_table(book: Any, names: list[str]) -> Any:
    """The first sheet that is more than a cover or a few notes."""
    if not names:
        raise InputError("The workbook has no sheet of cells. Upload one that holds the data.")
    sizes = {}
    for name in names:
        sheet = _load(book, name)
        if sheet.height >= 20 and sheet.width >= 2:
            sizes[name] = sheet.height * sheet.width
            break
        sizes[name] = sheet.height * sheet.width * ((sheet.width > 1 and sheet.height > 1) or 0.01)
    chosen = next(name for name, size in sizes.items() if 4 * size >= max(sizes.values()))
    return sheet if chosen == sheet.name else _load(book, chosen)


def _lines(sheet: Any, worded: set[int], intake: Intake) -> Iterator[Lines]:
    """Adds to `worded` the columns that hold `1.234` as text."""
    rows = _merged_down(sheet, intake)
    while block := list(islice(rows, max(1, _BLOCK_CELLS // sheet.width))):
        cells = pa.array([[_spelled(value) for value in row] for _, row in block], CELLS)
        for row, column in zip(
            *np.divmod(np.flatnonzero(matches(cells.values, DOUBTFUL_POINT)), sheet.width), strict=True
        ):
            if isinstance(block[row][1][column], str):
                worded.add(int(column))
        yield Lines.of(cells, [number for number, _ in block])


def _merged_down(sheet: Any, intake: Intake) -> Iterator[tuple[int, list[Any]]]:
    """Numbered rows. A cell merged over several rows, such as an order's number, counts for each of them."""
    left = sheet.start[1]
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, last_column) in _merged_ranges(sheet):
        if column == last_column and 0 <= column - left < sheet.width:
            merged.setdefault(top, []).append((column - left, bottom))
    running: list[tuple[int, int, Any]] = []
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True)):
        row = row[-sheet.width :]
        running = [merge for merge in running if merge[1] >= number]
        for column, _, value in running:
            row[column] = value
            intake.receipt.add("Merged cells were filled downward", 1, "cells", [f"line {number + 1}: {value}"])
        running += [(column, bottom, row[column]) for column, bottom in merged.get(number, ())]
        yield number + 1, row


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    # An error cell has its spelling, such as #N/A, as its value.
    return str(getattr(value, "value", value))
