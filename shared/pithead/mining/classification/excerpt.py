"""A few thousand rows held in memory, for the questions that need no more."""

from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset, Partition
from pithead.data.preparation.measures import Measure
from pithead.data.rows import Loader, Rows
from pithead.data.selection import pick
from pithead.engine.arrays import Array, Ints, random_for
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.target import Target

_MOST_ROWS = 4000
_MOST_CELLS = 400_000


@record
class Excerpt:
    positions: Ints
    truth: Array
    measured: dict[str, pa.Array]
    """Numbers and dates."""
    texts: dict[str, pa.Array]

    @property
    def columns(self) -> dict[str, Measure | str]:
        measures = {name: Measure(name, pa.types.is_timestamp(values.type)) for name, values in self.measured.items()}
        return {**measures, **{name: name for name in self.texts}}

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.positions, _loaders(self.measured), _loaders(self.texts))


def take_excerpt(runner: Runner, data: Dataset, target: Target, measured: dict[str, bool], seed: int) -> Excerpt:
    """A uniform sample of the given columns. `measured` says which are read as numbers or dates."""
    size = min(data.rows, _MOST_ROWS, max(200, _MOST_CELLS // len(measured)))
    chosen = np.sort(random_for(seed).choice(data.rows, size, replace=False))
    starts = np.cumsum([0, *(partition.rows for partition in data.partitions)])[:-1]
    shares = zip(data.partitions, np.split(chosen, np.searchsorted(chosen, starts[1:])), starts, strict=True)
    items = [(partition, share - start) for partition, share, start in shares if len(share)]
    parts = runner.map(read_excerpt, items, target, measured)
    return Excerpt(
        np.concatenate([part.positions for part in parts]),
        np.concatenate([part.truth for part in parts]),
        {name: pa.concat_arrays([part.measured[name] for part in parts]) for name in parts[0].measured},
        {name: pa.concat_arrays([part.texts[name] for part in parts]) for name in parts[0].texts},
    )


@step
def read_excerpt(space: Workspace, item: tuple[Partition, Ints], target: Target, measured: dict[str, bool]) -> Excerpt:
    rows = pick(Rows.of(space, item[0]), item[1])
    typed = {name: rows.typed[name]() for name in measured if measured[name]}
    return Excerpt(rows.positions, target.truth(rows), typed, {n: rows.text(n) for n in measured if not measured[n]})


def _loaders(columns: dict[str, pa.Array]) -> dict[str, Loader]:
    return {name: partial(values.slice, 0) for name, values in columns.items()}
