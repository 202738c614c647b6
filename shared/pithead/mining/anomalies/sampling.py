"""Rows drawn at random from a whole dataset, to be held in one process."""

from collections.abc import Sequence

import numpy as np

from pithead.data.dataset import Dataset, Partition
from pithead.data.preparation import Preparation
from pithead.data.preparation.partitions import draw_offsets
from pithead.data.rows import Rows
from pithead.engine.arrays import Floats, Ints, random_for
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.anomalies.columns import read

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 1000, 20_000, 2**21


def sample_values(
    runner: Runner, data: Dataset, preparations: Sequence[Preparation], seed: int
) -> list[dict[str, Floats]]:
    """The same rows as each preparation reads them, by column. Small data comes whole."""
    width = max(len(preparation.encoders) for preparation in preparations)
    size = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // width))
    offsets = draw_offsets([partition.rows for partition in data.partitions], size, random_for(seed))
    items = [item for item in zip(data.partitions, offsets, strict=True) if len(item[1])]
    taken = zip(*runner.map(take_values, items, preparations), strict=True)
    return [{name: np.concatenate([part[name] for part in parts]) for name in parts[0]} for parts in taken]


@step
def take_values(
    space: Workspace, item: tuple[Partition, Ints], preparations: Sequence[Preparation]
) -> list[dict[str, Floats]]:
    rows = Rows.of(space, item[0])
    return [{e.name: read(e, rows)[item[1]] for e in preparation.encoders} for preparation in preparations]
