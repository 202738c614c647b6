"""Baskets from a table with one in each row: its cells, its positive columns, or its column=value pairs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data import cells
from pithead.data.dataset import Note, Partition
from pithead.data.preparation.measures import Measure
from pithead.data.rows import Rows
from pithead.engine.arrays import Array, Bools
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.baskets.drafts import EXAMPLES, Draft, ItemTally, encoded
from pithead.mining.patterns.baskets.grouping import Grouping
from pithead.mining.patterns.baskets.list_cells import split_items
from pithead.mining.patterns.baskets.partitions import NO_DATE
from pithead.mining.patterns.baskets.shapes import Wide

# Spreadsheets save truth values in their own language.
YES = (
    *("true", "t", "yes", "y", "x", "✓", "ja", "oui", "sí", "sì", "si", "sim", "tak", "да", "是"),
    *("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sant", "sand", "sann", "tosi", "prawda", "pravda"),
    *("igaz", "adevărat", "doğru", "истина", "істина"),
)
NO = (
    *("false", "f", "no", "n", "-", "?", "nein", "non", "nee", "nej", "nei", "não", "nie", "нет", "否"),
    *("falsch", "faux", "falso", "onwaar", "falskt", "falsk", "usann", "epätosi", "fałsz", "nepravda"),
    *("hamis", "fals", "yanlış", "yanliş", "ложь", "хибність"),
)


@step
def tally_rows(space: Workspace, partition: Partition, shape: Wide, date: str | None, by: Grouping | None) -> ItemTally:
    rows = Rows.of(space, partition)
    dated = space.put_array(rows.date(date).cast(pa.int64()).fill_null(NO_DATE).to_numpy()) if date else None
    offsets, codes, items, notes = items_of(rows, shape)
    grouped = (
        space.put(by.of_baskets(pa.record_batch(by.of_rows(rows)), np.arange(len(rows)), len(rows))) if by else None
    )
    return Draft(offsets, codes, items, partition, dated, grouped).stored_tally(space, notes)


@step
def absent_share(space: Workspace, partition: Partition, columns: tuple[str, ...]) -> float:
    """How much of a table would be absences, were it one-hot."""
    rows = Rows.of(space, partition)
    return 1 - float(np.mean([_present(rows, name)[0].mean() for name in columns]))


@step
def grouping_column(space: Workspace, partition: Partition, columns: list[str]) -> str | None:
    """The first column that falls into many short runs of one number or code, as a long table's baskets do."""
    rows = Rows.of(space, partition)
    for name in columns:
        codes, values = encoded(rows.text(name))
        runs = int(np.count_nonzero(np.diff(codes, prepend=-1)))
        numbered = pc.all(pc.match_substring_regex(values, r"\d")).as_py()
        if numbered and 3 <= runs <= 1.05 * len(values) and 1.3 * runs <= len(rows) <= min(60, max(4, runs)) * runs:
            return name
    return None


def items_of(rows: Rows, shape: Wide) -> tuple[Array, Array, pa.Array, list[Note]]:
    """Each row's offset into the codes, the codes, the items they stand for, and what could not be read."""
    if shape.separator:
        lists = split_items(rows.text(shape.columns[0]).fill_null(""), shape.separator)
        return lists.offsets.to_numpy(), *encoded(lists.values), []
    codes = np.empty((len(rows), len(shape.columns)), np.int32)
    items, notes, start = [], [], 0
    for position, name in enumerate(shape.columns):
        if shape.form == "one_hot":
            present, unread = _present(rows, name)
            own_codes, own_items = present, pa.array([None, name], pa.string())
            reason = "Neither a number nor a yes or no, so taken as absent"
            notes.append(Note(reason, len(unread), "cells", tuple(unread[:EXAMPLES].to_pylist())))
        else:
            own_codes, own_items = _values(rows, name, shape)
        if shape.form == "attributes":
            own_items = pc.binary_join_element_wise(name, cells.trimmed(own_items), "=")
        codes[:, position] = own_codes.astype(np.int32) + start
        items.append(own_items)
        start += len(own_items)
    return np.arange(len(rows) + 1) * len(shape.columns), codes.reshape(-1), pa.concat_arrays(items), notes


def _values(rows: Rows, name: str, shape: Wide) -> tuple[Array, pa.Array]:
    if name not in shape.bins:
        return encoded(rows.text(name))
    bins = shape.bins[name]
    return bins.codes(Measure(name, name in shape.dates).original(rows)) + 1, pa.array([None, *bins.labels])


def _present(rows: Rows, name: str) -> tuple[Bools, pa.Array]:
    """Marks the positive cells, and lists those that say neither present nor absent."""
    numbers = rows.number(name)
    present = numbers > 0
    others = np.flatnonzero(np.isnan(numbers))
    if not len(others):
        return present, pa.array([], pa.string())
    text = rows.text(name).take(others)
    words = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    present[others] = pc.is_in(words, pa.array(YES)).to_numpy(zero_copy_only=False)
    return present, text.filter(pc.invert(pc.or_(pc.is_in(words, pa.array(YES + NO)), cells.is_gap(text))))
