"""Reads stored originals into partitions."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pithead.data.dataset import Column, ColumnType, Dataset, Layout, Partition
from pithead.data.reading.options import Limits, ReadOptions, Source
from pithead.data.rows import write_partition
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace


def read_dataset(runner: Runner, sources: Sequence[Source], options: ReadOptions, limits: Limits) -> Dataset:
    [dataset] = runner.map(read_parquet, [sources[0]], limits)
    return dataset


@step
def read_parquet(space: Workspace, source: Source, limits: Limits) -> Dataset:
    table = pq.read_table(space.storage.path(source.key))
    typed, as_typed, columns = {}, {}, []
    layout: Layout = "table"
    for name, values in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_list(values.type):
            layout = "sequences" if pa.types.is_list(values.type.value_type) else "baskets"
            typed[name] = values
            columns.append(Column(name, "category"))
            continue
        kind: ColumnType = "identifier" if name == "id" or name.endswith("_id") else "category"
        low = high = None
        if kind != "identifier" and (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
            kind, typed[name] = "number", values.cast(pa.float64()).fill_null(float("nan"))
            low, high = pc.min_max(typed[name]).as_py().values()
        elif pa.types.is_timestamp(values.type):
            kind, typed[name] = "date", values.cast(pa.timestamp("us"))
        else:
            as_typed[name] = values.cast(pa.string())
        columns.append(Column(name, kind, values.null_count, pc.count_distinct(values).as_py(), False, low, high))
    size = min(limits.partition_rows, max(1, limits.partition_cells // table.num_columns))
    partitions = [
        Partition(
            index,
            start,
            min(size, len(table) - start),
            write_partition(space, pa.table(typed).slice(start, size), pa.table(as_typed).slice(start, size)),
        )
        for index, start in enumerate(range(0, len(table), size))
    ]
    return Dataset(layout, tuple(columns), tuple(partitions), layout == "table", len(table) * table.num_columns)
