"""Baskets that are a dataset's lines: lists of items, or the cells of a table's rows."""

import numpy as np
import pyarrow as pa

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


@step
def tally_cells(space: Workspace, partition: Partition, columns: list[str]) -> Tally:
    rows = Rows.of(space, partition)
    return draft_cells([rows.text(name) for name in columns], partition).stored_tally(space)


def draft_cells(columns: list[pa.Array], partition: Partition, dated: str | None = None) -> Draft:
    """A basket for each row, of its cells in these columns of text."""
    codes = np.empty((partition.rows, len(columns)), np.int32)
    cells, start = [], 0
    for position, column in enumerate(columns):
        own_codes, own_cells = encoded(column)
        codes[:, position] = own_codes + start
        cells.append(own_cells)
        start += len(own_cells)
    offsets = np.arange(partition.rows + 1) * len(columns)
    return Draft(offsets, codes.reshape(-1), pa.concat_arrays(cells), partition, dated)
