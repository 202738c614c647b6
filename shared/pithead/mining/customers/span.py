"""The days that a log really covers. One slip or placeholder among its dates would otherwise age every customer."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.engine.arrays import Array, Ints
from pithead.engine.codec import record

_EDGE = 0.05
_LEAST_PAUSE, _LEAST_FAR = 45, 730
"""Days."""


@record
class Span:
    start: int
    end: int
    """The day after the last."""


@record
class Calendar:
    days: Array
    """Ascending."""
    lines: Ints

    @staticmethod
    def of(day: Array) -> "Calendar":
        days, lines = (column.to_numpy() for column in pc.value_counts(pa.array(day)).flatten())
        return Calendar(np.sort(days), lines[np.argsort(days)])

    def __add__(self, other: "Calendar") -> "Calendar":
        days, which = np.unique(np.r_[self.days, other.days], return_inverse=True)
        return Calendar(days, np.bincount(which, np.r_[self.lines, other.lines]).astype(np.int64))

    def span(self, open_end: bool) -> Span | None:
        """Without the strays at either end, if there are any.

        The days fall into stretches, parted by pauses far longer than any in the log's middle. A stretch is a stray
        if it is a day or two, years away. It also is if it has at most one day's lines, and is years away or later.
        """
        # By roots, neither a placeholder's many lines nor many scattered slips can pass for the middle.
        shares = np.sqrt(self.lines).cumsum()
        first, last = np.searchsorted(shares, shares[-1] * np.array([_EDGE, 1 - _EDGE]))
        middle, usual = self.days[first : last + 1], np.median(self.lines[first : last + 1])
        pause = max(_LEAST_PAUSE, 3 * np.diff(middle).max(initial=0))
        at = np.append(0, np.flatnonzero(np.diff(self.days) > pause) + 1)
        counts = np.diff(at, append=len(self.days))
        starts, ends = self.days[at], self.days[at + counts - 1] + 1
        far = np.maximum(starts - middle[-1], middle[0] - ends) > max(_LEAST_FAR, middle[-1] - middle[0])
        later, slight = starts > middle[-1], np.add.reduceat(self.lines, at) <= usual
        stray = (far & (counts <= 2) | slight & (far | later)) & (open_end | ~later)
        return Span(int(starts[~stray][0]), int(ends[~stray][-1])) if stray[0] or stray[-1] else None
