"""Decides each column's type from the evidence, and stops where a file can be read in two ways."""

from collections.abc import Sequence
from dataclasses import replace

from pithead.data.dataset import Column, ColumnType, Conventions, DateOrder, DecimalMark
from pithead.data.reading.evidence import CURRENCIES, Evidence
from pithead.data.reading.naming import names_code, names_identifier, names_row_label
from pithead.data.reading.receipt import Receipt
from pithead.errors import InputError

_FEW_CODES = 50
"""Up to this many distinct codes make a category."""
_CHOOSE_ORDER = "Choose day first or month first as the date order (date_order)."


def first_type(name: str, seen: Evidence, declared: ColumnType | None) -> ColumnType:
    """Number or date, or else category until the distinct values are known."""
    if declared in ("category", "date"):
        return declared
    numbers, values = seen["numbers"], seen["values"]
    if seen["dates"] and seen["dates"] >= 0.8 * values:
        return "date"
    if seen["serial_dates"] and seen["serial_dates"] + seen["dates"] == values:
        return "date"
    measured = seen["fractions"] or seen["dressed"] > numbers / 2
    if names_identifier(name) and not seen["fractions"] and (seen["flags"] < values or values <= 2):
        return "identifier"
    if declared == "number":
        return "number"
    if not numbers or mixed_units(seen) or (names_code(name) and not seen["fractions"] and seen["flags"] < values):
        return "category"
    if measured:
        return "number" if numbers >= 0.75 * values and seen["codes"] <= numbers / 2 else "category"
    if seen["codes"] or (declared == "text" and not seen["point"]):
        return "category"
    # A few remarks among whole numbers are gaps. One code among them makes them all codes.
    return "number" if numbers >= 0.9 * values and not seen["lettered_codes"] else "category"


def mixed_units(seen: Evidence) -> list[str]:
    """The units of a column whose numbers cannot be compared once their signs are dropped."""
    units = [unit for unit in (*CURRENCIES, "%") if seen[unit]]
    if seen["%"] and seen["shares"] and not seen["above_one"]:
        units.append("bare shares such as 0.15")
    return units if len(units) > 1 and 2 * seen["numbers"] > seen["values"] else []


def final_type(column: Column, seen: Evidence, declared: ColumnType | None, unnamed: bool) -> ColumnType:
    """`unnamed`: if it stands first and has no name, as an index does."""
    filled = seen["filled"]
    unique = column.distinct >= (0.9 if column.distinct_is_estimate else 1) * filled
    if column.type == "number":
        low, high = column.minimum or 0, column.maximum or 0
        counting = unnamed and low in (0, 1) and high - low + 1 == filled
        labelling = (counting or names_row_label(column.name)) and not seen["fractions"]
        return "identifier" if labelling and unique and filled > 2 else "number"
    if column.type != "category" or declared == "category" or not filled:
        return column.type
    words = seen["words"] / max(seen["sampled"], 1)
    if words >= 6 or (words >= 3 and column.distinct >= max(filled / 2, 5)):
        return "text"
    coded = seen["codes"] or names_code(column.name) or names_row_label(column.name)
    if column.distinct >= 0.95 * filled or unique:
        return "identifier" if filled >= 20 or (coded and filled > 2) else "category"
    numeric_codes = seen["codes"] or names_code(column.name)
    return "identifier" if numeric_codes and column.distinct > _FEW_CODES else "category"


def file_conventions(columns: Sequence[Column], evidence: Sequence[Evidence]) -> Conventions:
    """What the file's unambiguous numbers and dates agree on."""

    numeric = [seen for column, seen in zip(columns, evidence, strict=True) if column.type == "number"]
    dated = [seen for seen in evidence if 2 * seen["dates"] > seen["values"]]
    return Conventions(
        _decimal(*(sum(seen[mark] for seen in numeric) for mark in ("point", "comma"))),
        _order(*(sum(seen[mark] for seen in dated) for mark in ("day_first", "month_first"))),
    )


def _decimal(point: int, comma: int) -> DecimalMark | None:
    return None if bool(point) == bool(comma) else "." if point else ","


def _order(day_first: int, month_first: int) -> DateOrder | None:
    return None if bool(day_first) == bool(month_first) else "day_first" if day_first else "month_first"


def column_conventions(
    column: Column, seen: Evidence, given: Conventions, of_file: Conventions, delimiter: str | None, receipt: Receipt
) -> Conventions:
    """What the user said, else what the column shows, else what the rest of the file shows."""
    if column.type == "number":
        return Conventions(decimal=_column_decimal(column.name, seen, given, of_file, delimiter, receipt))
    if column.type != "date" and (units := mixed_units(seen)):
        reason = "Columns that mix units were kept as text; set their type to number to drop the signs"
        receipt.add(reason, 1, "columns", [f"{column.name}: {' and '.join(units)}"])
    cannot_apply = given.date_order == "year_first" and 2 * seen["year_last"] > seen["dates"]
    if column.type != "date" or (given.date_order and not cannot_apply):
        return replace(given, decimal=None)
    if 2 * seen["year_first"] > seen["dates"]:
        place, value = seen.examples["year_first"]
        raise InputError(
            f'The date {value} on {place}, in "{column.name}", is ambiguous: its year may come first or last. '
            "Choose year first, day first or month first as the date order (date_order).",
            "date_order",
        )
    if seen["day_first"] and seen["month_first"]:
        (place, value), (other_place, other) = seen.examples["day_first"], seen.examples["month_first"]
        raise InputError(
            f'"{column.name}" has the day first on {place} ({value}), but the month first on {other_place} ({other}). '
            f"{_CHOOSE_ORDER} Dates that do not fit then become gaps.",
            "date_order",
        )
    order = _order(seen["day_first"], seen["month_first"]) or of_file.date_order
    if order is None and seen["doubtful_date"]:
        place, value = seen.examples["doubtful_date"]
        raise InputError(
            f'The date {value} on {place}, in "{column.name}", is ambiguous: its day or its month may come first. '
            + _CHOOSE_ORDER,
            "date_order",
        )
    return Conventions(date_order=order)


def _column_decimal(
    name: str, seen: Evidence, given: Conventions, of_file: Conventions, delimiter: str | None, receipt: Receipt
) -> DecimalMark | None:
    if not (seen["spelled"] or seen["comma"] or seen["doubtful_comma"]):
        return "."
    decimal = given.decimal or _decimal(seen["point"], seen["comma"])
    mixed = seen["point"] and seen["comma"]
    if decimal is None and not mixed:
        # Between commas, a bare 1.234 cannot come from a writer of decimal commas unless the column says so.
        bare = delimiter == "," and not seen["dressed"]
        decimal = "." if bare else of_file.decimal
    doubts = [mark for mark in ("doubtful_comma", "doubtful_point") if seen[mark]]
    if decimal is not None or not doubts:
        return decimal
    place, value = seen.examples[doubts[0]]
    if not (mixed or seen["dressed"] or delimiter == ";"):
        reason = "Points before three digits were read as decimal; if they mark thousands, choose the decimal comma"
        receipt.add(reason, seen["doubtful_point"], "cells", [f"{place}, {name}: {value}"])
        return "."
    mark = "comma" if doubts[0] == "doubtful_comma" else "point"
    raise InputError(
        f'The number {value} on {place}, in "{name}", is ambiguous: its {mark} may mark thousands or decimals. '
        "Choose the decimal mark: a point if the file writes 1,234.5, or a comma if it writes 1.234,5.",
        "decimal",
    )
