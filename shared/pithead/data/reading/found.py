"""What the steps of reading hand back: files, their stored partitions, and what each column holds."""

from dataclasses import field
from typing import Any

import numpy as np

from pithead.data.dataset import ColumnType, Layout, Note, Partition
from pithead.data.reading.convert import ConvertedColumn
from pithead.data.reading.receipt import Receipt
from pithead.data.rows import Rows
from pithead.engine.arrays import Ints
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace

ColumnKey = tuple[bool, str]
"""Whether its file has a header, and its name there."""


@record
class File:
    name: str
    layout: Layout = "table"
    header: bool = True
    names: tuple[str, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)
    unnamed: tuple[str, ...] = ()
    declared: dict[str, ColumnType] = field(default_factory=dict)
    native: frozenset[str] = frozenset()
    summed: frozenset[int] = frozenset()
    """The positions of the columns that a row of totals would add up. None, in a form that has no such rows."""
    sheets: tuple[str, ...] = ()
    header_in_doubt: bool = False


@record
class ParsedPartition:
    file: int
    rows: int
    cells: int
    files: tuple[str, ...]
    lines: str | int
    """The key of its rows' numbers in the file or, if they count up, the first."""
    unit: str
    typed_input: bool = False
    """Whether its numbers and dates came as such, and not as text."""
    may_hold_totals: bool = False

    def open(self, space: Workspace) -> Rows:
        return Rows.of(space, Partition(0, 0, self.rows, self.files), once=True)

    def numbers(self, space: Workspace) -> Ints:
        return self.lines + np.arange(self.rows) if isinstance(self.lines, int) else space.array(self.lines)


def place_in(space: Workspace, partition: ParsedPartition, origin: str, row: int) -> str:
    number = partition.lines + row if isinstance(partition.lines, int) else partition.numbers(space)[row]
    return f"{partition.unit} {number:,}" + (origin and f" of {origin}")


@record
class Found:
    files: dict[int, File] = field(default_factory=dict)
    partitions: tuple[ParsedPartition, ...] = ()
    columns: dict[ColumnKey, ConvertedColumn] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()

    def __add__(self, later: "Found") -> "Found":
        columns, receipt = dict(self.columns), Receipt()
        for key, column in later.columns.items():
            columns[key] = columns[key] + column if key in columns else column
        receipt.extend(self.notes + later.notes)
        return Found(self.files | later.files, self.partitions + later.partitions, columns, receipt.notes)
