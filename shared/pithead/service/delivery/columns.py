"""A table's columns as a database takes them: their names, types and values."""

from collections.abc import Callable, Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh32_hexdigest

from pithead.data.export.cells import flat_columns, is_list
from pithead.errors import InputError

LEDGER = "pithead_deliveries"
"""The table that takes an append's key, in the same transaction as its rows."""
LEDGER_COLUMNS = "target text, key text, delivered_at timestamp DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (target, key)"
MARK = "Delivered by Pithead."
"""In the comment of a table that Pithead created. It goes when the table does."""

_TYPES: tuple[tuple[Callable[[pa.DataType], bool], str], ...] = (
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_integer, "bigint"),
    (pa.types.is_float32, "real"),
    (pa.types.is_floating, "double precision"),
    (pa.types.is_decimal, "numeric"),
    (pa.types.is_date, "date"),
    (pa.types.is_time, "time without time zone"),
    (pa.types.is_nested, "jsonb"),
)


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def definitions(columns: dict[str, str]) -> str:
    return ", ".join(f"{quoted(name)} {kind}" for name, kind in columns.items())


def type_of(kind: pa.DataType) -> str:
    """As PostgreSQL spells it."""
    if pa.types.is_dictionary(kind):
        return type_of(kind.value_type)
    if pa.types.is_timestamp(kind):
        return f"timestamp {'with' if kind.tz else 'without'} time zone"
    if is_list(kind) and not pa.types.is_nested(kind.value_type):
        return f"{type_of(kind.value_type)}[]"
    return next((name for fits, name in _TYPES if fits(kind)), "text")


def distinct_names(
    names: Iterable[str], most_bytes: int, reserved: Collection[str] = (), fold: Callable[[str], str] = str
) -> list[str]:
    """A long name is cut. One that then clashes gets a suffix made from it, and so the same in each delivery."""

    def cut(name: str, size: int) -> str:
        return name.encode()[:size].decode(errors="ignore")

    taken, distinct = {"", *reserved}, []
    for name in names:
        fitted = cut(name, most_bytes)
        while fold(fitted) in taken:
            fitted = f"{cut(name, most_bytes - 9)}_{xxh32_hexdigest((name + fitted).encode())}"
        taken.add(fold(fitted))
        distinct.append(fitted)
    return distinct


def changed_names(own: Sequence[str], fitted: Iterable[str]) -> dict[str, str]:
    return {name: new for name, new in zip(own, fitted, strict=True) if name != new}


def require_columns(target: str, missing: Sequence[str]) -> None:
    if missing:
        listed = ", ".join(f'"{name}"' for name in missing[:5]) + " and more" * (len(missing) > 5)
        raise InputError(f'"{target}" has no column for {listed}. Add what it lacks, or replace it.', "target")


def cells(values: pa.Array) -> pa.Array:
    """One plain value for each row. What is nested becomes JSON, and a time with a zone is given in UTC."""
    if not is_list(values.type):
        return flat_columns(pa.table([values], ["value"]))[0]
    import polars as pl

    # Polars spells only records as JSON.
    records = pl.Series(pa.StructArray.from_arrays([values], ["v"])).struct.json_encode()
    text = records.str.strip_prefix('{"v":').str.strip_suffix("}").to_arrow().cast(pa.string())
    return pc.if_else(values.is_valid(), text, None)
