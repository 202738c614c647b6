"""Cuts the rows of one file into stored pieces, which become partitions once their columns have types."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import ColumnType, Layout, Note, Partition
from pithead.data.reading.options import Limits
from pithead.data.reading.receipt import Receipt, brief
from pithead.data.rows import Rows, write_partition
from pithead.engine.arrays import Ints
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace
from pithead.errors import InputError

_NAME_LENGTH = 300


@record
class Piece:
    rows: int
    cells: int
    files: tuple[str, ...]
    names: dict[str, str]
    """For each of the dataset's columns that it has, the name it is stored under."""
    lines: str | int
    """The key of its rows' line numbers or, in a form without lines, the number of its first row."""
    origin: str = ""
    """Its file's name, if there are several."""
    native: tuple[str, ...] = ()
    """Stored columns in which `1.234` came as a number, and not as text that may mean thousands."""
    spare: bool = False
    """Whether its files hold columns that the dataset leaves out."""

    def open(self, space: Workspace) -> Rows:
        stored = Rows.of(space, Partition(0, 0, self.rows, self.files), once=True)
        typed, as_typed = (
            {name: loaders[own] for name, own in self.names.items() if own in loaders}
            for loaders in (stored.typed, stored.as_typed)
        )
        return Rows(stored.positions, typed, as_typed)

    def place(self, space: Workspace, row: int) -> str:
        where = f"row {self.lines + row:,}" if isinstance(self.lines, int) else f"line {space.array(self.lines)[row]:,}"
        return f"{where} of {self.origin}" if self.origin else where


@record
class Split:
    """What was found in one file, or in one stretch of a Parquet file."""

    name: str
    layout: Layout
    header: bool
    pieces: tuple[Piece, ...]
    reading: dict[str, Any]
    notes: tuple[Note, ...]
    unnamed: tuple[str, ...] = ()
    declared: dict[str, ColumnType] = field(default_factory=dict)
    sheets: tuple[str, ...] = ()
    header_in_doubt: bool = False

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for piece in self.pieces for name in piece.names))


class Intake:
    """Where the reader of a form puts its rows, and what it learns about them."""

    def __init__(self, space: Workspace, limits: Limits) -> None:
        self.space, self.limits = space, limits
        self.layout: Layout = "table"
        self.header = True
        self.header_in_doubt = False
        self.names: list[str] = []
        self.native: set[str] = set()
        self.reading: dict[str, Any] = {}
        self.receipt = Receipt()
        self.unnamed: list[str] = []
        self.declared: dict[str, ColumnType] = {}
        self.sheets: list[str] = []
        self.next_row = 1
        self._pieces: list[Piece] = []
        self._waiting: list[tuple[pa.Table, Ints | None]] = []
        self._rows = 0
        self._load = 0.0

    def add(self, table: pa.Table, lines: Ints | None = None) -> None:
        """Takes rows whose columns are text, float64, timestamps, or the one list of a basket or sequence."""
        if not len(table):
            return
        if self._waiting and table.schema != self._waiting[-1][0].schema:
            self._store()
        loads = np.cumsum(self._loads(table))
        done = 0
        while done < len(table):
            before = float(loads[done - 1]) if done else 0.0
            fitting = int(np.searchsorted(loads, before + 1 - self._load + 1e-9, "right"))
            end = min(max(fitting, done + (not self._rows)), done + self.limits.partition_rows - self._rows)
            if end > done:
                self._waiting.append((table[done:end], None if lines is None else lines[done:end]))
                self._rows += end - done
                self._load += float(loads[end - 1]) - before
                done = end
            if done < len(table):
                self._store()

    def _loads(self, table: pa.Table) -> np.ndarray:
        """The share of a partition that each row takes."""
        limits = self.limits
        if self.layout != "table":
            return _item_counts(table.column(0).combine_chunks()) / limits.partition_items
        by_cells = table.num_columns / limits.partition_cells
        return np.full(len(table), max(by_cells, table.nbytes / len(table) / limits.partition_bytes))

    def _store(self) -> None:
        table = pa.concat_tables([table for table, _ in self._waiting])
        numbers = [lines for _, lines in self._waiting if lines is not None]
        lines = self.space.put_array(np.concatenate(numbers)) if numbers else self.next_row
        cells = len(table) * table.num_columns
        if self.layout != "table":
            lists = table.column(0).combine_chunks()
            cells = int(_item_counts(lists).sum())
            table = pa.table([_encoded(lists)], table.column_names)
        worded = [pa.types.is_string(kind) for kind in table.schema.types]
        typed, as_typed = (table.select([at for at, text in enumerate(worded) if text == want]) for want in (0, 1))
        files = write_partition(self.space, typed, as_typed)
        names = {name: name for name in table.column_names}
        self._pieces.append(Piece(len(table), cells, files, names, lines))
        self.next_row += len(table)
        self._waiting, self._rows, self._load = [], 0, 0.0

    def finish(self, name: str) -> Split:
        if self._waiting:
            self._store()
        return Split(
            name,
            self.layout,
            self.header and self.layout == "table",
            tuple(replace(piece, native=tuple(sorted(self.native))) for piece in self._pieces),
            self.reading,
            self.receipt.notes,
            tuple(self.unnamed),
            self.declared,
            tuple(self.sheets),
            self.header_in_doubt,
        )


def check_width(columns: int, limits: Limits) -> None:
    if columns > limits.columns:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {limits.columns:,}. Leave some out or, "
            "if each line is a basket, set the layout to baskets.",
            "layout",
        )


def _item_counts(lists: pa.ListArray) -> Ints:
    offsets: Ints = lists.offsets.to_numpy()
    if pa.types.is_list(lists.type.value_type):
        offsets = lists.values.offsets.to_numpy()[offsets]
    return np.diff(offsets)


def _encoded(lists: pa.ListArray) -> pa.ListArray:
    inner = lists.flatten()
    values = _encoded(inner) if pa.types.is_list(inner.type) else inner.dictionary_encode()
    return pa.ListArray.from_arrays(pc.subtract(lists.offsets, lists.offsets[0]), values)


def name_columns(header: Sequence[str | None], intake: Intake) -> list[str]:
    """Adds columns, each with a name of its own even to a spreadsheet or SQL, which ignore case."""
    names = intake.names
    check_width(len(names) + len(header), intake.limits)
    given = [" ".join((name or "").split())[:_NAME_LENGTH] for name in header]
    reserved = {name.lower() for name in given}
    taken = {name.lower() for name in names}
    copies: dict[str, int] = {}
    for position, name in enumerate(given, len(names) + 1):
        stem = own = name or f"column{position}"
        while own.lower() in taken or (own != name and own.lower() in reserved):
            copies[stem] = copies.get(stem, 1) + 1
            own = f"{stem}_{copies[stem]}"
        if not name:
            intake.unnamed.append(own)
        elif own != name:
            intake.receipt.add("Repeated column names were numbered", 1, "columns", [f"{brief(name)} → {brief(own)}"])
        taken.add(own.lower())
        names.append(own)
    return names
