"""Decides from a file's first lines how all of it is to be read."""

import re
from collections.abc import Iterator

import numpy as np

from pithead.data.dataset import Note
from pithead.data.reading.lines import Lines, Row
from pithead.data.reading.options import ReadOptions
from pithead.data.reading.receipt import Receipt
from pithead.data.reading.shape import FileShape, find_shape
from pithead.engine.codec import record

EMPTY_ROWS = "Empty rows were left out"

_SAMPLE_LINES = 200
_RULE = re.compile(r"[-=+: ]*[-=]{3}[-=+: ]*")


@record
class ReadingPlan:
    shape: FileShape
    header: Row | None
    first_line: int
    """Where the data starts."""
    notes: tuple[Note, ...]
    """On what stands above it."""


def take_sample(batches: Iterator[Lines], options: ReadOptions, receipt: Receipt) -> Lines | None:
    """The first lines from where there is content, if there is any."""
    for head in batches:
        head = head.without(head.numbers <= (options.skip_lines or 0), "Lines were skipped as asked", receipt)
        if head := head.without(np.cumsum(head.filled()) == 0, EMPTY_ROWS, receipt):
            break
    else:
        return None
    while (
        np.count_nonzero(head.filled()) < _SAMPLE_LINES and head.lists.nbytes < 2**24 and (more := next(batches, None))
    ):
        head += more
    return head


def make_plan(sample: Lines, options: ReadOptions) -> ReadingPlan:
    empty = sample.filled() == 0
    # Database shells draw a line of dashes under the header, and some above it too.
    drawn, top = np.zeros(len(sample), bool), np.flatnonzero(~empty)[:3]
    drawn[top] = [bool(_RULE.fullmatch(" ".join(filter(None, sample[at : at + 1].rows()[0])))) for at in top]
    drawn &= not (drawn | empty).all()
    lines = sample[~empty & ~drawn]
    shape = find_shape(lines, options)
    first_line = int(lines.numbers[shape.start] if shape.start < len(lines) else 2**62)
    above, receipt = sample.numbers < first_line, Receipt()
    sample.without(above & empty, EMPTY_ROWS, receipt)
    sample.without(above & drawn, "Lines of dashes were left out", receipt)
    titles = [at for at in range(shape.start) if at != shape.header or shape.layout != "table"]
    receipt.add("Titles and notes above the data were left out", len(titles), examples=lines.examples(titles))
    header = None if shape.header is None else lines[shape.header : shape.header + 1].rows()[0]
    return ReadingPlan(shape, header, first_line, receipt.notes)
