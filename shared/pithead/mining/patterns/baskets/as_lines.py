"""Turns a table into a dataset with one basket a line, for a model to score."""

from dataclasses import replace
from itertools import accumulate

import pyarrow as pa

from pithead.data.dataset import ITEMS, Column, Dataset, Partition
from pithead.data.rows import Rows, is_text, write_partition
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.contract import Task
from pithead.mining.patterns.baskets.params import BasketParams
from pithead.mining.patterns.baskets.partitions import BasketPartition
from pithead.mining.patterns.baskets.read import read_baskets
from pithead.mining.patterns.baskets.shapes import Long, Shape, Wide
from pithead.mining.results import beside


def as_lines(runner: Runner, data: Dataset, trained_on: Shape) -> Dataset:
    """The table is read as the training data was if it has those columns, and otherwise as it seems to be."""
    if data.layout != "table":
        return data
    try:
        baskets = read_baskets(Task(data, _params_for(data, trained_on), runner), like=trained_on)
    except InputError as error:
        if error.field == "dataset":
            raise
        advice = "Give it the same columns, or one basket a line."
        raise InputError(f"This file's baskets cannot be told. In the training data: {trained_on} {advice}") from None
    # A basket that was one row keeps that row's columns. One that was many lines keeps only its id.
    kept = (
        replace(data, columns=(Column(baskets.shape.basket, "identifier"),))
        if isinstance(baskets.shape, Long)
        else data
    )
    names = beside([ITEMS], kept.names)
    files = runner.map(
        store_lines, baskets.partitions, runner.space.put(baskets.keys), kept.schema.empty_table(), names
    )
    starts = [0, *accumulate(partition.baskets for partition in baskets.partitions)]
    partitions = [Partition(at, starts[at], own.baskets, files[at]) for at, own in enumerate(baskets.partitions)]
    columns = (
        *(Column(name, old.type) for name, old in zip(names, kept.columns, strict=True)),
        Column(ITEMS, "category"),
    )
    return replace(data, layout="baskets", columns=columns, partitions=tuple(partitions))


@step
def store_lines(
    space: Workspace, partition: BasketPartition, keys: str, kept: pa.Table, names: list[str]
) -> tuple[str, ...]:
    offsets, items = partition.arrays(space)
    lines = pa.ListArray.from_arrays(offsets.astype("int32"), space.get(keys).take(items))
    if isinstance(partition.origin, str):
        table = pa.table([partition.labels(space)], names)
    else:
        table = Rows.of(space, partition.origin).table(kept.schema).rename_columns(names)
    texts = [column.name for column in table.schema if is_text(column.type)]
    return write_partition(space, table.append_column(ITEMS, lines).drop_columns(texts), table.select(texts))


def _params_for(data: Dataset, shape: Shape) -> BasketParams:
    if isinstance(shape, Long) and {shape.basket, shape.item} <= set(data.names):
        quantity = shape.quantity if shape.quantity in data.names else None
        return BasketParams(
            basket=shape.basket, item=shape.item, quantity=quantity, item_separator=shape.item_separator
        )
    # The column to be suggested may well be missing. Without a header, no column is like another file's.
    shared = [name for name in shape.columns if name in data.names] if isinstance(shape, Wide) else []
    if isinstance(shape, Wide) and shared and (data.header or shape.form != "lines"):
        return BasketParams(baskets_from=shape.form, columns=shared)
    return BasketParams()
