"""Writes the table of itemsets, a partition to a part, and notes what the overview needs on the way."""

from itertools import zip_longest

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.patterns.itemsets.found import ItemsetPartition
from pithead.mining.patterns.itemsets.kernels.columns import code_counts
from pithead.mining.patterns.itemsets.parquet import DictionaryColumn, parquet_file

SHOWN = 12


@record
class ItemsetListing:
    parts: tuple[Part, ...]
    by_length: list[int]
    commonest: list[tuple[int, list[int]]]
    """The count and item codes of the most frequent itemsets of two or more items."""


@step
def write_partition(space: Workspace, partition: ItemsetPartition, names: str, baskets: int) -> ItemsetListing:
    offsets, items, counts = partition.arrays(space, fleeting=True)
    most = min(len(counts), baskets)
    table, distinct = np.zeros(4 * most + 1, np.int32), np.empty(most, np.int64)
    codes = np.empty(len(counts), np.int32)
    by_length = np.zeros(max([1, *(fragment.longest for fragment in partition.fragments)]) + 1, np.int64)
    distinct = distinct[: code_counts(offsets, counts, table, distinct, codes, by_length)]
    codes = codes.astype(np.min_scalar_type(len(distinct)))
    columns = {
        "items": DictionaryColumn(*_names_used(space.get(names), items), offsets),
        "count": DictionaryColumn(pa.array(distinct), codes),
        "support": DictionaryColumn(pa.array(distinct / baskets), codes),
    }
    part = Part(space.keep_bytes(".parquet", *parquet_file(columns, len(counts))), len(counts))

    highest = np.sort(distinct)[-SHOWN - by_length[1] :]
    rows = np.flatnonzero(counts >= highest.min(initial=baskets))
    rows = rows[offsets[rows + 1] - offsets[rows] > 1]
    rows = rows[np.argsort(-counts[rows], kind="stable")[:SHOWN]]
    commonest = [(int(counts[row]), items[offsets[row] : offsets[row + 1]].tolist()) for row in rows]
    return ItemsetListing((part,), by_length.tolist(), commonest)


def _names_used(names: pa.Array, items: Array) -> tuple[pa.Array, Array]:
    """Every part stores the names that it is given, so a long list is cut down to those that it needs."""
    if len(names) < 256:
        return names, items
    used = np.zeros(len(names), bool)
    used[items] = True
    return names.filter(used), (used.cumsum(dtype=np.int32) - 1).take(items)


@merge_step
def merge_listings(first: ItemsetListing, second: ItemsetListing) -> ItemsetListing:
    by_length = [sum(both) for both in zip_longest(first.by_length, second.by_length, fillvalue=0)]
    commonest = sorted(first.commonest + second.commonest, key=lambda itemset: -itemset[0])
    return ItemsetListing(first.parts + second.parts, by_length, commonest[:SHOWN])
