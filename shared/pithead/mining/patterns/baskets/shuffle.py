"""Brings together the rows that share a key, wherever in the dataset they are."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import xxhash

from pithead.data.dataset import Dataset
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.baskets.drafts import encoded

_PARTITIONS_A_BUCKET = 2


def bucket_count(data: Dataset) -> int:
    return -(-len(data.partitions) // _PARTITIONS_A_BUCKET)


def scatter(space: Workspace, rows: pa.RecordBatch, by: str, buckets: int) -> str:
    """Stores one partition's rows as one file, with a batch for each bucket."""
    codes, keys = encoded(rows.column(by))
    hashes = np.fromiter(map(xxhash.xxh32_intdigest, keys.cast(pa.binary()).to_pylist()), np.int64, len(keys))
    bucket = (hashes % buckets)[codes]
    rows = rows.take(np.argsort(bucket, kind="stable"))
    sizes = np.bincount(bucket, minlength=buckets)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, rows.schema) as writer:
        for end, size in zip(sizes.cumsum(), sizes, strict=True):
            writer.write_batch(rows.slice(end - size, size))
    return space.put_bytes(".arrow", sink.getvalue())


def gather(space: Workspace, files: Sequence[str], bucket: int) -> pa.RecordBatch:
    """One bucket's rows, in the dataset's order."""
    batches = []
    for key in files:
        with pa.memory_map(str(space.storage.path(key))) as mapped:
            batches.append(pa.ipc.open_file(mapped).get_batch(bucket))
    return pa.concat_batches(batches)
