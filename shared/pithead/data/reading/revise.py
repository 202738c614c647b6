"""Steps that go back to stored partitions, where what a partition did by itself does not hold for the whole file.

A stored partition gives back the text of every cell, so the original is parsed only once.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from pithead.data.reading.column_types import Hints, Reading
from pithead.data.reading.convert import Converter
from pithead.data.reading.found import File, Found, ParsedPartition, place_in
from pithead.data.reading.intake import Request, store_table
from pithead.data.reading.receipt import Receipt, brief
from pithead.data.reading.totals import Ledger, ledger
from pithead.data.rows import Rows, write_partition
from pithead.engine.arrays import Ints
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace


@step
def sum_up(space: Workspace, item: tuple[ParsedPartition, File, bool]) -> Ledger:
    partition, file, last = item
    rows = partition.open(space)
    table = pa.table({name: _summable(rows, name) for name in file.names})
    return ledger(table, partition.numbers(space), file.summed, last)


def _summable(rows: Rows, name: str) -> pa.Array:
    if name not in rows.as_typed:
        return pa.array(rows.number(name), from_pandas=True)
    return rows.text(name) if name in rows.typed else rows.as_typed[name]()


@step
def without_totals(space: Workspace, item: tuple[ParsedPartition, File, Ints], request: Request) -> Found:
    partition, file, totals = item
    rows, lines, receipt = partition.open(space), partition.numbers(space), Receipt()
    table, kept = pa.table({name: rows.text(name) for name in file.names}), ~np.isin(lines, totals)
    origin = f"{file.name}, " * request.several
    shown = (
        f"{origin}line {lines[at]}: {brief(', '.join(filter(None, table[at : at + 1].to_pylist()[0].values())))}"
        for at in np.flatnonzero(~kept)
    )
    receipt.add("Totals were left out", len(kept) - int(kept.sum()), examples=shown)
    found = (
        store_table(space, table.filter(kept), lines[kept], partition.unit, partition.file, file, request)
        if kept.any()
        else Found()
    )
    return replace(found, notes=receipt.notes)


@step
def convert_again(
    space: Workspace,
    item: tuple[ParsedPartition, dict[str, str], str],
    names: list[str],
    readings: dict[str, Reading],
    hints: Hints,
) -> Found:
    """Stores a partition under the dataset's `names`, with some columns read in other ways."""
    partition, own_names, origin = item
    rows = partition.open(space)
    converter = Converter(hints, partial(place_in, space, partition, origin))
    converted = converter.convert(
        {name: _cells(rows, own_names.get(name, ""), partition) for name in readings}, readings
    )
    typed, texts = (
        pa.table({name: stored[name]() for name in names if name in stored and name not in readings} | made)
        for stored, made in [(rows.typed, converter.typed), (rows.as_typed, converter.texts)]
    )
    partition = replace(partition, files=write_partition(space, typed, texts))
    return Found(partitions=(partition,), columns={(True, name): column for name, column in converted.items()})


def _cells(rows: Rows, name: str, partition: ParsedPartition) -> pa.Array:
    came_typed = partition.typed_input and name in rows.typed and name not in rows.as_typed
    return rows.typed[name]() if came_typed else rows.text(name)
