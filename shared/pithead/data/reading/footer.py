"""Finds the notes below a table."""

import re
from collections.abc import Iterator

import numpy as np

from pithead.data.reading.lines import Lines
from pithead.data.reading.naming import is_lettered_code
from pithead.data.reading.receipt import Receipt
from pithead.data.reading.sample import Kind, kinds_of
from pithead.data.reading.shape import FileShape

_DEPTH = 100
"""How far up a footer is looked for."""
_NOTE = re.compile(
    r"```|\x1a|[#*©] |\+?[-=_]{3}|(source|notes?|total|count|rows|records)\b.*[:=]|.*\b(rows|records)\b.*\d"
    r"|total \d+ \w+$|(total |\()?\d[\d,]* (rows?|records?)\b"
    r"|(generated|exported|printed|created|copyright|confidential|end of|page \d)\b|.*:$",
    re.I,
)


def without_footer(batches: Iterator[Lines], shape: FileShape, count: int | None, receipt: Receipt) -> Iterator[Lines]:
    last = next(batches)
    for lines in batches:
        if len(lines) < 2 * _DEPTH and last.lists.nbytes < 2**24:
            last += lines
        else:
            yield last
            last = lines
    below = np.arange(len(last)) >= len(last) - (footer_length(last, shape) if count is None else count)
    yield last.without(below, "Totals and notes below the data were left out", receipt)


def footer_length(tail: Lines, shape: FileShape) -> int:
    """How many of a file's last lines, none of them empty, are notes. Totals are not: they have to add up."""
    if shape.layout != "table":
        # Any line may be a basket, but for a code fence or the old end-of-file mark.
        return int(bool(len(tail)) and tail.widths[-1] == 1 and tail.cells[-1].as_py() in ("```", "\x1a"))
    tail = tail[-min(_DEPTH, max(50_000 // shape.width, 5)) :]
    rows, after_blank = tail.rows(), [False, *tail.before_blank()]
    length, scattered = 0, False
    for at in range(len(rows) - 1, 0, -1):
        row, kinds = rows[at], kinds_of(tail.lists[at].values).tolist()
        position, label = next((position, cell) for position, cell in enumerate(row) if cell)
        again = any(other[position : position + 1] == [label] for other in rows[:at])
        if kinds[position] != Kind.WORD or is_lettered_code(label) or again:
            break
        in_typed = {kind for column, kind in enumerate(kinds) if column in shape.typed}
        fill, misfit = sum(map(bool, row)), Kind.WORD in in_typed
        # A row's name beside gaps looks no different from a few stray words.
        stray = 2 * fill <= shape.width and (in_typed <= {Kind.GAP, Kind.WORD} or label.endswith(":"))
        irregular = len(row) != shape.width and bool(shape.typed)
        # With neither header nor numbers, a short line may be a basket.
        lone = fill == 1 < shape.width and (shape.header is not None or bool(shape.typed))
        apart = misfit or after_blank[at] or (len(row) == 1 and " " in label)
        scattered |= stray and misfit and position > 0 and len(shape.typed) > 1
        noted = _NOTE.match(label) and (stray or misfit or irregular or label == "```")
        if noted or (lone and apart) or (stray and scattered):
            length = len(rows) - at
        elif not stray:
            break
    return length
