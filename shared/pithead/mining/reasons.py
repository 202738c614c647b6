"""Why a row got its answer: the few columns that moved it most, with the row's own values."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.rows import Rows
from pithead.data.selection import pick
from pithead.engine.arrays import Floats

MOST_REASONS = 3
REASONS = pa.list_(pa.struct({"column": pa.string(), "value": pa.string(), "effect": pa.float64()}))

_LONGEST_VALUE = 200
"""Characters. A document is not repeated."""


def reasons_column(effects: Floats, names: Sequence[str], rows: Rows) -> pa.Array:
    """`effects` has a column for each name. The largest come first, whatever their sign. Zero or NaN is no reason."""
    sizes, every = np.where(np.isfinite(effects), np.abs(effects), 0), np.arange(len(effects))
    strongest = np.full((len(effects), min(MOST_REASONS, len(names))), -1)
    for rank in range(strongest.shape[1]):
        best = sizes.argmax(axis=1)
        strongest[:, rank] = np.where(sizes[every, best] > 0, best, -1)
        sizes[every, best] = 0
    row, column = np.nonzero(strongest >= 0)[0], strongest[strongest >= 0]

    # Only the cells that are named are spelled out, a column at a time.
    order = np.argsort(column.astype(np.min_scalar_type(len(names))), kind="stable")
    runs = np.split(row[order], np.bincount(column, minlength=len(names)).cumsum()[:-1])
    named = [(name, run) for name, run in zip(names, runs, strict=False) if len(run)]
    texts = [(rows if len(run) == len(rows) else pick(rows, run)).text(name) for name, run in named]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    values = pa.concat_arrays([pa.array([], pa.string()), *texts])
    values = pc.utf8_slice_codeunits(values, 0, _LONGEST_VALUE).take(places)

    fields = pa.array(names, pa.string()).take(column), values, pa.array(effects[row, column], pa.float64())
    starts = np.append(0, (strongest >= 0).sum(axis=1).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(starts, pa.StructArray.from_arrays(fields, fields=list(REASONS.value_type)))
