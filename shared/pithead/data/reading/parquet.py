"""Parquet keeps its types: numbers and dates are stored as they are, and the rest as text."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pithead.data.cells import spell_numbers, tidy, trimmed
from pithead.data.dataset import EVENTS, ITEMS
from pithead.data.dates import TIMESTAMP
from pithead.data.reading.options import Limits, ReadOptions
from pithead.data.reading.pieces import Intake, name_columns
from pithead.data.reading.receipt import brief
from pithead.errors import InputError

_STRETCH_CELLS = 2**23
_BATCH_BYTES = 2**24
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        # Buffered, so that a huge row group is not read whole.
        with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"The Parquet file is damaged or cut short ({brief(str(error))}). Export it again.") from None


def stretches(path: Path, limits: Limits) -> list[tuple[int, int]]:
    """Runs of row groups that can be read side by side."""
    with _opened(path) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        cells = [sum(group.column(at).num_values for at in range(group.num_columns)) for group in groups]
    if max(8 * sum(cells), sum(group.total_byte_size for group in groups)) > limits.unpacked_bytes:
        raise InputError(
            f"The file unpacks to more than the limit of {limits.unpacked_bytes / 1e6:,.0f} MB. Upload a part of it."
        )
    runs, start, waiting = [], 0, 0
    for end, count in enumerate(cells, 1):
        waiting += count
        if waiting >= _STRETCH_CELLS or end == len(cells):
            runs.append((start, end))
            start, waiting = end, 0
    return runs or [(0, 0)]


def take_parquet(path: Path, stretch: tuple[int, int], options: ReadOptions, intake: Intake) -> None:
    with _opened(path) as file:
        groups = [file.metadata.row_group(index) for index in range(stretch[1])]
        intake.next_row += sum(group.num_rows for group in groups[: stretch[0]])
        empty = _flattened(file.schema_arrow.empty_table())
        names = name_columns(empty.column_names, intake)
        listed = _choose_layout(empty.schema, options, intake)
        for name, kind in zip(names, empty.schema.types, strict=True):
            if pa.types.is_dictionary(kind) or pa.types.is_boolean(kind):
                intake.declared[name] = "category"
            elif "string" in str(kind):
                intake.declared[name] = "text"
        for index in range(*stretch):
            group = groups[index]
            values = sum(group.column(at).num_values for at in range(group.num_columns))
            size = max(1, group.num_rows * _BATCH_BYTES // max(8 * values, group.total_byte_size, 1))
            for batch in file.iter_batches(min(size, 2**17), [index], use_threads=False):
                columns = [column.combine_chunks() for column in _flattened(pa.table(batch)).columns]
                if listed is None:
                    stored = [_stored(column, name, intake) for column, name in zip(columns, names, strict=True)]
                    intake.add(pa.table(stored, names))
                else:
                    intake.add(
                        pa.table({ITEMS if intake.layout == "baskets" else EVENTS: clean_lists(columns[listed])})
                    )


def _flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _choose_layout(schema: pa.Schema, options: ReadOptions, intake: Intake) -> int | None:
    """Which column holds the baskets or sequences, if the file is no table."""
    listed = [at for at, kind in enumerate(schema.types) if isinstance(kind, _LIST_TYPES)]
    others = [name for at, name in enumerate(schema.names) if at not in listed and not name.startswith("__index_level")]
    if options.layout == "table" or (options.layout is None and (others or len(listed) != 1)):
        return None
    if len(listed) != 1:
        raise InputError(
            f"A Parquet file read as {options.layout} needs exactly one column of lists. Set the layout to table.",
            "layout",
        )
    intake.layout = "sequences" if isinstance(schema.types[listed[0]].value_type, _LIST_TYPES) else "baskets"
    intake.receipt.add("Columns beside the lists were left out", len(others), "columns", others)
    return listed[0]


def _stored(values: pa.Array, name: str, intake: Intake) -> pa.Array:
    kind = values.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return values.cast(TIMESTAMP, safe=False)
    if pa.types.is_duration(kind):
        values = pc.divide(values.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), False), 1e6)
    elif pa.types.is_decimal(kind):
        values = values.cast(pa.string()).cast(pa.float64())
    elif not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return _text(values)
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if pa.types.is_integer(kind) and (np.abs(numbers) >= 2**53).any():
        # A float would change such a code.
        return values.cast(pa.string())
    if (infinite := np.isinf(numbers)).any():
        intake.receipt.add("Infinite numbers became gaps", int(infinite.sum()), "cells", [name])
        numbers = np.where(infinite, np.nan, numbers)
    return pa.array(numbers)


def _text(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return _text(values.dictionary).take(values.indices)
    if pa.types.is_floating(values.type):
        return spell_numbers(values.cast(pa.float64()))
    if pa.types.is_nested(values.type) or "binary" in str(values.type) or isinstance(values.type, pa.BaseExtensionType):
        return trimmed(pa.array(map(_spelled, values.to_pylist()), pa.string()))
    text = values.cast(pa.string())
    if pc.any(pc.match_substring_regex(text, r"[\pM\x{a0}\x{feff}\x{200b}\x00\x{1100}-\x{11ff}]")).as_py():
        text = pa.array([cell and tidy(cell) for cell in text.to_pylist()], pa.string())
    return trimmed(text)


def _spelled(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)


def clean_lists(lists: pa.Array, depth: int = 1) -> pa.ListArray:
    """Lists of text, or lists of such lists, with no nulls and no empty event."""
    inner = lists.flatten()
    if depth and isinstance(inner.type, _LIST_TYPES):
        inner = clean_lists(inner, depth - 1)
        kept = pc.greater(pc.list_value_length(inner), 0)
    else:
        inner = _text(inner)
        kept = inner.is_valid()
    kept_before = np.append(0, np.cumsum(kept.to_numpy(zero_copy_only=False))).astype(np.int32)
    offsets = np.append(0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy()))
    return pa.ListArray.from_arrays(kept_before[offsets], inner.filter(kept))
