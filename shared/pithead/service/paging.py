"""One page of a stored table, sorted and filtered.

DuckDB reads only the columns that are tested or sorted by, and names the page's rows. Arrow then fetches those.
"""

import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pithead.data.dataset import Dataset
from pithead.data.dates import spell_dates
from pithead.data.rows import Rows
from pithead.engine.duck import duck
from pithead.engine.storage import Storage
from pithead.engine.workspace import Part, Workspace
from pithead.errors import InputError
from pithead.mining.results import Table
from pithead.service.listing import Page

_NUMBER = r"\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d+)?\.?\d*(?:e[-+]?\d+)?)\s*(%?)\s*"
_COMPARISON = re.compile(rf"\s*(<=|>=|!=|<|>|=|){_NUMBER}", re.I)
_RANGE = re.compile(r"(.+?)(?:\.\.| to )(.+)")
_MOST_ITEMS_KEPT = 50_000
_QUERIES = threading.BoundedSemaphore(3)
"""Each may take hundreds of megabytes, so the others wait."""

Test = tuple[str, tuple[Any, ...]]
"""A condition in SQL, and the values that it binds."""


@dataclass(frozen=True)
class View:
    order: Sequence[str] = ()
    """Columns, with a minus before those that descend, or a plus. By default the table's own order."""
    search: str = ""
    filters: Mapping[str, str] = field(default_factory=dict)
    """By column: text to find, `yes` or `no`, or for numbers `5`, `> 5` or `1..5`."""
    everything: bool = False
    """Whether to include the rows that the table does not prefer."""
    page: int = 1
    per_page: int = 50


@dataclass(frozen=True)
class TablePage(Page[dict[str, Any]]):
    schema: pa.Schema
    hidden: int
    """Rows that pass the filters, but are not preferred. None is hidden if that would leave nothing."""


@dataclass(frozen=True)
class _Stored:
    """A table's files. They never change, so what is learned about them can be kept."""

    storage: Storage
    parts: tuple[Part, ...]
    schema: pa.Schema = field(compare=False)

    def column(self, name: str) -> str:
        """Columns go by position, so that no user's text is part of a query."""
        if name not in self.schema.names:
            raise InputError(f'The table has no column "{name}".', name)
        return f"c{self.schema.names.index(name)}"

    def select(self, what: str, test: Test = ("", ()), tail: str = "") -> list[Any]:
        files = [self.storage.path(part.key) for part in self.parts]
        columns = ", ".join(f"c{place}" for place in range(len(self.schema)))
        source = f"read_parquet(?, hive_partitioning = false) AS stored({columns})"
        with _QUERIES, duck(files, threads=2) as database:
            query = f"SELECT {what} FROM {source} WHERE {test[0] or 'true'} {tail}"
            return database.execute(query, [[str(file) for file in files], *test[1]]).fetchall()


def page_of_table(storage: Storage, table: Table, view: View) -> TablePage:
    parts = tuple(part for part in table.parts if part.rows) or table.parts[:1]
    stored = _Stored(storage, parts, pq.read_schema(storage.path(parts[0].key)))
    filters = [_filter(stored, name, text, name in table.percents) for name, text in view.filters.items()]
    wanted = _all([*filters, _search(stored, view.search)])
    preferred = [(f"{stored.column(name)} = ?", (value,)) for name, value in table.prefer.items()]
    shown = wanted if view.everything else _all([wanted, *preferred])
    order = _order(stored, view.order or table.order)

    passing, total = (_count(stored, test) if test[0] else table.rows for test in (wanted, shown))
    if not total:
        shown, total = wanted, passing
    page = max(1, min(view.page, -(-total // view.per_page)))
    first = (page - 1) * view.per_page
    if total and (shown[0] or order):
        ordered = ", ".join([*order, "file_index", "file_row_number"])
        places = stored.select(
            "file_index, file_row_number", shown, f"ORDER BY {ordered} LIMIT {view.per_page} OFFSET {first}"
        )
    else:
        places = _locate([part.rows for part in parts], range(first, min(first + view.per_page, total)))
    rows: dict[tuple[int, int], dict[str, Any]] = {}
    for part in {part for part, _ in places}:
        offsets = [offset for other, offset in places if other == part]
        rows |= {(part, offset): row for offset, row in _fetch(storage.path(parts[part].key), offsets).items()}
    return TablePage([rows[place] for place in places], total, page, view.per_page, stored.schema, passing - total)


def first_rows(space: Workspace, data: Dataset, names: Sequence[str], count: int = 25) -> list[list[Any]]:
    """The start of a dataset as jobs see it: numbers and dates parsed, and None for a gap."""
    rows = Rows.of(space, data.partitions[0])
    types = {column.name: column.type for column in data.columns}

    def values(name: str) -> pa.Array:
        if data.layout != "table":
            return rows.lists(name)[:count]
        first = rows.in_type(name, types[name])[:count]
        return spell_dates(first) if types[name] == "date" else first

    return [list(row) for row in zip(*(values(name).to_pylist() for name in names), strict=True)]


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


@lru_cache(maxsize=256)
def _count(stored: _Stored, test: Test) -> int:
    return int(stored.select("count(*)", test)[0][0])


@lru_cache(maxsize=8)
def _vocabulary(stored: _Stored, items: str) -> list[str] | None:
    """The different items in a column of lists, unless they are too many to keep."""
    found = stored.select(f"DISTINCT unnest({items})", tail=f"LIMIT {_MOST_ITEMS_KEPT}")
    return [item for (item,) in found if item is not None] if len(found) < _MOST_ITEMS_KEPT else None


def _locate(sizes: Sequence[int], numbers: Sequence[int]) -> list[tuple[int, int]]:
    """For each row number, the run of rows that holds it and its offset there."""
    starts = np.cumsum([0, *sizes])
    runs = np.searchsorted(starts, numbers, side="right") - 1
    return [(int(run), int(number - starts[run])) for run, number in zip(runs, numbers, strict=True)]


def _fetch(path: Path, offsets: Sequence[int]) -> dict[int, dict[str, Any]]:
    rows: dict[int, dict[str, Any]] = {}
    with pq.ParquetFile(path) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        places = dict(zip(offsets, _locate(sizes, offsets), strict=True))
        for group in {group for group, _ in places.values()}:
            inside = {offset: at for offset, (other, at) in places.items() if other == group}
            taken = file.read_row_group(group).take(list(inside.values()))
            rows |= dict(zip(inside, taken.to_pylist(maps_as_pydicts="lossy"), strict=True))
    return rows


def _order(stored: _Stored, order: Sequence[str]) -> list[str]:
    terms = []
    for signed in order:
        name = signed[1:] if signed.startswith(("-", "+")) else signed
        column, direction = stored.column(name), "DESC" if signed.startswith("-") else "ASC"
        keys = [f"len({column})", column] if _is_list(stored.schema.field(name).type) else [column]
        terms += [f"{key} {direction} NULLS LAST" for key in keys]
    return terms


def _filter(stored: _Stored, name: str, text: str, is_share: bool) -> Test:
    column, kind = stored.column(name), stored.schema.field(name).type
    if pa.types.is_boolean(kind):
        return f"{column} = ?", (text == "yes",)
    if not is_number(kind):
        return _all([_holds(stored, name, term) for term in _terms(text)])
    ends = _RANGE.fullmatch(text)
    tests = []
    for written in (f">={ends[1]}", f"<={ends[2]}") if ends else (text,):
        found = _COMPARISON.fullmatch(written)
        try:
            number = float(found[2].replace(",", "") if found else "")
        except ValueError:
            raise InputError(f'To filter "{name}", give a number, as in 5, > 5 or 1..5.', name) from None
        assert found
        # A share is shown as a percentage, so 50 means 50%; 0.5 still means half.
        in_percent = found[3] or (is_share and number > 1)
        tests.append((f"{column} {found[1] or '='} ?", (number / 100 if in_percent else number,)))
    return _all(tests)


def _search(stored: _Stored, text: str) -> Test:
    """Each term between commas must be found, in any column of text or lists."""
    words = [column.name for column in stored.schema if not (is_number(column.type) or column.type == pa.bool_())]
    searched = words or stored.schema.names
    return _all([_join("OR", [_holds(stored, name, term) for name in searched]) for term in _terms(text)])


def _holds(stored: _Stored, name: str, term: str) -> Test:
    column, kind = stored.column(name), stored.schema.field(name).type
    if not _is_list(kind):
        return f"contains(lower({column}::VARCHAR), lower(?))", (term,)
    items = f"{f'flatten({column})' if _is_list(kind.value_type) else column}::VARCHAR[]"
    # Looking for a few whole items is several times quicker than looking inside every one.
    if (known := _vocabulary(stored, items)) is not None:
        matches = [item for item in known if term.lower() in item.lower()]
        if len(matches) <= 5:
            return _join("OR", [("false", ()), *((f"list_contains({items}, ?)", (item,)) for item in matches)])
    return f"contains(lower(array_to_string({items}, chr(31))), lower(?))", (term,)


def _terms(text: str) -> list[str]:
    return [term.strip() for term in text.split(",") if term.strip()][:10]


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _all(tests: Sequence[Test]) -> Test:
    return _join("AND", tests)


def _join(word: str, tests: Sequence[Test]) -> Test:
    tests = [test for test in tests if test[0]]
    if len(tests) == 1:
        return tests[0]
    return f" {word} ".join(f"({sql})" for sql, _ in tests), tuple(value for _, values in tests for value in values)
