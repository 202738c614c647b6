"""Turns lines of cells into a table of text, baskets or sequences, leaving out what is not data."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import matches
from pithead.data.dataset import EVENTS, ITEMS
from pithead.data.reading.footer import subtotals, without_footer
from pithead.data.reading.lines import Lines, Row
from pithead.data.reading.options import SKIP_BROKEN, ReadOptions
from pithead.data.reading.pieces import Intake, check_width, name_columns
from pithead.data.reading.receipt import brief
from pithead.data.reading.shape import Shape, find_shape
from pithead.errors import InputError

_SAMPLE_LINES = 200
_RULE = re.compile(r"[-=+: ]*[-=]{3}[-=+: ]*")


def take_lines(blocks: Iterator[Lines], options: ReadOptions, intake: Intake) -> None:
    blocks = _with_content(blocks, options, intake)
    head = next(blocks, None)
    if head is None:
        return
    while len(head) < _SAMPLE_LINES and head.lists.nbytes < 2**24 and (more := next(blocks, None)):
        head += more
    head = _without_rules(head, intake)
    shape = find_shape(head, options)
    check_width(shape.width, intake.limits)
    above = np.arange(len(head)) < shape.start
    header = None if shape.header is None else head[shape.header : shape.header + 1].rows()[0]
    titles = [at for at in range(shape.start) if at != shape.header or shape.layout != "table"]
    intake.receipt.add("Titles and notes above the data were left out", len(titles), examples=head.examples(titles))
    intake.layout, intake.header = shape.layout, header is not None and shape.layout == "table"
    intake.header_in_doubt = shape.header_in_doubt
    intake.reading |= {"header": header is not None}
    names = name_columns(([None] * shape.width + (header or []))[-shape.width :] if shape.width else [], intake)
    for lines in without_footer(chain([head[~above]], blocks), shape, options.footer_lines, intake.receipt):
        if shape.layout == "table":
            lines = _table_rows(lines, header, shape, options, intake)
            intake.add(pa.table([lines.column(position) for position in range(shape.width)], names), lines.numbers)
        elif shape.layout == "baskets":
            lines = lines.without(matches(lines.column(0), "^#( [^\\d]|$)"), "Comments were left out", intake.receipt)
            if shape.labelled:
                intake.receipt.add("The ids before the baskets were left out", len(lines), "cells")
                lines = Lines(pc.list_slice(lines.lists, 1), lines.numbers)
            items = pa.ListArray.from_arrays(lines.filled_before[lines.offsets], lines.cells.drop_null())
            intake.add(pa.table({ITEMS: items}))
        else:
            intake.add(pa.table({EVENTS: _events(lines)}))


def _with_content(blocks: Iterator[Lines], options: ReadOptions, intake: Intake) -> Iterator[Lines]:
    for lines in blocks:
        lines = lines.without(lines.numbers <= (options.skip_lines or 0), "Lines were skipped as asked", intake.receipt)
        if lines := lines.without(lines.filled() == 0, "Empty rows were left out", intake.receipt):
            yield lines


def _without_rules(head: Lines, intake: Intake) -> Lines:
    """Database shells draw a line of dashes under the header, and some above it too."""
    drawn = np.zeros(len(head), bool)
    drawn[:3] = [bool(_RULE.fullmatch(" ".join(filter(None, row)))) for row in head[:3].rows()]
    return head if drawn.all() else head.without(drawn, "Lines of dashes were left out", intake.receipt)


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
    if shape.typed and options.footer_lines is None:
        lines = lines.without(subtotals(lines, shape), "Subtotals were left out", receipt)
    long = lines.filled(shape.width) > 0
    if long.any() and options.bad_lines == "refuse":
        at = int(long.argmax())
        cells = ", ".join(cell or "" for cell in lines[at : at + 1].rows()[0])
        baskets = " If each line is a basket, set the layout to baskets." if header is None else ""
        raise InputError(
            f"Line {lines.numbers[at]:,} has {lines.widths[at]:,} cells, but the table has {shape.width:,} columns: "
            f'"{brief(cells)}". Put quotes around a cell that holds the separator, or {SKIP_BROKEN}.{baskets}',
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
