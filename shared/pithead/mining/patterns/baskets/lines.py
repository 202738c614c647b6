"""Baskets that are a dataset's lines: a list of items for each."""

from pithead.data.dataset import ITEMS, Partition
from pithead.data.rows import Rows
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.baskets.drafts import Draft, ItemTally, encoded
from pithead.mining.patterns.baskets.partitions import BasketPartition


@step
def tally_lists(space: Workspace, partition: Partition) -> ItemTally:
    return _draft_lists(space, partition).tally()


@step
def store_lists(space: Workspace, partition: Partition, keys: str) -> BasketPartition:
    return _draft_lists(space, partition).store(space, keys)


def _draft_lists(space: Workspace, partition: Partition) -> Draft:
    """A view of the mapped file, so it is made again rather than stored."""
    lists = Rows.of(space, partition).lists(ITEMS)
    return Draft(lists.offsets.to_numpy(), *encoded(lists.values), partition)
