"""A name to show for each item, from a column that may spell it in several ways, or give two items one name."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def count_namings(items: pa.Array, names: pa.Array) -> pa.Table:
    """How many rows give each item each name."""
    counted = _summed(pa.table({"item": items, "name": names, "rows": np.ones(len(items), np.int64)}).drop_null())
    return counted.cast(pa.schema({"item": pa.string(), "name": pa.string(), "rows": pa.int64()}))


def merge_namings(first: pa.Table, second: pa.Table) -> pa.Table:
    return _summed(pa.concat_tables([first, second]))


def commonest_names(keys: pa.Array, namings: pa.Table) -> pa.Array:
    """Each item's most frequent name, or its key if it has none."""
    ranked = namings.sort_by([("rows", "descending"), ("name", "ascending")])
    first = pc.index_in(keys, ranked.column("item").combine_chunks())
    return pc.coalesce(ranked.column("name").combine_chunks().take(first), keys)


def told_apart(keys: pa.Array, names: pa.Array) -> pa.Array:
    """Adds its key to a name that two items share, or that is another item's key."""
    codes, shown = keys.to_pylist(), names.to_pylist()
    while True:
        uses = Counter(shown) + Counter(key for key, name in zip(codes, shown, strict=True) if key != name)
        clashing = [at for at, name in enumerate(shown) if uses[name] > 1 and name != codes[at]]
        if not clashing:
            return pa.array(shown, pa.string())
        for at in clashing:
            shown[at] += f" ({codes[at]})"


def _summed(namings: pa.Table) -> pa.Table:
    grouped = namings.group_by(["item", "name"], use_threads=False).aggregate([("rows", "sum")])
    return grouped.rename_columns({"rows_sum": "rows"}).select(["item", "name", "rows"])
