"""Weka's ARFF: declared attributes, then dense or sparse rows, with `?` for a gap."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pithead.data.dataset import ColumnType
from pithead.data.reading.lines import CELLS, Lines, Row
from pithead.data.reading.options import SKIP_BROKEN, ReadOptions
from pithead.data.reading.pieces import Intake, check_width, name_columns
from pithead.data.reading.receipt import brief
from pithead.data.reading.text import Text
from pithead.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = re.compile(rf"\s*+({_QUOTED}|[^,\t]*+) *+(?:[,\t]|%.*)")
_SPARSE_VALUE = re.compile(rf"(\d{{1,9}})\s++({_QUOTED}|[^,}}]*+)")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)", re.I)
_TYPES: dict[str, ColumnType] = {"numeric": "number", "real": "number", "integer": "number", "date": "date"}


def is_arff(head: str) -> bool:
    return bool(re.match(r"(?:\s+|%[^\n]*)*+@relation\b", head, re.I))


def take_arff(text: Text, options: ReadOptions, intake: Intake) -> None:
    lines = _content(text)
    attributes = list(_attributes(lines, intake))
    names = name_columns([name for name, _ in attributes], intake)
    for name, (_, kind) in zip(names, attributes, strict=True):
        if kind.startswith("{") or kind.lower() in _TYPES:
            intake.declared[name] = _TYPES.get(kind.lower(), "category")
    intake.native = set(names)
    # A sparse row leaves out zeros, and first values of nominal attributes.
    zeros = [_values(kind[1:-1])[0] if kind.startswith("{") else "0" for _, kind in attributes]
    rows: list[Row] = []
    numbers: list[int] = []
    size = 0
    for number, line in lines:
        row = _sparse(line, zeros) if line.startswith("{") else _values(re.sub(r",\s*\{[\d.]+\}$", "", line))
        if len(row) == len(names):
            rows.append(row)
            numbers.append(number)
        elif options.bad_lines == "skip":
            intake.receipt.add("Rows that do not fit the attributes were left out", 1, examples=[f"line {number}"])
        else:
            raise InputError(
                f'Line {number:,} does not fit the {len(names):,} attributes declared: "{brief(line)}". '
                f"Mend it, or {SKIP_BROKEN}.",
                "bad_lines",
            )
        size += len(line) + 8 * len(row)
        if size > 2**22:
            _add(rows, numbers, names, intake)
            rows, numbers, size = [], [], 0
    _add(rows, numbers, names, intake)


def _add(rows: list[Row], numbers: list[int], names: list[str], intake: Intake) -> None:
    lines = Lines.of(pa.array(rows, CELLS), numbers)
    intake.add(pa.table([lines.column(position) for position in range(len(names))], names), np.array(numbers))


def _content(text: Text) -> Iterator[tuple[int, str]]:
    while text.peek():
        for number, line in enumerate(map(str.strip, text.peek().split("\n")), text.line):
            if line and not line.startswith("%"):
                yield number, line
        text.block()


def _attributes(lines: Iterator[tuple[int, str]], intake: Intake) -> Iterator[tuple[str | None, str]]:
    count = 0
    for number, line in lines:
        if line.lower().startswith("@data") and count:
            return
        if line.lower().startswith("@relation"):
            continue
        # A long list of values may run over several lines.
        while "{" in line and "}" not in line and len(line) < 2**18 and (more := next(lines, None)):
            line += " " + more[1]
        found = _ATTRIBUTE.match(line)
        if not found or found[2].lower() == "relational":
            raise InputError(f'Line {number:,} should declare a plain ARFF attribute, but reads "{brief(line)}".')
        count += 1
        check_width(count, intake.limits)
        yield _unquoted(found[1]), found[2]
    raise InputError("The ARFF file ends before its @data line. Export it again.")


def _values(line: str) -> Row:
    return [_unquoted(value) for value in _VALUE.findall(line + ",")]


def _sparse(line: str, zeros: Row) -> Row:
    row = zeros.copy()
    for position, value in _SPARSE_VALUE.findall(line):
        if int(position) >= len(row):
            return []
        row[int(position)] = _unquoted(value)
    return row


def _unquoted(value: str) -> str | None:
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        escapes = {"n": "\n", "t": "\t", "r": "\r"}
        return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), value[1:-1])
    return None if value == "?" else value
