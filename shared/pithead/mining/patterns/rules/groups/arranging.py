"""Shuffles baskets by customer, and sorts each partition by group, by customer, and then at random."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Note
from pithead.engine.arrays import Array, random_for
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.shuffle import gather_table, scatter_table
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.patterns.baskets import BasketPartition, Baskets
from pithead.mining.patterns.baskets.drafts import EXAMPLES, ItemTally, merge_notes, merge_tallies, positions_in
from pithead.mining.patterns.baskets.grouping import UNKNOWN, WEEKDAYS, Grouping
from pithead.mining.patterns.rules.groups.choice import refuse_many
from pithead.mining.patterns.rules.sets import arrays_of, column, sets_of
from pithead.mining.roles import GUESSED

_MIXED = "Its rows name different groups, so not compared"


@record
class SortedPartition:
    offsets: str
    items: str
    customers: str
    """A number for each basket, ascending. A customer has another one in each group."""
    starts: Array
    """Each group's first basket, and then the number of baskets."""


@record
class Groups:
    grouping: Grouping
    names: pa.Array
    baskets: Array
    customers: Array
    """A basket whose customer is unknown counts as one."""
    occurrences: Array
    partitions: tuple[SortedPartition, ...]
    receipt: tuple[Note, ...]


def arrange_groups(runner: Runner, baskets: Baskets, grouping: Grouping, guessed: bool, seed: int) -> Groups:
    tally = runner.fold(tally_groups, merge_tallies, baskets.partitions)
    refuse_many(grouping.column, len(tally.keys))
    if sum(note.count for note in tally.notes if note.reason == _MIXED) > baskets.count / 2:
        message = f'Most baskets have several values of "{grouping.column}", so it does not sort them into groups.'
        raise InputError(f"{message} Choose a column that describes a whole basket, such as its store.", "by")
    names = pa.array(sorted(tally.keys.to_pylist(), key=_place), pa.string())
    buckets = len(baskets.partitions)
    files = runner.map(scatter_baskets, list(enumerate(baskets.partitions)), names, buckets, seed)
    partitions, sizes = zip(*runner.map(sort_bucket, range(buckets), files, len(names)), strict=True)
    guess = Note(GUESSED, int(guessed and bool(grouping.customer)), "columns", (f"customer: {grouping.customer}",))
    in_group, customers, occurrences = np.sum(sizes, axis=0)
    return Groups(grouping, names, in_group, customers, occurrences, partitions, merge_notes([guess, *tally.notes]))


def _place(name: str) -> tuple[int, int, str]:
    """Weekdays and numbers in their own order, and other names by the alphabet."""
    return WEEKDAYS.index(name) if name in WEEKDAYS else len(WEEKDAYS), len(name) if name.isdigit() else 0, name


@step
def tally_groups(space: Workspace, partition: BasketPartition) -> ItemTally:
    table = partition.groups(space)
    groups, mixed = column(table, "group"), column(table, "mixed")
    examples = tuple(partition.labels(space).filter(mixed)[:EXAMPLES].to_pylist())
    notes = (
        Note(_MIXED, mixed.true_count, "baskets", examples),
        Note("No group, so not compared", groups.null_count - mixed.true_count, "baskets"),
    )
    names, counts = pc.value_counts(groups.drop_null()).flatten()
    return ItemTally(partition.baskets, names, counts.to_numpy(), merge_notes(notes))


@step
def scatter_baskets(
    space: Workspace, numbered: tuple[int, BasketPartition], names: pa.Array, buckets: int, seed: int
) -> str:
    number, partition = numbered
    table = partition.groups(space)
    groups, customers = positions_in(names, column(table, "group")), table["customer"].to_numpy()
    draws = random_for(seed, number, 1).integers(2**32, 2**62, partition.baskets)
    customers = np.where(customers == UNKNOWN, draws, customers)
    rows = {"group": groups, "customer": customers, "draw": draws, "items": sets_of(*partition.arrays(space))}
    return scatter_table(space, pa.record_batch(rows).filter(groups >= 0), customers[groups >= 0] % buckets, buckets)


@step
def sort_bucket(space: Workspace, bucket: int, files: list[str], groups: int) -> tuple[SortedPartition, Array]:
    """Also each group's baskets, customers and occurrences."""
    rows = gather_table(space, files, bucket).sort_by([(name, "ascending") for name in ("group", "customer", "draw")])
    group, customer = (rows.column(name).to_numpy() for name in ("group", "customer"))
    offsets, items = arrays_of(rows.column("items"))
    new = (np.diff(group, prepend=-1) != 0) | (np.diff(customer, prepend=-1) != 0)
    sizes = np.array([np.bincount(group, weights, groups) for weights in (None, new, np.diff(offsets))], np.int64)
    stored = space.put_array(offsets.astype(np.int64)), space.put_array(items), space.put_array(new.cumsum())
    return SortedPartition(*stored, np.searchsorted(group, np.arange(groups + 1))), sizes


def baskets_of_group(runner: Runner, groups: Groups, group: int, whole: Baskets) -> Baskets:
    """They keep the item codes of the whole, and are fit only for searching."""
    count = min(len(groups.partitions), 1 + int(groups.occurrences[group]) // 2**21)
    shares = [groups.partitions[start::count] for start in range(count)]
    partitions, counts = zip(*runner.map(take_group, shares, group, len(whole.counts)), strict=True)
    return replace(whole, count=int(groups.baskets[group]), counts=np.sum(counts, axis=0), partitions=partitions)


@step
def take_group(
    space: Workspace, partitions: tuple[SortedPartition, ...], group: int, items: int
) -> tuple[BasketPartition, Array]:
    sets = pa.concat_arrays(
        [
            sets_of(space.array(own.offsets), space.array(own.items))[own.starts[group] : own.starts[group + 1]]
            for own in partitions
        ]
    )
    offsets, codes = arrays_of(sets)
    stored = space.put_array(offsets.astype(np.int64)), space.put_array(codes)
    unlabelled = space.put(pa.repeat("", len(sets)))
    return BasketPartition(len(sets), len(codes), *stored, unlabelled), np.bincount(codes, minlength=items)
