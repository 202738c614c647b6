"""JSON: one record a line, or an array of records. Values keep their spelling, so `1E3` stays `1E3`."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import tidy
from pithead.data.reading.intake import Intake, name_columns
from pithead.data.reading.lines import CELLS, Lines
from pithead.data.reading.options import SKIP_BROKEN, ReadOptions
from pithead.data.reading.parquet import add_lists, as_text
from pithead.data.reading.receipt import brief
from pithead.data.reading.tables import take_lines
from pithead.data.reading.text import BLOCK_CHARACTERS, TextReader
from pithead.errors import InputError

Record = tuple[int, Any]
"""A value and the line it starts on."""

_PART_ROWS = 2**11
_BETWEEN = re.compile(r"(?:[\s,]+|//[^\n]*\n|```[^\n]*\n)*+")
_START = re.compile(_BETWEEN.pattern + r'(\{\s*["}]|\[\s*[\[{"\]]|\[[-\d., ]+\],?\n)')
_WRAPPER = re.compile(r'\[\s*(?=[\[{])|\{\s*(?:"[^"]*"\s*:\s*(?:"[^"]*"|[-\w.]+)\s*,\s*)*"[^"]*"\s*:\s*\[\s*(?=\{)')
# A number is its spelling as bytes. A subclass of str would tell it from text too, but keep the garbage collector busy.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=str, strict=False)


def is_json(head: str) -> bool:
    return bool(_START.match(head))


def take_json(text: TextReader, options: ReadOptions, intake: Intake) -> None:
    batches: Iterator[list[Record]] = filter(None, _records(text, options, intake))
    first = next(batches, None)
    if first is None:
        return
    second = list(islice(batches, 1))
    if len(first) == 1 and not second:
        first = [(first[0][0], row) for row in _as_rows(first[0][1])] or first
    values = [value for _, value in first]
    batches = chain([first], second, batches)
    if all(isinstance(value, list) for value in values) and not _nests(values):
        if options.layout is None and len(set(map(len, values))) > 1:
            options = options.model_copy(update={"layout": "baskets"})
        rows = (Lines.of(_lists([value for _, value in batch], 1), [line for line, _ in batch]) for batch in batches)
        take_lines(rows, options, intake)
        intake.native = set(intake.names)
        return
    records = [value for value in values if isinstance(value, dict)]
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    listed = list({key for record in records for key, value in record.items() if type(value) is list})
    only_lists = not keys or (len(listed) == 1 and all(key in listed or key.lower().endswith("id") for key in keys))
    if options.layout == "table" or (options.layout is None and not only_lists):
        _take_table(batches, intake)
    elif keys and len(listed) != 1:
        raise InputError(
            f"JSON read as {options.layout} needs one list in each record. Set the layout to table.", "layout"
        )
    else:
        others = [key for key in keys if key not in listed]
        intake.receipt.add("Columns beside the lists were left out", len(others), "columns", others)
        for index, batch in enumerate(batches):
            lists = [value.get(listed[0]) if listed and isinstance(value, dict) else value for _, value in batch]
            if index == 0:
                intake.layout = "sequences" if _nests(lists) else "baskets"
            add_lists(_lists(lists, 1 if intake.layout == "baskets" else 2), intake)


def _as_rows(document: Any) -> list[Any]:
    """The records of a lone object that holds a table by columns, as pandas and R write by default."""
    if not isinstance(document, dict):
        return []
    if isinstance(names := document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        fitting = all(isinstance(row, list) and len(row) == len(names) for row in rows)
        return (
            [dict(zip((_spelled(name) or "" for name in names), row, strict=True)) for row in rows] if fitting else []
        )
    columns = [list(column.values()) if isinstance(column, dict) else column for column in document.values()]
    if len(columns) < 2 or not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return []
    if all(key.isdigit() for key in document):
        return list(document.values())
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _nests(lists: list[Any]) -> bool:
    return any(isinstance(inner, list) for value in lists if isinstance(value, list) for inner in value)


def _lists(values: list[Any], depth: int) -> pa.ListArray:
    def listed(value: Any, depth: int) -> Any:
        if not depth:
            return _spelled(value)
        return [listed(inner, depth - 1) for inner in (value if isinstance(value, list) else [value])]

    return pa.array([listed(value, depth) for value in values], CELLS if depth == 1 else pa.list_(CELLS))


def _take_table(batches: Iterator[list[Record]], intake: Intake) -> None:
    names: dict[str, str] = {}
    worded: set[str] = set()
    for part in (batch[start : start + _PART_ROWS] for batch in batches for start in range(0, len(batch), _PART_ROWS)):
        lines, rows = zip(*part, strict=True)
        for line, row in part:
            if type(row) is not dict:
                shown = brief(_spelled(row) or "null")
                raise InputError(f"Line {line:,} holds {shown}, not a record. Write each row as an object.")
        columns: dict[str, pa.Array] = {}
        for key, values in _columns(rows):
            if key not in names:
                names[key] = name_columns([_spelled(key)], intake)[-1]
            cells = _cells(values)
            columns[key] = pc.coalesce(cells, columns[key]) if key in columns else cells
            if key not in worded and str in map(type, values) and any("." in v for v in values if type(v) is str):
                worded.add(key)
        gaps = pa.nulls(len(rows), pa.string())
        intake.add(pa.table({name: columns.get(key, gaps) for key, name in names.items()}), np.array(lines))
    intake.native = {name for key, name in names.items() if key not in worded}


def _columns(rows: Sequence[dict[str, Any]], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Nested keys are joined by dots."""
    for key in dict.fromkeys(chain.from_iterable(rows)):
        values = [row.get(key) for row in rows]
        if dict not in map(type, values) or prefix.count(".") >= 20:
            yield prefix + key, values
            continue
        if any(type(row.get(key, {})) is not dict for row in rows):
            yield prefix + key, [None if type(value) is dict else value for value in values]
        yield from _columns([value if type(value) is dict else {} for value in values], f"{prefix}{key}.")


def _cells(values: list[Any]) -> pa.Array:
    try:
        return as_text(pa.array(values, pa.string()))
    except (pa.ArrowException, UnicodeError):
        return as_text(pa.array(map(_spelled, values), pa.string()))


def _spelled(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, bytes):
        return value.decode()
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=bytes.decode)
    # An escape can spell half of a surrogate pair, which is no text.
    return tidy(text if text.isascii() else text.encode(errors="replace").decode())


def _records(text: TextReader, options: ReadOptions, intake: Intake) -> Iterator[list[Record]]:
    """Each block's values, whatever the line breaks. An array may fill one long line."""
    buffer, at, line, counted = text.block(whole_lines=False), 0, 1, 0
    batch: list[Record] = []
    at = _skip(buffer, at)
    wrapped = _is_wrapped(buffer, at)
    if wrapped:
        at = wrapped.end()
    while True:
        at = _skip(buffer, at)
        line, counted = line + buffer.count("\n", counted, at), at
        if wrapped and buffer.startswith("]", at):
            _check_end(buffer[at + 1 :] + text.block(whole_lines=False), wrapped[0], line)
            break
        try:
            value, at = _DECODER.raw_decode(buffer, at)
            batch.append((line, value))
        except (json.JSONDecodeError, RecursionError) as error:
            failed = getattr(error, "pos", at)
            # Only a fault near the end of the buffer can be a record that goes on in the next block.
            cut = "Unterminated" in str(error) or "\n" not in buffer[failed : failed + BLOCK_CHARACTERS].rstrip()
            if cut and len(buffer) - at <= text.limit and (more := text.block(whole_lines=False)):
                buffer, at, counted = buffer[at:] + more, 0, 0
                yield batch
                batch = []
            elif at == len(buffer) and not wrapped:
                break
            else:
                at = _skip_line(buffer, at, line, text, bool(wrapped), options, intake)
    yield batch


def _skip(buffer: str, at: int) -> int:
    between = _BETWEEN.match(buffer, at)
    return between.end() if between else at


def _is_wrapped(buffer: str, at: int) -> re.Match[str] | None:
    """The opening of an array that holds all the records, unless the first value is one of many."""
    try:
        end = _DECODER.raw_decode(buffer, at)[1]
    except (json.JSONDecodeError, RecursionError):
        end = len(buffer)
    return _WRAPPER.match(buffer, at) if _skip(buffer, end) == len(buffer) else None


def _check_end(rest: str, opening: str, line: int) -> None:
    if re.search(r"\[\s*\{" if opening.startswith("{") else r"[\[{]", rest):
        raise InputError(f"After line {line:,}, the JSON holds a second list of records. Upload one list at a time.")


def _skip_line(
    buffer: str, at: int, line: int, text: TextReader, wrapped: bool, options: ReadOptions, intake: Intake
) -> int:
    end = buffer.find("\n", at) + 1 or len(buffer)
    shown = brief(buffer[at:end])
    if len(buffer) - at > text.limit:
        raise InputError(f"The record on line {line:,} is longer than the limit of {text.limit:,} characters.")
    if wrapped:
        raise InputError(f'The JSON is broken or cut short in the record at line {line:,}: "{shown}". Export it again.')
    if options.bad_lines == "refuse":
        raise InputError(
            f'Line {line:,} is not valid JSON: "{shown}". Mend it, or {SKIP_BROKEN}.',
            "bad_lines",
        )
    intake.receipt.add("Lines that are not valid JSON were left out", 1, examples=[f"line {line}: {shown}"])
    return end
