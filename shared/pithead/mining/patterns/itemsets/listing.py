"""Writes the table of itemsets, a batch to a part, and notes what the overview needs on the way."""

from itertools import zip_longest

import numpy as np
import pyarrow as pa

from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.patterns.itemsets.found import Batch

SHOWN = 12


@record
class Listing:
    parts: tuple[Part, ...]
    by_length: list[int]
    commonest: list[tuple[int, list[int]]]
    """The count and item codes of the most frequent itemsets of two or more items."""


@step
def write_batch(space: Workspace, batch: Batch, names: str, baskets: int) -> Listing:
    offsets, items, counts = batch.arrays(space)
    # Parquet takes the codes as they are. Without Arrow's own schema in the file, readers get plain text.
    text = pa.DictionaryArray.from_arrays(items, space.get(names), safe=False)
    lists = pa.ListArray.from_arrays(offsets.astype(np.int32), text)
    part = space.write_part(
        pa.table({"items": lists, "count": counts, "support": counts / baskets}),
        store_schema=False,
        write_statistics=False,
    )

    lengths = np.diff(offsets)
    rows = np.flatnonzero(lengths > 1)
    if len(rows) > SHOWN:
        rows = rows[counts[rows] >= np.partition(counts[rows], -SHOWN)[-SHOWN]]
    rows = rows[np.argsort(-counts[rows], kind="stable")[:SHOWN]]
    commonest = [(int(counts[row]), items[offsets[row] : offsets[row + 1]].tolist()) for row in rows]
    return Listing((part,), np.bincount(lengths).tolist(), commonest)


def merge_listings(first: Listing, second: Listing) -> Listing:
    by_length = [sum(both) for both in zip_longest(first.by_length, second.by_length, fillvalue=0)]
    commonest = sorted(first.commonest + second.commonest, key=lambda itemset: -itemset[0])
    return Listing(first.parts + second.parts, by_length, commonest[:SHOWN])
