"""Baskets that are a dataset's lines: a list of items for each."""

from pithead.data.dataset import ITEMS, Partition
from pithead.data.rows import Rows
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.baskets.blocks import Block
from pithead.mining.patterns.baskets.drafts import Draft, Tally, encoded


@step
def tally_lists(space: Workspace, partition: Partition) -> Tally:
    return _draft_lists(space, partition).tally()


@step
def store_lists(space: Workspace, partition: Partition, keys: str) -> Block:
    return _draft_lists(space, partition).block(space, keys)


def _draft_lists(space: Workspace, partition: Partition) -> Draft:
    """A view of the mapped file, so it is made again rather than stored."""
    lists = Rows.of(space, partition).lists(ITEMS)
    return Draft(lists.offsets.to_numpy(), *encoded(lists.values), partition)
