"""Cuts time into periods of about equally many rows. Rows of one moment are never parted."""

import numpy as np

from pithead.data.dataset import Dataset, Partition
from pithead.data.preparation.measures import Measure
from pithead.data.rows import Rows
from pithead.engine.arrays import Bools, Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace

_MOST_SAMPLED = 200_000


@record
class Periods:
    time: Measure
    starts: tuple[float, ...]
    """Of each period but the first. There are none if all rows share one moment."""

    def of(self, rows: Rows) -> Ints:
        """From 0. A row without a time may be of any period, so it is put after them all, and never used."""
        times = self.time.original(rows)
        return np.where(np.isnan(times), len(self.starts) + 1, np.searchsorted(self.starts, times, "right"))

    def holds_out(self, rows: Rows) -> Bools:
        """The last period."""
        held: Bools = self.of(rows) == len(self.starts)
        return held


def cut_periods(runner: Runner, data: Dataset, time: Measure, count: int) -> Periods:
    """At most `count` periods."""
    times = np.sort(np.concatenate(runner.map(sample_times, data.partitions, time, 1 + data.rows // _MOST_SAMPLED)))
    later = times[times > times[:1]] if len(times) else times
    if not len(later):
        return Periods(time, ())
    starts = times[len(times) * np.arange(1, count) // count].clip(later[0])
    return Periods(time, tuple(np.unique(starts).tolist()))


@step
def sample_times(space: Workspace, partition: Partition, time: Measure, stride: int) -> Floats:
    times = time.original(Rows.of(space, partition))[::stride]
    known: Floats = times[~np.isnan(times)]
    return known
