"""Prepared rows, stored once so that later rounds only map them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pithead.data.dataset import Dataset, Partition
from pithead.data.preparation.preparation import Preparation
from pithead.data.rows import Rows
from pithead.engine.arrays import Floats, Ints, random_for
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace

_MOST_CELLS = 2**23


@record
class Block:
    """Some prepared rows, in scratch storage: a work item for an algorithm's steps."""

    index: int
    """Its place in the list of blocks, for seeds and memos."""
    partition: Partition
    """A view of exactly these rows, in this order: `Rows.of` it gives their identifiers or target."""
    key: str
    words_key: str | None = None

    @property
    def rows(self) -> int:
        return self.partition.rows

    def matrix(self, space: Workspace) -> Floats:
        """Mapped, C-order float64, a column for each feature. Do not change it."""
        return space.array(self.key)

    def words(self, space: Workspace) -> Any:
        """A CSR matrix with a column for each word feature, or None if there are none."""
        return None if self.words_key is None else space.get(self.words_key)

    def positions(self, space: Workspace) -> Ints:
        """The rows' numbers in the dataset, rising."""
        kept = self.partition.kept
        return self.partition.start + (np.arange(self.rows) if kept is None else space.array(kept))


def make_blocks(runner: Runner, data: Dataset, preparation: Preparation, *, all_rows: bool = False) -> list[Block]:
    """Prepares the rows that training keeps, or `all_rows` (for a test fold), in one round.

    Blocks are in row order and never empty. A partition gives one, or several if it is very wide.
    """
    made = runner.map(prepare_partition, data.partitions, preparation, all_rows)
    return [replace(block, index=index) for index, block in enumerate(block for blocks in made for block in blocks)]


@step
def prepare_partition(space: Workspace, partition: Partition, preparation: Preparation, all_rows: bool) -> list[Block]:
    if not all_rows:
        partition = partition.where(space, preparation.screen.keeps(Rows.of(space, partition)))
    pieces = min(partition.rows, partition.rows * preparation.width // _MOST_CELLS + 1)
    blocks = []
    for piece in range(pieces):
        view = partition
        if pieces > 1:
            view = partition.where(space, np.arange(partition.rows) * pieces // partition.rows == piece)
        matrix, words = preparation.encode(Rows.of(space, view))
        blocks.append(Block(0, view, space.put_array(matrix), None if words is None else space.put(words)))
    return blocks


def sample_rows(runner: Runner, blocks: Sequence[Block], size: int, seed: int, *path: int) -> tuple[Floats, Ints]:
    """A uniform sample without replacement, or every row if there are no more than `size`, in one round.

    Returns the rows of the matrix and their numbers in the dataset, in row order. `path` tells samples apart.
    """
    starts = np.cumsum([0, *(block.rows for block in blocks)])
    total = int(starts[-1])
    chosen = np.sort(random_for(seed, *path).choice(total, size, replace=False)) if size < total else np.arange(total)
    shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    items = [(block, share - start) for block, share, start in zip(blocks, shares, starts, strict=False)]
    taken = runner.map(take_rows, [item for item in items if len(item[1])] or items[:1])
    return np.concatenate([matrix for matrix, _ in taken]), np.concatenate([positions for _, positions in taken])


@step
def take_rows(space: Workspace, item: tuple[Block, Ints]) -> tuple[Floats, Ints]:
    block, offsets = item
    return block.matrix(space)[offsets], block.positions(space)[offsets]
