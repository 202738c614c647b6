"""Datasets made from datasets: with a result's labels added, or cut to the latest days."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pithead.data.dataset import Column, Dataset, Note, Partition
from pithead.data.dates import TIMESTAMP, spell_dates
from pithead.data.profile import profiled
from pithead.data.rows import Rows, write_partition
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Part, Workspace
from pithead.errors import InputError

_DAY = 86_400 * 10**6
_NEVER = -(2**62)


def with_labels(runner: Runner, data: Dataset, table_parts: Sequence[Part], columns: Sequence[str]) -> Dataset:
    """`data` and some columns of a result table, joined on the table's `row`. Only the new columns are written."""
    if data.layout != "table":
        raise InputError(f"Labels can be added to a table, but this dataset holds {data.layout}.")
    taken = {name.lower() for name in data.names}
    names = {}
    for column in columns:
        name, copy = column, 1
        while name.lower() in taken:
            copy += 1
            name = f"{column}_{copy}"
        taken.add(name.lower())
        names[column] = name

    with runner.stage("Joining labels", 0, 0.7):
        spans = runner.map(_row_span, table_parts, list(columns))
        ends = [*(partition.start for partition in data.partitions[1:]), 2**62]
        work = [
            (
                partition,
                [p for p, (low, high) in zip(table_parts, spans, strict=True) if partition.start <= high and low < end],
            )
            for partition, end in zip(data.partitions, ends, strict=True)
        ]
        files = runner.map(_label_partition, work, names)
    partitions = tuple(replace(old, files=old.files + new) for old, new in zip(data.partitions, files, strict=True))
    with runner.stage("Profiling columns", 0.7, 1):
        added = profiled(runner, partitions, [Column(name, "category") for name in names.values()])
    notes = [Note(f'Rows that the result leaves out have a gap in "{new.name}"', new.gaps) for new in added if new.gaps]
    return replace(
        data,
        columns=data.columns + added,
        partitions=partitions,
        header=True,
        cells=data.rows * (len(data.columns) + len(added)),
        receipt=(*data.receipt, *notes),
    )


@step
def _row_span(space: Workspace, part: Part, columns: list[str]) -> tuple[int, int]:
    present = pq.read_schema(space.storage.path(part.key)).names
    for name in ("row", *columns):
        if name not in present:
            raise InputError(f'The result table has no column "{name}". It has: {", ".join(present)}.', "columns")
    rows = space.read_range(part, ["row"]).column(0).to_numpy()
    return (int(rows.min()), int(rows.max())) if len(rows) else (0, -1)


@step
def _label_partition(space: Workspace, work: tuple[Partition, list[Part]], names: dict[str, str]) -> tuple[str, ...]:
    partition, parts = work
    # A file of a view has a row for each stored row, whether that takes part or not.
    stored = partition.rows if partition.kept is None else int(space.array(partition.kept).max(initial=-1)) + 1
    if parts and stored:
        wanted = [("row", ">=", partition.start), ("row", "<", partition.start + stored)]
        read = list(dict.fromkeys(["row", *names]))
        table = pa.concat_tables(
            pq.read_table(space.storage.path(part.key), columns=read, filters=wanted, use_threads=False)
            for part in parts
        )
        at = pc.index_in(pa.array(partition.start + np.arange(stored)), table["row"].cast(pa.int64()).combine_chunks())
        labels = {name: table[column].take(at).cast(pa.string()) for column, name in names.items()}
    else:
        labels = dict.fromkeys(names.values(), pa.nulls(stored, pa.string()))
    return write_partition(space, pa.table({}), pa.table(labels))


def trailing_window(runner: Runner, data: Dataset, date_column: str, days: float) -> Dataset:
    """A view of the rows within `days` of the newest date, that limit included."""
    data.column(date_column, "date_column")
    newest = runner.fold(_newest, max, data.partitions, date_column)
    if newest == _NEVER:
        raise InputError(f'"{date_column}" holds no dates. Choose a column of dates for the window.', "date_column")
    oldest = max(newest - round(days * _DAY), _NEVER + 1)
    partitions, undated = zip(*runner.map(_since, data.partitions, date_column, oldest), strict=True)
    rows = sum(partition.rows for partition in partitions)
    [latest] = spell_dates(pa.array([newest], TIMESTAMP)).to_pylist()
    notes = (
        Note(f"Rows more than {days:g} days before {latest} were left out", data.rows - rows - sum(undated)),
        Note(f'Rows with no date in "{date_column}" were left out', sum(undated)),
    )
    return replace(
        data,
        columns=profiled(runner, partitions, data.columns),
        partitions=partitions,
        cells=data.cells * rows // data.rows,
        receipt=(*data.receipt, *(note for note in notes if note.count)),
    )


def _times(space: Workspace, partition: Partition, column: str) -> np.ndarray:
    return np.asarray(Rows.of(space, partition, once=True).date(column).cast(pa.int64()).fill_null(_NEVER))


@step
def _newest(space: Workspace, partition: Partition, column: str) -> int:
    return int(_times(space, partition, column).max(initial=_NEVER))


@step
def _since(space: Workspace, partition: Partition, column: str, oldest: int) -> tuple[Partition, int]:
    times = _times(space, partition, column)
    return partition.where(space, times >= oldest), int((times == _NEVER).sum())
