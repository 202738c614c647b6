"""A user's own rows with their segments, and segments' names in any table.

Both are made as a table is read. So nothing is copied, and a rename shows at once.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Dataset
from pithead.data.export import TableStream, dataset_stream
from pithead.engine.workspace import Workspace
from pithead.mining.results import Table, beside, segment_name

LABELLED, ASSIGNMENTS = "labelled", "assignments"

_NAME_COLUMNS = {"cluster": "segment", "from_cluster": "from_segment", "to_cluster": "to_segment"}


@dataclass(frozen=True)
class Labelled(Table):
    """Describes the table `labelled`. Its parts are those of the assignments, which lack the rows a job left out."""

    dataset_rows: int = 0

    @property
    def rows(self) -> int:
        return self.dataset_rows


def with_labelled(tables: Mapping[str, Table], dataset_rows: int) -> dict[str, Table]:
    """A clustering's tables, with `labelled` first."""
    about = "Every row of your data, with its segment. A row that the job left out has none."
    return {LABELLED: Labelled("Your rows", tables[ASSIGNMENTS].parts, about, dataset_rows=dataset_rows), **tables}


def labelled_stream(space: Workspace, data: Dataset, assignments: Table, names: Mapping[int, str]) -> TableStream:
    rows = dataset_stream(space, data)
    columns = [*beside(("cluster", "segment"), data.names), "cluster", "segment"]
    schema = pa.schema(zip(columns, [*rows.schema.types, pa.int32(), pa.string()], strict=True))

    def read() -> Iterator[pa.Table]:
        # Both come in the order of the rows, so only the assignments of one partition are held.
        parts = (space.read_range(part, ["row", "cluster"]) for part in assignments.parts if part.rows)
        held, start = next(parts, pa.table({"row": np.zeros(0, int), "cluster": np.zeros(0, np.int32)})), 0
        for table in rows.read():
            clusters, missing = np.zeros(len(table), np.int32), np.ones(len(table), bool)
            while True:
                offsets = held["row"].to_numpy() - start
                here = offsets[: np.searchsorted(offsets, len(table))]
                clusters[here], missing[here] = held["cluster"][: len(here)].to_numpy(), False
                held = held.slice(len(here))
                if len(held) or (following := next(parts, None)) is None:
                    break
                held = following
            start += len(table)
            numbers = pa.array(clusters, mask=missing)
            yield pa.table([*table.columns, numbers, _spelled(numbers, names)], schema=schema)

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
