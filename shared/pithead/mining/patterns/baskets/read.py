"""A task's dataset as baskets. Workers draft, count and store them; the coordinator holds only the items."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Note
from pithead.engine.arrays import Array, Ints
from pithead.errors import InputError
from pithead.mining.contract import Task
from pithead.mining.patterns.baskets.drafts import EXAMPLES, ItemTally, merge_notes, merge_tallies, store_draft
from pithead.mining.patterns.baskets.forms import find_shape
from pithead.mining.patterns.baskets.grouping import Grouping
from pithead.mining.patterns.baskets.item_names import commonest_names, told_apart
from pithead.mining.patterns.baskets.lines import store_lists, tally_lists
from pithead.mining.patterns.baskets.long import tally_long
from pithead.mining.patterns.baskets.params import BasketParams
from pithead.mining.patterns.baskets.partitions import Baskets
from pithead.mining.patterns.baskets.shapes import Long, Shape, Wide
from pithead.mining.patterns.baskets.wide import tally_rows


def read_baskets(
    task: Task[Any], date: str | None = None, like: Shape | None = None, by: Grouping | None = None
) -> Baskets:
    """The task's parameters are `BasketParams`. Given `date` or `by`, the partitions have each basket's date or group.

    Numbers are cut into the ranges of `like`, where it has them, so that items keep their meaning over time.
    """
    params: BasketParams = task.params
    data, runner = task.data, task.runner
    shape, notes = find_shape(runner, data, params, like.bins if isinstance(like, Wide) else {})
    namings = None
    if isinstance(shape, Long):
        tally, scattered = tally_long(runner, data, shape, date, by)
        notes, namings = notes + scattered.notes, scattered.namings
    elif isinstance(shape, Wide):
        tally = runner.fold(tally_rows, merge_tallies, data.partitions, shape, date, by)
    else:
        tally = runner.fold(tally_lists, merge_tallies, data.partitions)
    refuse_if_empty(tally, notes, "baskets")
    names, keys, counts, excluded = rank_items(tally, namings, params.exclude)
    if tally.drafts:
        partitions = runner.map(store_draft, tally.drafts, runner.space.put(keys))
    else:
        partitions = runner.map(store_lists, data.partitions, runner.space.put(keys))
    receipt = merge_notes([*notes, *tally.notes, *excluded])
    return Baskets(tally.baskets, names, keys, counts, tuple(partitions), shape, receipt)


def refuse_if_empty(tally: ItemTally, notes: Sequence[Note], noun: str) -> None:
    if not tally.baskets:
        causes = "".join(f" {note.reason}: {note.count:,} {note.unit}." for note in notes if note.unit == "rows")
        raise InputError(f"No {noun} are left to mine.{causes} Check the chosen columns and filters.", "dataset")


def rank_items(
    tally: ItemTally, namings: pa.Table | None, exclude: Sequence[str]
) -> tuple[pa.Array, pa.Array, Array, list[Note]]:
    """The names, keys and counts of the items to keep, the most frequent first, and notes on the rest."""
    plain_names = tally.keys if namings is None else commonest_names(tally.keys, namings)
    names = tally.keys if namings is None else told_apart(tally.keys, plain_names)
    order, excluded = _by_frequency(tally, exclude, [tally.keys, plain_names, names])
    return names.take(order), tally.keys.take(order), tally.counts[order], excluded


def _by_frequency(tally: ItemTally, exclude: Sequence[str], spellings: list[pa.Array]) -> tuple[Ints, list[Note]]:
    ranking = pa.table({"count": tally.counts, "key": tally.keys})
    order = pc.sort_indices(ranking, [("count", "descending"), ("key", "ascending")]).to_numpy().astype(np.int64)
    if not exclude:
        return order, []
    unwanted = pa.array([item.strip() for item in exclude], pa.string())
    excluded = np.any([pc.is_in(names, unwanted).to_numpy(zero_copy_only=False) for names in spellings], axis=0)
    unknown = unwanted.filter(pc.invert(pc.is_in(unwanted, pa.concat_arrays(spellings)))).to_pylist()
    examples = tuple(spellings[-1].filter(excluded)[:EXAMPLES].to_pylist())
    return order[~excluded[order]], [
        Note("Left out, as asked", int(tally.counts[excluded].sum()), "items", examples),
        Note("Named to be left out, but not in the data", len(unknown), "items", tuple(unknown[:EXAMPLES])),
    ]
