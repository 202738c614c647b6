"""A lookup join: each row gains the columns of the one row in a second dataset that has its key."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Column, Dataset, Note, Partition
from pithead.data.rows import Rows
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace
from pithead.errors import InputError

MOST_CELLS = 2_000_000
MOST_BYTES = 100 * 10**6


def find_keys(text: pa.Array, keys: pa.Array) -> pa.Array:
    """Each cell's place among the keys, or null. Failing an exact match, `12.0` is `12` and `TRUE` is `true`."""
    text = text if pa.types.is_string(text.type) else text.cast(pa.string())
    places = pc.index_in(text, keys, skip_nulls=True)
    if places.null_count == text.null_count:
        return places
    cells = text.dictionary_encode()
    loosely = pc.index_in(plain_spelling(cells.dictionary), plain_spelling(keys), skip_nulls=True)
    return pc.coalesce(places, loosely.take(cells.indices))


def plain_spelling(text: pa.Array) -> pa.Array:
    """Without what programs add when they write whole numbers and truth values."""
    text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    return pc.if_else(pc.match_substring_regex(text, "(?i)^(true|false)$"), pc.utf8_lower(text), text)


@record
class JoinPlan:
    """A join as far as the two datasets' descriptions settle it."""

    by: str
    key: str
    columns: dict[str, Column]
    """Each column brought over, under its new name, by its name in the lookup."""

    @staticmethod
    def of(data: Dataset, lookup: Dataset, by: str | None, key: str | None, wanted: Sequence[str] | None) -> "JoinPlan":
        if lookup.layout != "table":
            raise InputError("The lookup must be a table with columns. Choose another dataset.", "lookup")
        shared = [name for name in lookup.names if name in data.names]
        if not (by or key) and len(shared) != 1:
            raise InputError("Choose the column by which rows are matched with the lookup.", "lookup_by")
        by = data.column(by or key or shared[0], "lookup_by").name
        key = lookup.column(key or by, "lookup_key").name
        names = [lookup.column(name, "lookup_columns").name for name in wanted or lookup.names]
        columns, taken = {}, set(data.names)
        for column in lookup.columns:
            if column.name in names and column.name != key:
                name = column.name
                while name in taken or (name != column.name and name in lookup.names):
                    name += "_lookup"
                taken.add(name)
                columns[column.name] = replace(column, name=name)
        if not columns:
            raise InputError(f'The lookup adds no column besides its key, "{key}".', "lookup_columns")
        if (size := lookup.rows * (len(columns) + 1)) > MOST_CELLS:
            raise InputError(
                f"The lookup has {size:,} cells, and the limit is {MOST_CELLS:,}, since models carry it. "
                "Bring fewer of its columns, or join the files before uploading.",
                "lookup_columns",
            )
        return JoinPlan(by, key, columns)


@record
class Join:
    """The lookup's rows, complete in themselves, one for each key."""

    by: str
    columns: tuple[Column, ...]
    keys: pa.Array
    typed: pa.Table
    as_typed: pa.Table
    receipt: tuple[Note, ...] = ()

    @staticmethod
    def read(space: Workspace, plan: JoinPlan, partitions: Sequence[Partition]) -> "Join":
        keys, typed, as_typed, size = [], [], [], 0
        for partition in partitions:
            rows = Rows.of(space, partition)
            keys.append(rows.text(plan.key).cast(pa.string()))
            typed.append(pa.table({c.name: rows.typed[old]() for old, c in plan.columns.items() if old in rows.typed}))
            as_typed.append(pa.table({c.name: rows.text(old) for old, c in plan.columns.items()}))
            if (size := size + keys[-1].nbytes + as_typed[-1].nbytes) > MOST_BYTES:
                limit = f"{MOST_BYTES // 10**6} MB"
                raise InputError(f"The lookup holds over {limit} of text. Bring fewer columns.", "lookup_columns")
        whole = Join(
            plan.by,
            tuple(plan.columns.values()),
            pa.concat_arrays(keys),
            pa.concat_tables(typed),
            pa.concat_tables(as_typed),
        )
        return whole._one_row_a_key(plan.key)

    def fits(self, data: Dataset) -> bool:
        """Whether the dataset has the key, and not yet the columns."""
        return self.by in data.names and not any(column.name in data.names for column in self.columns)

    def places(self, keys: pa.Array) -> pa.Array:
        return find_keys(keys, self.keys)

    def take(self, places: pa.Array) -> tuple[pa.Table, pa.Table]:
        """The typed and as-typed columns at those places, with gaps where a place is null."""
        typed = {name: self.typed[name].take(places) for name in self.typed.column_names}
        for name, values in typed.items():
            if pa.types.is_floating(values.type):
                typed[name] = values.fill_null(np.nan)
        return pa.table(typed), self.as_typed.take(places)

    def extend(self, rows: Rows) -> Rows:
        """The rows with the lookup's columns. A row that is not in the lookup may bring its own values."""
        places = self.places(rows.text(self.by))
        typed, as_typed = (dict(zip(t.column_names, t.columns, strict=True)) for t in self.take(places))
        for name in [column.name for column in self.columns if column.name in rows]:
            as_typed[name] = pc.if_else(places.is_valid(), as_typed[name], rows.text(name))
            if name in typed:
                own = pa.array(rows.number(name)) if pa.types.is_floating(typed[name].type) else rows.date(name)
                typed[name] = pc.if_else(places.is_valid(), typed[name], own)
        return replace(
            rows,
            typed={**rows.typed, **{name: values.combine_chunks for name, values in typed.items()}},
            as_typed={**rows.as_typed, **{name: values.combine_chunks for name, values in as_typed.items()}},
        )

    def no_match(self, examples: Sequence[str]) -> str:
        own, theirs = (", ".join(f'"{v}"' for v in values) for values in (examples, self.keys[:3].to_pylist()))
        return f'No row is in the lookup: "{self.by}" has {own}, and its keys are such as {theirs}. Check both columns.'

    def _one_row_a_key(self, key: str) -> "Join":
        first = pc.index_in(self.keys, self.keys, skip_nulls=True)
        for name, values in zip(self.as_typed.column_names, self.as_typed.columns, strict=True):
            values = values.fill_null("")
            if (row := pc.index(pc.not_equal(values, values.take(first)), True).as_py()) >= 0:
                raise InputError(
                    f'The lookup has "{self.keys[row]}" more than once in "{key}", with different "{name}": '
                    f'"{values[first[row].as_py()]}" and "{values[row]}". Keep one row for each key.',
                    "lookup_key",
                )
        kept = first.drop_null().unique()
        notes = [
            Note("Lookup rows without a key were left out", self.keys.null_count),
            Note("Repeated lookup rows were counted once", len(first) - first.null_count - len(kept)),
        ]
        typed, as_typed = self.take(kept)
        return Join(self.by, self.columns, self.keys.take(kept), typed, as_typed, tuple(n for n in notes if n.count))
