"""Writes the tables of patterns and of rules, a partition to a part, and notes the best of each on the way."""

from fractions import Fraction
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.patterns.baskets.long import offsets_of
from pithead.mining.patterns.rules.derivation import meets
from pithead.mining.patterns.rules.sets import named, sets_of
from pithead.mining.patterns.sequences.kernels import COUNT, EXTENSION, LENGTH, PARENT
from pithead.mining.patterns.sequences.search import PatternPartition

SHOWN = 15


@record
class PatternListing:
    patterns: tuple[Part, ...]
    rules: tuple[Part, ...]
    by_events: list[int]
    commonest: pa.Table
    """Of the patterns with two events or more."""
    surest: pa.Table
    """Of the rules with a lift above 1."""


@step
def write_patterns(
    space: Workspace, partition: PatternPartition | None, items: str, sequences: int, min_confidence: Fraction
) -> PatternListing:
    """A rule is a pattern whose last event is one item: the rest of the pattern, then that item."""
    names, item_counts = space.get(items)
    tree = space.array(partition.patterns) if partition else np.empty((0, 4), np.int32)
    rows = np.arange(partition.start, partition.end) if partition else np.arange(0)
    counts, spelled = tree[rows, COUNT].astype(np.int64), _spelled(tree, rows, names)
    events = np.diff(spelled.offsets.to_numpy())
    sizes = {"events": events.astype(np.int64), "length": tree[rows, LENGTH].astype(np.int64)}
    patterns = pa.table({"pattern": spelled, "count": counts, "support": counts / sequences, **sizes})

    rows = rows[(tree[rows, PARENT] >= 0) & (tree[rows, EXTENSION] % 2 == 1)]
    rows = rows[meets(tree[rows, COUNT], tree[tree[rows, PARENT], COUNT], min_confidence)]
    parents, then = tree[rows, PARENT], tree[rows, EXTENSION] // 2
    both, before = tree[rows, COUNT].astype(np.int64), tree[parents, COUNT].astype(np.int64)
    lift = both * sequences / (before * item_counts[then])
    rules = pa.table(
        {
            "antecedent": _spelled(tree, parents, names),
            "consequent": named(sets_of(np.arange(len(rows) + 1), then), names),
            "count": both,
            "support": both / sequences,
            "confidence": both / before,
            "lift": lift,
            "antecedent_count": before,
        }
    )
    # Parquet takes the codes as they are. Without Arrow's own schema in the file, readers get plain text.
    pattern_part, rule_part = (space.write_part(table, store_schema=False) for table in (patterns, rules))
    commonest, surest = _top(patterns.filter(events > 1), "count"), _top(rules.filter(lift > 1), "confidence")
    return PatternListing(
        (pattern_part,), (rule_part,), np.bincount(events).tolist(), _as_text(commonest), _as_text(surest)
    )


@merge_step
def merge_listings(first: PatternListing, second: PatternListing) -> PatternListing:
    return PatternListing(
        first.patterns + second.patterns,
        first.rules + second.rules,
        [sum(both) for both in zip_longest(first.by_events, second.by_events, fillvalue=0)],
        _top(pa.concat_tables([first.commonest, second.commonest]), "count"),
        _top(pa.concat_tables([first.surest, second.surest]), "confidence"),
    )


def _spelled(tree: Array, rows: Array, names: pa.Array) -> pa.ListArray:
    """Each pattern as a list of events, read from its last item back through its parents."""
    offsets = offsets_of(tree[rows, LENGTH])
    extensions, places = np.empty(offsets[-1], np.int32), offsets[1:] - 1
    while len(rows):
        extensions[places] = tree[rows, EXTENSION]
        parents = tree[rows, PARENT]
        rows, places = parents[parents >= 0], places[parents >= 0] - 1
    starts = np.flatnonzero(extensions % 2)
    events = named(sets_of(np.append(starts, len(extensions)), extensions // 2), names)
    return pa.ListArray.from_arrays(offsets_of(extensions % 2)[offsets].astype(np.int32), events)


def _top(table: pa.Table, by: str) -> pa.Table:
    return table.take(np.lexsort([-table["count"].to_numpy(), -table[by].to_numpy()])[:SHOWN])


def _as_text(table: pa.Table) -> pa.Table:
    event = pa.list_(pa.string())
    types = {"pattern": pa.list_(event), "antecedent": pa.list_(event), "consequent": event}
    return table.cast(pa.schema([(field.name, types.get(field.name, field.type)) for field in table.schema]))
