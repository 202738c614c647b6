"""Turns lines of cells into a table of text, baskets or sequences, leaving out what is not data."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import matches
from pithead.data.dataset import EVENTS, ITEMS
from pithead.data.reading.lines import Lines, Row
from pithead.data.reading.options import ReadOptions
from pithead.data.reading.pieces import Intake, check_width, column_names
from pithead.data.reading.receipt import brief
from pithead.data.reading.shape import WORD, Shape, find_shape, kinds_of
from pithead.errors import InputError

_FOOTER_LINES = 100
_SAMPLE_LINES = 200
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|average|mean|summe|gesamt(summe|ergebnis)?|totale|totaal|合计|总计|合計|итого)"
    r"\s*(:|\(.*\)|général|general)?",
    re.I,
)
_NOTE = re.compile(
    r"```|\x1a|[#*©(]|[-=_]{3}|(source|note|notes|total|count|rows|records)\b.*[:\d]|\d[\d,]* (rows?|records?)\b"
    r"|(generated|exported|printed|created|copyright|confidential|end of|page \d)",
    re.I,
)


def take_lines(blocks: Iterator[Lines], options: ReadOptions, intake: Intake) -> None:
    blocks = _with_content(blocks, options, intake)
    head = next(blocks, None)
    if head is None:
        return
    while len(head) < _SAMPLE_LINES and head.lists.nbytes < 2**24 and (more := next(blocks, None)):
        head += more
    shape = find_shape(head, options)
    above = np.arange(len(head)) < shape.start
    header = None if shape.header is None else head[shape.header : shape.header + 1].rows()[0]
    titles = [at for at in range(shape.start) if at != shape.header or shape.layout != "table"]
    intake.receipt.add("Titles and notes above the data were left out", len(titles), examples=head.examples(titles))
    intake.layout, intake.header = shape.layout, header is not None and shape.layout == "table"
    intake.reading |= {"header": header is not None}
    names = _names(header, shape, intake) if shape.layout == "table" else []
    for lines in _without_footer(chain([head[~above]], blocks), shape, options, intake):
        if shape.layout == "table":
            lines = _table_rows(lines, header, shape, options, intake)
            intake.add(pa.table([lines.column(position) for position in range(shape.width)], names), lines.numbers)
        elif shape.layout == "baskets":
            items = pa.ListArray.from_arrays(lines.filled_before[lines.offsets], lines.cells.drop_null())
            intake.add(pa.table({ITEMS: items}))
        else:
            intake.add(pa.table({EVENTS: _events(lines)}))


def _with_content(blocks: Iterator[Lines], options: ReadOptions, intake: Intake) -> Iterator[Lines]:
    for lines in blocks:
        lines = lines.without(lines.numbers <= (options.skip_lines or 0), "Lines were skipped as asked", intake.receipt)
        if lines := lines.without(lines.filled() == 0, "Empty rows were left out", intake.receipt):
            yield lines


def _names(header: Row | None, shape: Shape, intake: Intake) -> list[str]:
    check_width(shape.width, intake.limits)
    return column_names([None] * (shape.width - len(header or [])) + (header or []), intake)


def _without_footer(blocks: Iterator[Lines], shape: Shape, options: ReadOptions, intake: Intake) -> Iterator[Lines]:
    last = next(blocks)
    for lines in blocks:
        if len(lines) < 2 * _FOOTER_LINES and last.lists.nbytes < 2**24:
            last += lines
        else:
            yield last
            last = lines
    count = _footer_length(last, shape) if options.footer_lines is None else options.footer_lines
    below = np.arange(len(last)) >= len(last) - count
    yield last.without(below, "Totals and notes below the data were left out", intake.receipt)


def _footer_length(lines: Lines, shape: Shape) -> int:
    tail = lines[-min(_FOOTER_LINES, max(50_000 // (shape.width + 1), 5)) :]
    rows, fills, jumps = tail.rows(), tail.filled().tolist(), np.diff(tail.numbers).tolist()
    kinds = kinds_of(rows)
    length = 0
    for at in range(len(rows) - 1, 0, -1):
        row = rows[at]
        position, label = next((position, cell) for position, cell in enumerate(row) if cell)
        if shape.layout != "table":
            footer = row in (["```"], ["\x1a"])
        else:
            unique = pc.sum(pc.equal(lines.column(position), label)).as_py() == 1
            misfit = position in shape.typed and kinds[at][position] == WORD
            lone = fills[at] == 1 < shape.width and kinds[at][position] == WORD
            sparse = fills[at] == 1 < shape.width or 2 * fills[at] <= shape.width
            # Without a header, a short line of words may be a basket.
            short = (shape.header is not None or bool(shape.typed)) and len(row) == 1 and " " in label
            # A total has no words but its label, or stands where a number belongs.
            summing = bool(_TOTAL.fullmatch(label)) and bool(shape.typed) and (misfit or kinds[at].count(WORD) == 1)
            noting = (sparse or misfit) and bool(_NOTE.match(label) or label.endswith(":"))
            apart = jumps[at - 1] > 1 and jumps.count(1) > len(jumps) / 2 and (shape.header is not None or misfit)
            footer = unique and (summing or noting or (lone and (misfit or short or apart)))
            if not footer and lone and unique:
                # It is a note too if one stands above it.
                continue
        if not footer:
            break
        length = len(rows) - at
    return length


def _table_rows(lines: Lines, header: Row | None, shape: Shape, options: ReadOptions, intake: Intake) -> Lines:
    receipt = intake.receipt
    if shape.width > 1 and (lone := lines.widths == 1).any():
        lines = lines.without(lone & matches(lines.column(0), "^(#|//)"), "Comments were left out", receipt)
    if header is not None and len(header) > 1:
        again = lines.widths >= len(header)
        for position, name in enumerate(header):
            if name and again.any():
                again &= pc.equal(lines.column(position), name).fill_null(False).to_numpy(zero_copy_only=False)
        lines = lines.without(again, "Repeats of the header were left out", receipt)
    long = lines.filled(shape.width) > 0
    if long.any() and options.bad_lines == "refuse":
        at = int(long.argmax())
        cells = ", ".join(cell or "" for cell in lines[at : at + 1].rows()[0])
        baskets = " If each line is a basket, set layout to baskets." if header is None else ""
        raise InputError(
            f"Line {lines.numbers[at]:,} has {lines.widths[at]:,} cells, but the table has {shape.width:,} columns: "
            f'"{brief(cells)}". Put quotes around a cell that holds the separator, or set bad_lines to skip to leave '
            f"such lines out.{baskets}",
            "bad_lines",
        )
    lines = lines.without(long, "Lines with too many cells were left out", receipt)
    named = max((position + 1 for position, name in enumerate(header or []) if name), default=shape.width)
    short = np.flatnonzero(lines.widths < named)
    receipt.add("Short lines were filled out with gaps", len(short), examples=lines.examples(short))
    return lines


def _events(lines: Lines) -> pa.ListArray:
    """SPMF: -1 closes an event, and -2 or the line's end a sequence. Timestamps such as <3> are passed over."""
    cells = lines.cells
    closing = pc.is_in(cells, pa.array(["-1", "-2"])).to_numpy(zero_copy_only=False)
    is_item = ~closing & ~matches(cells.fill_null(""), r"^(<\d+>)?$")
    line = np.repeat(np.arange(len(lines)), lines.widths)[is_item]
    event = np.cumsum(closing)[is_item] + line
    starts = np.flatnonzero(np.diff(event, prepend=-1))
    events = pa.ListArray.from_arrays(np.append(starts, len(event)).astype(np.int32), cells.filter(is_item))
    return pa.ListArray.from_arrays(np.searchsorted(line[starts], np.arange(len(lines) + 1)).astype(np.int32), events)
