"""Delimited text. A plan is made from the first lines, and then each slot reads a byte range by it.

Arrow parses a range that is regular. One that is not, such as with a short line or a stray quote, is split line by
line, as is the file's tail.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.reading.dialect import find_dialect
from pithead.data.reading.intake import Intake
from pithead.data.reading.lines import Dialect, Lines, split_text
from pithead.data.reading.options import NONE, WHITESPACE
from pithead.data.reading.plan import ReadingPlan, make_plan, take_sample
from pithead.data.reading.ranges import Cutter, Range, offset_of_line
from pithead.data.reading.receipt import Receipt
from pithead.data.reading.tables import add_last_lines, add_lines, add_rows, follow, with_content
from pithead.data.reading.text import TextReader, decoded
from pithead.engine.codec import record

_TAIL_LINES = 150
_LEAST_BYTES = 2**18
"""A smaller range is not worth a step of its own."""


@record
class PlannedRange:
    """What one step reads of a delimited file."""

    dialect: Dialect
    plan: ReadingPlan
    body: Range | None
    tail: Range | None

    @property
    def byte_ranges(self) -> list[tuple[int, int]]:
        return [(span.start, span.end) for span in (self.body, self.tail) if span]


def plan_delimited(path: Path, text: TextReader, intake: Intake) -> list[PlannedRange]:
    options, limits = intake.request.options, intake.limits
    dialect = find_dialect(text, intake.file.name, options, intake.receipt)
    intake.reading |= {"delimiter": dialect.delimiter, "quote": dialect.quote}
    sample = take_sample(split_text(text, dialect, Receipt()), options, intake.receipt)
    if sample is None:
        return []
    plan = make_plan(sample, options)
    follow(plan, intake)
    start, sampled = (offset_of_line(path, line) for line in (plan.first_line, int(sample.numbers[-1]) + 1))
    line_bytes = max(sampled - start, 1) / max(len(sample[sample.numbers >= plan.first_line]), 1)
    if plan.shape.layout == "table":
        lines = limits.partition_cells // plan.shape.width
    else:
        lines = int(0.9 * limits.partition_items / sample.filled().mean())
    lines = max(min(lines, limits.partition_rows), int(_LEAST_BYTES / line_bytes), 1)
    *bodies, tail = Cutter(path, dialect, limits.line_characters).ranges(
        start, plan.first_line, lines, limits.partition_bytes * 2 // 3, int(min(_TAIL_LINES * line_bytes, 2**22))
    )
    planned_ranges = [PlannedRange(dialect, plan, body, None) for body in bodies[:-1]]
    return [*planned_ranges, PlannedRange(dialect, plan, bodies[-1] if bodies else None, tail)]


def take_planned_range(path: Path, planned_range: PlannedRange, intake: Intake) -> None:
    plan = planned_range.plan
    if planned_range.body and (parsed := _parse(path, planned_range.body, planned_range, intake)):
        add_rows(*parsed, plan, intake)
    elif planned_range.body:
        for lines in _split(path, planned_range.body, planned_range.dialect, intake):
            add_lines(lines, plan, intake)
    if planned_range.tail:
        add_last_lines(_split(path, planned_range.tail, planned_range.dialect, intake), plan, intake)


def _split(path: Path, span: Range, dialect: Dialect, intake: Intake) -> Iterator[Lines]:
    with pa.OSFile(str(path)) as file:
        stream = io.BufferedReader(file.get_stream(span.start, span.end - span.start))
        with decoded(stream, intake.encoding, intake.limits, span.line) as text:
            for lines in with_content(split_text(text, dialect, intake.receipt), intake.receipt):
                yield lines.renamed(dialect.items) if dialect.items else lines


def _parse(path: Path, span: Range, planned_range: PlannedRange, intake: Intake) -> tuple[pa.Table, np.ndarray] | None:
    """The cells and line numbers of a range in which every line is a sound row."""
    from pyarrow import csv

    dialect, limits = planned_range.dialect, intake.limits
    regular = planned_range.plan.shape.layout == "table" and not (
        dialect.wrapped or dialect.backslash or dialect.annotated
    )
    if not regular or span.end - span.start > limits.partition_bytes or not dialect.separator.isascii():
        return None
    with pa.OSFile(str(path)) as file:
        content = file.read_at(span.end - span.start, span.start)
    with suppress(pa.ArrowInvalid, UnicodeError):
        if not (ascii := content.isascii()) and not intake.encoding.startswith("utf"):
            content = content.decode(intake.encoding).encode()
        quoted = dialect.quote != NONE and dialect.quote.encode() in content
        if b"\0" in content or (quoted and not _is_soundly_quoted(content, dialect)):
            return None
        if len(dialect.separator) > 1:
            if quoted:
                return None
            content = content.replace(dialect.separator.encode(), dialect.character.encode())
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(
                use_threads=False, column_names=intake.names, block_size=min(limits.line_characters, 2**20)
            ),
            csv.ParseOptions(
                delimiter=dialect.character if dialect.delimiter != NONE else "\1",
                quote_char=dialect.quote if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(
                check_utf8=not ascii,
                column_types=dict.fromkeys(intake.names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        if dialect.delimiter == WHITESPACE and (b"\t" in content or any(column.null_count for column in table)):
            return None
        return table, span.line + _line_offsets(table, quoted and len(table) != _count_feeds(content))
    return None


def _is_soundly_quoted(content: bytes, dialect: Dialect) -> bool:
    """Arrow lets a stray quote swallow lines."""
    data, is_edge = np.frombuffer(content, np.uint8), np.zeros(256, bool)
    is_edge[list(f"\r\n{dialect.character}{dialect.quote}".encode())] = True
    quotes = np.flatnonzero(data == ord(dialect.quote))
    before_opening, after_closing = data.take(quotes[::2] - 1, mode="clip"), data.take(quotes[1::2] + 1, mode="clip")
    return bool(len(quotes) % 2 == 0 and is_edge.take(before_opening).all() and is_edge.take(after_closing).all())


def _count_feeds(content: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


def _line_offsets(table: pa.Table, multiline: bool) -> np.ndarray:
    offsets = np.arange(len(table))
    for column in table if multiline else ():
        offsets[1:] += np.cumsum(pc.count_substring(column, "\n").fill_null(0).to_numpy()[:-1])
    return offsets
