"""What was known of each customer at a cut-off, and what they did next.

A *profile* is made from the days before its cut-off alone, and an outcome from the days after. That is all that keeps
the future out of a model, so nothing else reads a log's days.
"""

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record
from pithead.mining.customers.buckets import Bucket
from pithead.mining.customers.lines import MICROS

WINDOWS = (14, 30, 90, 180)
"""Days before a cut-off in which purchases are also counted apart."""

COUNTS = ("recency", "frequency", "tenure", "lines", "returns", *(f"frequency_{days}" for days in WINDOWS))
AMOUNTS = ("monetary", "spent", *(f"spent_{days}" for days in WINDOWS))

Profiles = dict[str, Floats]
"""A value for each customer, under each of `COUNTS` and, if the log has amounts, `AMOUNTS`."""

_BATCH = 2**16
_DAYS = 2**32
"""A key is a customer's code times this, plus a day."""


@record
class Period:
    """The customers known at a cut-off, and the days with a purchase and the spend that followed it."""

    profiles: Profiles
    visits: Floats
    spend: Floats

    def __len__(self) -> int:
        return len(self.visits)

    @staticmethod
    def joined(periods: list["Period"]) -> "Period":
        profiles = {name: np.concatenate([one.profiles[name] for one in periods]) for name in periods[0].profiles}
        visits, spend = (np.concatenate([getattr(one, name) for one in periods]) for name in ("visits", "spend"))
        return Period(profiles, visits, spend)


@record
class Timeline:
    """A bucket's customer-days with running totals, so that any stretch of time is the difference of two."""

    customers: pa.Array
    purchases: Ints
    """The sorted keys of days with a purchase."""
    lines: Ints
    spent: Ints
    returns: Ints
    """The sorted keys of days with a return."""
    returned: Ints
    has_amount: bool

    @staticmethod
    def of(bucket: Bucket) -> "Timeline":
        days = bucket.days
        keys, bought, back = days.customer.astype(np.int64) * _DAYS + days.day, days.lines > 0, days.returned > 0
        # In whole numbers, a customer's sums do not depend on who comes before them.
        spent, returned = (_running(np.rint(sums * MICROS)) for sums in (days.spent[bought], days.returned[back]))
        lines, has_amount = _running(days.lines[bought]), bucket.log.roles.has_amount
        return Timeline(bucket.customers, keys[bought], lines, spent, keys[back], returned, has_amount)

    def batches(self) -> list[Ints]:
        """All customers' codes, in at least one batch. A forecast takes about a kilobyte a customer."""
        return np.array_split(np.arange(len(self.customers)), 1 + len(self.customers) // _BATCH)

    def profiles(self, cutoff: int, codes: Ints) -> tuple[Ints, Profiles]:
        """Those of the customers who had bought before the cut-off, and their profiles."""
        first, end = np.searchsorted(self.purchases, [codes * _DAYS - _DAYS // 2, codes * _DAYS + cutoff])
        codes, first, end = codes[end > first], first[end > first], end[end > first]
        now = codes * _DAYS + cutoff
        first_return, end_return = np.searchsorted(self.returns, [codes * _DAYS - _DAYS // 2, now])
        starts = {f"_{days}": np.searchsorted(self.purchases, now - days) for days in WINDOWS} | {"": first}
        found = {
            "recency": now - self.purchases[end - 1],
            "tenure": now - self.purchases[first],
            "lines": self.lines[end] - self.lines[first],
            "returns": end_return - first_return,
            **{f"frequency{window}": end - start for window, start in starts.items()},
        }
        if self.has_amount:
            found |= {f"spent{window}": (self.spent[end] - self.spent[at]) / MICROS for window, at in starts.items()}
            returned = self.returned[end_return] - self.returned[first_return]
            found["monetary"] = (self.spent[end] - self.spent[first] - returned) / MICROS
        return codes, {name: found[name].astype(float) for name in (*COUNTS, *AMOUNTS) if name in found}

    def period(self, cutoff: int, horizon: int, codes: Ints) -> Period:
        codes, profiles = self.profiles(cutoff, codes)
        start, end = np.searchsorted(self.purchases, [codes * _DAYS + cutoff, codes * _DAYS + cutoff + horizon])
        return Period(profiles, (end - start).astype(float), (self.spent[end] - self.spent[start]) / MICROS)


def _running(values: Array) -> Ints:
    return np.append(0, values.astype(np.int64).cumsum())
