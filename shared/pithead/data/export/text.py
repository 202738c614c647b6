"""CSV and JSON, written by Polars. It is imported late, since its threads would not survive a fork."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from pithead.data.export.cells import as_fields, as_json, flat_columns, is_list
from pithead.data.export.streams import Spread, TableStream
from pithead.data.rows import whole

if TYPE_CHECKING:
    import polars as pl


def csv_chunks(table: TableStream, spread: Spread) -> Iterator[bytes]:
    # Without the byte-order mark, Excel misreads UTF-8.
    yield b"\xef\xbb\xbf" + b",".join(_csv_header(table.schema.names)) + b"\n"
    yield from spread(_csv_lines, _batches(table))


def json_chunks(table: TableStream, spread: Spread) -> Iterator[bytes]:
    yield b'{"items": ['
    for number, rows in enumerate(spread(_json_rows, _batches(table))):
        if number:
            yield b",\n"
        yield rows
    yield b"]}"


def _batches(table: TableStream) -> Iterator[pa.Table]:
    """Each column of a batch costs a few calls, so a wide table takes larger batches."""
    return table.batches(2**19 if len(table.schema) < 100 else 2**21)


def _csv_header(names: list[str]) -> list[bytes]:
    import polars as pl

    return [b'"' + name.replace('"', '""').encode() + b'"' for name in _defused(pl.Series(names, dtype=pl.String))]


def _csv_lines(batch: pa.Table) -> bytes:
    import polars as pl

    columns = [_plain_numbers(values) for values in flat_columns(batch)]
    frame = pl.DataFrame(pa.table(columns, [str(number) for number in range(len(columns))]))
    frame = frame.with_columns(_defused(frame[name]) for name, kind in frame.schema.items() if kind == pl.String)
    sink = io.BytesIO()
    frame.write_csv(sink, include_header=False, quote_style="non_numeric", datetime_format="%Y-%m-%d %H:%M:%S%.f")
    return sink.getvalue()


def _plain_numbers(values: pa.Array) -> pa.Array:
    """Counts and codes are often stored as floats, and would end in `.0`."""
    if not pa.types.is_floating(values.type):
        return values
    sizes = abs(values.to_numpy(zero_copy_only=False))
    return values if (np.trunc(sizes) < sizes).any() or (sizes > 2**53).any() else values.cast(pa.int64())


def _defused(text: "pl.Series") -> "pl.Series":
    """Puts an apostrophe before text that a spreadsheet would run. A signed number is no formula."""
    risky = text.str.contains(r"^(?:[\s\p{Z}]*[-=+@＝＋－＠]|[\t\r])")
    if not risky.any():
        return text
    formula = risky & ~text.str.contains(r"^-[0-9]+(?:\.[0-9]+)?$")
    return ("'" + text).zip_with(formula, text).alias(text.name)


def _json_rows(batch: pa.Table) -> bytes:
    import polars as pl

    batch = pa.table([as_fields(values) or values for values in map(whole, batch.columns)], batch.column_names)
    kinds = batch.schema.types
    if not all(_is_plain(kind) or (pa.types.is_timestamp(kind) and not kind.tz) for kind in kinds):
        return as_json(batch.to_pylist(maps_as_pydicts="strict"))[1:-1].encode()
    frame = pl.DataFrame(batch.cast(pa.schema(field.with_type(_decoded(field.type)) for field in batch.schema)))
    sink = io.BytesIO()
    frame.with_columns(pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%.f")).write_json(sink)
    return bytes(sink.getbuffer()[1:-1])


def _is_plain(kind: pa.DataType) -> bool:
    """Whether Polars spells it in JSON as the rest of the API does."""
    if is_list(kind) or pa.types.is_dictionary(kind):
        return _is_plain(kind.value_type)
    if pa.types.is_struct(kind):
        return all(pa.types.is_floating(field.type) or field.type == pa.string() for field in kind)
    others = (pa.null(), pa.bool_(), pa.string(), pa.large_string(), pa.date32())
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind in others


def _decoded(kind: pa.DataType) -> pa.DataType:
    """Polars would keep encoded text in one table for the whole process."""
    if is_list(kind):
        return pa.large_list(_decoded(kind.value_type))
    return kind.value_type if pa.types.is_dictionary(kind) else kind
