"""A user's own rows with their segments or scores, and segments' names in any table.

Both are made as a table is read. So nothing is copied, and a rename shows at once.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Dataset
from pithead.data.export import TableStream, dataset_stream, stored_stream
from pithead.engine.workspace import Workspace
from pithead.mining.results import Table, beside, segment_name

LABELLED, ASSIGNMENTS, SCORES = "labelled", "assignments", "scores"

_NAME_COLUMNS = {"cluster": "segment", "from_cluster": "from_segment", "to_cluster": "to_segment"}


@dataclass(frozen=True)
class Labelled(Table):
    """Describes the table `labelled`. Its parts are those of its source, which lack the rows a job left out."""

    dataset_rows: int = 0
    added: tuple[str, ...] = ()
    """The source's columns that follow the user's."""

    @property
    def rows(self) -> int:
        return self.dataset_rows


def source_of_labels(tables: Collection[str]) -> str | None:
    """The table of a fit from which `labelled` is made, if any."""
    return next((name for name in (ASSIGNMENTS, SCORES) if name in tables and LABELLED not in tables), None)


def with_labelled(tables: Mapping[str, Table], dataset_rows: int) -> dict[str, Table]:
    """A fit's tables, with `labelled` first if it has a source."""
    if (source := source_of_labels(tables)) is None:
        return dict(tables)
    what, added = ("score", ("score", "rank", "unusual", "reasons")) if source == SCORES else ("segment", ("cluster",))
    about = f"Every row of your data, with its {what}. A row that the job left out has none."
    order = tables[source].order if source == SCORES else ()
    own = Labelled("Your rows", tables[source].parts, about, order, dataset_rows=dataset_rows, added=added)
    return {LABELLED: own, **tables}


def labelled_stream(space: Workspace, data: Dataset, labelled: Labelled, names: Mapping[int, str]) -> TableStream:
    rows, wanted = dataset_stream(space, data), ["row", *labelled.added]
    nothing = stored_stream(space.storage, labelled.parts).schema.empty_table().select(wanted)
    own = with_names(nothing.drop_columns("row"), names).schema
    columns = [*beside(own.names, data.names), *own.names]
    schema = pa.schema(zip(columns, [*rows.schema.types, *own.types], strict=True))

    def read() -> Iterator[pa.Table]:
        # Both come in the order of the rows, so only the labels of one partition are held.
        parts = (space.read_range(part, wanted) for part in labelled.parts if part.rows)
        held, start = nothing, 0
        for table in rows.read():
            found = []
            while True:
                found.append(held.slice(0, np.searchsorted(held["row"].to_numpy(), start + len(table))))
                held = held.slice(len(found[-1]))
                if len(held) or (following := next(parts, None)) is None:
                    break
                held = following
            labels = pa.concat_tables(found)
            if len(labels) < len(table):
                labels = labels.take(pc.index_in(np.arange(start, start + len(table)), labels["row"]))
            start += len(table)
            yield pa.table([*table.columns, *with_names(labels.drop_columns("row"), names).columns], schema=schema)

    return TableStream(schema, rows.rows, read)


def name_columns(schema: pa.Schema) -> dict[str, str]:
    """For each column of cluster numbers, the one for their names. A user's own numbers are floats."""
    whole = {column.name for column in schema if pa.types.is_integer(column.type)}
    return {numbers: names for numbers, names in _NAME_COLUMNS.items() if numbers in whole}


def with_names(table: pa.Table, names: Mapping[int, str]) -> pa.Table:
    """Puts the segments' names after each column of cluster numbers."""
    added = name_columns(table.schema)
    table = table.rename_columns(beside(added.values(), table.column_names))
    for column, name in added.items():
        table = table.add_column(table.column_names.index(column) + 1, name, _spelled(table[column], names))
    return table


def named_stream(stream: TableStream, names: Mapping[int, str], outdated: Sequence[str] = ()) -> TableStream:
    """`outdated` columns hold the names as they were when the table was stored."""

    def named(table: pa.Table) -> pa.Table:
        return with_names(table.drop_columns(list(outdated)), names)

    return TableStream(named(stream.schema.empty_table()).schema, stream.rows, lambda: map(named, stream.read()))


def _spelled(numbers: pa.Array | pa.ChunkedArray, names: Mapping[int, str]) -> pa.Array | pa.ChunkedArray:
    found = numbers.unique().drop_null()
    spelled = pa.array([names.get(number) or segment_name(number) for number in found.to_pylist()], pa.string())
    return spelled.take(pc.index_in(numbers, found))
