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
    """Stores one partition's rows as one file: where each bucket's batch starts, then the batches."""
    codes, keys = encoded(rows.column(by))
    hashes = np.fromiter(map(xxhash.xxh32_intdigest, keys.cast(pa.binary()).to_pylist()), np.int64, len(keys))
    bucket = (hashes % buckets)[codes]
    rows = rows.take(np.argsort(bucket, kind="stable"))
    sizes = np.bincount(bucket, minlength=buckets)
    messages = [_packed(rows.slice(end - size, size)) for end, size in zip(sizes.cumsum(), sizes, strict=True)]
    starts = 8 * buckets + np.cumsum([0, *map(len, messages[:-1])], dtype=np.int64)
    return space.put_bytes(".buckets", starts.tobytes(), *messages)


def gather(space: Workspace, files: Sequence[str], bucket: int) -> pa.RecordBatch:
    """One bucket's rows, in the dataset's order. Encoded text is numbered in the order it first appears."""
    batches = []
    for key in files:
        with pa.memory_map(str(space.storage.path(key))) as mapped:
            mapped.seek(np.frombuffer(mapped.read_at(8, 8 * bucket), np.int64)[0])
            batches.append(pa.ipc.open_stream(mapped).read_next_batch())
    return pa.concat_batches(batches)


def _packed(rows: pa.RecordBatch) -> pa.Buffer:
    """An Arrow stream whose dictionaries hold only what these rows use, so no bucket reads another's text."""
    for at, column in enumerate(rows.columns):
        if pa.types.is_dictionary(column.type):
            used = column.indices.dictionary_encode()
            column = pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary), safe=False)
            rows = rows.set_column(at, rows.schema.names[at], column)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_batch(rows)
    return sink.getvalue()
