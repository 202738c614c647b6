"""Finds a table's header among the titles, notes and units around it."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from pithead.data.cells import is_gap, parse_numbers
from pithead.data.reading.naming import is_lettered_code
from pithead.data.reading.sample import NUMERIC, Kind, Sample

_DEPTH = 50
"""How far down a header is looked for."""
_PERIOD = re.compile(r"(19|20)\d\d(-\d\d){0,2}|\d\d?[/.]\d\d?[/.]\d{2,4}")

Top = tuple[int | None, int]
"""The header's line, if there is one, and the first line of data."""


def find_top(sample: Sample) -> Top:
    first = _past_details(sample)
    last = min(first + _DEPTH, len(sample) - 1)
    data = next((at for at in range(first, last + 1) if _is_data(sample, at)), None)
    if data is None:
        while first < last and _is_title(sample, first):
            first += 1
        return top_at(sample, first)
    # Of the lines with words above numbers, the header has the most names. A title may hold more commas than a row.
    worded = [at for at in range(first, data) if sample.misfits(at) and _is_full(sample, at)]
    if worded:
        widest = max(map(len, sample.rows[data:]))
        header = max(worded, key=lambda at: (sample.fills[at] <= widest, _rank(sample, at)))
        return header, next((at for at in range(header + 1, data) if not _is_units(sample, at)), data)
    while first < data and (sample.misfits(first) or _is_title(sample, first)):
        first += 1
    return top_at(sample, first)


def top_at(sample: Sample, at: int) -> Top:
    return (at, at + 1) if _is_header(sample, at) else (None, at)


def _past_details(sample: Sample) -> int:
    """Skips lines such as `Exported, 1 May` that stand apart above a header."""
    first = 0
    for below in range(1, min(_DEPTH // 2, len(sample) - 1)):
        if sample.fills[below - 1] > 2:
            break
        names = _is_full(sample, below) and not sample.has_numbers(below) and not sample.recurs(below)
        wider = sample.fills[below] > max(sample.fills[:below])
        if (
            sample.before_blank[below - 1]
            and names
            and (wider or sample.misfits(below) or _is_detail(sample, below - 1))
        ):
            first = below
    return first


def _is_full(sample: Sample, at: int) -> bool:
    row, fill = sample.rows[at], sample.fills[at]
    if sample.before_blank[at] and len(row) < sample.usual_fill:
        return False
    return 2 * fill > sample.usual_fill or (len(row) == 2 and row[0] is None)


def _is_data(sample: Sample, at: int) -> bool:
    measured = any(kind in NUMERIC and position in sample.typed for position, kind in enumerate(sample.kinds[at]))
    return measured and _is_full(sample, at) and not _is_detail(sample, at) and not sample.misfits(at)


def _is_detail(sample: Sample, at: int) -> bool:
    return (
        sample.fills[at] <= 2
        and (sample.rows[at][0] or "").endswith(":")
        and not (sample.rows[-1][0] or "").endswith(":")
    )


def _is_title(sample: Sample, at: int) -> bool:
    sparse = sample.fills[at] == 1 < sample.usual_fill or 2 * len(sample.values(at)) < sample.usual_fill
    return sparse and sample.has_words(at) and not sample.recurs(at)


def _rank(sample: Sample, at: int) -> tuple[int, bool, bool]:
    names = {cell or "" for cell, kind in zip(sample.rows[at], sample.kinds[at], strict=True) if kind == Kind.WORD}
    return len(names), not sample.before_blank[at], not any(":" in name for name in names)


def _is_units(sample: Sample, at: int) -> bool:
    cells = {position: cell for position, cell in enumerate(sample.rows[at]) if cell}
    dashes = len(cells) < sample.usual_fill and set(cells.values()) == {"-"}
    valued = sample.has_numbers(at) or any(map(is_lettered_code, cells.values()))
    if valued or len(sample.rows[at]) < 2 or not (sample.misfits(at) or dashes):
        return False
    return sample.misfits(at) > 1 or all(cell[0] in "([-" or at in sample.typed for at, cell in cells.items())


def _is_header(sample: Sample, at: int) -> bool:
    row = sample.rows[at]
    if sample.misfits(at):
        return True
    if sample.has_numbers(at):
        return _is_numbered_header(sample, at)
    if not sample.has_words(at):
        return False
    if sample.typed:
        # Above numbers, NA is a gap, and an empty cell may be an unnamed column.
        return not sample.recurs(at) and not any(cell and position in sample.typed for position, cell in enumerate(row))
    if any(_is_prose(sample, at, position) for position in range(len(row))):
        return False
    if sample.shares_values:
        return not sample.recurs(at)
    # A name does not come again in a column whose values do.
    distinct = Counter(position for _, position in sample.places)
    telling = [(cell, position) for position, cell in enumerate(row) if cell and 2 * distinct[position] < len(sample)]
    again = sum(sample.places[place] > 1 for place in telling)
    return 2 * again < len(telling) if telling else not sample.recurs(at)


def _is_prose(sample: Sample, at: int, position: int) -> bool:
    """Whether a cell is one sentence above others. A question may well name a column."""
    cell = sample.rows[at][position] or ""
    if cell.count(" ") < 8 or cell.endswith(("?", ":")):
        return False
    below = [row[position] or "" for row in sample.rows[at + 1 : at + _DEPTH] if position < len(row)]
    return 2 * sum(other.count(" ") >= 5 for other in below) > len(below)


def _is_above_amounts(sample: Sample, at: int, below: range) -> bool:
    """Whether a line's codes stand above zeros or gaps all over, and most are larger than any amount below."""
    rows = sample.rows[at : below.stop]
    if len(below) < 3 or Kind.MEASURE in sample.kinds[at] or len(set(map(len, rows))) > 1:
        return False
    coded = np.flatnonzero(np.array(sample.kinds[at]) == Kind.WHOLE)
    cells = pa.array([row[position] for row in rows for position in coded], pa.string())
    numbers = np.where(is_gap(cells), 0, parse_numbers(cells)).reshape(len(rows), -1)
    codes, amounts = np.nan_to_num(numbers[0], nan=np.inf), numbers[1:]
    absent = amounts == 0
    # Baskets padded with empty cells lack only their last ones.
    scattered = (absent[:, :-1] > absent[:, 1:]).any() and absent[:, 1:].any() and absent.mean() > 0.25
    return bool(scattered and (codes > amounts.max()).mean() > 0.5)


def _is_numbered_header(sample: Sample, at: int) -> bool:
    """Whether numbers name the columns: years, dates, 1, 2, 3, or the item codes of a one-hot table."""

    def numbers(at: int) -> list[str]:
        return [cell or "" for cell, kind in zip(sample.rows[at], sample.kinds[at], strict=True) if kind in NUMERIC]

    own, below = numbers(at), range(at + 1, min(at + _DEPTH, len(sample)))
    if len(own) < 2 or not below:
        return False
    if all(map(_PERIOD.fullmatch, own)) and len(set(own)) == len(own):
        return not any(any(map(_PERIOD.fullmatch, numbers(other)[:1])) for other in below[:5])
    if len(set(own)) == len(own) and _is_above_amounts(sample, at, below):
        return True
    if not any(own == [str(count) for count in range(low, low + len(own))] for low in (0, 1)):
        return False
    if sample.has_words(at):
        return len(own) > 2 and sample.kinds[at].count(Kind.WORD) == 1 == sample.places[sample.rows[at][0], 0]
    return own[0] == "0" and len(below) >= 5 and all(Kind.MEASURE in sample.kinds[other] for other in below)
