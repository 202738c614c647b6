"""Splits dated baskets into an earlier and a later period."""

from dataclasses import replace

import numpy as np

from pithead.data.dataset import Note
from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.patterns.baskets import BasketPartition, Baskets
from pithead.mining.patterns.baskets.partitions import NO_DATE
from pithead.mining.patterns.limits.outcome import Spectrum
from pithead.mining.patterns.rules.params import RuleParams
from pithead.mining.patterns.rules.sets import arrays_of, sets_of

_DAY = 86_400 * 10**6


@record
class Later:
    first_day: str
    baskets: int
    partitions: tuple[BasketPartition, ...]
    held_out: bool


def split_periods(runner: Runner, baskets: Baskets, params: RuleParams) -> tuple[Baskets, Later | None]:
    """The baskets to mine, and the later period. A basket with no date belongs to the earlier."""
    if not params.date:
        return baskets, None
    days = runner.fold(count_days, Spectrum.__add__, baskets.partitions)
    if not len(days.counts):
        raise InputError(f'"{params.date}" holds no dates. Choose another date column, or none.', "date")
    dated, first = int(days.patterns.sum()), params.first_later_day()
    if first is None and len(days.counts) == 1 and not params.hold_out:
        note = Note("All on one day, so there is no later period", dated, "baskets")
        return replace(baskets, receipt=(*baskets.receipt, note)), None
    if first is None:
        before = days.patterns.cumsum()[:-1]
        first = int(days.counts[1 + np.abs(before - 0.75 * dated).argmin()] if len(before) else days.counts[0])
    if not days.counts[0] < first <= days.counts[-1]:
        span = f"The baskets run from {_day(days.counts[0])} to {_day(days.counts[-1])}"
        raise InputError(f"{span}, so one period would be empty. Start the later one between those.", "later_from")

    items = len(baskets.counts)
    later_partitions, later_counts = runner.fold(take_period, _merge, baskets.partitions, first * _DAY, True, items)
    later = Later(_day(first), days.at_least(first), later_partitions, params.hold_out)
    notes = [Note("No date, so counted in the earlier period", baskets.count - dated, "baskets")]
    if params.hold_out:
        partitions, _ = runner.fold(take_period, _merge, baskets.partitions, first * _DAY, False, items)
        notes.append(Note(f"From {later.first_day} on, so kept back to test the rules", later.baskets, "baskets"))
        count, counts = baskets.count - later.baskets, baskets.counts - later_counts
        baskets = replace(baskets, count=count, counts=counts, partitions=partitions)
    return replace(baskets, receipt=(*baskets.receipt, *(note for note in notes if note.count))), later


@step
def count_days(space: Workspace, partition: BasketPartition) -> Spectrum:
    dates = partition.dates(space)
    return Spectrum(*np.unique(dates[dates != NO_DATE] // _DAY, return_counts=True))


@step
def take_period(
    space: Workspace, partition: BasketPartition, start: int, later: bool, items: int
) -> tuple[tuple[BasketPartition, ...], Array]:
    dates = partition.dates(space)
    taken = (dates >= start) == later
    offsets, codes = arrays_of(sets_of(*partition.arrays(space)).filter(taken))
    origin = partition.origin
    origin = space.put(partition.labels(space).filter(taken)) if isinstance(origin, str) else origin.where(space, taken)
    stored = space.put_array(offsets.astype(np.int64)), space.put_array(codes)
    grouped = partition.grouped and space.put(partition.groups(space).filter(taken))
    period = BasketPartition(int(taken.sum()), len(codes), *stored, origin, space.put_array(dates[taken]), grouped)
    return (period,), np.bincount(codes, minlength=items)


@merge_step
def _merge(
    first: tuple[tuple[BasketPartition, ...], Array], second: tuple[tuple[BasketPartition, ...], Array]
) -> tuple[tuple[BasketPartition, ...], Array]:
    return first[0] + second[0], first[1] + second[1]


def _day(days: int) -> str:
    return str(np.datetime64(int(days), "D"))
