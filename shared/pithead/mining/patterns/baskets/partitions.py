"""Baskets as the miners see them."""

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Note, Partition
from pithead.data.rows import Rows
from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.baskets.shapes import Long, Shape

NO_DATE = np.iinfo(np.int64).min


@record
class BasketPartition:
    """A partition of baskets, which may be empty."""

    baskets: int
    occurrences: int
    offsets: str
    items: str
    origin: Partition | str
    """The rows that the baskets are, or the key of their ids."""
    dated: str | None = None
    grouped: str | None = None

    def arrays(self, space: Workspace) -> tuple[Array, Array]:
        """Int64 offsets and int32 item codes, mapped. A basket's items are distinct, in no set order."""
        return space.array(self.offsets), space.array(self.items)

    def labels(self, space: Workspace) -> pa.Array:
        """Each basket's id, or else its row number, as text."""
        if isinstance(self.origin, str):
            return space.get(self.origin)
        return pa.array(Rows.of(space, self.origin).positions).cast(pa.string())

    def dates(self, space: Workspace) -> Array:
        """Each basket's earliest time in microseconds, or `NO_DATE`."""
        return np.full(self.baskets, NO_DATE) if self.dated is None else space.array(self.dated)

    def groups(self, space: Workspace) -> pa.Table:
        """For baskets read with a `Grouping`: see its `of_baskets`."""
        assert self.grouped
        return space.get(self.grouped)


@record
class Baskets:
    """Item codes run from 0, the most frequent item first and ties by key. Send steps the partitions, not all this."""

    count: int
    """Every basket, also those left with no items."""
    names: pa.Array
    """Each item as results show it. No two are alike."""
    keys: pa.Array
    """Each item as the data has it. They differ from `names` only if there is a column of names."""
    counts: Array
    """The number of baskets with each item, as int64."""
    partitions: tuple[BasketPartition, ...]
    shape: Shape
    receipt: tuple[Note, ...]

    @property
    def occurrences(self) -> int:
        return sum(partition.occurrences for partition in self.partitions)

    @property
    def label(self) -> str:
        """What to call a basket before its label: "basket 536365", "row 17"."""
        return "basket" if isinstance(self.shape, Long) else "row"
