"""Lays out a Parquet file from columns that are already codes into dictionaries.

A general writer visits every item of every list several times, and took nine tenths of a job on dense data. Here
a column is one dictionary page and one data page, whose codes are whole bytes and so are copied as they are.
Field numbers and constants are those of the format's `parquet.thrift`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array
from pithead.mining.patterns.itemsets.kernels.columns import clear_starts

_MAGIC = b"PAR1"
_TYPES = {pa.int64(): 2, pa.float64(): 5, pa.string(): 6}
_OPTIONAL, _REPEATED = 1, 2
_UTF8, _LIST = 0, 3
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_UNCOMPRESSED = 0

_Struct = dict[int, Any]


@dataclass(frozen=True)
class DictionaryColumn:
    """A column with no nulls: `values[codes]`, or with `offsets`, lists of those, none of them empty."""

    values: pa.Array
    codes: Array
    offsets: Array | None = None


def parquet_file(columns: Mapping[str, DictionaryColumn], rows: int) -> list[Any]:
    """Buffers that make the file when joined."""
    buffers: list[Any] = [_MAGIC]
    schema: list[_Struct] = [{4: "schema", 5: len(columns)}]
    chunks: list[_Struct] = []
    for name, column in columns.items():
        kind = _TYPES[column.values.type]
        leaf = {1: kind, 3: _OPTIONAL, 4: name} | ({6: _UTF8} if column.values.type == pa.string() else {})
        path = [leaf]
        if column.offsets is not None:
            path = [{3: _OPTIONAL, 4: name, 5: 1, 6: _LIST}, {3: _REPEATED, 4: "list", 5: 1}, leaf | {4: "element"}]
        schema += path
        start = _size(buffers)
        buffers += _page(_DICTIONARY_PAGE, {7: {1: len(column.values), 2: _PLAIN}}, [_plain(column.values)])
        data = _size(buffers)
        buffers += _page(_DATA_PAGE, {5: {1: len(column.codes), 2: _RLE_DICTIONARY, 3: _RLE, 4: _RLE}}, _data(column))
        size = _Long(_size(buffers) - start)
        about = {1: kind, 2: [_PLAIN, _RLE, _RLE_DICTIONARY], 3: [node[4] for node in path], 4: _UNCOMPRESSED}
        extent = {5: _Long(len(column.codes)), 6: size, 7: size, 9: _Long(data), 11: _Long(start)}
        chunks.append({2: _Long(0), 3: about | extent})
    group = {1: chunks, 2: _Long(_size(buffers) - len(_MAGIC)), 3: _Long(rows)}
    footer = _thrift({1: 1, 2: schema, 3: _Long(rows), 4: [group] if rows else [], 6: "Pithead"})
    return [*buffers, footer, _uint32(len(footer)), _MAGIC]


def _page(kind: int, header: _Struct, body: list[Any]) -> list[Any]:
    return [_thrift({1: kind, 2: _size(body), 3: _size(body)} | header), *body]


def _plain(values: pa.Array) -> bytes:
    if values.type != pa.string():
        return bytes(values.to_numpy().tobytes())
    return b"".join([_uint32(len(text)) + text for text in values.cast(pa.binary()).to_pylist()])


def _data(column: DictionaryColumn) -> list[Any]:
    """Repetition levels, which are 0 where a list starts; definition levels, which all say "present"; and codes."""
    count, spare = len(column.codes), -len(column.codes) % 8
    packed_run, equal_run = _varint((count + spare) // 8 << 1 | 1), _varint(count << 1)
    levels = [equal_run + b"\1"]
    if column.offsets is not None:
        continues = np.full((count + spare) // 8, 255, np.uint8)
        clear_starts(column.offsets, continues)
        levels = [packed_run + continues.tobytes(), equal_run + b"\3"]
    codes = column.codes.astype(np.min_scalar_type(len(column.values)), copy=False)
    header = b"".join(_uint32(len(level)) + level for level in levels) + bytes([8 * codes.itemsize]) + packed_run
    return [header, codes.view(np.uint8), bytes(spare * codes.itemsize)]


class _Long(int):
    """Thrift's i64, where a plain `int` is its i32."""


_THRIFT_TYPES = {int: 5, _Long: 6, str: 8, list: 9, dict: 12}


def _thrift(value: Any) -> bytes:
    """Thrift's compact protocol, for numbers from 0 up, and structs whose fields are in order and close together."""
    if isinstance(value, int):
        return _varint(value << 1)
    if isinstance(value, str):
        return _varint(len(value.encode())) + value.encode()
    if isinstance(value, list):
        element = _THRIFT_TYPES[type(value[0]) if value else dict]
        size = bytes([len(value) << 4 | element]) if len(value) < 15 else bytes([0xF0 | element]) + _varint(len(value))
        return size + b"".join(map(_thrift, value))
    fields = (
        bytes([(number - before) << 4 | _THRIFT_TYPES[type(value[number])]]) + _thrift(value[number])
        for before, number in zip([0, *value], value, strict=False)
    )
    return b"".join(fields) + b"\0"


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _uint32(number: int) -> bytes:
    return number.to_bytes(4, "little")


def _size(buffers: list[Any]) -> int:
    return sum(map(len, buffers))
