"""Gives a piece its typed columns, and notes each cell that changes on the way."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from pithead.data.cells import is_gap, matches, read_numbers
from pithead.data.dataset import Column, Conventions, Note
from pithead.data.reading.pieces import Piece
from pithead.data.reading.receipt import Receipt, brief
from pithead.data.rows import Rows, write_partition
from pithead.engine.arrays import Bools
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace


@step
def convert(
    space: Workspace, piece: Piece, columns: list[Column], conventions: list[Conventions]
) -> tuple[tuple[str, ...], tuple[Note, ...]]:
    """The files of the piece's partition, and its lines of the receipt."""
    rows = piece.open(space)
    receipt = Receipt()
    made = {}

    def note(reason: str, marked: Bools, text: pa.Array) -> None:
        at = np.flatnonzero(marked).tolist()
        receipt.add(reason, len(at), "cells", (f"{piece.place(space, row)}: {brief(text[row].as_py())}" for row in at))

    for column, own in zip(columns, conventions, strict=True):
        name = column.name
        if column.type not in ("number", "date") or _is_stored_as(rows, column):
            continue
        text = rows.text(name)
        if column.type == "date":
            made[name] = replace(rows, conventions=own).date(name)
            lost = made[name].is_null().to_numpy(zero_copy_only=False)
            note(f'Numbers in "{name}" were read as dates', ~lost & matches(text, r"^\d+(\.\d+)?$"), text)
        else:
            numbers = read_numbers(text)
            made[name] = pa.array(values := numbers.settled(own.decimal))
            lost = np.isnan(values)
            if (dressed := ~lost & ~numbers.plain).any():
                signed = dressed & matches(text, r"[%\p{Sc}]|\pL\pL|[元円]")
                note(f'Currency and percent signs in "{name}" were dropped', signed, text)
        if lost.sum() > text.null_count:
            lost &= text.is_valid().to_numpy(zero_copy_only=False)
            gap = is_gap(text).to_numpy(zero_copy_only=False)
            note(f'Marks for a missing value in "{name}" became gaps', lost & gap, text)
            note(f'Cells in "{name}" that are no {column.type} became gaps', lost & ~gap, text)

    names = [column.name for column in columns]
    if piece.names == dict(zip(names, names, strict=True)) and not piece.spare and not made.keys() & rows.typed:
        return piece.files + write_partition(space, pa.table(made), pa.table({})), receipt.notes
    typed = {name: rows.typed[name]() for name in names if name in rows.typed} | made
    as_typed = {name: rows.text(name) for name in names if name not in rows.typed or name in made}
    return write_partition(space, pa.table(typed), pa.table(as_typed)), receipt.notes


def _is_stored_as(rows: Rows, column: Column) -> bool:
    return column.name in rows.typed and pa.types.is_timestamp(rows.typed[column.name]().type) == (
        column.type == "date"
    )
