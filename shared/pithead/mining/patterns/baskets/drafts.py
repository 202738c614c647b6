"""From baskets whose items each partition has numbered for itself, to one numbering for all.

Every form takes two rounds. The first drafts each partition's baskets and tallies their items, and the
coordinator merges the tallies. The second stores each draft as a partition, in the merged numbering.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import trimmed
from pithead.data.dataset import Note, Partition
from pithead.engine import codec
from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.baskets.kernels import recode_distinct
from pithead.mining.patterns.baskets.partitions import BasketPartition

EXAMPLES = 5


@record
class ItemTally:
    baskets: int
    keys: pa.Array
    counts: Array
    notes: tuple[Note, ...] = ()
    drafts: tuple[str, ...] = ()
    """The keys of the drafts, if they were stored."""


@record
class Draft:
    """Baskets that may still hold repeats and empty items."""

    offsets: Array
    codes: Array
    """Positions in `cells`."""
    cells: pa.Array
    origin: Partition | str
    dated: str | None = None
    grouped: str | None = None

    def tally(self, notes: Iterable[Note] = ()) -> ItemTally:
        keys = pc.unique(trimmed(self.cells)).drop_null()
        _, _, counts, repeats = self.recoded(keys)
        merged = Note("Repeats of an item within a basket, counted once", repeats, "items")
        found = np.flatnonzero(counts)
        return ItemTally(len(self.offsets) - 1, keys.take(found), counts[found], merge_notes([*notes, merged]))

    def stored_tally(self, space: Workspace, notes: Iterable[Note] = ()) -> ItemTally:
        """For a draft that costs more to make again than to read back."""
        return replace(self.tally(notes), drafts=(space.put(self),))

    def store(self, space: Workspace, keys: str) -> BasketPartition:
        offsets, items, _, _ = self.recoded(space.get(keys))
        stored = space.put_array(offsets), space.put_array(items)
        return BasketPartition(len(offsets) - 1, len(items), *stored, self.origin, self.dated, self.grouped)

    def recoded(self, keys: pa.Array) -> tuple[Array, Array, Array, int]:
        """Offsets, items as positions in `keys`, each key's count, and the number of repeats."""
        recode = positions_in(keys, trimmed(self.cells))
        # Arrow's arrays are read-only, so all are made so: the kernel then has one signature.
        codes = self.codes.astype(np.int32, copy=False).view()
        codes.flags.writeable = False
        offsets, items = np.zeros(len(self.offsets), np.int64), np.empty(len(codes), np.int32)
        last_basket, counts = np.full(len(keys), -1, np.int32), np.zeros(len(keys), np.int64)
        repeats = recode_distinct(self.offsets.astype(np.int64), codes, recode, last_basket, counts, offsets, items)
        return offsets, items[: offsets[-1]], counts, repeats


@step
def store_draft(space: Workspace, draft: str, keys: str) -> BasketPartition:
    loaded: Draft = codec.decode(space.storage.read(draft))
    return loaded.store(space, keys)


@merge_step
def merge_tallies(first: ItemTally, second: ItemTally) -> ItemTally:
    codes, keys = encoded(pa.concat_arrays([first.keys, second.keys]))
    counts = np.zeros(len(keys), np.int64)
    np.add.at(counts, codes, np.concatenate([first.counts, second.counts]))
    notes = merge_notes([*first.notes, *second.notes])
    return ItemTally(first.baskets + second.baskets, keys, counts, notes, first.drafts + second.drafts)


def merge_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    """One note for each reason, and none for what never happened."""
    merged: dict[str, Note] = {}
    for note in notes:
        earlier = merged.get(note.reason, replace(note, count=0, examples=()))
        examples = tuple(dict.fromkeys(earlier.examples + note.examples))[:EXAMPLES]
        merged[note.reason] = replace(note, count=earlier.count + note.count, examples=examples)
    return tuple(note for note in merged.values() if note.count)


def encoded(text: pa.Array) -> tuple[Array, pa.Array]:
    """Codes, and the cells that they stand for. A null is a cell like any other."""
    if not pa.types.is_dictionary(text.type) or text.null_count:
        text = pc.dictionary_encode(text.cast(pa.string()), null_encoding="encode")
    return text.indices.to_numpy(), text.dictionary.cast(pa.string())


def positions_in(keys: pa.Array, text: pa.Array) -> Array:
    """Int32 positions; -1 for text that is no key."""
    positions: Array = pc.index_in(text, keys).fill_null(-1).to_numpy().copy()
    return positions
