"""Finds a table's header among the titles, notes, units and declarations around it."""

import re

import numpy as np

from pithead.data.cells import is_gap, matches, parse_numbers
from pithead.data.reading.naming import is_lettered_code
from pithead.data.reading.sample import Kind, LineSample

_DEPTH = 50
"""How far down a header is looked for."""
_PERIOD = re.compile(r"(19|20)\d\d(-\d\d){0,2}|\d\d?[/.]\d\d?[/.]\d{2,4}")
_TYPE = re.compile(r"[cdst]|continuous|discrete|string|time|text|basket|nominal|categorical|numeric|<\w{3,4}>")
_FLAG = re.compile(r"(([cimw]|class|ignore|meta|weight|\w+=\S*) ?)+")

Top = tuple[int | None, int]
"""The header's line, if there is one, and the first line of data."""


def find_top(sample: LineSample) -> Top:
    first = _past_details(sample)
    last = min(first + _DEPTH, len(sample) - 1)
    data = next((at for at in range(first, last + 1) if _is_data(sample, at)), None)
    # Of the lines with words above numbers, the header has the most names. A title may hold more commas than a row.
    worded = [at for at in range(first, data or 0) if sample.misfits[at] and _is_full(sample, at)]
    if data and worded:
        widest = sample.widths[data:].max()
        header = max(worded, key=lambda at: (sample.fills[at] <= widest, _rank(sample, at)))
        start = _past_declarations(sample, header)
        return header, next((at for at in range(start, data) if not _is_units(sample, at)), data)
    while first < (last if data is None else data) and ((data and sample.misfits[first]) or _is_title(sample, first)):
        first += 1
    return top_at(sample, first)


def top_at(sample: LineSample, at: int) -> Top:
    start = _past_declarations(sample, at)
    return (at, start) if start > at + 1 or _is_header(sample, at) else (None, at)


def counts_up(names: list[str], stem: str = "") -> bool:
    return any(names == [f"{stem}{count}" for count in range(low, low + len(names))] for low in (0, 1))


def _past_details(sample: LineSample) -> int:
    """Skips short lines such as `Exported, 1 May` above a line of names, if that is wider or stands apart."""
    first = 0
    for below in range(1, min(_DEPTH // 2, len(sample) - 1)):
        above = sample.fills[:below].max()
        if above > 2 and above >= sample.usual_fill:
            break
        if sample.numbers[below] or sample.recurring[below] or not _is_full(sample, below):
            continue
        wider, misfits = sample.fills[below] > above, sample.misfits[below]
        if sample.before_blank[below - 1] and above <= 2:
            named = wider or misfits or _is_detail(sample, below - 1)
        elif sample.typed:
            dated = below == 1 and _is_dated(sample, 0) and not _is_dated(sample, 2)
            named = misfits and (dated or (wider and above < sample.usual_fill and sample.numbers[first:below].any()))
        else:
            named = wider and above <= 2 < sample.usual_fill and sample.packed[below - 1] and sample.has_categories
        first = below if named else first
    return first


def _is_dated(sample: LineSample, at: int) -> bool:
    return any(
        re.search(r"(?<![\d.,])(19|20)\d\d$|^(19|20)\d\d-|\.\d+\.", cell) for cell in sample.cells(at, Kind.MEASURE)
    )


def _past_declarations(sample: LineSample, header: int) -> int:
    """Orange follows the names with each column's type, or its values, and then with flags such as `class`."""
    types = header + 1
    if types + 1 >= len(sample) or not _is_types(sample, types):
        return types
    cells = sample.cells(types + 1)
    if types + 2 < len(sample) and all(map(_FLAG.fullmatch, cells)) and not sample.in_own_columns(types + 1)[0].all():
        return types + 2
    # One line of letters such as `c, d` may be data, unless it stands above numbers or an empty line of flags.
    worded = max(map(len, sample.cells(types))) > 1
    return types + bool(worded or sample.misfits[types] or sample.before_blank[types])


def _is_types(sample: LineSample, at: int) -> bool:
    def lists_values(position: int, cell: str) -> bool:
        values = set(sample.column(position, at + 2).unique().to_pylist()) - {None, "?"}
        return len(values) > 1 and values <= set(cell.split())

    if sample.fitting[at] or sample.fills[at] < max(2, sample.fills[at - 1] / 2):
        return False
    cells = [(position, cell) for position, cell in enumerate(sample.row(at)) if cell]
    if not all(_TYPE.fullmatch(cell) or " " in cell for _, cell in cells) or sample.in_own_columns(at)[0].mean() > 0.5:
        return False
    return 2 * sum(bool(_TYPE.fullmatch(cell)) or lists_values(position, cell) for position, cell in cells) > len(cells)


def _is_full(sample: LineSample, at: int) -> bool:
    if sample.before_blank[at] and sample.widths[at] < sample.usual_fill:
        return False
    return bool(2 * sample.fills[at] > sample.usual_fill or (sample.widths[at] == 2 and not sample.packed[at]))


def _is_data(sample: LineSample, at: int) -> bool:
    return bool(sample.fitting[at] and not sample.misfits[at] and _is_full(sample, at) and not _is_detail(sample, at))


def _is_detail(sample: LineSample, at: int) -> bool:
    """Such as `Shop:, North`, unless all lines are like that."""
    return bool(
        sample.fills[at] <= 2 and sample.cells(at)[0][-1] == ":" and sample.cells(len(sample) - 1)[0][-1] != ":"
    )


def _is_title(sample: LineSample, at: int) -> bool:
    sparse = sample.fills[at] == 1 < sample.usual_fill or 2 * len(set(sample.cells(at))) < sample.usual_fill
    # A saved pandas Series has no name above its index.
    series = sample.widths[at] == sample.usual_fill == 2 and not sample.packed[at] and 0 in sample.typed
    return bool(sparse and sample.words[at] and not sample.recurring[at] and not series)


def _rank(sample: LineSample, at: int) -> tuple[int, bool, bool]:
    names = set(sample.cells(at, Kind.WORD))
    return len(names), not sample.before_blank[at], not any(":" in name for name in names)


def _is_units(sample: LineSample, at: int) -> bool:
    cells = {position: cell for position, cell in enumerate(sample.row(at)) if cell}
    dashes = len(cells) < sample.usual_fill and set(cells.values()) == {"-"}
    valued = sample.numbers[at] or any(map(is_lettered_code, cells.values()))
    if valued or sample.widths[at] < 2 or not (sample.misfits[at] or dashes):
        return False
    return sample.misfits[at] > 1 or all(cell[0] in "([-" or at in sample.typed for at, cell in cells.items())


def _is_header(sample: LineSample, at: int) -> bool:
    if sample.misfits[at]:
        return True
    if sample.numbers[at]:
        return _is_numbered_header(sample, at)
    row = sample.row(at)
    if not sample.words[at] or any(_is_prose(sample, at, position, cell or "") for position, cell in enumerate(row)):
        return False
    if sample.typed:
        # Above numbers, NA is a gap, and an empty cell may be an unnamed column.
        return not sample.recurring[at] and not any(row[position] for position in sample.typed if position < len(row))
    # A name does not come again in a column whose values do. An item may come again anywhere.
    again, telling = sample.in_own_columns(at)
    if sample.shares_values or not telling.any():
        return not sample.recurring[at]
    return bool(again[telling].mean() < 0.5)


def _is_prose(sample: LineSample, at: int, position: int, cell: str) -> bool:
    """Whether a cell is one sentence above others. A question may well name a column."""
    if cell.count(" ") < 8 or cell.endswith(("?", ":")):
        return False
    return bool(2 * matches(sample.column(position, at + 1), "( .*){5}").sum() > len(sample) - at - 1)


def _is_numbered_header(sample: LineSample, at: int) -> bool:
    """Whether numbers name the columns: years, dates, 1, 2, 3, or the item codes of a one-hot table."""
    own, below = sample.cells(at, Kind.WHOLE, Kind.MEASURE), range(at + 1, min(at + _DEPTH, len(sample)))
    if len(own) < 2 or not below or len(set(own)) < len(own):
        return False
    if all(map(_PERIOD.fullmatch, own)):
        return not any(
            _PERIOD.fullmatch("".join(sample.cells(line, Kind.WHOLE, Kind.MEASURE)[:1])) for line in below[:5]
        )
    if counts_up(own) and sample.words[at] == 1 and len(own) > 2 and not sample.in_own_columns(at)[0][0]:
        return True
    if counts_up(own) and own[0] == "0" and not sample.words[at] and len(below) >= 5 and sample.measures[below].all():
        return True
    regular = len(below) > 2 and not sample.measures[at] and (sample.widths[below] == sample.widths[at]).all()
    return bool(regular) and _is_above_amounts(sample, at, below, set(own))


def _is_above_amounts(sample: LineSample, at: int, below: range, codes: set[str]) -> bool:
    """Whether a line's codes stand above zeros or gaps all over, and most are larger than any amount below."""
    coded = [position for position, cell in enumerate(sample.row(at)) if cell in codes]
    cells = sample.grid(range(at, below.stop), coded)
    numbers = np.where(is_gap(cells), 0, parse_numbers(cells)).reshape(-1, len(coded))
    absent = numbers[1:] == 0
    # Baskets padded with empty cells lack only their last ones.
    scattered = (absent[:, :-1] > absent[:, 1:]).any() and absent[:, 1:].any() and absent.mean() > 0.25
    return bool(scattered and (np.nan_to_num(numbers[0], nan=np.inf) > numbers[1:].max()).mean() > 0.5)
