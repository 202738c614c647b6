"""A log's sales by day, and how they show that a newer export is spoiled or incomplete."""

import numpy as np

from pithead.engine.arrays import Array, Floats
from pithead.engine.codec import record
from pithead.errors import InputError
from pithead.mining.charts import figure
from pithead.mining.customers.buckets import Days
from pithead.mining.customers.params import day_text
from pithead.mining.customers.reduction import Log

_FEW = 30
"""Fewer purchases than this prove nothing."""


@record
class History:
    as_of: int
    days: Array
    """Those with a purchase, ascending."""
    totals: Floats
    """For each: the customers who bought, their spend, and the sum of the logarithms of their spends."""

    @staticmethod
    def of(days: Days, as_of: int) -> "History":
        spent = days.spent[days.lines > 0]
        totals = np.column_stack([np.ones(len(spent)), spent, np.log(np.maximum(spent, 1e-6))])
        return _by_day(as_of, days.day[days.lines > 0], totals)

    def merge(self, other: "History") -> "History":
        return _by_day(self.as_of, np.r_[self.days, other.days], np.r_[self.totals, other.totals])

    def between(self, start: int, end: int) -> list[float]:
        return list(self.totals[(self.days >= start) & (self.days < end)].sum(axis=0))

    def check_covered(self, log: Log) -> None:
        """A log to be scored must reach back as far as this one, or be half as long, or cover a year."""
        first, needed = int(self.days[0]), min(365, int(self.days[-1] - self.days[0]) // 2)
        if log.first_day > first + 7 and log.as_of - log.first_day < needed:
            raise InputError(
                f"The log starts on {day_text(log.first_day)}, so all of its customers would look new. The model "
                f"learned from {day_text(first)} on. Give it the whole history, or at least {needed} days.",
                "dataset",
            )

    def objections(self, earlier: "History") -> list[str]:
        """The past should stay as it was, and the new days should resemble it within a season's swing."""
        if self.days[-1] < earlier.days[-1] - 7:
            ends = day_text(self.days[-1]), day_text(earlier.days[-1])
            return ["The log ends on {}, but the earlier one ran to {}. Is the export complete?".format(*ends)]
        found = []
        # Either log's first and last days may be partial.
        start, end = max(self.days[0], earlier.days[0]) + 1, min(self.days[-1], earlier.days[-1])
        (count, before, _), (_, now, _) = earlier.between(start, end), self.between(start, end)
        if count >= _FEW and not 0.7 * before <= now <= 1.4 * before:
            found.append(
                f"Sales from {day_text(start)} to {day_text(end - 1)} went from {figure(before)} to {figure(now)}. "
                "Are lines missing, repeated or in another unit?"
            )
        usual, _, usual_logs = earlier.between(earlier.days[0], earlier.as_of)
        new, _, new_logs = self.between(earlier.as_of, self.as_of)
        since = day_text(earlier.as_of)
        if min(usual, new) >= _FEW and abs(new_logs / new - usual_logs / usual) > np.log(3):
            typical, was = figure(np.exp(new_logs / new)), figure(np.exp(usual_logs / usual))
            found.append(f"Since {since} a typical purchase is {typical}, against {was} before. Is it in another unit?")
        start = max(earlier.as_of, self.days[0])
        expected = usual / (earlier.as_of - earlier.days[0]) * (self.as_of - start)
        if self.as_of - start >= 14 and expected >= _FEW and new < expected / 8:
            found.append(
                f"From {day_text(start)} to {day_text(self.as_of - 1)} there are {new:,.0f} purchases, where about "
                f"{expected:,.0f} are usual. Are customers missing, or are dates mistyped?"
            )
        return found


def _by_day(as_of: int, day: Array, totals: Floats) -> History:
    days, which = np.unique(day, return_inverse=True)
    sums = [np.bincount(which, column, len(days)) for column in totals.T]
    return History(as_of, days, np.column_stack(sums).astype(np.float64))
