"""A task's dataset as sequences of events. Workers draft and count them; the coordinator holds only the items."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import EVENTS, ITEMS, Note, Partition
from pithead.data.dates import parse_times_of_day
from pithead.data.rows import Rows
from pithead.engine.arrays import Array, Floats
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.shuffle import gather_table
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.contract import Task
from pithead.mining.patterns.baskets.drafts import Draft, ItemTally, encoded, merge_notes, merge_tallies
from pithead.mining.patterns.baskets.long import Scattered, bucket_count, merge_scattered, offsets_of, scatter_items
from pithead.mining.patterns.baskets.read import rank_items, refuse_if_empty
from pithead.mining.patterns.baskets.shapes import Long
from pithead.mining.patterns.sequences.params import SequenceParams, Span, TimeKind, time_kind

_GAP_UNITS = {"date": 86_400e6, "time of day": 60, "number": 1}
_LONGEST_PAUSE = 18 * 3600
"""Two times of day further apart than this are more likely on either side of a midnight."""


@record
class Timelines:
    """Some sequences. Their events are drafted as baskets are."""

    events: Draft
    offsets: Array
    """Where each sequence's events start."""
    times: Floats


@record
class Sequences:
    count: int
    names: pa.Array
    keys: pa.Array
    counts: Array
    """The number of sequences with each item, descending."""
    timelines: tuple[str, ...]
    max_gap: float
    """In the unit of the timelines' times."""
    receipt: tuple[Note, ...]


@record
class Clock:
    column: str
    kind: TimeKind
    span: Span

    def times(self, rows: Rows) -> Floats:
        """Numbers as they are, times of day in seconds, dates in microseconds, and NaN for none of these."""
        if self.kind == "number":
            return rows.number(self.column)
        if self.kind == "time of day":
            return parse_times_of_day(rows.text(self.column))
        dates = rows.date(self.column)
        dates = dates if self.span == "moment" else pc.floor_temporal(dates, unit=self.span)
        times: Floats = dates.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return times


def read_sequences(task: Task[SequenceParams]) -> Sequences:
    data, params, runner = task.data, task.params, task.runner
    max_gap = params.max_gap or np.inf
    scattered = Scattered((), (), None)
    if params.sequence and params.item:
        columns, buckets = Long(params.sequence, params.item, params.quantity, params.item_name), bucket_count(data)
        clock = Clock(params.time, time_kind(data.column(params.time)), params.event_span) if params.time else None
        max_gap *= _GAP_UNITS[clock.kind] if clock else 1
        scattered = runner.fold(scatter_log, merge_scattered, data.partitions, columns, clock, buckets)
        tally = runner.fold(tally_log, merge_tallies, range(buckets), scattered.files, clock)
    else:
        tally = runner.fold(tally_lines, merge_tallies, data.partitions)
    refuse_if_empty(tally, scattered.notes, "sequences")
    names, keys, counts, excluded = rank_items(tally, scattered.namings, params.exclude)
    receipt = merge_notes([*scattered.notes, *tally.notes, *excluded])
    return Sequences(tally.baskets, names, keys, counts, tally.drafts, max_gap, receipt)


@step
def tally_lines(space: Workspace, partition: Partition) -> ItemTally:
    """A line of plain items, such as pages visited, is a sequence of events of one item each."""
    rows = Rows.of(space, partition)
    lines = rows.lists(EVENTS if EVENTS in rows else ITEMS)
    events = lines.flatten()
    items, sizes = (events.flatten(), _lengths(events)) if EVENTS in rows else (events, np.ones(len(events), np.int64))
    draft = Draft(offsets_of(sizes), *encoded(items), partition)
    return _tally(space, Timelines(draft, offsets_of(_lengths(lines)), np.arange(len(events), dtype=float)))


@step
def scatter_log(space: Workspace, partition: Partition, columns: Long, clock: Clock | None, buckets: int) -> Scattered:
    rows = Rows.of(space, partition)
    if clock is None:
        return scatter_items(space, rows, columns, buckets, {}, {})
    times = clock.times(rows)
    reason = f'No {clock.kind} in "{clock.column}", so dropped'
    return scatter_items(space, rows, columns, buckets, {"time": times}, {reason: np.isnan(times)})


@step
def tally_log(space: Workspace, bucket: int, files: tuple[str, ...], clock: Clock | None) -> ItemTally:
    rows = gather_table(space, files, bucket)
    who, labels = encoded(rows.column("basket"))
    codes, cells = encoded(rows.column("item"))
    if "time" in rows.schema.names:
        order = np.lexsort([rows.column("time").to_numpy(), who])
        times = rows.column("time").to_numpy()[order]
    else:
        order, times = np.argsort(who, kind="stable"), np.arange(len(rows), dtype=float)
    who = who[order]
    if (
        clock
        and clock.kind == "time of day"
        and (late := (np.diff(times) > _LONGEST_PAUSE) & (np.diff(who) == 0)).any()
    ):
        raise InputError(
            f'The times of "{labels[who[late.argmax()]]}" seem to cross midnight, and "{clock.column}" has no dates to '
            'order them by. Choose a column with dates as "When" (time), or clear it to take the rows in file order.',
            "time",
        )
    starts = np.flatnonzero((np.diff(who, prepend=-1) != 0) | (np.diff(times, prepend=np.nan) != 0))
    draft = Draft(np.append(starts, len(rows)), codes[order], cells, "")
    return _tally(space, Timelines(draft, offsets_of(np.bincount(who[starts], minlength=len(labels))), times[starts]))


def _tally(space: Workspace, timelines: Timelines) -> ItemTally:
    """Items count once a sequence. Only a repeat within one event is lost, so only that is noted."""
    events = timelines.events
    tally = replace(events, offsets=events.offsets[timelines.offsets]).tally()
    repeats = Note("Repeats of an item within an event, counted once", events.recoded(tally.keys)[3], "items")
    return replace(tally, notes=merge_notes([repeats]), drafts=(space.put(timelines),))


def _lengths(lists: pa.Array) -> Array:
    lengths: Array = pc.list_value_length(lists).fill_null(0).to_numpy()
    return lengths
