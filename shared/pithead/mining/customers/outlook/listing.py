"""The table of customers, a part for each bucket, with the totals and the few rows that the page shows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.engine.arrays import Bools, Floats, Ints
from pithead.engine.codec import record
from pithead.engine.workspace import Part, Workspace
from pithead.mining.customers.outlook.timeline import Profiles

_SHOWN = 10


@record
class Listing:
    parts: tuple[Part, ...]
    back: float
    total: float
    at_risk: int
    by_tenth: Ints
    """Customers, by their probability."""
    quiet: pa.Table
    best: pa.Table

    @staticmethod
    def of(space: Workspace, table: pa.Table) -> "Listing":
        probability, quiet = table["probability"].to_numpy(), table.filter(table["at_risk"])
        total = float(table["spend" if "spend" in table.column_names else "visits"].to_numpy().sum())
        tenths = np.bincount((probability * 10).astype(int).clip(max=9), minlength=10)
        parts = (space.write_part(table),)
        return Listing(parts, float(probability.sum()), total, len(quiet), tenths, *_tops(quiet, table))

    def merge(self, other: "Listing") -> "Listing":
        return Listing(
            self.parts + other.parts,
            self.back + other.back,
            self.total + other.total,
            self.at_risk + other.at_risk,
            self.by_tenth + other.by_tenth,
            *_tops(pa.concat_tables([self.quiet, other.quiet]), pa.concat_tables([self.best, other.best])),
        )

    @property
    def customers(self) -> int:
        return int(self.by_tenth.sum())


def at_risk(profiles: Profiles, probability: Floats) -> Bools:
    """Regulars who have gone quiet, and are not long lost."""
    recency, frequency = profiles["recency"], profiles["frequency"]
    overdue = recency * (frequency - 1) > 2 * (profiles["tenure"] - recency)
    return (frequency >= 3) & overdue & (recency <= 365) & (probability < 0.75)


def _tops(quiet: pa.Table, everyone: pa.Table) -> tuple[pa.Table, pa.Table]:
    past, future = ("monetary", "spend") if "spend" in everyone.column_names else ("frequency", "visits")

    def top(table: pa.Table, by: str) -> pa.Table:
        return table.take(pc.sort_indices(table.select([by]), [(by, "descending")])[:_SHOWN])

    return top(quiet, past), top(everyone, future)
