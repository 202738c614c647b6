"""Decides from a file's first lines whether it holds a table, baskets or sequences, and where the data starts."""

import re
from collections import Counter
from statistics import mode

from pithead.data.dataset import Layout
from pithead.data.reading.header import find_top, top_at
from pithead.data.reading.lines import Lines, Row
from pithead.data.reading.options import ReadOptions
from pithead.data.reading.sample import WIDEST, Kind, Sample
from pithead.engine.codec import record

_BASKET_ID = re.compile(r"t?id|(transaction|trans|basket|order|invoice|receipt|customer)[ _]?(id|no|number)?", re.I)


@record
class Shape:
    layout: Layout
    start: int = 0
    """How many lines stand above the data, a header included."""
    header: int | None = None
    """Which of them is the header."""
    width: int = 0
    typed: frozenset[int] = frozenset()
    """The columns that hold numbers or dates."""
    labelled: bool = False
    """Whether each basket starts with its id."""
    header_in_doubt: bool = False


def find_shape(lines: Lines, options: ReadOptions) -> Shape:
    sample = Sample(lines)
    spmf = "-1" in sample.counts and sum(row[-1] == "-2" for row in sample.rows) > 0.8 * len(sample)
    if options.layout == "sequences" or (options.layout is None and spmf):
        return Shape("sequences")
    header, start = find_top(sample) if options.skip_lines is None else top_at(sample, 0)
    if options.header is False and header is not None:
        start, header = header, None
    titles = _basket_titles(sample) if options.skip_lines is None and options.layout is None else 0
    named = _names_items(sample, titles)
    if options.layout == "baskets" or (options.layout is None and _is_baskets(sample, header, start, named, options)):
        labelled = options.header is not False and _labels_baskets(sample, titles)
        named = (named or labelled) if options.header is None else options.header
        return Shape("baskets", titles + named, titles if named else None, labelled=labelled)
    if options.header and header is None:
        header, start = start, start + 1
    body = sample.rows[start:] or sample.rows[-1:]
    width = mode(map(len, body))
    if header is not None:
        names = len(sample.rows[header])
        # R writes no name above its row names.
        row_names = all(len(row) == names + 1 and row[-1] for row in body[:50])
        width = names + row_names
    width = width if width < WIDEST else int(lines.widths.max())
    in_doubt = header is not None and options.header is None and _may_be_basket(sample, header)
    return Shape("table", start, header, width, sample.typed, header_in_doubt=in_doubt)


def _may_be_basket(sample: Sample, header: int) -> bool:
    """Whether nothing below a header shows columns: no amounts, no value twice in a row, no column of categories."""
    body, kinds = sample.rows[header + 1 :], sample.kinds[header + 1 :]
    amounts = "0" in sample.counts or any(Kind.MEASURE in own for own in kinds)
    if sample.misfits(header) or amounts or 5 * sample.repeating > len(sample) or not _is_packed(body):
        return False
    return sample.recurs(header) or sample.fills[header] == 1 or not sample.has_categories


def _is_packed(rows: list[Row]) -> bool:
    """A spreadsheet pads short baskets with empty cells, which all come last."""
    return all(all(row[: len(row) - row.count(None)]) for row in rows)


def _basket_titles(sample: Sample) -> int:
    """Any line may be a basket, so a title must stand apart and hold nothing that comes again."""
    titles = 0
    for at in range(min(10, len(sample) - 5)):
        if sample.recurs(at) or sample.fills[at] > 2 or not sample.has_words(at):
            break
        titles = at + 1 if sample.before_blank[at] else titles
    return titles


def _names_items(sample: Sample, at: int) -> bool:
    """Whether a line is a header above baskets, such as `item 1, item 2`."""
    names = [name.lower() for name in sample.values(at)]
    if sample.recurs(at) or sample.rows.count(sample.rows[at]) > 1 or at + 1 == len(sample):
        return False
    if names in (["items"], ["basket"], ["products"]):
        return True
    stem = re.sub(r"\d+$", "", names[0])
    if not re.fullmatch(r"(item|product|article|col|column|unnamed:)?[ _]?", stem):
        return False
    if stem and any(name and re.fullmatch(rf"{stem}\d+", name.lower()) for name in sample.rows[at + 1]):
        return False
    counted = any(names == [f"{stem}{count}" for count in range(low, low + len(names))] for low in (0, 1))
    return counted and len(names) >= max(2, *sample.fills) and (sample.has_words(at) or sample.has_words(at + 1))


def _labels_baskets(sample: Sample, at: int) -> bool:
    """Whether a line is a header such as `TID, items`, above lines that each start with an id of their own."""
    ids = [row[0] for row in sample.rows[at:]]
    return _names_ids(sample, at) and len(set(ids)) == len(ids) > 2


def _names_ids(sample: Sample, at: int) -> bool:
    return bool(_BASKET_ID.fullmatch(sample.rows[at][0] or "")) and not sample.recurs(at)


def _is_baskets(sample: Sample, header: int | None, start: int, named: bool, options: ReadOptions) -> bool:
    body, fills = sample.rows[start:], sample.fills[start:]
    kinds = Counter(kind for kinds in sample.kinds for kind in kinds)
    if not body or kinds[Kind.MEASURE] > 0.1 * sum(sample.fills):
        return False
    packed = _is_packed(body)
    itemlike = packed and sample.shares_values
    if named or options.header:
        return named and itemlike and len(set(fills)) > 1
    usual, regular = Counter(map(len, body)).most_common(1)[0]
    if header is not None:
        names = len(sample.rows[header])
        above_numbers = sample.misfits(header) and not sample.has_numbers(header) and not sample.recurs(header)
        # A first basket of rare items looks just like a header.
        padded = itemlike and sum(fill < max(fills) for fill in fills) > 0.1 * len(body)
        ragged = packed and not sample.typed and 2 * sum(len(row) < names for row in body) > len(body)
        worded = not above_numbers and not _names_ids(sample, header) and 4 * sample.repeating <= len(sample)
        doubtful = worded and (padded or ragged)
        row_names = regular == len(body) == len({row[0] for row in body}) and usual == names + 1 > 2 and not itemlike
        overrun = sum(fill > names for fill in fills) > 0.1 * len(body) and not row_names
        # Above numbers, lines that overrun the header are broken ones, unless all they hold is items.
        return doubtful or (overrun and (itemlike or not above_numbers))
    mixed = 0 < len(sample.typed & set(range(usual))) < usual
    longer = sample.most_filled > usual and not mixed and 2 * len(sample.counts) < sample.counts.total()
    uneven = len(set(fills if sample.typed else sample.fills[_basket_titles(sample) :])) > 1
    # With no header below it, a short first line is no likelier a title than a basket.
    short_first = start > _basket_titles(sample) and packed and not sample.typed and not sample.repeating
    return regular < 0.8 * len(body) or longer or (itemlike and uneven) or short_first
