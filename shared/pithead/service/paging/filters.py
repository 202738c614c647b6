"""What someone typed under a column, or into the search box, as a condition in SQL."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.errors import InputError
from pithead.service.paging.columns import TableColumn
from pithead.service.paging.completions import vocabulary
from pithead.service.paging.sources import Source, Sql

_MOST_VALUES = 1000

_COMPARISON = re.compile(r"(<=|>=|!=|<|>|=|)\s*(.*)", re.S)
_RANGE = re.compile(r"(.+?)(?:\.\.| to )(.+)")
_NUMBER = re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?", re.I | re.A)
_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)?)?", re.A)
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_WANTED = {
    "number": "a number, as in 5, > 5 or 1..5",
    "share": "a percentage, as in 5%, > 5% or 1..5%",
    "date": "a date, as in 2024-03, > 2024-03-15 or 2023..2024",
    "boolean": "yes or no",
}


def passing(source: Source, column: TableColumn, texts: Sequence[str]) -> Sql:
    """A row must pass every one of the texts. But it has only one category, so any of those will do."""
    if len(texts) > _MOST_VALUES:
        raise InputError(f'Filter "{column.name}" by at most {_MOST_VALUES:,} values.', column.name)
    try:
        tests = [_filter(source, column, text.strip()) for text in texts]
    except ValueError:
        raise InputError(f'To filter "{column.name}", give {_WANTED[column.kind]}.', column.name) from None
    return _join("OR" if column.kind in ("category", "cluster") else "AND", tests)


def search(source: Source, columns: Sequence[TableColumn], text: str) -> Sql:
    """Each term between commas must be found, in any column of words."""
    words = [column for column in columns if column.kind in ("category", "text", "items", "date")]
    names = {column.name for column in words}
    # Beside its name, a cluster's "Cluster 3" would only be in the way.
    words += [c for c in columns if c.kind == "cluster" and c.name.replace("cluster", "segment") not in names]
    searched = words if names else columns
    return all_of(_join("OR", [_holds(source, column, term) for column in searched]) for term in _terms(text))


def all_of(tests: Iterable[Sql]) -> Sql:
    return _join("AND", tests)


def _filter(source: Source, column: TableColumn, text: str) -> Sql:
    match column.kind:
        case "boolean" if text.lower() in _TRUTHS:
            return f"{column.sql} = ?", (_TRUTHS[text.lower()],)
        case "number" | "share":
            return _compared(text, partial(_with_number, column))
        case "date":
            return _compared(text, partial(_with_date, column))
        case "text":
            return all_of(_holds(source, column, term) for term in _terms(text))
        case "items" | "category" | "cluster":
            return _named(source, column, text)
    raise ValueError(text)


def _named(source: Source, column: TableColumn, text: str) -> Sql:
    """A value that the column has comes first, since one may be `a, b` or `> 60`, or differ from another by case."""
    is_list = column.kind == "items"
    exact = f"list_contains({column.words}, ?)" if is_list else f"{column.words} = ?", (text,)
    if source.count(exact):
        return exact
    if is_list:
        loose = f"list_contains(list_transform({column.words}, lambda item: lower(trim(item))), lower(?))", (text,)
        if "," in text and _terms(text) and not source.count(loose):
            return all_of(_named(source, column, term) for term in _terms(text))
        return loose
    # Ids may be compared as numbers, but `007` is not `7`.
    if column.kind == "cluster" or text.startswith(("<", ">", "!=")) or _RANGE.fullmatch(text):
        with suppress(ValueError):
            return _compared(text, partial(_with_number, column))
    return f"lower(trim({column.words})) = lower(?)", (text,)


def _compared(text: str, compare: Callable[[str, str], Sql]) -> Sql:
    if ends := _RANGE.fullmatch(text):
        return all_of([compare(">=", ends[1].strip()), compare("<=", ends[2].strip())])
    found = _COMPARISON.fullmatch(text)
    assert found
    return compare(found[1] or "=", found[2])


def _with_number(column: TableColumn, operator: str, text: str) -> Sql:
    if not _NUMBER.fullmatch(text := text.removesuffix("%").strip() if column.kind == "share" else text):
        raise ValueError(text)
    number = Decimal(text.replace(",", ""))
    if column.kind == "share":
        if operator in ("=", "!="):
            # Shares are shown rounded, so one is equal to what it rounds to.
            margin = Decimal(5).scaleb(min(int(number.as_tuple().exponent), -1) - 1)
            ends = float((number - margin) / 100), float((number + margin) / 100)
            return f"{column.value} {'NOT' if operator == '!=' else ''} BETWEEN ? AND ?", ends
        number /= 100
    if pa.types.is_integer(column.type) and abs(number) < 2**63 and number == int(number):
        return f"{column.value} {operator} ?", (int(number),)
    narrow = pa.types.is_float32(column.type) and abs(number) < 1e38
    return f"{column.value} {operator} ?::{'FLOAT' if narrow else 'DOUBLE'}", (float(number),)


def _with_date(column: TableColumn, operator: str, text: str) -> Sql:
    """A date stands for all of its year, month, day or minute."""
    if not _DATE.fullmatch(text):
        raise ValueError(text)
    period = np.datetime64(text)
    length = np.timedelta64(1, np.datetime_data(period.dtype))  # type: ignore[arg-type]
    start, end = (str(moment.astype("datetime64[us]")) for moment in (period, period + length))
    before, after = f"{column.sql} < ?::TIMESTAMP", f"{column.sql} >= ?::TIMESTAMP"
    return {
        "<": (before, (start,)),
        "<=": (before, (end,)),
        ">": (after, (end,)),
        ">=": (after, (start,)),
        "=": (f"{after} AND {before}", (start, end)),
        "!=": (f"{before} OR {after}", (start, end)),
    }[operator]


def _holds(source: Source, column: TableColumn, term: str) -> Sql:
    if column.kind != "items":
        return f"contains(lower({column.words}), lower(?))", (term,)
    # Looking for a few whole items is several times quicker than looking inside every one.
    if (known := vocabulary(source, column)) is not None:
        matches = known.filter(pc.match_substring(known, term, ignore_case=True))
        if len(matches) <= 5:
            tests = ((f"list_contains({column.words}, ?)", (item,)) for item in matches.to_pylist())
            return _join("OR", [("false", ()), *tests])
    return f"contains(lower(array_to_string({column.words}, chr(31))), lower(?))", (term,)


def _terms(text: str) -> list[str]:
    return [term.strip() for term in text.split(",") if term.strip()][:10]


def _join(word: str, tests: Iterable[Sql]) -> Sql:
    given = [test for test in tests if test[0]]
    if len(given) == 1:
        return given[0]
    return f" {word} ".join(f"({sql})" for sql, _ in given), tuple(value for _, values in given for value in values)
