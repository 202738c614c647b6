"""Row filters: a column, an operator and a value. The value is only ever compared, never run."""

import operator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data import cells, dates
from pithead.data.dataset import Dataset
from pithead.data.joining import find_keys
from pithead.data.rows import Rows
from pithead.engine.arrays import Array, Bools
from pithead.engine.codec import Schema, record
from pithead.engine.options import option
from pithead.errors import InputError

Operator = Literal[
    "=", "!=", "<", "<=", ">", ">=", "in", "not_in",
    "contains", "not_contains", "starts_with", "not_starts_with", "missing", "present",
]  # fmt: skip

OPERATOR_WORDS = {
    "=": "is",
    "!=": "is not",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
    "in": "is one of",
    "not_in": "is none of",
    "contains": "contains",
    "not_contains": "does not contain",
    "starts_with": "starts with",
    "not_starts_with": "does not start with",
    "missing": "is missing",
    "present": "is present",
}
_OPPOSITES = {
    "!=": "=",
    "not_in": "in",
    "not_contains": "contains",
    "not_starts_with": "starts_with",
    "present": "missing",
}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Value = str | bool | int | float


class Filter(Schema):
    column: str = option(..., "Column", "The column to test.", picks="column")
    operator: Operator = option("=", "Test", "How its cells must relate to the value.", labels=OPERATOR_WORDS)
    value: Value | list[Value] | None = option(
        None, "Value", "A number, a date such as 2024-12-31, or text. For one of several, a list, or commas between."
    )


@record
class Condition:
    """A filter that has been checked against its column."""

    column: str
    operator: Operator
    values: tuple[str, ...]
    compares: Literal["number", "date", "text"]

    @staticmethod
    def of(given: Filter, data: Dataset) -> "Condition":
        column = data.column(given.column, "filters")
        test = _OPPOSITES.get(given.operator, given.operator)
        kind = column.type if column.type in ("number", "date") and test not in ("contains", "starts_with") else "text"
        listed = [] if test == "missing" else _listed(given, several=test == "in", numbers=kind == "number")
        rows = Rows.from_records([{column.name: value} for value in listed], data.conventions)
        values = tuple(rows.text(column.name).to_pylist())
        # Types are guesses, so text may be put in order too, as whatever the value is.
        for compares in ("number", "date") if kind == "text" and test in _ORDERS else (kind,):
            condition = Condition(column.name, given.operator, values, compares)
            if compares == "text":
                return condition
            meant = rows.number(column.name) if compares == "number" else _microseconds(rows.date(column.name))
            if not np.isnan(meant).any():
                return condition if np.array_equal(meant, condition._bounds()) else condition._respelled(rows)
        needed = {"number": "a number", "date": "a date such as 2024-12-31", "text": "a number or a date"}[kind]
        raise InputError(f"The filter {condition.words} needs {needed} as its value.", "filters")

    @property
    def words(self) -> str:
        values = ", ".join(f'"{value}"' if self.compares == "text" else value for value in self.values[:5])
        more = ", …" if len(self.values) > 5 else ""
        return f"“{self.column} {OPERATOR_WORDS[self.operator]} {values}{more}".rstrip() + "”"

    @property
    def fixes_value(self) -> bool:
        return self.operator == "=" and self.compares != "date"

    def holds(self, rows: Rows) -> Bools:
        """A gap fails every test but `missing`, and so passes the opposite ones, such as `!=`."""
        test = _OPPOSITES.get(self.operator, self.operator)
        passed = self._text(rows.text(self.column), test) if self.compares == "text" else self._ordered(rows, test)
        return passed if test == self.operator else ~passed

    def _text(self, text: pa.Array, test: str) -> Bools:
        if test == "missing":
            passed = text.is_null()
        elif test in ("=", "in"):
            passed = find_keys(text, pa.array(self.values, pa.string())).is_valid()
        else:
            search = pc.match_substring if test == "contains" else pc.starts_with
            passed = search(text, self.values[0], ignore_case=True).fill_null(False)
        return np.asarray(passed)

    def _ordered(self, rows: Rows, test: str) -> Bools:
        if self.compares == "number":
            values = rows.number(self.column)
        else:
            dates = rows.date(self.column)
            # A date without a time stands for its whole day.
            whole_days = not any(":" in value for value in self.values)
            values = _microseconds(pc.floor_temporal(dates, unit="day") if whole_days else dates)
        if test == "missing":
            return np.isnan(values)
        passed: Bools = _ORDERS[test](values, self._bounds()[0]) if test in _ORDERS else np.isin(values, self._bounds())
        return passed

    def _respelled(self, rows: Rows) -> "Condition":
        """With values that mean the same whatever a file's decimal mark and date order."""
        if self.compares == "number":
            return replace(self, values=tuple(cells.spell_numbers(pa.array(rows.number(self.column))).to_pylist()))
        times = zip(rows.date(self.column).to_pylist(), self.values, strict=True)
        return replace(self, values=tuple(str(time if ":" in typed else time.date()) for time, typed in times))

    def _bounds(self) -> Array:
        text = pa.array(self.values, pa.string())
        return cells.parse_numbers(text) if self.compares == "number" else _microseconds(dates.parse_dates(text))


def _microseconds(dates: pa.Array) -> Array:
    return np.asarray(dates.cast(pa.int64()).cast(pa.float64(), safe=False))


def _listed(given: Filter, several: bool, numbers: bool) -> list[Any]:
    listed: list[Any] = given.value if isinstance(given.value, list) else [given.value]
    if several and isinstance(given.value, str):
        # Numbers may hold commas of their own: `1,5; 2,5`.
        listed = given.value.split(";" if numbers and ";" in given.value else ",")
    text = Rows.from_records([{"value": value} for value in listed]).text("value")
    listed = [value for value, cell in zip(listed, text, strict=True) if cell.is_valid]
    if not listed:
        raise InputError(f'The filter on "{given.column}" needs a value. To find gaps, use "missing".', "filters")
    if len(listed) > 1 and not several:
        raise InputError(f'The filter on "{given.column}" takes one value. For several, use "in".', "filters")
    return listed
