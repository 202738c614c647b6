"""The baskets as they were mined, kept with the result so that a rule can be traced back to them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array, Bools, random_for
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.contract import Finished
from pithead.mining.patterns.baskets import Baskets, Block
from pithead.mining.patterns.baskets.blocks import NO_DATE
from pithead.mining.patterns.baskets.drafts import encoded
from pithead.mining.patterns.rules.sets import column, sets_of
from pithead.mining.results import Table

MOST_ITEMS = 3_000_000
"""What the web process can search in about a second."""


def store_baskets(runner: Runner, baskets: Baskets, seed: int) -> Table:
    share = min(1, MOST_ITEMS / max(baskets.occurrences, baskets.count))
    names = runner.space.put(baskets.names)
    parts = runner.map(write_baskets, list(enumerate(baskets.blocks)), names, baskets.label, share, seed)
    if share == 1:
        return Table("Baskets", tuple(parts), "The baskets as they were mined.")
    return Table(
        "Sample of baskets", tuple(parts), f"A random sample of the {baskets.count:,} baskets that were mined."
    )


@step
def write_baskets(
    space: Workspace, numbered: tuple[int, Block], names: str, label: str, share: float, seed: int
) -> Part:
    number, block = numbered
    drawn = random_for(seed, number).random(block.baskets) < share
    labels = block.labels(space).filter(drawn)
    columns = {label: labels.cast(pa.int64()) if label == "row" else labels}
    if block.dated:
        dates = block.dates(space)[drawn]
        columns["date"] = pa.array(dates, pa.timestamp("us"), mask=dates == NO_DATE)
    sets = sets_of(*block.arrays(space)).filter(drawn)
    columns["items"] = pa.ListArray.from_arrays(sets.offsets, space.get(names).take(sets.values))
    return space.write_part(pa.table(columns))


@dataclass(frozen=True)
class Evidence:
    table: pa.Table
    names: list[str]
    owners: Array
    """For each item in each basket, the basket."""
    items: Array

    @staticmethod
    def of(job: Finished) -> "Evidence":
        table = pa.concat_tables(job.space.read_part(part) for part in job.result.tables["baskets"].parts)
        lists = column(table, "items")
        items, names = encoded(lists.flatten())
        return Evidence(table, names.to_pylist(), lists.value_parent_indices().to_numpy(), items)

    def holding(self, names: list[str]) -> Bools:
        """Marks the baskets with all of these items, which are distinct."""
        wanted = set(names)
        is_wanted = np.array([name in wanted for name in self.names], bool)
        held: Bools = np.bincount(self.owners[is_wanted[self.items]], minlength=len(self.table)) == len(names)
        return held

    def counts(self, among: Bools) -> Array:
        """For each item, how many of the marked baskets hold it."""
        return np.bincount(self.items[among[self.owners]], minlength=len(self.names))
