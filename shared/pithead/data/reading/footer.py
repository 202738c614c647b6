"""Finds the totals and notes below a table."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import matches, parse_numbers
from pithead.data.reading.lines import Lines, Row
from pithead.data.reading.naming import is_lettered_code
from pithead.data.reading.receipt import Receipt
from pithead.data.reading.sample import Kind, kinds_of
from pithead.data.reading.shape import Shape
from pithead.engine.arrays import Bools, Ints

_DEPTH = 100
"""How far up a footer is looked for."""
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|average|mean|summe|gesamt(summe|ergebnis)?|totale|totaal|合计|总计|合計|итого)"
    r"\s*(:|\(.*\)|général|general)?",
    re.I,
)
_MAYBE_TOTAL = re.compile(r"\b(totals?|sum|all|overall)\b", re.I)
_SUBTOTALS = ["Subtotal", "SUBTOTAL", "Subtotal:", "Sub Total", "Sub-total", "Zwischensumme", "Sous-total", "小计"]
_GROUP_TOTAL = "(^| )(Total|TOTAL|Totale|Totaal|Ergebnis|Summe|汇总|集計)$"
_NOTE = re.compile(
    r"```|\x1a|[#*©] |\+?[-=_]{3}|(source|notes?|total|count|rows|records)\b.*[:\d]|\(?\d[\d,]* (rows?|records?)\b"
    r"|(generated|exported|printed|created|copyright|confidential|end of|page \d)\b|.*:$",
    re.I,
)


def without_footer(blocks: Iterator[Lines], shape: Shape, count: int | None, receipt: Receipt) -> Iterator[Lines]:
    last = next(blocks)
    for lines in blocks:
        if len(lines) < 2 * _DEPTH and last.lists.nbytes < 2**24:
            last += lines
        else:
            yield last
            last = lines
    below = np.arange(len(last)) >= len(last) - (_footer_length(last, shape) if count is None else count)
    yield last.without(below, "Totals and notes below the data were left out", receipt)


def subtotals(lines: Lines, shape: Shape) -> Bools:
    """Marks `Subtotal`, and `Total` or `East Total` in a row that has no other words, as pivot tables write them."""
    found = np.zeros(len(lines), bool)
    worded = [position for position in range(shape.width) if position not in shape.typed]
    for position in range(min(shape.width, 3)):
        labels = lines.column(position)
        found |= pc.is_in(labels, pa.array(_SUBTOTALS)).to_numpy(zero_copy_only=False)
        if position in worded and len(rows := np.flatnonzero(matches(labels, _GROUP_TOTAL))):
            found[rows] |= _close_groups(lines, rows, labels, set(worded) - {position})
    return found


def _close_groups(lines: Lines, rows: Ints, labels: pa.Array, worded: set[int]) -> Bools:
    """Whether these rows are totals. The product "Colgate Total" may well follow "Colgate"."""
    groups = pc.replace_substring_regex(labels.take(rows), _GROUP_TOTAL, "")
    named = np.asarray(pc.is_in(groups, labels)) | matches(groups, "^$")
    after_run = np.asarray(pc.equal(groups, labels.take(np.maximum(rows - 2, 0))).fill_null(False)) & (rows > 1)
    has_words = np.zeros(len(lines), bool)
    for position in worded:
        has_words |= np.asarray(lines.column(position).is_valid())
    closing: Bools = ~has_words[rows] & (after_run | (named & has_words[np.maximum(rows - 1, 0)]))
    return closing


def _footer_length(lines: Lines, shape: Shape) -> int:
    if shape.layout != "table":
        # Any line may be a basket, but for a code fence or the old end-of-file mark.
        return int(bool(len(lines)) and lines.widths[-1] == 1 and lines.cells[-1].as_py() in ("```", "\x1a"))
    tail = lines[-min(_DEPTH, max(50_000 // shape.width, 5)) :]
    rows, after_blank = tail.rows(), [False, *tail.before_blank()]
    kinds = kinds_of(rows)
    length = 0
    for at in range(len(rows) - 1, 0, -1):
        position, label = next((position, cell) for position, cell in enumerate(rows[at]) if cell)
        worded = kinds[at][position] == Kind.WORD and not is_lettered_code(label)
        once = pc.sum(pc.equal(lines.column(position), label)).as_py() == 1
        worded = worded and not _is_grade(lines[: len(lines) - len(rows) + at + 1], label, shape)
        if worded and once and _is_footer(rows[at], kinds[at], position, after_blank[at], shape):
            length = len(rows) - at
        elif at == len(rows) - 1 - length and _adds_up(lines[: len(lines) - length], shape):
            length += 1
        # A lone remark belongs to the footer if a sure line of it stands above.
        elif not (worded and once and sum(map(bool, rows[at])) == 1 < shape.width):
            break
    return length


def _is_footer(row: Row, kinds: list[Kind], position: int, after_blank: bool, shape: Shape) -> bool:
    """Judges a line whose first filled cell, at `position`, holds words found nowhere else in that column."""
    label, fill = row[position] or "", sum(map(bool, row))
    misfit = position in shape.typed
    if _TOTAL.fullmatch(label) and shape.typed and (misfit or kinds.count(Kind.WORD) == 1):
        return True
    lone = fill == 1 < shape.width
    irregular = len(row) != shape.width and bool(shape.typed)
    if _NOTE.match(label) and (lone or misfit or irregular or 2 * fill <= shape.width or label == "```"):
        return True
    # With neither header nor numbers, a short line may be a basket.
    tabular = shape.header is not None or bool(shape.typed)
    return lone and tabular and (misfit or after_blank or (len(row) == 1 and " " in label))


def _is_grade(lines: Lines, label: str, shape: Shape) -> bool:
    """Whether a last line's `Average` is a value like `Good`: it follows data, and holds no column's mean."""
    if label.lower() not in ("average", "mean") or 0 in shape.typed or len(lines) > _DEPTH:
        return False
    if lines.numbers[-1] > lines.numbers[-2] + 1 or _TOTAL.fullmatch(lines.column(0)[-2].as_py() or ""):
        return False
    columns = (parse_numbers(lines.column(position)) for position in sorted(shape.typed))
    known = (values[~np.isnan(values)] for values in columns if not np.isnan(values[-1]))
    return not any(len(values) > 1 and np.isclose(values[-1], values[:-1].mean(), rtol=0.02) for values in known)


def _adds_up(lines: Lines, shape: Shape) -> bool:
    """Whether the last line holds the sums of the columns above it, and alone has no label or one like `All shops`."""
    if len(lines) < 3 or shape.header is None:
        return False
    labels = lines.column(0)
    label = labels[-1].as_py()
    if not (_MAYBE_TOTAL.search(label) if label else labels.null_count == 1 and len(lines) > 3):
        return False
    columns = (parse_numbers(lines.column(position)) for position in sorted(shape.typed))
    sums = [(values[-1], np.nansum(values[:-1])) for values in columns if not np.isnan(values[-1])]
    return any(given for given, _ in sums) and all(np.isclose(given, real, rtol=1e-4) for given, real in sums)
