"""Counts what the cells of each column could be, over all of its rows."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import Numbers, Style, is_gap, matches, read_numbers
from pithead.data.dates import dates_of_numbers, read_dates
from pithead.data.reading.naming import names_date
from pithead.data.reading.pieces import Piece
from pithead.data.reading.receipt import brief
from pithead.data.rows import Rows
from pithead.engine.arrays import Bools, Floats
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace

# 007 and 1E3 are codes, as are a phone number and a run of digits too long for a float to hold.
_CODE = r"^(0\d+|\d+[eE]\d+|-?\d{16,}|\+\d{10,})$"
_WORD_SAMPLE = 2_000
CURRENCIES = {"$": r"\$|USD", "€": "€|EUR", "£": "£|GBP", "¥": "¥|JPY|CNY", "₹": "₹|INR", "CHF": "CHF"}


@record
class Evidence:
    counts: dict[str, int]
    examples: dict[str, tuple[str, str]]
    """For some of the counts, the place and text of the first such cell."""

    def __getitem__(self, name: str) -> int:
        return self.counts.get(name, 0)


def merge_evidence(first: list[Evidence], second: list[Evidence]) -> list[Evidence]:
    return [
        Evidence(dict(Counter(one.counts) + Counter(other.counts)), other.examples | one.examples)
        for one, other in zip(first, second, strict=True)
    ]


@step
def gather_evidence(space: Workspace, piece: Piece, names: list[str]) -> list[Evidence]:
    rows = piece.open(space)
    return [
        _evidence(rows, name, piece.names.get(name) in piece.native, lambda row: piece.place(space, row))
        for name in names
    ]


def _evidence(rows: Rows, name: str, native: bool, place: Callable[[int], str]) -> Evidence:
    if name in rows.typed:
        values = rows.typed[name]()
        if pa.types.is_timestamp(values.type):
            return Evidence(dict.fromkeys(["filled", "values", "dates"], len(values) - values.null_count), {})
        counts = _count_numbers(values.to_numpy(), name)
        return Evidence(counts | dict.fromkeys(["filled", "values"], counts["numbers"]), {})
    text = rows.text(name)
    numbers = read_numbers(text)
    is_number = ~np.isnan(numbers.values)
    counts = _count_numbers(numbers.values, name) | {"filled": len(text) - text.null_count, "spelled": int(not native)}
    marks = {style.name.lower(): numbers.styles == style for style in Style if style}
    whole = np.flatnonzero(is_number & (numbers.styles == Style.NEITHER))
    counts["codes"] = int(matches(text.take(whole), _CODE).sum())
    counts["dressed"] = int((is_number & ~numbers.plain).sum())
    counts |= _count_units(text, numbers)
    counts["values"] = counts["numbers"]
    if counts["numbers"] < counts["filled"]:
        other = ~is_number & ~is_gap(text).to_numpy(zero_copy_only=False)
        counts["values"] += int(other.sum())
        marks |= _mark_dates(pc.if_else(other, text, None))
        counts |= _count_words(text.filter(other))
    examples = {}
    for mark, marked in marks.items():
        counts[mark] = int(marked.sum())
        if counts[mark]:
            row = int(marked.argmax())
            examples[mark] = (place(row), brief(text[row].as_py()))
    return Evidence(counts, examples)


def _count_numbers(values: Floats, name: str) -> dict[str, int]:
    numbers = len(values) - int(np.isnan(values).sum())
    counts = {
        "numbers": numbers,
        "fractions": numbers - int((values == np.floor(values)).sum()),
        "flags": int((values == 0).sum() + (values == 1).sum()),
    }
    if names_date(name):
        # Seconds since 1970 stay numbers, which order and subtract as they are.
        counts["serial_dates"] = int((~np.isnat(dates_of_numbers(values)) & (values < 1e8)).sum())
    return counts


def _count_units(text: pa.Array, numbers: Numbers) -> dict[str, int]:
    """Also how many of the numbers without a percent sign are shares, such as 0.15, and how many are larger."""
    sizes, counts = np.abs(numbers.values), {}
    if len(dressed := np.flatnonzero(~numbers.plain & ~np.isnan(sizes))):
        cells = text.take(dressed)
        percent = dressed[matches(cells, "%")]
        sizes[percent] = 0
        signs = pc.unique(pc.replace_substring_regex(cells, r"[\d.,]+", ""))
        counts = {unit: int(matches(signs, sign).any()) for unit, sign in CURRENCIES.items()} | {"%": len(percent)}
    return counts | {"shares": int(((sizes > 0) & (sizes < 1)).sum()), "above_one": int((sizes > 1).sum())}


def _mark_dates(text: pa.Array) -> dict[str, Bools]:
    dates = read_dates(text)
    return {
        "dates": dates.found,
        "day_first": dates.found & np.isnat(dates.month_first),
        "month_first": dates.found & np.isnat(dates.day_first),
        "doubtful_date": dates.doubtful,
        "year_first": dates.found & dates.may_be_year_first,
        "year_last": dates.found & np.isnat(dates.year_first),
    }


def _count_words(text: pa.Array) -> dict[str, int]:
    sample = text.take(np.arange(0, len(text), len(text) // _WORD_SAMPLE + 1))
    # Chinese and Japanese put no spaces between words, which are about two characters long.
    words = pc.count_substring_regex(sample, r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[^\s\p{Han}\pP]+\S*")
    return {
        "sampled": len(sample),
        "words": pc.sum(words, min_count=0).as_py(),
        "lettered_codes": int(matches(text, r"^(\pL+[-_]?\d+|\d+[-_]?\pL+)[\pL\d]*$").sum()),
    }
